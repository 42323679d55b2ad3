//! The plugin's parts, each with whether it loaded, how often it was used and which cases cover it.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::styled::{Styled, Tone};
use crate::engine::{Board, Row};
use crate::model::activity::Activity;
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::diagnostic::Place;
use crate::model::grader::Check;
use crate::model::mock::{server_id, tool_name};
use crate::model::plugin::{Component, ComponentKind, Hook, Plugin, Server};
use crate::model::run::Purpose;
use crate::model::transcript::Init;

pub struct PluginPart {
    pub kind: &'static str,
    pub name: String,
    /// Its description, command or configuration.
    pub about: String,
    pub place: Place,
    /// Whether Claude Code loaded it, in a word or two.
    pub loaded: Styled,
    /// In the with-arm's current runs.
    pub uses: u32,
    /// The cases that name it or whose runs used it.
    pub cases: Vec<String>,
}

/// `init` is what Claude Code reported in the latest run, which was given the `latest` plugins.
pub fn parts(board: &Board, init: Option<&Init>, latest: &[Arc<Plugin>]) -> Vec<PluginPart> {
    let mut parts = Vec::new();
    for plugin in board.suite.plugins_in_view() {
        let init = if latest.iter().any(|given| given.id == plugin.id) { init } else { None };
        let loads_plugin = |row: &&Row| row.case().is_some_and(|case| case.plugins.contains(&plugin.id));
        let coverage = Coverage { board, plugin, init, rows: board.rows().filter(loads_plugin).collect() };
        parts.push(coverage.manifest());
        parts.extend(plugin.components.iter().map(|component| coverage.component(component)));
        parts.extend(plugin.hooks.iter().map(|hook| coverage.hook(hook)));
        parts.extend(plugin.servers.iter().map(|server| coverage.server(server)));
    }
    parts
}

struct Coverage<'a> {
    board: &'a Board,
    plugin: &'a Plugin,
    init: Option<&'a Init>,
    /// Those whose case loads the plugin.
    rows: Vec<&'a Row>,
}

