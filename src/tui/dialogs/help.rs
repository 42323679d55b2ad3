//! The keys that apply where the focus is.

use super::reader::Reader;
use crate::tui::keymap::Scope;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{bold, left, plain, span};
use crate::tui::widgets::theme;

const LEGEND: [(&str, &str); 7] = [
    ("★", "A skill fired"),
    ("✓ ✗", "Passed, failed"),
    ("!", "An error; the run does not count"),
    ("· ∘", "Not run, queued"),
    ("?", "The judge has not been asked"),
    ("~0.50", "Stale: from before an edit"),
    ("━●━", "A Δ and its 95% interval, on a scale from −1 to +1"),
];

pub fn open(scopes: &[&'static Scope], state: &mut State) {
    let entry = |keys: &str, meaning: &str| {
        Block::line(plain(meaning)).led_by(span(left(plain(keys), 14).to_string(), theme::KEY))
    };
    let mut blocks = Vec::new();
    for scope in scopes {
        blocks.push(Block::line(bold(scope.title)));
        blocks.extend(
            scope.bindings.iter().map(|binding| entry(&binding.keys().collect::<Vec<_>>().join(" "), binding.help)),
        );
        blocks.push(Block::gap());
    }
    blocks.push(Block::line(bold("Marks")));
    blocks.extend(LEGEND.map(|(mark, meaning)| entry(mark, meaning)));
    state.open(Reader::new("Keys", Pager::new(blocks)));
}
