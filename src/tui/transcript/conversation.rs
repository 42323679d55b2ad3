//! A run's events as a conversation that reads like Claude Code's own. It is written as the events come, so a live
//! run costs only its newest event.

use std::collections::HashMap;

use super::calls::{self, Decision};
use crate::model::case::Case;
use crate::model::text::{counted, one_line};
use crate::model::transcript::{Draft, Event, Finish, Init, Kind, Tokens, ToolCall};
use crate::tui::action::Landmark;
use crate::tui::widgets::block::{Block, Fold};
use crate::tui::widgets::text::{Span, bold, dim, line, span};
use crate::tui::widgets::{figures, theme};

/// How much of an error shows while its call is folded.
const GIST_CHARACTERS: usize = 120;

#[derive(Debug, Default)]
pub struct Conversation {
    cwd: String,
    /// The calls that have had no result yet, or whose subagent may still speak.
    calls: HashMap<String, Call>,
    /// The block of the Skill call that has just returned, whose body comes next.
    launched: Option<usize>,
    hooks_started: HashMap<String, u32>,
    turns: Vec<Turn>,
    requested_at: u32,
    has_subagents: bool,
}

#[derive(Debug)]
struct Call {
    call: ToolCall,
    block: usize,
    denied: bool,
}

#[derive(Debug)]
struct Turn {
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

    pub fn add(&mut self, event: &Event, case: &Case, blocks: &mut Vec<Block>) {
        let parent = event.parent.as_ref().and_then(|id| self.calls.get(id)).map(|call| call.block);
        let launched = self.launched.take_if(|_| !matches!(event.kind, Kind::Responded(_)));
        self.has_subagents |= event.parent.is_some();
        let (at, depth) = parent.map_or((blocks.len(), 0), |head| (end_of_call(blocks, head), blocks[head].depth + 1));
        let added = match &event.kind {
            Kind::Init(init) => self.init(init),
            Kind::Requesting => {
                self.requested_at = event.at_ms;
                return;
            }
            Kind::Text(text) => Block::markdown(text),
            Kind::Thinking(text) => folded("✻ Thinking", text),
            // A subagent's prompt, which its call shows.
            Kind::Injected(_) if parent.is_some_and(|head| at == end_of_details(blocks, head)) => return,
            Kind::Injected(text) => match launched {
                Some(head) => return self.add_details(head, Block::text(text, theme::DIM), blocks),
                None => folded("  ↳ added to the conversation", text),
            },
            Kind::Call(call) => return self.call(call, case, at, depth, blocks),
            Kind::ToolResult { call, text, is_error } => return self.result(call, text, *is_error, blocks),
            Kind::Denied { call, .. } => {
                return self.calls.get_mut(call).into_iter().for_each(|call| call.denied = true);
            }
            Kind::Responded(tokens) => {
                let seconds = f64::from(event.at_ms.saturating_sub(self.requested_at)) / 1e3;
                let turn = Turn { block: blocks.len(), seconds, tokens: *tokens };
                blocks.push(Block::remark(turn.footer(self.turns.len(), None)));
                return self.turns.push(turn);
            }
            Kind::HookStarted { id, .. } => return self.hooks_started.extend([(id.clone(), event.at_ms)]),
            Kind::HookEnded(hook) => {
                let started = self.hooks_started.remove(&hook.id).unwrap_or(event.at_ms);
                let mut added = calls::hook(hook, event.at_ms.saturating_sub(started), None);
                added[0].landmark = Decision::of(hook).is_trouble().then_some(Landmark::Error);
                match self.hooked_call(&hook.name) {
                    Some(head) => return self.insert(added, end_of_call(blocks, head), blocks[head].depth, blocks),
                    None => added,
                }
            }
            Kind::Retry { attempt, of, delay_ms, status } => {
                let cause = status.map_or_else(|| "no answer".to_owned(), |status| format!("HTTP {status}"));
                let wait = figures::duration(*delay_ms as f64 / 1e3);
                trouble(span("↻ ", theme::WARN), &format!("{cause}; retry {attempt} of {of} in {wait}"))
            }
            Kind::Allowance { exhausted: true, .. } => error("the plan's usage limit is reached"),
            Kind::Notice(text) => Block::bullet(span("i ", theme::WARN), text, theme::DIM.italic()),
            Kind::Finish(finish) => return self.price_turns(finish, blocks),
            Kind::Responding | Kind::Allowance { .. } => return,
        };
        self.insert(added, at, depth, blocks);
    }

    /// The CLI repeats this event each turn.
    fn init(&mut self, init: &Init) -> Vec<Block> {
        if std::mem::replace(&mut self.cwd, init.cwd.clone()) == init.cwd {
            return Vec::new();
        }
        let dead = init.servers.iter().filter(|(_, status)| status == "failed");
        let faults = init.plugin_errors.iter().cloned().chain(dead.map(|(name, _)| format!("{name} did not start")));
        faults.flat_map(|fault| error(&fault)).collect()
    }

    fn call(&mut self, call: &ToolCall, case: &Case, at: usize, depth: usize, blocks: &mut Vec<Block>) {
        let is_skill = call.skill().is_some();
        let aside = dim(if is_skill { format!("turn {}", self.turns.len() + 1) } else { "…".to_owned() });
        let mut head = Block::summary(calls::headline(call, case, &self.cwd), aside);
        head.landmark = is_skill.then_some(Landmark::Skill);
        self.insert(head.over(calls::input(call)), at, depth, blocks);
        self.calls.insert(call.id.clone(), Call { call: call.clone(), block: at, denied: false });
    }

    fn result(&mut self, id: &str, text: &str, is_error: bool, blocks: &mut Vec<Block>) {
        let Some(&Call { ref call, block: head, denied }) = self.calls.get(id) else { return };
        match (is_error, denied) {
            (_, true) => blocks[head].set_aside(span("⊘ denied", theme::BAD.bold())),
            (true, false) => blocks[head].set_aside(span("✗ error", theme::BAD.bold())),
            (false, false) if call.skill().is_none() => blocks[head].set_aside(calls::extent(call, text)),
            (false, false) => {}
        }
        self.launched = call.skill().map(|_| head).filter(|_| !is_error);
        if call.input.get("prompt").is_none() {
            self.calls.remove(id);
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

    /// A hook names only its tool, so it goes with the newest call of that tool that is still open.
    fn hooked_call(&self, hook: &str) -> Option<usize> {
        let (_, tool) = hook.split_once(':')?;
        self.calls.values().filter(|open| open.call.tool == tool).map(|open| open.block).max()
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
        let total: f64 = self.turns.iter().map(Turn::weight).sum();
        for (index, turn) in self.turns.iter().enumerate().filter(|_| !self.has_subagents && total > 0.0) {
            blocks[turn.block].set_aside(turn.footer(index, Some(finish.usage.usd * turn.weight() / total)));
        }
    }
}

impl Turn {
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
    trouble(span("✗ ", theme::BAD), text)
}

fn trouble(glyph: Span, text: &str) -> Vec<Block> {
    let mut blocks = Block::bullet(glyph.clone(), text, glyph.style);
    blocks.iter_mut().take(1).for_each(|block| block.landmark = Some(Landmark::Error));
    blocks
}
