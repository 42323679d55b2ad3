//! One skill's recall and false fires, and its line exactly as the model is shown it.

use ratatui::layout::Rect;

use super::Triggers;
use crate::engine::{FiringCount, SkillFiring};
use crate::model::arm::Arm;
use crate::model::plugin::Component;
use crate::tui::action::{Action, Pane, Tab};
use crate::tui::keymap::offer;
use crate::tui::meters::{LABEL_WIDTH, listing_of, meters};
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, bold, dim, join, left, line, plain, span};
use crate::tui::widgets::theme;

impl Triggers {
    pub(super) fn draw_listing(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let Some(skill) = self.skill(state) else {
            let inner = canvas.pane(Pane::Listing, area, plain("Skill"), Line::default());
            let advice = offer(Action::Show(Tab::Plugin), "shows what it holds");
            return canvas.paragraphs(inner, [dim("The plugin has no skill.").into(), advice]);
        };
        let skills = state.board.suite.skills().count();
        let others = if skills > 1 { format!("← {}/{skills} →", self.skill + 1) } else { String::new() };
        let inner =
            canvas.pane(Pane::Listing, area, span(format!("★ {}", skill.short_id()), theme::SKILL), dim(others));
        canvas.footnote(area, join([offer(Action::Describe, "edit description  "), offer(Action::Tune, "tune")]));
        self.listing.draw(canvas, inner, false);
    }
}

pub fn blocks(skill: &Component, state: &State) -> Vec<Block> {
    let mut blocks = Vec::new();
    for arm in super::grid::arms(&state.board.rows) {
        let SkillFiring { recall, false_fires } = SkillFiring::of(&skill.id, &arm, state.board.rows());
        blocks.extend((arm != Arm::With).then(|| Block::line(bold(arm.to_string()))));
        blocks.push(rate("recall", recall, recall.fired == recall.runs));
        blocks.push(rate("false fires", false_fires, false_fires.fired == 0));
    }
    blocks.extend(meters(skill, state).map(|meter| Block::summary(meter, Line::default())));
    blocks.push(Block::gap());
    let Some(entry) = listing_of(skill, &Arm::With, state).line(&skill.id).cloned() else {
        let why = "The model is not shown this skill: it has no description, or may not be invoked by the model.";
        blocks.push(Block::line(span(why, theme::WARN)));
        return blocks;
    };
    blocks.push(Block::line(match entry.crowded_out {
        true => line([plain(entry.label), span("  (crowded out of the listing: only the name is left)", theme::BAD)]),
        false => line([dim(format!("{}: ", entry.label)), plain(entry.text)]),
    }));
    blocks
}

fn rate(name: &str, count: FiringCount, is_perfect: bool) -> Block {
    let figure = count.rate().map_or_else(
        || dim("–").into(),
        |rate| {
            let style = if is_perfect { theme::GOOD } else { theme::WARN };
            line([span(format!("{}/{}", count.fired, count.runs), style), dim(format!(" ({})", rate.interval()))])
        },
    );
    Block::line(join([left(plain(name), LABEL_WIDTH), figure]))
}
