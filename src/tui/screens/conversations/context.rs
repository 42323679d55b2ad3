//! A turn among those around it.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::conversations::{FoundTurn, PastConversation, PastTurn, ReplyPart, UserConversations};
use crate::engine::Archive;
use crate::model::text::one_line;
use crate::os::scrub::Scrubber;
use crate::tui::action::Landmark;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{dim, span};
use crate::tui::widgets::theme;

const EARLIER_TURNS: usize = 5;
const LATER_TURNS: usize = 2;
const TOOL_CALL_CHARS: usize = 120;

#[derive(Clone)]
pub struct TurnContext {
    pub found: Arc<FoundTurn>,
    pub user: Arc<UserConversations>,
}

impl PartialEq for TurnContext {
    fn eq(&self, other: &Self) -> bool {
        self.found == other.found
    }
}

impl TurnContext {
    pub fn page(&self, _: &Archive) -> Vec<Block> {
        self.read().unwrap_or_else(|error| Block::text(&format!("{error:#}"), theme::BAD))
    }

    fn read(&self) -> Result<Vec<Block>> {
        let conversation = PastConversation::read(Path::new(&*self.found.file))?;
        let turn = conversation.turn(self.found.turn)?;
        let scrubber = &self.user.scrubber;
        let earlier = conversation.earlier_turns(turn);

        let mut blocks = Block::text(&scrubber.text(&self.found.file), theme::DIM);
        for earlier in &earlier[earlier.len().saturating_sub(EARLIER_TURNS)..] {
            blocks.push(Block::gap());
            blocks.extend(turn_blocks(earlier, scrubber));
        }
        blocks.push(Block::gap());
        blocks.push(Block::line(span("This turn", theme::KEY)).at(Landmark::Match));
        blocks.extend(turn_blocks(turn, scrubber));
        for later in conversation.after(self.found.turn - 1).take(LATER_TURNS) {
            blocks.push(Block::gap());
            blocks.extend(turn_blocks(later, scrubber));
        }
        Ok(blocks)
    }
}

fn turn_blocks(turn: &PastTurn, scrubber: &Scrubber) -> Vec<Block> {
    let mut blocks = Block::bullet(span("> ", theme::ACCENT), &scrubber.text(&turn.prompt), theme::BOLD);
    blocks.extend(turn.fired.iter().map(|skill| Block::line(span(format!("Skill {skill}"), theme::SKILL))));
    for part in &turn.reply {
        match part {
            ReplyPart::Text(text) => blocks.extend(Block::markdown(&scrubber.text(text))),
            ReplyPart::ToolCall { name, input, .. } => {
                blocks.push(Block::line(dim(one_line(&format!("{name} {}", scrubber.json(input)), TOOL_CALL_CHARS))));
            }
        }
    }
    blocks
}
