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

/// What some cases lack of one kind of grant.
#[derive(Default)]
struct Lack {
    names: BTreeSet<String>,
    cases: Vec<String>,
}

impl<'a> Proposal<'a> {
    pub fn of(cells: &CaseTable, project: &'a Project) -> Self {
        let arms: BTreeSet<&Arm> = cells.cells().map(|(plan, _)| &plan.id.arm).collect();
        let (mut servers, mut tools, mut scaffolds) = (Lack::default(), Lack::default(), Lack::default());
        for case in cells.cases().iter().filter_map(|case| Some(&case.plan.cells.first()?.spec.case)) {
            for missing in grants::missing(case, &project.suite, &project.settings.grants) {
                match missing {
                    MissingGrant::Server(name) => servers.add(Some(name), &case.name),
                    MissingGrant::Tool(rule) => tools.add(Some(rule), &case.name),
                    MissingGrant::Scaffold => scaffolds.add(None, &case.name),
                }
            }
        }
        let mut missing_grants = vec![
            (Grant::RealServers(Vec::from_iter(servers.names)), servers.cases),
            (Grant::Tools(Vec::from_iter(tools.names)), tools.cases),
            (Grant::Scaffolds, scaffolds.cases),
        ];
        missing_grants.retain(|(_, cases)| !cases.is_empty());
        Self {
            forecast: cells.forecast(|_| true),
            sources: arms.into_iter().flat_map(|arm| project.sources_of(arm)).collect(),
            missing_grants,
        }
    }
}

impl Lack {
    fn add(&mut self, name: Option<String>, case: &str) {
        self.names.extend(name);
        if self.cases.last().is_none_or(|last| last != case) {
            self.cases.push(case.to_owned());
        }
    }
}
