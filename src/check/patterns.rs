//! What can be known of authors' regexes before a run. Suites repeat their patterns, so each answer is kept.

use std::collections::HashMap;
use std::rc::Rc;

use serde_json::json;

use crate::model::case::Case;
use crate::model::diagnostic::Place;
use crate::model::grader::{Check, Grader};
use crate::model::js::Pattern;
use crate::model::plugin::{Component, ComponentKind, PluginId};
use crate::model::suite::Suite;
use crate::model::trigger::SkillNames;
use crate::os::matcher::{MatchError, Matcher};

/// Claude Code's own skills, which a grader may be about.
const BUNDLED_SKILLS: &str = "batch claude-api code-review dataviz debug doctor fewer-permission-prompts init \
    keybindings-help loop plugin-authoring run security-review simplify update-config verify workflow-authoring";

/// The skills and commands whose calls a trigger grader counts.
pub enum Counted<'a> {
    These(Vec<&'a Component>),
    /// Only a real call can tell.
    Unknown,
}

/// The text that a pattern matched.
type Matched = Result<String, MatchError>;

pub struct PatternCache<'a> {
    suite: &'a Suite,
    /// Dropped after its first failure, so that a runaway pattern costs one wait.
    matcher: Option<&'a Matcher>,
    names: SkillNames,
    faults: HashMap<(&'a str, &'a str), Option<String>>,
    counted: HashMap<(&'a [PluginId], Option<&'a str>), Rc<Counted<'a>>>,
    on_empty_text: HashMap<(&'a str, &'a str), Option<bool>>,
    init_events: HashMap<&'a [PluginId], String>,
    in_init_event: HashMap<(&'a [PluginId], &'a str, &'a str), Option<Matched>>,
}

impl<'a> PatternCache<'a> {
    pub fn new(suite: &'a Suite, matcher: &'a Matcher) -> Self {
        Self {
            suite,
            matcher: Some(matcher),
            names: SkillNames::default(),
            faults: HashMap::new(),
            counted: HashMap::new(),
            on_empty_text: HashMap::new(),
            init_events: HashMap::new(),
            in_init_event: HashMap::new(),
        }
    }

    /// Why a pattern does not compile.
    pub fn fault(&mut self, pattern: &'a str, flags: &'a str) -> Option<String> {
        self.faults.entry((pattern, flags)).or_insert_with(|| Pattern::new(pattern, flags).err()).clone()
    }

    pub fn counted_by(&mut self, case: &'a Case, grader: &'a Grader) -> Rc<Counted<'a>> {
        let Check::ToolUsed { call, .. } = &grader.check else { return Rc::new(Counted::Unknown) };
        let pattern = call.input_match.as_deref();
        let known = self.counted.entry((&case.plugins, pattern)).or_insert_with(|| {
            let mut counts = |skill: &Component| self.names.counts(grader, skill);
            let callable = components(self.suite, case).filter(|component| component.kind != ComponentKind::Agent);
            let counted: Vec<_> = callable.filter(|skill| counts(skill) == Some(true)).collect();
            let may_count_others = counted.is_empty()
                && (pattern.is_some_and(|pattern| pattern.contains("args"))
                    || BUNDLED_SKILLS.split_whitespace().any(|name| counts(&bundled(name)) != Some(false)));
            Rc::new(if may_count_others { Counted::Unknown } else { Counted::These(counted) })
        });
        Rc::clone(known)
    }

    /// Whether a pattern matches empty text; `None` if that cannot be found out.
    pub fn matches_empty_text(&mut self, pattern: &'a str, flags: &'a str) -> Option<bool> {
        *self.on_empty_text.entry((pattern, flags)).or_insert_with(|| {
            let found = self.matcher?.find(pattern, flags, "", 1).ok()?;
            Some(found.count > 0)
        })
    }

    /// What a `trace` pattern matches in the event that opens every run.
    pub fn match_in_init_event(&mut self, case: &'a Case, pattern: &'a str, flags: &'a str) -> Option<Matched> {
        // These can depend on what follows the event.
        if ["(?!", "(?<!", "$"].iter().any(|construct| pattern.contains(construct)) {
            return None;
        }
        let matched = self.in_init_event.entry((&case.plugins, pattern, flags)).or_insert_with(|| {
            let event = self.init_events.entry(&case.plugins).or_insert_with(|| init_event(self.suite, case));
            let found = self.matcher?.find(pattern, flags, event, 1);
            if found.is_err() {
                self.matcher = None;
            }
            found.map(|found| event.get(found.ranges.first()?.clone()).map(str::to_owned)).transpose()
        });
        matched.clone()
    }
}

pub fn components<'a>(suite: &'a Suite, case: &Case) -> impl Iterator<Item = &'a Component> {
    case.plugins.iter().filter_map(|id| suite.plugin(id)).flat_map(|plugin| &plugin.components)
}

fn bundled(name: &str) -> Component {
    Component { id: name.to_owned(), ..Component::blank(ComponentKind::Skill, Place::start_of("")) }
}

/// The part of the event that is the same in every run, in its real order.
fn init_event(suite: &Suite, case: &Case) -> String {
    let ids = |kinds: &[ComponentKind]| -> Vec<_> {
        components(suite, case).filter(|each| kinds.contains(&each.kind)).map(|each| &each.id).collect()
    };
    let plugins = case.plugins.iter().filter_map(|id| suite.plugin(id));
    let event = json!({
        "type": "system",
        "subtype": "init",
        "tools": ["Task", "Read", "Skill", "TaskStop", "ToolSearch"],
        "slash_commands": ids(&[ComponentKind::Command, ComponentKind::Skill]),
        "agents": ids(&[ComponentKind::Agent]),
        "skills": ids(&[ComponentKind::Skill]),
        "plugins": plugins.map(|plugin| json!({"name": plugin.name})).collect::<Vec<_>>(),
    });
    event.to_string()
}
