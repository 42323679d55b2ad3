//! Lints for how a plugin's skills reach the model, and whether the suite would notice one firing too often.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::slice;

use super::patterns::{Counted, PatternCache};
use super::scripts;
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::identity::Login;
use crate::model::listing::{DESCRIPTION_LIMIT, Listing, ListingLine};
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::model::settings::{Selection, Settings};
use crate::model::suite::Suite;
use crate::plugin::{PORTABLE_DESCRIPTION_LIMIT, SKILL_FILE};

pub fn check<'a>(
    plugin: &Plugin,
    suite: &'a Suite,
    settings: &Settings,
    patterns: &mut PatternCache<'a>,
) -> Vec<Diagnostic> {
    let mut found: Vec<_> = plugin.components.iter().filter_map(too_long).collect();
    found.extend(plugin.skills().filter_map(letter_case));
    found.extend(equal_ids(plugin));
    if is_whole(suite, &settings.selection) {
        found.extend(without_near_miss(plugin, suite, patterns));
    }
    found
}

fn too_long(component: &Component) -> Option<Diagnostic> {
    let help = "say when to use the skill first, and move the rest to the body";
    if let Some(line) = ListingLine::of(component).filter(ListingLine::is_cut) {
        let subject =
            if component.when_to_use.is_some() { "with `when_to_use`, the description" } else { "the description" };
        let message =
            format!("{subject} has {} characters, and the model is shown only {DESCRIPTION_LIMIT}", line.length);
        return Some(Diagnostic::warning(Code::DescriptionTooLong, component.place.clone(), message, help));
    }
    let length = component.description.as_ref()?.chars().count();
    if component.kind != ComponentKind::Skill || length <= PORTABLE_DESCRIPTION_LIMIT {
        return None;
    }
    let message = format!(
        "the description has {length} characters; Claude Code takes them, but the Agent Skills format allows only \
         {PORTABLE_DESCRIPTION_LIMIT}"
    );
    Some(Diagnostic::warning(Code::DescriptionNotPortable, component.place.clone(), message, help))
}

/// A disk that ignores letter case, as a Mac's does, opens `skill.md` as `SKILL.md`.
fn letter_case(skill: &Component) -> Option<Diagnostic> {
    let real = scripts::spelled_on_disk(skill.place.file.parent()?, SKILL_FILE)?;
    if real == Path::new(SKILL_FILE) || !skill.place.file.ends_with(SKILL_FILE) {
        return None;
    }
    let message = format!("the file is spelled `{}`, so on Linux Claude Code does not find this skill", real.display());
    let place = Place::start_of(&skill.place.file);
    Some(Diagnostic::warning(Code::MisplacedSkill, place, message, format!("rename it to `{SKILL_FILE}`")))
}

/// Skills and commands share their names; agents have their own.
fn equal_ids(plugin: &Plugin) -> Vec<Diagnostic> {
    let file =
        |each: &Component| each.place.file.strip_prefix(&plugin.root).unwrap_or(&each.place.file).display().to_string();
    let mut found = Vec::new();
    let mut by_id = HashMap::new();
    for component in &plugin.components {
        let id = &component.id;
        let Some(earlier) = by_id.insert((id, component.kind == ComponentKind::Agent), component) else { continue };
        let (message, help) = if earlier.kind == component.kind {
            (
                format!("{} is also called `{id}`, and the model is shown only one of them", file(earlier)),
                "rename or remove one",
            )
        } else {
            let (winner, loser) =
                if earlier.is_shadowed_by(component) { (component, earlier) } else { (earlier, component) };
            let kind = if winner.kind == ComponentKind::Command { "command" } else { "skill" };
            let message =
                format!("{} is also called `{id}`, and the {kind} wins: {} is never loaded", file(winner), file(loser));
            (message, "remove or rename the command; a skill can be typed as `/name` too")
        };
        found.push(Diagnostic::warning(Code::DuplicateName, component.place.clone(), message, help));
    }
    found
}

/// Each skill or command that loses its description in some run, once. A plugin that no case loads counts as a prompt
/// typed for it would load it.
pub fn crowded_out(suite: &Suite, settings: &Settings) -> Vec<Diagnostic> {
    let chosen = settings.model.as_deref();
    let mut runs: BTreeSet<_> =
        suite.cases().map(|case| (&case.plugins, chosen.or(case.task.model.as_deref()))).collect();
    let alone: Vec<_> = suite.plugins_in_view().map(|plugin| suite.loaded_with(slice::from_ref(plugin))).collect();
    runs.extend(alone.iter().map(|plugins| (plugins, chosen)));

    let mut found = Vec::new();
    let mut seen = HashSet::new();
    for (ids, model) in runs {
        let plugins: Vec<&Plugin> = ids.iter().filter_map(|id| suite.plugin(id)).map(AsRef::as_ref).collect();
        let listing = Listing::of(plugins.iter().copied(), model, Login::default());
        for line in listing.crowded_out().filter(|line| seen.insert(line.id.clone())) {
            let mut components = plugins.iter().flat_map(|plugin| &plugin.components);
            let Some(component) = components.find(|component| component.id == line.id) else { continue };
            let message = format!("{} is shown `{}` by name only", model.unwrap_or("the model"), line.id);
            let help = format!(
                "the skill listing needs {} characters and has {}; shorten some descriptions",
                listing.wanted, listing.budget
            );
            found.push(Diagnostic::warning(Code::CrowdedOut, component.place.clone(), message, help));
        }
    }
    found
}

/// Whether every case is in view, so that one can be said to be missing.
fn is_whole(suite: &Suite, selection: &Selection) -> bool {
    let is_filtered = selection.name.as_ref().is_some_and(|glob| !glob.is_empty()) || !selection.tags.is_empty();
    let target = selection.target.join(".").canonicalize();
    let is_narrowed = !target.is_ok_and(|target| target == suite.root || target == suite.eval_dir);
    !is_filtered && !is_narrowed && !suite.has_load_errors()
}

fn without_near_miss<'a>(plugin: &Plugin, suite: &'a Suite, patterns: &mut PatternCache<'a>) -> Vec<Diagnostic> {
    let cases: Vec<_> = suite.cases().filter(|case| case.plugins.contains(&plugin.id)).collect();
    if cases.is_empty() {
        return Vec::new();
    }
    let mut guarded = HashSet::new();
    for case in &cases {
        for grader in case.graders.iter().filter(|grader| grader.forbids_firing()) {
            match &*patterns.counted_by(case, grader) {
                Counted::These(skills) => guarded.extend(skills.iter().map(|skill| &skill.id)),
                Counted::Unknown => return Vec::new(),
            }
        }
    }
    let unguarded = plugin.skills().filter(|skill| skill.listed && !guarded.contains(&skill.id));
    let warning = |skill: &Component| {
        let message =
            format!("no case forbids `{}` to fire, so too broad a description would go unnoticed", skill.short_id());
        let help =
            "add a similar prompt that is not for it, with a Skill grader that has `min: 0`, `max: 0` and `arm: both`";
        Diagnostic::warning(Code::NoNearMiss, skill.place.clone(), message, help)
    };
    unguarded.map(warning).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skill_that_only_a_mac_finds_is_reported() {
        for (on_disk, expected) in [("skill.md", Some(Code::MisplacedSkill)), (SKILL_FILE, None)] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(on_disk), "").unwrap();
            let as_loaded = Component::blank(ComponentKind::Skill, Place::start_of(folder.path().join(SKILL_FILE)));
            assert_eq!(letter_case(&as_loaded).map(|finding| finding.code), expected);
        }
    }
}
