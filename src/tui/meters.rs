//! How much room a skill's description takes in what the model is shown.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::state::State;
use super::widgets::text::{Line, dim, join, left, line, plain, span};
use super::widgets::{figures, theme};
use crate::model::arm::Arm;
use crate::model::identity::Login;
use crate::model::listing::{DESCRIPTION_LIMIT, Listing, ListingLine};
use crate::model::plugin::Component;
use crate::model::suite::Suite;

const LABEL_WIDTH: usize = 12;
const METER_WIDTH: usize = 8;

/// How near the skill's description is to being cut.
pub fn description(skill: &Component) -> Line {
    let own = ListingLine::with(skill, skill.description.as_deref().unwrap_or_default());
    meter("description", own.length, DESCRIPTION_LIMIT, if own.is_cut() { ", cut" } else { "" })
}

/// How near the list of all skills is to its budget.
pub fn listing(listing: &Listing) -> Line {
    let is_full = listing.crowded_out().next().is_some();
    meter("skill list", listing.size, listing.budget, if is_full { ", full" } else { "" })
}

fn meter(name: &str, used: usize, limit: usize, excess: &str) -> Line {
    let figure = line([dim(format!(" {used}/{limit} chars")), span(excess, theme::BAD)]);
    join([left(plain(name), LABEL_WIDTH), figures::meter(used, limit, METER_WIDTH), figure])
}

/// Finding an arm's listings goes over every row, so they are kept until something changes that they depend on.
#[derive(Default)]
pub struct ListingCache {
    suite: Arc<Suite>,
    basis: ListingBasis,
    by_arm: BTreeMap<Arm, Vec<Listing>>,
}

#[derive(Default, PartialEq)]
struct ListingBasis {
    chosen_model: Option<String>,
    reported_model: Option<String>,
    login: Login,
    rows: usize,
    is_planned: bool,
}

impl ListingCache {
    /// The fullest listing in which an arm has the skill. With no prompt for it yet, the one that a first would get.
    pub fn listing(&mut self, skill: &Component, arm: &Arm, state: &State) -> Listing {
        let board = &state.board;
        let basis = ListingBasis {
            chosen_model: state.settings.model.clone(),
            reported_model: board.status.model.clone(),
            login: board.login(),
            rows: board.rows.len(),
            is_planned: board.rows().any(|row| !row.cells.is_empty()),
        };
        if !Arc::ptr_eq(&self.suite, &board.suite) || basis != self.basis {
            *self = Self { suite: board.suite.clone(), basis, by_arm: BTreeMap::new() };
        }
        let listings = self.by_arm.entry(arm.clone()).or_insert_with(|| board.listings(board.rows(), arm));
        if let Some(listing) = listings.iter().find(|listing| listing.line(&skill.id).is_some()) {
            return listing.clone();
        }
        let own = board.suite.plugins_in_view().filter(|plugin| plugin.skills().any(|each| each.id == skill.id));
        let ids = board.suite.loaded_with(&own.cloned().collect::<Vec<_>>());
        let model = state.settings.model.as_deref().or(board.status.model.as_deref());
        Listing::of(ids.iter().filter_map(|id| board.suite.plugin(id)).map(AsRef::as_ref), model, board.login())
    }
}
