//! The Triggers screen: thefts, and prompts in bulk.

use std::collections::BTreeSet;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers};
use skilldelta::tui::Input;

use super::actor::author;
use super::desk::{Desk, NARROW, WIDE, length_guard};
use crate::support::Lab;

/// Fifteen skills. The first takes two prompts of the last, and one of the one before.
fn crowd() -> Lab {
    let lab = Lab::new();
    lab.plugin("crowd").skill("all-rounder", "Helps with invoices, receipts and anything else.", "Help.");
    for number in 1..=12 {
        lab.skill(&format!("filler-{number:02}"), &format!("Fills gap {number}."), "Fill.");
    }
    lab.skill("write-receipt", "Writes receipts.", "Write.").skill("zip-invoices", "Packs invoices.", "Zip.");
    for (name, prompt, skill) in [
        ("a", "Tidy my receipts", "write-receipt"),
        ("b", "Archive the invoices", "zip-invoices"),
        ("c", "Bundle last year's invoices", "zip-invoices"),
    ] {
        lab.case(name, prompt, &[("fired", &format!("type: tool_used\ntool: Skill\ninput_match: {skill}"))]);
    }
    lab
}

fn paste<'a>(desk: &'a mut Desk, text: &str) -> &'a mut Desk {
    desk.feed(Input::Terminal(Event::Paste(text.to_owned())))
}

fn spent(desk: &Desk) -> f64 {
    desk.app.board().status.spent.usd
}

/// The prompts that have a run.
fn probed(desk: &Desk) -> BTreeSet<String> {
    let rows = desk.app.board().rows().filter(|row| row.cells.iter().any(|cell| cell.runs().next().is_some()));
    rows.map(|row| row.case().unwrap().task.prompt.clone()).collect()
}

#[test]
fn the_worst_theft_opens_to_its_prompts_and_both_descriptions() {
    let mut desk = Desk::open(crowd());
    desk.run("2r").snapshot("thefts-narrow", NARROW).snapshot("thefts-wide", WIDE);
    desk.press("T\n").snapshot("theft", NARROW);
    desk.press("j\n").shows("▸◉ Bundle last").shows("★ zip-invoices");

    desk.press("T\n→d").shows("Description of all-rounder");
    desk.run(&format!("{}nothing.\n", "\x08".repeat("invoices, receipts and anything else.".len())));
    desk.shows("no skill took another's prompt").press("\x1b").lacks("Thefts");
}

#[test]
fn the_worst_thief_is_the_one_that_takes_most_from_all_skills_together() {
    let lab = Lab::new();
    lab.plugin("crowd").skill("a-greedy", "Sorts apples, pears, plums.", "Sort.").skill(
        "b-picky",
        "Sorts lemons.",
        "Sort.",
    );
    for (name, fruit) in [("a", "lemons"), ("b", "lemons"), ("c", "apples"), ("d", "pears"), ("e", "plums")] {
        lab.skill(&format!("own-{fruit}"), "Waits.", "Wait.");
        let grader = format!("type: tool_used\ntool: Skill\ninput_match: own-{fruit}");
        lab.case(name, &format!("Fill box {name} with {fruit}"), &[("fired", &grader)]);
    }
    let mut desk = Desk::open(lab);

    desk.run("2r").shows("▸crowd:b-picky").shows("crowd:a-greedy takes the most: 3 prompts from 3 skills.");

    desk.press("T").shows("▸crowd:a-greedy → crowd:own-apples").press("d").shows("Description of own-apples");
}

#[test]
fn a_set_is_loaded_for_the_skill_in_focus_without_writing_a_case() {
    let mut desk = Desk::open(length_guard());
    desk.lab.write("plugin/mine.txt", "Is it short?\nIs it long?\n");
    desk.press("2Lmine.txt\n").settle().shows("2 unsaved").shows("Is it short?");
    assert_eq!(desk.app.board().suite.entries.len(), 4);
}

