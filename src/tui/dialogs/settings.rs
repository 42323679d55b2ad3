//! The form that changes runs, models, concurrency, the budget and grants without a restart.

use super::form::{self, Form, FormField, Select};
use crate::engine::Command;
use crate::model::layout::Layout;
use crate::model::settings::{DEFAULT_JUDGE, Grants, Servers};
use crate::model::values;
use crate::tui::captions;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct SettingsForm {
    runs: TextField,
    model: TextField,
    judge: TextField,
    jobs: TextField,
    budget: TextField,
    tools: TextField,
    scaffold: Select<bool>,
    servers: Select<Servers>,
    /// Only for a project.
    claude_md: Option<Select<bool>>,
}

pub fn open(state: &mut State) {
    let (settings, status) = (&state.settings, &state.board.status);
    let servers = [
        ("mocks only", Servers::Mocked),
        ("real where there is no mock", Servers::RealWhereUnmocked),
        ("all real", Servers::Real),
    ];
    let is_project = state.board.suite.plugins.iter().any(|plugin| plugin.layout == Layout::Project);
    let has_claude_md = settings.selection.claude_md;
    let claude_md = Select::fixed([("left out", false), ("in every arm", true)]).starting_at(&has_claude_md);
    let form = SettingsForm {
        claude_md: if is_project || has_claude_md { Some(claude_md) } else { None },
        runs: field(settings.runs).or("each case's own number"),
        model: field(settings.model.as_ref()).or("each case's own, or Claude Code's default"),
        judge: field(settings.judge_model.as_ref()).or(DEFAULT_JUDGE),
        jobs: field(settings.jobs).or("as many as the machine and the provider allow"),
        budget: field(status.budget_usd).or("unchanged"),
        tools: TextField::new(&status.grants.tools.join(", ")).or("such as Write, Bash(npm test *)"),
        scaffold: Select::fixed([("do not run", false), ("run as you", true)]).starting_at(&status.grants.scaffold),
        servers: Select::fixed(servers).starting_at(&status.grants.servers),
    };
    form::open("Settings", format!("In use: {}", captions::identity(state)), form, state);
}

fn field(value: Option<impl ToString>) -> TextField {
    TextField::new(&value.map(|value| value.to_string()).unwrap_or_default())
}

/// `None` for an empty field.
fn parse<T>(label: &str, field: &TextField, parse: fn(&str) -> Result<T, String>) -> Result<Option<T>, String> {
    values::unless_empty(parse)(&field.text()).map_err(|why| format!("{label}: {why}"))
}

impl Form for SettingsForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        let mut fields: Vec<(_, &mut dyn FormField)> = vec![
            ("Runs", &mut self.runs),
            ("Model", &mut self.model),
            ("Judge", &mut self.judge),
            ("At once", &mut self.jobs),
            ("Budget, $", &mut self.budget),
            ("Allowed tools", &mut self.tools),
            ("Scaffolds", &mut self.scaffold),
            ("MCP servers", &mut self.servers),
        ];
        if let Some(claude_md) = &mut self.claude_md {
            fields.push(("CLAUDE.md", claude_md));
        }
        fields
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let runs = parse("Runs", &self.runs, values::exact_runs)?;
        let model = parse("Model", &self.model, |name| Ok(name.to_owned()))?;
        let judge = parse("Judge", &self.judge, |name| Ok(name.to_owned()))?;
        let jobs = parse("At once", &self.jobs, values::jobs)?;
        let budget = parse("Budget", &self.budget, |text| values::dollars(text.trim_start_matches('$')))?;
        let wanted = Grants {
            tools: parse("Allowed tools", &self.tools, values::allowed)?.unwrap_or_default().0,
            withheld: state.settings.grants.withheld.clone(),
            scaffold: *self.scaffold.value(),
            servers: *self.servers.value(),
        };

        if let Some(usd) = budget
            && budget != state.board.status.budget_usd
        {
            state.set_budget(usd);
        }
        let in_force = state.board.status.grants.clone();
        if wanted != in_force {
            state.send(Command::ForgetGrants { except: wanted.clone() });
        }
        state.configure(|settings| {
            settings.runs = runs;
            settings.model = model;
            settings.judge_model = judge;
            settings.jobs = jobs;
            settings.selection.claude_md = self.claude_md.as_ref().is_some_and(|select| *select.value());
            // The engine adds the tools that it remembers, so they must not be listed here too.
            let is_remembered = |rule: &String| in_force.tools.contains(rule) && !settings.grants.tools.contains(rule);
            let tools = wanted.tools.iter().filter(|rule| !is_remembered(rule)).cloned().collect();
            settings.grants = Grants { tools, ..wanted };
        });
        Ok(())
    }
}
