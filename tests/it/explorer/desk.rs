//! The explorer without a terminal, joined to a real engine. Blocking jobs run at once, and its clock stands still.

use std::time::Duration;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use skilldelta::agent::Job;
use skilldelta::engine::{self, Command, Policy, Services, Session};
use skilldelta::model::settings::Settings;
use skilldelta::tui::{App, Effect, Input, JobRunner, JobStart, SavedState};
use tokio::runtime::Runtime;
use unicode_width::UnicodeWidthStr;

use super::actor::{Actor, Script, author};
use crate::support::Lab;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
pub const NARROW: (u16, u16) = (80, 24);
pub const WIDE: (u16, u16) = (160, 32);

pub const SKILL: &str = "plugin/skills/word-count/SKILL.md";
pub const FIRES: (&str, &str) = ("skill-fired", "type: tool_used\ntool: Skill\ninput_match: word-count");
pub const CORRECT: (&str, &str) =
    ("report-correct", "type: regex\ntarget: {source: file, path: report.md}\npattern: 'RESULT:\\s*FAIL'");
const QUIET: (&str, &str) =
    ("skill-quiet", "type: tool_used\ntool: Skill\ninput_match: word-count\nmin: 0\nmax: 0\narm: both");
const WRITTEN: (&str, &str) = ("report-written", "type: file_exists\npath: report.md");

/// Two skills, and cases that pass, miss their skill, lose it to the other, and rightly leave it alone.
pub fn length_guard() -> Lab {
    let lab = Lab::new();
    lab.plugin("length-guard").skill("word-count", "Counts the words in a draft.", "Count them.");
    lab.skill("proofread", "Checks spelling and length.", "Read it twice.");
    lab.case("casual-ask", "Is my post long enough?", &[FIRES, CORRECT, WRITTEN]);
    lab.case("count-words", "Please count these words.", &[FIRES, CORRECT, WRITTEN]);
    lab.case("rivals/right-length", "Is this the right length?", &[FIRES, CORRECT]);
    lab.case("rivals/title", "Suggest a title.", &[QUIET]);
    lab
}

pub struct Desk {
    pub lab: Lab,
    pub app: App,
    pub size: (u16, u16),
    /// Those that only a terminal could carry out.
    pub effects: Vec<Effect>,
    /// While this is `Some`, blocking jobs wait here, so that a test can end them late or out of order.
    pub held_jobs: Option<Vec<JobStart>>,
    session: Session,
    jobs: JobRunner,
    settings: Settings,
    runtime: Runtime,
    finished_batches: usize,
}

impl Desk {
    pub fn open(lab: Lab) -> Self {
        Self::with(lab, author, |_| {})
    }

    /// Trusted and with Write granted, unless `adjust` says otherwise. Returns once the suite is planned.
    pub fn with(lab: Lab, script: fn(&Job) -> Script, adjust: impl FnOnce(&mut Settings)) -> Self {
        let mut settings = Settings { trusted: true, reuse: true, ..Settings::default() };
        settings.selection.target = lab.path("plugin");
        settings.grants.tools = vec!["Write".into()];
        adjust(&mut settings);
        let runtime = Runtime::new().unwrap();
        let services = Actor(script).services(lab.path("data"), 10.0);
        let (app, session, jobs) = start(services, settings.clone(), &runtime);
        let mut desk = Self {
            lab,
            app,
            size: NARROW,
            effects: Vec::new(),
            held_jobs: None,
            session,
            jobs,
            settings,
            runtime,
            finished_batches: 0,
        };
        desk.until("the suite is planned", |desk| desk.app.board().status.budget_usd.is_some());
        desk
    }

    /// Ends the explorer as a closed terminal would, with nothing saved at the end, and opens it again as at first.
    pub fn reopen(&mut self) -> &mut Self {
        self.quit();
        let services = Actor(author).services(self.lab.path("data"), 10.0);
        (self.app, self.session, self.jobs) = start(services, self.settings.clone(), &self.runtime);
        self.until("the suite is planned", |desk| desk.app.board().status.budget_usd.is_some()).settle()
    }

    fn quit(&mut self) {
        self.runtime.block_on(self.jobs.end());
        self.session.client.send(Command::Quit);
        while self.session.events.blocking_recv().is_some() {}
    }

    pub fn feed(&mut self, input: Input) -> &mut Self {
        for effect in self.app.update(input, Timestamp::UNIX_EPOCH) {
            match effect {
                Effect::Engine(command) => self.session.client.send(command),
                Effect::Start(job) => match &mut self.held_jobs {
                    Some(held) => held.push(job),
                    None => self.start_job(job),
                },
                Effect::StopJobs => self.jobs.stop_all(),
                Effect::Remember(settings) => settings.save(self.session.archive.dir()).unwrap(),
                other => self.effects.push(other),
            }
        }
        self
    }

    pub fn start_job(&mut self, job: JobStart) {
        match job {
            JobStart::Blocking(call) => {
                call(&self.session.archive);
                self.feed(Input::Jobs);
            }
            task => self.runtime.block_on(async { self.jobs.start(task) }),
        }
    }

