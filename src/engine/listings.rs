//! The skill listing that a cell's runs are sent.

use std::collections::HashSet;
use std::sync::Arc;

use super::board::Board;
use super::results::{Cell, Row};
use crate::model::arm::Arm;
use crate::model::identity::Login;
use crate::model::listing::Listing;

impl Board {
    pub fn listing(&self, cell: &Cell) -> Listing {
        Listing::of(cell.loaded.plugins().iter().map(Arc::as_ref), self.model_of(cell), self.login())
    }

    /// Each different listing that these rows have in an arm. The one with the least room to spare is first.
    pub fn listings<'a>(&self, rows: impl IntoIterator<Item = &'a Row>, arm: &Arm) -> Vec<Listing> {
        let mut seen = HashSet::new();
        let mut listings = Vec::new();
        for cell in rows.into_iter().filter_map(|row| row.cells.iter().rfind(|cell| cell.arm == *arm)) {
            let plugins: Vec<_> = cell.loaded.plugins().iter().map(Arc::as_ptr).collect();
            if seen.insert((plugins, self.model_of(cell))) {
                listings.push(self.listing(cell));
            }
        }
        listings.sort_by_key(|listing| listing.budget as i64 - listing.wanted as i64);
        listings
    }

    pub fn login(&self) -> Login {
        match &self.identity {
            Some(Ok(identity)) => identity.login,
            _ => Login::default(),
        }
    }

    /// Only a run can tell which model an alias, or the default, stands for.
    fn model_of<'a>(&'a self, cell: &'a Cell) -> Option<&'a str> {
        let reported = cell.runs().find_map(|run| run.record.model.as_deref());
        reported.or(cell.model.as_deref()).or(self.status.model.as_deref())
    }
}
