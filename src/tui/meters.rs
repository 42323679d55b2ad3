//! How much room a skill's description takes in what the model is shown.

use super::state::State;
use super::widgets::text::{Line, dim, join, left, line, plain, span};
use super::widgets::{figures, theme};
use crate::model::arm::Arm;
use crate::model::listing::{DESCRIPTION_LIMIT, Listing, ListingLine};
use crate::model::plugin::Component;

pub const LABEL_WIDTH: usize = 12;
const METER_WIDTH: usize = 12;

/// How near the skill is to the cut of its description, and the whole listing to its budget.
pub fn meters(skill: &Component, state: &State) -> [Line; 2] {
    let meter = |name: &str, used: usize, limit: usize, excess: String| {
        let figure = line([dim(format!(" {used}/{limit}")), span(excess, theme::BAD)]);
        join([left(plain(name), LABEL_WIDTH), figures::meter(used, limit, METER_WIDTH), figure])
    };
    let own = ListingLine::with(skill, skill.description.as_deref().unwrap_or_default());
    let cut = if own.is_cut() { " cut".to_owned() } else { String::new() };

    let mut listing = listing_of(skill, &Arm::With, state);
    if state.board.suite.skills().all(|saved| saved != skill) {
        listing = listing.with_skill(skill);
    }
    let over = match listing.crowded_out().count() {
        0 => String::new(),
        count => format!(" {count} by name only"),
    };
    [meter("characters", own.length, DESCRIPTION_LIMIT, cut), meter("listing", listing.size, listing.budget, over)]
}

/// The fullest listing in which an arm has the skill. With no prompt for it yet, the one that a first prompt would get.
pub fn listing_of(skill: &Component, arm: &Arm, state: &State) -> Listing {
    let board = &state.board;
    let mut listings = board.listings(board.rows(), arm).into_iter();
    listings.find(|listing| listing.line(&skill.id).is_some()).unwrap_or_else(|| {
        let own = board.suite.plugins_in_view().filter(|plugin| plugin.skills().any(|each| each.id == skill.id));
        let ids = board.suite.loaded_with(&own.cloned().collect::<Vec<_>>());
        let model = state.settings.model.as_deref().or(board.status.model.as_deref());
        Listing::of(ids.iter().filter_map(|id| board.suite.plugin(id)).map(AsRef::as_ref), model, board.login())
    })
}
