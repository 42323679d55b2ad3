//! Why a form cannot open. It takes the form's place, so that the text typed for that does not run as commands.

use ratatui::layout::Rect;

use crate::tui::action::Action;
use crate::tui::keymap::{Scope, TYPING};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::theme;

const WIDTH: u16 = 72;

pub fn open(why: &str, state: &mut State) {
    state.open(Notice(Pager::new(Block::text(why, theme::WARN))));
}

struct Notice(Pager);

impl Dialog for Notice {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&TYPING]
    }

    fn act(&mut self, action: Action, _: &mut State) -> Flow {
        if matches!(action, Action::Open | Action::Back) { Flow::Close } else { Flow::Stay }
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let height = self.0.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let inner = canvas.dialog(area, WIDTH, height, "Not possible here");
        self.0.draw(canvas, inner, false);
    }
}
