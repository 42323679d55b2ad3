//! The revisions, newest first, each with what it changed and how it did.

use ratatui::layout::Rect;

use super::RIGHT_SKILL;
use super::timeline::{Moment, moments};
use crate::engine::Board;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::run::Purpose;
use crate::model::text::some_of;
use crate::tui::action::Pane;
use crate::tui::captions::revision_summary;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, Span, dim, join, left, line, plain, right, span, spread, titled};
use crate::tui::widgets::{figures, theme};

const FIGURE: usize = 7;
const RIGHT_SKILL_WIDTH: usize = RIGHT_SKILL.len() + 2;
/// Narrower than this, the age, the commit and the cost are left out.
const ROOM_FOR_ALL: u16 = 100;

/// Over how many cases a revision's figures go.
#[derive(Clone, Copy, Default)]
struct CaseCounts {
    scored: usize,
    probed: usize,
}

impl CaseCounts {
    fn of(revision: &Revision) -> Self {
        let results = revision.results.values();
        Self {
            scored: results.clone().filter(|result| result.score.is_some()).count(),
            probed: results.filter(|result| result.triggers.is_some()).count(),
        }
    }

    /// They are not kept for figures that have been replaced.
    fn at(moment: Moment) -> Self {
        if moment.is_latest() { Self::of(moment.revision) } else { Self::default() }
    }

    /// What a full result would go over: today's cases, or more if some revision had more.
    fn full(board: &Board) -> Self {
        let today = Self {
            scored: board.rows().filter(|row| row.scored(&Arm::WITH).is_some()).count(),
            probed: board.rows().filter(|row| row.cell(&Arm::WITH, Purpose::Probe).is_some()).count(),
        };
        let most = |a: Self, b: Self| Self { scored: a.scored.max(b.scored), probed: a.probed.max(b.probed) };
        board.history.iter().map(Self::of).fold(today, most)
    }
}

/// A figure over fewer cases than a full one cannot be compared with it, so it gets a star.
fn marked(figure: Span, cases: usize, full: usize) -> Line {
    line([figure, if (1..full).contains(&cases) { span("*", theme::WARN) } else { plain(" ") }])
}

/// `base` is the revision that the others are compared with, if the user chose one.
pub fn draw(cursor: &mut Cursor, base: Option<Digest>, state: &State, canvas: &mut Canvas, area: Rect) {
    let board = &state.board;
    let is_roomy = area.width >= ROOM_FOR_ALL;
    let mut heading = join([
        dim("score ").into(),
        right(dim(format!("{RIGHT_SKILL} ")), RIGHT_SKILL_WIDTH),
        right(dim("Δ "), FIGURE),
    ]);
    if is_roomy {
        heading.extend(right(dim("cost"), FIGURE));
    }
    let inner = canvas.pane(Pane::Revisions, area, titled("Revisions", board.history.len()), heading);
    let moments = moments(&board.history);
    let Some(selected) = moments.get(cursor.index) else {
        return canvas.paragraphs(inner, [dim("Each save of the plugin will be listed here.").into()]);
    };
    let full = CaseCounts::full(board);
    canvas.footnote(area, footnote(CaseCounts::at(*selected), full));

    let has_commits = is_roomy && board.history.iter().any(|revision| revision.commit.is_some());
    canvas.list(inner, cursor, moments.len(), canvas.is_focused(Pane::Revisions), |index, style| {
        let moment = moments[index];
        let revision = moment.revision;
        let mut what = join([left(role(moment, base, board), 5), dim(format!("{} ", revision.id.short())).into()]);
        let mut results = results(moment, full);
        if is_roomy {
            what.extend(left(dim(figures::age(moment.at(), state.now)), 12));
            let cost = if moment.is_latest() { figures::dollars(revision.spent_usd) } else { String::new() };
            results.extend(right(dim(cost), FIGURE));
        }
        if has_commits {
            let commit = revision.commit.as_ref().map(|commit| format!("git {commit:.7}"));
            what.extend(left(dim(commit.unwrap_or_default()), 12));
        }
        let mut flips = Line::default();
        if let Some(again) = moment.remeasurement() {
            what.push_span(span(format!("no edit; {} changed", some_of(&again.changes)), style));
        } else {
            what.extend(revision.name.as_ref().map(|name| span(format!("{name}: "), style.bold())));
            what.push_span(span(revision_summary(revision), style));
            if let Some(parent) = revision.parent.and_then(|parent| board.revision(parent)) {
                flips = figures::tally(&revision.against(parent));
            }
        }
        let room = usize::from(inner.width).saturating_sub(results.width() + 2);
        join([spread(what, flips, room), results])
    });
}

fn role(moment: Moment, base: Option<Digest>, board: &Board) -> Span {
    match moment.revision.id {
        _ if !moment.is_latest() => plain(""),
        id if Some(id) == base => span("base", theme::WARN),
        id if id == board.status.revision => span("now", theme::ACCENT),
        _ => plain(""),
    }
}

fn results(moment: Moment, full: CaseCounts) -> Line {
    let counts = CaseCounts::at(moment);
    let delta = match moment.revision.delta() {
        _ if !moment.is_latest() => Line::default(),
        None => line([figures::delta(None), plain(" ")]),
        delta => marked(figures::delta(delta), counts.scored, full.scored),
    };
    join([
        right(marked(figures::score(moment.score()), counts.scored, full.scored), FIGURE),
        right(marked(figures::score(moment.triggers()), counts.probed, full.probed), RIGHT_SKILL_WIDTH),
        right(delta, FIGURE),
    ])
}

fn footnote(counts: CaseCounts, full: CaseCounts) -> Span {
    let figures = [("score", counts.scored, full.scored), (RIGHT_SKILL, counts.probed, full.probed)];
    let partial = figures.into_iter().filter(|&(_, cases, full)| (1..full).contains(&cases));
    let notes: Vec<_> = partial.map(|(name, cases, full)| format!("{name} over {cases} of {full} cases")).collect();
    if notes.is_empty() {
        dim(format!("{RIGHT_SKILL}: how often skills fired as they should"))
    } else {
        span(format!("* {}", notes.join(", ")), theme::WARN)
    }
}
