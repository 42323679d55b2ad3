//! The conditions under which a case runs: a version of the skills, their neighbours and a model.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::Digest;

/// A glob can give more folders than an arm's name has room for.
const NAMED_NEIGHBOURS: usize = 5;

/// The order of the fields puts with and without first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "StoredArm", from = "StoredArm")]
pub struct Arm {
    /// In place of the model in the settings or the case.
    pub model: Option<String>,
    /// The folders of other plugins that are loaded too.
    pub neighbours: Vec<PathBuf>,
    pub version: Version,
}

/// A version of the skills under test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    /// As they are on disk.
    Current,
    Absent,
    /// As they were at an earlier save.
    Revision(Digest),
    GitRef(String),
    /// As they would be after these edits.
    Edited(Vec<SkillEdit>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SkillEdit {
    /// The id of a skill or command.
    pub skill: String,
    pub change: TextEdit,
}

/// An edit to the file of a skill or command.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TextEdit {
    Description(String),
    /// An empty one removes the key.
    WhenToUse(String),
    Body(String),
    /// The model is no longer shown it.
    Hidden,
}

impl Arm {
    pub const WITH: Self = Self::at(Version::Current);
    pub const WITHOUT: Self = Self::at(Version::Absent);

    pub const fn at(version: Version) -> Self {
        Self { model: None, neighbours: Vec::new(), version }
    }

    pub fn on_model(model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..Self::at(Version::Current) }
    }

    pub fn beside(neighbours: Vec<PathBuf>) -> Self {
        Self { neighbours, ..Self::at(Version::Current) }
    }

    /// The current skills with one edit.
    pub fn edited(skill: impl Into<String>, change: TextEdit) -> Self {
        Self::at(Version::Edited(vec![SkillEdit { skill: skill.into(), change }]))
    }

    /// It has none of the skills under test.
    pub fn is_baseline(&self) -> bool {
        self.version == Version::Absent
    }
}

/// `with`, `model haiku`, or `git main beside notes model haiku`.
impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if !self.neighbours.is_empty() {
            let names = self.neighbours.iter().map(|folder| folder.file_name().unwrap_or_default().to_string_lossy());
            let mut names: Vec<_> = names.collect();
            if names.len() > NAMED_NEIGHBOURS {
                let more = format!("{} more", names.len() - 2);
                names.splice(2.., [more.into()]);
            }
            parts.push(format!("beside {}", names.join(", ")));
        }
        if let Some(model) = &self.model {
            parts.push(format!("model {model}"));
        }
        if self.version != Version::Current || parts.is_empty() {
            parts.insert(0, self.version.to_string());
        }
        f.pad(&parts.join(" "))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Current => f.write_str("with"),
            Self::Absent => f.write_str("without"),
            Self::Revision(digest) => write!(f, "revision {}", digest.short()),
            Self::GitRef(name) => write!(f, "git {name}"),
            Self::Edited(edits) => write!(f, "candidate {}", Digest::of(edits).short()),
        }
    }
}

/// An arm in the store, where one that differs from the with-arm in a single way has a short form.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredArm {
    With,
    Without,
    Revision(Digest),
    GitRef(String),
    Model(String),
    Neighbours(Vec<PathBuf>),
    Candidate { skill: String, description: String },
    Combined { version: Version, neighbours: Vec<PathBuf>, model: Option<String> },
}

impl From<Arm> for StoredArm {
    fn from(Arm { model, neighbours, version }: Arm) -> Self {
        match (version, neighbours.is_empty(), model) {
            (Version::Current, true, None) => Self::With,
            (Version::Absent, true, None) => Self::Without,
            (Version::Revision(id), true, None) => Self::Revision(id),
            (Version::GitRef(name), true, None) => Self::GitRef(name),
            (Version::Current, true, Some(model)) => Self::Model(model),
            (Version::Current, false, None) => Self::Neighbours(neighbours),
            (version, _, model) => Self::Combined { version, neighbours, model },
        }
    }
}

impl From<StoredArm> for Arm {
    fn from(stored: StoredArm) -> Self {
        match stored {
            StoredArm::With => Self::WITH,
            StoredArm::Without => Self::WITHOUT,
            StoredArm::Revision(id) => Self::at(Version::Revision(id)),
            StoredArm::GitRef(name) => Self::at(Version::GitRef(name)),
            StoredArm::Model(model) => Self::on_model(model),
            StoredArm::Neighbours(folders) => Self::beside(folders),
            StoredArm::Candidate { skill, description } => Self::edited(skill, TextEdit::Description(description)),
            StoredArm::Combined { version, neighbours, model } => Self { model, neighbours, version },
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_combination_has_a_name_and_a_stored_form() {
        let on_main = Arm::at(Version::GitRef("main".into()));
        let combined = Arm { model: Some("haiku".into()), neighbours: vec!["/a/notes".into()], ..on_main.clone() };
        let stored_combined = json!({"version": {"git_ref": "main"}, "neighbours": ["/a/notes"], "model": "haiku"});
        for (arm, name, stored) in [
            (Arm::WITH, "with", json!("with")),
            (Arm::WITHOUT, "without", json!("without")),
            (on_main, "git main", json!({"git_ref": "main"})),
            (Arm::on_model("haiku"), "model haiku", json!({"model": "haiku"})),
            (Arm::beside(vec!["/a/notes".into()]), "beside notes", json!({"neighbours": ["/a/notes"]})),
            (combined, "git main beside notes model haiku", json!({"combined": stored_combined})),
        ] {
            assert_eq!((arm.to_string().as_str(), json!(arm)), (name, stored.clone()));
            assert_eq!(serde_json::from_value::<Arm>(stored).unwrap(), arm);
        }
        let candidate = serde_json::from_value::<Arm>(json!({"candidate": {"skill": "a", "description": "New."}}));
        assert_eq!(candidate.unwrap(), Arm::edited("a", TextEdit::Description("New.".into())));
    }
}
