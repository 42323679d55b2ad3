//! A few labelled fields, and what to do with their values.

use crossterm::event::{Event, KeyCode};
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::{Flow, Overlay};
use crate::tui::action::Action;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::{Motion, cycle};
use crate::tui::widgets::field::Field;
use crate::tui::widgets::text::{dim, line, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 74;
const LABEL_WIDTH: u16 = 14;

/// Takes the values in the order of the entries. An error keeps the form open, and says what to change.
pub type Submit = Box<dyn Fn(&[String], &mut State) -> Result<(), String> + Send>;

pub struct Form {
    title: &'static str,
    entries: Vec<Entry>,
    focus: usize,
    note: String,
    error: Option<String>,
    submit: Submit,
}

pub struct Entry {
    label: &'static str,
    rows: u16,
    value: Value,
}

enum Value {
    Text(Field),
    Choice(Vec<String>, usize),
}

impl Entry {
    pub fn text(label: &'static str, field: Field) -> Self {
        Self { label, rows: 1, value: Value::Text(field) }
    }

    pub fn paragraph(label: &'static str, field: Field) -> Self {
        Self { rows: 4, ..Self::text(label, field.wrapping()) }
    }

    pub fn choice(label: &'static str, options: impl IntoIterator<Item: Into<String>>, chosen: usize) -> Self {
        Self { label, rows: 1, value: Value::Choice(options.into_iter().map(Into::into).collect(), chosen) }
    }

    fn value(&self) -> String {
        match &self.value {
            Value::Text(field) => field.text(),
            Value::Choice(options, chosen) => options.get(*chosen).cloned().unwrap_or_default(),
        }
    }
}

impl Form {
    pub(super) fn overlay(
        title: &'static str,
        entries: Vec<Entry>,
        note: impl Into<String>,
        submit: Submit,
    ) -> Overlay {
        Overlay::Form(Self { title, entries, focus: 0, note: note.into(), error: None, submit })
    }

    pub fn input(&mut self, event: &Event) {
        self.error = None;
        match (&mut self.entries[self.focus].value, event.as_key_event().map(|key| key.code)) {
            (Value::Text(field), _) => field.input(event),
            (Value::Choice(options, chosen), Some(KeyCode::Left)) => *chosen = cycle(*chosen, -1, options.len()),
            (Value::Choice(options, chosen), Some(KeyCode::Right | KeyCode::Char(' '))) => {
                *chosen = cycle(*chosen, 1, options.len())
            }
            (Value::Choice(..), _) => {}
        }
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::NextPane(step) => self.focus = cycle(self.focus, step, self.entries.len()),
            Action::Move(Motion::Click(entry)) => self.focus = entry.min(self.entries.len() - 1),
            Action::Open => match (self.submit)(&self.entries.iter().map(Entry::value).collect::<Vec<_>>(), state) {
                Ok(()) => return Flow::Close,
                Err(error) => self.error = Some(error),
            },
            _ => {}
        }
        Flow::Stay
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let heights = || self.entries.iter().map(|entry| entry.rows);
        let inner = canvas.dialog(area, WIDTH, heights().sum::<u16>() + 3, self.title);
        let rows = Layout::vertical(heights().chain([1, 2]).map(Constraint::Length)).split(inner);
        for (index, (entry, &row)) in self.entries.iter_mut().zip(rows.iter()).enumerate() {
            let focused = index == self.focus;
            let columns = Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]);
            let [label, value] = row.inner(Margin::new(1, 0)).layout(&columns);
            canvas.spot(row, Action::Move(Motion::Click(index)));
            canvas.lines(label, [span(entry.label, if focused { theme::KEY } else { theme::PLAIN }).into()]);
            if let Value::Text(field) = &mut entry.value {
                field.draw(canvas, value, focused);
            } else {
                let chosen = span(entry.value(), if focused { theme::SELECTED } else { theme::PLAIN });
                canvas.lines(value, [line([dim("‹ "), chosen, dim(" ›")])]);
            }
        }
        let remark =
            self.error.as_ref().map_or_else(|| dim(&self.note), |error| span(format!("✗ {error}"), theme::BAD));
        canvas.paragraphs(rows[rows.len() - 1], [remark.into()]);
    }
}
