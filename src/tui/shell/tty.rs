//! The terminal, for as long as the explorer has it. Dropping a [`Tty`] leaves it as the shell expects it.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::clipboard::CopyToClipboard;
use crossterm::cursor::{Hide, Show};
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste, EnableFocusChange,
    EnableMouseCapture, Event, EventStream,
};
use crossterm::style::Colored;
use crossterm::terminal::{
    BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen,
    disable_raw_mode, enable_raw_mode,
};
use crossterm::{execute, queue};
use futures_util::StreamExt;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use tokio::sync::Notify;

use crate::tui::app::App;

/// The panic hook runs on any thread, and cannot reach the `Tty`.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);
static PANIC: Notify = Notify::const_new();

pub struct Tty {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    events: EventStream,
}

impl Tty {
    pub fn take(mouse: bool) -> io::Result<Self> {
        let terminal = Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(1 << 16, io::stdout())))?;
        enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        let tty = Self { terminal, events: EventStream::new() };
        execute!(
            io::stdout(),
            EnterAlternateScreen,
            Clear(ClearType::All),
            Hide,
            EnableBracketedPaste,
            EnableFocusChange
        )?;
        if mouse {
            execute!(io::stdout(), EnableMouseCapture)?;
        }
        Ok(tty)
    }

    pub async fn event(&mut self) -> io::Result<Event> {
        self.events.next().await.unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()))
    }

    /// Not by `Terminal::draw`, which takes charge of the cursor and then panics when dropped after a hang-up.
    pub fn draw(&mut self, app: &mut App) -> io::Result<()> {
        // A panic on another thread waits for this frame, and no later frame covers its message.
        let _alone = io::stdout().lock();
        if !IS_TAKEN.load(Ordering::SeqCst) {
            return Ok(());
        }
        queue!(self.terminal.backend_mut(), BeginSynchronizedUpdate)?;
        self.terminal.autoresize()?;
        let buffer = self.terminal.current_buffer_mut();
        app.draw(buffer);
        // Under NO_COLOR crossterm writes a colour as a reset, which would take bold and reverse with it.
        if Colored::ansi_color_disabled_memoized() {
            buffer.content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
        }
        self.terminal.flush()?;
        self.terminal.swap_buffers();
        execute!(self.terminal.backend_mut(), EndSynchronizedUpdate)
    }

    pub fn copy(&mut self, text: &str) -> io::Result<()> {
        execute!(self.terminal.backend_mut(), CopyToClipboard::to_clipboard_from(text))
    }

    pub fn ring(&mut self) -> io::Result<()> {
        let output = self.terminal.backend_mut();
        output.write_all(b"\x07").and_then(|()| output.flush())
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        restore();
    }
}

/// Errors are ignored: they mean that the terminal is gone.
fn restore() {
    let _alone = io::stdout().lock();
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let modes = (DisableMouseCapture, DisableFocusChange, DisableBracketedPaste);
        execute!(io::stdout(), EndSynchronizedUpdate, modes.0, modes.1, modes.2, LeaveAlternateScreen, Show).ok();
        disable_raw_mode().ok();
    }
}

/// A panic's message would be lost on the alternate screen.
pub fn restore_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report(panic);
        PANIC.notify_one();
    }));
}

/// Resolves once some other task has panicked, and the terminal is no longer ours to draw on.
pub async fn panicked() {
    PANIC.notified().await;
}
