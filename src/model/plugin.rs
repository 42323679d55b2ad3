//! What a plugin holds, as Claude Code would load it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::diagnostic::{Diagnostic, Place};
use super::hook_matcher::HookMatcher;
use super::layout::Layout;
use super::listing::ListingLine;

/// Tells a target's plugins apart. The folder alone does not, since the entries of a marketplace can share one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct PluginId(Arc<str>);

impl PluginId {
    pub fn new(root: &Path, entry: Option<&str>) -> Self {
        match entry {
            Some(entry) => Self(format!("{}\0{entry}", root.display()).into()),
            None => Self(root.to_string_lossy().into()),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Plugin {
    /// The same for every version of it.
    pub id: PluginId,
    /// Canonical.
    pub root: PathBuf,
    pub layout: Layout,
    pub name: String,
    pub version: Option<String>,
    /// The manifest that Claude Code reads; a bare skill has none.
    pub manifest: Option<PathBuf>,
    /// Why Claude Code refuses the manifest. No run with this plugin can start.
    pub manifest_fault: Option<String>,
    /// For a marketplace entry, the manifest that a run's copy needs to be loaded alike.
    pub merged_manifest: Option<String>,
    pub components: Vec<Component>,
    pub hooks: Vec<Hook>,
    pub servers: Vec<Server>,
    /// Faults met while reading. Lints that need judgement belong to `check`.
    pub problems: Vec<Diagnostic>,
}

impl Plugin {
    /// The folder that its author works in, and keeps its cases in.
    pub fn home(&self) -> &Path {
        match self.layout {
            Layout::Project => self.root.parent().unwrap_or(&self.root),
            _ => &self.root,
        }
    }

    pub fn skills(&self) -> impl Iterator<Item = &Component> {
        self.components.iter().filter(|component| component.kind == ComponentKind::Skill)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ComponentKind {
    Skill,
    Command,
    Agent,
}

/// The parts of the skill listing, in its order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListingSection {
    ProjectSkills,
    ProjectCommands,
    PluginCommands,
    PluginSkills,
}

impl ListingSection {
    pub fn has_prefix(self) -> bool {
        matches!(self, Self::PluginCommands | Self::PluginSkills)
    }
}

/// A component's id without its plugin.
pub fn short_id(id: &str) -> &str {
    id.split_once(':').map_or(id, |(_, rest)| rest)
}

/// A skill, command or agent: one Markdown file with frontmatter.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    pub kind: ComponentKind,
    /// What the model calls it: `plugin:folder`, or in a project `folder`.
    pub id: String,
    /// A skill in `commands/` is among the commands. So is an agent, though it is listed elsewhere.
    pub section: ListingSection,
    /// The frontmatter's `name`.
    pub name: Option<String>,
    pub description: Option<String>,
    pub when_to_use: Option<String>,
    /// Whether the model is shown it, and so can choose it.
    pub listed: bool,
    /// It has `disable-model-invocation`, so only the user can start it.
    pub manual: bool,
    /// The rules in its `allowed-tools`.
    pub allowed_tools: Vec<String>,
    pub references: Vec<Reference>,
    /// Where the description is written, or else the start of the file.
    pub place: Place,
}

/// A file in a skill's folder that its body names.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// Relative to that folder.
    pub path: String,
    pub place: Place,
}

impl Component {
    /// One with no id and no frontmatter. Even so, an agent is offered to the model.
    pub fn blank(kind: ComponentKind, place: Place) -> Self {
        Self {
            kind,
            id: String::new(),
            section: ListingSection::PluginSkills,
            name: None,
            description: None,
            when_to_use: None,
            listed: kind == ComponentKind::Agent,
            manual: false,
            allowed_tools: Vec::new(),
            references: Vec::new(),
            place,
        }
    }

    /// The id without its plugin.
    pub fn short_id(&self) -> &str {
        if self.section.has_prefix() { short_id(&self.id) } else { &self.id }
    }

    /// `plugin:`, or nothing.
    pub fn prefix(&self) -> &str {
        self.id.strip_suffix(self.short_id()).unwrap_or_default()
    }

    /// All of it that reaches the skill listing. That can be the first line of its body.
    pub fn listed_text(&self) -> Option<String> {
        ListingLine::of(self).map(|line| line.to_string())
    }

    /// Whether the other answers the calls for this one. A plugin's command wins over its skill, and in a project the
    /// skill wins.
    pub fn is_shadowed_by(&self, other: &Self) -> bool {
        let kinds = if self.section.has_prefix() {
            (ComponentKind::Skill, ComponentKind::Command)
        } else {
            (ComponentKind::Command, ComponentKind::Skill)
        };
        self.id == other.id && (self.kind, other.kind) == kinds
    }

    /// What would put it in the model's list. `None` if it is there.
    pub fn how_to_list(&self) -> Option<&'static str> {
        if self.listed {
            None
        } else if self.manual {
            Some("remove `disable-model-invocation`")
        } else if self.description.is_some() {
            Some("with `paths`, it is listed only once Claude has touched such a file; remove that key")
        } else {
            Some("give it a description")
        }
    }

    /// Whether a Skill call, a slash command or a flag that says `called` means this one.
    pub fn answers_to(&self, called: &str) -> bool {
        let called = called.trim_start_matches('/');
        let bare = called.strip_prefix(self.prefix()).unwrap_or(called);
        bare == self.short_id() || Some(bare) == self.name.as_deref()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hook {
    pub event: String,
    pub matcher: Option<String>,
    pub matcher_place: Place,
    /// The hook's own JSON object: `type`, `command` and the rest.
    pub config: Value,
    pub place: Place,
}

impl Hook {
    pub fn command(&self) -> Option<&str> {
        self.config["command"].as_str()
    }

    /// Whether this hook is among those that run under a name such as `PreToolUse:Write`.
    pub fn serves(&self, name: &str) -> bool {
        let (event, subject) = name.split_once(':').unwrap_or((name, ""));
        event == self.event && (subject.is_empty() || HookMatcher::new(self.matcher.as_deref()).matches(subject))
    }
}

/// An MCP server that the plugin declares.
#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    pub name: String,
    /// Its entry under `mcpServers`, with variables unexpanded.
    pub config: Value,
    pub place: Place,
}

/// The plugins that a cell's runs load, in the arm's version and with its neighbours.
#[derive(Clone, Debug, Default)]
pub struct LoadedPlugins(Arc<[Arc<Plugin>]>);

impl LoadedPlugins {
    pub fn plugins(&self) -> &[Arc<Plugin>] {
        &self.0
    }

    pub fn skills(&self) -> impl Iterator<Item = &Component> {
        self.0.iter().flat_map(|plugin| plugin.skills())
    }

    /// The skills, commands and agents of some of them.
    pub fn components_of<'a>(&'a self, ids: &'a [PluginId]) -> impl Iterator<Item = &'a Component> {
        self.0.iter().filter(|plugin| ids.contains(&plugin.id)).flat_map(|plugin| &plugin.components)
    }

    pub fn skill(&self, id: &str) -> Option<&Component> {
        self.skills().find(|skill| skill.id == id)
    }
}

impl FromIterator<Arc<Plugin>> for LoadedPlugins {
    fn from_iter<I: IntoIterator<Item = Arc<Plugin>>>(plugins: I) -> Self {
        Self(plugins.into_iter().collect())
    }
}

/// Rows are compared after every run, and mostly share their plugins, so addresses are tried before contents.
impl PartialEq for LoadedPlugins {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}
