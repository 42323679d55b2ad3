//! Something that can outdate results.

use std::fmt;

use super::case::CaseId;
use super::plugin::short_id;
use super::settings::Settings;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// Of the skill with this id.
    Description {
        skill: String,
    },
    /// A file of a skill or of a plugin's configuration, by its path from the suite's root.
    SkillFile(String),
    /// Any other file of a plugin.
    OtherFile(String),
    /// A file outside the plugin that its hooks, servers or scaffolds could read.
    Surroundings,
    Case {
        id: CaseId,
        name: String,
        part: CasePart,
    },
    Setting(Setting),
    /// The version of Claude Code.
    Cli {
        from: String,
        to: String,
    },
    /// The model that answers to the same name.
    Model {
        from: String,
        to: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CasePart {
    Prompt,
    Settings,
    Mocks,
    Graders,
    Fixtures,
    Added,
    /// It broke, was mended or is gone.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Model,
    Judge,
    Runs,
    Grants,
}

impl Change {
    pub fn between_settings(before: &Settings, after: &Settings) -> Vec<Self> {
        let differences = [
            (Setting::Model, before.model != after.model),
            (Setting::Judge, before.judge() != after.judge()),
            (Setting::Runs, before.runs != after.runs),
            (Setting::Grants, before.grants != after.grants),
        ];
        differences.into_iter().filter(|(_, differs)| *differs).map(|(setting, _)| Self::Setting(setting)).collect()
    }

    /// The others only mark results as stale.
    pub fn can_start_reruns(&self) -> bool {
        matches!(self, Self::Description { .. } | Self::SkillFile(_) | Self::Case { .. })
    }

    /// Programs write logs, notes and data. These they seldom write.
    pub fn is_seldom_written_by_programs(&self) -> bool {
        use CasePart::{Graders, Prompt, Settings};
        matches!(self, Self::Description { .. } | Self::Case { part: Prompt | Settings | Graders, .. })
    }
}

/// It reads well before "changed".
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Description { skill } => write!(f, "{} description", short_id(skill)),
            Self::SkillFile(path) | Self::OtherFile(path) => f.write_str(path),
            Self::Surroundings => f.write_str("a file that hooks or scaffolds can read"),
            Self::Case { name, part, .. } => {
                let part = match part {
                    CasePart::Prompt => "prompt",
                    CasePart::Settings => "settings",
                    CasePart::Mocks => "mocks",
                    CasePart::Graders => "graders",
                    CasePart::Fixtures => "fixtures",
                    CasePart::Added | CasePart::Whole => "case",
                };
                write!(f, "{name} {part}")
            }
            Self::Setting(Setting::Model) => f.write_str("the model"),
            Self::Setting(Setting::Judge) => f.write_str("the judge"),
            Self::Setting(Setting::Runs) => f.write_str("the number of runs"),
            Self::Setting(Setting::Grants) => f.write_str("the grants"),
            Self::Cli { from, to } => write!(f, "Claude Code ({from} to {to})"),
            Self::Model { from, to } => write!(f, "the model behind its name ({from} to {to})"),
        }
    }
}
