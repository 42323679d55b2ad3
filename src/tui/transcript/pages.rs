//! One run's transcript, and a page for each view in which it has been read.

use std::collections::HashMap;

use super::audit;
use super::conversation::{self, Conversation};
use crate::model::case::Case;
use crate::model::evidence::Evidence;
use crate::model::run::{Ending, Record};
use crate::model::suite::Suite;
use crate::model::text::counted;
use crate::model::transcript::{Draft, Kind, Output, Transcript, TranscriptEvent};
use crate::model::usage::Usage;
use crate::tui::action::View;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::dim;
use crate::tui::widgets::{figures, theme};
use crate::view::hooks;

#[derive(Debug, Default)]
pub struct TranscriptPages {
    transcript: Transcript,
    draft: Option<(Draft, String)>,
    /// How the run ended, once the store has been asked.
    ending: Option<Vec<Block>>,
    conversation: Conversation,
    pages: HashMap<View, ViewPage>,
}

#[derive(Debug)]
struct ViewPage {
    pager: Pager,
    /// How many events, or lines of JSON, it shows.
    read: usize,
    /// How many of its blocks are final. Those after them are written again at each change.
    settled: usize,
    is_current: bool,
}

impl TranscriptPages {
    pub fn stored(record: Option<&Record>, evidence: std::io::Result<Evidence>) -> Self {
        let mut ending = record.map(ending_blocks).unwrap_or_default();
        let evidence = evidence.unwrap_or_else(|error| {
            if record.is_some_and(|record| record.ending.loss().is_none()) {
                ending.extend(conversation::error(&format!("the stored transcript cannot be read: {error}")));
            }
            Evidence::default()
        });
        for (name, log) in evidence.logs.iter().filter(|(_, log)| !log.trim().is_empty()) {
            ending.extend(conversation::folded(&format!("stderr of {name}"), log));
        }
        Self { transcript: evidence.transcript, ending: Some(ending), ..Self::default() }
    }

    pub fn is_complete(&self) -> bool {
        self.ending.is_some()
    }

    pub fn push(&mut self, output: Output) {
        match (output, &mut self.draft) {
            (Output::Delta(kind, more), Some((open, text))) if kind == *open => text.push_str(&more),
            (Output::Delta(kind, text), draft) => *draft = Some((kind, text)),
            (Output::Line(line), draft) => {
                if self.transcript.push(line).iter().any(ends_draft) {
                    *draft = None;
                }
            }
        }
        self.outdate_pages();
    }

    /// Adds the ending to a run that was followed live. The reader keeps their place, unless some lines were missed.
    pub fn complete(&mut self, stored: Self) {
        if stored.transcript.lines().len() > self.transcript.lines().len() {
            *self = stored;
            return;
        }
        self.ending = stored.ending;
        self.draft = None;
        self.outdate_pages();
    }

    fn outdate_pages(&mut self) {
        self.pages.values_mut().for_each(|page| page.is_current = false);
    }

    /// Brings the page up to date, which only those on the screen ever are.
    pub fn page(&mut self, view: View, case: &Case, suite: &Suite) -> &mut Pager {
        let page = self.pages.entry(view).or_insert_with(|| {
            let mut pager =
                Pager::with_cursor(if view == View::Conversation { Conversation::prompt(case) } else { Vec::new() });
            pager.following = self.ending.is_none();
            ViewPage { settled: pager.blocks.len(), pager, read: 0, is_current: false }
        });
        if std::mem::replace(&mut page.is_current, true) {
            return &mut page.pager;
        }
        let blocks = &mut page.pager.blocks;
        blocks.truncate(page.settled);
        let (events, lines) = (self.transcript.events(), self.transcript.lines());
        let registered = hooks::registered(case, suite);
        match view {
            View::Conversation => {
                for event in &events[page.read..] {
                    self.conversation.add(event, case, &registered, blocks);
                }
            }
            View::Audit if page.read == events.len() && !blocks.is_empty() => {}
            View::Audit => *blocks = audit::blocks(&self.transcript, case, &registered),
            View::Raw => {
                blocks.extend(lines.iter().enumerate().skip(page.read).flat_map(|(index, line)| {
                    Block::bullet(dim(format!("{:>3} ", index + 1)), &line.json, theme::PLAIN)
                }))
            }
        }
        page.read = if view == View::Raw { lines.len() } else { events.len() };
        page.settled = blocks.len();
        if view == View::Conversation {
            blocks.extend(self.draft.iter().flat_map(|(draft, text)| Conversation::draft(draft, text)));
            blocks.extend(self.ending.iter().flatten().cloned());
        }
        &mut page.pager
    }
}

/// The finished block has come, or the model call starts over. Subagents do not stream.
fn ends_draft(event: &TranscriptEvent) -> bool {
    event.parent.is_none()
        && matches!(
            event.kind,
            Kind::Text(_) | Kind::Thinking(_) | Kind::Call(_) | Kind::Requesting | Kind::Retry { .. }
        )
}

fn ending_blocks(record: &Record) -> Vec<Block> {
    let mut blocks = vec![Block::gap()];
    match &record.ending {
        Ending::Decided => blocks.push(Block::line(dim("Stopped here: which skill fires was known."))),
        Ending::Aborted(abort) => {
            blocks
                .extend(conversation::error(&format!("the mock of {} aborted the run: {}", abort.tool, abort.reason)));
        }
        Ending::Lost(loss) => blocks.extend(conversation::error(&format!("this run does not count: {loss}"))),
        ending => blocks.extend(ending.error().iter().flat_map(|error| conversation::error(error))),
    }
    let mut totals = vec![counted(record.activity.turns as usize, "turn"), figures::duration(record.seconds)];
    if record.usage != Usage::default() {
        totals.push(record.usage.shown(record.usage.tokens > 0));
    }
    totals.extend(record.model.clone());
    blocks.push(Block::line(dim(totals.join(" · "))));
    blocks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::transcript::Line;

    #[test]
    fn a_live_transcript_that_lost_its_start_is_completed_from_the_store() {
        let lines = ["first", "second"].map(|json| Line { at_ms: 0, json: json.to_owned() });
        let mut live = TranscriptPages::default();
        live.push(Output::Line(lines[1].clone()));

        let evidence = Evidence { transcript: lines.iter().cloned().collect(), ..Evidence::default() };
        live.complete(TranscriptPages::stored(None, Ok(evidence)));

        assert!(live.is_complete() && live.transcript.lines() == lines);
    }
}
