//! What tuning has found so far, as a text to read.

use crate::experiments::tune::Tuning;
use crate::tui::action::Landmark;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::styled;
use crate::view::{Styled, Tone};

/// `chosen` is the candidate that Enter would write.
pub fn of(tuning: &Tuning, chosen: Option<usize>) -> Vec<Block> {
    let candidate = |index| {
        let mut lines = tuning.candidate_lines(index);
        if chosen != Some(index) {
            return blocks(lines);
        }
        lines[0] = Styled::new(Tone::Bold, "▸ ").then(lines[0].clone());
        let mut blocks = blocks(lines);
        // Its end, so that all of it comes into view.
        let last = blocks.pop().map(|last| last.at(Landmark::Match));
        blocks.into_iter().chain(last).collect()
    };
    let answer = Vec::from_iter(tuning.outcome().map(|_| tuning.headline()));
    // From the winner on, so that a small screen shows what Enter would write.
    let (first, len) = (tuning.winner.unwrap_or_default(), tuning.candidates.len());
    let candidates = (first..len).chain(0..first).map(candidate);
    let opening = [answer, tuning.held_out_lines()].map(blocks);
    let sections = opening.into_iter().chain(candidates).chain([blocks(tuning.current_lines())]);
    let mut sections: Vec<_> = sections.filter(|section| !section.is_empty()).collect();
    if sections.is_empty() {
        return blocks(tuning.offer());
    }
    let notes = blocks(tuning.notes_lines());
    if !notes.is_empty() {
        sections.push(notes);
    }
    sections.join(&Block::gap())
}

fn blocks(lines: Vec<Styled>) -> Vec<Block> {
    lines.iter().map(|line| Block::line(styled(line))).collect()
}
