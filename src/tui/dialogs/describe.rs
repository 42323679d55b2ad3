//! Editing a skill's description in place.

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::notice;
use crate::engine::{Archive, Command};
use crate::model::arm::Arm;
use crate::model::diff::flat;
use crate::model::digest::Digest;
use crate::model::plugin::Component;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;
use crate::plugin::{self, DescriptionError};
use crate::tui::action::Action;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{Scope, TYPING};
use crate::tui::meters::{self, ListingCache};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::text::{bold, line, plain, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 96;
const MIN_ROWS: u16 = 5;

struct Describe {
    skill: Component,
    /// The skill's file when the editing began.
    opened_as: Digest,
    field: TextField,
    listings: ListingCache,
    /// Why the last save was refused. The text stays, so that nothing typed is lost.
    refusal: Option<String>,
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    let Some(skill) = in_focus.skill_or_first(&state.board.suite).cloned() else {
        return notice::open("There is no skill here, so there is no description to edit.", state);
    };
    let text = flat(skill.description.as_deref().unwrap_or_default());
    state.open(Describe::new(skill, &text, None));
}

/// Writes a description, unless the file is no longer `opened_as`. If it is refused, the editor opens with the text.
pub fn write(skill: Component, opened_as: Digest, text: String, state: &mut State) {
    let (file, new_text) = (skill.place.file.clone(), text.clone());
    let write = move |_: &Archive| Ok(plugin::write_description(&file, opened_as, &new_text));
    state.start_then(write, move |written, state| match written {
        Ok(()) => state.send(Command::Reload),
        Err(why @ DescriptionError::Changed) => {
            let refusal = format!("{why}. Enter puts this description into the new file.");
            state.open(Describe::new(skill, &text, Some(refusal)));
        }
        Err(why) => state.open(Describe::new(skill, &text, Some(why.to_string()))),
    });
}

impl Describe {
    /// Reads the file here and not in a job, because the keys that follow must find the editor open.
    fn new(skill: Component, text: &str, refusal: Option<String>) -> Self {
        let opened_as = files::read(&skill.place.file, MAX_FILE_BYTES).map(Digest::of_bytes).unwrap_or_default();
        Self { skill, opened_as, field: TextField::new(text).wrapping(), listings: ListingCache::default(), refusal }
    }
}

impl Dialog for Describe {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&TYPING]
    }

    fn input(&mut self, event: &Event) {
        self.refusal = None;
        self.field.input(event);
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let text = flat(&self.field.text());
        let is_changed = text != flat(self.skill.description.as_deref().unwrap_or_default());
        match action {
            Action::Open if is_changed => write(self.skill.clone(), self.opened_as, text, state),
            Action::Open | Action::Back => {}
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let text = self.field.text();
        let needed = text.chars().count() / usize::from(WIDTH.min(area.width).saturating_sub(12).max(1))
            + text.lines().count()
            + 1;
        let rows = cells(needed).max(MIN_ROWS) + 3;
        let inner = canvas.dialog(area, WIDTH, rows, &format!("Description of {}", self.skill.short_id()));
        let [field, gap, remarks] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(2)]));
        self.field.draw(canvas, field.inner(Margin::new(1, 0)), true);
        if let Some(tour) = &state.tour {
            canvas.paragraphs(
                gap,
                [line([span("Demo: ", theme::WARN.bold()), plain("Add this, then Enter: "), bold(tour.fix)])],
            );
        }
        match &self.refusal {
            Some(why) => canvas.paragraphs(remarks, [span(format!("✗ {why}"), theme::BAD).into()]),
            None => {
                let edited = Component { description: Some(text), ..self.skill.clone() };
                let listing = self.listings.listing(&self.skill, &Arm::WITH, state).with_skill(&edited);
                canvas.paragraphs(remarks, [meters::description(&edited), meters::listing(&listing)]);
            }
        }
    }
}
