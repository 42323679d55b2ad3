//! What all screens and dialogs share, and the only way in which they ask for anything to be done.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use crossterm::event::Event;
use jiff::Timestamp;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::action::{Action, Pane, View};
use super::effect::Effect;
use super::job::{JobContext, JobHandle, JobSender, JobStart};
use super::keymap::Scope;
use super::options::Tour;
use super::saved::{SavedSettings, SavedState};
use super::transcript::TranscriptCache;
use super::widgets::canvas::Canvas;
use super::widgets::pager::Pager;
use super::widgets::theme;
use crate::conversations::UserConversations;
use crate::engine::{Archive, Batch, Board, Command, Mode, Picks, Subset};
use crate::model::case::CaseId;
use crate::model::diagnostic::Place;
use crate::model::settings::Settings;

const KEPT_MESSAGES: usize = 100;

/// What lies over a screen and takes its keys.
pub trait Dialog {
    /// The keys that apply now. An earlier scope hides a later one's use of the same key.
    fn keys(&self) -> Vec<&'static Scope>;

    fn act(&mut self, action: Action, state: &mut State) -> Flow;

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect);

    /// Reads what its jobs have sent. It is called after every input, even while the dialog is in the background.
    fn refresh(&mut self, _: &mut State) {}

    /// A key or a paste that means no action.
    fn input(&mut self, _: &Event) {}

    /// Its long text, which is scrolled, searched and copied as on every screen.
    fn pager(&mut self) -> Option<&mut Pager> {
        None
    }

    /// For as long as this is `Some`, closing the dialog only hides it: its job goes on, and its results are kept.
    fn background(&self, _: &State) -> Option<Background> {
        None
    }
}

/// Whether a dialog stays open after an action.
#[derive(PartialEq, Eq)]
pub enum Flow {
    Stay,
    Close,
}

/// What the status line says of a hidden dialog, and how it comes back.
pub struct Background {
    pub reopened_by: Action,
    /// By id. Once the job has ended, the dialog comes back only with this skill in focus.
    pub skill: Option<String>,
    pub is_running: bool,
    /// What the job is doing, or a sentence on how it ended.
    pub text: String,
}

type FollowUp = Box<dyn FnOnce(&mut State) + Send>;

pub struct State {
    pub board: Board,
    /// Goes up whenever the board changes.
    pub edition: u64,
    /// Counts the batches that ran to their end.
    pub batches_finished: u64,
    pub labels_saved: u64,
    /// What the runs that the last batch reused had cost.
    pub reuse_saved_usd: f64,
    pub settings: Settings,
    pub picks: Picks,
    pub transcripts: TranscriptCache,
    pub now: Timestamp,
    pub focus: Pane,
    pub zoomed: bool,
    pub view: View,
    /// Present in the demo.
    pub tour: Option<Tour>,
    /// Absent where the user's conversations may not be read, as in the demo.
    pub conversations: Option<Arc<UserConversations>>,
    /// Newest first.
    pub messages: VecDeque<StatusMessage>,
    /// It stays in the status line until the next key.
    pub latest_message: Option<StatusMessage>,
    /// A case that was just made, which takes the focus when it appears.
    pub new_case: Option<CaseId>,
    /// Chosen by name in a dialog, and carried out once that has closed.
    pub chosen_action: Option<Action>,
    effects: Vec<Effect>,
    opened: Vec<Box<dyn Dialog>>,
    follow_ups: Vec<JobHandle<FollowUp>>,
    saved_settings: SavedSettings,
    /// What the engine was last told.
    sent_picks: Picks,
}

#[derive(Clone)]
pub struct StatusMessage {
    pub text: String,
    pub style: Style,
    pub at: Timestamp,
}

impl State {
    pub fn new(board: Board, settings: Settings, saved: &SavedState, tour: Option<Tour>, now: Timestamp) -> Self {
        let view = &saved.view;
        let picks = Picks {
            skipped_cases: view.skipped_cases.clone(),
            skipped_arms: view.skipped_arms.clone(),
            focus: view.focus.clone(),
            purpose: view.tab.purpose(),
        };
        let mut state = Self {
            board,
            edition: 0,
            batches_finished: 0,
            labels_saved: 0,
            reuse_saved_usd: 0.0,
            settings: settings.clone(),
            picks,
            transcripts: TranscriptCache::default(),
            now,
            focus: view.tab.panes()[0],
            zoomed: false,
            view: view.view,
            tour,
            conversations: None,
            messages: VecDeque::new(),
            latest_message: None,
            new_case: None,
            chosen_action: None,
            effects: Vec::new(),
            opened: Vec::new(),
            follow_ups: Vec::new(),
            saved_settings: saved.settings.clone(),
            sent_picks: Picks::default(),
        };
        saved.settings.apply(&mut state.settings);
        if state.settings != settings {
            state.send(Command::Configure(Box::new(state.settings.clone())));
        }
        state
    }

    pub fn request(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        self.send_picks();
        std::mem::take(&mut self.effects)
    }

