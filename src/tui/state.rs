//! What all screens and overlays share, and the only way in which they ask for anything to be done.

use std::collections::VecDeque;
use std::path::Path;

use jiff::Timestamp;
use ratatui::style::Style;

use super::action::{Pane, View};
use super::app::Effect;
use super::dialogs::Overlay;
use super::dialogs::tune::Work;
use super::job::Job;
use super::transcript::Library;
use super::widgets::theme;
use crate::engine::{Batch, Board, Command, Mode, Picks};
use crate::model::case::CaseId;
use crate::model::diagnostic::Place;
use crate::model::settings::Settings;

const KEPT_MESSAGES: usize = 100;

pub struct State {
    pub board: Board,
    /// Goes up whenever the board changes.
    pub edition: u64,
    pub settings: Settings,
    pub picks: Picks,
    pub library: Library,
    pub now: Timestamp,
    pub focus: Pane,
    pub zoomed: bool,
    pub view: View,
    /// The last is on top.
    pub overlays: Vec<Overlay>,
    /// Newest first.
    pub messages: VecDeque<Message>,
    /// It stays in the status line until the next key.
    pub news: Option<Message>,
    /// A case that was just made, which takes the focus when it appears.
    pub awaited: Option<CaseId>,
    pub work: Option<Work>,
    pub effects: Vec<Effect>,
    /// What the engine was last told.
    sent_picks: Picks,
}

#[derive(Clone)]
pub struct Message {
    pub text: String,
    pub style: Style,
    pub at: Timestamp,
}

impl State {
    pub fn new(board: Board, settings: Settings, now: Timestamp) -> Self {
        Self {
            board,
            edition: 0,
            settings,
            picks: Picks::default(),
            library: Library::default(),
            now,
            focus: Pane::Cases,
            zoomed: false,
            view: View::default(),
            overlays: Vec::new(),
            messages: VecDeque::new(),
            news: None,
            awaited: None,
            work: None,
            effects: Vec::new(),
            sent_picks: Picks::default(),
        }
    }

    /// Whether there is something to stop.
    pub fn is_busy(&self) -> bool {
        self.board.status.progress.is_some() || self.work.as_ref().is_some_and(Work::is_underway)
    }

    pub fn send(&mut self, command: Command) {
        self.send_picks();
        self.effects.push(Effect::Engine(command));
    }

    pub fn send_picks(&mut self) {
        if self.picks != self.sent_picks {
            self.sent_picks = self.picks.clone();
            self.effects.push(Effect::Engine(Command::Pick(self.picks.clone())));
        }
    }

    /// Runs these cases, or with `None` the picked ones.
    pub fn run(&mut self, cases: Option<Vec<CaseId>>, mode: Mode) {
        self.send(Command::Run(Batch { cases, purpose: self.picks.purpose, mode }));
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        change(&mut self.settings);
        self.send(Command::Configure(Box::new(self.settings.clone())));
    }

    pub fn start(&mut self, job: Job) {
        self.effects.push(Effect::Start(job));
    }

    pub fn open(&mut self, overlay: Overlay) {
        self.overlays.push(overlay);
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.post(text.into(), theme::PLAIN);
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.post(text.into(), theme::WARN);
    }

    /// Why a key did nothing, which is not worth keeping.
    pub fn hint(&mut self, text: &str) {
        self.news = Some(Message { text: text.to_owned(), style: theme::WARN, at: self.now });
    }

    fn post(&mut self, text: String, style: Style) {
        self.messages.push_front(self.news.insert(Message { text, style, at: self.now }).clone());
        self.messages.truncate(KEPT_MESSAGES);
    }

    /// Picks these cases, or if all of them are picked, leaves them out.
    pub fn toggle_picks(&mut self, cases: Vec<CaseId>) {
        let skipped = &mut self.picks.skipped_cases;
        if cases.iter().filter(|case| skipped.remove(case)).count() == 0 {
            skipped.extend(cases);
        }
    }

    /// A path as the author knows it, from the plugin's folder.
    pub fn short_path(&self, path: &Path) -> String {
        path.strip_prefix(&self.board.suite.root).unwrap_or(path).display().to_string()
    }

    pub fn short_place(&self, place: &Place) -> String {
        format!("{}:{}", self.short_path(&place.file), place.line)
    }
}
