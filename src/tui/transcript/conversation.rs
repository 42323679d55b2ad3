//! A run's events as a conversation that reads like Claude Code's own. It is written as the events come, so a live
//! run costs only its newest event.

use std::collections::HashMap;

use super::calls;
use crate::model::case::Case;
use crate::model::plugin::Hook;
use crate::model::text::{counted, one_line};
use crate::model::transcript::{Draft, Finish, Init, Tokens, ToolCall, TranscriptEvent};
use crate::tui::action::Landmark;
use crate::tui::widgets::block::{Block, Fold};
use crate::tui::widgets::text::{Span, bold, dim, line, span};
use crate::tui::widgets::{figures, theme};
use crate::view::steps::{CallNumber, CallResult, Step, StepKind, StepReader};

/// How much of an error shows while its call is folded.
const GIST_CHARACTERS: usize = 120;

#[derive(Debug, Default)]
pub struct Conversation {
    cwd: String,
    reader: StepReader,
    /// The calls that later steps may still add to.
    calls: HashMap<CallNumber, ShownCall>,
    turns: Vec<ShownTurn>,
    has_subagents: bool,
}

#[derive(Debug)]
struct ShownCall {
    call: ToolCall,
    block: usize,
}

#[derive(Debug)]
struct ShownTurn {
    block: usize,
    seconds: f64,
    tokens: Tokens,
}

impl Conversation {
    pub fn prompt(case: &Case) -> Vec<Block> {
        let mut blocks = Block::bullet(span("› ", theme::KEY), &case.task.prompt, theme::BOLD);
        blocks.push(Block::gap());
        blocks
    }

    /// The block that is still being written.
    pub fn draft(draft: &Draft, text: &str) -> Vec<Block> {
        match draft {
            Draft::Text => Block::markdown(&format!("{}▌", text.trim_end())),
            Draft::Thinking => Block::bullet(dim("✻ "), text, theme::DIM.italic()),
            Draft::Call(tool) => {
                vec![Block::summary(line([dim("● "), bold(tool), dim(format!(" {}", one_line(text, 240)))]), dim("…"))]
            }
        }
    }

    pub fn add(&mut self, event: &TranscriptEvent, case: &Case, registered: &[&Hook], blocks: &mut Vec<Block>) {
        let Some(Step { parent, kind }) = self.reader.read(event, registered) else { return };
        self.has_subagents |= event.parent.is_some();
        let (at, depth) = match self.block_of(parent) {
            Some(head) => (end_of_call(blocks, head), blocks[head].depth + 1),
            None => (blocks.len(), 0),
        };
        let added = match kind {
            StepKind::Started(init) => {
                self.cwd.clone_from(&init.cwd);
                startup_errors(init)
            }
            StepKind::Reply(text) => Block::markdown(text),
            StepKind::Thinking(text) => folded("✻ Thinking", text),
            StepKind::Injected(text) => folded("  ↳ added to the conversation", text),
            StepKind::SkillBody(call, text) => {
                if let Some(head) = self.block_of(Some(call)) {
                    self.add_details(head, Block::text(text, theme::DIM), blocks);
                }
                return;
            }
            StepKind::Call(number, call) => {
                self.insert(self.call_blocks(call, case), at, depth, blocks);
                self.calls.insert(number, ShownCall { call: call.clone(), block: at });
                return;
            }
            StepKind::Result(call, result) => return self.add_result(call, result, blocks),
            StepKind::Turn { seconds, tokens } => {
                let turn = ShownTurn { block: blocks.len(), seconds, tokens };
                blocks.push(Block::remark(turn.footer(self.turns.len(), None)));
                self.turns.push(turn);
                return;
            }
            StepKind::Hook(call, run) => {
                let mut added = calls::hook(&run, None);
                if !run.decision.has_passed() {
                    added[0].landmark = Some(Landmark::Error);
                }
                match self.block_of(call) {
                    Some(head) => return self.insert(added, end_of_call(blocks, head), blocks[head].depth, blocks),
                    None => added,
                }
            }
            StepKind::Retry(text) => flagged(span("↻ ", theme::WARN), &text),
            StepKind::UsageLimit => error("the plan's usage limit is reached"),
            StepKind::Notice(text) => Block::bullet(span("i ", theme::WARN), text, theme::DIM.italic()),
            StepKind::Finished(finish) => return self.price_turns(finish, blocks),
        };
        self.insert(added, at, depth, blocks);
    }

    fn block_of(&self, call: Option<CallNumber>) -> Option<usize> {
        Some(self.calls.get(&call?)?.block)
    }

    fn call_blocks(&self, call: &ToolCall, case: &Case) -> Vec<Block> {
        let is_skill = call.skill().is_some();
        let aside = dim(if is_skill { format!("turn {}", self.turns.len() + 1) } else { "…".to_owned() });
        let mut head = Block::summary(calls::headline(call, case, &self.cwd), aside);
        head.landmark = is_skill.then_some(Landmark::Skill);
        head.over(calls::input(call))
    }

