//! Lints for how a plugin's skills reach the model, and whether the suite would notice one firing too often.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::patterns::{Patterns, Subject};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::listing::{DESCRIPTION_LIMIT, Line, Listing};
use crate::model::plugin::{Component, ComponentKind, Plugin};
use crate::model::settings::{Selection, Settings};
use crate::model::suite::Suite;

pub fn check<'a>(
    plugin: &Plugin,
    suite: &'a Suite,
    settings: &Settings,
    patterns: &mut Patterns<'a>,
) -> Vec<Diagnostic> {
    let mut found: Vec<_> = plugin.components.iter().filter_map(too_long).collect();
    found.extend(equal_ids(plugin));
    found.extend(crowded_out(plugin, suite, settings));
    if is_whole(suite, &settings.selection) {
        found.extend(without_near_miss(plugin, suite, patterns));
    }
    found
}

fn too_long(component: &Component) -> Option<Diagnostic> {
    let line = Line::of(component).filter(Line::is_cut)?;
    let subject =
        if component.when_to_use.is_some() { "with `when_to_use`, the description" } else { "the description" };
    let message = format!("{subject} has {} characters, and the model is shown only {DESCRIPTION_LIMIT}", line.length);
    let help = "say when to use the skill first, and move the rest to the body";
    Some(Diagnostic::warning(Code::DescriptionTooLong, component.place.clone(), message, help))
}

/// Skills and commands share their names; agents have their own.
fn equal_ids(plugin: &Plugin) -> impl Iterator<Item = Diagnostic> {
    let mut first = HashMap::new();
    plugin.components.iter().filter_map(move |component| {
        let other = first.insert((&component.id, component.kind == ComponentKind::Agent), component)?;
        let file = other.place.file.strip_prefix(&plugin.root).unwrap_or(&other.place.file).display();
        let message = format!("{file} is also called `{}`, and the model is shown only one of them", component.id);
        Some(Diagnostic::warning(Code::DuplicateName, component.place.clone(), message, "rename or remove one"))
    })
}

/// On the model with the least room among those that the runs would use.
fn crowded_out(plugin: &Plugin, suite: &Suite, settings: &Settings) -> Vec<Diagnostic> {
    let of_cases =
        suite.cases().filter(|case| case.plugins.contains(&plugin.root)).map(|case| case.task.model.as_deref());
    let chosen = settings.model.as_deref();
    let models: BTreeSet<_> = of_cases.map(|model| chosen.or(model)).chain([chosen]).collect();
    let listings = models.into_iter().map(|model| (model, Listing::of(&plugin.components, model)));
    let Some((model, listing)) = listings.min_by_key(|(_, listing)| listing.budget) else { return Vec::new() };
    let warning = |component: &&Component| {
        let message = format!("{} is shown `{}` by name only", model.unwrap_or("the model"), component.id);
        let help = format!(
            "the skill listing needs {} characters and has {}; shorten some descriptions",
            listing.wanted, listing.budget
        );
        Diagnostic::warning(Code::CrowdedOut, component.place.clone(), message, help)
    };
    listing.crowded_out.iter().map(warning).collect()
}

/// Whether every case is in view, so that one can be said to be missing.
fn is_whole(suite: &Suite, selection: &Selection) -> bool {
    let is_filtered = selection.name.as_ref().is_some_and(|glob| !glob.is_empty()) || !selection.tags.is_empty();
    let target = selection.target.join(".").canonicalize();
    let is_narrowed = !target.is_ok_and(|target| target == suite.root || target == suite.eval_dir);
    !is_filtered && !is_narrowed && !suite.has_load_errors()
}

fn without_near_miss<'a>(plugin: &Plugin, suite: &'a Suite, patterns: &mut Patterns<'a>) -> Vec<Diagnostic> {
    let cases: Vec<_> = suite.cases().filter(|case| case.plugins.contains(&plugin.root)).collect();
    let mut guarded = HashSet::new();
    for case in &cases {
        for grader in case.graders.iter().filter(|grader| grader.forbids_firing()) {
            match &*patterns.subject(case, grader) {
                Subject::These(skills) => guarded.extend(skills.iter().map(|skill| &skill.id)),
                Subject::Unknown => return Vec::new(),
            }
        }
    }
    let unguarded = plugin.skills().filter(|skill| !cases.is_empty() && skill.listed && !guarded.contains(&skill.id));
    let warning = |skill: &Component| {
        let message =
            format!("no case forbids `{}` to fire, so too broad a description would go unnoticed", skill.short_id());
        let help =
            "add a similar prompt that is not for it, with a Skill grader that has `min: 0`, `max: 0` and `arm: both`";
        Diagnostic::warning(Code::NoNearMiss, skill.place.clone(), message, help)
    };
    unguarded.map(warning).collect()
}
