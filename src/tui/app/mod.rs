//! The explorer without a terminal: input and the time go in, effects come out, and a frame can be drawn at any time.

mod commands;
mod keys;
mod memory;
mod news;

use crossterm::event::Event as TerminalEvent;
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};

pub use self::memory::Memory;
use super::action::{Action, Tab};
use super::dialogs::tune::{self as errand, Order, Report};
use super::job::{Done, Job};
use super::screen::Screen;
use super::screens::cases::Cases;
use super::screens::history::History;
use super::screens::plugin::Plugin;
use super::screens::triggers::Triggers;
use super::state::State;
use super::widgets::canvas::Canvas;
use super::widgets::field::Field;
use super::widgets::text::span;
use super::widgets::theme;
use super::{Tour, chrome, status};
use crate::engine::{Board, Command, Event};
use crate::model::diagnostic::Place;
use crate::model::settings::Settings;

pub enum Input {
    Terminal(TerminalEvent),
    /// All that the engine has said since the last input.
    Engine(Vec<Event>),
    Done(Done),
    Errand(Report),
    /// Time has passed, which shows only while runs are under way.
    Tick,
}

#[derive(Debug)]
pub enum Effect {
    Engine(Command),
    Start(Job),
    Errand(Order),
    Edit(Place),
    Copy(String),
    Bell,
    /// Something else has written on the terminal.
    Redraw,
    Suspend,
    Quit,
}

pub struct App {
    state: State,
    screens: Screens,
    tour: Option<Tour>,
    /// No key has been pressed yet.
    is_untouched: bool,
    /// The filter or search that is being typed.
    query: Option<Field>,
    /// What a click meant in the last frame.
    spots: Vec<(Rect, Action)>,
    batch_started: Option<Timestamp>,
    is_dirty: bool,
}

struct Screens {
    cases: Cases,
    triggers: Triggers,
    history: History,
    plugin: Plugin,
}

impl Screens {
    fn current(&mut self, state: &State) -> &mut dyn Screen {
        match state.focus.tab() {
            Tab::Cases => &mut self.cases,
            Tab::Triggers => &mut self.triggers,
            Tab::History => &mut self.history,
            Tab::Plugin => &mut self.plugin,
        }
    }
}

impl App {
    /// The effects of opening come with the first update.
    pub fn new(board: Board, settings: Settings, memory: Memory, tour: Option<Tour>, now: Timestamp) -> Self {
        let mut state = State::new(board, settings, now);
        let cases = memory.restore(&mut state);
        let screens =
            Screens { cases, triggers: Triggers::default(), history: History::default(), plugin: Plugin::default() };
        let mut app = Self {
            state,
            screens,
            tour,
            is_untouched: true,
            query: None,
            spots: Vec::new(),
            batch_started: None,
            is_dirty: true,
        };
        app.refresh();
        app
    }

    pub fn update(&mut self, input: Input, now: Timestamp) -> Vec<Effect> {
        self.state.now = now;
        match input {
            Input::Terminal(event) => self.on_terminal(&event),
            Input::Engine(events) => self.on_engine(events),
            Input::Done(done) => self.on_done(done),
            Input::Errand(report) => {
                errand::hear(report, &mut self.state);
                self.refresh();
            }
            Input::Tick => self.is_dirty = true,
        }
        self.state.send_picks();
        std::mem::take(&mut self.state.effects)
    }

    /// Whether a frame drawn now could differ from the last.
    pub fn is_dirty(&self) -> bool {
        self.is_dirty
    }

    /// Whether spinners and clocks are on the screen.
    pub fn is_animated(&self) -> bool {
        self.state.is_busy() && self.state.board.question.is_none()
    }

    pub fn board(&self) -> &Board {
        &self.state.board
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        let (area, scopes) = (buffer.area, self.scopes());
        let state = &mut self.state;
        let remarks = status::lines(state, self.tour.as_ref(), area.width);
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length((remarks.len() as u16).min(area.height / 4)),
            Constraint::Length(1),
        ];
        let [header, body, status, footer] = area.layout(&Layout::vertical(heights));

        let mut canvas = Canvas::new(buffer, state.overlays.is_empty().then_some(state.focus));
        chrome::header(state, self.tour.is_some(), &mut canvas, header);
        self.screens.current(state).draw(state, &mut canvas, body);
        if let Some(mut overlay) = state.overlays.pop() {
            overlay.draw(state, &mut canvas, body);
            state.overlays.push(overlay);
        }
        if let Some(tour) = self.tour.as_ref().filter(|_| self.is_untouched) {
            tour.greet(&mut canvas, body);
        }
        canvas.lines(status, remarks);
        match &mut self.query {
            Some(query) => {
                let [slash, field] = footer.layout(&Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]));
                canvas.lines(slash, [span(" /", theme::KEY).into()]);
                query.draw(&mut canvas, field, true);
            }
            None => chrome::footer(&scopes, state, &mut canvas, footer),
        }
        (self.spots, self.is_dirty) = (canvas.spots, false);
    }

    fn refresh(&mut self) {
        self.screens.current(&self.state).refresh(&mut self.state);
        self.is_dirty = true;
    }
}
