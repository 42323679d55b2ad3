//! A piece of a long text. It keeps its source and is laid out only when it comes into view; a long source is split
//! into several blocks, so that no layout takes long.

use std::borrow::Cow;
use std::ops::Range;

use ratatui::style::Style;

use super::text::{Line, Span, blank, dim, line, right, span, spread, wrap};
use super::theme;
use crate::model::text::printable;
use crate::tui::action::Landmark;

const MAX_BYTES: usize = 4096;
const ROOM_FOR_REMARKS: usize = 44;
const FENCE: &str = "```";

#[derive(Clone, Debug)]
pub struct Block {
    body: BlockBody,
    /// Goes before the first row; the others are indented to match.
    lead: Span,
    /// How deep among subagents it lies.
    pub depth: usize,
    pub fold: Fold,
    pub landmark: Option<Landmark>,
    layout: Option<(usize, Vec<Line>)>,
}

#[derive(Clone, Debug)]
enum BlockBody {
    /// With the bytes to highlight.
    Text(String, Style, Vec<Range<usize>>),
    Markdown(String),
    Line(Line),
    /// One row, with an aside at its right edge.
    Summary(Line, Line),
    /// A remark at the right edge, which a narrow pane leaves out.
    Remark(Line),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fold {
    None,
    /// Shows or hides the details that follow it.
    Head {
        open: bool,
    },
    Detail {
        shown: bool,
    },
}

impl Block {
    fn new(body: BlockBody) -> Self {
        Self { body, lead: Span::default(), depth: 0, fold: Fold::None, landmark: None, layout: None }
    }

    pub fn line(text: impl Into<Line>) -> Self {
        Self::new(BlockBody::Line(text.into()))
    }

    pub fn gap() -> Self {
        Self::line(Line::default())
    }

    pub fn summary(text: impl Into<Line>, aside: impl Into<Line>) -> Self {
        Self::new(BlockBody::Summary(text.into(), aside.into()))
    }

    pub fn remark(text: impl Into<Line>) -> Self {
        Self::new(BlockBody::Remark(text.into()))
    }

    pub fn text(text: &str, style: Style) -> Vec<Self> {
        Self::marked(text, style, &[])
    }

    /// Text with some of its bytes highlighted. The marks are in order and do not overlap.
    pub fn marked(text: &str, style: Style, marks: &[Range<usize>]) -> Vec<Self> {
        let block = |(start, piece): (usize, &str)| {
            let marks: Vec<_> = within(marks, start..start + piece.len()).collect();
            let landmark = (!marks.is_empty()).then_some(Landmark::Match);
            Self { landmark, ..Self::new(BlockBody::Text(piece.to_owned(), style, marks)) }
        };
        pieces(text.trim_end(), "\n").map(block).collect()
    }

    /// Text behind a glyph, as in a list.
    pub fn bullet(lead: Span, text: &str, style: Style) -> Vec<Self> {
        let hanging = blank(lead.width());
        let leads = std::iter::once(lead).chain(std::iter::repeat(hanging));
        Self::text(text, style).into_iter().zip(leads).map(|(block, lead)| block.led_by(lead)).collect()
    }

    pub fn markdown(text: &str) -> Vec<Self> {
        let mut in_code = false;
        let block = |(_, piece): (usize, &str)| {
            let source = if in_code { format!("{FENCE}\n{piece}") } else { piece.to_owned() };
            in_code = source.lines().filter(|line| line.trim_start().starts_with(FENCE)).count() % 2 == 1;
            Self::new(BlockBody::Markdown(source))
        };
        pieces(text.trim_end(), "\n\n").map(block).collect()
    }

    pub fn led_by(self, lead: Span) -> Self {
        Self { lead, ..self }
    }

    pub fn at(self, landmark: Landmark) -> Self {
        Self { landmark: Some(landmark), ..self }
    }

    /// This block as a closed fold over `details`.
    pub fn over(self, details: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let head = Self { fold: Fold::Head { open: false }, ..self };
        std::iter::once(head).chain(details.into_iter().map(|detail| detail.into_detail(false))).collect()
    }

    pub fn into_detail(self, shown: bool) -> Self {
        Self { fold: Fold::Detail { shown }, ..self }
    }

    pub fn set_aside(&mut self, text: impl Into<Line>) {
        if let BlockBody::Summary(_, aside) | BlockBody::Remark(aside) = &mut self.body {
            *aside = text.into();
            self.layout = None;
        }
    }

    pub fn is_detail(&self) -> bool {
        matches!(self.fold, Fold::Detail { .. })
    }

    /// What a search reads and a copy takes.
    pub fn source(&self) -> Cow<'_, str> {
        match &self.body {
            BlockBody::Text(text, ..) | BlockBody::Markdown(text) => text.into(),
            BlockBody::Line(line) | BlockBody::Remark(line) => line.to_string().into(),
            BlockBody::Summary(text, aside) => format!("{text}  {aside}").into(),
        }
    }

