//! Targets with several plugins, projects and lone skills, in the explorer.

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use skilldelta::tui::Input;

use super::actor::author;
use super::desk::{Desk, NARROW};
use crate::support::Lab;
use crate::targets::{assorted_marketplace, case, skill};

fn open(lab: Lab, target: &str) -> Desk {
    let target = lab.path(target);
    Desk::with(lab, author, |settings| settings.selection.target = target)
}

fn open_picker(desk: &mut Desk) -> &mut Desk {
    desk.feed(Input::Terminal(Event::Key(KeyEvent::new(KeyCode::Char('p'), KeyModifiers::CONTROL))))
}

fn case_names(desk: &Desk) -> Vec<String> {
    desk.app.board().rows().map(|row| row.entry.name.clone()).collect()
}

#[test]
fn a_marketplace_opens_to_what_was_found() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    let mut desk = open(lab, "market");
    desk.shows("Found 6 plugins, 9 skills, 0 cases.");
    open_picker(&mut desk).snapshot("plugin-picker", NARROW);
}

#[test]
fn a_marketplace_without_cases_leads_to_thefts_and_then_to_the_prompts_that_were_tried() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    let mut desk = open(lab, "market");
    desk.shows("2 tests whether one plugin's skills take another's prompts.");
    desk.run("2nWater the roses\n").press("1").shows("2 shows your 1 unsaved prompt");
}

#[test]
fn going_from_plugin_to_plugin_keeps_the_results_and_spends_nothing() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    case(&lab, "market/evals/bake", "baking");
    case(&lab, "market/evals/water", "watering");
    let mut desk = open(lab, "market");
    desk.shows("Found 6 plugins, 9 skills, 2 cases.");

    open_picker(&mut desk).press("ktchn\n").settle().run("r");
    assert_eq!(case_names(&desk), ["bake"]);
    let (spent, revisions) = (desk.app.board().status.spent.usd, desk.app.board().history.len());

    open_picker(&mut desk).press("watering\n").settle().shows("garden");
    assert_eq!(case_names(&desk), ["water"]);
    open_picker(&mut desk).press("all\n").settle();
    let runs = desk.app.board().rows().map(|row| row.cells.iter().any(|cell| cell.runs().count() > 0));
    assert_eq!(runs.collect::<Vec<_>>(), [true, false]);
    assert_eq!((desk.app.board().status.spent.usd, desk.app.board().history.len()), (spent, revisions));
}

#[test]
fn a_prompt_for_another_plugin_is_out_of_view_and_not_paid_for() {
    let lab = Lab::new();
    assorted_marketplace(&lab);
    let target = lab.path("market");
    let mut desk = Desk::with(lab, author, |settings| {
        settings.selection.target = target;
        let prompt = |skill: &str| serde_json::json!({"prompt": skill, "skill": skill, "should_fire": true});
        settings.prompts = ["baking", "watering"].map(|skill| serde_json::from_value(prompt(skill)).unwrap()).into();
    });
    open_picker(&mut desk).press("garden\n").settle();
    assert_eq!(case_names(&desk), ["watering"]);
    open_picker(&mut desk).press("all\n").settle();
    assert_eq!(case_names(&desk), ["baking", "watering"]);
}

#[test]
fn a_skill_that_is_opened_alone_offers_its_siblings() {
    let lab = Lab::new();
    for name in ["baking", "watering", "weeding"] {
        skill(&lab, &format!("skills/{name}"));
    }
    let mut desk = open(lab, "skills/watering");
    desk.shows("beside the 2 other skills").press("aG").shows("beside its siblings").press("\n").settle();
    case(&desk.lab, "skills/watering/evals/ask", "watering");
    desk.reload();

    let row = desk.app.board().rows().next().unwrap();
    let loaded: Vec<_> = row.cells.last().unwrap().loaded.skills().map(|skill| skill.short_id()).collect();
    assert_eq!(loaded, ["watering", "baking", "weeding"]);
}

#[test]
fn claude_md_is_a_setting_of_a_project_that_outdates_both_arms_and_is_remembered() {
    let lab = Lab::new();
    skill(&lab, "project/.claude/skills/watering");
    case(&lab, "project/evals/ask", "watering");
    lab.write("project/CLAUDE.md", "Be brief.");
    let mut desk = open(lab, "project");
    let current_runs =
        |desk: &Desk| desk.app.board().rows().flat_map(|row| &row.cells).flat_map(|cell| cell.runs()).count();

    desk.run("r");
    assert_ne!(current_runs(&desk), 0);
    desk.press(",").shows("left out").press("\t\t\t\t\t\t\t\t→\n").settle();
    assert_eq!(current_runs(&desk), 0);
    assert!(desk.reopen().app.board().suite.claude_md.contains_key("CLAUDE.md"));
}

#[test]
fn the_plugin_screen_calls_unloaded_only_what_a_run_was_given() {
    let lab = Lab::new();
    skill(&lab, "project/.claude/skills/watering");
    skill(&lab, "project/other/skills/baking");
    case(&lab, "project/evals/ask", "watering");
    let mut desk = open(lab, "project");
    desk.run("r").press("4").wait_for("✓ loaded").shows("not run yet").lacks("not loaded");
    open_picker(&mut desk).press("other\n").settle().shows("baking").lacks("watering");
}
