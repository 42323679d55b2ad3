//! The explorer without a terminal: input and the time go in, effects come out, and a frame can be drawn at any time.

mod chrome;
mod commands;
mod dialog_stack;
mod events;
mod export;
mod keys;
mod status;
mod tour;

use std::sync::Arc;

use crossterm::event::Event as TerminalEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

use self::dialog_stack::DialogStack;
use super::action::{Action, Tab};
use super::effect::Effect;
use super::options::Tour;
use super::saved::{SavedState, SavedView};
use super::screens::{self, Screen};
use super::state::State;
use super::widgets::canvas::Canvas;
use super::widgets::field::TextField;
use super::widgets::text::span;
use super::widgets::theme;
use crate::conversations::UserConversations;
use crate::engine::{Board, Event};
use crate::model::settings::Settings;

pub enum Input {
    Terminal(TerminalEvent),
    /// All that the engine has said since the last input.
    Engine(Vec<Event>),
    /// Some job has sent a message or has ended.
    Jobs,
    /// The shell could not carry out an effect, for this reason.
    Failed(String),
    /// Time has passed, which shows only while runs are under way.
    Tick,
}

pub struct App {
    state: State,
    /// In the order of the tabs.
    screens: [Box<dyn Screen>; Tab::ALL.len()],
    dialogs: DialogStack,
    /// No key has been pressed yet.
    is_untouched: bool,
    /// The filter or search that is being typed.
    query: Option<TextField>,
    /// What a click meant in the last frame.
    click_targets: Vec<(Rect, Action)>,
    batch_started: Option<Timestamp>,
    is_dirty: bool,
}

impl App {
    /// The effects of opening come with the first update.
    pub fn new(board: Board, settings: Settings, saved: SavedState, tour: Option<Tour>, now: Timestamp) -> Self {
        let mut app = Self {
            state: State::new(board, settings, &saved, tour, now),
            screens: Tab::ALL.map(|tab| screens::new(tab, &saved.view)),
            dialogs: DialogStack::default(),
            is_untouched: true,
            query: None,
            click_targets: Vec::new(),
            batch_started: None,
            is_dirty: true,
        };
        app.refresh();
        app
    }

    /// Lets the Conversations screen read these, once the user asks it to.
    pub fn allow_conversations(&mut self, conversations: Arc<UserConversations>) {
        self.state.conversations = Some(conversations);
    }

    pub fn update(&mut self, input: Input, now: Timestamp) -> Vec<Effect> {
        self.state.now = now;
        match input {
            Input::Terminal(event) => self.on_terminal(&event),
            Input::Engine(events) => self.on_engine(events),
            Input::Jobs => {
                self.state.follow_up();
                self.refresh();
            }
            Input::Failed(why) => {
                self.state.warn(why);
                self.is_dirty = true;
            }
            Input::Tick => self.is_dirty = true,
        }
        self.state.take_effects()
    }

    /// Whether the user is waiting to see what `input` changes: a key's effect, or a result of the case in focus.
    pub fn is_urgent(&self, input: &Input) -> bool {
        let focus = self.state.picks.focus.as_ref();
        let is_about_focus = |event: &Event| matches!(event, Event::Row(_, row) if focus == Some(&row.entry.id));
        match input {
            Input::Terminal(_) | Input::Tick => true,
            Input::Engine(events) => events.iter().any(is_about_focus),
            Input::Jobs | Input::Failed(_) => false,
        }
    }

    /// Whether a frame drawn now could differ from the last.
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    /// Whether spinners and clocks are on the screen.
    pub fn is_animated(&self) -> bool {
        self.is_busy() && self.state.board.question.is_none()
    }

    /// Whether there is something to stop.
    fn is_busy(&self) -> bool {
        self.state.board.status.progress.is_some() || self.dialogs.running(&self.state).is_some()
    }

    pub fn board(&self) -> &Board {
        &self.state.board
    }

    pub fn saved_view(&self) -> SavedView {
        let picks = &self.state.picks;
        let mut saved = SavedView {
            skipped_cases: picks.skipped_cases.clone(),
            skipped_arms: picks.skipped_arms.clone(),
            focus: picks.focus.clone(),
            tab: self.state.focus.tab(),
            view: self.state.view,
            ..SavedView::default()
        };
        for screen in &self.screens {
            screen.save(&mut saved);
        }
        saved
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        let area = buffer.area;
        let (scopes, is_busy) = (self.scopes(), self.is_busy());
        let is_covered = self.dialogs.top().is_some();
        let state = &mut self.state;
        let mut remarks = Vec::new();
        if is_covered {
            remarks.extend(status::lines(state, None, None, area.width));
        } else {
            remarks.extend(tour::hint(state, area.width));
            let screen = self.screens[state.focus.tab() as usize].as_ref();
            remarks.extend(status::lines(state, Some(screen), self.dialogs.running(state), area.width));
        }
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length((remarks.len() as u16).min(area.height / 4)),
            Constraint::Length(1),
        ];
        let [header, body, status, footer] = area.layout(&Layout::vertical(heights));

        let mut canvas = Canvas::new(buffer, if is_covered { None } else { Some(state.focus) });
        chrome::header(state, &mut canvas, header);
        self.screens[state.focus.tab() as usize].draw(state, &mut canvas, body);
        if let Some(dialog) = self.dialogs.top_mut() {
            dialog.draw(state, &mut canvas, body);
        }
        if let Some(tour) = &state.tour
            && self.is_untouched
        {
            tour::greet(tour, &mut canvas, body);
        }
        canvas.lines(status, remarks);
        match &mut self.query {
            Some(query) => {
                let [slash, field] = footer.layout(&Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]));
                canvas.lines(slash, [span(" /", theme::KEY).into()]);
                query.draw(&mut canvas, field, true);
            }
            None => chrome::footer(&scopes, is_busy, &mut canvas, footer),
        }
        self.click_targets = canvas.click_targets;
        self.is_dirty = false;
    }

    fn refresh(&mut self) {
        self.screens[self.state.focus.tab() as usize].refresh(&mut self.state);
        self.dialogs.refresh(&mut self.state);
        self.is_dirty = true;
    }
}
