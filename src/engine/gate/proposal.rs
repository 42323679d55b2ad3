//! What a batch would do if it started now, as far as the user may have to be asked about it.

use std::collections::BTreeSet;

use crate::engine::event::Grant;
use crate::engine::forecast::Forecast;
use crate::engine::project::{CodeSource, Project};
use crate::engine::results::CaseTable;
use crate::model::arm::Arm;
use crate::model::grants::{self, MissingGrant};

pub struct Proposal<'a> {
    pub forecast: Forecast,
    /// Whose code it would run.
    pub sources: Vec<&'a CodeSource>,
    /// What its cases need and do not have, each with the names of those cases.
    pub missing_grants: Vec<(Grant, Vec<String>)>,
}

impl<'a> Proposal<'a> {
    pub fn of(cells: &CaseTable, project: &'a Project) -> Self {
        let arms: BTreeSet<&Arm> = cells.cells().map(|(plan, _)| &plan.id.arm).collect();
        Self {
            forecast: cells.workload().forecast,
            sources: arms.into_iter().flat_map(|arm| project.sources_of(arm)).collect(),
            missing_grants: missing_grants(cells, project),
        }
    }
}

fn missing_grants(cells: &CaseTable, project: &Project) -> Vec<(Grant, Vec<String>)> {
    let mut servers = BTreeSet::new();
    let mut tools = BTreeSet::new();
    let mut needing_servers = Vec::new();
    let mut needing_tools = Vec::new();
    let mut needing_scaffolds = Vec::new();
    for cell in cells.cases().iter().filter_map(|case| case.plan.cells.first()) {
        let case = &cell.spec.case;
        for missing in grants::missing(case, &project.suite, &project.settings.grants) {
            let needing = match missing {
                MissingGrant::Server(name) => {
                    servers.insert(name);
                    &mut needing_servers
                }
                MissingGrant::Tool(rule) => {
                    tools.insert(rule);
                    &mut needing_tools
                }
                MissingGrant::Scaffold => &mut needing_scaffolds,
            };
            if needing.last() != Some(&case.name) {
                needing.push(case.name.clone());
            }
        }
    }
    let mut missing = vec![
        (Grant::RealServers(Vec::from_iter(servers)), needing_servers),
        (Grant::Tools(Vec::from_iter(tools)), needing_tools),
        (Grant::Scaffolds, needing_scaffolds),
    ];
    missing.retain(|(_, cases)| !cases.is_empty());
    missing
}
