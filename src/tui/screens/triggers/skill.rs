//! How often one skill fires when it should and when it must not, and its line exactly as the model is shown it.

use ratatui::layout::Rect;

use super::Triggers;
use crate::engine::{FiringCount, SkillFiring};
use crate::model::arm::Arm;
use crate::model::listing;
use crate::model::plugin::Component;
use crate::tui::action::{Action, Pane, Tab};
use crate::tui::keymap::offer;
use crate::tui::meters::{listing_with, meters};
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, bold, dim, join, left, line, plain, span};
use crate::tui::widgets::theme;

const RATE_LABEL_WIDTH: usize = 23;

impl Triggers {
    pub(super) fn draw_skill(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let Some(skill) = self.skill(state) else {
            let inner = canvas.pane(Pane::Listing, area, plain("Skill"), Line::default());
            let advice = offer(Action::Show(Tab::Plugin), "shows what it holds");
            return canvas.paragraphs(inner, [dim("The plugin has no skill.").into(), advice]);
        };
        let skills = state.board.suite.skills().count();
        let others = if skills > 1 { format!("← skill {} of {skills} →", self.skill + 1) } else { String::new() };
        let inner =
            canvas.pane(Pane::Listing, area, span(format!("★ {}", skill.short_id()), theme::SKILL), dim(others));
        canvas.footnote(area, join([offer(Action::Describe, "edit description  "), offer(Action::Tune, "tune")]));
        self.skill_page.draw(canvas, inner, false);
    }

    pub(super) fn skill_blocks(&self, skill: &Component, state: &State) -> Vec<Block> {
        let mut blocks = Vec::new();
        for arm in self.prompts.totals.arms() {
            let SkillFiring { recall, false_fires } = self.prompts.totals.skill(&skill.id, arm);
            if *arm != Arm::With {
                blocks.push(Block::line(bold(arm.to_string())));
            }
            blocks.push(rate("fires when it should", recall, recall.fired == recall.runs));
            blocks.push(rate("fires when it must not", false_fires, false_fires.fired == 0));
        }
        blocks.extend(meters(skill, state).map(|meter| Block::summary(meter, Line::default())));
        blocks.push(Block::gap());
        let Some(entry) = listing::Line::of(skill) else {
            let why = "The model is not shown this skill: it has no description, or may not be invoked by the model.";
            blocks.push(Block::line(span(why, theme::WARN)));
            return blocks;
        };
        blocks.push(Block::line(match listing_with(skill, state).crowded_out.contains(&skill) {
            true => {
                line([plain(entry.label), span("  (crowded out of the listing: only the name is left)", theme::BAD)])
            }
            false => line([dim(format!("{}: ", entry.label)), plain(entry.text)]),
        }));
        blocks
    }
}

fn rate(name: &str, count: FiringCount, is_perfect: bool) -> Block {
    let figure = count.rate().map_or_else(
        || dim("–").into(),
        |rate| {
            let style = if is_perfect { theme::GOOD } else { theme::WARN };
            line([span(count.to_string(), style), dim(format!(" ({})", rate.interval()))])
        },
    );
    Block::line(join([left(plain(name), RATE_LABEL_WIDTH), figure]))
}
