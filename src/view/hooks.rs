//! What a hook decided, from what it printed and how it exited.

use serde_json::Value;

use crate::model::case::Case;
use crate::model::grader::SKILL_TOOL;
use crate::model::plugin::Hook;
use crate::model::suite::Suite;
use crate::model::transcript::HookResult;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookDecision {
    /// It ran, and perhaps said `allow` or `ask`.
    Passed(Option<String>),
    Blocked,
    Failed,
}

impl HookDecision {
    pub fn of(hook: &HookResult) -> Self {
        let answer: Value = serde_json::from_str(&hook.stdout).unwrap_or_default();
        let said = answer["hookSpecificOutput"]["permissionDecision"].as_str().or(answer["decision"].as_str());
        match (hook.exit_code, said) {
            (Some(2), _) | (_, Some("deny" | "block")) => Self::Blocked,
            (Some(0) | None, _) if hook.outcome == "success" => Self::Passed(said.map(str::to_owned)),
            _ => Self::Failed,
        }
    }

    pub fn has_passed(&self) -> bool {
        matches!(self, Self::Passed(_))
    }
}

/// The hooks of the plugins that the case loads.
pub fn registered<'a>(case: &Case, suite: &'a Suite) -> Vec<&'a Hook> {
    case.plugins.iter().filter_map(|id| suite.plugin(id)).flat_map(|plugin| &plugin.hooks).collect()
}

/// The tool that it ran for. Its name is the event and what it matched, as in `PreToolUse:Write`.
pub(super) fn tool_of(hook: &HookResult) -> Option<&str> {
    hook.name.split_once(':').map(|(_, tool)| tool)
}

/// Whether this is our own hook that stops a probe, which says nothing about the plugin.
pub(super) fn is_ours(hook: &HookResult, registered: &[&Hook]) -> bool {
    tool_of(hook) == Some(SKILL_TOOL)
        && (hook.stdout.trim() == r#"{"continue":false}"# || !registered.iter().any(|each| each.serves(&hook.name)))
}
