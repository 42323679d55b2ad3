//! Every known cause of a case's result, each with its remedy and the line to change.

use ratatui::layout::{Constraint, Layout, Rect};

use crate::engine::{Cause, Diagnosis};
use crate::tui::action::Action;
use crate::tui::effect::Effect;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{DIALOG, MOVING, Scope, bind, offer};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, plain, span, wrap};
use crate::tui::widgets::theme;

const WIDTH: u16 = 100;

static KEYS: Scope = Scope { bindings: &[bind(Action::Open, "open the line", "Open the line to change").or(&["e"])] };

pub fn open(in_focus: &InFocus, state: &mut State) {
    let [id] = &in_focus.cases[..] else { return state.hint("Move to a case or prompt first.") };
    let Some(row) = state.board.rows().find(|row| row.entry.id == *id) else { return };
    let causes = Diagnosis::of(row, state.focus.tab().purpose(), &state.board).causes;
    if causes.is_empty() {
        return state.hint("Nothing is known to be wrong with it.");
    }
    let title = format!("Why: {}", row.entry.name);
    state.open(CauseList { title, causes, cursor: Cursor::default() });
}

struct CauseList {
    title: String,
    /// At least one.
    causes: Vec<Cause>,
    cursor: Cursor,
}

impl Dialog for CauseList {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (action, &self.causes[self.cursor.index].place) {
            (Action::Back, _) => return Flow::Close,
            (Action::Move(motion), _) => self.cursor.go(motion, self.causes.len()),
            (Action::Open, Some(place)) => {
                state.request(Effect::Edit(place.clone()));
                return Flow::Close;
            }
            (Action::Open, None) => state.hint("This cause lies in no file."),
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let text_width = usize::from(WIDTH.min(area.width).saturating_sub(6));
        let height_of = |cause| detail(cause, state).into_iter().map(|text| wrap(text, text_width).len()).sum();
        let detail_height: usize = self.causes.iter().map(height_of).max().unwrap_or_default();
        // A single cause needs no list.
        let list_height = if self.causes.len() > 1 { self.causes.len() + 1 } else { 0 };
        let inner = canvas.dialog(area, WIDTH, cells(list_height + detail_height), &self.title);
        let [list, rest] =
            inner.layout(&Layout::vertical([Constraint::Length(cells(list_height)), Constraint::Fill(1)]));
        if list_height > 0 {
            let row = |index: usize, style| Line::from(span(&self.causes[index].message, style));
            canvas.list(list, &mut self.cursor, self.causes.len(), true, row);
        }
        canvas.paragraphs(rest, detail(&self.causes[self.cursor.index], state));
    }
}

fn detail(cause: &Cause, state: &State) -> Vec<Line> {
    let mut paragraphs = vec![span(&cause.message, theme::WARN).into(), plain(format!("→ {}", cause.remedy)).into()];
    if let Some(place) = &cause.place {
        paragraphs.push(offer(Action::Open, &format!("opens {}", state.short_place(place))));
    }
    paragraphs
}
