//! The plugin's parts, each with whether it loaded, how often it was used and which cases cover it.

use std::collections::BTreeMap;

use crate::engine::{Board, Row};
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::diagnostic::Place;
use crate::model::grader::Check;
use crate::model::mock::{server_id, tool_name};
use crate::model::plugin::{Component, ComponentKind, Hook, Plugin, Server};
use crate::model::run::{Activity, Purpose};
use crate::model::transcript::Init;
use crate::tui::widgets::text::{Span, dim, span};
use crate::tui::widgets::theme;

pub struct Part {
    pub kind: &'static str,
    pub name: String,
    /// Its description, command or configuration.
    pub about: String,
    pub place: Place,
    pub loaded: Span,
    /// In the with-arm's current runs.
    pub uses: u32,
    /// The cases that name it or whose runs used it.
    pub cases: Vec<String>,
}

pub fn of(board: &Board, init: Option<&Init>) -> Vec<Part> {
    let mut parts = Vec::new();
    for plugin in &board.suite.plugins {
        let survey = Survey { board, plugin, init };
        parts.push(survey.manifest());
        parts.extend(plugin.components.iter().map(|component| survey.component(component)));
        parts.extend(plugin.hooks.iter().map(|hook| survey.hook(hook)));
        parts.extend(plugin.servers.iter().map(|server| survey.server(server)));
    }
    parts
}

struct Survey<'a> {
    board: &'a Board,
    plugin: &'a Plugin,
    init: Option<&'a Init>,
}

