//! The conditions under which a case runs. Each resolves to a list of plugin snapshots and a model.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::digest::Digest;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arm {
    /// The plugin as it is on disk.
    With,
    Without,
    /// The plugin as it was at an earlier save.
    Revision(Digest),
    GitRef(String),
    /// The plugin on another model.
    Model(String),
    /// The plugin beside the plugins in these folders.
    Neighbours(Vec<PathBuf>),
    /// The plugin with one skill's description replaced.
    Candidate {
        skill: String,
        description: String,
    },
}

impl fmt::Display for Arm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match self {
            Self::With => "with".to_owned(),
            Self::Without => "without".to_owned(),
            Self::Revision(digest) => format!("revision {}", digest.short()),
            Self::GitRef(name) => format!("git {name}"),
            Self::Model(model) => format!("model {model}"),
            Self::Neighbours(folders) => {
                let names = folders.iter().map(|folder| folder.file_name().unwrap_or_default().to_string_lossy());
                format!("beside {}", names.collect::<Vec<_>>().join(", "))
            }
            Self::Candidate { description, .. } => format!("candidate {}", Digest::of(description).short()),
        })
    }
}
