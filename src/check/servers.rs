//! Lints for MCP servers: declared twice, or unable to start.

use std::collections::HashMap;

use super::scripts::CommandLine;
use crate::model::diagnostic::{Code, Diagnostic, Severity};
use crate::model::plugin::Plugin;
use crate::model::settings::{Grants, Servers};

pub fn check(plugin: &Plugin, grants: &Grants) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut by_config = HashMap::new();
    for server in &plugin.servers {
        let line = CommandLine::of_program(&server.config);
        for mut fault in line.map(|line| line.faults(&plugin.root, &server.place)).unwrap_or_default() {
            // A server that is not started wastes no batch.
            if grants.servers == Servers::Mocked {
                fault.severity = Severity::Warning;
            }
            found.push(fault);
        }
        if let Some(duplicate) = by_config.insert(&server.config, server) {
            let message =
                format!("`{}` is the same server as `{}`, and only one of them starts", server.name, duplicate.name);
            found.push(Diagnostic::warning(Code::DuplicateServer, server.place.clone(), message, "keep one of them"));
        }
    }
    found
}