    fn add_result(&mut self, number: CallNumber, result: CallResult, blocks: &mut Vec<Block>) {
        let CallResult { text, is_error, is_denied } = result;
        let Some(&ShownCall { ref call, block: head }) = self.calls.get(&number) else { return };
        if is_denied {
            blocks[head].set_aside(span("⊘ denied", theme::BAD.bold()));
        } else if is_error {
            blocks[head].set_aside(span("✗ error", theme::BAD.bold()));
        } else if call.skill().is_none() {
            blocks[head].set_aside(calls::extent(call, text));
        }
        // A skill's body is still to come, and a subagent in the background may still speak.
        if call.skill().is_none() && call.input.get("prompt").is_none() {
            self.calls.remove(&number);
        }
        let gist = one_line(calls::gist(text), GIST_CHARACTERS);
        if !is_error || gist != text.trim() {
            self.add_details(head, calls::result(text, is_error), blocks);
        }
        if is_error {
            let gist = Block::line(span(format!("  {gist}"), theme::BAD));
            self.insert(vec![gist.at(Landmark::Error)], end_of_details(blocks, head), blocks[head].depth, blocks);
        }
    }

    fn add_details(&mut self, head: usize, details: Vec<Block>, blocks: &mut Vec<Block>) {
        let is_open = blocks[head].fold == Fold::Head { open: true };
        let details = details.into_iter().map(|block| block.into_detail(is_open)).collect();
        self.insert(details, end_of_details(blocks, head), blocks[head].depth, blocks);
    }

    fn insert(&mut self, mut added: Vec<Block>, at: usize, depth: usize, blocks: &mut Vec<Block>) {
        let turns = self.turns.iter_mut().rev().map(|turn| &mut turn.block).take_while(|block| **block >= at);
        let calls = self.calls.values_mut().map(|call| &mut call.block).filter(|block| **block >= at);
        turns.chain(calls).for_each(|block| *block += added.len());
        added.iter_mut().for_each(|block| block.depth = depth);
        blocks.splice(at..at, added);
    }

    /// The CLI gives only the run's cost. Each turn's share follows from its tokens, unless subagents, whose tokens are
    /// not reported, had a share too.
    fn price_turns(&self, finish: &Finish, blocks: &mut [Block]) {
        let total: f64 = self.turns.iter().map(ShownTurn::weight).sum();
        if self.has_subagents || total == 0.0 {
            return;
        }
        for (index, turn) in self.turns.iter().enumerate() {
            blocks[turn.block].set_aside(turn.footer(index, Some(finish.usage.usd * turn.weight() / total)));
        }
    }
}

impl ShownTurn {
    /// In input tokens, by the ratios between list prices.
    fn weight(&self) -> f64 {
        let Tokens { input, cache_read, cache_write, output } = self.tokens;
        input as f64 + 0.1 * cache_read as f64 + 1.25 * cache_write as f64 + 5.0 * output as f64
    }

    fn footer(&self, index: usize, usd: Option<f64>) -> Span {
        let Tokens { input, cache_read, cache_write, output } = self.tokens;
        let cost = match (usd, input + cache_read + cache_write + output) {
            (Some(usd), _) => format!(" · ≈{}", figures::dollars(usd)),
            (None, 0) => String::new(),
            (None, tokens) => format!(" · {}", figures::tokens(tokens)),
        };
        dim(format!("turn {} · {}{cost}", index + 1, figures::duration(self.seconds)))
    }
}

fn startup_errors(init: &Init) -> Vec<Block> {
    let dead = init.servers.iter().filter(|(_, status)| status == "failed");
    let faults = init.plugin_errors.iter().cloned().chain(dead.map(|(name, _)| format!("{name} did not start")));
    faults.flat_map(|fault| error(&fault)).collect()
}

fn end_of_details(blocks: &[Block], head: usize) -> usize {
    head + 1 + blocks[head + 1..].iter().take_while(|block| block.is_detail()).count()
}

/// Where a call's details and its subagent's events end.
fn end_of_call(blocks: &[Block], head: usize) -> usize {
    let belongs = |block: &&Block| block.is_detail() || block.depth > blocks[head].depth;
    head + 1 + blocks[head + 1..].iter().take_while(belongs).count()
}

pub fn folded(title: &str, text: &str) -> Vec<Block> {
    Block::summary(dim(title), dim(counted(text.lines().count(), "line"))).over(Block::text(text, theme::DIM))
}

pub fn error(text: &str) -> Vec<Block> {
    flagged(span("✗ ", theme::BAD), text)
}

fn flagged(glyph: Span, text: &str) -> Vec<Block> {
    let mut blocks = Block::bullet(glyph.clone(), text, glyph.style);
    if let Some(first) = blocks.first_mut() {
        first.landmark = Some(Landmark::Error);
    }
    blocks
}
