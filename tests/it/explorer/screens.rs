//! How each screen looks: narrow, wide, empty, broken and running, and that no size or text can break it.

use ratatui::style::{Color, Modifier};
use serde_json::json;
use skilldelta::agent::Job;
use unicode_width::UnicodeWidthStr;

use super::actor::{Script, Step, author, calls, returns, says, turn};
use super::desk::{CORRECT, Desk, FIRES, NARROW, SKILL, WIDE, length_guard};
use crate::support::Lab;

const SCREENS: [(&str, &str); 4] = [("1", "cases"), ("2", "triggers"), ("3", "history"), ("4", "plugin")];

/// After a run, an edit of the description and its rerun.
fn worked_on() -> Desk {
    let mut desk = Desk::open(length_guard());
    desk.run("r").run("d Says if it is long enough.\n");
    desk
}

#[test]
fn each_screen_with_results() {
    let mut desk = worked_on();
    desk.press("jjj");
    for (key, name) in SCREENS {
        desk.press(key).settle().snapshot(&format!("{name}-narrow"), NARROW).snapshot(&format!("{name}-wide"), WIDE);
    }
}

#[test]
fn each_screen_of_a_plugin_with_no_cases() {
    let lab = Lab::new();
    lab.plugin("length-guard").skill("word-count", "Counts the words in a draft.", "Count them.");
    let mut desk = Desk::open(lab);
    for (key, name) in SCREENS {
        desk.press(key).settle().snapshot(&format!("{name}-empty"), NARROW);
    }
}

#[test]
fn each_screen_with_broken_files() {
    let lab = length_guard();
    lab.write("plugin/evals/casual-ask/graders/report-written.md", "---\ntype: file_exist\npath: report.md\n---\n");
    lab.replace(SKILL, "a draft.", "a draft # and says if it is enough");
    let mut desk = Desk::open(lab);
    for (keys, name) in [("1", "cases"), ("2", "triggers"), ("4\t", "plugin")] {
        desk.press(keys).settle().snapshot(&format!("{name}-broken"), NARROW);
    }
}

fn stalls(job: &Job) -> Script {
    let writing = [Step::Token("Let me ".into()), Step::Token("count".into()), Step::Hold];
    Box::new(author(job).take(3).chain(turn(writing)))
}

#[test]
fn each_screen_while_runs_stream() {
    let mut desk = Desk::with(length_guard(), stalls, |settings| (settings.jobs, settings.runs) = (Some(2), Some(1)));
    desk.press("jr").until("both arms stream", |desk| desk.screen().matches("Let me count▌").count() == 2).settle();
    desk.snapshot("cases-running", NARROW).snapshot("cases-running-wide", WIDE);
    desk.press("2").settle().snapshot("triggers-running", NARROW);
    desk.run("x").shows("Stopped.");
}

#[test]
fn an_edit_leaves_stale_results_in_view_and_says_what_follows() {
    let mut desk = Desk::open(length_guard());
    desk.run("r").press("w").settle().lab.replace(SKILL, "a draft", "a text");
    desk.reload().snapshot("cases-stale", NARROW).snapshot("cases-stale-wide", (120, 36));
    desk.lab.replace(SKILL, "a text", "a draft");
    desk.reload().lacks("~").shows("reused");
}

#[test]
fn each_dialog() {
    let mut desk = worked_on();
    for (key, name) in
        [("?", "help"), ("a", "arms"), (",", "settings"), ("d", "describe"), ("n", "new-case"), ("O\n", "files")]
    {
        desk.press(key).snapshot(name, NARROW).press("\x1b");
    }
}

/// Every pane and dialog, as the keys that lead there from the Cases screen.
const PLACES: [&str; 20] = [
    "", "\t", "\t\t", "\t\t\t", "\t\tz", "v", "u", "/a", "?", "a", ",", "d", "n", "m", "2", "2\t", "2\t\t", "3", "3\t",
    "4\t",
];

/// Where layouts change, and the thinnest and the largest.
const AT_THE_LIMITS: [(u16, u16); 10] =
    [(63, 17), (64, 16), (64, 17), (65, 18), (139, 17), (140, 17), (250, 2), (250, 5), (2, 70), (250, 70)];

