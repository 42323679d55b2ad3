//! A run as an auditor reads it: every tool call in order, with its arguments and the hooks around it.

use super::calls;
use crate::model::case::Case;
use crate::model::plugin::Hook;
use crate::model::text::{counted, one_line};
use crate::model::transcript::{ToolCall, Transcript};
use crate::tui::action::Landmark;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{Line, bold, dim, line, span};
use crate::tui::widgets::theme;
use crate::view::steps::{self, CallNumber, CallResult, HookRun, StepKind};

pub fn blocks(transcript: &Transcript, case: &Case, registered: &[&Hook]) -> Vec<Block> {
    let cwd = transcript.init().map_or("", |init| &init.cwd);
    let mut blocks = Vec::new();
    let mut hook_runs = 0;
    for group in steps::groups(transcript, registered) {
        match &group.step.kind {
            StepKind::Call(number, call) => {
                blocks.push(Block::gap());
                blocks.extend(call_blocks(call, group.result, calls::headline(call, case, cwd), *number));
                for run in &group.hooks {
                    blocks.extend(hook_blocks(run, group.repeats(&run.result.name, registered)));
                }
                hook_runs += group.hooks.len();
            }
            StepKind::Hook(_, run) => {
                blocks.push(Block::gap());
                blocks.extend(hook_blocks(run, false));
                hook_runs += 1;
            }
            _ => {}
        }
    }
    let totals = format!("{}, {}", counted(transcript.calls().count(), "tool call"), counted(hook_runs, "hook run"));
    blocks.insert(0, Block::line(bold(totals)));
    blocks
}

fn call_blocks(call: &ToolCall, result: Option<CallResult>, headline: Line, number: CallNumber) -> Vec<Block> {
    let (ending, landmark) = match result {
        Some(CallResult { is_denied: true, .. }) => (span("⊘ denied", theme::BAD), Some(Landmark::Error)),
        Some(CallResult { is_error: true, .. }) => (span("✗ error", theme::BAD), Some(Landmark::Error)),
        Some(_) => (span("✓", theme::GOOD), call.skill().map(|_| Landmark::Skill)),
        None => (dim("no result"), None),
    };
    let mut head = Block::summary(line(std::iter::once(dim(format!("{number} "))).chain(headline)), ending);
    head.landmark = landmark;
    let result = result.into_iter().flat_map(|result| calls::result(result.text, result.is_error));
    let mut blocks = head.over(calls::input(call).into_iter().chain(result));
    blocks.extend(Block::bullet(dim("  "), &one_line(&call.input.to_string(), 400), theme::DIM));
    blocks
}

fn hook_blocks(run: &HookRun, is_repeat: bool) -> Vec<Block> {
    let mut blocks = calls::hook(run, is_repeat.then(|| span("! ran twice  ", theme::WARN)));
    if is_repeat || !run.decision.has_passed() {
        blocks[0].landmark = Some(Landmark::Error);
    }
    blocks
}
