//! What an author does in the explorer, and what comes of it.

use serde_json::json;
use skilldelta::model::arm::Arm;
use skilldelta::model::run::Purpose;
use skilldelta::tui::{Effect, Input};

use super::actor::author;
use super::desk::{Desk, FIRES, NARROW, SKILL, WIDE, length_guard};
use crate::commands::git;
use crate::support::Lab;

/// The names of the cases that have current runs.
fn ran(desk: &Desk, arm: &Arm, purpose: Purpose) -> Vec<String> {
    let rows = desk.app.board().rows().filter(|row| row.cell(arm, purpose).is_some_and(|cell| cell.runs().count() > 0));
    rows.map(|row| row.entry.name.clone()).collect()
}

fn spent(desk: &Desk) -> f64 {
    desk.app.board().status.spent.usd
}

fn untrusted() -> Desk {
    let lab = length_guard();
    lab.write(
        "plugin/hooks/hooks.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "true"}]}]}}"#,
    );
    lab.case("casual-ask", "---\nallowed_tools: [Write]\n---\nIs my post long enough?", &[]);
    Desk::with(lab, author, |settings| (settings.trusted, settings.grants) = Default::default())
}

#[test]
fn trust_and_grants_are_asked_before_anything_runs() {
    let mut desk = untrusted();
    desk.press("r").wait_for("Trust this plugin?").snapshot("trust", (160, 16)).run("n").shows("Nothing was run.");
    desk.press("r").wait_for("Trust this plugin?").press("y").wait_for("Allow Write?").snapshot("grant", NARROW);
    desk.run("\x1b").shows("Nothing was run.");
    assert_eq!(spent(&desk), 0.0);
    desk.press("r").wait_for("Allow Write?").run("y").shows("$0.63 of $10");
}

#[test]
fn a_grant_that_was_given_shows_in_the_settings_and_can_be_taken_back() {
    let mut desk = untrusted();
    desk.press("r").wait_for("Trust").press("y").wait_for("Allow Write?").run("y");
    desk.press(",").shows("Allowed tools Write").press("\t\t\t\t\t\x08\x08\x08\x08\x08\n").settle();
    desk.press("r").wait_for("Allow Write?");
}

#[test]
fn typing_cannot_answer_a_question() {
    let mut desk = untrusted();
    desk.press("r/").settle().press("yy\x1b").shows("Trust this plugin?").run("n");
    desk.press("rn").settle().press("yy").shows("New case").press("\x1b").shows("Trust this plugin?");
}

#[test]
fn only_the_picked_cases_and_arms_run() {
    let mut desk = Desk::open(length_guard());
    desk.press("Ar").shows("There is no case to run.");
    desk.press("jj aj \x1b").run("r");
    assert_eq!(ran(&desk, &Arm::WITH, Purpose::Score), ["right-length", "title"]);
    assert_eq!(ran(&desk, &Arm::WITHOUT, Purpose::Score), [""; 0]);
    desk.shows("no Δ until without has run");
}

#[test]
fn the_list_filters_sorts_folds_and_picks_the_failed() {
    let lab = length_guard();
    lab.case("count-words", "---\ntags: [smoke]\n---\nPlease count these words.", &[]);
    let mut desk = Desk::open(lab);
    desk.run("r").press("/smke\n").shows("Cases 1/4 /smke").shows("▸◉ count-words");
    desk.press("\x1bf")
        .shows("Cases 2/4 failing")
        .lacks("◉ count-words")
        .press("\x1bF")
        .shows("○ count-words")
        .shows("◐ rivals/");
    desk.press("gjjh").shows("rivals/ +2").lacks("title").press("sG").shows("by Δ").lacks("rivals/");
    desk.press("/zzz").shows("No case matches.");
}

#[test]
fn the_mouse_selects_picks_and_presses_keys() {
    let mut desk = Desk::open(length_guard());
    desk.run("r").click("count-words").shows("▸◉ count-words").click("◉ casual-ask").shows("▸○ casual-ask");
    desk.click("● Write")
        .shows("+ Looks fine.")
        .click("2 Triggers")
        .shows("Prompts 4")
        .click("? all actions")
        .shows("words and marks");
}

