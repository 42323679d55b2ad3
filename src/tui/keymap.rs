//! The one table of keys. Dispatch, the hints in the footer, the help and the manual all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::Action::{self, *};
use super::action::{Pane, Tab, View};
use super::widgets::block::Landmark;
use super::widgets::cursor::Motion;
use super::widgets::text::{Line, line, plain, span};
use super::widgets::theme;
use crate::tune::Errand;

#[derive(PartialEq)]
pub struct Binding {
    /// The first is the one that hints show.
    pub keys: &'static [&'static str],
    pub action: Action,
    /// A word or two for the footer; empty to stay out of it.
    pub hint: &'static str,
    pub help: &'static str,
}

/// Keys that apply together.
#[derive(PartialEq)]
pub struct Scope {
    pub title: &'static str,
    pub bindings: &'static [Binding],
}

const fn bind(keys: &'static [&'static str], action: Action, hint: &'static str, help: &'static str) -> Binding {
    Binding { keys, action, hint, help }
}

#[rustfmt::skip]
mod table {
    use super::*;

    pub static RUNNING: Scope = Scope { title: "Running", bindings: &[
        bind(&["r"], Run, "run", "Run what the picked cases still lack; on Triggers, probe them"),
        bind(&["R"], RunAfresh, "", "Run the picked cases afresh"),
        bind(&["."], RunFocused, "", "Run only the case or group in focus, afresh"),
        bind(&["+"], Confirm, "", "Confirm the picked cases with a fresh batch of fixed size"),
        bind(&[">"], ConfirmFocused, "", "Confirm only the case or group in focus"),
        bind(&["x"], Stop, "stop", "Stop all runs"),
        bind(&["w"], Watch, "watch", "Switch reruns on save on or off"),
        bind(&["a"], Arms, "arms", "Pick and add arms"),
        bind(&[","], Settings, "settings", "Change runs, models, concurrency, budget and grants"),
    ]};

    pub static EDITING: Scope = Scope { title: "Editing", bindings: &[
        bind(&["e"], Edit, "edit", "Open what is in focus in $VISUAL or $EDITOR"),
        bind(&["d"], Describe, "describe", "Edit the skill's description in place"),
        bind(&["n"], New, "new", "Make a case from a prompt and a skill"),
        bind(&["t"], Propose(Errand::Descriptions), "", "Tune: have a model propose descriptions, and test them"),
        bind(&["P"], Propose(Errand::Prompts), "", "Have a model propose prompts and near misses for the skill"),
        bind(&["i"], Import, "", "Import a skill-creator file as cases"),
        bind(&["y"], Copy, "", "Copy what is in focus"),
        bind(&["E"], Export, "", "Export the results as HTML and JSON"),
    ]};

    pub static MOVING: Scope = Scope { title: "Moving", bindings: &[
        bind(&["↑", "k"], Move(Motion::Rows(-1)), "", "Up"),
        bind(&["↓", "j"], Move(Motion::Rows(1)), "", "Down"),
        bind(&["←", "h"], Sideways(-1), "", "The previous run or skill; close a group"),
        bind(&["→", "l"], Sideways(1), "", "The next run or skill; open a group"),
        bind(&["pgup", "ctrl-u"], Move(Motion::Pages(-1)), "", "A page up"),
        bind(&["pgdn", "ctrl-d"], Move(Motion::Pages(1)), "", "A page down"),
        bind(&["g", "home"], Move(Motion::First), "", "To the start"),
        bind(&["G", "end"], Move(Motion::Last), "", "To the end, and follow a live run"),
        bind(&["enter"], Open, "", "Open or zoom"),
        bind(&["esc"], Back, "", "Go back"),
    ]};

    pub static SCREENS: Scope = Scope { title: "Screens", bindings: &[
        bind(&["1"], Show(Tab::Cases), "", "Cases"),
        bind(&["2"], Show(Tab::Triggers), "", "Triggers"),
        bind(&["3"], Show(Tab::History), "", "History"),
        bind(&["4"], Show(Tab::Plugin), "", "Plugin"),
        bind(&["tab"], NextPane(1), "pane", "The next pane"),
        bind(&["shift-tab"], NextPane(-1), "", "The previous pane"),
        bind(&["z"], Zoom, "", "Zoom the pane in focus"),
        bind(&["m"], Messages, "", "Read recent messages in full"),
        bind(&["?"], Help, "help", "Show the keys"),
        bind(&["q"], Quit, "quit", "Quit"),
    ]};

    pub static ALWAYS: Scope = Scope { title: "At any time", bindings: &[
        bind(&["ctrl-l"], Redraw, "", "Draw the screen again"),
        bind(&["ctrl-z"], Suspend, "", "Suspend"),
        bind(&["ctrl-c"], Quit, "", "Close a dialog, or quit"),
    ]};

