//! Descriptions and prompts that a model proposes. The actor's proposals are dictated by the skill's body.

use skilldelta::agent::Job;
use skilldelta::model::run::Loss;

use super::actor::{Script, Step, author, turn};
use super::desk::{Desk, NARROW};
use crate::commands::git;
use crate::support::Lab;

const SKILL: &str = "plugin/skills/count/SKILL.md";
const TALL: (u16, u16) = (160, 45);
const GOOD: &str = "Counts words: is a draft long enough?";
const PROPOSALS: &str = "«['Counts words, typos and what is enough.', '', 'Counts words: is a draft long enough?', \
                         'Counts words and sheep.']»";

/// `count` misses every prompt that ends in "enough".
fn counter(body: &str) -> Lab {
    let lab = Lab::new();
    lab.plugin("length-guard").skill("count", "Counts words.", body).skill("proofread", "Finds typos.", "Read it.");
    let grader = |skill: &str, bounds: &str| format!("type: tool_used\ntool: Skill\ninput_match: {skill}{bounds}");
    for thing in ["essay", "letter", "poem", "post", "report"] {
        lab.case(&format!("long-{thing}"), &format!("Is my {thing} long enough?"), &[("fires", &grader("count", ""))]);
    }
    for thing in ["memo", "note"] {
        lab.case(&format!("typos-{thing}"), &format!("Has my {thing} typos?"), &[("fires", &grader("proofread", ""))]);
    }
    for (name, prompt) in [("my-sheep", "Count my sheep"), ("some-sheep", "Count some sheep"), ("sheep", "Draw sheep")]
    {
        lab.case(name, prompt, &[("quiet", &grader("count", "\nmin: 0\nmax: 0\narm: both"))]);
    }
    lab
}

fn has_description(job: &Job, words: &str) -> bool {
    let mut skills = job.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills());
    skills.any(|skill| skill.description.as_ref().is_some_and(|text| text.contains(words)))
}

fn tune(desk: &mut Desk) -> &mut Desk {
    desk.press("t").wait_for("go ahead").press("y")
}

#[test]
fn the_cost_comes_first_and_an_accepted_description_is_a_revision() {
    let mut desk = Desk::open(counter(PROPOSALS));
    desk.press("t").wait_for("go ahead").press("n").lacks("go ahead").shows("$0.00 of $10");
    desk.run("2r").press("t").wait_for("go ahead").snapshot("tuning-offer", NARROW);

    desk.press("y").wait_for("Candidate 2 is likely better").settle().shows("$3.96 of $10");
    desk.snapshot("tuning-narrow", NARROW).snapshot("tuning-wide", TALL);
    desk.press("→").shows("▸ Candidate 3").shows("not recommended").press("\n").shows("Write it anyway?").press("n");
    assert!(desk.lab.read(SKILL).contains("description: Counts words.\n"));

    desk.press("t\n").until("it is a revision", |desk| desk.app.board().history.len() == 2);
    assert!(desk.lab.read(SKILL).contains(&format!("description: \"{GOOD}\"\n")));
}

#[test]
fn a_file_that_changed_meanwhile_is_not_written_over() {
    let mut desk = Desk::open(counter(PROPOSALS));
    tune(&mut desk).wait_for("likely better than").lab.replace(SKILL, "«", "A new line.\n«");
    let edited = desk.lab.read(SKILL);
    desk.press("\n").shows("the file has changed").shows(GOOD);
    assert_eq!(desk.lab.read(SKILL), edited);
}

#[test]
fn an_edit_of_any_description_ends_it_before_a_model_is_asked() {
    let mut desk = Desk::open(counter(PROPOSALS));
    desk.press("t").wait_for("go ahead").lab.replace("plugin/skills/proofread/SKILL.md", "Finds", "Mends");
    desk.press("y").wait_for("a description was edited meanwhile").lacks("Candidate");
}

