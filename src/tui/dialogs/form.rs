//! A few labelled fields. A form is a struct of its fields, so it reads each value by name and by type.

use crossterm::event::{Event, KeyCode};
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use crate::tui::action::{Action, Motion};
use crate::tui::keymap::{Scope, TYPING, bind};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::text::{dim, line, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 74;
const LABEL_WIDTH: u16 = 14;
const PARAGRAPH_ROWS: u16 = 4;
/// As many as are quick to step through.
const FEW_OPTIONS: usize = 5;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::NextPane(1), "next", "The next field; ← and → change a choice").or(&["↓"]),
        bind(Action::NextPane(-1), "", "The previous field").or(&["↑"]),
    ],
};

pub trait Form {
    /// With their labels, from the top.
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)>;

    /// An error keeps the form open, and says what to change.
    fn submit(&self, state: &mut State) -> Result<(), String>;
}

/// `note` stands beneath the fields.
pub fn open(title: &'static str, note: impl Into<String>, form: impl Form + 'static, state: &mut State) {
    state.open(FormDialog { title, note: note.into(), form, focus: 0, error: None });
}

pub trait FormField {
    fn input(&mut self, event: &Event);

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool);

    fn rows(&self) -> u16 {
        1
    }
}

impl FormField for TextField {
    fn input(&mut self, event: &Event) {
        TextField::input(self, event);
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        TextField::draw(self, canvas, area, focused);
    }

    fn rows(&self) -> u16 {
        if self.is_wrapping() { PARAGRAPH_ROWS } else { 1 }
    }
}

/// One of several named values.
pub struct Select<T> {
    /// Never empty.
    options: Vec<(String, T)>,
    chosen: usize,
    /// Typing chooses the first option that has these letters.
    typed: String,
}

impl<T: PartialEq> Select<T> {
    /// `None` if there is nothing to choose from.
    pub fn new(options: impl IntoIterator<Item = (String, T)>) -> Option<Self> {
        let options: Vec<_> = options.into_iter().collect();
        (!options.is_empty()).then_some(Self { options, chosen: 0, typed: String::new() })
    }

    pub fn fixed<const N: usize>(options: [(&str, T); N]) -> Self {
        const { assert!(N > 0) };
        Self {
            options: options.into_iter().map(|(name, value)| (name.to_owned(), value)).collect(),
            chosen: 0,
            typed: String::new(),
        }
    }

    pub fn and(mut self, more: impl IntoIterator<Item = (String, T)>) -> Self {
        self.options.extend(more);
        self
    }

    pub fn starting_at(mut self, value: &T) -> Self {
        self.chosen = self.options.iter().position(|(_, option)| option == value).unwrap_or_default();
        self
    }

    pub fn value(&self) -> &T {
        &self.options[self.chosen].1
    }
}

impl<T> FormField for Select<T> {
    fn input(&mut self, event: &Event) {
        let step = match event.as_key_event().map(|key| key.code) {
            Some(KeyCode::Left) => -1,
            Some(KeyCode::Right | KeyCode::Char(' ')) => 1,
            Some(KeyCode::Char(letter)) => {
                let typed = format!("{}{}", self.typed, letter.to_lowercase());
                if let Some(found) = self.options.iter().position(|(name, _)| name.to_lowercase().contains(&typed)) {
                    self.chosen = found;
                    self.typed = typed;
                }
                return;
            }
            Some(KeyCode::Backspace) => 0,
            _ => return,
        };
        self.typed.clear();
        self.chosen = cycle(self.chosen, step, self.options.len());
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        let name = span(&self.options[self.chosen].0, if focused { theme::SELECTED } else { theme::PLAIN });
        let hint = dim(if focused && self.options.len() > FEW_OPTIONS { "  or type to search" } else { "" });
        canvas.lines(area, [line([dim("‹ "), name, dim(" ›"), hint])]);
    }
}

struct FormDialog<F> {
    title: &'static str,
    note: String,
    form: F,
    focus: usize,
    error: Option<String>,
}

impl<F: Form> Dialog for FormDialog<F> {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&TYPING, &KEYS]
    }

    fn input(&mut self, event: &Event) {
        self.error = None;
        self.form.fields()[self.focus].1.input(event);
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let count = self.form.fields().len();
        match action {
            Action::Back => return Flow::Close,
            Action::NextPane(step) => self.focus = cycle(self.focus, step, count),
            Action::Move(Motion::Click(field)) => self.focus = field.min(count - 1),
            Action::Open => match self.form.submit(state) {
                Ok(()) => return Flow::Close,
                Err(error) => self.error = Some(error),
            },
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let fields = self.form.fields();
        let heights: Vec<_> = fields.iter().map(|(_, field)| field.rows()).chain([1, 2]).collect();
        let inner = canvas.dialog(area, WIDTH, cells(heights.iter().copied().map(usize::from).sum()), self.title);
        let rows = Layout::vertical(heights.into_iter().map(Constraint::Length)).split(inner);
        for (index, ((name, field), &row)) in fields.into_iter().zip(rows.iter()).enumerate() {
            let focused = index == self.focus;
            let columns = Layout::horizontal([Constraint::Length(LABEL_WIDTH), Constraint::Fill(1)]);
            let [label, value] = row.inner(Margin::new(1, 0)).layout(&columns);
            canvas.on_click(row, Action::Move(Motion::Click(index)));
            canvas.lines(label, [span(name, if focused { theme::KEY } else { theme::PLAIN }).into()]);
            field.draw(canvas, value, focused);
        }
        let remark = match &self.error {
            Some(error) => span(format!("✗ {error}"), theme::BAD),
            None => dim(&self.note),
        };
        canvas.paragraphs(rows[rows.len() - 1], [remark.into()]);
    }
}