impl Survey<'_> {
    fn manifest(&self) -> Part {
        let plugin = self.plugin;
        let (_, cases) = self.coverage(|_, _| 0, |_, _| true);
        let errors = self.init.map(|init| init.plugin_errors.join("; ")).filter(|errors| !errors.is_empty());
        let fault = plugin.manifest_fault.clone().or(errors);
        Part {
            kind: "plugin",
            name: [Some(&plugin.name), plugin.version.as_ref()]
                .into_iter()
                .flatten()
                .cloned()
                .collect::<Vec<_>>()
                .join(" "),
            loaded: match fault {
                Some(_) => span("✗ with errors", theme::BAD),
                None => self.loaded(|init| init.plugins.contains(&plugin.name)),
            },
            about: fault.unwrap_or_else(|| plugin.root.display().to_string()),
            place: Place::start_of(plugin.manifest.as_ref().unwrap_or(&plugin.root)),
            uses: 0,
            cases,
        }
    }

    fn component(&self, component: &Component) -> Part {
        let (kind, known): (_, fn(&Init) -> &Vec<String>) = match component.kind {
            ComponentKind::Skill => ("skill", |init| &init.skills),
            ComponentKind::Command => ("command", |init| &init.commands),
            ComponentKind::Agent => ("agent", |init| &init.agents),
        };
        let is_typed = |case: &Case| {
            let first = case.task.prompt.split_whitespace().next().filter(|word| word.starts_with('/'));
            component.kind != ComponentKind::Agent && first.is_some_and(|word| component.answers_to(word))
        };
        let used = |activity: &Activity, case: &Case| match component.kind {
            ComponentKind::Agent => sum(&activity.agents, |agent| component.answers_to(agent)),
            _ => {
                activity.fired.iter().filter(|(skill, _)| component.answers_to(skill)).count() as u32
                    + u32::from(is_typed(case))
            }
        };
        let (uses, cases) = self.coverage(used, |row, case| {
            let starts_it = |check: &Check| matches!(check, Check::ToolUsed { call, .. } if call.input_match.as_ref().is_some_and(|pattern| pattern.contains(component.short_id())));
            row.should_fire.contains(&component.id)
                || is_typed(case)
                || (component.kind == ComponentKind::Agent && case.graders.iter().any(|grader| starts_it(&grader.check)))
        });
        Part {
            kind,
            name: component.short_id().to_owned(),
            about: component.description.clone().unwrap_or_else(|| "No description.".to_owned()),
            place: component.place.clone(),
            loaded: self.loaded(|init| known(init).iter().any(|id| id.contains(':') && component.answers_to(id))),
            uses,
            cases,
        }
    }

    /// Claude Code does not list the hooks that it loaded, so only a run of one shows it.
    fn hook(&self, hook: &Hook) -> Part {
        let mut serves = BTreeMap::new();
        let used = |activity: &Activity, _: &Case| {
            sum(&activity.hooks, |name| *serves.entry(name.to_owned()).or_insert_with(|| hook.serves(name)))
        };
        let (uses, cases) = self.coverage(used, |_, _| false);
        Part {
            kind: "hook",
            name: format!("{} {}", hook.event, hook.matcher.as_deref().unwrap_or_default()),
            about: hook.command().map_or_else(|| hook.config.to_string(), str::to_owned),
            place: hook.place.clone(),
            loaded: if uses > 0 {
                span("✓ ran", theme::GOOD)
            } else {
                dim(if self.init.is_some() { "never ran" } else { "not run yet" })
            },
            uses,
            cases,
        }
    }

    fn server(&self, server: &Server) -> Part {
        let id = server_id(Some(&self.plugin.name), &server.name);
        let prefix = tool_name(&id, "");
        let is_mocked = |case: &Case| case.mocks.servers.contains_key(&id);
        let names_it = |check: &Check| matches!(check, Check::ToolUsed { call, .. } if call.tool.starts_with(&prefix));
        let (uses, cases) = self.coverage(
            |activity, _| sum(&activity.tools, |tool| tool.starts_with(&prefix)),
            |_, case| case.graders.iter().any(|grader| names_it(&grader.check)),
        );
        let status =
            self.init.map(|init| init.servers.iter().find(|(name, _)| *name == id).map(|(_, status)| status.as_str()));
        let loaded = match status {
            None => dim("not run yet"),
            Some(None) => dim("not started"),
            Some(Some("connected")) if self.board.suite.cases().any(|case| is_mocked(case)) => {
                span("✓ has mocks", theme::GOOD)
            }
            Some(Some("connected")) => span("✓ connected", theme::GOOD),
            Some(Some(status)) => span(format!("✗ {status}"), theme::BAD),
        };
        // Not the whole entry, whose `env` and `headers` may hold secrets.
        let arguments = server.config["args"].as_array().into_iter().flatten();
        let words = [&server.config["command"], &server.config["type"]]
            .into_iter()
            .chain(arguments)
            .filter_map(|word| word.as_str());
        Part {
            kind: "server",
            name: server.name.clone(),
            about: words.collect::<Vec<_>>().join(" "),
            place: server.place.clone(),
            loaded,
            uses,
            cases,
        }
    }

    fn loaded(&self, is_listed: impl Fn(&Init) -> bool) -> Span {
        match self.init.map(is_listed) {
            Some(true) => span("✓ loaded", theme::GOOD),
            Some(false) => span("✗ not loaded", theme::BAD),
            None => dim("not run yet"),
        }
    }

    /// All uses, and the names of the cases that had one or that `names_it`.
    fn coverage(
        &self,
        mut used: impl FnMut(&Activity, &Case) -> u32,
        names_it: impl Fn(&Row, &Case) -> bool,
    ) -> (u32, Vec<String>) {
        let (mut total, mut cases) = (0, Vec::new());
        for row in self.board.rows() {
            let Some(case) = row.case().filter(|case| case.plugins.contains(&self.plugin.root)) else { continue };
            // A finished run stands in the probe cell too, and must count once.
            let cells = row.cells.iter().filter(|cell| cell.arm == Arm::With);
            let runs = cells.flat_map(|cell| {
                cell.runs().filter(|run| cell.purpose == Purpose::Score || run.record.key.purpose() == Purpose::Probe)
            });
            let runs = runs.filter(|run| run.record.ending.loss().is_none());
            let uses: u32 = runs.map(|run| used(&run.record.activity, case)).sum();
            total += uses;
            cases.extend((uses > 0 || names_it(row, case)).then(|| case.name.clone()));
        }
        (total, cases)
    }
}

fn sum(counts: &BTreeMap<String, u32>, mut is_wanted: impl FnMut(&str) -> bool) -> u32 {
    counts.iter().filter(|(name, _)| is_wanted(name)).map(|(_, count)| count).sum()
}
