//! An arm as a document knows it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::arm::Arm;

const WITH: &str = "with";
const WITHOUT: &str = "without";

/// In the order in which reports show them. In JSON it is a string, so a merge knows no more of an arm than this.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum ArmName {
    With,
    Without,
    /// Such as `git main`.
    Other(String),
}

impl From<&Arm> for ArmName {
    fn from(arm: &Arm) -> Self {
        if *arm == Arm::WITH {
            Self::With
        } else if *arm == Arm::WITHOUT {
            Self::Without
        } else {
            Self::Other(arm.to_string())
        }
    }
}

impl ArmName {
    pub fn as_str(&self) -> &str {
        match self {
            Self::With => WITH,
            Self::Without => WITHOUT,
            Self::Other(name) => name,
        }
    }
}

impl From<String> for ArmName {
    fn from(name: String) -> Self {
        match name.as_str() {
            WITH => Self::With,
            WITHOUT => Self::Without,
            _ => Self::Other(name),
        }
    }
}

impl From<ArmName> for String {
    fn from(name: ArmName) -> Self {
        name.as_str().to_owned()
    }
}

impl fmt::Display for ArmName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
