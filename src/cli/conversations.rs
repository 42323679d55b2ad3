//! `skilldelta conversations`.

use anyhow::{Result, ensure};
use clap::Args;

use super::flags::{JsonFlag, TargetFlags};
use crate::conversations::{ConversationScope, ConversationSearch, UserConversations};
use crate::headless::{self, Exit};
use crate::suite;

const EXAMPLES: &str = "\
Conversations are only read, and nothing of them is sent or stored.

Examples:
  skilldelta conversations my-plugin
  skilldelta init my-plugin --from FILE --turn 4 --skill word-count";

/// Find where the skills fired, or were missed, in your own Claude Code conversations
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct ConversationsCommand {
    #[command(flatten)]
    target: TargetFlags,
    /// Search every conversation [default: a project's own, or those that listed the plugin]
    #[arg(long)]
    all: bool,
    /// Only this skill [default: all of the target's]
    #[arg(long, value_name = "NAME")]
    skill: Option<String>,
    #[command(flatten)]
    json: JsonFlag,
}

impl ConversationsCommand {
    pub fn execute(self) -> Result<Exit> {
        let suite = suite::load(&self.target.locate()?.0)?;
        ensure!(suite.skills().next().is_some(), suite::skill_choices(&suite));
        let scope = if self.all { ConversationScope::All } else { ConversationScope::default_for(&suite) };
        let only =
            self.skill.map(|called| suite::find_skill(&suite, &called)).transpose().map_err(anyhow::Error::msg)?;
        let only = only.map(|(_, skill)| skill.id.as_str());
        let search = ConversationSearch::new(&UserConversations::of_this_user()?, &suite, only, scope);
        headless::conversations(search, &self.json.into())
    }
}
