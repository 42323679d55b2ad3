//! The actions that mean the same on every screen.

use std::path::Path;

use super::{App, export};
use crate::engine::{Command, Mode, Watching};
use crate::model::case::CaseId;
use crate::model::diagnostic::Place;
use crate::model::frontmatter::{self, Fences};
use crate::model::run::Purpose;
use crate::model::text::{counted, printable};
use crate::plugin::document::Document;
use crate::tui::action::{Action, Pane, Tab, View};
use crate::tui::dialogs::{self, OPENING_KEYS};
use crate::tui::effect::Effect;
use crate::tui::keymap::{ALWAYS, MOVING, Scope, TAB_KEYS, bind};
use crate::tui::state::State;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::field::TextField;

/// Terminals drop a longer OSC 52 sequence without a word.
const MAX_COPY_BYTES: usize = 74_000;

static RUNNING_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Run, "run", "Run what the picked cases still lack"),
        bind(Action::RunAfresh, "", "Run the picked cases again, reusing nothing"),
        bind(Action::RunFocused, "", "Run only the selected case or group again"),
        bind(Action::Confirm, "", "Confirm the picked cases with 10 fresh runs each, to tell a Δ from noise"),
        bind(Action::ConfirmFocused, "", "Confirm only the selected case or group"),
        bind(Action::Stop, "stop", "Stop all runs"),
        bind(Action::Watch, "", "Watch: switch reruns on save on or off"),
    ],
};

static FILE_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Edit, "open file", "Open the selected prompt, grader or finding in your editor"),
        bind(Action::EditBody, "", "Open the skill's body, its instructions, in your editor"),
        bind(Action::Copy, "", "Copy what is selected"),
        bind(Action::Export, "", "Export the results as a report"),
        bind(Action::PullRequest, "", "Copy the evidence for a pull request, as Markdown"),
    ],
};

static SCREEN_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::NextPane(1), "pane", "The next pane"),
        bind(Action::NextPane(-1), "", "The previous pane"),
        bind(Action::Zoom, "", "Zoom the pane in focus"),
        bind(Action::Help, "all actions", "List all actions, words and marks"),
        bind(Action::Quit, "quit", "Quit"),
    ],
};

/// The keys that work on every screen, unless the pane in focus has a use of its own for one.
pub static COMMON_KEYS: [&Scope; 6] = [&RUNNING_KEYS, &OPENING_KEYS, &FILE_KEYS, &TAB_KEYS, &SCREEN_KEYS, &MOVING];

impl App {
    pub(super) fn command(&mut self, pane: Pane, action: Action) {
        let state = &mut self.state;
        let screen = &mut self.screens[pane.tab() as usize];
        let panes = pane.tab().panes();
        let in_focus = screen.in_focus(state);
        let is_reader = screen.pager(pane, state).is_some();
        let is_screens_own = screen.keys(pane).iter().any(|scope| scope.has(action));
        match action {
            Action::Show(tab) => {
                state.focus = tab.panes()[0];
                state.zoomed = false;
            }
            Action::Focus(pane) => state.focus = pane,
            Action::NextPane(_) | Action::Back if pane == Pane::Evidence && !state.zoomed => {
                state.focus = Pane::Graders
            }
            Action::NextPane(step) => {
                let index = panes.iter().position(|&other| other == pane).unwrap_or_default();
                state.focus = panes[cycle(index, step, panes.len())];
            }
            Action::Zoom => state.zoomed ^= true,
            Action::Open if is_reader => state.zoomed ^= true,
            Action::Back if state.zoomed => state.zoomed = false,
            Action::Back if pane != panes[0] => state.focus = panes[0],
            Action::View(view) => state.view = if state.view == view { View::Conversation } else { view },
            Action::Find => {
                self.query = screen.filter(pane).map(|text| TextField::new(text).or("type to filter the list"))
            }
            _ if is_screens_own => screen.act(pane, action, state),
            Action::Help => self.list_actions(),
            Action::Quit => state.request(Effect::Quit),

            Action::Run => run(None, Mode::Missing, state),
            Action::RunAfresh => run(None, Mode::Afresh, state),
            Action::Confirm => run(None, Mode::Confirm, state),
            Action::RunFocused => run(Some(in_focus.cases), Mode::Afresh, state),
            Action::ConfirmFocused => run(Some(in_focus.cases), Mode::Confirm, state),
            Action::Stop => {
                state.send(Command::Stop);
                state.request(Effect::StopJobs);
            }
            Action::Watch => state.send(Command::Watch(state.board.status.watching != Watching::Armed)),

            Action::Edit => match in_focus.place {
                Some(place) => state.request(Effect::Edit(place)),
                None => state.hint("There is no file in focus."),
            },
            Action::EditBody => match in_focus.skill_or_first(&state.board.suite) {
                Some(skill) => state.request(Effect::Edit(start_of_body(&skill.place.file))),
                None => state.hint("There is no skill here."),
            },
            Action::Copy => copy(&in_focus.text.unwrap_or_default(), state),
            Action::Export => export::files(state),
            Action::PullRequest => export::for_pull_request(state),
            _ if OPENING_KEYS.has(action) => {
                let skill = in_focus.skill_or_first(&state.board.suite).map(|skill| skill.id.as_str());
                if !self.dialogs.reopen(action, skill, state) {
                    dialogs::open(action, &in_focus, state);
                }
            }
            _ => screen.act(pane, action, state),
        }
    }