#[test]
fn no_size_makes_any_place_panic() {
    let mut desk = worked_on();
    for keys in PLACES {
        desk.press(keys);
        let small =
            [0, 1, 2, 3, 5, 12, 30].into_iter().flat_map(|width| [0, 1, 2, 3, 4, 6, 9].map(|height| (width, height)));
        for (width, height) in small.chain(AT_THE_LIMITS) {
            desk.size = (width, height);
            assert_eq!(desk.buffer().content.len(), usize::from(width * height));
        }
        desk.size = NARROW;
        desk.press("\x1b\x1b1").shows("Graders");
    }
}

/// Runs start and stop, files are written, and the results of jobs come late and in reverse order.
#[test]
fn no_sequence_of_keys_makes_it_panic() {
    let keys: Vec<char> = "1234\t\t\n\n\x1b\x1b\x1bjjkkhlgG zAFfsS/[]cp*!oOuJvnNam?yX→rx.dibDT-".chars().collect();
    for mut seed in [7u64, 8, 9, 10] {
        let mut desk = Desk::with(length_guard(), author, |settings| settings.runs = Some(1));
        desk.run("r");
        for _ in 0..20 {
            desk.held_jobs = Some(Vec::new());
            for _ in 0..20 {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
                desk.size = [NARROW, (30, 8), (141, 20)][(seed >> 20) as usize % 3];
                desk.press(&keys[(seed >> 33) as usize % keys.len()].to_string());
            }
            for job in desk.held_jobs.take().unwrap().into_iter().rev() {
                desk.start_job(job);
            }
            desk.settle();
        }
        desk.size = NARROW;
        desk.press("\x1b\x1b\x1b\x1b\x1b1").shows("╭ Cases");
    }
}

const HOSTILE: &str = "a\x1b[2Jb\x1b]52;c;aGk=\x07c\u{9b}d\u{202e}e\rf\x08g";
const WIDE_TEXT: &str = "Đủ dài chưa? Đu\u{309} da\u{300}i chu\u{31b}a? 下書きは十分な長さですか 😀👩‍💻 ";

fn echoes(_: &Job) -> Script {
    let text = format!("{HOSTILE} &#27;[31m {}", WIDE_TEXT.repeat(3));
    let write = json!({"file_path": format!("/run/cwd/{HOSTILE}"), "content": text});
    let steps = [
        calls("w", "Write", write),
        returns("w", &text, true),
        calls("x", HOSTILE, json!({HOSTILE: HOSTILE})),
        says(&text),
    ];
    Box::new(turn(steps).into_iter())
}

#[test]
fn foreign_text_stays_text_and_keeps_its_columns() {
    let lab = Lab::new();
    let text = format!("{WIDE_TEXT}{HOSTILE}");
    lab.plugin("length-guard").skill("word-count", &json!(text).to_string().replace('\u{9b}', "\\x9b"), "Count them.");
    lab.case(&text, &text, &[FIRES, CORRECT, (HOSTILE, "type: regex\npattern: 2Jb")]);
    let mut desk = Desk::with(lab, echoes, |_| {});
    desk.run("r").press("o");
    for keys in PLACES.into_iter().chain(["J", "O\n"]) {
        desk.press(keys);
        for size in [NARROW, (81, 24), WIDE] {
            desk.size = size;
            let screen = desk.screen();
            assert!(!screen.contains(|c: char| c != '\n' && (c.is_control() || c == '\u{202e}')), "{screen:?}");
            assert!(!screen.contains("aGk=") || keys.contains(['J', 'u', 'v']) || screen.contains("u001b"), "{screen}");
            for row in
                screen.lines().filter(|row| row.starts_with('│') && !keys.contains(['?', 'm', 'd', 'O', 'a', ',', 'n']))
            {
                assert_eq!(row.width(), usize::from(size.0), "{row}\n{screen}");
                assert!(row.ends_with(['│', '╮', '╯', '↑', '↓']), "{row}\n{screen}");
            }
        }
        desk.press("\x1b\x1b1");
    }
    desk.shows("下書き").shows("Đu\u{309} da\u{300}i");
}

