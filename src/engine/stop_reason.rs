//! Why a batch ended with work left.

use jiff::Timestamp;

use crate::model::identity::SetupError;
use crate::model::run::Loss;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum StopReason {
    #[error("stopped")]
    Stopped,
    #[error("the budget has no room for another run")]
    Budget,
    #[error("{0} is not trusted; answer the question in a terminal, or pass --trust-plugin")]
    Untrusted(String),
    #[error("the login was refused ({0}); check the key, or run `claude auth login`")]
    Auth(String),
    /// The provider refuses the account.
    #[error("{0}")]
    Refused(String),
    #[error(
        "the plan's allowance is used up, and further runs are billed as extra usage; pass --allow-overage to go on"
    )]
    Overage,
    #[error("the plan's usage limit is reached{}", .0.map(resets).unwrap_or_default())]
    UsageLimit(Option<Timestamp>),
    /// The CLI is refused by its surroundings, or the plugin cannot be staged.
    #[error("{0}")]
    Unusable(String),
    #[error("{0}")]
    Setup(SetupError),
    #[error("{0}; free some space, or choose another folder with --store")]
    StoreFailed(String),
    /// An experiment's arms, or code that runs read where it lies.
    #[error("the files changed meanwhile")]
    Outdated,
}

impl StopReason {
    /// Runs under way are left to end by themselves: they are paid for, and the budget stops them where it has to.
    pub(super) fn lets_runs_end(&self) -> bool {
        matches!(self, Self::Budget | Self::StoreFailed(_))
    }

    /// For a loss that every further call would meet too.
    pub fn after(loss: &Loss) -> Option<Self> {
        match loss {
            Loss::Auth(why) => Some(Self::Auth(why.clone())),
            Loss::Refused(why) => Some(Self::Refused(why.clone())),
            Loss::Overage => Some(Self::Overage),
            Loss::UsageLimit { resets } => Some(Self::UsageLimit(*resets)),
            Loss::Blocked(why) => Some(Self::Unusable(why.clone())),
            Loss::Budget => Some(Self::Budget),
            Loss::Setup(_)
            | Loss::Api(_)
            | Loss::Throttled(_)
            | Loss::ModelChanged { .. }
            | Loss::Crash(_)
            | Loss::Interrupted => None,
        }
    }
}

fn resets(at: Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("; it resets %a %H:%M %Z").to_string()
}
