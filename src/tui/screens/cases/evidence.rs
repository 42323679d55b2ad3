//! What a grader looked at, with what it matched highlighted. It follows the grader as that is edited.

use std::io;
use std::ops::Range;

use ratatui::layout::{Constraint, Layout, Rect};

use super::graders::ShownVerdict;
use super::judge::JudgeReview;
use super::votes;
use crate::engine::Archive;
use crate::model::evidence::EvidencePart;
use crate::model::grader::{CallPattern, Check};
use crate::model::run::RunId;
use crate::tui::action::{Action, Pane, View};
use crate::tui::keymap::offer;
use crate::tui::screens::stored_page::StoredPage;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, bold, dim, join, line, plain, wrap};
use crate::tui::widgets::theme;

/// The bytes shown on each side of a match in a transcript.
const CONTEXT: usize = 60;
/// In less, the votes go above what the judge read.
const SIDE_BY_SIDE: u16 = 70;

#[derive(Default)]
pub struct EvidencePane(StoredPage<EvidenceKey>);

#[derive(Clone, Debug, PartialEq)]
struct EvidenceKey {
    run: RunId,
    check: Check,
}

impl EvidencePane {
    pub fn refresh(&mut self, verdict: ShownVerdict, state: &mut State) {
        if let Some(request) = EvidenceKey::of(&verdict) {
            self.0.refresh(request, EvidenceKey::page, state);
        }
    }

    pub fn pager(&mut self) -> &mut Pager {
        &mut self.0.pager
    }

    pub fn draw(&mut self, verdict: Option<ShownVerdict>, judge: &JudgeReview, canvas: &mut Canvas, area: Rect) {
        let aside = verdict.as_ref().map(|verdict| dim(verdict.whose()));
        let title =
            verdict.as_ref().map_or("Evidence".to_owned(), |verdict| format!("Evidence · {}", verdict.grader.name));
        let inner = canvas.pane(Pane::Evidence, area, plain(title), aside.unwrap_or_default());
        let Some(verdict) = verdict else { return canvas.paragraphs(inner, [offer(Action::Back, "goes back")]) };
        if let Check::Llm { criteria, .. } | Check::Baseline { criteria, .. } = &verdict.grader.check
            && let (Some(judged), Some(run)) = (verdict.judged(), verdict.slot.id())
        {
            let keys = [
                offer(Action::Label { agrees: false }, "disagree  "),
                offer(Action::Label { agrees: true }, "agree  "),
                offer(Action::AskJudgeAgain, "ask again  "),
                offer(Action::Edit, "edit rubric  "),
                offer(Action::Sideways(1), "next run"),
            ];
            canvas.footnote(area, join(keys));
            let label = judge.label(run, &verdict.grader.name);
            let rows_in = |room: Rect| {
                votes::lines(criteria, judged, label, room.width.saturating_sub(2).into(), room.height.into())
            };
            let [for_votes, for_text] = if inner.width >= SIDE_BY_SIDE {
                inner.layout(&Layout::horizontal([Constraint::Fill(1); 2]))
            } else {
                let height = cells(rows_in(Rect { height: inner.height * 2 / 3, ..inner }).len());
                inner.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]))
            };
            canvas.paragraphs(for_votes, rows_in(for_votes));
            return self.0.pager.draw(canvas, for_text, true);
        }
        canvas.footnote(area, join([offer(Action::Sideways(1), "next run  "), offer(Action::Edit, "edit grader")]));
        let heading = [
            line([bold(verdict.grader.check.kind()), dim(format!(" {}", rule(&verdict.grader.check)))]),
            verdict.reason(),
        ];
        let mut heading: Vec<Line> =
            heading.into_iter().flat_map(|text| wrap(text, inner.width.saturating_sub(2).into())).collect();
        heading.truncate(usize::from(inner.height / 2));
        let [top, rest] =
            inner.layout(&Layout::vertical([Constraint::Length(heading.len() as u16 + 1), Constraint::Fill(1)]));
        canvas.paragraphs(top, heading);
        if EvidenceKey::of(&verdict).is_some() {
            self.0.pager.draw(canvas, rest, true);
        }
    }
}

/// Whether the pane holds all that the verdict rests on, so that the run need not be shown beside it.
pub fn stands_alone(check: &Check) -> bool {
    check.is_judged() && check.reads() != EvidencePart::Trace
}

impl EvidenceKey {
    fn of(verdict: &ShownVerdict) -> Option<Self> {
        verdict.grade.as_ref()?;
        Some(Self { run: verdict.slot.id()?, check: verdict.grader.check.clone() })
    }

    fn page(&self, archive: &Archive) -> Vec<Block> {
        self.read(archive)
            .unwrap_or_else(|error| Block::text(&format!("The stored run cannot be read: {error}"), theme::BAD))
    }

    fn read(&self, archive: &Archive) -> io::Result<Vec<Block>> {
        let mut blocks = Vec::new();
        let input = archive.grader_input(&self.check, &archive.evidence(self.run)?);
        if self.check.reads() == EvidencePart::Trace {
            blocks.extend(input.marks.iter().flat_map(|mark| excerpt(&input.text, mark)));
            let whole = dim("The grader read the whole run. ");
            blocks.push(Block::line(join([whole.into(), offer(Action::View(View::Raw), "shows it as JSON.")])));
            return Ok(blocks);
        }
        blocks.push(Block::line(bold(&input.title)));
        if input.text.trim().is_empty() {
            blocks.push(Block::line(dim("(nothing)")));
        }
        blocks.extend(Block::marked(&input.text, theme::PLAIN, &input.marks));
        Ok(blocks)
    }
}

/// A match with a little of the text around it.
fn excerpt(text: &str, mark: &Range<usize>) -> Vec<Block> {
    let start = text.floor_char_boundary(mark.start.saturating_sub(CONTEXT));
    let end = text.ceil_char_boundary(mark.end + CONTEXT);
    let within = mark.start - start..mark.end - start;
    let mut blocks = Block::marked(&text[start..end], theme::DIM, &[within]);
    blocks.push(Block::gap());
    blocks
}

/// What the grader asks for, in its own terms.
fn rule(check: &Check) -> String {
    let call = |call: &CallPattern| match &call.input_match {
        Some(pattern) => format!("{} /{pattern}/", call.tool),
        None => call.tool.clone(),
    };
    match check {
        Check::Regex { pattern, flags, expect, target } => format!("{target} {expect} /{pattern}/{flags}"),
        Check::ToolUsed { call: wanted, min, max: None } => format!("{}, at least {}", call(wanted), min.unwrap_or(1)),
        Check::ToolUsed { call: wanted, min, max: Some(max) } => {
            format!("{}, {} to {max} times", call(wanted), min.unwrap_or(1))
        }
        Check::ToolOrder { before, after } => format!("{} before {}", call(before), call(after)),
        Check::FileExists { path, exists: true } => format!("{path} is created"),
        Check::FileExists { path, exists: false } => format!("{path} is not created"),
        Check::Llm { focus, .. } => format!("a judge reads {focus}"),
        Check::Baseline { baseline_file, .. } => format!("a judge compares the run with {baseline_file}"),
    }
}
