//! The actions that mean the same on every screen.

use super::{App, Effect};
use crate::engine::{Command, Mode, Watching};
use crate::model::case::CaseId;
use crate::model::text::{counted, printable};
use crate::tui::action::{Action, Pane, View};
use crate::tui::dialogs::tune as errand;
use crate::tui::dialogs::{Arms, Describe, Form, Overlay, Reader};
use crate::tui::job::Job;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::field::Field;

/// Terminals drop a longer OSC 52 sequence without a word.
const MAX_COPY_BYTES: usize = 74_000;

impl App {
    pub(super) fn command(&mut self, pane: Pane, action: Action) {
        let state = &mut self.state;
        let screen = self.screens.current(state);
        let (panes, subject) = (pane.tab().panes(), screen.subject(state));
        let is_reader = screen.pager(pane, state).is_some();
        match action {
            Action::Show(tab) => (state.focus, state.zoomed) = (tab.panes()[0], false),
            Action::Focus(pane) => state.focus = pane,
            Action::NextPane(_) | Action::Back if pane == Pane::Evidence && !state.zoomed => {
                state.focus = Pane::Graders
            }
            Action::NextPane(step) => {
                state.focus =
                    panes[cycle(panes.iter().position(|&other| other == pane).unwrap_or_default(), step, panes.len())];
            }
            Action::Zoom => state.zoomed ^= true,
            Action::Open if is_reader => state.zoomed ^= true,
            Action::Back if state.zoomed => state.zoomed = false,
            Action::Back if pane != panes[0] => state.focus = panes[0],
            Action::View(view) => state.view = if state.view == view { View::Conversation } else { view },
            Action::Find if pane == Pane::Cases => {
                self.query = Some(Field::new(&self.screens.cases.outline.filter).or("part of a name, group or tag"))
            }
            Action::Help => state.open(Reader::help(state)),
            Action::Messages => state.open(Reader::messages(state)),
            Action::Quit => state.effects.push(Effect::Quit),

            Action::Run => self.run(None, Mode::Missing),
            Action::RunAfresh => self.run(None, Mode::Afresh),
            Action::Confirm => self.run(None, Mode::Confirm),
            Action::RunFocused => self.run(Some(subject.cases), Mode::Afresh),
            Action::ConfirmFocused => self.run(Some(subject.cases), Mode::Confirm),
            Action::Stop => {
                state.send(Command::Stop);
                errand::stop(state);
            }
            Action::Watch => state.send(Command::Watch(state.board.status.watching != Watching::Armed)),
            Action::Arms => state.open(Overlay::Arms(Arms::default())),
            Action::Settings => state.open(Form::settings(state)),

            Action::Edit => match subject.place {
                Some(place) => state.effects.push(Effect::Edit(place)),
                None => state.hint("There is no file in focus."),
            },
            Action::Describe => Describe::open(subject.skill, state),
            Action::New if pane != Pane::Prompts => Form::new_case(subject.skill, state),
            Action::Propose(_) if self.tour.is_some() => {
                state.hint("Proposals need a model, and the demo is only a replay. Try this on a plugin of your own.")
            }
            Action::Propose(errand) => errand::open(errand, subject.skill, state),
            Action::Import => Form::import(state),
            Action::Copy => self.copy(&subject.text.unwrap_or_default()),
            Action::Export => state.start(Job::Export(Box::new((state.board.clone(), state.settings.clone())))),
            _ => screen.act(pane, action, state),
        }
    }

    fn run(&mut self, cases: Option<Vec<CaseId>>, mode: Mode) {
        let state = &mut self.state;
        let is_meant =
            |id: &CaseId| cases.as_ref().map_or(!state.picks.skipped_cases.contains(id), |cases| cases.contains(id));
        let meant = || state.board.rows().filter(|row| is_meant(&row.entry.id));
        let cells = || meant().flat_map(|row| &row.cells).filter(|cell| cell.purpose == state.picks.purpose);
        // Before the first plan no row has cells, and the engine decides.
        let is_planned = state.board.rows().any(|row| !row.cells.is_empty());
        if meant().all(|row| row.case().is_none()) || (is_planned && cells().next().is_none()) {
            state.hint("There is no case to run. Space picks one, and n makes one.");
        } else if is_planned && cells().all(|cell| state.picks.skipped_arms.contains(&cell.arm)) {
            state.hint("No arm is picked. Press a to pick one.");
        } else {
            state.run(cases, mode);
        }
    }

    pub(super) fn copy(&mut self, text: &str) {
        let whole = printable(text);
        let text = &whole[..whole.floor_char_boundary(MAX_COPY_BYTES)];
        if text.is_empty() {
            return self.state.hint("There is nothing to copy here.");
        }
        let which = if text.len() < whole.len() { "the first " } else { "" };
        self.state.say(format!("Sent {which}{} to the terminal's clipboard.", counted(text.lines().count(), "line")));
        self.state.effects.push(Effect::Copy(text.to_owned()));
    }
}
