//! Picking which of some new cases are saved: those of a set, or those that a model proposed.

use ratatui::layout::{Constraint, Layout, Rect};

use super::save_cases;
use crate::model::diff::flat;
use crate::model::plugin::short_id;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::suite::{self, Duplicate, NewCase};
use crate::tui::action::Action;
use crate::tui::keymap::{DIALOG, MOVING, Scope, bind, offer};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::figures::pick;
use crate::tui::widgets::text::{Line, dim, fit, join, left, plain, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 104;
const MAX_EXPECTATION_WIDTH: usize = 28;
/// For the whole of the prompt in focus. It is fixed, so that the list keeps still.
const DETAIL_ROWS: u16 = 6;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Pick, "pick", "Pick the prompt, or leave it out"),
        bind(Action::PickAll, "all or none", "Pick all; again, pick none"),
        bind(Action::Open, "save", "Save the picked prompts as cases"),
    ],
};

struct OfferedCase {
    case: NewCase,
    /// With one, it cannot be picked.
    duplicate: Option<Duplicate>,
    is_picked: bool,
}

impl OfferedCase {
    /// `word-count`, `not word-count` or `no skill`.
    fn expectation(&self) -> String {
        match (self.case.trigger.skill.as_deref().map(short_id), self.case.trigger.should_fire) {
            (Some(skill), true) => skill.to_owned(),
            (Some(skill), false) => format!("not {skill}"),
            (None, true) => "any skill".to_owned(),
            (None, false) => "no skill".to_owned(),
        }
    }

    fn details(&self) -> Vec<Line> {
        let mut lines = Vec::new();
        if let Some(duplicate) = &self.duplicate {
            lines.push(span(format!("This is {duplicate}."), theme::WARN).into());
        }
        lines.push(plain(flat(&self.case.trigger.prompt)).into());
        lines.extend(self.case.criteria.iter().map(|criterion| dim(format!("Judged: {}", flat(criterion))).into()));
        lines
    }
}

pub struct CasePicker {
    title: String,
    /// Never empty.
    offered: Vec<OfferedCase>,
    expectation_width: usize,
    cursor: Cursor,
    pub is_saved: bool,
}

impl CasePicker {
    /// `None` if there is nothing to pick from.
    pub fn new(title: String, cases: Vec<NewCase>, suite: &Suite) -> Option<Self> {
        let duplicates = suite::find_duplicates(suite, &cases);
        let offer = |(case, duplicate): (NewCase, Option<Duplicate>)| OfferedCase {
            case,
            is_picked: duplicate.is_none(),
            duplicate,
        };
        let offered: Vec<_> = cases.into_iter().zip(duplicates).map(offer).collect();
        let widest = offered.iter().map(|each| plain(each.expectation()).width()).max()?;
        let expectation_width = widest.min(MAX_EXPECTATION_WIDTH) + 2;
        Some(Self { title, offered, expectation_width, cursor: Cursor::default(), is_saved: false })
    }

    fn picked(&self) -> impl Iterator<Item = &NewCase> {
        self.offered.iter().filter(|each| each.is_picked).map(|each| &each.case)
    }

    /// What Enter would do.
    fn summary(&self) -> String {
        let mut text = format!("saves {}", counted(self.picked().count(), "case"));
        if let Some(tag) = self.offered[0].case.tags.first() {
            text += &format!(", tagged {tag}");
        }
        match self.offered.iter().filter(|each| each.duplicate.is_some()).count() {
            0 => text,
            duplicates => format!("{text}, and skips {}", counted(duplicates, "repeat")),
        }
    }
}

impl Dialog for CasePicker {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::Move(motion) => self.cursor.go(motion, self.offered.len()),
            Action::Pick => {
                let focused = &mut self.offered[self.cursor.index];
                focused.is_picked = !focused.is_picked && focused.duplicate.is_none();
            }
            Action::PickAll => {
                let lacks_some = self.offered.iter().any(|each| !each.is_picked && each.duplicate.is_none());
                for each in &mut self.offered {
                    each.is_picked = lacks_some && each.duplicate.is_none();
                }
            }
            Action::Open => {
                self.is_saved = true;
                save_cases::save(self.picked().cloned().collect(), state, |_| {});
                return Flow::Close;
            }
            Action::Back => return Flow::Close,
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let count = self.offered.len();
        let inner = canvas.dialog(area, WIDTH, cells(count) + DETAIL_ROWS + 2, &self.title);
        let heights = [1, DETAIL_ROWS.min(inner.height / 2), 1].map(Constraint::Length);
        let [list, _, details, last] =
            inner.layout(&Layout::vertical([Constraint::Fill(1)].into_iter().chain(heights)));
        let prompt_width = usize::from(inner.width).saturating_sub(self.expectation_width + 4);
        canvas.list(list, &mut self.cursor, count, true, |index, style| {
            let each = &self.offered[index];
            let mark = if each.duplicate.is_some() { dim("= ") } else { pick(usize::from(each.is_picked), 1) };
            let prompt = span(one_line(&each.case.trigger.prompt, WIDTH.into()), style);
            join([mark.into(), left(dim(each.expectation()), self.expectation_width), fit(prompt, prompt_width)])
        });
        canvas.on_click(Rect { width: list.width.min(3), ..list }, Action::Pick);
        canvas.paragraphs(details, self.offered[self.cursor.index].details());
        canvas.paragraphs(last, [offer(Action::Open, &self.summary())]);
    }
}
