//! The user's own Claude Code conversations, as a source of cases. They are only ever read, and only when asked.
//!
//! `line` knows the files' format, and `read` joins lines into turns. `search` goes through many files for the turns
//! that `signals` finds worth a look, and `to_case` makes a case of one.

mod line;
mod read;
mod resemblance;
mod reviewed;
mod search;
mod signals;
mod to_case;

use std::io;
use std::path::PathBuf;

pub use read::{PastConversation, PastTurn, ReplyPart, SkippedLines, find_listing};
pub use reviewed::ReviewedTurns;
pub use search::{ConversationScope, ConversationSearch, FoundTurn, SearchResults, SkillCounts};
pub use signals::TurnSignal;
pub use to_case::{KeptContext, said_in};

use crate::os::dirs;
use crate::os::scrub::Scrubber;

/// Where one user's conversations lie, and what must not leave them.
#[derive(Clone, Debug)]
pub struct UserConversations {
    /// Holds a folder of conversations for each project.
    pub projects: PathBuf,
    pub reviewed: ReviewedTurns,
    pub scrubber: Scrubber,
}

impl UserConversations {
    /// Opens nothing.
    pub fn of_this_user() -> io::Result<Self> {
        Ok(Self {
            projects: dirs::claude_config()?.join("projects"),
            reviewed: ReviewedTurns::in_folder(dirs::data()?.join("reviewed-turns")),
            scrubber: Scrubber::of_this_user(),
        })
    }
}