    pub static CASES: Scope = Scope { title: "Cases", bindings: &[
        bind(&["space"], Pick, "pick", "Pick the case or group, or leave it out"),
        bind(&["A"], PickAll, "", "Pick all that are listed; again, pick none"),
        bind(&["F"], PickFailed, "", "Pick only the failing cases"),
        bind(&["/"], Find, "filter", "Filter by name and tag"),
        bind(&["f"], FailingOnly, "", "List only the failing cases"),
        bind(&["s"], Sort, "", "Sort by Δ, lowest first"),
    ]};

    pub static GRADERS: Scope = Scope { title: "Graders", bindings: &[
        bind(&["enter"], Open, "evidence", "Show what the grader looked at"),
    ]};

    pub static VERDICTS: Scope = Scope { title: "On the Cases screen", bindings: &[
        bind(&["v"], Evidence, "", "Show the evidence for the first failed verdict"),
    ]};

    pub static RUNS: Scope = Scope { title: "The run in view", bindings: &[
        bind(&["["], NextRun(-1), "", "The previous run"),
        bind(&["]"], NextRun(1), "", "The next run"),
        bind(&["c"], NextArm, "", "Compare with another arm"),
        bind(&["p"], Pin, "", "Pin the run, to keep it beside other cases and later runs"),
        bind(&["*"], Jump(Landmark::Skill), "", "Jump to the Skill call"),
        bind(&["!"], Jump(Landmark::Error), "", "Jump to the first error, then the next"),
        bind(&["o"], UnfoldAll, "", "Open or close all folds"),
        bind(&["O"], Files, "", "Browse the files that it left"),
        bind(&["u"], Action::View(View::Audit), "", "Audit: each tool call with its hooks"),
        bind(&["J"], Action::View(View::Raw), "", "The raw JSON"),
    ]};

    pub static TRANSCRIPT: Scope = Scope { title: "Transcripts", bindings: &[
        bind(&["enter"], Open, "unfold", "Open or close the fold at the cursor; elsewhere, zoom"),
        bind(&["→"], Sideways(1), "next run", "The next run in this pane"),
    ]};

    pub static READING: Scope = Scope { title: "Any long text", bindings: &[
        bind(&["/"], Find, "search", "Search"),
        bind(&["n"], FindNext(1), "", "The next match"),
        bind(&["N"], FindNext(-1), "", "The previous match"),
        bind(&["y"], Copy, "copy", "Copy the text"),
    ]};

    pub static PROMPTS: Scope = Scope { title: "Triggers", bindings: &[
        bind(&["n"], New, "try a prompt", "Type a prompt and probe it at once"),
        bind(&["s"], Keep, "", "Save the typed prompt as a case"),
        bind(&["del", "X"], Remove, "", "Drop the typed prompt"),
        bind(&["space"], Pick, "pick", "Pick the prompt, or leave it out"),
        bind(&["f"], FailingOnly, "", "List only the prompts that misfire"),
    ]};

    pub static REVISIONS: Scope = Scope { title: "History", bindings: &[
        bind(&["space"], Pick, "compare", "Compare other revisions with this one, not with their parents"),
        bind(&["u"], Restore, "restore", "Restore the revision"),
        bind(&["c"], AddArm, "as arm", "Add the revision as an arm"),
    ]};

    pub static ARMS: Scope = Scope { title: "The arm picker", bindings: &[
        bind(&["space", "enter"], Pick, "pick or add", "Pick the arm or leave it out; add one"),
        bind(&["del", "X"], Remove, "remove", "Remove an added arm"),
    ]};

    pub static TUNING: Scope = Scope { title: "While tuning", bindings: &[
        bind(&["x"], Stop, "stop", "Stop, and keep what was learned; Esc only hides the dialog"),
    ]};

    pub static CANDIDATES: Scope = Scope { title: "Candidates", bindings: &[
        bind(&["enter"], Open, "accept", "Write the candidate as the description"),
        bind(&["→", "tab"], Sideways(1), "next candidate", "The next candidate"),
    ]};

    pub static PROPOSING: Scope = Scope { title: "After tuning", bindings: &[
        bind(&["t"], Propose(Errand::Descriptions), "tune again", "Tune again"),
        bind(&["P"], Propose(Errand::Prompts), "propose prompts", "Have a model propose more prompts"),
    ]};

    pub static PROPOSED: Scope = Scope { title: "Proposed prompts", bindings: &[
        bind(&["space"], Pick, "pick", "Pick the prompt, or leave it out"),
        bind(&["A"], PickAll, "all or none", "Pick all; again, pick none"),
        bind(&["enter"], Open, "save", "Save the picked prompts as cases"),
    ]};

