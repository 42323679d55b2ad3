//! The list of skills in a run's first request, which is all that the model knows when it chooses one.
//!
//! The rules and figures were measured on Claude Code 2.1.358. `tests/it/targets` compares them with real requests.

use std::collections::HashSet;
use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::identity::Login;
use super::js;
use super::plugin::{Component, ComponentKind, ListingSection, Plugin};

/// `description` and `when_to_use` together are cut at this many UTF-16 units.
pub const DESCRIPTION_LIMIT: usize = 1536;
/// The whole listing's room, in terminal columns, on a model with a context of 1M tokens.
const LARGE_BUDGET: usize = 30_000;
/// The same for 200k tokens.
const SMALL_BUDGET: usize = 8_000;

/// Claude Code's own skills and the length of each one's line. They never lose their description.
const BUNDLED_SKILLS: [(&str, usize); 11] = [
    ("dataviz", 1447),
    ("update-config", 707),
    ("keybindings-help", 248),
    ("code-review", 1075),
    ("simplify", 188),
    ("fewer-permission-prompts", 191),
    ("loop", 344),
    ("claude-api", 1186),
    ("workflow-authoring", 252),
    ("run", 368),
    ("plugin-authoring", 275),
];
/// One more, which only a subscription has.
const SUBSCRIPTION_SKILL: (&str, usize) = ("schedule", 463);
/// Claude Code's own commands, which are the last to get their description.
const BUNDLED_COMMANDS: [(&str, usize); 2] = [("init", 67), ("security-review", 90)];
/// The line breaks inside the bundled descriptions, which are sent but take no room.
const UNCOUNTED: usize = 2;

/// What to say where `Listing::depends_on_usage`.
pub const USAGE_NOTE: &str =
    "With your login, the skills used most keep their descriptions first, so others may be cut instead.";

/// One skill's or command's line. It displays as the model is shown it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListingLine {
    pub id: String,
    /// `- plugin:folder`, which is all that is left of a line that is crowded out.
    pub label: String,
    /// After the cut.
    pub text: String,
    /// Before the cut, to hold against `DESCRIPTION_LIMIT`.
    pub length: usize,
    /// The listing has no room for its text.
    pub crowded_out: bool,
}

impl ListingLine {
    /// `None` for what is not in this list: an agent, or a skill that the model is not shown.
    pub fn of(component: &Component) -> Option<Self> {
        if !component.listed || component.kind == ComponentKind::Agent {
            return None;
        }
        Some(Self::with(component, component.description.as_ref()?))
    }

    /// The line that a skill would have with another description.
    pub fn with(component: &Component, description: &str) -> Self {
        let prefix = component.prefix();
        let mut label = format!("- {}", component.id);
        if let Some(name) = &component.name {
            let name = name.strip_prefix(prefix).unwrap_or(name);
            let is_alias = name != component.short_id() && !name.contains(char::is_whitespace);
            if is_alias && component.section != ListingSection::ProjectCommands {
                label += &format!(" ({prefix}{name})");
            }
        }

        let mut text = match &component.when_to_use {
            Some(when) => flatten(&format!("{} - {when}", description.trim())),
            None => flatten(description.trim()),
        };
        let length = js::length(&text);
        if length > DESCRIPTION_LIMIT {
            text = String::from_utf16_lossy(&text.encode_utf16().take(DESCRIPTION_LIMIT - 1).collect::<Vec<_>>()) + "…";
        }
        Self { id: component.id.clone(), label, text, length, crowded_out: false }
    }

    pub fn is_cut(&self) -> bool {
        self.length > DESCRIPTION_LIMIT
    }
}

impl fmt::Display for ListingLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.crowded_out { f.write_str(&self.label) } else { write!(f, "{}: {}", self.label, self.text) }
    }
}

/// Each run of invisible characters becomes one space, and angle brackets are escaped.
fn flatten(text: &str) -> String {
    let is_invisible = |c: char| c.is_control() || matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{feff}');
    let visible: Vec<_> = text.split(is_invisible).filter(|part| !part.is_empty()).collect();
    visible.join(" ").replace('<', "&lt;").replace('>', "&gt;")
}

/// The listing of one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    /// In the order sent. Claude Code's own skills follow them.
    pub lines: Vec<ListingLine>,
    /// As sent, with Claude Code's own skills.
    pub size: usize,
    /// What it would take with nothing crowded out.
    pub wanted: usize,
    pub budget: usize,
    login: Login,
}

