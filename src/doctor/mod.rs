//! `doctor`: finds what would keep runs from working on this machine, and says what to do about it.

mod live;
mod machine;

use serde::Serialize;

pub use live::{BUDGET_USD, live_checks};
pub use machine::machine_checks;

use crate::model::identity::SetupCheck;
use crate::os::dirs;
use crate::view::{Mark, Styled, Tone};

/// Meant for a bug report, so it names no secret, account or user.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetupReport {
    skilldelta_version: &'static str,
    system: String,
    checks: Vec<SetupCheck>,
}

impl SetupReport {
    pub fn new(mut checks: Vec<SetupCheck>) -> Self {
        if let Some(home) = dirs::home().ok().filter(|home| home.parent().is_some()) {
            for spelling in home.canonicalize().into_iter().chain([home]) {
                for check in &mut checks {
                    check.found = check.found.replace(spelling.to_string_lossy().trim_end_matches('/'), "~");
                }
            }
        }
        let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
        Self { skilldelta_version: env!("CARGO_PKG_VERSION"), system, checks }
    }

    pub fn passes(&self) -> bool {
        self.checks.iter().all(|check| check.ok)
    }

    pub fn text(&self) -> Styled {
        let width = self.checks.iter().map(|check| check.name.len()).max().unwrap_or_default();
        let mut lines =
            vec![Styled::new(Tone::Dim, format!("skilldelta {} on {}", self.skilldelta_version, self.system))];
        for check in &self.checks {
            let name = format!(" {:width$}  ", check.name);
            lines.push(Mark::of(Some(check.ok)).styled().and(Tone::Bold, name).and(Tone::Plain, &check.found));
            if let Some(remedy) = &check.remedy {
                lines.push(Styled::new(Tone::Warning, format!("  {:width$}  → {remedy}", "")));
            }
        }
        Styled::lines(lines)
    }
}
