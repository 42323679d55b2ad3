//! The Plugin screen: what the plugin holds, what Claude Code made of it, and the faults found without a run.

use ratatui::layout::{Constraint, Layout, Rect};

use super::screen::{Screen, is_solo, is_wide};
use crate::model::arm::Arm;
use crate::model::diagnostic::Diagnostic;
use crate::model::run::RunId;
use crate::model::text::{counted, one_line};
use crate::model::transcript::Init;
use crate::tui::action::{Action, Pane};
use crate::tui::captions::{explain, severity};
use crate::tui::focus::InFocus;
use crate::tui::job::JobHandle;
use crate::tui::keymap::{Scope, offer};
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, blank, bold, dim, join, left, line, plain, right, span, styled, wrap};
use crate::tui::widgets::theme;
use crate::view::coverage::{self, PluginPart};

const DETAIL_ROWS: u16 = 6;
const MAX_FINDING_ROWS: u16 = 3;
/// The frame, the pointer, the mark, and what wrapping at words may waste.
const FINDING_MARGINS: usize = 14;

#[derive(Default)]
pub struct PluginScreen {
    /// What Claude Code loaded in the latest run of the plugin as it is now.
    loaded: Option<Init>,
    /// The run that `loaded` is read from.
    latest: Option<RunId>,
    loading: Option<JobHandle<Option<Init>>>,
    parts: Vec<PluginPart>,
    part: Cursor,
    findings: Vec<Diagnostic>,
    finding: Cursor,
}

impl PluginScreen {
    fn finding_in_focus(&self, state: &State) -> Option<&Diagnostic> {
        if state.focus == Pane::Findings { self.findings.get(self.finding.index) } else { None }
    }

    fn draw_parts(&mut self, canvas: &mut Canvas, area: Rect) {
        let heading = join([left(dim("loaded"), 13), right(dim("used"), 5), right(dim("covered by"), 12)]);
        let inner = canvas.pane(Pane::Parts, area, plain("Parts"), heading);
        if self.parts.is_empty() {
            return canvas.paragraphs(
                inner,
                [dim("There is no plugin in this folder.").into(), offer(Action::NextPane(1), "goes to the findings")],
            );
        }
        let width = usize::from(inner.width).saturating_sub(42);
        canvas.list(inner, &mut self.part, self.parts.len(), canvas.is_focused(Pane::Parts), |index, style| {
            let part = &self.parts[index];
            let cases = match part.cases.len() {
                0 => span("! no case", theme::WARN),
                count => plain(counted(count, "case")),
            };
            let uses = if part.uses == 0 { dim("–") } else { plain(format!("{}×", part.uses)) };
            let name = left(span(&part.name, style), width);
            join([
                left(dim(part.kind), 9),
                name,
                plain(" ").into(),
                left(styled(&part.loaded), 13),
                right(uses, 5),
                right(cases, 12),
            ])
        });
    }

    fn draw_findings(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let errors = self.findings.iter().filter(|finding| finding.is_error()).count();
        let counts = format!("{}, {}", counted(errors, "error"), counted(self.findings.len() - errors, "warning"));
        let inner = canvas.pane(Pane::Findings, area, plain("Findings"), dim(counts));
        if self.findings.is_empty() {
            let advice = dim("Each save is checked.").into();
            return canvas.paragraphs(inner, [span("✓ Nothing found.", theme::GOOD).into(), advice]);
        }
        let width = usize::from(inner.width).saturating_sub(2);
        let rows = self.rows_per_finding(area.width).min(inner.height.max(1));
        let focused = canvas.is_focused(Pane::Findings);
        canvas.tall_list(inner, &mut self.finding, self.findings.len(), focused, rows, |index, style| {
            let finding = &self.findings[index];
            let place = dim(format!("  {}", state.short_place(&finding.place)));
            let text = wrap(line([span(&finding.message, style), place]), width.saturating_sub(2).max(1));
            let leads = std::iter::once(severity(finding)).chain(std::iter::repeat(blank(2)));
            leads.zip(text).map(|(lead, row)| join([lead.into(), row])).collect()
        });
    }

    /// Enough for the longest message, within reason, in a pane this wide.
    fn rows_per_finding(&self, width: u16) -> u16 {
        let longest = self.findings.iter().map(|finding| finding.message.len()).max().unwrap_or_default();
        let room = usize::from(width).saturating_sub(FINDING_MARGINS).max(1);
        cells(longest.div_ceil(room)).clamp(1, MAX_FINDING_ROWS)
    }

