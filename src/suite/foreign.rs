//! Recognises the files of other eval harnesses, which often share the `evals` folder.

use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::js;
use crate::os::files;
use crate::plugin::document::{Child, MAX_FILE_BYTES};

/// Whether a file is a skill-creator `evals.json` or trigger set. Only files with a likely name are opened.
pub fn is_importable(file: &Child, in_eval_dir: bool) -> bool {
    let name = file.name.to_ascii_lowercase();
    let is_likely = name.ends_with(".json") && (in_eval_dir || name.contains("eval") || name.contains("trigger"));
    is_likely
        && files::read(&file.path, MAX_FILE_BYTES).is_ok_and(|bytes| {
            let json: serde_json::Value = js::parse_json(&js::decode(&bytes)).unwrap_or_default();
            let first = &json.get("evals").unwrap_or(&json)[0];
            first["should_trigger"].is_boolean() || (first["prompt"].is_string() && name.contains("eval"))
        })
}

pub fn other_harness(file: &Child) -> Option<Diagnostic> {
    let name = file.name.as_str();
    let harness = match name {
        _ if name.starts_with("promptfooconfig.") => "promptfoo",
        _ if name.ends_with(".eval.ts") || name.ends_with(".eval.js") => {
            "a JavaScript harness such as Evalite or Braintrust"
        }
        "task.toml" => "Harbor",
        "EVAL.ts" => "agent-eval",
        _ => return None,
    };
    let message = format!("this file belongs to {harness}, and is not read as a case");
    let help = "keep it apart from the cases, or name the cases' folder with `--eval-dir`";
    Some(Diagnostic::warning(Code::OtherHarness, Place::start_of(&file.path), message, help))
}
