//! Why scored runs failed, and what casts doubt on a pass or a Δ.

use std::collections::BTreeMap;

use super::{Cause, CauseKind, Observations, share};
use crate::engine::results::{Grade, Run};
use crate::model::arm::Arm;
use crate::model::diagnostic::{Code, Place};
use crate::model::grader::Grader;
use crate::model::plugin::{Component, short_id};
use crate::model::run::{Ending, Purpose};
use crate::model::stats::Reading;
use crate::model::verdict::{Outcome, Verdict};

pub(super) fn causes(seen: &Observations<'_>) -> Vec<Cause> {
    if seen.cell.purpose != Purpose::Score {
        return Vec::new();
    }
    let mut causes = Vec::new();
    if seen.failed_runs().next().is_some() {
        causes.extend(seen.failed_runs().find_map(|run| ended_early(run, seen)));
        causes.extend(split_judge(seen).or_else(|| failed_grader(seen)));
        causes.extend(unopened_file(seen));
        causes.extend(findings(seen));
    }
    causes.extend(passed_unfired(seen));
    causes.extend(baseline_used_skill(seen));
    causes.extend(adds_nothing(seen));
    causes
}

pub(super) fn lost(seen: &Observations<'_>) -> Option<Cause> {
    let mut uncounted = seen.cell.runs().filter(|run| run.succeeded(seen.cell.purpose).is_none());
    let why = uncounted.find_map(|run| run.error(seen.case))?;
    Some(Cause::new(CauseKind::Lost, format!("a run does not count: {why}"), "run it again"))
}

fn ended_early(run: &Run, seen: &Observations<'_>) -> Option<Cause> {
    let (kind, message, remedy) = match &run.record.ending {
        Ending::Aborted(abort) => {
            let remedy = "see the call in the transcript; if it was right, loosen the mock's `expect` or `abort_when`";
            (CauseKind::Aborted, format!("a mock aborted the run: {}", abort.reason), remedy)
        }
        Ending::TurnCap => {
            let message = format!("hit the turn cap of {}", seen.case.task.max_turns);
            (CauseKind::TurnCap, message, "raise `max_turns`, unless the transcript shows a loop")
        }
        Ending::TimedOut { seconds } => {
            (CauseKind::TimedOut, format!("timed out after {seconds} s"), "raise `timeout_seconds`")
        }
        _ => return None,
    };
    Some(Cause::new(kind, message, remedy).at(&seen.case.place))
}

/// The first such verdict of a scored grader in a run that failed.
fn verdict<'a>(seen: &Observations<'a>, is_wanted: fn(&Verdict) -> bool) -> Option<(&'a Grader, &'a Verdict)> {
    let scored = seen.failed_runs().flat_map(|run| &run.grades).filter(|grade| grade.weight.is_some());
    let with_grader = |grade: &'a Grade| Some((&seen.case.graders[grade.grader], grade.verdict.as_deref()?));
    scored.filter_map(with_grader).find(|(_, verdict)| is_wanted(verdict))
}

fn split_judge(seen: &Observations<'_>) -> Option<Cause> {
    let (grader, _) = verdict(seen, Verdict::is_split)?;
    let message = format!("the judge split on {}; its rubric may be unclear", grader.name);
    Some(Cause::new(CauseKind::JudgeSplit, message, "say in it what passes and what fails").at(&grader.place))
}

fn failed_grader(seen: &Observations<'_>) -> Option<Cause> {
    let (grader, verdict) = verdict(seen, |verdict| verdict.outcome == Outcome::Fail)?;
    // The choice of skill has causes of its own.
    if grader.is_trigger() && seen.firing.correct < seen.firing.runs {
        return None;
    }
    let failure = format!("fails {}: {}", grader.name, verdict.reason);
    let cause = match expected_and_loaded(seen) {
        Some(skill) => {
            let remedy = "change the skill's body, or the grader if the answer was right";
            Cause::new(CauseKind::FailsGrader, format!("fires but {failure}"), remedy).at(&skill.place)
        }
        None => {
            let remedy = "compare the grader with the transcript";
            Cause::new(CauseKind::FailsGrader, failure, remedy).at(&grader.place)
        }
    };
    Some(cause)
}

/// A skill that the case wants, and whose body every run that failed was given.
fn expected_and_loaded<'a>(seen: &Observations<'a>) -> Option<&'a Component> {
    let was_loaded = |id: &&String| seen.failed_runs().all(|run| run.record.activity.has_loaded(id));
    let skill = seen.skill(seen.row.should_fire.iter().find(was_loaded)?)?;
    if seen.command_in_place_of(skill).is_some() { None } else { Some(skill) }
}

/// A file that a run which passed did without is no reason for the others to fail.
fn unopened_file(seen: &Observations<'_>) -> Option<Cause> {
    let (id, paths) = seen.failed_runs().find_map(|run| run.record.activity.unopened.first_key_value())?;
    let is_spare = |path: &String| {
        let mut passed = seen.counted_runs().filter(|run| run.passed());
        passed.any(|run| run.record.activity.unopened.get(id).is_some_and(|paths| paths.contains(path)))
    };
    let paths: Vec<&String> = paths.iter().filter(|path| !is_spare(path)).collect();
    let first = *paths.first()?;
    let more = if paths.len() > 1 { format!(" and {} more", paths.len() - 1) } else { String::new() };
    let message = format!("Claude never opened {first}{more}, which {} names", short_id(id));
    let remedy = "if it is needed, say in the body when to read it, or move what matters into the body";
    let reference = seen.skill(id)?.references.iter().find(|reference| reference.path == *first)?;
    Some(Cause::new(CauseKind::FileUnopened, message, remedy).at(&reference.place))
}

