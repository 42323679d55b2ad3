//! What stands in one of a cell's slots on the screen: its run, or until that starts, the one that an edit outdated.

use jiff::Timestamp;

use super::widgets::figures::{self, spinner};
use super::widgets::text::{Line, Span, dim, line, span, toned};
use super::widgets::theme;
use crate::engine::{Cell, Run, Slot};
use crate::model::run::{Purpose, RunId};
use crate::view::Mark;

#[derive(Clone, Debug, PartialEq)]
pub enum ShownSlot {
    Missing,
    Queued,
    Running { id: RunId, since: Timestamp },
    Ended(Run),
    Stale(Run),
}

impl ShownSlot {
    pub fn at(cell: &Cell, index: usize) -> Self {
        match (cell.slots.get(index), cell.stale.get(index)) {
            (Some(&Slot::Running { id, since }), _) => Self::Running { id, since },
            (Some(Slot::Ended(run)), _) => Self::Ended(run.clone()),
            (_, Some(run)) => Self::Stale(run.clone()),
            (Some(Slot::Queued), None) => Self::Queued,
            (Some(Slot::Missing) | None, None) => Self::Missing,
        }
    }

    pub fn all(cell: &Cell) -> impl Iterator<Item = Self> {
        (0..cell.slots.len()).map(|index| Self::at(cell, index))
    }

    pub fn run(&self) -> Option<&Run> {
        if let Self::Ended(run) | Self::Stale(run) = self { Some(run) } else { None }
    }

    pub fn id(&self) -> Option<RunId> {
        if let Self::Running { id, .. } = self { Some(*id) } else { self.run().map(|run| run.record.id) }
    }

    /// One glyph for how it stands; `of_run` gives that of a run that has ended.
    pub fn mark(&self, now: Timestamp, of_run: impl Fn(&Run) -> Span) -> Span {
        match self {
            Self::Missing => dim("·"),
            Self::Queued => span("∘", theme::ACCENT),
            Self::Running { .. } => spinner(now),
            Self::Ended(run) => of_run(run),
            Self::Stale(run) => of_run(run).style(theme::DIM),
        }
    }

    /// The glyph for the run as a whole.
    pub fn outcome(&self, purpose: Purpose, now: Timestamp) -> Span {
        self.mark(now, |run| if run.grading { spinner(now) } else { tick(run.succeeded(purpose)) })
    }
}

/// The place of the first run that failed or does not count.
pub fn first_failure(cell: &Cell) -> Option<usize> {
    ShownSlot::all(cell).position(|slot| slot.run().is_some_and(|run| run.succeeded(cell.purpose) != Some(true)))
}

/// An error is neither a pass nor a fail.
pub fn tick(passed: Option<bool>) -> Span {
    let mark = Mark::of(passed);
    toned(mark.glyph(), mark.tone())
}

/// A glyph for each run, or where they would not fit in `width`, how many of those that count have passed.
pub fn marks(cell: &Cell, width: usize, now: Timestamp) -> Line {
    if cell.slots.len() <= width {
        return line(ShownSlot::all(cell).map(|slot| slot.outcome(cell.purpose, now)));
    }
    let results: Vec<_> = cell.runs().filter_map(|run| run.succeeded(cell.purpose)).collect();
    let passed = results.iter().filter(|&&passed| passed).count();
    let count = if results.is_empty() { dim("·") } else { span(format!("{passed}/{}", results.len()), theme::PLAIN) };
    line(std::iter::once(count).chain((!cell.is_settled()).then(|| spinner(now))))
}

/// The cell's mean, or until there is one, the outdated mean.
pub fn score(cell: Option<&Cell>) -> Span {
    match cell.map(|cell| (cell.score(), cell.stale_score())) {
        Some((None, stale @ Some(_))) => outdated(figures::score(stale)),
        Some((score, _)) => figures::score(score),
        None => Span::default(),
    }
}

pub fn outdated(figure: Span) -> Span {
    span(format!("~{}", figure.content), theme::DIM)
}
