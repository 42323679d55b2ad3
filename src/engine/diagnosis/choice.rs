//! Why the wrong skill fired, or none. What kept a skill from the model's view is ruled out before the model is blamed.

use super::{Cause, CauseKind, Observations, share};
use crate::engine::results::Instead;
use crate::model::diagnostic::Code;
use crate::model::listing::DESCRIPTION_LIMIT;
use crate::model::plugin::{Component, short_id};

pub(super) fn causes(seen: &Observations<'_>) -> Vec<Cause> {
    let mut causes = Vec::new();
    // The command answers in the skill's place, so even a call that looks right is worth a word.
    for skill in seen.row.should_fire.iter().filter_map(|id| seen.skill(id)) {
        causes.extend(shadowed(skill, seen));
    }
    let not_called = seen.firing.instead.iter().filter(|(instead, _)| !matches!(instead, Instead::CallFailed(_)));
    let Some((instead, &times)) = not_called.max_by_key(|(_, times)| **times) else { return causes };

    let missed: Vec<&Component> = seen.firing.missed.keys().filter_map(|id| seen.skill(id)).collect();
    if seen.row.should_fire.is_empty() {
        causes.extend(not_loaded(seen));
    }
    for skill in &missed {
        causes.extend(not_listed(skill, seen).or_else(|| not_shown_whole(skill, seen)));
    }
    if !missed.is_empty() {
        let slash_prompts = seen.findings(&[Code::SlashPrompt]);
        causes.extend(slash_prompts.iter().map(|finding| Cause::from_finding(CauseKind::SlashPrompt, finding)));
    }
    let choice = choice(instead, times, missed.first().copied(), seen);
    if choice.kind == CauseKind::FalseFire || !causes.iter().any(|cause| cause.kind.is_loading_fault()) {
        causes.push(choice);
    }
    causes
}

fn not_loaded(seen: &Observations<'_>) -> Option<Cause> {
    if seen.plugins().is_empty() {
        let message = "the case loads no plugin, so its skill cannot fire";
        let remedy = "move the case into the plugin's eval folder, or name the plugin under `plugins`";
        return Some(Cause::new(CauseKind::NotLoaded, message, remedy).at(&seen.case.place));
    }
    let unknown = *seen.findings(&[Code::UnknownSkill]).first()?;
    let cause = Cause::new(CauseKind::NotLoaded, "the skill that the case expects is not loaded", "");
    Some(cause.explained_by(seen.findings(&[Code::MisplacedSkill]).first().copied().or(Some(unknown))))
}

fn shadowed(skill: &Component, seen: &Observations<'_>) -> Option<Cause> {
    let command = seen.command_in_place_of(skill)?;
    let message =
        format!("a command is also called {}, and Claude Code loads it in the skill's place", skill.short_id());
    Some(Cause::new(CauseKind::Shadowed, message, "remove or rename the command").at(&command.place))
}

fn not_listed(skill: &Component, seen: &Observations<'_>) -> Option<Cause> {
    let remedy = skill.how_to_list()?;
    let message = format!("{} is not in the list of skills that the model is shown", skill.short_id());
    let unread = [Code::FrontmatterDropped, Code::IgnoredFrontmatter, Code::NotUtf8, Code::Unreadable];
    Some(
        Cause::new(CauseKind::NotListed, message, remedy)
            .at(&skill.place)
            .explained_by(seen.finding_on(skill, &unread)),
    )
}

fn not_shown_whole(skill: &Component, seen: &Observations<'_>) -> Option<Cause> {
    let name = skill.short_id();
    let listing = seen.board.listing(seen.cell);
    let line = listing.line(&skill.id)?;
    if line.crowded_out {
        let message = format!("{name} is crowded out of the list of skills: the model is shown only its name");
        let remedy = format!(
            "the list needs {} characters and has {}; shorten some descriptions, or load fewer skills",
            listing.wanted, listing.budget
        );
        return Some(Cause::new(CauseKind::CrowdedOut, message, remedy).at(&skill.place));
    }
    if line.is_cut() {
        let message = format!("{name}'s description is cut at {DESCRIPTION_LIMIT} of its {} characters", line.length);
        let remedy = "say when to use the skill first, and move the rest to the body";
        return Some(Cause::new(CauseKind::CutShort, message, remedy).at(&skill.place));
    }
    let finding = seen.finding_on(skill, &[Code::DescriptionCut, Code::FrontmatterCut, Code::IgnoredTriggers])?;
    Some(Cause::from_finding(CauseKind::CutShort, finding))
}

/// What Claude did most often in the runs that were not correct.
fn choice(instead: &Instead, times: usize, missed: Option<&Component>, seen: &Observations<'_>) -> Cause {
    let runs = seen.firing.runs;
    let (cause, at_fault) = match (instead, missed) {
        (Instead::ChoseSkill(id), _) if missed.is_none() || seen.row.must_not_fire.contains(id) => {
            let message = format!("{} fired in {} and should not", short_id(id), share(times, runs));
            let remedy = "narrow its description, or say there what it is not for";
            (Cause::new(CauseKind::FalseFire, message, remedy), seen.skill(id))
        }
        (Instead::ChoseSkill(thief), Some(skill)) => {
            let are_namesakes = short_id(thief) == skill.short_id();
            let (thief, victim) =
                if are_namesakes { (thief.as_str(), skill.id.as_str()) } else { (short_id(thief), skill.short_id()) };
            let message = format!("{thief} took the prompt from {victim} in {}", share(times, runs));
            let remedy = format!("say in {victim}'s description what sets it apart from {thief}");
            (Cause::new(CauseKind::Stolen, message, remedy), missed)
        }
        _ => {
            let name = missed.map_or("the skill", Component::short_id);
            let message = format!("{name} fired in {}; instead Claude {instead}", share(seen.firing.correct, runs));
            let remedy = "say in its description when to use it, in the words of such prompts";
            (Cause::new(CauseKind::NotChosen, message, remedy), missed)
        }
    };
    cause.at(at_fault.map_or(&seen.case.place, |skill| &skill.place))
}
