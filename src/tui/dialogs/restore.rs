//! Names each file that restoring a revision would change, and asks.

use std::sync::Arc;

use super::ask::Ask;
use crate::engine::Command;
use crate::model::digest::Digest;
use crate::model::text::counted;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::span;
use crate::tui::widgets::theme;
use crate::workspace::{FileAction, RestorePlan};

pub fn ask(revision: Digest, plan: Arc<RestorePlan>, state: &mut State) {
    let count = plan.changes().count();
    if count == 0 {
        return state.say("Nothing to restore: the plugin's files are as they were then.");
    }
    let present = state.board.status.revision.short();
    let intro = format!("This changes {}. To undo it, restore {present}.", counted(count, "file"));
    let mut text = Block::text(&intro, theme::PLAIN);
    for change in plan.changes() {
        let verb = match change.action {
            FileAction::Delete => span("delete     ", theme::BAD),
            FileAction::Overwrite => span("overwrite  ", theme::WARN),
            FileAction::Create => span("create     ", theme::GOOD),
        };
        let name = change.file.strip_prefix(&state.board.suite.root).unwrap_or(change.file).display();
        let warning = if change.can_be_undone { "" } else { " (cannot be undone: the history has no copy)" };
        text.extend(Block::bullet(verb, &format!("{name}{warning}"), theme::PLAIN));
    }
    let title = format!("Restore {}?", revision.short());
    state.open(Ask::new(title, text, ["restore", "change nothing"], |answer, state| {
        if answer == Some(true) {
            state.send(Command::Restore(plan));
        }
    }));
}
