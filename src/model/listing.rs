//! The list of skills in a run's first request, which is all that the model knows when it chooses one.
//!
//! The figures were measured on Claude Code 2.1.358; `the_listing_is_what_the_model_is_sent` pins them.

use std::fmt;

use unicode_width::UnicodeWidthStr;

use super::js;
use super::plugin::{Component, ComponentKind};

/// `description` and `when_to_use` together are cut at this many UTF-16 units.
pub const DESCRIPTION_LIMIT: usize = 1536;
/// The whole listing's room, in terminal columns, on a model with a context of 1M tokens.
pub const BUDGET: usize = 30_000;
/// The same for 200k tokens.
pub const SMALL_BUDGET: usize = 8_000;
/// What Claude Code's own skills take. They are never shortened.
pub const BUNDLED: usize = 6_316;

/// One skill's or command's entry. It displays as the model is shown it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// `- plugin:folder`, which is all that is left of a line that is crowded out.
    pub label: String,
    /// After the cut.
    pub text: String,
    /// Before the cut, to hold against `DESCRIPTION_LIMIT`.
    pub length: usize,
}

impl Line {
    /// `None` for what is not in this list: an agent, or a skill that the model is not shown.
    pub fn of(component: &Component) -> Option<Self> {
        let description = component.description.as_ref().filter(|_| component.listed);
        description.filter(|_| component.kind != ComponentKind::Agent).map(|text| Self::with(component, text))
    }

    /// The line that a skill would have with another description.
    pub fn with(component: &Component, description: &str) -> Self {
        let plugin = component.id.strip_suffix(component.short_id()).unwrap_or_default();
        let name = component.name.as_deref().map(|name| name.strip_prefix(plugin).unwrap_or(name));
        let alias = name.filter(|name| *name != component.short_id() && !name.contains(char::is_whitespace));
        let label = format!("- {}{}", component.id, alias.map(|name| format!(" ({plugin}{name})")).unwrap_or_default());

        let parts: Vec<_> =
            [Some(description.trim()), component.when_to_use.as_deref()].into_iter().flatten().collect();
        let mut text = flatten(&parts.join(" - "));
        let length = js::length(&text);
        if length > DESCRIPTION_LIMIT {
            text = String::from_utf16_lossy(&text.encode_utf16().take(DESCRIPTION_LIMIT - 1).collect::<Vec<_>>()) + "…";
        }
        Self { label, text, length }
    }

    pub fn is_cut(&self) -> bool {
        self.length > DESCRIPTION_LIMIT
    }
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.label, self.text)
    }
}

/// Each run of invisible characters becomes one space, and angle brackets are escaped.
fn flatten(text: &str) -> String {
    let is_invisible = |c: char| c.is_control() || matches!(c, '\u{200b}' | '\u{2028}' | '\u{2029}' | '\u{feff}');
    let visible: Vec<_> = text.split(is_invisible).filter(|part| !part.is_empty()).collect();
    visible.join(" ").replace('<', "&lt;").replace('>', "&gt;")
}

/// How some plugins' lines fit a model's budget.
#[derive(Clone, Debug, PartialEq)]
pub struct Listing<'a> {
    /// What the listing would take with nothing crowded out, Claude Code's own skills included.
    pub wanted: usize,
    pub budget: usize,
    /// Those shown by name only.
    pub crowded_out: Vec<&'a Component>,
}

impl<'a> Listing<'a> {
    /// Every name is listed. Descriptions are then added in order, commands first, wherever one still fits.
    pub fn of(components: impl IntoIterator<Item = &'a Component>, model: Option<&str>) -> Self {
        let mut lines: Vec<_> = components.into_iter().filter_map(|each| Some((each, Line::of(each)?))).collect();
        lines.sort_by_key(|(component, _)| component.kind != ComponentKind::Command);
        let mut used = BUNDLED + lines.iter().map(|(_, line)| line.label.width() + 1).sum::<usize>();
        let mut listing = Self { wanted: used, budget: budget(model), crowded_out: Vec::new() };
        for (component, line) in lines {
            let width = ": ".len() + line.text.width();
            listing.wanted += width;
            if used + width <= listing.budget {
                used += width;
            } else {
                listing.crowded_out.push(component);
            }
        }
        listing
    }
}

/// The default model and the aliases have the large context.
fn budget(model: Option<&str>) -> usize {
    const SMALL: [&str; 7] = ["claude-3", "haiku-4", "sonnet-4", "opus-4-1", "opus-4-2", "opus-4-5", "opus-4-6"];
    let is_small = model.is_some_and(|model| !model.ends_with("[1m]") && SMALL.iter().any(|name| model.contains(name)));
    if is_small { SMALL_BUDGET } else { BUDGET }
}
