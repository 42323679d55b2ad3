//! A pane that shows one run: which one, and the keys that act on it.

use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Rect;

use crate::engine::{Archive, Row};
use crate::model::arm::Arm;
use crate::model::case::Case;
use crate::model::run::{Purpose, RunId};
use crate::tui::action::{Action, Landmark, Pane, View};
use crate::tui::dialogs::files;
use crate::tui::keymap::{Scope, bind, offer};
use crate::tui::shown_slot::ShownSlot;
use crate::tui::state::State;
use crate::tui::transcript::{Conversation, TranscriptPages};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, dim, join, line, plain, span};
use crate::tui::widgets::{figures, theme};

/// A narrower pane leaves the number of runs out of its title.
const ROOM_FOR_TOTAL: u16 = 46;

/// These apply wherever a run is in view, whichever pane has the focus.
pub static RUN_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::NextRun(-1), "", "The previous run"),
        bind(Action::NextRun(1), "", "The next run"),
        bind(Action::NextArm, "", "Compare with another arm"),
        bind(Action::Pin, "", "Pin the run, to keep it beside other cases and later runs"),
        bind(Action::Jump(Landmark::Skill), "", "Jump to the Skill call"),
        bind(Action::Jump(Landmark::Error), "", "Jump to the first error, then the next"),
        bind(Action::UnfoldAll, "", "Open or close all folds"),
        bind(Action::Files, "", "Browse the files that it left"),
        bind(Action::View(View::Audit), "", "Audit: each tool call with its hooks"),
        bind(Action::View(View::Raw), "", "The raw JSON"),
    ],
};

pub static TRANSCRIPT_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "unfold", "Open or close the fold at the cursor; elsewhere, zoom"),
        bind(Action::Sideways(1), "next run", "The next run in this pane"),
    ],
};

#[derive(Debug)]
pub struct RunPane {
    pub arm: Arm,
    /// Which of the cell's runs.
    pub index: usize,
    purpose: Purpose,
    /// It keeps its run when the focus moves or an edit outdates it.
    pinned: bool,
    shown: Option<ShownRun>,
}

#[derive(Clone, Debug)]
pub struct ShownRun {
    pub case: Arc<Case>,
    pub slot: ShownSlot,
    /// How many runs the cell has.
    of: usize,
}

impl RunPane {
    pub fn new(arm: Arm, purpose: Purpose) -> Self {
        Self { arm, index: 0, purpose, pinned: false, shown: None }
    }

    pub fn shown(&self) -> Option<&ShownRun> {
        self.shown.as_ref()
    }

    /// Shows this arm's run, unless the pane is pinned.
    pub fn turn_to(&mut self, arm: Arm, index: usize) {
        if !self.pinned {
            self.arm = arm;
            self.index = index;
        }
    }

    /// Turns to the arm after its own.
    pub fn next_arm(&mut self, arms: &[Arm]) {
        let next = arms.iter().position(|arm| *arm == self.arm).map_or(0, |at| cycle(at, 1, arms.len()));
        self.turn_to(arms.get(next).cloned().unwrap_or(Arm::WITH), self.index);
    }

    pub fn turn_to_run(&mut self, index: usize) {
        self.turn_to(self.arm.clone(), index);
    }

    /// Follows the row in focus, and asks for the transcript if it is not in memory.
    pub fn refresh(&mut self, row: Option<&Row>, state: &mut State) {
        match &mut self.shown {
            Some(pinned) if self.pinned => {
                let cells = state.board.rows().filter(|row| row.entry.id == pinned.case.id).flat_map(|row| &row.cells);
                let now = cells.flat_map(ShownSlot::all).find(|slot| slot.id() == pinned.slot.id());
                // Not on the board any more: as it was last seen.
                pinned.slot =
                    now.or_else(|| pinned.slot.run().cloned().map(ShownSlot::Stale)).unwrap_or(ShownSlot::Missing);
            }
            _ => self.shown = row.and_then(|row| self.of_row(row)),
        }
        if let Some((shown, run)) = self.shown.as_ref().and_then(|shown| Some((shown, shown.slot.id()?)))
            && state.transcripts.show(run)
        {
            load(run, shown, state);
        }
    }

    fn of_row(&mut self, row: &Row) -> Option<ShownRun> {
        let cell = row.cell(&self.arm, self.purpose)?;
        self.index = self.index.min(cell.slots.len().saturating_sub(1));
        Some(ShownRun { case: row.case()?.clone(), slot: ShownSlot::at(cell, self.index), of: cell.slots.len() })
    }