    /// Types each character; `\n`, `\t`, `\x1b` and `\x08` stand for Enter, Tab, Esc and Backspace.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\n' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                '\x08' => KeyCode::Backspace,
                '→' => KeyCode::Right,
                letter => KeyCode::Char(letter),
            };
            self.feed(Input::Terminal(Event::Key(KeyEvent::from(code)))).buffer();
        }
        self
    }

    /// At the first place that shows `text`.
    #[track_caller]
    pub fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let screen = self.screen();
        let found =
            screen.lines().zip(0..).find_map(|(line, row)| Some((line[..line.find(text)?].width() as u16, row)));
        let (column, row) = found.unwrap_or_else(|| panic!("{text:?} is not on the screen:\n{screen}"));
        self.feed(Input::Terminal(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })))
    }

    #[track_caller]
    pub fn click(&mut self, text: &str) -> &mut Self {
        self.point(MouseEventKind::Down(MouseButton::Left), text)
    }

    /// Presses keys that start a batch, and waits for its end.
    #[track_caller]
    pub fn run(&mut self, keys: &str) -> &mut Self {
        let before = self.finished_batches;
        self.press(keys).until("the batch has ended", |desk| desk.finished_batches > before).settle()
    }

    /// Does what the file watcher would.
    pub fn reload(&mut self) -> &mut Self {
        self.session.client.send(Command::Reload);
        self.settle()
    }

    /// Waits until the engine has obeyed all commands so far, and said what follows from them.
    pub fn settle(&mut self) -> &mut Self {
        // Twice, because a round of commands is summed up only after its last.
        for _ in 0..2 {
            self.session.client.send(Command::Notify(String::new()));
            while !self.hear("the engine answers") {}
        }
        if self.app.board().status.is_loading {
            return self.until("the files are read", |desk| !desk.app.board().status.is_loading).settle();
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.until(&format!("{text:?} shows"), |desk| desk.screen().contains(text))
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, condition: impl Fn(&mut Self) -> bool) -> &mut Self {
        while !condition(self) {
            self.hear(what);
        }
        self
    }

    /// Takes one event. Returns whether it was the echo that `settle` asked for.
    #[track_caller]
    fn hear(&mut self, awaited: &str) -> bool {
        let next = async {
            tokio::select! {
                Some(event) = self.session.events.recv() => Some(Some(event)),
                () = self.jobs.progressed() => Some(None),
                () = tokio::time::sleep(PATIENCE) => None,
            }
        };
        let event = match self.runtime.block_on(next) {
            Some(Some(event)) => event,
            Some(None) => {
                self.feed(Input::Jobs);
                return false;
            }
            None => panic!("gave up waiting until {awaited}:\n{}", self.screen()),
        };
        if matches!(&event, engine::Event::Notice(text) if text.is_empty()) {
            return true;
        }
        self.finished_batches += usize::from(matches!(event, engine::Event::Finished(..)));
        self.feed(Input::Engine(vec![event]));
        false
    }

    pub fn buffer(&mut self) -> Buffer {
        let mut buffer = Buffer::empty(Rect::new(0, 0, self.size.0, self.size.1));
        self.app.draw(&mut buffer);
        buffer
    }

    pub fn screen(&mut self) -> String {
        let buffer = self.buffer();
        let row = |cells: &[ratatui::buffer::Cell]| {
            let mut text = String::new();
            for (column, cell) in cells.iter().enumerate() {
                // A wide character covers the next cell.
                if column == 0 || cells[column - 1].symbol().width() < 2 {
                    text += cell.symbol();
                }
            }
            text.trim_end().to_owned()
        };
        buffer.content.chunks(usize::from(self.size.0).max(1)).map(row).collect::<Vec<_>>().join("\n")
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not on the screen:\n{screen}");
        self
    }

    #[track_caller]
    pub fn lacks(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is on the screen:\n{screen}");
        self
    }

    /// Compares the screen at this size with its snapshot, apart from measured times, hashes and the test's folder. The
    /// header has a test of its own, so that a new tab changes no snapshot.
    pub fn snapshot(&mut self, name: &str, size: (u16, u16)) -> &mut Self {
        let usual = std::mem::replace(&mut self.size, size);
        let mut screen = self.screen().split_once('\n').unwrap().1.to_owned();
        self.size = usual;
        for revision in self.app.board().history.iter() {
            screen = screen.replace(&format!(" {} ", &revision.id.short()[..4]), " #### ");
        }
        let folder = format!("{}[^│]*", regex::escape(&self.lab.root().to_string_lossy()));
        for (pattern, mask) in [(r"\b\d\.\d s\b", "#.# s"), (r"\b[0-9a-f]{7}\b", "#######"), (&folder, "FOLDER")] {
            let mask = |found: &regex::Captures| format!("{mask:<0$}", found[0].width());
            screen = regex::Regex::new(pattern).unwrap().replace_all(&screen, mask).into_owned();
        }
        insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, { insta::assert_snapshot!(name, screen) });
        self
    }
}

fn start(services: Services, settings: Settings, runtime: &Runtime) -> (App, Session, JobRunner) {
    let started = async { engine::start(services, settings.clone(), Policy::EXPLORER) };
    let session = runtime.block_on(started).unwrap();
    let saved = SavedState::load(session.archive.dir());
    let app = App::new(session.board.clone(), settings, saved, None, Timestamp::UNIX_EPOCH);
    let jobs = JobRunner::new(session.client.clone(), session.archive.clone());
    (app, session, jobs)
}

impl Drop for Desk {
    fn drop(&mut self) {
        self.quit();
    }
}