/// The first fault of the case or the plugins' hooks, and the first in the body of a skill that was loaded.
fn findings(seen: &Observations<'_>) -> Vec<Cause> {
    let general = seen.findings(&[Code::NeverPasses, Code::NeedsGrant, Code::HookNeverFires, Code::MisplacedHooks]);
    // A grant that a skill's body needs shows as a failed call, if the case met it.
    let is_in_a_skill = |place: &Place| seen.cell.loaded.skills().any(|skill| skill.place.file == place.file);
    let general = general.into_iter().find(|each| !is_in_a_skill(&each.place));
    let is_in_loaded_body = |place: &Place| {
        let mut in_file = seen.cell.loaded.skills().filter(|skill| skill.place.file == place.file);
        in_file.any(|skill| seen.failed_runs().any(|run| run.record.activity.has_loaded(&skill.id)))
    };
    let in_body = seen.findings(&[Code::ArgumentExpanded]).into_iter().find(|each| is_in_loaded_body(&each.place));
    general.into_iter().chain(in_body).map(|finding| Cause::from_finding(CauseKind::Finding, finding)).collect()
}

fn passed_unfired(seen: &Observations<'_>) -> Option<Cause> {
    let skills = skills_to_credit(seen);
    let has_fired = |run: &Run| skills.iter().any(|skill| run.record.activity.has_loaded(&skill.id));
    let fired = seen.counted_runs().filter(|run| has_fired(run)).count();
    let passed_without = seen.counted_runs().any(|run| run.passed() && !has_fired(run));
    let gain = seen.row.delta(&Arm::WITHOUT).filter(|delta| delta.value() > 0.0);
    let result = match gain {
        Some(delta) if passed_without || fired == 0 => format!("Δ is {delta}"),
        _ if passed_without => "it passes".to_owned(),
        _ => return None,
    };
    let (name, place) = match skills[..] {
        [] => return None,
        [skill] => (skill.short_id(), &skill.place),
        _ => ("a skill", &seen.case.place),
    };
    let message = format!("{result}, but {name} fired in {}", share(fired, seen.counted_runs().count()));
    let remedy = "the skill's body did not earn this; grade something that only the body gives";
    Some(Cause::new(CauseKind::PassedUnfired, message, remedy).at(place))
}

/// Those that the case expects. If it names none, all, provided that nothing else of the plugin was at work.
fn skills_to_credit<'a>(seen: &Observations<'a>) -> Vec<&'a Component> {
    if seen.case.trigger_graders().next().is_some() {
        return seen.row.should_fire.iter().filter_map(|id| seen.skill(id)).collect();
    }
    let used_other_part = |run: &Run| {
        let activity = &run.record.activity;
        let called_command = activity.fired.iter().any(|(id, _)| seen.skill(id).is_none());
        called_command || !activity.agents.is_empty() || activity.tools.keys().any(|tool| tool.starts_with("mcp__"))
    };
    let task = &seen.case.task;
    let has_hooks = seen.plugins().iter().any(|plugin| !plugin.hooks.is_empty());
    // An earlier turn of the conversation may have loaded the skill.
    if has_hooks
        || task.slash_command().is_some()
        || task.history_file.is_some()
        || seen.cell.runs().any(used_other_part)
    {
        return Vec::new();
    }
    seen.cell.loaded.skills().filter(|skill| skill.listed).collect()
}

fn baseline_used_skill(seen: &Observations<'_>) -> Option<Cause> {
    let runs: Vec<&Run> = seen.row.scored(&Arm::WITHOUT)?.runs().filter(|run| run.score().is_some()).collect();
    let mut uses: BTreeMap<&str, usize> = BTreeMap::new();
    for activity in runs.iter().map(|run| &run.record.activity) {
        if let Some((id, _)) = activity.fired.iter().find(|(id, _)| activity.has_loaded(id)) {
            *uses.entry(id).or_default() += 1;
        }
    }
    let (id, times) = uses.into_iter().max_by_key(|(_, times)| *times)?;
    let message = format!("the baseline used the skill {id} in {}", share(times, runs.len()));
    let remedy = "read Δ as the gain over that skill, not over having none";
    Some(Cause::new(CauseKind::BaselineUsedSkill, message, remedy).at(&seen.case.place))
}

fn adds_nothing(seen: &Observations<'_>) -> Option<Cause> {
    // A near miss is meant to come out the same in both arms.
    let is_near_miss = seen.row.should_fire.is_empty() && !seen.row.must_not_fire.is_empty();
    if is_near_miss || seen.row.delta(&Arm::WITHOUT)?.reading() != Reading::BothPass {
        return None;
    }
    let message = "both arms pass, so the plugin adds nothing here";
    Some(Cause::new(CauseKind::AddsNothing, message, "make the prompt or the graders harder").at(&seen.case.place))
}
