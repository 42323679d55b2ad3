//! How much room a skill's description takes in what the model is shown.

use super::state::State;
use super::widgets::text::{Line, dim, join, left, line, plain, span};
use super::widgets::{figures, theme};
use crate::model::listing::{self, DESCRIPTION_LIMIT, Listing};
use crate::model::plugin::Component;

pub const LABEL_WIDTH: usize = 12;
const METER_WIDTH: usize = 12;

/// How near the skill is to the cut of its description, and the whole listing to its budget.
pub fn meters(skill: &Component, state: &State) -> [Line; 2] {
    let meter = |name: &str, used: usize, limit: usize, excess: &str| {
        let figure = line([dim(format!(" {used}/{limit}")), span(if used > limit { excess } else { "" }, theme::BAD)]);
        join([left(plain(name), LABEL_WIDTH), figures::meter(used, limit, METER_WIDTH), figure])
    };
    let length = listing::Line::with(skill, skill.description.as_deref().unwrap_or_default()).length;
    let Listing { wanted, budget, .. } = listing_with(skill, state);
    [meter("characters", length, DESCRIPTION_LIMIT, " cut"), meter("listing", wanted, budget, " over")]
}

/// The listing with this version of one skill.
pub fn listing_with<'a>(skill: &'a Component, state: &'a State) -> Listing<'a> {
    let components = state.board.suite.plugins.iter().flat_map(|plugin| &plugin.components);
    let components = components.map(|other| if other.place.file == skill.place.file { skill } else { other });
    Listing::of(components, state.settings.model.as_deref().or(state.board.status.model.as_deref()))
}
