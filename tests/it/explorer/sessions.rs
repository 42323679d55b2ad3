//! The real binary on a real terminal.

use std::fs;

use futures_util::FutureExt;
use serde_json::json;
use skilldelta::model::settings::Settings;
use skilldelta::tui::{Options, explore};

use super::actor::Actor;
use super::desk::{SKILL, length_guard};
use crate::support::{Lab, Signal, Terminal, key, wait_until};

const SIGNALS: [(Signal, i32); 3] = [(Signal::INT, 130), (Signal::TERM, 143), (Signal::HUP, 129)];

/// The command lines that name a path in the lab's temporary folder, as those of runs and their helpers do.
fn processes_in(lab: &Lab) -> Vec<String> {
    let all = lab.command("ps", "-A -ww -o args=").run().exits(0).stdout;
    all.lines().filter(|line| line.contains(lab.path("tmp").to_str().unwrap())).map(str::to_owned).collect()
}

#[track_caller]
fn assert_nothing_left(lab: &Lab) {
    assert_eq!(processes_in(lab), [""; 0]);
    let left: Vec<_> = fs::read_dir(lab.path("tmp")).unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
}

/// Without a `claude`, which is enough to look around.
fn open(lab: &Lab) -> Terminal {
    let mut terminal = lab.skilldelta("plugin").terminal(100, 30);
    terminal.wait_for("no usable claude");
    terminal
}

#[test]
#[ignore = "drives the real CLI"]
fn a_save_reruns_the_case_with_no_key_pressed() {
    let lab = Lab::with_claude();
    lab.topic("length-guard");
    let mut terminal = lab.skilldelta("plugin --trust-plugin --allow-tools Write").terminal(120, 30);
    terminal.wait_for("du-dai-chua").press("jr").wait_for_row(&["◉ du-dai-chua", "✓✓✓", "1.00", "0.50", "+0.50"]);
    terminal.wait_for("★ Skill kiem-do-dai").wait_for("Nothing fails");

    lab.replace("plugin/skills/kiem-do-dai/SKILL.md", "đủ dài", "ổn");
    terminal.wait_for_row(&["◉ du-dai-chua", "✗✗✗", "0.50", "0.00"]).wait_for_row(&["skill-fired", "✗ ✗ ✗"]);
    terminal.wait_for("kiem-do-dai fired in 0 of 3 runs").wait_for("1 broke");

    assert_eq!(terminal.press("q").wait_for_exit(), 0);
    terminal.assert_restored();
    assert_nothing_left(&lab);
}

#[test]
#[ignore = "drives the real CLI"]
fn a_signal_in_mid_run_ends_the_runs_and_leaves_nothing_behind() {
    for (signal, code) in SIGNALS {
        let lab = Lab::with_claude();
        lab.topic("length-guard").model.play(json!({"rules": [{"steps": [{"text": "Late.", "hold": true}]}]}));
        let mut terminal = lab.skilldelta("plugin").terminal(80, 24);
        terminal.wait_for("du-dai-chua").press("r").wait_for("Allow Write?");
        assert!(lab.model.requests().is_empty());
        terminal.press("y");
        lab.model.wait_for_count(1);
        assert!(!processes_in(&lab).is_empty());

        assert_eq!(terminal.signal(signal).wait_for_exit(), code);
        terminal.assert_restored();
        assert_nothing_left(&lab);
    }
}

#[test]
#[ignore = "drives the real CLI"]
fn both_interfaces_say_what_limits_a_batch() {
    let lab = Lab::with_claude();
    lab.topic("length-guard").model.play(json!({"rules": [{"steps": [{"text": "Late.", "hold": true}]}]}));
    let start = |command| lab.skilldelta(command).args("--trust-plugin --allow-tools Write -j 1").terminal(100, 24);
    start("run plugin").wait_for("1 running, limited by the concurrency setting");
    start("plugin").wait_for("runs the cases").press("r").wait_for("1 at once, limited by the concurrency setting");
}

