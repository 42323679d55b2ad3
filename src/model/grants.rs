//! What a case asks for that the user has not granted.

use super::case::Case;
use super::settings::{Grants, Servers};
use super::suite::Suite;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MissingGrant {
    /// A server of the plugin that has no mock, by name.
    Server(String),
    /// A rule in `allowed_tools`.
    Tool(String),
    Scaffold,
}

impl MissingGrant {
    /// What gives it on the command line.
    pub fn flag(&self) -> String {
        match self {
            Self::Server(_) => "--allow-real-servers".to_owned(),
            Self::Tool(rule) => format!("--allow-tools {}", shlex::try_quote(rule).unwrap_or_default()),
            Self::Scaffold => "--scaffold".to_owned(),
        }
    }
}

/// All that the case's runs go without under these grants.
pub fn missing(case: &Case, suite: &Suite, grants: &Grants) -> Vec<MissingGrant> {
    let mut missing = Vec::new();
    let has_real_servers = grants.servers != Servers::Mocked;
    if !has_real_servers {
        missing.extend(suite.unmocked_servers(case).map(|(_, server)| MissingGrant::Server(server.name.clone())));
    }
    for rule in &case.task.allowed_tools {
        // A mocked tool needs no grant, and any other MCP tool exists only on a real server.
        if grants.lacks(rule) && (has_real_servers || !rule.starts_with("mcp__")) {
            missing.push(MissingGrant::Tool(rule.clone()));
        }
    }
    if case.task.scaffold_script.is_some() && !grants.scaffold {
        missing.push(MissingGrant::Scaffold);
    }
    missing
}
