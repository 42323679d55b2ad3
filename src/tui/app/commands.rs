//! The actions that mean the same on every screen.

use super::{App, Effect};
use crate::engine::{Command, Mode, Watching};
use crate::model::case::CaseId;
use crate::model::text::{counted, printable};
use crate::tui::action::{Action, Pane, View};
use crate::tui::errand;
use crate::tui::job::Job;
use crate::tui::overlay::{Arms, Describe, Form, Overlay, Reader};
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::field::Field;

/// Terminals drop a longer OSC 52 sequence without a word.
const MAX_COPY_BYTES: usize = 74_000;

impl App {
    pub(super) fn command(&mut self, pane: Pane, action: Action) {
        let cx = &mut self.cx;
        let screen = self.screens.current(cx);
        let (panes, subject) = (pane.tab().panes(), screen.subject(cx));
        let is_reader = screen.pager(pane, cx).is_some();
        match action {
            Action::Show(tab) => (cx.focus, cx.zoomed) = (tab.panes()[0], false),
            Action::Focus(pane) => cx.focus = pane,
            Action::NextPane(_) | Action::Back if pane == Pane::Evidence && !cx.zoomed => cx.focus = Pane::Graders,
            Action::NextPane(step) => {
                cx.focus =
                    panes[cycle(panes.iter().position(|&other| other == pane).unwrap_or_default(), step, panes.len())];
            }
            Action::Zoom => cx.zoomed ^= true,
            Action::Open if is_reader => cx.zoomed ^= true,
            Action::Back if cx.zoomed => cx.zoomed = false,
            Action::Back if pane != panes[0] => cx.focus = panes[0],
            Action::View(view) => cx.view = if cx.view == view { View::Conversation } else { view },
            Action::Find if pane == Pane::Cases => {
                self.query = Some(Field::new(&self.screens.cases.outline.filter).or("part of a name, group or tag"))
            }
            Action::Help => cx.open(Reader::help(cx)),
            Action::Messages => cx.open(Reader::messages(cx)),
            Action::Quit => cx.effects.push(Effect::Quit),

            Action::Run => self.run(None, Mode::Missing),
            Action::RunAfresh => self.run(None, Mode::Afresh),
            Action::Confirm => self.run(None, Mode::Confirm),
            Action::RunFocused => self.run(Some(subject.cases), Mode::Afresh),
            Action::ConfirmFocused => self.run(Some(subject.cases), Mode::Confirm),
            Action::Stop => {
                cx.send(Command::Stop);
                errand::stop(cx);
            }
            Action::Watch => cx.send(Command::Watch(cx.board.status.watching != Watching::Armed)),
            Action::Arms => cx.open(Overlay::Arms(Arms::default())),
            Action::Settings => cx.open(Form::settings(cx)),

            Action::Edit => match subject.place {
                Some(place) => cx.effects.push(Effect::Edit(place)),
                None => cx.object("There is no file in focus."),
            },
            Action::Describe => Describe::open(subject.skill, cx),
            Action::New if pane != Pane::Prompts => Form::new_case(subject.skill, cx),
            Action::Propose(_) if self.tour.is_some() => {
                cx.object("Proposals need a model, and the demo is only a replay. Try this on a plugin of your own.")
            }
            Action::Propose(errand) => errand::open(errand, subject.skill, cx),
            Action::Import => Form::import(cx),
            Action::Copy => self.copy(&subject.text.unwrap_or_default()),
            Action::Export => cx.start(Job::Export(Box::new((cx.board.clone(), cx.settings.clone())))),
            _ => screen.act(pane, action, cx),
        }
    }

    fn run(&mut self, cases: Option<Vec<CaseId>>, mode: Mode) {
        let cx = &mut self.cx;
        let is_meant =
            |id: &CaseId| cases.as_ref().map_or(!cx.picks.skipped_cases.contains(id), |cases| cases.contains(id));
        let meant = || cx.board.rows().filter(|row| is_meant(&row.entry.id));
        let cells = || meant().flat_map(|row| &row.cells).filter(|cell| cell.purpose == cx.picks.purpose);
        // Before the first plan no row has cells, and the engine decides.
        let is_planned = cx.board.rows().any(|row| !row.cells.is_empty());
        if meant().all(|row| row.case().is_none()) || (is_planned && cells().next().is_none()) {
            cx.object("There is no case to run. Space picks one, and n makes one.");
        } else if is_planned && cells().all(|cell| cx.picks.skipped_arms.contains(&cell.arm)) {
            cx.object("No arm is picked. Press a to pick one.");
        } else {
            cx.run(cases, mode);
        }
    }

    pub(super) fn copy(&mut self, text: &str) {
        let whole = printable(text);
        let text = &whole[..whole.floor_char_boundary(MAX_COPY_BYTES)];
        if text.is_empty() {
            return self.cx.object("There is nothing to copy here.");
        }
        let which = if text.len() < whole.len() { "the first " } else { "" };
        self.cx.say(format!("Sent {which}{} to the terminal's clipboard.", counted(text.lines().count(), "line")));
        self.cx.effects.push(Effect::Copy(text.to_owned()));
    }
}