#[test]
fn colours_come_from_the_palette_and_no_background_is_set() {
    let mut desk = worked_on();
    for keys in PLACES {
        for cell in desk.press(keys).buffer().content {
            assert!(!matches!(cell.fg, Color::Rgb(..) | Color::Indexed(_) | Color::White | Color::Black), "{cell:?}");
            assert_eq!(cell.bg, Color::Reset);
        }
        desk.press("\x1b\x1b1");
    }
}

#[test]
fn evidence_highlights_the_match_and_follows_the_grader_as_it_is_saved() {
    let highlighted = |desk: &mut Desk| -> String {
        let cells = desk.buffer().content.into_iter();
        cells
            .filter(|cell| cell.fg == Color::Yellow && cell.modifier.contains(Modifier::REVERSED))
            .map(|cell| cell.symbol().to_owned())
            .collect()
    };
    let mut desk = Desk::open(length_guard());
    desk.run("r").press("j\t\n").snapshot("evidence", NARROW);
    assert_eq!(highlighted(&mut desk), "RESULT: FAIL");

    desk.lab.replace("plugin/evals/count-words/graders/report-correct.md", r"RESULT:\s*FAIL", r"WORDS: \d+");
    desk.reload().until("the new match is marked", |desk| highlighted(desk) == "WORDS: 6");
}

#[test]
fn a_judged_verdict_shows_its_rubric_and_each_vote() {
    let lab = length_guard();
    lab.write("plugin/evals/casual-ask/graders/polite.md", "---\ntype: llm\n---\nThe reply thanks the author.\n");
    let mut desk = Desk::open(lab);
    desk.run("r").press("v").shows("The reply thanks the author.").shows("Votes ✗✗").shows("✗ It never thanks");
}

#[test]
fn the_header_names_the_plugin_the_screens_and_the_spend() {
    let mut desk = worked_on();
    for size in [NARROW, WIDE] {
        desk.size = size;
        let screen = desk.screen();
        let header = screen.lines().next().unwrap();
        assert!(["length-guard", "1 Cases", "$0.99 of $10"].iter().all(|part| header.contains(part)), "{header}");
    }
}

#[test]
fn evidence_from_the_trace_stands_beside_the_transcript_and_shows_only_the_match() {
    let lab = length_guard();
    lab.write(
        "plugin/evals/casual-ask/graders/a-trace.md",
        "---\ntype: regex\ntarget: trace\npattern: some notes\n---\n",
    );
    let mut desk = Desk::open(lab);
    desk.size = WIDE;
    desk.run("r").press("\tg\n").shows("Evidence · a-trace").shows("● Write report.md");
    desk.shows("The grader read the whole run.").lacks("\"init\"");
}

#[test]
fn a_long_list_gets_a_column_where_there_is_room() {
    let lab = length_guard();
    for number in 0..30 {
        lab.case(&format!("more-{number:02}"), "Please count these words.", &[FIRES, CORRECT]);
    }
    let mut desk = Desk::with(lab, author, |settings| settings.runs = Some(1));
    desk.press("a")
        .click("another model")
        .press("\nhaiku\n")
        .run("r")
        .snapshot("cases-many", NARROW)
        .snapshot("cases-many-wide", (160, 45));
}

#[test]
fn a_rate_limit_is_named_and_no_end_is_promised() {
    use skilldelta::engine::{Bottleneck, Event, Progress, Status};
    let mut desk = Desk::open(length_guard());
    let due = jiff::Timestamp::from_second(30).ok();
    let progress =
        Progress { running: 1, queued: 3, due, bottleneck: Some(Bottleneck::RateLimit), ..Progress::default() };
    let status = Status { progress: Some(progress), ..desk.app.board().status.clone() };
    desk.feed(skilldelta::tui::Input::Engine(vec![Event::Status(Box::new(status))]));
    desk.shows("0/4 · 1 at once, limited by the provider's rate limit").lacks("s left");
}
