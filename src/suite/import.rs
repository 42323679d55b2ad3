//! Turns skill-creator's trigger sets and `evals.json` files into cases.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use super::create::{NewCase, create_trigger_case, slug};
use super::files::MAX_GRADER_FILES;
use super::trigger::{find_skill, trigger_case};
use crate::model::case::TriggerPrompt;
use crate::model::diagnostic::Code;
use crate::model::plugin::Component;
use crate::model::suite::Suite;
use crate::model::text::{one_line, ticked};
use crate::model::yaml::{Node, Value};
use crate::plugin;
use crate::plugin::document::{Checked, Document, Field, file_name};

/// The tag of every imported case.
pub const IMPORTED_TAG: &str = "imported";

const TITLE_KEYS: [&str; 2] = ["name", "eval_name"];
const EXPECTATION_KEYS: [&str; 3] = ["expectations", "assertions", "expected_behavior"];
/// Where an expectation that is an object keeps its sentence, best first.
const SENTENCE_KEYS: [&str; 4] = ["text", "description", "assertion", "name"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Imported {
    /// The new cases' folders.
    pub created: Vec<PathBuf>,
    /// What could not be carried over, a sentence each.
    pub left_out: Vec<String>,
}

/// Reads `[{"query": …, "should_trigger": …}]`.
pub fn read_trigger_set(file: &Path, skill: &str) -> Result<Vec<TriggerPrompt>> {
    let (document, json) = read(file)?;
    Ok(entries(&document, &json)?.into_iter().map(|entry| trigger_prompt(entry, skill)).collect::<Checked<_>>()?)
}

/// Without `skill`, the file's place or its `skill_name` says which skill it is about. A prompt that the suite
/// already has is left out, so importing twice adds nothing.
pub fn import(file: &Path, skill: Option<&str>, suite: &Suite) -> Result<Imported> {
    let (document, json) = read(file)?;
    let entries = entries(&document, &json)?;
    let file = file.canonicalize()?;
    let suite = &with_nearby_skills(suite, &file);
    let skill = match skill {
        Some(called) => called.to_owned(),
        None => guess_skill(suite, &file, &json)?.id.clone(),
    };
    find_skill(suite, &skill).map_err(|unknown| anyhow!(unknown))?;

    let mut imported = Imported::default();
    for (entry, number) in entries.into_iter().zip(1..) {
        let mut notes = Vec::new();
        let created = match entry.get("should_trigger").or(entry.get("query")) {
            Some(_) => import_trigger(entry, &skill, suite),
            None => import_eval(entry, &skill, suite, &mut notes),
        };
        match created {
            Ok(dir) => imported.created.push(dir),
            Err(failure) if failure.is::<std::io::Error>() => return Err(failure),
            Err(reason) => notes = vec![reason.to_string()],
        }
        imported.left_out.extend(notes.into_iter().map(|note| format!("entry {number}: {note}")));
    }
    Ok(imported)
}

fn read(file: &Path) -> Result<(Document, Node)> {
    let mut problems = Vec::new();
    let document = Document::read(file, &mut problems);
    // Even a warning stops here: text that was decoded wrongly would be written into the cases.
    if let Some(problem) = problems.pop() {
        bail!(problem);
    }
    let document = document.context("the file cannot be read")?;
    let json = document.json()?;
    Ok((document, json))
}

fn entries<'a>(document: &'a Document, json: &'a Node) -> Checked<Vec<Field<'a>>> {
    let top = document.field("the file", json);
    top.get("evals").unwrap_or(top).list().ok().filter(|entries| !entries.is_empty()).ok_or_else(|| {
        let help = r#"write `[{"query": …, "should_trigger": true}]` or `{"evals": [{"prompt": …}]}`"#;
        top.error(Code::InvalidValue, "this holds no trigger set and no skill-creator evals", help)
    })
}

fn trigger_prompt(entry: Field<'_>, skill: &str) -> Checked<TriggerPrompt> {
    let missing = |key| entry.error(Code::MissingKey, format!("this entry has no `{key}`"), "add it");
    let query = entry.get("query").or(entry.get("prompt")).ok_or_else(|| missing("query"))?;
    let prompt = Some(query.text()?).filter(|prompt| !prompt.trim().is_empty());
    Ok(TriggerPrompt {
        prompt: prompt.ok_or_else(|| query.mismatch("a prompt", "write one, or remove the entry"))?,
        skill: skill.to_owned(),
        should_fire: entry.get("should_trigger").ok_or_else(|| missing("should_trigger"))?.flag()?,
    })
}

/// skill-creator needs no plugin, so its files often lie by a skill, or a `skills` folder, that no case loads yet.
fn with_nearby_skills(suite: &Suite, file: &Path) -> Suite {
    let mut suite = suite.clone();
    if suite.plugin(&suite.root).is_none() {
        let folders = || file.ancestors().take_while(|folder| folder.starts_with(&suite.root));
        let nearest = folders().find(|folder| plugin::has_manifest(folder));
        let root = nearest.or_else(|| folders().find(|folder| plugin::is_root(folder))).unwrap_or(&suite.root);
        suite.plugins.insert(0, Arc::new(plugin::load(root)));
    }
    suite
}

fn guess_skill<'a>(suite: &'a Suite, file: &Path, json: &Node) -> Result<&'a Component> {
    let around =
        suite.skills().filter(|skill| skill.place.file.parent().is_some_and(|folder| file.starts_with(folder)));
    let named = json.get("skill_name").and_then(Node::scalar);
    let only = || suite.skills().next().filter(|_| suite.skills().count() == 1 && named.is_none());
    let by_name = || named.iter().cloned().chain(file.parent().map(file_name)).find_map(|name| suite.skill(&name));
    around.max_by_key(|skill| skill.place.file.components().count()).or_else(by_name).or_else(only).with_context(|| {
        match suite.skills().next() {
            Some(_) => format!(
                "say which skill this is about with --skill: {}",
                ticked(suite.skills().map(Component::short_id))
            ),
            None => format!("no skill was found at {}; name its plugin or folder as the target", suite.root.display()),
        }
    })
}

