//! The six kinds of grader, as a suite defines them.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;

use super::diagnostic::Place;
use super::evidence::EvidencePart;

pub const SKILL_TOOL: &str = "Skill";

#[derive(Clone, Debug, PartialEq)]
pub struct Grader {
    pub name: String,
    pub weight: f64,
    /// The format's `arm` key.
    pub role: Option<Role>,
    pub check: Check,
    /// Where its main key is written: the pattern, criteria, tool or path.
    pub place: Place,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Role {
    WithOnly,
    Both,
}

/// All that decides a verdict. Its hash names the verdict in the store, so a new name or weight regrades nothing.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Check {
    Regex {
        pattern: String,
        flags: String,
        expect: Matches,
        target: Source,
    },
    ToolUsed {
        call: CallPattern,
        min: Option<u64>,
        max: Option<u64>,
    },
    ToolOrder {
        before: CallPattern,
        after: CallPattern,
    },
    FileExists {
        path: String,
        exists: bool,
    },
    Llm {
        criteria: String,
        focus: Source,
    },
    /// `reference` is the file's text, or why it cannot be read; the format fails that grader and loads the case.
    Baseline {
        baseline_file: String,
        criteria: String,
        reference: Result<Arc<str>, String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Matches {
    Some,
    None,
    Exactly(u64),
}

/// The text that a grader reads: the format's `target` and `focus`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub enum Source {
    LastMessage,
    Trace,
    Files,
    MockCalls,
    File(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CallPattern {
    pub tool: String,
    pub input_match: Option<String>,
}

impl CallPattern {
    /// Whether a run without the plugin has no way to make this call.
    pub fn needs_plugin(&self) -> bool {
        self.tool == SKILL_TOOL || self.tool.starts_with("mcp__plugin_")
    }
}

impl Grader {
    /// A `tool_used` grader on the Skill tool.
    pub fn is_trigger(&self) -> bool {
        matches!(&self.check, Check::ToolUsed { call, .. } if call.tool == SKILL_TOOL)
    }

    /// For a `tool_used` grader, the calls that it counts and how many of them settle its verdict.
    pub fn deciding_call(&self) -> Option<(&CallPattern, u64)> {
        let Check::ToolUsed { call, min, max } = &self.check else { return None };
        Some((call, max.map_or(min.unwrap_or(1), |max| max.saturating_add(1))))
    }

    /// Whether its `input_match` spells out this name.
    pub fn mentions(&self, name: &str) -> bool {
        let Check::ToolUsed { call: CallPattern { input_match: Some(pattern), .. }, .. } = &self.check else {
            return false;
        };
        pattern.contains(name)
    }

    /// A trigger grader that passes only if its skill fires.
    pub fn requires_firing(&self) -> bool {
        self.is_trigger() && matches!(self.check, Check::ToolUsed { min: None | Some(1..), max: None | Some(1..), .. })
    }

    /// A trigger grader that passes only if its skill stays quiet.
    pub fn forbids_firing(&self) -> bool {
        self.is_trigger() && matches!(self.check, Check::ToolUsed { max: Some(0), .. })
    }
}

impl Check {
    /// The format's `type`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Regex { .. } => "regex",
            Self::ToolUsed { .. } => "tool_used",
            Self::ToolOrder { .. } => "tool_order",
            Self::FileExists { .. } => "file_exists",
            Self::Llm { .. } => "llm",
            Self::Baseline { .. } => "baseline",
        }
    }

    /// Whether a verdict costs model calls.
    pub fn is_judged(&self) -> bool {
        matches!(self, Self::Llm { .. } | Self::Baseline { .. })
    }

    /// The part of the evidence that decides the verdict.
    pub fn reads(&self) -> EvidencePart {
        match self {
            Self::Regex { target: source, .. } | Self::Llm { focus: source, .. } => match source {
                Source::LastMessage => EvidencePart::LastMessage,
                Source::Trace => EvidencePart::Trace,
                Source::Files => EvidencePart::FileNames,
                Source::MockCalls => EvidencePart::MockCalls,
                Source::File(_) => EvidencePart::FileContents,
            },
            Self::ToolUsed { .. } | Self::ToolOrder { .. } => EvidencePart::ToolCalls,
            Self::FileExists { .. } => EvidencePart::FileNames,
            Self::Baseline { .. } => EvidencePart::Trace,
        }
    }

    /// The workspace file whose contents decide the verdict.
    pub fn file(&self) -> Option<&str> {
        match self {
            Self::Regex { target: Source::File(path), .. } | Self::Llm { focus: Source::File(path), .. } => Some(path),
            _ => None,
        }
    }
}

impl fmt::Display for Matches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Some => f.write_str("contains"),
            Self::None => f.write_str("not_contains"),
            Self::Exactly(count) => write!(f, "count:{count}"),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LastMessage => "the last message",
            Self::Trace => "the trace",
            Self::Files => "the list of new files",
            Self::MockCalls => "the mocked calls",
            Self::File(path) => path,
        })
    }
}