#[test]
fn twenty_pasted_lines_are_twenty_prompts_and_cost_nothing_yet() {
    let mut desk = Desk::open(length_guard());
    let lines: String = (1..=20).map(|number| format!("Look at draft {number}\r\n\r\n")).collect();
    paste(desk.press("2"), &lines).shows("Each line").press("\n").settle();
    desk.shows("Prompts 24").shows("20 unsaved").shows("▸◉ Look at draft 1");
    assert_eq!(spent(&desk), 0.0);

    paste(&mut desk, "Here is my post:\nIt has two lines").run("\t\t\t→\n").shows("21 unsaved");

    desk.feed(Input::Terminal(Event::Key(KeyEvent::new(KeyCode::Char('x'), KeyModifiers::CONTROL))));
    desk.press("y").settle().shows("Prompts 4").lacks("unsaved");
}

#[test]
fn an_unsaved_prompt_is_flipped_edited_and_given_another_skill() {
    let mut desk = Desk::with(crowd(), author, |settings| settings.runs = Some(1));
    let wanted = |desk: &Desk| {
        let row = desk.app.board().rows().last().unwrap();
        format!("{} {:?} {:?}", row.case().unwrap().task.prompt, row.should_fire, row.must_not_fire)
    };
    desk.run("2nSort these\n");
    assert_eq!(wanted(&desk), r#"Sort these ["crowd:write-receipt"] []"#);

    desk.press("-").settle().shows("not write-");
    desk.run("e papers\tzip\n").shows("▸◉ Sort these papers").shows("1 unsaved");
    assert_eq!(wanted(&desk), r#"Sort these papers [] ["crowd:zip-invoices"]"#);
}

#[test]
fn a_loaded_set_is_saved_with_one_key() {
    let lab = length_guard();
    lab.write(
        "plugin/set.csv",
        "prompt,expected_skill\nFix my spelling,proofread\nSay hi,\nSize up this draft,word-count\n",
    );
    let mut desk = Desk::open(lab);
    desk.press(&format!("2L{}set.csv\n", "\x08".repeat(20))).settle().shows("3 unsaved");
    assert_eq!((spent(&desk), desk.lab.files("plugin/evals").len()), (0.0, 13));

    desk.run("r").press("S").settle().lacks("unsaved").shows("Prompts 7");

    assert_eq!((probed(&desk).len(), desk.app.board().status.forecast.runs), (7, 0));
    assert_eq!(desk.lab.files("plugin/evals").len(), 13 + 3 * 2);
}

#[test]
fn a_large_set_shows_its_cost_and_offers_a_sample_that_covers_every_skill() {
    let sample = |seed: &str| {
        let mut desk = Desk::with(crowd(), author, |settings| settings.runs = Some(1));
        let lines: String = (1..=130).map(|number| format!("Prompt {number}\n")).collect();
        paste(desk.press("2"), &lines).press("\n").settle();
        desk.press("r").shows("a sample of 100 prompts, about $1.50").shows("all 133 prompts, about $1.99");
        assert_eq!(spent(&desk), 0.0);
        desk.run(&format!("\t{seed}\n"));
        probed(&desk)
    };
    let first = sample("");
    assert!(first.len() == 100 && first.contains("Archive the invoices"));
    assert_eq!(sample(""), first);
    assert_ne!(sample("7"), first);
}

#[test]
fn an_outcome_grader_is_added_without_an_editor() {
    let mut desk = Desk::open(crowd());
    desk.press("2=Some (notes) in\t→\n").settle().shows("Wrote evals/a/graders/some-notes-in.md");
    desk.press("=6 WORDS\t→\n=report.md\t→→→\n=report.md\t→→\n").settle().run("1r");

    let row = desk.app.board().rows().next().unwrap();
    let run = row.cells[0].runs().next().unwrap();
    let verdict = |grade: &skilldelta::engine::Grade| {
        format!("{} {:?}", row.case().unwrap().graders[grade.grader].name, grade.outcome().unwrap())
    };
    let verdicts: BTreeSet<_> = run.grades.iter().map(verdict).collect();
    let expected = ["6-words Pass", "fired Fail", "report-md Pass", "report-md-2 Pass", "some-notes-in Fail"];
    assert_eq!(verdicts, expected.map(String::from).into());
}

#[test]
fn prompts_are_filtered_by_their_words_or_their_skill() {
    let mut desk = Desk::open(crowd());
    desk.press("2/ZIP\n").shows("Prompts 2 /ZIP").lacks("Tidy my").press("\x1b").shows("Prompts 3");
}

#[test]
fn one_key_loads_all_plugins_together_and_names_who_lost_their_description() {
    let lab = Lab::new();
    for number in 10..30 {
        let name = format!("p{number}");
        let description = format!("Sorts apples. {}", "More. ".repeat(240));
        lab.plugin(&name).skill(&format!("s{number}"), description.trim(), "Sort.");
        lab.case(
            "ask",
            "Sort the apples",
            &[("fired", &format!("type: tool_used\ntool: Skill\ninput_match: s{number}"))],
        );
        std::fs::create_dir_all(lab.path("all")).unwrap();
        std::fs::rename(lab.path("plugin"), lab.path(format!("all/{name}"))).unwrap();
    }
    std::fs::rename(lab.path("all"), lab.path("plugin")).unwrap();
    let mut desk = Desk::with(lab, author, |settings| settings.runs = Some(1));
    desk.size = (160, 45);
    desk.run("2r").shows("each plugin alone").lacks("Thefts").lacks("by name only").shows("C load them all together");

    let alone = spent(&desk);
    desk.press("C").settle().shows("all 20 plugins together");
    assert_eq!(spent(&desk), alone);
    desk.run("r").shows("Thefts 19").shows("p10:s10 → p11:s11").shows("fires when it must not 19/19");
    desk.press("G")
        .shows("no room left")
        .shows("4 skills shown by name only")
        .shows("p26:s26, p27:s27, p28:s28, p29:s29");
    desk.reopen().press("2").shows("all 20 plugins together");
}

#[test]
fn a_prompt_whose_skill_is_gone_is_given_another_or_dropped() {
    let mut desk = Desk::open(length_guard());
    paste(desk.press("2"), "First draft\nSecond draft").press("\n").settle();
    std::fs::rename(desk.lab.path("plugin/skills/word-count"), desk.lab.path("plugin/skills/tally")).unwrap();
    desk.lab.replace("plugin/skills/tally/SKILL.md", "word-count", "tally");

    desk.reload().press("G").shows("✗ skill is gone").press("X").settle().lacks("Second draft");
    desk.run("Ge\ttal\n").shows("tally 3/3").lacks("skill is gone");
}

#[test]
fn prompts_are_proposed_for_all_skills_under_one_estimate_and_one_failure_loses_no_other() {
    let lab = Lab::new();
    let dictated = |query: &str| {
        format!("«[{{'query': '{query}', 'should_trigger': true}}, {{'query': 'Hi', 'should_trigger': false}}]»")
    };
    lab.plugin("crowd").skill("a", "Ants.", &dictated("Count ants")).skill("b", "Bees.", "«No.»");
    lab.skill("c", "Cats.", &dictated("Herd cats"));
    let mut desk = Desk::open(lab);

    desk.press("2P").shows("One model call").press("→").shows("Prompts for all 3 skills").shows("$0.12");
    desk.press("y").wait_for("saves 3 cases").shows("1 skill got no prompts, such as crowd:b");
    desk.press("\n").settle();

    let wanted = |row: &skilldelta::engine::Row| format!("{} {:?}", row.entry.name, row.should_fire);
    let cases: Vec<_> = desk.app.board().rows().map(wanted).collect();
    assert_eq!(cases, [r#"count-ants ["crowd:a"]"#, r#"herd-cats ["crowd:c"]"#, "near-miss-hi []"]);
    assert_eq!(spent(&desk), 0.0);
}

#[test]
fn thefts_and_the_dialogs_around_them_fit_any_size() {
    let mut desk = Desk::open(crowd());
    paste(desk.run("2r"), "日本語の請求書 \u{1b}[2J invoices\nAnother").press("\n").run("r");
    for keys in ["", "T", "T\n", "T\nG→", "Ge", "g=", "L", "P→", "\t", "/nothing\n"] {
        desk.press(keys);
        for size in [(0, 0), (1, 1), (3, 40), (12, 5), (30, 9), (64, 17), (139, 18), (140, 17), (300, 90)] {
            desk.size = size;
            let screen = desk.screen();
            assert!(!screen.contains('\u{1b}'), "{keys:?} at {size:?}");
            assert!(size.0 < 64 || screen.contains('╯'), "{keys:?} at {size:?}:\n{screen}");
        }
        desk.press("\x1b\x1b");
    }
}
