//! What can lie over a screen and take its keys.

mod arms;
mod ask;
mod describe;
mod form;
mod new_case;
pub mod reader;
mod settings;
pub mod tune;

use crossterm::event::Event;
use ratatui::layout::Rect;

pub use self::arms::{Arms, add_arm};
pub use self::ask::Ask;
pub use self::describe::Describe;
pub use self::form::Form;
pub use self::reader::Reader;
use super::action::Action;
use super::dialogs::tune::{Prompts, Suggestions};
use super::keymap::{self, Scope};
use super::state::State;
use super::widgets::canvas::Canvas;
use super::widgets::pager::Pager;

pub enum Overlay {
    Arms(Arms),
    Ask(Ask),
    Describe(Describe),
    Form(Form),
    Prompts(Prompts),
    Reader(Reader),
    Suggestions(Suggestions),
}

/// Whether an overlay stays open after an action.
#[derive(PartialEq, Eq)]
pub enum Flow {
    Stay,
    Close,
}

impl Overlay {
    pub fn scopes(&self, state: &State) -> Vec<&'static Scope> {
        use keymap::*;
        match self {
            Self::Arms(_) => vec![&ARMS, &DIALOG, &MOVING, &ALWAYS],
            Self::Ask(_) => vec![&QUESTION, &DIALOG, &MOVING, &ALWAYS],
            Self::Describe(_) => vec![&TYPING, &ALWAYS],
            Self::Form(_) => vec![&TYPING, &FORM, &ALWAYS],
            Self::Prompts(_) => vec![&PROPOSED, &DIALOG, &MOVING, &ALWAYS],
            Self::Suggestions(suggestions) => suggestions.scopes(state),
            Self::Reader(_) => vec![&READING, &DIALOG, &MOVING, &ALWAYS],
        }
    }

    pub fn is_typing(&self) -> bool {
        matches!(self, Self::Describe(_) | Self::Form(_))
    }

    /// A key or a paste that means no action.
    pub fn input(&mut self, event: &Event) {
        match self {
            Self::Describe(describe) => describe.input(event),
            Self::Form(form) => form.input(event),
            Self::Arms(_) | Self::Ask(_) | Self::Prompts(_) | Self::Reader(_) | Self::Suggestions(_) => {}
        }
    }

    pub fn pager(&mut self) -> Option<&mut Pager> {
        match self {
            Self::Ask(Ask { pager, .. }) | Self::Reader(Reader { pager, .. }) => Some(pager),
            Self::Suggestions(suggestions) => Some(&mut suggestions.pager),
            Self::Arms(_) | Self::Describe(_) | Self::Form(_) | Self::Prompts(_) => None,
        }
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match self {
            Self::Ask(ask) => ask.act(action, state),
            Self::Suggestions(suggestions) => suggestions.act(action, state),
            _ if action == Action::Back => Flow::Close,
            Self::Arms(arms) => arms.act(action, state),
            Self::Describe(describe) => describe.act(action, state),
            Self::Form(form) => form.act(action, state),
            Self::Prompts(prompts) => prompts.act(action, state),
            Self::Reader(_) => Flow::Stay,
        }
    }

    pub fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        match self {
            Self::Arms(arms) => arms.draw(state, canvas, area),
            Self::Ask(ask) => ask.draw(canvas, area),
            Self::Describe(describe) => describe.draw(state, canvas, area),
            Self::Form(form) => form.draw(canvas, area),
            Self::Prompts(prompts) => prompts.draw(state, canvas, area),
            Self::Suggestions(suggestions) => suggestions.draw(state, canvas, area),
            Self::Reader(reader) => reader.draw(canvas, area),
        }
    }
}
