//! Who answers the prompts, and on whose account.

use std::fmt;

use serde::{Serialize, Serializer};

use super::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Identity {
    pub cli_version: String,
    pub login: Login,
    pub host: String,
    /// Behind a gateway or a cloud provider, dollars are only a guess, so tokens are shown too.
    pub is_gateway: bool,
    /// The forwarded variables that can shape a run.
    pub environment: Digest,
    /// The folders on `PATH`, which shape only runs that start programs.
    pub search_path: Digest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Login {
    /// The demo needs none.
    #[default]
    None,
    ApiKey,
    /// `apiKeyHelper` in the user's settings.
    KeyHelper,
    /// `ANTHROPIC_AUTH_TOKEN`.
    Token,
    Subscription,
    /// `CLAUDE_CODE_OAUTH_TOKEN`.
    SubscriptionToken,
    /// Another login that the CLI stores, such as a Console profile.
    Stored,
    /// That of Bedrock, Vertex or another cloud provider.
    Cloud,
}

impl Login {
    /// Whether runs draw on a plan's allowance instead of being billed.
    pub fn is_subscription(self) -> bool {
        matches!(self, Self::Subscription | Self::SubscriptionToken)
    }
}

impl fmt::Display for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::None => "no login",
            Self::ApiKey => "API key",
            Self::KeyHelper => "API key helper",
            Self::Token => "token",
            Self::Subscription => "subscription",
            Self::SubscriptionToken => "subscription token",
            Self::Stored => "stored login",
            Self::Cloud => "cloud login",
        })
    }
}

impl Serialize for Login {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Ends each message about a setup that does not work.
pub const SEE_DOCTOR: &str = "see `skilldelta doctor`";

/// Why no run can start on this machine.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}; {}; {SEE_DOCTOR}", self.problem(), self.remedy())]
pub enum SetupError {
    LoggedOut,
    Other { problem: String, remedy: String },
}

impl SetupError {
    pub fn new(problem: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::Other { problem: problem.into(), remedy: remedy.into() }
    }

    pub fn problem(&self) -> &str {
        match self {
            Self::LoggedOut => "Claude Code is not logged in",
            Self::Other { problem, .. } => problem,
        }
    }

    pub fn remedy(&self) -> &str {
        match self {
            Self::LoggedOut => "run `claude auth login`, or set ANTHROPIC_API_KEY",
            Self::Other { remedy, .. } => remedy,
        }
    }
}

/// One thing that `doctor` looked at.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SetupCheck {
    pub name: &'static str,
    pub ok: bool,
    pub found: String,
    pub remedy: Option<String>,
}

impl SetupCheck {
    /// From what was found to be in order, or what is wrong.
    pub fn new(name: &'static str, outcome: Result<String, SetupError>) -> Self {
        match outcome {
            Ok(found) => Self { name, ok: true, found, remedy: None },
            Err(error) => {
                Self { name, ok: false, found: error.problem().to_owned(), remedy: Some(error.remedy().to_owned()) }
            }
        }
    }
}
