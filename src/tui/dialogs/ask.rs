//! A question to answer with yes or no.

use ratatui::layout::Rect;

use crate::tui::action::Action;
use crate::tui::keymap::{DIALOG, MOVING, QUESTION, Scope, offer};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{dim, join};
use crate::tui::widgets::theme;

const WIDTH: u16 = 72;

/// It gets `None` if the dialog was closed with no answer.
type OnAnswer = Box<dyn FnOnce(Option<bool>, &mut State)>;

pub struct Ask {
    title: String,
    pager: Pager,
    /// What yes and no mean.
    answers: [&'static str; 2],
    on_answer: Option<OnAnswer>,
}

impl Ask {
    pub fn new(
        title: String,
        text: Vec<Block>,
        answers: [&'static str; 2],
        on_answer: impl FnOnce(Option<bool>, &mut State) + 'static,
    ) -> Self {
        Self { title, pager: Pager::new(text), answers, on_answer: Some(Box::new(on_answer)) }
    }

    /// Asks before doing something.
    pub fn before(title: &str, text: &str, on_yes: impl FnOnce(&mut State) + 'static) -> Self {
        Self::new(title.to_owned(), Block::text(text, theme::PLAIN), ["yes", "no"], |answer, state| {
            if answer == Some(true) {
                on_yes(state);
            }
        })
    }
}

impl Dialog for Ask {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&QUESTION, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let answer = match action {
            Action::Answer(yes) => Some(yes),
            Action::Back => None,
            _ => return Flow::Stay,
        };
        if let Some(on_answer) = self.on_answer.take() {
            on_answer(answer, state);
        }
        Flow::Close
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let answers = self.pager.draw_as_dialog(canvas, area, WIDTH, &self.title);
        let [yes, no] = self.answers;
        canvas.paragraphs(
            answers,
            [join([offer(Action::Answer(true), yes), dim("    ").into(), offer(Action::Answer(false), no)])],
        );
    }
}
