//! Recognises the files of other eval harnesses, which often share the `evals` folder.

use super::sets;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::plugin::document::FolderEntry;

/// Whether a file is a set of prompts or a skill-creator `evals.json`. Only files with a likely name are opened.
pub fn is_importable(file: &FolderEntry, in_eval_dir: bool) -> bool {
    let name = file.name.to_ascii_lowercase();
    let has_telling_name = ["eval", "trigger", "prompts", "queries"].iter().any(|word| name.contains(word));
    (in_eval_dir || has_telling_name) && sets::has_data_extension(&file.path) && sets::is_set(&file.path)
}

pub fn other_harness(file: &FolderEntry) -> Option<Diagnostic> {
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