#[test]
fn it_goes_on_while_hidden_and_a_stop_keeps_what_was_learned() {
    let holds = |job: &Job| -> Script {
        if has_description(job, "sheep") { Box::new(turn([Step::Hold]).into_iter()) } else { author(job) }
    };
    let mut desk = Desk::with(counter(PROPOSALS), holds, |settings| settings.runs = Some(1));
    tune(&mut desk).wait_for("12/18").press("\x1b").shows("Probing 3 candidates 12/18  t shows it");
    desk.press("x").wait_for("Stopped, so nothing is recommended. Press t").press("t");
    desk.size = TALL;
    desk.shows("Candidate 2  6/6").shows("✓ fixes").lacks("held-out");
}

#[test]
fn errors_and_useless_proposals_give_no_answer() {
    let fails = |job: &Job| -> Script {
        let is_lost = has_description(job, "draft") && job.case.name.contains("sheep");
        if is_lost { Box::new([Step::Lose(Loss::Api("overloaded".into()))].into_iter()) } else { author(job) }
    };
    for (body, answer) in [
        (PROPOSALS, "gave no answer: overloaded"),
        ("«['Counts words, typos and what is enough.']»", "No better than what you have"),
        ("«['', 7]»", "no proposal was usable"),
        ("«I would rather not.»", "holds no list of proposals"),
    ] {
        tune(&mut Desk::with(counter(body), fails, |settings| settings.runs = Some(1)))
            .wait_for(answer)
            .lacks("likely better");
    }
}

#[test]
fn a_description_without_misses_asks_no_model() {
    let lab = counter(PROPOSALS);
    lab.replace(SKILL, "description: Counts words.", "description: Says what is enough.");
    tune(&mut Desk::open(lab)).wait_for("Nothing to mend").settle().shows("$0.54 of $10");
}

#[test]
fn trust_is_asked_unless_it_still_holds() {
    let hooks = r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#;
    let lab = counter(PROPOSALS);
    lab.write("plugin/hooks/hooks.json", hooks);
    let mut desk = Desk::with(lab, author, |settings| settings.trusted = false);
    tune(&mut desk).wait_for("Trust this plugin?").press("n").wait_for("nothing was run").shows("$0.00 of");
    tune(&mut desk).wait_for("Trust this plugin?").press("y").wait_for("likely better than");

    let lab = counter(PROPOSALS);
    let commit = |lab: &Lab| ["add .", "commit -qm next"].into_iter().for_each(|command| git(lab, command));
    git(&lab, "init -q");
    commit(&lab);
    let mut desk = Desk::open(lab);
    commit(desk.lab.write("plugin/hooks/hooks.json", hooks));
    tune(desk.reload()).wait_for("Trust this plugin").shows("$0.00 of");
}

#[test]
fn a_skill_without_cases_gets_the_proposed_prompts_that_are_picked() {
    let lab = Lab::new();
    let body = "«[{'query': 'Count to ten', 'should_trigger': false}, {'query': 'Is it long?', 'should_trigger': true}, \
                {'query': 'my editor wants 3,800 words by friday and i honestly cannot tell if this is anywhere near that', \
                'should_trigger': true}]»";
    lab.plugin("length-guard").skill("count", "Counts words.", body);
    let mut desk = Desk::open(lab);
    desk.press("t").wait_for("too few prompts").snapshot("tuning-too-few", NARROW);

    desk.press("P").wait_for("go ahead").press("y").wait_for("saves 3 cases").press("j ");
    desk.snapshot("tuning-prompts", NARROW).press("\n").wait_for("◉ near-miss-");

    let cases: Vec<_> = desk.app.board().suite.cases().map(|case| format!("{} {:?}", case.name, case.tags)).collect();
    assert_eq!(cases, [r#"is-it-long ["model-written"]"#, r#"near-miss-count-to-ten ["model-written"]"#]);
}

#[test]
fn the_demo_says_that_proposals_need_a_model() {
    let lab = Lab::new();
    for key in ["t", "P"] {
        let mut terminal = lab.skilldelta("demo").terminal(100, 30);
        assert_eq!(
            terminal.wait_for("replay, no model").press(key).wait_for("need a model").press("q").wait_for_exit(),
            0
        );
    }
}
