//! Validates one case's merged files. It knows no other case, so cases can be read side by side.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::discover::CaseFolder;
use super::files::{CASE_FILE, CaseFiles, GRADERS_DIR, PROMPT_FILE};
use super::markdown::MarkdownFile;
use super::{grader, paths};
use crate::model::case::{Case, CaseId, Task};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::grader::Grader;
use crate::model::settings::{rules_in, withholdable};
use crate::plugin::document::{Checked, Field, Keep, file_name};

pub const BLANK_PROMPT: &str = "TODO: describe what the agent should do";
pub const BLANK_CRITERIA: &str = "TODO: describe what a successful response looks like";

/// A case that still lacks its plugins and mocks.
pub struct CaseDraft {
    pub id: CaseId,
    pub name: String,
    pub case: Option<Case>,
    /// Those that the case lists, or else the nearest with a manifest or a SKILL.md. Canonical.
    pub plugin_folders: Vec<PathBuf>,
    pub problems: Vec<Diagnostic>,
}

/// `None` if the filter leaves the case out. As in the reference, that hides its bad values but not its bad syntax.
pub fn read(folder: &CaseFolder, root: &Path, is_selected: &impl Fn(&str, &[String]) -> bool) -> Option<CaseDraft> {
    let id = CaseId::of_folder(&folder.dir, root);
    let mut draft =
        CaseDraft { id, name: file_name(&folder.dir), case: None, plugin_folders: Vec::new(), problems: Vec::new() };
    let Some(files) = CaseFiles::read(folder, &mut draft.problems) else { return Some(draft) };

    draft.problems.extend(files.refused_keys());
    draft.problems.extend(files.graders.iter().filter_map(|file| grader::type_field(file.fields()).err()));
    match (files.get("name"), files.yaml()) {
        (Some(name), _) => draft.name = draft.problems.keep(name.name()).unwrap_or(draft.name),
        (None, Some(yaml)) => draft.problems.extend(yaml.require("name", &draft.name).err()),
        (None, None) => {}
    }
    let tags = files.get("tags").map(Field::one_or_many).unwrap_or_default();
    let tags: Vec<_> = tags.into_iter().filter_map(|tag| tag.text().ok()).collect();
    if !has_errors(&draft.problems) && !is_selected(&draft.name, &tags) {
        return None;
    }
    draft.problems.extend(files.ignored_keys());
    draft.case = validate(&files, folder, root, &mut draft);
    Some(draft)
}

fn has_errors(problems: &[Diagnostic]) -> bool {
    problems.iter().any(Diagnostic::is_error)
}

fn validate(files: &CaseFiles, folder: &CaseFolder, root: &Path, draft: &mut CaseDraft) -> Option<Case> {
    let problems = &mut draft.problems;
    problems.extend(check_version(files).err());
    for unused in ["description", "expected_outcome"] {
        problems.optional(files.get(unused), Field::text);
    }
    problems.optional(files.get("artifact_publish"), Field::flag);
    problems.optional(files.get("growthbook_overrides"), Field::mapping);
    problems.optional(files.get("context"), Field::mapping);
    if files.prompt.is_none() {
        problems.optional(files.get("execution"), Field::mapping);
    }

    let tags = problems.optional(files.get("tags"), Field::texts).unwrap_or_default();
    let runs = problems.optional(files.get("runs"), |runs| runs.integer(1..=50)).unwrap_or(Case::DEFAULT_RUNS);
    let listed = problems.optional(files.get("plugins"), |plugins| paths::plugins(plugins, &folder.dir, root));
    let nearest = || folder.plugin.iter().map(|plugin| plugin.to_path_buf()).collect();
    draft.plugin_folders = listed.filter(|listed| !listed.is_empty()).unwrap_or_else(nearest);
    let (prompt, place) = problems.keep(prompt(files, &folder.dir)).unzip();
    let task = task(files, prompt.unwrap_or_default(), problems);
    let graders = graders(files, &folder.dir, problems);
    if has_errors(problems) {
        return None;
    }
    let place = place?;

    problems.extend(files.get("env").into_iter().flat_map(Field::fields).filter_map(reserved_variable));
    problems.extend(paths::setup_faults(files, &folder.dir, &draft.plugin_folders, &place));
    Some(Case {
        id: draft.id.clone(),
        name: draft.name.clone(),
        dir: folder.dir.clone(),
        origin: files.origin(),
        place,
        tags,
        runs,
        plugins: Vec::new(),
        own_plugins: Vec::new(),
        task,
        graders,
        mocks: Default::default(),
        setup_fault: None,
    })
}

fn check_version(files: &CaseFiles) -> Checked<()> {
    let Some(field) = files.get("schema_version") else {
        return files.yaml().map_or(Ok(()), |yaml| yaml.require("schema_version", "\"1.1\"").map(drop));
    };
    let help = "write `schema_version: \"1.1\"`, with the quotes";
    let version = field.as_text().ok_or_else(|| field.mismatch("text", help))?;
    match version.trim_start().split(|c: char| !c.is_ascii_digit()).next().map(str::parse) {
        Some(Ok(0_u32 | 1)) => Ok(()),
        _ => Err(field.mismatch("a version no newer than 1.x", help)),
    }
}

