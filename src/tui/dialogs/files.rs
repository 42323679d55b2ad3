//! The files that a run left.

use anyhow::Context;

use super::reader::Reader;
use crate::engine::Archive;
use crate::model::evidence::{File, Files};
use crate::model::run::RunId;
use crate::os::files::size;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{dim, line, plain, span};
use crate::tui::widgets::theme;

pub fn open(run: RunId, state: &mut State) {
    let read =
        move |archive: &Archive| Ok(blocks(&archive.evidence(run).context("The stored run cannot be read")?.files));
    state.start_then(read, |blocks, state| state.open(Reader::new("The run's files", Pager::with_cursor(blocks))));
}

/// A fold for each file, those that the run made first.
fn blocks(files: &Files) -> Vec<Block> {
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
    if blocks.is_empty() {
        blocks.push(Block::line(dim("The run left no files.")));
    }
    blocks
}