#[test]
fn a_description_is_edited_in_place_and_history_shows_what_it_fixed() {
    let mut desk = Desk::open(length_guard());
    desk.run("r").shows("word-count fired in 0 of 3 runs").shows("d edit description");
    desk.run("d Use: if it is long enough #1\n").shows("Saved word-count description: 1 fixed");
    assert!(desk.lab.read(SKILL).ends_with("enough #1\"\n---\nCount them.\n"), "{}", desk.lab.read(SKILL));
    desk.size = WIDE;
    desk.press("3").shows("a draft. {+Use: if it is long enough #1+}").shows("✓ fixed casual-ask");

    let paid = spent(&desk);
    desk.press("ju").wait_for("overwrite  skills/word-count/SKILL.md").press("y").settle();
    assert!(desk.lab.read(SKILL).contains("description: Counts the words in a draft.\n"));
    desk.press("1").shows("word-count fired in 0 of 3 runs");
    assert_eq!(spent(&desk), paid);
}

#[test]
fn a_description_is_not_written_over_a_file_that_changed_meanwhile() {
    let mut desk = Desk::open(length_guard());
    desk.press("d Typed here.").lab.replace(SKILL, "Count them.", "Saved elsewhere.");
    desk.press("\n").shows("the file has changed").shows("Typed here.");
    assert!(!desk.lab.read(SKILL).contains("Typed here."));
    desk.press("\n");
    assert!(desk.lab.read(SKILL).ends_with("Typed here.\n---\nSaved elsewhere.\n"));
}

#[test]
fn on_the_triggers_screen_a_save_reruns_only_probes() {
    let mut desk = Desk::open(length_guard());
    desk.run("2r").run("d Says if it is long enough.\n").shows("word-count 3/3");
    assert_eq!(ran(&desk, &Arm::WITH, Purpose::Probe).len(), 4);
    assert_eq!(ran(&desk, &Arm::WITH, Purpose::Score), [""; 0]);
}

#[test]
fn the_case_in_focus_follows_from_screen_to_screen() {
    let mut desk = Desk::open(length_guard());
    desk.press("j2").shows("▸◉ Please count these words.").press("G1").shows("▸◉   title");
}

#[test]
fn an_error_holds_the_reruns_of_a_save_and_says_so() {
    let mut desk = Desk::open(length_guard());
    let hook = json!({"type": "command", "command": "${CLAUDE_PLUGIN_ROOT}/missing.sh"});
    desk.run("r").lab.write("plugin/hooks/hooks.json", json!({"hooks": {"Stop": [{"hooks": [hook]}]}}).to_string());
    let paid = spent(&desk);
    desk.reload().shows("reruns are held");
    assert_eq!(spent(&desk), paid);
}

#[test]
fn a_typed_prompt_is_probed_at_once_and_saved_with_one_key() {
    let mut desk = Desk::open(length_guard());
    desk.run("2nLook at my draft\n").shows("unsaved").shows("right in 3/3");
    assert_eq!(ran(&desk, &Arm::WITH, Purpose::Probe), ["Look at my draft"]);
    desk.press("s").settle().lacks("unsaved").shows("Prompts 5").shows("▸◉ Look at my draft").shows("right in 3/3");
    assert!(desk.lab.read("plugin/evals/look-at-my-draft/prompt.md").contains("Look at my draft"));
}

#[test]
fn a_plugin_with_no_cases_gets_to_a_first_result() {
    let lab = Lab::new();
    lab.plugin("length-guard").skill("word-count", "Counts the words in a draft.", "Count them.");
    let mut desk = Desk::open(lab);
    desk.press("n\n")
        .shows("type a prompt first")
        .press("Count my words\n")
        .settle()
        .run("r")
        .shows("count-my-words    ✓✓✓");
}

