//! `skilldelta check`.

use std::mem::ManuallyDrop;
use std::sync::Arc;

use anyhow::Result;
use clap::Args;

use super::choices::Choices;
use super::flags::{FilterFlags, GrantFlags, JsonFlag, TargetFlags};
use crate::headless::Exit;
use crate::headless::console::{self, Json, Stream};
use crate::model::settings::Settings;
use crate::model::suite::{Finding, Suite};
use crate::model::text::counted;
use crate::os::Helper;
use crate::os::matcher::Matcher;
use crate::{check, suite};

const EXAMPLES: &str = "\
Nothing from the plugin is run. Give the grants that the runs will have, since some findings depend on them.

Examples:
  skilldelta check my-plugin
  skilldelta check . --strict --allow-tools Write --json findings.json";

/// Find faults in the plugin and its suite, without a model call
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct CheckCommand {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    grants: GrantFlags,
    /// The model that the runs will use, which decides how much room the list of skills has
    #[arg(long, help_heading = "Runs")]
    model: Option<String>,
    /// Exit 1 on warnings too
    #[arg(long, help_heading = "Output")]
    strict: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl CheckCommand {
    pub fn execute(self) -> Result<Exit> {
        let Choices { mut settings, config, .. } = Choices::new(&self.target, self.filter, self.grants)?;
        settings.model = self.model.or(config.model);
        // The process is about to end, and need not free a large suite piece by piece first.
        let suite = ManuallyDrop::new(suite::load(&settings.selection)?);
        let findings = find(&suite, &settings)?;
        let json = Json::from(self.json);
        if json != Json::Stdout {
            print(&findings, Stream::Out);
            Stream::Out.line(format!("found {}", suite.summary()));
            if let (1.., Some(parent)) = (suite.siblings.len(), suite.root.parent()) {
                let (siblings, folder) = (counted(suite.siblings.len(), "other skill"), console::near(parent));
                Stream::Out
                    .line(format!("its folder has {siblings}; `--with-plugin '{folder}/*'` runs it beside them"));
            }
            let errors = findings.iter().filter(|finding| finding.diagnostic.is_error()).count();
            Stream::Out.line(format!(
                "{} of {} loaded · {} · {}",
                suite.cases().count(),
                counted(suite.entries.len(), "case"),
                counted(errors, "error"),
                counted(findings.len() - errors, "warning"),
            ));
        }
        if json != Json::No {
            json.deliver(&check::to_json(&suite, &findings))?;
        }
        Ok(if passes(&findings, self.strict) { Exit::Success } else { Exit::Failure })
    }
}

pub fn find(suite: &Suite, settings: &Settings) -> Result<Vec<Finding>> {
    let matcher = Arc::new(Matcher::new(Helper::this_program()?));
    Ok(check::check(suite, &check::CheckContext::new(settings, matcher)))
}

pub fn print(findings: &[Finding], stream: Stream) {
    stream.diagnostics(findings.iter().map(|finding| &finding.diagnostic));
}

pub fn passes(findings: &[Finding], strict: bool) -> bool {
    findings.iter().all(|finding| !strict && !finding.diagnostic.is_error())
}