    pub(super) fn is_laid_out(&self) -> bool {
        self.layout.is_some()
    }

    pub(super) fn forget_layout(&mut self) {
        self.layout = None;
    }

    /// No rows while it is folded away.
    pub(super) fn rows(&mut self, width: usize) -> &[Line] {
        if self.fold == (Fold::Detail { shown: false }) {
            return &[];
        }
        let kept = self.layout.take().filter(|(laid_for, _)| *laid_for == width);
        let layout = kept.unwrap_or_else(|| (width, self.lay_out(width)));
        &self.layout.insert(layout).1
    }

    fn lay_out(&self, width: usize) -> Vec<Line> {
        let margin = dim("│ ".repeat(self.depth) + if self.is_detail() { "  " } else { "" });
        let width = width.saturating_sub(margin.width() + self.lead.width()).max(1);
        let rows = match &self.body {
            BlockBody::Text(text, style, marks) => {
                marked_lines(text, *style, marks).flat_map(|row| wrap(row, width)).collect()
            }
            BlockBody::Markdown(text) => markdown(text, width),
            BlockBody::Line(text) => wrap(text.clone(), width),
            BlockBody::Summary(text, aside) => vec![spread(text.clone(), aside.clone(), width)],
            BlockBody::Remark(_) if width < ROOM_FOR_REMARKS => Vec::new(),
            BlockBody::Remark(text) => vec![right(text.clone(), width)],
        };
        let leads = std::iter::once(self.lead.clone()).chain(std::iter::repeat(blank(self.lead.width())));
        rows.into_iter().zip(leads).map(|(row, lead)| line([margin.clone(), lead].into_iter().chain(row))).collect()
    }
}

fn marked_lines(text: &str, style: Style, marks: &[Range<usize>]) -> impl Iterator<Item = Line> {
    let mut start = 0;
    text.split('\n').map(move |text| {
        let (mut row, mut done) = (Line::default(), 0);
        for mark in within(marks, start..start + text.len()) {
            let [from, to] = [mark.start, mark.end].map(|at| text.floor_char_boundary(at).max(done));
            row.extend([span(&text[done..from], style), span(&text[from..to], theme::MATCH)]);
            done = to;
        }
        start += text.len() + 1;
        row + span(&text[done..], style)
    })
}

/// The parts of `marks` that lie in `part`, counted from its start.
fn within(marks: &[Range<usize>], part: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let later = marks[marks.partition_point(|mark| mark.end <= part.start)..].iter();
    let inside = later.take_while(move |mark| mark.start < part.end);
    inside.map(move |mark| mark.start.saturating_sub(part.start)..mark.end.min(part.end) - part.start)
}

fn markdown(text: &str, width: usize) -> Vec<Line> {
    // Two spaces keep each line break, as Claude Code does.
    let source = printable(text).replace('\n', "  \n");
    let options = tui_markdown::Options::new(theme::MarkdownStyles).table_width(width.try_into().unwrap_or(u16::MAX));
    // Through `span` again, because an entity such as `&#27;` has only now become a character.
    let owned =
        |row: &ratatui::text::Line| line(row.iter().map(|part| span(&part.content, row.style.patch(part.style))));
    tui_markdown::from_str_with_options(&source, &options).iter().flat_map(|row| wrap(owned(row), width)).collect()
}

/// Splits at `seam` if there is one in reach, else at a line's end, else anywhere. Each piece comes with its offset.
fn pieces<'a>(text: &'a str, seam: &'static str) -> impl Iterator<Item = (usize, &'a str)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, rest) = (next, &text[next..]);
        let reach = &rest[..rest.floor_char_boundary(MAX_BYTES)];
        let is_last = reach.len() == rest.len();
        let end = if is_last { None } else { reach.rfind(seam).or_else(|| reach.rfind('\n')) };
        next += end.map_or(reach.len(), |end| end + 1);
        (!reach.is_empty()).then_some((start, &reach[..end.unwrap_or(reach.len())]))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(blocks: Vec<Block>) -> Vec<String> {
        blocks.into_iter().flat_map(|mut block| block.rows(40).to_vec()).map(|row| row.to_string()).collect()
    }

    #[test]
    fn splitting_a_long_text_loses_no_line() {
        let lines: Vec<_> = (0..3000).map(|n| if n % 7 == 1 { String::new() } else { format!("dòng {n}") }).collect();
        assert_eq!(shown(Block::text(&lines.join("\n"), theme::PLAIN)), lines);
    }

    #[test]
    fn markdown_keeps_line_breaks_and_decodes_no_control_character() {
        assert_eq!(shown(Block::markdown("**a**\nb&#27;&#x202e;")), ["a", "b"]);
    }
}
