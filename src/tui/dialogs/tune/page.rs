//! What tuning has found so far, as a text to read.

use crate::tui::action::Landmark;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{blank, line, span};
use crate::tui::widgets::theme;
use crate::tune::{Paragraph, Tone, Tuning};

/// `chosen` is the candidate that Enter would write.
pub fn of(tuning: &Tuning, chosen: Option<usize>) -> Vec<Block> {
    let candidate = |index| {
        let mut account = tuning.candidate_account(index);
        if chosen != Some(index) {
            return blocks(account);
        }
        account[0].pieces.insert(0, (Tone::Strong, "▸ ".to_owned()));
        let mut blocks = blocks(account);
        // Its end, so that all of it comes into view.
        let last = blocks.pop().map(|last| last.at(Landmark::Match));
        blocks.into_iter().chain(last).collect()
    };
    let answer = Vec::from_iter(tuning.outcome().map(|_| tuning.headline()));
    // From the winner on, so that a small screen shows what Enter would write.
    let (first, len) = (tuning.winner.unwrap_or_default(), tuning.candidates.len());
    let candidates = (first..len).chain(0..first).map(candidate);
    let opening = [answer, tuning.held_out_account()].map(blocks);
    let sections = opening.into_iter().chain(candidates).chain([blocks(tuning.current_account())]);
    let mut sections: Vec<_> = sections.filter(|section| !section.is_empty()).collect();
    if sections.is_empty() {
        return blocks(tuning.offer());
    }
    let notes = blocks(tuning.notes_account());
    if !notes.is_empty() {
        sections.push(notes);
    }
    sections.join(&Block::gap())
}

fn blocks(paragraphs: Vec<Paragraph>) -> Vec<Block> {
    let style = |tone| match tone {
        Tone::Plain => theme::PLAIN,
        Tone::Dim => theme::DIM,
        Tone::Strong => theme::BOLD,
        Tone::Good => theme::GOOD,
        Tone::Bad => theme::BAD,
        Tone::Warning => theme::WARN,
        Tone::Added => theme::ADDED,
        Tone::Removed => theme::REMOVED,
    };
    let block = |Paragraph { is_indented, pieces }| {
        let text = line(pieces.into_iter().map(|(tone, text)| span(text, style(tone))));
        Block::line(text).led_by(blank(if is_indented { 2 } else { 0 }))
    };
    paragraphs.into_iter().map(block).collect()
}