    pub fn pager<'a>(&self, state: &'a mut State) -> Option<&'a mut Pager> {
        let shown = self.shown.as_ref()?;
        Some(state.transcripts.get(shown.slot.id()?)?.page(state.view, &shown.case, &state.board.suite))
    }

    pub fn act(&mut self, action: Action, state: &mut State) {
        let Some(shown) = &self.shown else { return };
        match action {
            Action::NextRun(step) => self.turn_to_run(cycle(self.index, step, shown.of)),
            Action::Pin => self.pinned = !self.pinned && shown.slot.id().is_some(),
            Action::UnfoldAll => {
                if let Some(pager) = self.pager(state) {
                    pager.toggle_all();
                }
            }
            Action::Files => match shown.slot.run() {
                Some(run) => files::open(run.record.id, state),
                None => state.hint("A run's files can be browsed once it has ended."),
            },
            Action::Jump(landmark) if !self.pager(state).is_some_and(|pager| pager.jump(landmark)) => {
                state.hint(if landmark == Landmark::Skill {
                    "This run has no Skill call."
                } else {
                    "This run has no error."
                });
            }
            _ => {}
        }
    }

    pub fn draw(&self, pane: Pane, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let Some(shown) = &self.shown else {
            let inner = canvas.pane(pane, area, plain(self.arm.to_string()), Line::default());
            let advice = match self.purpose {
                Purpose::Score => offer(Action::Arms, "picks arms"),
                Purpose::Probe => offer(Action::New, "tries a prompt"),
            };
            return canvas.paragraphs(inner, [dim("No run to show here.").into(), advice]);
        };
        let inner = canvas.pane(pane, area, self.title(shown, area.width, state), aside(&shown.slot, state.now));
        let is_picked =
            !state.picks.skipped_arms.contains(&self.arm) && !state.picks.skipped_cases.contains(&shown.case.id);
        let focused = canvas.is_focused(pane);
        if let Some(pager) = self.pager(state) {
            return pager.draw(canvas, inner, focused);
        }
        let mut blocks = Conversation::prompt(&shown.case);
        blocks.push(Block::line(match shown.slot {
            ShownSlot::Missing if !is_picked => join([
                dim("Not picked. ").into(),
                offer(Action::Pick, "picks a case, "),
                offer(Action::Arms, "an arm."),
            ]),
            ShownSlot::Missing => join([dim("Not run yet. ").into(), offer(Action::Run, "runs it.")]),
            ShownSlot::Queued => dim("Waiting for its turn.").into(),
            ShownSlot::Running { .. } => dim("Starting Claude Code…").into(),
            ShownSlot::Ended(_) | ShownSlot::Stale(_) => Line::default(),
        }));
        Pager::new(blocks).draw(canvas, inner, focused);
    }

    fn title(&self, shown: &ShownRun, width: u16, state: &State) -> Line {
        let pinned = if self.pinned { format!("pinned {} · ", shown.case.name) } else { String::new() };
        let view = match state.view {
            View::Conversation => "",
            View::Audit => " · audit",
            View::Raw => " · JSON",
        };
        let of = if width >= ROOM_FOR_TOTAL { format!(" of {}", shown.of) } else { String::new() };
        let name = plain(format!(" {pinned}{}, run {}{of}{view}", self.arm, self.index + 1));
        let has_fired = shown.slot.run().is_some_and(|run| !run.record.activity.fired.is_empty());
        let star = span(if has_fired { " ★" } else { "" }, theme::SKILL);
        line([shown.slot.outcome(self.purpose, state.now), name, star])
    }
}

fn aside(slot: &ShownSlot, now: Timestamp) -> Line {
    match slot {
        ShownSlot::Missing => Line::default(),
        ShownSlot::Queued => dim("queued").into(),
        ShownSlot::Running { since, .. } => plain(figures::duration(now.duration_since(*since).as_secs_f64())).into(),
        ShownSlot::Stale(run) => {
            line([span("stale", theme::WARN), dim(format!(" {}", figures::age(run.record.started, now)))])
        }
        ShownSlot::Ended(run) if run.reused => dim(format!("reused {}", figures::age(run.record.started, now))).into(),
        ShownSlot::Ended(run) => dim(figures::duration(run.record.seconds)).into(),
    }
}

/// Reads a transcript from the store into the cache. The job also lays out its first page, which may be long.
fn load(run: RunId, shown: &ShownRun, state: &mut State) {
    let record = shown.slot.run().map(|run| run.record.clone());
    let (case, suite, view) = (shown.case.clone(), state.board.suite.clone(), state.view);
    let read = move |archive: &Archive| {
        let mut pages = TranscriptPages::stored(record.as_deref(), archive.evidence(run));
        pages.page(view, &case, &suite);
        Ok(pages)
    };
    state.start_then(read, move |pages, state| state.transcripts.add_stored(run, pages));
}
