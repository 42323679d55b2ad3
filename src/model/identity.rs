//! Who answers the prompts, and on whose account.

use serde::Serialize;

use super::digest::Digest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Identity {
    pub cli_version: String,
    /// In words: `API key`, `subscription`.
    pub login: String,
    pub host: String,
    /// Behind a gateway or a cloud provider, dollars are only a guess, so tokens are shown too.
    pub is_gateway: bool,
    /// The forwarded variables that can shape a run.
    pub environment: Digest,
    /// The folders on `PATH`, which shape only runs that start programs.
    pub search_path: Digest,
}