impl Coverage<'_> {
    fn manifest(&self) -> PluginPart {
        let plugin = self.plugin;
        let (_, cases) = self.uses(|_, _| 0, |_, _| true);
        let errors = self.init.map(|init| init.plugin_errors.join("; ")).filter(|errors| !errors.is_empty());
        let fault = plugin.manifest_fault.clone().or(errors);
        PluginPart {
            kind: if plugin.layout.has_prefix() { "plugin" } else { "folder" },
            name: match &plugin.version {
                Some(version) => format!("{} {version}", plugin.name),
                None => plugin.name.clone(),
            },
            loaded: match fault {
                Some(_) => Styled::new(Tone::Bad, "✗ with errors"),
                None => self.loaded(|init| !plugin.layout.has_prefix() || init.plugins.contains(&plugin.name)),
            },
            about: fault.unwrap_or_else(|| plugin.root.display().to_string()),
            place: Place::start_of(plugin.manifest.as_ref().unwrap_or(&plugin.root)),
            uses: 0,
            cases,
        }
    }

    fn component(&self, component: &Component) -> PluginPart {
        let (kind, known): (_, fn(&Init) -> &Vec<String>) = match component.kind {
            ComponentKind::Skill => ("skill", |init| &init.skills),
            ComponentKind::Command => ("command", |init| &init.commands),
            ComponentKind::Agent => ("agent", |init| &init.agents),
        };
        let is_typed = |case: &Case| {
            component.kind != ComponentKind::Agent
                && case.task.slash_command().is_some_and(|name| component.answers_to(name))
        };
        let used = |activity: &Activity, case: &Case| match component.kind {
            ComponentKind::Agent => sum(&activity.agents, |agent| component.answers_to(agent)),
            _ => {
                activity.fired.iter().filter(|(skill, _)| component.answers_to(skill)).count() as u32
                    + u32::from(is_typed(case))
            }
        };
        let (uses, cases) = self.uses(used, |row, case| {
            row.should_fire.contains(&component.id)
                || is_typed(case)
                || (component.kind == ComponentKind::Agent
                    && case.graders.iter().any(|grader| grader.mentions(component.short_id())))
        });
        PluginPart {
            kind,
            name: component.short_id().to_owned(),
            about: component.description.clone().unwrap_or_else(|| "No description.".to_owned()),
            place: component.place.clone(),
            loaded: self.loaded(|init| {
                known(init).iter().any(|id| id.starts_with(component.prefix()) && component.answers_to(id))
            }),
            uses,
            cases,
        }
    }

    /// Claude Code does not list the hooks that it loaded, so only a run of one shows it.
    fn hook(&self, hook: &Hook) -> PluginPart {
        let mut serves = BTreeMap::new();
        let used = |activity: &Activity, _: &Case| {
            sum(&activity.hooks, |name| *serves.entry(name.to_owned()).or_insert_with(|| hook.serves(name)))
        };
        let (uses, cases) = self.uses(used, |_, _| false);
        PluginPart {
            kind: "hook",
            name: format!("{} {}", hook.event, hook.matcher.as_deref().unwrap_or_default()),
            about: hook.command().map_or_else(|| hook.config.to_string(), str::to_owned),
            place: hook.place.clone(),
            loaded: if uses > 0 {
                Styled::new(Tone::Good, "✓ ran")
            } else {
                Styled::new(Tone::Dim, if self.has_run() { "never ran" } else { "not run yet" })
            },
            uses,
            cases,
        }
    }

    fn server(&self, server: &Server) -> PluginPart {
        let id = server_id(Some(&self.plugin.name), &server.name);
        let prefix = tool_name(&id, "");
        let is_mocked = |case: &Case| case.mocks.servers.contains_key(&id);
        let names_it = |check: &Check| matches!(check, Check::ToolUsed { call, .. } if call.tool.starts_with(&prefix));
        let (uses, cases) = self.uses(
            |activity, _| sum(&activity.tools, |tool| tool.starts_with(&prefix)),
            |_, case| case.graders.iter().any(|grader| names_it(&grader.check)),
        );
        let status =
            self.init.map(|init| init.servers.iter().find(|(name, _)| *name == id).map(|(_, status)| status.as_str()));
        let loaded = match status {
            None => Styled::new(Tone::Dim, "not run yet"),
            Some(None) => Styled::new(Tone::Dim, "not started"),
            Some(Some("connected")) if self.board.suite.cases().any(|case| is_mocked(case)) => {
                Styled::new(Tone::Good, "✓ has mocks")
            }
            Some(Some("connected")) => Styled::new(Tone::Good, "✓ connected"),
            Some(Some(status)) => Styled::new(Tone::Bad, format!("✗ {status}")),
        };
        // Not the whole entry, whose `env` and `headers` may hold secrets.
        let arguments = server.config["args"].as_array().into_iter().flatten();
        let words = [&server.config["command"], &server.config["type"]]
            .into_iter()
            .chain(arguments)
            .filter_map(|word| word.as_str());
        PluginPart {
            kind: "server",
            name: server.name.clone(),
            about: words.collect::<Vec<_>>().join(" "),
            place: server.place.clone(),
            loaded,
            uses,
            cases,
        }
    }

    fn loaded(&self, is_listed: impl Fn(&Init) -> bool) -> Styled {
        match self.init.map(is_listed) {
            Some(true) => Styled::new(Tone::Good, "✓ loaded"),
            Some(false) => Styled::new(Tone::Bad, "✗ not loaded"),
            None if self.has_run() => Styled::new(Tone::Dim, "ran earlier"),
            None => Styled::new(Tone::Dim, "not run yet"),
        }
    }

    fn has_run(&self) -> bool {
        let mut cells = self.rows.iter().flat_map(|row| &row.cells);
        cells.any(|cell| cell.arm == Arm::WITH && cell.runs().any(|run| run.record.ending.is_graded()))
    }

    /// All uses, and the names of the cases that had one or that `names_it`.
    fn uses(
        &self,
        mut used: impl FnMut(&Activity, &Case) -> u32,
        names_it: impl Fn(&Row, &Case) -> bool,
    ) -> (u32, Vec<String>) {
        let (mut total, mut cases) = (0, Vec::new());
        for &row in &self.rows {
            let Some(case) = row.case() else { continue };
            // A finished run stands in the probe cell too, and must count once.
            let cells = row.cells.iter().filter(|cell| cell.arm == Arm::WITH);
            let runs = cells.flat_map(|cell| {
                cell.runs().filter(|run| cell.purpose == Purpose::Score || run.record.key.purpose() == Purpose::Probe)
            });
            let runs = runs.filter(|run| run.record.ending.loss().is_none());
            let uses: u32 = runs.map(|run| used(&run.record.activity, case)).sum();
            total += uses;
            if uses > 0 || names_it(row, case) {
                cases.push(case.name.clone());
            }
        }
        (total, cases)
    }
}

fn sum(counts: &BTreeMap<String, u32>, mut is_wanted: impl FnMut(&str) -> bool) -> u32 {
    counts.iter().filter(|(name, _)| is_wanted(name)).map(|(_, count)| count).sum()
}