fn import_trigger(entry: Field<'_>, skill: &str, suite: &Suite) -> Result<PathBuf> {
    let trigger = trigger_prompt(entry, skill)?;
    let wanted = trigger_case(&trigger, suite).map_err(|reason| anyhow!(reason))?;
    let mut same_prompt = suite.cases().filter(|case| case.task.prompt.trim() == wanted.task.prompt);
    if let Some(twin) =
        same_prompt.find(|case| case.graders.iter().any(|grader| grader.check == wanted.graders[0].check))
    {
        bail!("it is already the case {}", twin.id);
    }
    create_trigger_case(suite, &trigger, &[IMPORTED_TAG])
}

fn import_eval(entry: Field<'_>, skill: &str, suite: &Suite, notes: &mut Vec<String>) -> Result<PathBuf> {
    let text = |key| entry.get(key).and_then(Field::as_text).map(str::trim).filter(|text| !text.is_empty());
    let prompt = text("prompt").context("it has no `prompt`")?;
    let (plugin, skill) = find_skill(suite, skill).map_err(|unknown| anyhow!(unknown))?;
    let outcome = text("expected_output");
    let expectations = EXPECTATION_KEYS.into_iter().filter_map(|key| entry.get(key)).flat_map(Field::one_or_many);
    let mut criteria: Vec<_> =
        expectations.filter_map(|each| criterion(each).map_err(|note| notes.push(note)).ok()).collect();
    if criteria.is_empty() {
        criteria.extend(outcome.map(|outcome| format!("Expected: {outcome}")));
    }
    let mut same_prompt = suite.cases().filter(|case| case.task.prompt.trim() == prompt);
    if let Some(twin) =
        same_prompt.find(|case| criteria.is_empty() || case.graders.iter().any(|grader| grader.check.is_judged()))
    {
        bail!("it is already the case {}", twin.id);
    }
    if criteria.len() >= MAX_GRADER_FILES {
        bail!("it has more expectations than the {MAX_GRADER_FILES} graders that a case may have");
    }

    let mut case = NewCase::new(prompt);
    case.set_list("tags", &[IMPORTED_TAG]);
    case.set_plugin(plugin, suite)?;
    outcome.inspect(|outcome| case.set("expected_outcome", outcome));
    // A slash command makes no Skill call.
    if !prompt.starts_with('/') || criteria.is_empty() {
        case.add_trigger_grader(plugin, skill, true);
    }
    // skill-creator's judge reads the whole transcript too.
    for (criterion, number) in criteria.iter().zip(1..) {
        case.add_grader(&format!("{number:02}-{}", slug(criterion)), "type: llm\nfocus: trace", criterion);
    }
    if criteria.is_empty() {
        notes.push("it expects nothing, so the case checks only that the skill fires".to_owned());
    }
    notes.extend(entry.fields().into_iter().filter_map(not_carried));
    case.save(&suite.eval_dir, TITLE_KEYS.into_iter().find_map(text).unwrap_or(prompt))
}

/// An expectation as a judge's criteria. An object's other fields go along, since they may hold the specifics.
fn criterion(expectation: Field<'_>) -> Result<String, String> {
    let in_object = || SENTENCE_KEYS.into_iter().find_map(|key| expectation.get(key)?.as_text());
    let sentence = expectation.as_text().or_else(in_object).map(str::trim).filter(|sentence| !sentence.is_empty());
    let sentence = sentence.ok_or("an expectation has no text")?.replace('\0', "");
    if expectation.get("command").is_some() {
        return Err(format!("\"{}\" runs a command, which no grader can", one_line(&sentence, 60)));
    }
    let details =
        expectation.fields().into_iter().filter(|field| field.key != "id" && !SENTENCE_KEYS.contains(&field.key));
    Ok(details.fold(sentence, |text, field| format!("{text}\n{}: {}", field.key, field.node.to_json())))
}

fn not_carried(field: Field<'_>) -> Option<String> {
    let mut carried = ["id", "prompt", "expected_output"].iter().chain(&TITLE_KEYS).chain(&EXPECTATION_KEYS);
    match field.key {
        key if carried.any(|known| *known == key) || *field.value() == Value::List(Vec::new()) => None,
        "files" => {
            let files = ticked(field.one_or_many().into_iter().filter_map(Field::as_text));
            Some(format!("its input files ({files}) need a `scaffold_script` that copies them into the workspace"))
        }
        key => Some(format!("`{key}` has no counterpart in a case")),
    }
}
