//! The revisions, newest first, each with what it changed and how it did.

use ratatui::layout::Rect;

use super::RIGHT_SKILL;
use crate::engine::Board;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::run::Purpose;
use crate::tui::action::Pane;
use crate::tui::captions::revision_summary;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, Span, dim, join, left, line, plain, right, span, spread, titled};
use crate::tui::widgets::{figures, theme};

const FIGURE: usize = 7;
const RIGHT_SKILL_WIDTH: usize = RIGHT_SKILL.len() + 2;
/// Narrower than this, the age and the cost are left out.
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
    let Some(selected) = board.history.iter().nth_back(cursor.index) else {
        return canvas.paragraphs(inner, [dim("Each save of the plugin will be listed here.").into()]);
    };
    let full = CaseCounts::full(board);
    canvas.footnote(area, footnote(CaseCounts::of(selected), full));

    let len = board.history.len();
    canvas.list(inner, cursor, len, canvas.is_focused(Pane::Revisions), |index, style| {
        let revision = &board.history[len - 1 - index];
        let role = if Some(revision.id) == base {
            span("base", theme::WARN)
        } else if revision.id == board.status.revision {
            span("now", theme::ACCENT)
        } else {
            plain("")
        };
        let mut what = join([left(role, 5), dim(format!("{} ", revision.id.short())).into()]);
        let counts = CaseCounts::of(revision);
        let delta = revision.delta();
        let mut results = join([
            right(marked(figures::score(revision.score()), counts.scored, full.scored), FIGURE),
            right(marked(figures::score(revision.triggers()), counts.probed, full.probed), RIGHT_SKILL_WIDTH),
            right(marked(figures::delta(delta), delta.map_or(0, |_| counts.scored), full.scored), FIGURE),
        ]);
        if is_roomy {
            what.extend(left(dim(figures::age(revision.saved, state.now)), 12));
            results.extend(right(dim(figures::dollars(revision.spent_usd)), FIGURE));
        }
        what.push_span(span(revision_summary(revision), style));
        let parent = revision.parent.and_then(|parent| board.revision(parent));
        let flips = parent.map(|parent| figures::tally(&revision.against(parent))).unwrap_or_default();
        let room = usize::from(inner.width).saturating_sub(results.width() + 2);
        join([spread(what, flips, room), results])
    });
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
