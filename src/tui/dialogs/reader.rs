//! A long text over the screen.

use ratatui::layout::Rect;

use crate::tui::action::Action;
use crate::tui::keymap::{DIALOG, MOVING, READING, Scope};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;

const WIDTH: u16 = 100;

pub struct Reader {
    title: String,
    pager: Pager,
}

impl Reader {
    pub fn new(title: impl Into<String>, pager: Pager) -> Self {
        Self { title: title.into(), pager }
    }
}

impl Dialog for Reader {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&READING, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, _: &mut State) -> Flow {
        if action == Action::Back { Flow::Close } else { Flow::Stay }
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let height = self.pager.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let inner = canvas.dialog(area, WIDTH, height, &self.title);
        self.pager.draw(canvas, inner, true);
    }
}