    fn draw_detail(&self, state: &State, canvas: &mut Canvas, area: Rect) {
        let (title, text) = match (self.finding_in_focus(state), self.parts.get(self.part.index)) {
            (Some(finding), _) => (finding.code.to_string(), explain(finding, state)),
            (None, Some(part)) => {
                let cases = if part.cases.is_empty() {
                    span("No case names or uses it.", theme::WARN).into()
                } else {
                    line([bold("Cases: "), plain(one_line(&part.cases.join(", "), 400))])
                };
                let about = plain(one_line(&part.about, usize::from(area.width) * 3 / 2));
                (
                    format!("{} {}", part.kind, part.name),
                    vec![about.into(), dim(state.short_place(&part.place)).into(), cases],
                )
            }
            (None, None) => (String::new(), Vec::new()),
        };
        let inner = canvas.panel(area, plain(title), Line::default());
        canvas.paragraphs(inner, text);
    }
}

impl Screen for PluginScreen {
    fn keys(&self, _: Pane) -> Vec<&'static Scope> {
        Vec::new()
    }

    fn refresh(&mut self, state: &mut State) {
        let cells = state.board.rows().flat_map(|row| &row.cells).filter(|cell| cell.arm == Arm::WITH);
        let runs = cells.flat_map(|cell| cell.runs().map(move |run| (&run.record, cell)));
        let newest = runs.filter(|(record, _)| record.ending.is_graded()).max_by_key(|(record, _)| record.started);
        let latest = newest.map(|(record, _)| record.id);
        let given = newest.map(|(_, cell)| cell.loaded.clone()).unwrap_or_default();
        if self.latest != latest {
            self.latest = latest;
            if state.board.suite.plugins.len() > 1 {
                // The last report may be about other plugins.
                self.loaded = None;
            }
            self.loading = latest.map(|run| state.start(move |archive| archive.transcript(run).ok()?.init().cloned()));
        }
        if latest.is_none() {
            self.loaded = None;
        } else if let Some(init) = self.loading.as_mut().and_then(JobHandle::receive) {
            self.loaded = init;
        }
        self.parts = coverage::parts(&state.board, self.loaded.as_ref(), given.plugins());
        self.findings = state.board.findings.iter().map(|finding| finding.diagnostic.clone()).collect();
        self.findings.sort_by_key(|finding| finding.severity);
    }

    fn act(&mut self, pane: Pane, action: Action, state: &mut State) {
        match (pane, action) {
            (Pane::Parts, Action::Move(motion)) => self.part.go(motion, self.parts.len()),
            (_, Action::Move(motion)) => self.finding.go(motion, self.findings.len()),
            (_, Action::Open) => state.zoomed ^= true,
            _ => {}
        }
    }

    fn next_step(&self, state: &State) -> Option<Line> {
        if self.finding_in_focus(state).is_some() {
            Some(offer(Action::Edit, "opens the file at this line."))
        } else if self.findings.is_empty() {
            None
        } else {
            Some(offer(Action::NextPane(1), "goes to the findings, each with its fix."))
        }
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let part = self.parts.get(self.part.index);
        let (place, text) = match self.finding_in_focus(state) {
            Some(finding) => Some((finding.place.clone(), finding.to_string())),
            None => part.map(|part| (part.place.clone(), part.about.clone())),
        }
        .unzip();
        let in_that_file =
            state.board.suite.skills().find(|skill| place.as_ref().is_some_and(|place| place.file == skill.place.file));
        InFocus { cases: Vec::new(), skill: in_that_file.map(|skill| skill.id.clone()), place, text }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let [lists, detail] = area.layout(&Layout::vertical([
            Constraint::Fill(1),
            Constraint::Length((DETAIL_ROWS + 2).min(area.height / 3)),
        ]));
        if is_solo(state, area) {
            match state.focus {
                Pane::Findings => self.draw_findings(state, canvas, lists),
                _ => self.draw_parts(canvas, lists),
            }
            return self.draw_detail(state, canvas, detail);
        }
        let for_parts = cells(self.parts.len().max(2) + 2);
        let for_findings = cells((self.findings.len() * usize::from(self.rows_per_finding(area.width))).max(2) + 2);
        let [parts, findings, detail] = if for_parts + for_findings <= lists.height {
            area.layout(&Layout::vertical([
                Constraint::Length(for_parts),
                Constraint::Length(for_findings),
                Constraint::Fill(1),
            ]))
        } else if is_wide(area) {
            let [parts, findings] = lists.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
            [parts, findings, detail]
        } else {
            let height = for_parts.min((lists.height / 2).max(lists.height.saturating_sub(for_findings)));
            let [parts, findings] = lists.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
            [parts, findings, detail]
        };
        self.draw_parts(canvas, parts);
        self.draw_findings(state, canvas, findings);
        self.draw_detail(state, canvas, detail);
    }
}
