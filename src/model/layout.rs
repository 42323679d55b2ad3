//! Where a plugin's skills live, which decides how Claude Code loads them.

use std::path::PathBuf;
use std::sync::Arc;

use super::yaml::Node;

/// The folder in which a project, or the user, keeps skills, commands and agents.
pub const CLAUDE_DIR: &str = ".claude";
/// All that a run takes from such a folder. Its settings, hooks and servers stay out.
pub const PROJECT_PARTS: [&str; 3] = ["skills", "commands", "agents"];

/// What a plugin's root is. Whatever a run loads as one unit is called a plugin here.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Layout {
    /// A folder that `claude --plugin-dir` loads as it is: one with a manifest, a `skills` folder or a SKILL.md.
    #[default]
    Folder,
    /// A folder whose parts a marketplace entry names.
    Entry(Arc<MarketplaceEntry>),
    /// A project's `.claude`.
    Project,
    /// The user's own `~/.claude/skills`.
    Personal,
    /// One skill's folder in either of those.
    ProjectSkill,
}

impl Layout {
    /// Whether its skills are called `plugin:skill`. The others are loaded from a `.claude` folder.
    pub fn has_prefix(&self) -> bool {
        matches!(self, Self::Folder | Self::Entry(_))
    }
}

/// One item of a marketplace's `plugins`.
#[derive(Clone, Debug, PartialEq)]
pub struct MarketplaceEntry {
    pub name: String,
    /// The plugin's canonical folder, if it is in the marketplace's own.
    pub source: Option<PathBuf>,
    /// The source is the marketplace's own folder, which other entries may share.
    pub is_at_root: bool,
    /// The marketplace.json and its text, to which `fields` refers.
    pub file: PathBuf,
    pub text: Arc<str>,
    pub fields: Node,
}
