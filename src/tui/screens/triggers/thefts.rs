//! Who takes whose prompts, the worst first.

use ratatui::layout::Rect;

use super::TriggersScreen;
use crate::model::arm::Arm;
use crate::model::text::counted;
use crate::tui::action::{Action, Pane};
use crate::tui::keymap::offer;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::text::{dim, line, plain, span, spread, titled};
use crate::view::triggers::RankedTheft;

impl TriggersScreen {
    pub(super) fn theft(&self) -> Option<&RankedTheft> {
        self.prompts.thefts.get(self.theft_cursor.index)
    }

    /// With its frame. It takes no room while it is empty, unless it has the focus.
    pub(super) fn thefts_height(&self, is_focused: bool, at_most: u16) -> u16 {
        match self.prompts.thefts.len() {
            0 if !is_focused => 0,
            count => cells(count).min(at_most).max(1) + 2,
        }
    }

    pub(super) fn draw_thefts(&mut self, canvas: &mut Canvas, area: Rect) {
        let thefts = &self.prompts.thefts;
        let is_focused = canvas.is_focused(Pane::Thefts);
        let title = titled("Thefts", thefts.len());
        let inner = canvas.pane(Pane::Thefts, area, title, dim("the skill that fired → the one that should have"));
        if thefts.is_empty() {
            return canvas.paragraphs(inner, [dim("In the runs so far, no skill took another's prompt.").into()]);
        }
        let key = if is_focused { Action::Open } else { Action::Thefts };
        canvas.footnote(area, offer(key, if is_focused { "compares the two" } else { "looks closer" }));
        let width = usize::from(inner.width).saturating_sub(2);
        canvas.list(inner, &mut self.theft_cursor, thefts.len(), is_focused, |index, style| {
            let RankedTheft { theft, arm, runs, prompts } = &thefts[index];
            let arm = if *arm == Arm::WITH { String::new() } else { format!(", {arm}") };
            let count =
                line([plain(counted(*runs, "run")), dim(format!(" on {}{arm}", counted(prompts.len(), "prompt")))]);
            spread(span(format!("{} → {}", theft.thief, theft.victim), style), count, width)
        });
    }
}