    pub fn send(&mut self, command: Command) {
        self.send_picks();
        self.request(Effect::Engine(command));
    }

    fn send_picks(&mut self) {
        self.picks.purpose = self.focus.tab().purpose();
        if self.picks != self.sent_picks {
            self.sent_picks = self.picks.clone();
            self.request(Effect::Engine(Command::Pick(self.picks.clone())));
        }
    }

    /// Runs these cases, or with `None` the picked ones, for the purpose of the screen in view.
    pub fn run(&mut self, cases: Option<Vec<CaseId>>, mode: Mode) {
        let picked = Batch { purpose: self.focus.tab().purpose(), ..self.picks.batch(mode) };
        self.send(Command::Run(Batch { cases: cases.map_or(picked.cases.clone(), Subset::only), ..picked }));
    }

    /// Changes the settings, for the engine and for the next time that the plugin is opened.
    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) {
        let before = self.settings.clone();
        change(&mut self.settings);
        self.saved_settings.record(&before, &self.settings);
        self.request(Effect::Remember(Box::new(self.saved_settings.clone())));
        self.send(Command::Configure(Box::new(self.settings.clone())));
    }

    pub fn set_budget(&mut self, usd: f64) {
        self.saved_settings.budget_usd = Some(usd);
        self.request(Effect::Remember(Box::new(self.saved_settings.clone())));
        self.send(Command::Budget(usd));
    }

    /// Starts a blocking job, whose result the caller reads from the handle.
    #[must_use]
    pub fn start<T: Send + 'static>(&mut self, call: impl FnOnce(&Archive) -> T + Send + 'static) -> JobHandle<T> {
        let (job, handle) = JobStart::blocking(call);
        self.request(Effect::Start(job));
        handle
    }

    /// Starts an async task, which sends its progress and its result to the handle.
    #[must_use]
    pub fn spawn<M: Send + 'static, F: Future<Output = ()> + Send + 'static>(
        &mut self,
        task: impl FnOnce(JobContext, JobSender<M>) -> F + Send + 'static,
    ) -> JobHandle<M> {
        let (job, handle) = JobStart::task(task);
        self.request(Effect::Start(job));
        handle
    }

    /// Starts a blocking job that outlives its caller. `then` gets its result, and an error becomes a message.
    pub fn start_then<T: Send + 'static>(
        &mut self,
        call: impl FnOnce(&Archive) -> anyhow::Result<T> + Send + 'static,
        then: impl FnOnce(T, &mut Self) + Send + 'static,
    ) {
        let handle = self.start(move |archive| follow_up(call(archive), then));
        self.follow_ups.push(handle);
    }

    /// The same for an async task.
    pub fn spawn_then<T: Send + 'static, F: Future<Output = anyhow::Result<T>> + Send + 'static>(
        &mut self,
        task: impl FnOnce(JobContext) -> F + Send + 'static,
        then: impl FnOnce(T, &mut Self) + Send + 'static,
    ) {
        let handle = self.spawn(async move |context, sender| sender.send(follow_up(task(context).await, then)));
        self.follow_ups.push(handle);
    }

    /// Carries out what follows from the jobs of `start_then` that have ended.
    pub fn follow_up(&mut self) {
        for mut handle in std::mem::take(&mut self.follow_ups) {
            match handle.receive() {
                Some(then) => then(self),
                None => self.follow_ups.push(handle),
            }
        }
    }

    pub fn open(&mut self, dialog: impl Dialog + 'static) {
        self.opened.push(Box::new(dialog));
    }

    pub fn take_opened(&mut self) -> Vec<Box<dyn Dialog>> {
        std::mem::take(&mut self.opened)
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.post(text.into(), theme::PLAIN);
    }

    pub fn warn(&mut self, text: impl Into<String>) {
        self.post(text.into(), theme::WARN);
    }

    /// Says why a key did nothing. It is not kept among the messages.
    pub fn hint(&mut self, text: &str) {
        self.latest_message = Some(StatusMessage { text: text.to_owned(), style: theme::WARN, at: self.now });
    }

    fn post(&mut self, text: String, style: Style) {
        let message = StatusMessage { text, style, at: self.now };
        self.latest_message = Some(message.clone());
        self.messages.push_front(message);
        self.messages.truncate(KEPT_MESSAGES);
    }

    /// Picks these cases, or if all of them are picked, leaves them out.
    pub fn toggle_picks(&mut self, cases: Vec<CaseId>) {
        let skipped = &mut self.picks.skipped_cases;
        if cases.iter().any(|case| skipped.contains(case)) {
            for case in &cases {
                skipped.remove(case);
            }
        } else {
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

fn follow_up<T: Send + 'static>(
    result: anyhow::Result<T>,
    then: impl FnOnce(T, &mut State) + Send + 'static,
) -> FollowUp {
    match result {
        Ok(result) => Box::new(move |state| then(result, state)),
        Err(error) => Box::new(move |state| state.warn(format!("{error:#}"))),
    }
}
