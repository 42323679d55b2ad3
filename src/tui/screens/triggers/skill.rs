//! How often one skill fires when it should and when it must not, and its line exactly as the model is shown it.

use ratatui::layout::Rect;

use super::TriggersScreen;
use crate::engine::{FiringCount, SkillFiring};
use crate::model::listing::{Listing, USAGE_NOTE};
use crate::model::plugin::Component;
use crate::model::text::counted;
use crate::tui::action::{Action, Pane, Tab};
use crate::tui::keymap::offer;
use crate::tui::meters;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, bold, dim, join, left, line, plain, span};
use crate::tui::widgets::theme;

const RATE_LABEL_WIDTH: usize = 23;

impl TriggersScreen {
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

    pub(super) fn skill_blocks(&mut self, skill: &Component, state: &State) -> Vec<Block> {
        let mut blocks = Vec::new();
        let in_view = self.listings.listing(skill, &self.probe.arm, state);
        let is_compared = self.prompts.totals.arms().count() > 1;
        for arm in self.prompts.totals.arms() {
            let SkillFiring { recall, false_fires } = self.prompts.totals.skill(&skill.id, arm);
            if is_compared {
                blocks.push(Block::line(bold(arm.to_string())));
            }
            blocks.push(rate("fires when it should", recall, recall.fired == recall.runs));
            blocks.push(rate("fires when it must not", false_fires, false_fires.fired == 0));
            if is_compared {
                blocks.extend(listing_blocks(&self.listings.listing(skill, arm, state)));
            }
        }
        if !is_compared {
            blocks.extend(listing_blocks(&in_view));
        }
        blocks.push(Block::summary(meters::description(skill), Line::default()));
        blocks.push(Block::gap());
        blocks.push(Block::line(own_line(skill, &in_view)));
        blocks.extend(crowded_out(&in_view));
        blocks
    }
}

fn listing_blocks(listing: &Listing) -> Vec<Block> {
    let mut blocks = vec![Block::summary(meters::listing(listing), Line::default())];
    let lost = listing.crowded_out().count();
    if lost > 0 {
        blocks.push(Block::line(span(format!("{} shown by name only", counted(lost, "skill")), theme::BAD)));
    }
    if listing.depends_on_usage() {
        blocks.push(Block::line(dim(USAGE_NOTE)));
    }
    blocks
}

/// As the model is shown it.
fn own_line(skill: &Component, listing: &Listing) -> Line {
    match listing.line(&skill.id) {
        Some(own) if own.crowded_out => {
            line([plain(&own.label), span("  The list has no room left for its description.", theme::BAD)])
        }
        Some(own) => line([dim(format!("{}: ", own.label)), plain(&own.text)]),
        None => {
            let why = "The model is not shown this skill: it has no description, or may not be invoked by the model.";
            span(why, theme::WARN).into()
        }
    }
}

fn crowded_out(listing: &Listing) -> Vec<Block> {
    let ids: Vec<&str> = listing.crowded_out().map(|line| line.id.as_str()).collect();
    if ids.is_empty() {
        return Vec::new();
    }
    let mut blocks = vec![Block::gap(), Block::line(bold("Shown by name only, for lack of room"))];
    blocks.extend(Block::text(&ids.join(", "), theme::PLAIN));
    blocks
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
