//! Trigger counts and Δ: each quantity has one value, and only what could have come out otherwise is a finding.

use serde_json::{Value, json};
use skilldelta::engine::{Batch, Command, SkillFiring};
use skilldelta::model::arm::Arm;
use skilldelta::model::case::CaseId;
use skilldelta::model::run::Purpose;
use skilldelta::report::{FailureReason, Report, ReportOptions, TriggerReport};
use skilldelta::view::triggers::TriggerTotals;

use crate::engine::rig::{APPLES, Rig, fired, marketplace, orchard};
use crate::support::Lab;

const ANY_SKILL: &str = "type: tool_used\ntool: Skill";

fn probe(rig: &mut Rig) -> Value {
    rig.send(Command::Run(Batch { purpose: Purpose::Probe, ..Batch::default() })).rest();
    let cases: Vec<_> = rig.board().rows().map(|row| row.entry.id.clone()).collect();
    json!(TriggerReport::new(rig.board(), &cases, &ReportOptions::strict()))
}

/// Recall and false fires.
fn rates(rig: &Rig, skill: &str, arm: &Arm) -> String {
    let SkillFiring { recall, false_fires } = TriggerTotals::of(&rig.board().rows).skill(skill, arm);
    assert_eq!(SkillFiring::of(skill, arm, rig.board().rows()), SkillFiring { recall, false_fires });
    format!("{recall} {false_fires}")
}

#[test]
fn a_case_that_only_asks_whether_the_plugin_acted_has_no_delta() {
    let quiet = format!("{}\nmin: 0\nmax: 0\narm: both", fired("pears"));
    let (fired, crisp) = (fired("apples"), "type: regex\npattern: Crisp");
    let lab = Lab::new();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.").skill("pears", "Knows pears.", "Soft.");
    lab.case("a-fires", "Describe apples", &[("fired", &fired)]);
    lab.case("b-both", "Describe apples", &[("fired", &fired), ("quiet", &quiet)]);
    lab.case("c-outcome", "Describe apples", &[("fired", &fired), ("says", "type: regex\npattern: apples")]);
    lab.case("d-outcome", "Describe apples", &[("says", crisp)]);
    let mut rig = Rig::with(&lab, |setup| setup.policy = skilldelta::engine::Policy::COMMAND);
    rig.run();

    let deltas: Vec<_> = rig.board().rows().map(|row| row.delta(&Arm::WITHOUT).map(|delta| delta.value())).collect();
    assert_eq!(deltas, [None, None, Some(0.0), Some(1.0)]);
    let report = json!(Report::new(rig.board(), &rig.settings, &ReportOptions::strict()));
    let first = &report["cases"][0]["aggregates"];
    assert_eq!((&first["delta"], &first["byArm"][1]["delta"]), (&json!(1.0), &Value::Null));
    assert_eq!(report["aggregates"]["byArm"][1]["delta"]["of"], json!({"mean": 1.0, "n": 2.0}));
    assert_eq!(report["aggregates"]["byArm"][1]["delta"]["value"], 0.5);
}

#[test]
fn a_skills_rates_count_only_the_runs_that_loaded_it() {
    let lab = marketplace();
    let mut rig = Rig::open(&lab);
    probe(&mut rig);
    assert_eq!(rates(&rig, "a:apples", &Arm::WITH), "1/1 0/0");
}

#[test]
fn a_grader_that_names_no_skill_wants_one_of_the_plugins() {
    let lab = Lab::new();
    lab.plugin("rival").skill("plums", "Knows plums.", "Sour.");
    std::fs::rename(lab.path("plugin"), lab.path("rival")).unwrap();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.").skill("pears", "Knows pears.", "Soft.");
    lab.case("apple", "Describe apples", &[("any", ANY_SKILL)]).case("plum", "Describe plums", &[("any", ANY_SKILL)]);
    let beside = Arm::beside(vec![lab.path("rival")]);
    let mut rig = Rig::with(&lab, |setup| setup.settings.comparisons = vec![beside.clone()]);

    let report = probe(&mut rig);

    assert_eq!([0, 1].map(|prompt| &report["prompts"][prompt]["arms"]["beside rival"]["correct"]), [1, 0]);
    assert_eq!(["orchard:apples", "orchard:pears"].map(|skill| rates(&rig, skill, &beside)), ["1/2 0/0", "0/1 0/0"]);
    assert_eq!(report["thefts"][0]["thief"], "rival:plums");
}

#[test]
fn thefts_are_ranked_and_follow_each_edit() {
    let lab = orchard();
    lab.skill("plums", "Knows plums.", "Sour.").replace(APPLES, "Knows apples.", "Knows apples, pears and plums.");
    lab.case("plum-1", "Describe plums", &[("fired", &fired("plums"))]);
    lab.case("plum-2", "Weigh plums", &[("fired", &fired("plums"))]);
    let mut rig = Rig::open(&lab);
    let mut totals = TriggerTotals::of(&rig.board().rows);

    let report = probe(&mut rig);
    totals.update(&rig.board().rows);

    let theft = |theft: &Value| json!([theft["thief"], theft["victim"], theft["runs"]]);
    let thefts: Vec<_> = report["thefts"].as_array().unwrap().iter().map(theft).collect();
    assert_eq!(thefts, [json!(["orchard:apples", "orchard:plums", 2]), json!(["orchard:apples", "orchard:pears", 1])]);
    assert_eq!(totals.skill("orchard:apples", &Arm::WITH).false_fires.to_string(), "3/3");

    lab.replace(APPLES, "apples, pears and plums", "apples and pears");
    std::fs::remove_dir_all(lab.path("plugin/evals/apple")).unwrap();
    rig.save();
    probe(&mut rig);
    totals.update(&rig.board().rows);

    assert_eq!(totals.thefts(), TriggerTotals::of(&rig.board().rows).thefts());
    assert_eq!(totals.thefts().len(), 1);
    assert_eq!(totals.skill("orchard:apples", &Arm::WITH).false_fires.to_string(), "1/3");
}

#[test]
fn a_loose_grader_hides_no_theft_among_plugins_loaded_together() {
    for grader in [ANY_SKILL.to_owned(), fired("apples")] {
        let lab = marketplace();
        lab.replace("plugin/b/skills/apples/SKILL.md", "Knows apples", "Knows fruit");
        lab.write("plugin/b/evals/b/graders/fired.md", format!("---\n{grader}\n---\n"));
        let mut rig = Rig::with(&lab, |setup| setup.settings.selection.together = true);

        let report = probe(&mut rig);

        assert_eq!([0, 1].map(|prompt| &report["prompts"][prompt]["correct"]), [1, 0], "{grader}");
        assert_eq!(
            (&report["thefts"][0]["thief"], &report["thefts"][0]["victim"]),
            (&json!("a:apples"), &json!("b:apples"))
        );
        assert_eq!(["a:apples", "b:apples"].map(|skill| rates(&rig, skill, &Arm::WITH)), ["1/1 1/1", "0/1 0/1"]);
    }
}

#[test]
fn a_prompt_without_an_answer_does_not_pass() {
    let lab = orchard();
    let rig = Rig::open(&lab);

    let report = TriggerReport::new(rig.board(), &[CaseId::new("evals/apple")], &ReportOptions::strict());

    assert_eq!(report.failures(), [FailureReason::Unanswered(1)]);
}