    pub static QUESTION: Scope = Scope { title: "Questions", bindings: &[
        bind(&["y"], Answer(true), "yes", "Yes"),
        bind(&["n"], Answer(false), "no", "No"),
    ]};

    pub static DIALOG: Scope = Scope { title: "Dialogs", bindings: &[
        bind(&["esc", "q"], Back, "close", "Close; at a question, start nothing"),
    ]};

    pub static FORM: Scope = Scope { title: "Forms", bindings: &[
        bind(&["tab", "↓"], NextPane(1), "next", "The next field; ← and → change a choice"),
        bind(&["shift-tab", "↑"], NextPane(-1), "", "The previous field"),
    ]};

    pub static TYPING: Scope = Scope { title: "While typing", bindings: &[
        bind(&["enter"], Open, "accept", "Accept"),
        bind(&["esc"], Back, "cancel", "Cancel"),
    ]};

    /// In the order of the help and the manual.
    pub static SCOPES: &[&Scope] = &[
        &RUNNING, &EDITING, &SCREENS, &MOVING, &CASES, &VERDICTS, &GRADERS, &RUNS, &TRANSCRIPT, &READING, &PROMPTS,
        &REVISIONS, &ARMS, &TUNING, &CANDIDATES, &PROPOSING, &PROPOSED, &QUESTION,
        &DIALOG, &FORM, &TYPING, &ALWAYS,
    ];
}

pub use table::*;

/// The scopes that apply in a pane. An earlier one hides a later one's use of the same key.
pub fn scopes(pane: Pane) -> Vec<&'static Scope> {
    let own: &[&Scope] = match pane {
        Pane::Cases => &[&CASES, &VERDICTS, &RUNS],
        Pane::Graders => &[&GRADERS, &VERDICTS, &RUNS],
        Pane::LeftRun | Pane::RightRun => &[&TRANSCRIPT, &READING, &VERDICTS, &RUNS],
        Pane::Probe => &[&TRANSCRIPT, &READING, &RUNS],
        Pane::Prompts => &[&PROMPTS, &RUNS],
        Pane::Evidence | Pane::Changes | Pane::Listing => &[&READING],
        Pane::Revisions => &[&REVISIONS],
        Pane::Parts | Pane::Findings => &[],
    };
    [own, &[&RUNNING, &EDITING, &SCREENS, &MOVING, &ALWAYS]].concat()
}

pub fn action(scopes: &[&'static Scope], key: KeyEvent) -> Option<Action> {
    lookup(scopes, &name(key)?).map(|binding| binding.action)
}

/// The bindings that the footer offers.
pub fn hints(scopes: &[&'static Scope]) -> Vec<&'static Binding> {
    let is_reached =
        |binding: &Binding| lookup(scopes, binding.keys[0]).is_some_and(|first| std::ptr::eq(first, binding));
    scopes
        .iter()
        .flat_map(|scope| scope.bindings)
        .filter(|binding| !binding.hint.is_empty() && is_reached(binding))
        .collect()
}

/// The key for an action, and what it would do here: `r runs it`.
pub fn offer(action: Action, what: &str) -> Line {
    let binding = SCOPES.iter().flat_map(|scope| scope.bindings).find(|binding| binding.action == action);
    line([span(binding.map_or("", |binding| binding.keys[0]), theme::KEY), plain(" "), plain(what)])
}

fn lookup(scopes: &[&'static Scope], name: &str) -> Option<&'static Binding> {
    scopes.iter().flat_map(|scope| scope.bindings).find(|binding| binding.keys.contains(&name))
}

fn name(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("ctrl-{letter}"));
        }
        KeyCode::Char(' ') => "space",
        KeyCode::Char(letter) => return Some(letter.into()),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        KeyCode::Delete => "del",
        _ => return None,
    };
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_means_two_things_in_one_scope() {
        for scope in SCOPES {
            let keys: Vec<_> = scope.bindings.iter().flat_map(|binding| binding.keys).collect();
            assert_eq!(keys.iter().collect::<std::collections::BTreeSet<_>>().len(), keys.len(), "{}", scope.title);
        }
    }

    #[test]
    fn the_manual_lists_every_key() {
        let mut table = "| Where | Key | What it does |\n| --- | --- | --- |\n".to_owned();
        for scope in SCOPES {
            for (index, binding) in scope.bindings.iter().enumerate() {
                let title = if index == 0 { format!(" {} ", scope.title) } else { " ".to_owned() };
                table += &format!("|{title}| `{}` | {} |\n", binding.keys.join("` `"), binding.help);
            }
        }
        let manual = include_str!("../../docs/explorer.md");
        assert!(manual.contains(&format!("\n\n{table}")), "docs/explorer.md needs this table:\n\n{table}");
    }
}
