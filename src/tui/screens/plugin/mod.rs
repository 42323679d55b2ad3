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
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, bold, dim, join, left, line, plain, right, span, spread, styled};
use crate::tui::widgets::theme;
use crate::view::coverage::{self, PluginPart};

const DETAIL_ROWS: u16 = 6;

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
        self.findings.get(self.finding.index).filter(|_| state.focus == Pane::Findings)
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
            let advice = join([dim("Each save is checked. ").into(), offer(Action::Edit, "opens the part in focus.")]);
            return canvas.paragraphs(inner, [span("✓ Nothing found.", theme::GOOD).into(), advice]);
        }
        let width = usize::from(inner.width).saturating_sub(2);
        canvas.list(
            inner,
            &mut self.finding,
            self.findings.len(),
            canvas.is_focused(Pane::Findings),
            |index, style| {
                let finding = &self.findings[index];
                let place = state.short_place(&finding.place);
                let tail = &place[place.ceil_char_boundary(place.len().saturating_sub(width / 3))..];
                let place = dim(if tail.len() < place.len() { format!("…{tail}") } else { place.clone() });
                spread(line([severity(finding), span(&finding.message, style)]), place, width)
            },
        );
    }

    fn draw_detail(&self, state: &State, canvas: &mut Canvas, area: Rect) {
        let (title, text) = match (self.finding_in_focus(state), self.parts.get(self.part.index)) {
            (Some(finding), _) => (finding.code.to_string(), explain(finding, state)),
            (None, Some(part)) => {
                let cases = match part.cases.is_empty() {
                    true => join([
                        span("No case names or uses it. ", theme::WARN).into(),
                        offer(Action::New, "makes a case for a skill."),
                    ]),
                    false => line([bold("Cases: "), plain(one_line(&part.cases.join(", "), 400))]),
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
        canvas.footnote(area, offer(Action::Edit, "open the file"));
        canvas.paragraphs(inner, text);
    }
}

impl Screen for PluginScreen {
    fn keys(&self, _: Pane) -> Vec<&'static Scope> {
        Vec::new()
    }

    fn refresh(&mut self, state: &mut State) {
        let cells = state.board.rows().flat_map(|row| &row.cells).filter(|cell| cell.arm == Arm::With);
        let records =
            cells.flat_map(|cell| cell.runs()).map(|run| &run.record).filter(|record| record.ending.is_graded());
        let latest = records.max_by_key(|record| record.started).map(|record| record.id);
        if self.latest != latest {
            self.latest = latest;
            self.loading = latest.map(|run| state.start(move |archive| archive.transcript(run).ok()?.init().cloned()));
        }
        if latest.is_none() {
            self.loaded = None;
        } else if let Some(init) = self.loading.as_mut().and_then(JobHandle::receive) {
            self.loaded = init;
        }
        self.parts = coverage::parts(&state.board, self.loaded.as_ref());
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
        self.draw_detail(state, canvas, detail);
        let [parts, findings] = match (is_solo(state, area), is_wide(area)) {
            (true, _) if state.focus == Pane::Findings => return self.draw_findings(state, canvas, lists),
            (true, _) => return self.draw_parts(canvas, lists),
            (false, true) => lists.layout(&Layout::horizontal([Constraint::Fill(1); 2])),
            (false, false) => {
                let [parts, findings] = [self.parts.len(), self.findings.len()].map(|len| len.clamp(2, 200) as u16 + 2);
                let height = parts.min((lists.height / 2).max(lists.height.saturating_sub(findings)));
                lists.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]))
            }
        };
        self.draw_parts(canvas, parts);
        self.draw_findings(state, canvas, findings);
    }
}
