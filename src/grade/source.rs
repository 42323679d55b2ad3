//! The text behind a grader's `target` or `focus`.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::json;

use super::{GradeError, picture};
use crate::model::evidence::{Evidence, File};
use crate::model::grader::Source;
use crate::model::js;
use crate::model::mock::MockCall;

pub(super) fn text<'a>(source: &Source, evidence: &'a Evidence) -> Result<Cow<'a, str>, GradeError> {
    Ok(match source {
        Source::LastMessage => evidence.transcript.last_message().into(),
        Source::Trace => evidence.transcript.trace().into(),
        Source::Files => evidence.files.created.join("\n").into(),
        Source::MockCalls => {
            let calls = evidence.mock_calls.as_ref().ok_or_else(|| GradeError::Fails("this run had no mock".into()))?;
            calls.iter().map(mock_line).collect::<Vec<_>>().join("\n").into()
        }
        Source::File(path) => match file(path, evidence)? {
            bytes if picture::is_image(bytes) => return Err(GradeError::Fails(format!("{path} is an image"))),
            bytes => js::decode(bytes).into(),
        },
    })
}

pub(super) fn file<'a>(path: &str, evidence: &'a Evidence) -> Result<&'a Arc<[u8]>, GradeError> {
    match evidence.files.resolve(path).map(|(_, file)| file) {
        Some(File::Contents(bytes)) => Ok(bytes),
        Some(File::Unreadable(why)) => Err(GradeError::Fails(format!("{path} {why}"))),
        Some(File::NotKept) => Err(GradeError::Unknown(format!("{path} was not kept with this run"))),
        Some(File::Link(_)) | None => Err(GradeError::Fails(format!("there is no file {path} in the workspace"))),
    }
}

fn mock_line(call: &MockCall) -> String {
    let mut line = json!({"tool": call.full_name, "input": call.input, "output": call.output});
    if call.is_error {
        line["isError"] = true.into();
    }
    line["verdict"] = if call.is_error { "tool_error" } else { "ok" }.into();
    js::stringify(&line)
}
