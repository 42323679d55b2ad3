//! A command on a pseudo-terminal, read as a person would see it.

use std::io::{Read, Write};
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};
use skilldelta::os::lock;

use super::process::GRACE;
use super::{PATIENCE, poll};

/// What a terminal sends for the keys that are not text.
pub mod key {
    pub const ENTER: &str = "\r";
    pub const TAB: &str = "\t";
    pub const BACKSPACE: &str = "\x7f";
    /// Wait for its effect before the next key, or the two arrive as one Alt chord.
    pub const ESCAPE: &str = "\x1b";
    pub const UP: &str = "\x1b[A";
    pub const DOWN: &str = "\x1b[B";
    pub const RIGHT: &str = "\x1b[C";
    pub const LEFT: &str = "\x1b[D";

    pub fn ctrl(letter: char) -> String {
        char::from(letter as u8 & 0x1f).to_string()
    }
}

/// The command is stopped when this is dropped.
pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    display: Arc<Mutex<vt100::Parser>>,
    reader: JoinHandle<()>,
    modes_at_start: String,
}

impl Terminal {
    pub(super) fn open(command: &Command, columns: u16, rows: u16) -> Self {
        let mut program = CommandBuilder::new(command.get_program());
        program.args(command.get_args());
        program.cwd(command.get_current_dir().unwrap());
        program.env_clear();
        for (name, value) in command.get_envs() {
            program.env(name, value.unwrap());
        }
        let pair = native_pty_system().openpty(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        let modes_at_start = line_modes(&*pair.master);
        let child = pair.slave.spawn_command(program).unwrap();
        let display = Arc::new(Mutex::new(vt100::Parser::new(cells(rows), cells(columns), 0)));
        let (mut output, parser) = (pair.master.try_clone_reader().unwrap(), Arc::clone(&display));
        let reader = thread::spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            let mut unshown = Vec::new();
            while let Ok(count @ 1..) = output.read(&mut bytes) {
                unshown.extend_from_slice(&bytes[..count]);
                let whole = unfinished_frame(&unshown).unwrap_or(unshown.len());
                lock(&parser).process(unshown.drain(..whole).as_slice());
            }
            lock(&parser).process(&unshown);
        });
        Self { child, keyboard: pair.master.take_writer().unwrap(), pty: pair.master, display, reader, modes_at_start }
    }

    /// Types text, or one of [`key`].
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).and_then(|()| self.keyboard.flush()).unwrap();
        self
    }

    pub fn resize(&mut self, columns: u16, rows: u16) -> &mut Self {
        lock(&self.display).set_size(cells(rows), cells(columns));
        self.pty.resize(PtySize { rows, cols: columns, ..PtySize::default() }).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        let pid = Pid::from_raw(self.child.process_id().unwrap().cast_signed()).unwrap();
        kill_process(pid, signal).unwrap();
        self
    }

    /// The text on the screen, a line a row.
    pub fn screen(&self) -> String {
        let display = lock(&self.display);
        display.screen().rows(0, u16::MAX).collect::<Vec<_>>().join("\n")
    }

    /// Looks at the cells, with their colours.
    pub fn read<T>(&self, look: impl FnOnce(&vt100::Screen) -> T) -> T {
        look(lock(&self.display).screen())
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) -> &mut Self {
        self.wait_until(&format!("{text:?} shows"), |screen| screen.contains(text))
    }

    /// Waits for one row that holds all of `texts`.
    #[track_caller]
    pub fn wait_for_row(&mut self, texts: &[&str]) -> &mut Self {
        let holds_all = |row: &str| texts.iter().all(|text| row.contains(text));
        self.wait_until(&format!("a row shows {texts:?}"), |screen| screen.lines().any(holds_all))
    }

    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&str) -> bool) -> &mut Self {
        let held = poll(PATIENCE, || {
            let last_look = self.reader.is_finished();
            let holds = condition(&self.screen());
            (holds || last_look).then_some(holds)
        });
        assert!(held == Some(true), "gave up waiting until {what}:\n{}", self.screen());
        self
    }

    /// Waits until the command has ended and all its output is on the screen, and returns its exit code.
    #[track_caller]
    pub fn wait_for_exit(&mut self) -> i32 {
        let ended = poll(PATIENCE, || self.child.try_wait().unwrap().filter(|_| self.reader.is_finished()));
        let Some(status) = ended else { panic!("the command never ended:\n{}", self.screen()) };
        assert!(status.signal().is_none(), "{status}:\n{}", self.screen());
        status.exit_code().cast_signed()
    }

    /// What the command has changed and a shell would suffer from.
    pub fn disturbances(&self) -> Vec<&'static str> {
        let display = lock(&self.display);
        let screen = display.screen();
        let found = [
            ("alternate screen", screen.alternate_screen()),
            ("hidden cursor", screen.hide_cursor()),
            ("bracketed paste", screen.bracketed_paste()),
            ("mouse reports", screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None),
            ("raw mode", line_modes(&*self.pty) != self.modes_at_start),
        ];
        found.into_iter().filter_map(|(name, on)| on.then_some(name)).collect()
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        assert_eq!(self.disturbances(), [""; 0], "the terminal was not restored");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if let Ok(None) = self.child.try_wait() {
                self.signal(signal);
                poll(GRACE, || self.child.try_wait().ok().flatten());
            }
        }
    }
}

fn line_modes(pty: &dyn MasterPty) -> String {
    format!("{:?}", pty.get_termios().map(|modes| (modes.input_flags, modes.output_flags, modes.local_flags)))
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).unwrap()
}

/// Where a synchronized update begins that has not ended. Real terminals hold it back too, so no half frame is seen.
fn unfinished_frame(output: &[u8]) -> Option<usize> {
    let last = |mark: &[u8]| output.windows(mark.len()).rposition(|window| window == mark);
    last(b"\x1b[?2026h").filter(|begin| last(b"\x1b[?2026l") < Some(*begin))
}