fn prompt(files: &CaseFiles, dir: &Path) -> Checked<(String, Place)> {
    let written = match (files.prompt.as_ref().and_then(MarkdownFile::placed_body), files.get("prompt")) {
        (None, Some(field)) => Some((field.text()?, field.place())),
        (body, _) => body,
    };
    let (prompt, place) = written.filter(|(prompt, _)| !prompt.trim().is_empty()).ok_or_else(|| {
        let help = format!("write it as the body of {PROMPT_FILE}, or as `prompt` under `execution:` in {CASE_FILE}");
        Diagnostic::error(Code::MissingPrompt, main_file(files, dir), "the case has no prompt", help)
    })?;
    refuse_template(&prompt, &place)?;
    Ok((prompt, place))
}

pub fn refuse_template(text: &str, place: &Place) -> Checked<()> {
    match [BLANK_PROMPT, BLANK_CRITERIA].iter().find(|blank| text.contains(**blank)) {
        Some(blank) => Err(Diagnostic::error(
            Code::UneditedTemplate,
            place.clone(),
            "this is still the blank template",
            format!("replace the line \"{blank}\""),
        )),
        None => Ok(()),
    }
}

fn main_file(files: &CaseFiles, dir: &Path) -> Place {
    Place::start_of(dir.join(if files.prompt.is_some() { PROMPT_FILE } else { CASE_FILE }))
}

fn task(files: &CaseFiles, prompt: String, problems: &mut Vec<Diagnostic>) -> Task {
    let mut text = |key| problems.optional(files.get(key), Field::text);
    let mut task = Task {
        model: text("model").filter(|model| !model.is_empty()),
        append_system_prompt: text("append_system_prompt"),
        scaffold_script: text("scaffold_script"),
        history_file: text("history_file"),
        ..Task::new(prompt)
    };
    let mut integer = |key, most| problems.optional(files.get(key), |field| field.integer(1..=most));
    task.max_turns = integer("max_turns", 200).unwrap_or(task.max_turns);
    task.timeout_seconds = integer("timeout_seconds", 3600).unwrap_or(task.timeout_seconds);
    let mut texts = |key| problems.optional(files.get(key), Field::texts).unwrap_or_default();
    task.allowed_tools = texts("allowed_tools").iter().flat_map(|text| rules_in(text)).map(str::to_owned).collect();
    task.add_dirs = texts("add_dirs");
    task.disallowed_tools = problems.optional(files.get("disallowed_tools"), withheld).unwrap_or_default();
    task.env = problems.optional(files.get("env"), variables).unwrap_or_default();
    task
}

fn withheld(list: Field<'_>) -> Checked<Vec<String>> {
    let refuse = |why| list.error(Code::InvalidValue, why, "remove it; a tool that is not granted is refused anyway");
    list.texts()?.iter().flat_map(|text| rules_in(text)).map(|name| withholdable(name).map_err(refuse)).collect()
}

fn variables(env: Field<'_>) -> Checked<BTreeMap<String, String>> {
    env.mapping()?.fields().into_iter().map(|variable| Ok((variable.key.to_owned(), variable.text()?))).collect()
}

fn reserved_variable(variable: Field<'_>) -> Option<Diagnostic> {
    let is_upper = |rest: &str| rest.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_');
    if variable.key.strip_prefix("EVAL_").is_some_and(is_upper) {
        return None;
    }
    let help = "use a name of capitals, digits and `_` that starts with `EVAL_`";
    Some(variable.error(Code::InvalidEnv, format!("a case may not set `{}`", variable.key), help))
}

fn graders(files: &CaseFiles, dir: &Path, problems: &mut Vec<Diagnostic>) -> Vec<Grader> {
    let listed = match files.get("graders") {
        Some(field) if !files.graders.is_empty() && field.list().is_err() => {
            problems.push(field.warning(Code::IgnoredKey, "`graders` is ignored, as it is no list", "remove it"));
            Some(Vec::new())
        }
        Some(field) => problems.keep(field.list()),
        None => Some(Vec::new()),
    };
    if files.graders.is_empty() && listed.as_ref().is_some_and(Vec::is_empty) {
        let help =
            format!("add {GRADERS_DIR}/NAME.md with a `type` in its frontmatter, or list `graders` in {CASE_FILE}");
        problems.push(Diagnostic::error(Code::MissingGrader, main_file(files, dir), "the case has no grader", help));
    }
    let in_files = files.graders.iter().filter(|file| file.fields().get("type").is_some());
    let definitions = listed
        .into_iter()
        .flatten()
        .map(|fields| (fields, None))
        .chain(in_files.map(|file| (file.fields(), Some(file))));
    let graders: Vec<_> = definitions.filter_map(|(fields, file)| grader::read(fields, file, dir, problems)).collect();

    let mut names = HashSet::new();
    for duplicate in graders.iter().filter(|grader| !names.insert(&grader.name)) {
        let message = format!("two graders are named `{}`", duplicate.name);
        problems.push(Diagnostic::error(Code::DuplicateGrader, duplicate.place.clone(), message, "rename one of them"));
    }
    graders
}
