//! A long text over the screen: the help, recent messages, or the files that a run left.

use ratatui::layout::Rect;

use super::Overlay;
use crate::model::evidence::{File, Files};
use crate::os::files::size;
use crate::tui::keymap::{self, Scope};
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{bold, dim, left, line, plain, span};
use crate::tui::widgets::{figures, theme};

const WIDTH: u16 = 100;
const LEGEND: [(&str, &str); 7] = [
    ("★", "A skill fired"),
    ("✓ ✗", "Passed, failed"),
    ("!", "An error; the run does not count"),
    ("· ∘", "Not run, queued"),
    ("?", "The judge has not been asked"),
    ("~0.50", "Stale: from before an edit"),
    ("━●━", "A Δ and its 95% interval, on a scale from −1 to +1"),
];

pub struct Reader {
    title: &'static str,
    pub pager: Pager,
}

impl Reader {
    /// The keys that run and edit come first, then the others that apply where the focus is.
    pub fn help(state: &State) -> Overlay {
        let mut here = keymap::scopes(state.focus);
        here.sort_by_key(|scope| ![&keymap::RUNNING, &keymap::EDITING].contains(scope));
        let elsewhere = keymap::SCOPES.iter().filter(|scope| !here.contains(scope));
        let entry = |keys: &str, meaning: &str| {
            Block::line(plain(meaning)).led_by(span(left(plain(keys), 14).to_string(), theme::KEY))
        };
        let section = |scope: &&Scope| {
            let entries = scope.bindings.iter().map(|binding| entry(&binding.keys.join(" "), binding.help));
            [Block::line(bold(scope.title))].into_iter().chain(entries).chain([Block::gap()]).collect::<Vec<_>>()
        };
        let mut blocks: Vec<_> = here.iter().flat_map(section).collect();
        blocks.push(Block::line(bold("Marks")));
        blocks.extend(LEGEND.map(|(mark, meaning)| entry(mark, meaning)));
        blocks.push(Block::gap());
        blocks.extend(elsewhere.flat_map(section));
        Overlay::Reader(Self { title: "Keys", pager: Pager::new(blocks) })
    }

    pub fn messages(state: &State) -> Overlay {
        let mut blocks = Vec::new();
        for message in &state.messages {
            blocks.extend(Block::bullet(
                dim(format!("{:<12}", figures::age(message.at, state.now))),
                &message.text,
                message.style,
            ));
        }
        blocks.extend(blocks.is_empty().then(|| Block::line(dim("No messages yet."))));
        Overlay::Reader(Self { title: "Messages", pager: Pager::new(blocks) })
    }

    pub fn files(blocks: Vec<Block>) -> Overlay {
        Overlay::Reader(Self { title: "The run's files", pager: Pager::with_cursor(blocks) })
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.pager.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let inner = canvas.dialog(area, WIDTH, height, self.title);
        self.pager.draw(canvas, inner, true);
    }
}

/// A fold for each file, those that the run made first.
pub fn file_blocks(files: &Files) -> Vec<Block> {
    let created: std::collections::HashSet<_> = files.created.iter().collect();
    let (new, old): (Vec<_>, Vec<_>) = files.entries.iter().partition(|(path, _)| created.contains(path));
    let mut blocks = Vec::new();
    for (path, file) in new.into_iter().chain(old) {
        let name = line([plain(path), span(if created.contains(path) { " new" } else { "" }, theme::GOOD)]);
        let (note, text) = match file {
            File::Contents(bytes) => match std::str::from_utf8(bytes) {
                Ok(text) => (size(bytes.len() as u64), Some(text)),
                Err(_) => (format!("not text, {}", size(bytes.len() as u64)), None),
            },
            File::Link(target) => (format!("→ {target}"), None),
            File::Unreadable(why) => (why.clone(), None),
            File::NotKept => ("not kept".to_owned(), None),
        };
        let head = Block::summary(name, dim(note));
        match text {
            Some(text) => blocks.extend(head.over(Block::text(text, theme::ACCENT))),
            None => blocks.push(head),
        }
    }
    blocks.extend(blocks.is_empty().then(|| Block::line(dim("The run left no files."))));
    blocks
}
