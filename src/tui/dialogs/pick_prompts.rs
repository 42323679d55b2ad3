//! Picking which of a model's prompts become cases.

use anyhow::Context;
use ratatui::layout::{Constraint, Layout, Rect};

use crate::engine::{Archive, Command};
use crate::experiments::propose_prompts;
use crate::model::case::TriggerPrompt;
use crate::model::diff::flat;
use crate::model::text::counted;
use crate::suite::MODEL_WRITTEN_TAG;
use crate::tui::action::Action;
use crate::tui::keymap::{DIALOG, MOVING, Scope, bind, offer};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::figures::pick;
use crate::tui::widgets::text::{dim, fit, join, left, plain, span, wrap};

const WIDTH: u16 = 104;
const KIND_WIDTH: usize = 13;

static KEYS: Scope = Scope {
    title: "Proposed prompts",
    bindings: &[
        bind(Action::Pick, "pick", "Pick the prompt, or leave it out"),
        bind(Action::PickAll, "all or none", "Pick all; again, pick none"),
        bind(Action::Open, "save", "Save the picked prompts as cases"),
    ],
};

pub struct PromptPicker {
    title: String,
    /// Each with whether it is picked.
    proposed: Vec<(TriggerPrompt, bool)>,
    cursor: Cursor,
    pub is_saved: bool,
}

impl PromptPicker {
    /// `None` if there is nothing to pick from.
    pub fn new(title: String, proposed: Vec<TriggerPrompt>) -> Option<Self> {
        if proposed.is_empty() {
            return None;
        }
        let proposed = proposed.into_iter().map(|prompt| (prompt, true)).collect();
        Some(Self { title, proposed, cursor: Cursor::default(), is_saved: false })
    }

    fn picked(&self) -> impl Iterator<Item = &TriggerPrompt> {
        self.proposed.iter().filter(|(_, is_picked)| *is_picked).map(|(prompt, _)| prompt)
    }

    fn save(&mut self, state: &mut State) {
        self.is_saved = true;
        let suite = state.board.suite.clone();
        let prompts: Vec<_> = self.picked().cloned().collect();
        let write = move |_: &Archive| propose_prompts::keep(&suite, &prompts).context("Not all cases were made");
        state.start_then(write, |cases, state| {
            state.say(format!("Saved {}, tagged {MODEL_WRITTEN_TAG}.", counted(cases.len(), "case")));
            state.send(Command::Reload);
        });
    }
}

impl Dialog for PromptPicker {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::Move(motion) => self.cursor.go(motion, self.proposed.len()),
            Action::Pick => self.proposed[self.cursor.index].1 ^= true,
            Action::PickAll => {
                let lacks_some = self.picked().count() < self.proposed.len();
                self.proposed.iter_mut().for_each(|(_, is_picked)| *is_picked = lacks_some);
            }
            Action::Open => {
                self.save(state);
                return Flow::Close;
            }
            Action::Back => return Flow::Close,
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let (len, width) = (self.proposed.len(), usize::from(WIDTH.min(area.width.saturating_sub(2))));
        let whole = |index: usize| wrap(plain(flat(&self.proposed[index].0.prompt)), width.saturating_sub(2).max(1));
        // Room for the longest, so that the list keeps still.
        let rows = (0..len).map(|index| whole(index).len()).max().unwrap_or_default() as u16;
        let focused = whole(self.cursor.index);
        let height = u16::try_from(len).unwrap_or(u16::MAX).saturating_add(rows + 3);
        let inner = canvas.dialog(area, WIDTH, height, &self.title);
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