#[test]
#[ignore = "drives the real CLI"]
fn two_explorers_on_one_plugin_share_their_results() {
    let lab = Lab::with_claude();
    lab.topic("length-guard");
    let open =
        || lab.skilldelta("plugin --trust-plugin --allow-tools Write --runs 1 --case du-dai-chua").terminal(120, 30);
    let (mut first, mut second) = (open(), open());
    second.wait_for("runs the cases");
    first.wait_for("runs the cases").press("r").wait_for("Nothing fails");
    let paid_for = lab.model.requests().len();

    second.press("r").wait_for_row(&["◉ du-dai-chua", "+0.50"]).wait_for("Nothing fails");
    assert_eq!(lab.model.requests().len(), paid_for);
    assert_eq!(first.press("q").wait_for_exit(), 0);
    second.press("R").wait_for("x stop").wait_for("Nothing fails").wait_for_row(&["◉ du-dai-chua", "+0.50"]);
    assert_eq!(second.press("q").wait_for_exit(), 0);
    assert_nothing_left(&lab);
}

#[test]
fn the_terminal_is_restored_however_it_ends() {
    let lab = length_guard();
    for (signal, code) in SIGNALS {
        let mut terminal = open(&lab);
        assert_eq!(terminal.disturbances().len(), 5);
        assert_eq!(terminal.signal(signal).wait_for_exit(), code);
        terminal.assert_restored();
        assert_nothing_left(&lab);
    }
    for keys in ["q".to_owned(), key::ctrl('c')] {
        let mut terminal = open(&lab);
        assert_eq!(terminal.press(&keys).wait_for_exit(), 0);
        terminal.assert_restored();
    }
}

/// The test runs itself on a terminal, with an agent that panics.
#[test]
fn a_panic_restores_the_terminal_and_can_be_read() {
    const PLUGIN: &str = "EXPLORE_AND_PANIC";
    if let Some(plugin) = std::env::var_os(PLUGIN) {
        let mut settings = Settings { trusted: true, runs: Some(1), jobs: Some(1), ..Settings::default() };
        settings.selection.target = plugin.into();
        let services = Actor(|_| panic!("the agent tripped")).services("data".into(), 10.0);
        let ending = explore(services, settings, Options::default()).map(Result::unwrap);
        tokio::runtime::Runtime::new().unwrap().block_on(ending);
        return;
    }
    let lab = length_guard();
    let this_test = format!("--exact {} --nocapture", std::thread::current().name().unwrap());
    let program = std::env::current_exe().unwrap();
    let mut terminal = lab.command(program.to_str().unwrap(), &this_test).env(PLUGIN, "plugin").terminal(200, 50);
    assert_eq!(terminal.wait_for("casual-ask").press("r").wait_for_exit(), 101);
    terminal.wait_for("the agent tripped").assert_restored();
    assert_nothing_left(&lab);
}

#[test]
fn ctrl_z_hands_the_terminal_to_the_shell_and_fg_takes_it_back() {
    let lab = length_guard();
    let mut shell = lab
        .command("sh", "-i")
        .env("PS1", "ready> ")
        .env("PROGRAM", env!("CARGO_BIN_EXE_skilldelta"))
        .terminal(100, 30);
    shell.wait_for("ready>").press("\"$PROGRAM\" plugin\r").wait_for("casual-ask");
    shell.press(&key::ctrl('z')).wait_for("Stopped");
    assert!(!shell.disturbances().contains(&"alternate screen"));
    shell.press("fg\r").wait_for("casual-ask").press("j").wait_for("▸◉ count-words");
    shell
        .resize(50, 12)
        .wait_until("one pane is left", |screen| screen.contains("q quit") && !screen.contains("Graders"));
    shell.press("q").wait_until("the shell prompts again", |screen| screen.matches("ready>").count() == 3);
    assert_eq!(shell.press("exit\r").wait_for_exit(), 0);
}