impl Listing {
    /// For a run that loads these plugins, in this order. `None` is the default model.
    pub fn of<'a>(plugins: impl IntoIterator<Item = &'a Plugin>, model: Option<&str>, login: Login) -> Self {
        let mut components: Vec<_> = plugins.into_iter().flat_map(|plugin| &plugin.components).collect();
        // A run has one `.claude` folder, in which project and personal skills are sorted together.
        components.sort_by_cached_key(|component| match component.section {
            section if section.has_prefix() => (section, js::LocaleKey::default()),
            section => (section, js::LocaleKey::of(&component.id)),
        });
        let mut lines: Vec<_> = components.into_iter().filter_map(ListingLine::of).collect();
        let mut ids = HashSet::new();
        lines.retain(|line| ids.insert(line.id.clone()));
        Self::fit(lines, budget(model), login)
    }

    /// The same run with another version of one skill.
    pub fn with_skill(&self, skill: &Component) -> Self {
        let mut lines = self.lines.clone();
        let edited = ListingLine::with(skill, skill.description.as_deref().unwrap_or_default());
        match lines.iter_mut().find(|line| line.id == skill.id) {
            Some(line) => *line = edited,
            None => lines.push(edited),
        }
        Self::fit(lines, self.budget, self.login)
    }

    pub fn line(&self, id: &str) -> Option<&ListingLine> {
        self.lines.iter().find(|line| line.id == id)
    }

    /// Those shown by name only.
    pub fn crowded_out(&self) -> impl Iterator<Item = &ListingLine> {
        self.lines.iter().filter(|line| line.crowded_out)
    }

    /// Whether other skills than `crowded_out` may be the ones cut. Claude Code first gives room to those that were
    /// used most, and with the user's own login it has their counts, in a file that we do not open.
    pub fn depends_on_usage(&self) -> bool {
        let has_own_home = !matches!(self.login, Login::None | Login::ApiKey | Login::Token | Login::SubscriptionToken);
        has_own_home && self.crowded_out().next().is_some()
    }

    /// Every name is listed. Descriptions are then added in order, wherever one still fits.
    fn fit(mut lines: Vec<ListingLine>, budget: usize, login: Login) -> Self {
        // A project's skill replaces a bundled one of the same name.
        let is_kept = |(name, _): &(&str, usize)| !lines.iter().any(|line| line.id == *name);
        let mut skills = BUNDLED_SKILLS.to_vec();
        if login.is_subscription() {
            skills.push(SUBSCRIPTION_SKILL);
        }
        let commands: Vec<_> = BUNDLED_COMMANDS.into_iter().filter(is_kept).collect();

        let mut fixed: Vec<usize> = skills.into_iter().filter(is_kept).map(|(_, length)| length).collect();
        fixed.extend(commands.iter().map(|(name, _)| "- ".len() + name.len()));
        fixed.extend(lines.iter().map(|line| line.label.width()));
        let line_breaks = fixed.len() - 1;
        let mut size = fixed.iter().sum::<usize>() + line_breaks;

        let mut wanted = size;
        let mut add_if_it_fits = |width: usize| {
            wanted += width;
            let fits = size + width <= budget + UNCOUNTED;
            if fits {
                size += width;
            }
            fits
        };
        for line in &mut lines {
            line.crowded_out = !add_if_it_fits(": ".len() + line.text.width());
        }
        for (name, length) in commands {
            add_if_it_fits(length - "- ".len() - name.len());
        }
        Self { lines, size, wanted, budget, login }
    }
}

/// The default model and the aliases have the large context.
fn budget(model: Option<&str>) -> usize {
    const SMALL: [&str; 7] = ["claude-3", "haiku-4", "sonnet-4", "opus-4-1", "opus-4-2", "opus-4-5", "opus-4-6"];
    let is_small = model.is_some_and(|model| !model.ends_with("[1m]") && SMALL.iter().any(|name| model.contains(name)));
    if is_small { SMALL_BUDGET } else { LARGE_BUDGET }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::diagnostic::Place;

    fn plugin(parts: &[(ListingSection, &str, usize)]) -> Plugin {
        let component = |&(section, id, length): &(ListingSection, &str, usize)| Component {
            id: id.to_owned(),
            description: Some("x".repeat(length)),
            listed: true,
            section,
            ..Component::blank(ComponentKind::Skill, Place::start_of(id))
        };
        Plugin { components: parts.iter().map(component).collect(), ..Plugin::default() }
    }

    #[test]
    fn the_first_of_two_equal_ids_is_listed() {
        use ListingSection::*;
        let plugins = [
            plugin(&[(PluginSkills, "q:s", 1), (PluginSkills, "q:t", 1), (PluginCommands, "q:s", 2)]),
            plugin(&[(ProjectSkills, "Z", 1), (ProjectCommands, "Z", 2), (ProjectCommands, "c", 1)]),
            plugin(&[(ProjectSkills, "a", 1)]),
        ];
        let lines: Vec<_> = Listing::of(&plugins, None, Login::ApiKey).lines.iter().map(|it| it.to_string()).collect();
        assert_eq!(lines, ["- a: x", "- Z: x", "- c: x", "- q:s: xx", "- q:t: x"]);
    }

    /// The sizes are those of real requests.
    #[test]
    fn a_description_is_kept_wherever_it_still_fits() {
        for (length, size, crowded_out) in
            [(600, 7999, &["p:n"][..]), (664, 8002, &["p:n"]), (665, 7470, &["p:m", "p:n"])]
        {
            let skill = |id, length| (ListingSection::PluginSkills, id, length);
            let plugin = plugin(&[skill("p:a", 1000), skill("p:m", length), skill("p:n", 1000)]);
            let listing = Listing::of([&plugin], Some("claude-haiku-4-5"), Login::ApiKey);
            let ids: Vec<_> = listing.crowded_out().map(|line| line.id.as_str()).collect();
            assert_eq!((listing.size, &ids[..]), (size, crowded_out));
        }
    }
}
