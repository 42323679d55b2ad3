//! The form that changes runs, models, concurrency, the budget and grants without a restart.

use std::ops::RangeInclusive;

use super::Overlay;
use super::form::{Entry, Form};
use crate::engine::Command;
use crate::model::settings::{DEFAULT_JUDGE, Grants, MAX_JOBS, Servers, rules_in};
use crate::tui::chrome;
use crate::tui::state::State;
use crate::tui::widgets::field::Field;

const MAX_RUNS: usize = 50;
const SCAFFOLDS: [&str; 2] = ["do not run", "run as you"];
const SERVERS: [(Servers, &str); 3] = [
    (Servers::Mocked, "mocks only"),
    (Servers::RealWhereUnmocked, "real where there is no mock"),
    (Servers::Real, "all real"),
];

impl Form {
    pub fn settings(state: &State) -> Overlay {
        let (settings, grants) = (&state.settings, &state.board.status.grants);
        let entry = |label, value: Option<String>, default: &str| {
            Entry::text(label, Field::new(&value.unwrap_or_default()).or(default))
        };
        let servers = SERVERS.iter().position(|(servers, _)| *servers == grants.servers).unwrap_or_default();
        let entries = vec![
            entry("Runs", settings.runs.map(|runs| runs.to_string()), "each case's own number"),
            entry("Model", settings.model.clone(), "each case's own, or Claude Code's default"),
            entry("Judge", settings.judge_model.clone(), DEFAULT_JUDGE),
            entry("At once", settings.jobs.map(|jobs| jobs.to_string()), &settings.concurrency().to_string()),
            entry("Budget, $", state.board.status.budget_usd.map(|usd| usd.to_string()), "unchanged"),
            entry("Allowed tools", Some(grants.tools.join(", ")), "such as Write, Bash(npm test *)"),
            Entry::choice("Scaffolds", SCAFFOLDS, grants.scaffold.into()),
            Entry::choice("MCP servers", SERVERS.map(|(_, name)| name), servers),
        ];
        Form::overlay("Settings", entries, format!("In use: {}", chrome::identity(state)), Box::new(apply))
    }
}

fn apply(values: &[String], state: &mut State) -> Result<(), String> {
    let [runs, model, judge, jobs, budget, tools, scaffolds, servers] = values else { return Ok(()) };
    let (runs, jobs) = (whole("Runs", runs, 1..=MAX_RUNS)?, whole("At once", jobs, 1..=MAX_JOBS)?);
    let amount =
        |text: String| text.trim_start_matches('$').parse().ok().filter(|usd: &f64| usd.is_finite() && *usd >= 0.0);
    let budget =
        given(budget).map(|text| amount(text).ok_or("the budget must be an amount such as 12.50")).transpose()?;
    if let Some(usd) = budget.filter(|_| budget != state.board.status.budget_usd) {
        state.send(Command::Budget(usd));
    }
    let grants = Grants {
        tools: rules_in(tools).map(str::to_owned).collect(),
        withheld: state.settings.grants.withheld.clone(),
        scaffold: scaffolds == SCAFFOLDS[1],
        servers: SERVERS.iter().find(|(_, name)| name == servers).map_or(Servers::Mocked, |(servers, _)| *servers),
    };
    if grants != state.board.status.grants {
        state.send(Command::ForgetGrants);
        state.settings.grants = grants;
    }
    state.configure(|settings| {
        (settings.runs, settings.jobs) = (runs.map(|runs| runs as u32), jobs);
        (settings.model, settings.judge_model) = (given(model), given(judge));
    });
    Ok(())
}

fn given(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

fn whole(label: &str, text: &str, range: RangeInclusive<usize>) -> Result<Option<usize>, String> {
    let refusal = || format!("{label} must be a whole number from {} to {}", range.start(), range.end());
    given(text).map(|text| text.parse().ok().filter(|number| range.contains(number)).ok_or_else(refusal)).transpose()
}
