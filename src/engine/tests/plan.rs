use std::path::Path;
use std::sync::Arc;

use super::builder::{Orchard, fires, judged, name_of, names_of, says};
use crate::engine::batch::{Batch, Subset};
use crate::engine::plan::{CellPlan, Planner, ReachedSkills};
use crate::engine::policy::Policy;
use crate::model::activity::Activity;
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::diagnostic::Place;
use crate::model::grader::Check;
use crate::model::plugin::{Component, ComponentKind, Plugin, PluginId};
use crate::model::run::Purpose;
use crate::model::trigger::SkillNames;
use crate::workspace::Snapshot;

type Edit = fn(&mut Orchard);

const WITH_PLUGIN: &str = "apple apple? pear pear? plain";
const ALL: &str = "apple apple- apple? pear pear- pear? plain plain-";

/// The cells that an edit leaves unfit by some rule, which is given the cell after and before.
fn unfit(before: &Orchard, edit: Edit, is_fit: impl Fn(&CellPlan, &CellPlan) -> bool) -> String {
    let mut after = before.clone();
    edit(&mut after);
    let cells = |orchard: &Orchard| Vec::from_iter(orchard.plans().into_iter().flat_map(|case| case.cells));
    let (after, before) = (cells(&after), cells(before));
    let unfit = after.iter().zip(&before).filter(|(after, before)| !is_fit(after, before));
    names_of(unfit.map(|(after, _)| &after.id))
}

#[test]
fn an_edit_outdates_what_it_can_shape_and_only_some_stop_runs_or_count_as_a_save() {
    let reached = ReachedSkills::default();
    // The cells whose stored runs are outdated, whose runs under way are stopped, and that a save reruns.
    let edits: [(&str, Edit, [&str; 3]); 9] = [
        ("a description", |orchard| orchard.edit_description("pears"), [WITH_PLUGIN; 3]),
        ("a body", |orchard| orchard.edit_body("pears"), ["pear plain"; 3]),
        ("another file", |orchard| orchard.notes.push('!'), [WITH_PLUGIN, "", ""]),
        ("a prompt", |orchard| orchard.case("apple").task.prompt.push('!'), ["apple apple- apple?"; 3]),
        ("a new grader", |orchard| orchard.case("plain").graders.push(judged()), [""; 3]),
        ("a trigger grader", |orchard| orchard.case("apple").graders[0] = fires("pears"), ["apple?", "apple?", ""]),
        ("the model", |orchard| orchard.settings.model = Some("opus".into()), [ALL, ALL, ""]),
        ("the judge", |orchard| orchard.settings.judge_model = Some("opus".into()), [""; 3]),
        ("a grant that no case can use", |orchard| orchard.settings.grants.scaffold = true, [""; 3]),
    ];
    for (what, edit, expected) in edits {
        let orchard = Orchard::new();
        let before = orchard.plans();
        let files_of =
            |cell: &CellPlan| before.iter().find(|case| case.entry.id == cell.id.case).unwrap().files_of(cell);
        let found = [
            unfit(&orchard, edit, |after, before| after.accepts(&after.spec.key, &before.spec.key, &reached)),
            unfit(&orchard, edit, |after, before| after.continues(&before.spec, &reached)),
            unfit(&orchard, edit, |after, before| !after.is_outdated_since(&files_of(before), &reached)),
        ];
        assert_eq!(found, expected, "{what}");
    }
}

#[test]
fn a_body_matters_to_the_cells_that_may_have_seen_it() {
    // The turn in which a run called `pears`, 0 for a run that only read it; and what was granted.
    for (turn, tools, outdated) in [
        (None, "Read", "pear plain"),
        (Some(1), "Read", "apple apple? pear plain"),
        (Some(2), "Read", WITH_PLUGIN),
        (Some(0), "Read", WITH_PLUGIN),
        (None, "Bash", WITH_PLUGIN),
    ] {
        let mut reached = ReachedSkills::default();
        if let Some(turn) = turn {
            let skill = "orchard:pears".to_owned();
            let fired = if turn == 0 { Vec::new() } else { vec![(skill.clone(), turn)] };
            reached.note(&Activity { touched: [skill].into(), fired, ..Activity::default() });
        }
        let mut orchard = Orchard::new();
        orchard.settings.grants.tools.push(tools.to_owned());
        let accepts = |after: &CellPlan, before: &CellPlan| after.accepts(&after.spec.key, &before.spec.key, &reached);
        assert_eq!(unfit(&orchard, |orchard| orchard.edit_body("pears"), accepts), outdated, "{turn:?} {tools}");
    }
}

#[test]
fn a_scored_run_answers_a_probe_and_never_the_other_way_round() {
    let orchard = Orchard::new();
    let plans = orchard.plans();
    for (wanted, made, is_accepted) in
        [("apple?", "apple", true), ("apple", "apple?", false), ("apple", "apple-", false)]
    {
        let plan = plans[0].cells.iter().find(|plan| name_of(&plan.id) == wanted).unwrap();
        let accepts = plan.accepts(&plan.spec.key, &orchard.spec(made).key, &ReachedSkills::default());
        assert_eq!(accepts, is_accepted, "{made} for {wanted}");
    }
}

#[test]
fn a_batch_gets_the_cells_that_it_names() {
    let mut orchard = Orchard::new();
    orchard.add_case("broken", [says(".")]);
    orchard.cases.insert("broken", None);
    let pear = || [CaseId::new("pear")];
    for (batch, cells) in [
        (Batch::default(), "apple apple- pear pear- plain plain-"),
        (Batch { purpose: Purpose::Probe, ..Batch::default() }, "apple? pear?"),
        (Batch { cases: Subset::only(pear()), ..Batch::default() }, "pear pear-"),
        (
            Batch { cases: Subset::AllBut(pear().into()), arms: Subset::only([Arm::WITH]), ..Batch::default() },
            "apple plain",
        ),
    ] {
        let plans = orchard.with_planner(|planner| planner.batch(&batch)).unwrap();
        assert_eq!(names_of(plans.iter().flat_map(|case| &case.cells).map(|plan| &plan.id)), cells);
    }
}

#[test]
fn a_pattern_that_also_matches_another_plugins_skill_is_about_the_cases_own() {
    for (pattern, max, should_fire, must_not_fire) in [
        ("apples", None, "orchard:apples", ""),
        ("apples", Some(0), "", "orchard:apples market:crab-apples"),
        ("crab", None, "market:crab-apples", ""),
    ] {
        let mut orchard = Orchard::new();
        let mut grader = fires(pattern);
        if let Check::ToolUsed { min: least, max: most, .. } = &mut grader.check {
            *least = max;
            *most = max;
        }
        let id = PluginId::new(Path::new("/market"), None);
        orchard.case("apple").graders = vec![grader];
        orchard.case("apple").plugins.push(id.clone());
        let skill =
            |id: &str| Component { id: id.into(), ..Component::blank(ComponentKind::Skill, Place::start_of(id)) };
        let components = vec![skill("market:apples"), skill("market:crab-apples")];
        let market = Snapshot::in_memory(Plugin { id: id.clone(), components, ..Plugin::default() }, Vec::new());
        let mut project = orchard.project();
        project.current.insert(id, Arc::new(market));

        let plan = Planner::new(&project, Policy::COMMAND, &mut SkillNames::default()).board().remove(0);
        assert_eq!([plan.should_fire.join(" "), plan.must_not_fire.join(" ")], [should_fire, must_not_fire]);
    }
}