#[test]
fn only_the_picked_prompts_of_a_set_are_saved_and_none_twice() {
    let lab = length_guard();
    let rows = "Please count these words.,word-count\nIs it short?,word-count\nIs it long?,word-count\nHello,\nHm,typo";
    lab.write("plugin/mine.csv", format!("prompt,expected_skill\n{rows}"));
    let mut desk = Desk::open(lab);

    desk.press("imine.csv\n").shows("This is already the case evals/count-words").press(" j ");
    desk.snapshot("import_picker", (80, 24)).press("\n").shows("Made 2 cases.").settle().shows("is-it-long");

    desk.shows("near-miss-hello").lacks("is-it-short").press("m").shows("mine.csv:6");
}

#[test]
fn a_skill_creator_file_is_offered_for_import() {
    let lab = length_guard();
    lab.write("plugin/skills/word-count/evals/evals.json", r#"[{"query": "How many words?", "should_trigger": true}]"#);
    let mut desk = Desk::open(lab);
    desk.shows("i imports it")
        .press("i\n")
        .shows("saves 1 case, tagged imported")
        .press("\n")
        .settle()
        .shows("how-many-words");
    desk.press("j").lacks("i imports it");
}

#[test]
fn settings_change_without_a_restart() {
    let mut desk = Desk::open(length_guard());
    desk.press(",0\n").shows("Runs: give a whole number from 1 to 1000");
    desk.press("\x081\tsonnet\t\t\t\x08\x082.5\n").run("r").shows("$0.21 of $2.5").shows("sonnet · judge haiku");
}

#[test]
fn the_model_in_use_is_that_of_the_case_in_focus() {
    let lab = length_guard();
    lab.case("count-words", "---\nmodel: opus\n---\nPlease count these words.", &[]);
    Desk::open(lab).shows("default model · judge").press("j").shows("opus · judge");
}

#[test]
fn a_confirmation_shows_its_cost_first_and_the_budget_asks_before_it_is_passed() {
    let mut desk = Desk::open(length_guard());
    desk.run("r")
        .press("j>")
        .wait_for("20 runs, about $0.60")
        .run("y")
        .shows("likely better (")
        .shows("confirmed on 10");
    desk.press(",\t\t\t\t\x08\x081.5\nR").wait_for("Raise the budget to $3.00?").run("n").shows("$1.23 of $1.5");
}

#[test]
fn another_model_is_an_arm_with_its_own_score_and_cost() {
    let mut desk = Desk::open(length_guard());
    desk.size = WIDE;
    desk.press("a")
        .click("another model")
        .press("\nhaiku\n")
        .run("r")
        .shows("without  model haiku")
        .shows("vs model haiku")
        .shows("0.88 at $0.03 a run against 0.88 at $0.03");
    desk.press("c").shows("Δ against model haiku").shows("model haiku, run 1");
    desk.press("ajjX\x1b").settle().lacks("model haiku");
}

#[test]
fn an_arm_that_cannot_be_staged_says_so_and_holds_up_nothing() {
    let mut desk = Desk::open(length_guard());
    desk.press("a").click("a git ref").press("\nno-such-ref\n").settle().press("a").shows("cannot be prepared");
    desk.press("\x1b,1\n").run("r").shows("$0.21 of $10");
}

#[test]
fn e_opens_what_is_in_focus_at_its_line() {
    let lab = length_guard();
    lab.case("zz-broken", "---\nruns: 1\nmax_turns: many\n---\nHello", &[FIRES]);
    let mut desk = Desk::open(lab);
    desk.press("e\te1Ge2\te4\te");
    let opened = |effect: &Effect| match effect {
        Effect::Edit(place) => {
            format!("{}:{}", place.file.strip_prefix(desk.lab.path("plugin")).unwrap().display(), place.line)
        }
        other => format!("{other:?}"),
    };
    assert_eq!(
        desk.effects.iter().map(opened).collect::<Vec<_>>(),
        [
            "evals/casual-ask/prompt.md:1",
            "evals/casual-ask/graders/report-correct.md:4",
            "evals/zz-broken/prompt.md:3",
            "skills/word-count/SKILL.md:3",
            "evals/zz-broken/prompt.md:3"
        ]
    );
}

#[test]
fn a_report_can_be_exported() {
    let mut desk = Desk::open(length_guard());
    desk.run("r").press("E").wait_for("report.html");
    assert!(desk.lab.files("plugin/evals/results").iter().any(|file| file.ends_with("report.html")));

    desk.press("M").wait_for("Copied the evidence");
    let Some(skilldelta::tui::Effect::Copy(text)) = desk.effects.last() else { panic!("nothing was copied") };
    assert!(text.contains("### Cases") && text.contains(" runs · $"), "{text}");
}

#[test]
fn nothing_is_drawn_while_nothing_happens_and_only_a_long_batch_rings() {
    use skilldelta::engine::{BatchId, Event, Progress, Status};
    let mut desk = Desk::open(length_guard());
    desk.run("r").buffer();
    assert!(!desk.app.is_dirty() && !desk.app.is_animated() && desk.effects.is_empty());

    let progress = Progress { started: jiff::Timestamp::from_second(-60).unwrap(), ..Progress::default() };
    desk.feed(Input::Engine(vec![Event::Status(Box::new(Status { progress: Some(progress), ..Status::default() }))]));
    assert!(desk.app.is_animated());
    desk.feed(Input::Engine(vec![Event::Status(Box::default()), Event::Finished(BatchId::default(), None)]));
    assert!(matches!(desk.effects[..], [Effect::Bell]));
}

#[test]
fn the_form_accepts_what_the_flags_accept() {
    let mut desk = Desk::with(length_guard(), author, |settings| settings.runs = Some(100));
    desk.press(",\n").lacks("Allowed tools");
    desk.press(",\t\t\t\t\t *\n").shows("`*` is too wide").press("\x08Monitor\n").shows("Monitor is never available");
}

#[test]
fn changing_the_grants_forgets_only_those_that_were_taken_away() {
    let lab = length_guard();
    lab.case("casual-ask", "---\nallowed_tools: [WebFetch, Write]\n---\nIs my post long enough?", &[]);
    let mut desk = Desk::with(lab, author, |settings| (settings.trusted, settings.grants) = Default::default());
    desk.press("r").wait_for("Allow WebFetch, Write?").run("y");
    desk.press(",\t\t\t\t\t\x08\x08\x08\x08\x08WebSearch\n").settle();
    assert_eq!(desk.app.board().status.grants.tools, ["WebSearch", "WebFetch"]);
    assert_eq!(desk.reopen().app.board().status.grants.tools, ["WebFetch"]);
}

#[test]
fn what_r_runs_does_not_depend_on_the_screen_before() {
    for keys in ["23r", "24r"] {
        let mut desk = Desk::open(length_guard());
        desk.run(keys);
        assert_eq!(ran(&desk, &Arm::WITHOUT, Purpose::Score).len(), 3, "{keys}");
    }
}

#[test]
fn a_new_case_that_the_filter_leaves_out_says_so_and_spoils_no_key() {
    let mut desk = Desk::with(length_guard(), author, |settings| settings.selection.name = Some("c*".into()));
    desk.press("nLook at my draft\n").shows("It is not listed").lacks("Press r").settle();
    desk.run("2r").press("f").shows("Prompts 1 misfiring");
}

#[test]
fn what_is_typed_for_a_form_that_cannot_open_runs_no_command() {
    let lab = Lab::new();
    lab.plugin("length-guard").case("hello", "Hello", &[FIRES]);
    let mut desk = Desk::open(lab);
    desk.press("nquite a report").shows("There is no skill here").press("\n").settle().lacks("There is no skill here");
    assert!(desk.effects.is_empty() && spent(&desk) == 0.0);
}

#[test]
fn typed_prompts_arms_and_run_settings_are_there_on_reopening() {
    let mut desk = Desk::open(length_guard());
    desk.press(",2\n")
        .run("2nLook at my draft\n")
        .run("nRead my poem\n")
        .press("a")
        .click("another model")
        .press("\nhaiku\n")
        .settle();
    desk.reopen().press("2").shows("Look at my draft").press("G").shows("▸◉ Read my poem").shows("right in");
    desk.press("a").shows("model haiku").press("\x1b,").shows("Runs          2").press("\x1bX").settle();
    desk.reopen().press("2").shows("Look at my draft").lacks("Read my poem");
}

#[test]
fn a_page_that_comes_late_gives_way_to_that_of_the_verdict_in_focus() {
    let mut desk = Desk::open(length_guard());
    desk.run("r").press("j\t").held_jobs = Some(Vec::new());
    desk.press("\n\x1bjj\n");
    for job in desk.held_jobs.take().unwrap().into_iter().rev() {
        desk.start_job(job);
    }
    desk.shows("Evidence · skill-fired").shows("2 tool calls");
}

#[test]
fn any_action_is_found_by_name_and_any_word_is_explained() {
    let mut desk = Desk::open(length_guard());
    desk.run("?run lack\n").press("?quit jk").shows("Nothing matches").press("\x1b?budget\n").shows("Allowed tools");
    desk.press("\x1b?indicator").shows("can pass only with the plugin").press("\x1b?R").shows("▸R ");
    desk.press("\x1b?undo\n").shows("Revisions 1").shows("Here, press u: Restore the revision");
    assert!(desk.effects.is_empty());
}

#[test]
fn each_state_names_its_next_step() {
    let mut desk = Desk::open(length_guard());
    desk.shows("r runs the cases: ")
        .press("2")
        .shows("r tests which skill fires")
        .run("1r")
        .shows("2 cases to fix. d edit description");
    desk.press("j").shows("2 cases to fix. f list only those").press("w").settle();
    desk.press("d Or a text.\n")
        .settle()
        .shows("Changed since these results: word-count description.")
        .shows("r updates the results");
}

#[test]
fn a_skill_that_fires_but_fails_leads_to_its_body() {
    let lab = length_guard();
    lab.write("plugin/evals/count-words/graders/thanks.md", "---\ntype: regex\npattern: Thank you\n---\n");
    let mut desk = Desk::open(lab);
    desk.run("r").press("j").shows("fires but fails").shows("b edit the skill").press("b");
    let [Effect::Edit(place)] = &desk.effects[..] else { panic!("{:?}", desk.effects) };
    assert_eq!(desk.lab.read(SKILL).lines().nth(place.line - 1), Some("Count them."));
}

#[test]
fn history_marks_a_score_over_fewer_cases() {
    let mut desk = Desk::open(length_guard());
    desk.run(" r").press("3").settle().shows("1.00*").shows("* score over 3 of 4 cases");
    desk.run("1 r").press("3").settle().lacks("*");
}

#[test]
fn on_reopening_one_line_says_what_changed_and_what_it_costs() {
    let mut desk = Desk::open(length_guard());
    desk.size = WIDE;
    desk.press(",2\n").run("r").reopen().lacks("Changed").shows("2 cases to fix.");
    desk.lab.replace(SKILL, "a draft", "a text");
    desk.lab.replace("plugin/evals/count-words/prompt.md", "Please", "Now");
    desk.reopen().shows("Changed since these results: word-count description and count-words prompt. r updates");
    desk.shows("runs, about $");
}

#[test]
fn history_shows_names_commits_and_results_that_moved_with_no_edit() {
    let lab = length_guard();
    for command in ["init -q", "add .", "commit -qm first"] {
        git(&lab, command);
    }
    let mut desk = Desk::open(lab);
    desk.size = WIDE;
    desk.run("r").press("3Nthe first try\n").settle().shows("the first try: as first seen").shows("on git commit");
    desk.lab.replace("plugin/evals/count-words/graders/report-correct.md", "FAIL", "PASS");
    desk.reload().wait_for("no edit; count-words graders changed").shows("the first try, measured again");
    desk.shows("0.88 → 0.75").snapshot("history-remeasured", NARROW);
}