    fn list_actions(&mut self) {
        let focus = self.state.focus;
        let others = Tab::ALL.into_iter().flat_map(Tab::panes).copied();
        let panes = [focus].into_iter().chain(focus.tab().panes().iter().copied()).chain(others);
        let scopes = panes.map(|pane| (pane, [self.scopes_of(pane), vec![&ALWAYS]].concat())).collect();
        dialogs::actions::open(scopes, &mut self.state);
    }
}

/// The line after the frontmatter.
fn start_of_body(file: &Path) -> Place {
    let Some(document) = Document::read(file, &mut Vec::new()) else { return Place::start_of(file) };
    match Fences::find(&document.text).and_then(Fences::as_written) {
        Some(yaml) => {
            let fence = document.place(frontmatter::body_start(&yaml));
            Place { line: fence.line + 1, column: 1, ..fence }
        }
        None => Place::start_of(file),
    }
}

fn run(cases: Option<Vec<CaseId>>, mode: Mode, state: &mut State) {
    let is_meant = |id: &CaseId| match &cases {
        Some(cases) => cases.contains(id),
        None => !state.picks.skipped_cases.contains(id),
    };
    let meant = || state.board.rows().filter(|row| is_meant(&row.entry.id));
    let purpose = state.focus.tab().purpose();
    let cells = || meant().flat_map(|row| &row.cells).filter(|cell| cell.purpose == purpose);
    // Before the first plan no row has cells, and the engine decides.
    let is_planned = state.board.rows().any(|row| !row.cells.is_empty());
    if meant().all(|row| row.case().is_none()) || (is_planned && cells().next().is_none()) {
        state.hint("There is no case to run. Space picks one, and n makes one.");
    } else if is_planned && cells().all(|cell| state.picks.skipped_arms.contains(&cell.arm)) {
        state.hint("Nothing is picked to compare. Press a to pick with, without or another arm.");
    } else if purpose == Purpose::Probe && mode == Mode::Missing && dialogs::sample::is_due(state) {
        dialogs::sample::open(state);
    } else {
        state.run(cases, mode);
    }
}

pub fn copy(text: &str, state: &mut State) {
    let whole = printable(text);
    let text = &whole[..whole.floor_char_boundary(MAX_COPY_BYTES)];
    if text.is_empty() {
        return state.hint("There is nothing to copy here.");
    }
    let which = if text.len() < whole.len() { "the first " } else { "" };
    state.say(format!("Sent {which}{} to the terminal's clipboard.", counted(text.lines().count(), "line")));
    state.request(Effect::Copy(text.to_owned()));
}
