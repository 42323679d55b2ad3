//! Finds the earlier version that a report is compared with, and the runs that are known of it. It spends nothing.

use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::branch::Branch;
use super::change::Before;
use crate::engine::{Batch, Board, Client, Row, Subset};
use crate::model::arm::{Arm, Version};
use crate::model::run::Purpose;
use crate::model::settings::Settings;

/// What a report needs besides the board, to say what changed.
#[derive(Clone, Debug, Default)]
pub struct ChangeBasis {
    pub(super) before: Option<Before>,
    pub(super) branch: Option<Branch>,
}

impl ChangeBasis {
    /// With the git or revision arm if there is one, and otherwise with where the branch began.
    pub async fn gather(board: &Board, settings: &Settings, client: &Client) -> Self {
        let is_earlier_version = |arm: &&Arm| {
            matches!(arm.version, Version::GitRef(_) | Version::Revision(_)) && **arm == Arm::at(arm.version.clone())
        };
        let chosen = settings.comparisons.iter().find(is_earlier_version);
        let commit = match chosen.map(|arm| &arm.version) {
            Some(Version::GitRef(name)) => board.status.commits.get(name).cloned(),
            _ => None,
        };
        let suite = board.suite.clone();
        let branch = spawn_blocking(move || Branch::read(&suite, commit.as_deref())).await.unwrap_or_default();
        let before = match (chosen, &branch) {
            (Some(arm), _) => Some(Before { arm: arm.clone(), rows: board.rows.clone() }),
            (None, Some(branch)) if branch.has_changes() => {
                let arm = Arm::at(Version::GitRef(branch.base_commit.clone()));
                Some(Before { rows: stored_rows(&arm, client).await, arm })
            }
            (None, _) => None,
        };
        Self { before, branch }
    }
}

async fn stored_rows(arm: &Arm, client: &Client) -> Vec<Arc<Row>> {
    let preview = |purpose| client.preview(Batch { arms: Subset::only([arm.clone()]), purpose, ..Batch::default() });
    let (probed, scored) = tokio::join!(preview(Purpose::Probe), preview(Purpose::Score));
    [probed.rows, scored.rows].concat()
}
