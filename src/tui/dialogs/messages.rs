//! Recent messages, in full.

use super::reader::Reader;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::figures;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::dim;

pub fn open(state: &mut State) {
    let mut blocks = Vec::new();
    for message in &state.messages {
        let age = dim(format!("{:<12}", figures::age(message.at, state.now)));
        blocks.extend(Block::bullet(age, &message.text, message.style));
    }
    if blocks.is_empty() {
        blocks.push(Block::line(dim("No messages yet.")));
    }
    state.open(Reader::new("Messages", Pager::new(blocks)));
}