#[test]
fn the_editor_gets_the_terminal_and_its_save_shows() {
    let mut lab = length_guard();
    lab.write_executable(
        "bin/vim",
        "#!/bin/sh\necho \"editing $1\"\nread text\nprintf -- '---\\ndescription: %s\\n---\\n' \"$text\" > \"$2\"\n",
    );
    lab.set_env("EDITOR", "vim");
    let mut terminal = open(&lab);
    terminal.press("2").wait_for("Prompts 4").press("\te").wait_for("editing +3").assert_restored();
    terminal.press("Typed in the editor.\r").wait_for("Prompts 4").wait_for("Typed in the");
    assert!(lab.read(SKILL).contains("Typed in the editor."));
}

#[test]
fn an_editor_that_is_missing_is_named() {
    let mut lab = length_guard();
    lab.set_env("VISUAL", "no-such-editor");
    open(&lab).press("e").wait_for("The editor `no-such-editor` failed");
}

#[test]
fn a_broken_save_shows_on_its_case_and_the_next_good_one_clears_it() {
    let lab = length_guard();
    let mut terminal = open(&lab);
    let prompt = "plugin/evals/casual-ask/prompt.md";
    lab.write(prompt, "---\nruns: many\n---\nHello");
    terminal.wait_for("does not load").wait_for("evals/casual-ask/prompt.md:2");
    lab.write(prompt, "Mended at last");
    terminal.wait_for("› Mended at last");
}

#[test]
fn picks_and_layout_are_remembered() {
    let lab = length_guard();
    open(&lab).press("j jhk4q").wait_for_exit();
    wait_until("the layout is kept", || lab.files("home").iter().any(|file| file.ends_with("view.json")));
    lab.skilldelta("plugin")
        .terminal(100, 30)
        .wait_for("Findings")
        .press("1")
        .wait_for("▸○ count-words")
        .wait_for("rivals/ +2");
}

#[test]
fn the_config_file_can_leave_the_mouse_to_the_terminal() {
    let lab = length_guard();
    lab.write("home/.config/skilldelta/config.yaml", "mouse: false\nbell: false\n");
    assert!(!open(&lab).disturbances().contains(&"mouse reports"));
}

#[test]
fn no_color_leaves_out_colour_and_keeps_the_selection() {
    let mut lab = length_guard();
    lab.set_env("NO_COLOR", "1");
    open(&lab).wait_for("? all actions").read(|screen| {
        let cells = || (0..30).flat_map(|row| (0..100).filter_map(move |column| screen.cell(row, column)));
        assert!(cells().all(|cell| cell.fgcolor() == vt100::Color::Default));
        assert_eq!(cells().filter(|cell| cell.inverse()).map(|cell| cell.contents()).collect::<String>(), "casual-ask");
    });
}

#[test]
fn without_a_terminal_it_points_to_run() {
    length_guard().skilldelta("plugin").run().exits(1).says("skilldelta run");
}

#[test]
fn a_copy_also_goes_to_pbcopy() {
    let lab = length_guard();
    lab.write_executable(
        "bin/pbcopy",
        &format!("#!/bin/sh\ncat > '{0}.part' && mv '{0}.part' '{0}'\n", lab.path("copied").display()),
    );
    let mut terminal = open(&lab);
    terminal.press("y");
    wait_until("pbcopy has the prompt", || lab.path("copied").exists());
    assert_eq!(lab.read("copied"), "Is my post long enough?");
}

#[test]
fn the_budget_is_remembered_unless_a_flag_names_one() {
    let lab = length_guard();
    open(&lab).wait_for("of $10").press(",\t\t\t\t\x7f\x7f3\r").wait_for("of $3").press("q").wait_for_exit();
    open(&lab).wait_for("of $3").press("q").wait_for_exit();
    lab.skilldelta("plugin --max-cost-usd 7").terminal(100, 30).wait_for("of $7");
}
