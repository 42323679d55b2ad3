//! Editing a skill's description in place.

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::{Flow, Overlay};
use crate::model::diff::flat;
use crate::model::digest::Digest;
use crate::model::plugin::Component;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;
use crate::tui::action::Action;
use crate::tui::job::Job;
use crate::tui::screens::triggers::meters;
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::field::Field;
use crate::tui::widgets::text::span;
use crate::tui::widgets::theme;

const WIDTH: u16 = 96;
const MIN_ROWS: u16 = 5;

pub struct Describe {
    skill: Component,
    /// The skill's file when the editing began.
    opened_as: Digest,
    field: Field,
    /// Why the last save was refused. The text stays, so that nothing typed is lost.
    refusal: Option<String>,
}

impl Describe {
    pub fn open(skill: Option<String>, state: &mut State) {
        let suite = &state.board.suite;
        let Some(skill) = skill.and_then(|id| suite.skill(&id)).or_else(|| suite.skills().next()).cloned() else {
            return state.hint("The plugin has no skill to describe.");
        };
        let text = flat(skill.description.as_deref().unwrap_or_default());
        state.open(Self::with(skill, &text, None));
    }

    /// Reads the file here and not in a job, because the keys that follow must find the editor open.
    pub fn with(skill: Component, text: &str, refusal: Option<String>) -> Overlay {
        let opened_as = files::read(&skill.place.file, MAX_FILE_BYTES).map(Digest::of_bytes).unwrap_or_default();
        Overlay::Describe(Self { skill, opened_as, field: Field::new(text).wrapping(), refusal })
    }

    pub fn input(&mut self, event: &Event) {
        self.refusal = None;
        self.field.input(event);
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        if action != Action::Open {
            return Flow::Stay;
        }
        let text = flat(&self.field.text());
        if text != flat(self.skill.description.as_deref().unwrap_or_default()) {
            state.start(Job::Describe { skill: Box::new(self.skill.clone()), opened_as: self.opened_as, text });
        }
        Flow::Close
    }

    pub fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let text = self.field.text();
        let needed = text.chars().count() / usize::from(WIDTH.min(area.width).saturating_sub(12).max(1))
            + text.lines().count()
            + 1;
        let rows = cells(needed).max(MIN_ROWS) + 3;
        let inner = canvas.dialog(area, WIDTH, rows, &format!("Description of {}", self.skill.short_id()));
        let [field, _, remarks] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(2)]));
        self.field.draw(canvas, field.inner(Margin::new(1, 0)), true);
        match &self.refusal {
            Some(why) => canvas.paragraphs(remarks, [span(format!("✗ {why}"), theme::BAD).into()]),
            None => {
                canvas.paragraphs(remarks, meters(&Component { description: Some(text), ..self.skill.clone() }, state))
            }
        }
    }
}
