//! A run as an auditor reads it: every tool call in order, with its arguments and the hooks around it.

use std::collections::{BTreeSet, HashMap};

use super::calls::{self, Decision};
use crate::model::case::Case;
use crate::model::plugin::Hook;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::model::transcript::{Event, HookResult, Kind, ToolCall, Transcript};
use crate::tui::action::Landmark;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{Line, bold, dim, line, span};
use crate::tui::widgets::theme;

/// A tool call with its hooks, or without a call, hooks of the session.
#[derive(Default)]
struct Step<'a> {
    call: Option<&'a ToolCall>,
    /// Each with the milliseconds that it took.
    hooks: Vec<(&'a HookResult, u32)>,
    /// Its text, and whether that is an error.
    result: Option<(&'a str, bool)>,
    denied: bool,
}

impl Step<'_> {
    fn runs_of(&self, name: &str) -> usize {
        self.hooks.iter().filter(|(hook, _)| hook.name == name).count()
    }
}

pub fn blocks(transcript: &Transcript, case: &Case, suite: &Suite) -> Vec<Block> {
    let registered: Vec<_> =
        case.plugins.iter().filter_map(|root| suite.plugin(root)).flat_map(|plugin| &plugin.hooks).collect();
    let steps = steps(transcript.events().iter().filter(|event| !calls::is_our_hook(&event.kind, suite)), &registered);
    let cwd = transcript.init().map_or("", |init| &init.cwd);
    let hook_runs = steps.iter().map(|step| step.hooks.len()).sum();
    let totals = format!("{}, {}", counted(transcript.calls().count(), "tool call"), counted(hook_runs, "hook run"));
    let mut blocks = vec![Block::line(bold(totals))];
    let mut number = 0;
    for step in &steps {
        blocks.push(Block::gap());
        if let Some(call) = step.call {
            number += 1;
            blocks.extend(call_blocks(step, call, calls::headline(call, case, cwd), number));
        }
        for &(hook, milliseconds) in &step.hooks {
            // Events do not say which command ran, so a repeat shows only as more runs than there are commands.
            let commands: BTreeSet<_> = serving(&registered, &hook.name).map(|hook| hook.config.to_string()).collect();
            let is_repeat = step.call.is_some() && !commands.is_empty() && step.runs_of(&hook.name) > commands.len();
            let mut added = calls::hook(hook, milliseconds, is_repeat.then(|| span("! ran twice  ", theme::WARN)));
            added[0].landmark = (is_repeat || Decision::of(hook).is_trouble()).then_some(Landmark::Error);
            blocks.extend(added);
        }
    }
    blocks
}

fn call_blocks(step: &Step, call: &ToolCall, headline: Line, number: usize) -> Vec<Block> {
    let (ending, landmark) = match (step.denied, step.result) {
        (true, _) => (span("⊘ denied", theme::BAD), Some(Landmark::Error)),
        (_, Some((_, true))) => (span("✗ error", theme::BAD), Some(Landmark::Error)),
        (_, Some((_, false))) => (span("✓", theme::GOOD), call.skill().map(|_| Landmark::Skill)),
        (_, None) => (dim("no result"), None),
    };
    let mut head = Block::summary(line(std::iter::once(dim(format!("{number} "))).chain(headline)), ending);
    head.landmark = landmark;
    let result = step.result.into_iter().flat_map(|(text, is_error)| calls::result(text, is_error));
    let mut blocks = head.over(calls::input(call).into_iter().chain(result));
    blocks.extend(Block::bullet(dim("  "), &one_line(&call.input.to_string(), 400), theme::DIM));
    blocks
}

fn serving<'a>(registered: &'a [&Hook], name: &'a str) -> impl Iterator<Item = &'a &'a Hook> {
    registered.iter().filter(move |hook| hook.serves(name))
}

/// A hook event names its tool but not its call. It goes to the oldest open call of that tool that has not had all
/// its hooks, or else to the newest.
fn steps<'a>(events: impl Iterator<Item = &'a Event>, registered: &[&Hook]) -> Vec<Step<'a>> {
    let mut steps: Vec<Step> = Vec::new();
    let mut open: Vec<(&ToolCall, usize)> = Vec::new();
    let mut started = HashMap::new();
    for event in events {
        let position = |id: &str| open.iter().position(|(call, _)| call.id == id);
        match &event.kind {
            Kind::Call(call) => {
                open.push((call, steps.len()));
                steps.push(Step { call: Some(call), ..Step::default() });
            }
            Kind::Denied { call, .. } => position(call).into_iter().for_each(|at| steps[open[at].1].denied = true),
            Kind::ToolResult { call, text, is_error } => {
                if let Some(at) = position(call) {
                    steps[open.remove(at).1].result = Some((text, *is_error));
                }
            }
            Kind::HookStarted { id, .. } => started.extend([(id, event.at_ms)]),
            Kind::HookEnded(hook) => {
                let run = (hook, event.at_ms.saturating_sub(started.remove(&hook.id).unwrap_or(event.at_ms)));
                let tool = hook.name.split_once(':').map(|(_, tool)| tool);
                let candidates =
                    || open.iter().filter(|(call, _)| Some(call.tool.as_str()) == tool).map(|(_, step)| *step);
                let due = serving(registered, &hook.name).count().max(1);
                match candidates().find(|&step| steps[step].runs_of(&hook.name) < due).or(candidates().next_back()) {
                    Some(step) => steps[step].hooks.push(run),
                    None => steps.push(Step { hooks: vec![run], ..Step::default() }),
                }
            }
            _ => {}
        }
    }
    steps
}
