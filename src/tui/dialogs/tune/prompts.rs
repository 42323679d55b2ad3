//! Picking which of a model's prompts become cases.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::model::case::TriggerPrompt;
use crate::model::diff::flat;
use crate::model::text::counted;
use crate::tui::action::Action;
use crate::tui::dialogs::Flow;
use crate::tui::job::Job;
use crate::tui::keymap::offer;
use crate::tui::screens::cases::pick;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{dim, fit, join, left, plain, span, wrap};
use crate::tune::MODEL_WRITTEN_TAG;

const WIDTH: u16 = 104;
const KIND_WIDTH: usize = 13;

pub struct Prompts {
    /// Each with whether it is picked.
    proposed: Vec<(TriggerPrompt, bool)>,
    cursor: Cursor,
}

impl Prompts {
    pub fn new(proposed: &[TriggerPrompt]) -> Self {
        Self { proposed: proposed.iter().map(|prompt| (prompt.clone(), true)).collect(), cursor: Cursor::default() }
    }

    fn picked(&self) -> impl Iterator<Item = &TriggerPrompt> {
        self.proposed.iter().filter(|(_, is_picked)| *is_picked).map(|(prompt, _)| prompt)
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::Move(motion) => self.cursor.go(motion, self.proposed.len()),
            Action::Pick => self.proposed[self.cursor.index].1 ^= true,
            Action::PickAll => {
                let lacks_some = self.picked().count() < self.proposed.len();
                self.proposed.iter_mut().for_each(|(_, is_picked)| *is_picked = lacks_some);
            }
            Action::Open => {
                state.work.iter_mut().for_each(|work| work.proposed.clear());
                state.start(Job::Keep(state.board.suite.clone(), self.picked().cloned().collect()));
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    pub fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let (len, width) = (self.proposed.len(), usize::from(WIDTH.min(area.width.saturating_sub(2))));
        let whole = |index: usize| wrap(plain(flat(&self.proposed[index].0.prompt)), width.saturating_sub(2).max(1));
        // Room for the longest, so that the list keeps still.
        let rows = (0..len).map(|index| whole(index).len()).max().unwrap_or_default() as u16;
        let focused = whole(self.cursor.index);
        let skill = state.work.as_ref().map_or("", |work| work.skill.short_id());
        let height = u16::try_from(len).unwrap_or(u16::MAX).saturating_add(rows + 3);
        let inner = canvas.dialog(area, WIDTH, height, &format!("Model-written prompts for {skill}"));
        let heights = [1, rows.min(inner.height / 2), 1, 1].map(Constraint::Length);
        let [list, _, text, _, last] =
            inner.layout(&Layout::vertical([Constraint::Fill(1)].into_iter().chain(heights)));
        canvas.list(list, &mut self.cursor, len, true, |index, style| {
            let (prompt, is_picked) = &self.proposed[index];
            let kind = left(dim(if prompt.should_fire { "should fire" } else { "near miss" }), KIND_WIDTH);
            let text = fit(span(flat(&prompt.prompt), style), width.saturating_sub(KIND_WIDTH + 4));
            join([pick(usize::from(*is_picked), 1).into(), kind, text])
        });
        canvas.spot(Rect { width: list.width.min(3), ..list }, Action::Pick);
        canvas.paragraphs(text, focused);
        let saves = format!("saves {}, tagged {MODEL_WRITTEN_TAG}", counted(self.picked().count(), "case"));
        canvas.paragraphs(last, [offer(Action::Open, &saves)]);
    }
}
