//! One theft: the two descriptions side by side, and the prompts that went to the wrong skill.

use std::collections::HashSet;

use ratatui::layout::{Constraint, Layout, Rect};

use super::describe;
use crate::engine::{Board, Row};
use crate::model::case::CaseId;
use crate::model::diff::flat;
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::model::text::{counted, one_line};
use crate::tui::action::{Action, Motion, Pane};
use crate::tui::focus::InFocus;
use crate::tui::keymap::{DIALOG, MOVING, Scope, bind, offer};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::text::{Line, dim, line, plain, span, spread, wrap};
use crate::tui::widgets::theme;
use crate::view::triggers::RankedTheft;

const WIDTH: u16 = 140;
const SCROLL_ROWS: isize = 5;
/// Shorter words, such as `the`, are in every text.
const MIN_SHARED_CHARS: usize = 4;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "see its runs", "Go to the prompt and its runs"),
        bind(Action::Describe, "edit description", "Edit the chosen skill's description"),
        bind(Action::Sideways(1), "other skill", "Choose the other skill"),
    ],
};

struct StolenPrompt {
    case: CaseId,
    text: String,
    runs: usize,
}

struct TheftDialog {
    title: String,
    /// The thief and the victim: each one's id, and the text that it was chosen by.
    skills: [(String, String); 2],
    /// An index into `skills`.
    chosen: usize,
    /// The rows of the descriptions that are above the view.
    scrolled: usize,
    prompts: Vec<StolenPrompt>,
    cursor: Cursor,
}

pub fn open(ranked: RankedTheft, state: &mut State) {
    let board = &state.board;
    let prompts = ranked.prompts.iter().filter_map(|(case, runs)| {
        Some(StolenPrompt { case: case.clone(), text: row(board, case)?.case()?.task.prompt.clone(), runs: *runs })
    });
    let cell = ranked.prompts.first().and_then(|(case, _)| row(board, case)?.cell(&ranked.arm, Purpose::Probe));
    let described = |id: &String| {
        let mut loaded = cell.iter().flat_map(|cell| cell.loaded.plugins()).flat_map(|plugin| &plugin.components);
        (id.clone(), description(loaded.find(|component| component.id == *id)))
    };
    let dialog = TheftDialog {
        title: format!("{} → {}: {}", ranked.theft.thief, ranked.theft.victim, counted(ranked.runs, "run")),
        skills: [&ranked.theft.thief, &ranked.theft.victim].map(described),
        chosen: 1,
        scrolled: 0,
        prompts: prompts.collect(),
        cursor: Cursor::default(),
    };
    state.open(dialog);
}

fn row<'a>(board: &'a Board, case: &CaseId) -> Option<&'a Row> {
    board.rows().find(|row| row.entry.id == *case)
}

fn description(skill: Option<&Component>) -> String {
    let Some(skill) = skill else { return "None of the loaded plugins has this skill. It may be built in.".to_owned() };
    let parts: Vec<&str> = [&skill.description, &skill.when_to_use].into_iter().flatten().map(String::as_str).collect();
    flat(&parts.join(" - "))
}

/// Without case and punctuation.
fn bare(word: &str) -> String {
    word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase()
}

/// The description, with the words that the prompt also has standing out.
fn marked(description: &str, prompt: &str) -> Line {
    let shared: HashSet<_> =
        prompt.split_whitespace().map(bare).filter(|word| word.chars().count() >= MIN_SHARED_CHARS).collect();
    let style = |word| if shared.contains(&bare(word)) { theme::WARN.bold() } else { theme::PLAIN };
    line(description.split_inclusive(' ').map(|word| span(word, style(word))))
}

impl Dialog for TheftDialog {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::Move(Motion::Pages(step) | Motion::Wheel(step)) => {
                self.scrolled = self.scrolled.saturating_add_signed(step * SCROLL_ROWS);
            }
            Action::Move(motion) => self.cursor.go(motion, self.prompts.len()),
            Action::Sideways(_) => self.chosen = 1 - self.chosen,
            Action::Open => {
                state.new_case = self.prompts.get(self.cursor.index).map(|prompt| prompt.case.clone());
                state.focus = Pane::Prompts;
                return Flow::Close;
            }
            Action::Describe => {
                let (id, _) = &self.skills[self.chosen];
                if state.board.suite.skills().any(|skill| skill.id == *id) {
                    describe::open(&InFocus { skill: Some(id.clone()), ..InFocus::default() }, state);
                    return Flow::Close;
                }
                state.hint(&format!("{id} is not among the skills that are open here."));
            }
            Action::Back => return Flow::Close,
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let width = usize::from(WIDTH.min(area.width.saturating_sub(2)));
        let prompt = self.prompts.get(self.cursor.index).map_or("", |prompt| &prompt.text);
        let texts =
            self.skills.each_ref().map(|(_, text)| wrap(marked(text, prompt), (width / 2).saturating_sub(4).max(1)));
        let longest = texts[0].len().max(texts[1].len());
        let texts_height = cells(longest + 2);
        let list_height = cells(self.prompts.len());
        let inner = canvas.dialog(area, WIDTH, texts_height + 1 + list_height, &self.title);

        let texts_height = texts_height.min(inner.height.saturating_sub(1 + list_height.min(inner.height / 3)));
        let heights = [Constraint::Length(texts_height), Constraint::Length(1), Constraint::Fill(1)];
        let [both, heading, list] = inner.layout(&Layout::vertical(heights));
        let halves: [Rect; 2] = both.layout(&Layout::horizontal([Constraint::Fill(1); 2]));
        let out_of_view = longest.saturating_sub(both.height.saturating_sub(2).into());
        self.scrolled = self.scrolled.min(out_of_view);
        for (index, text) in texts.into_iter().enumerate() {
            let style = if index == self.chosen { theme::SKILL.underlined() } else { theme::PLAIN };
            let role = dim(["fired", "was wanted"][index]);
            let inside = canvas.panel(halves[index], span(&self.skills[index].0, style), role);
            canvas.more(inside, self.scrolled > 0, text.len() > self.scrolled + usize::from(inside.height));
            canvas.paragraphs(inside, text.into_iter().skip(self.scrolled));
        }
        if self.scrolled < out_of_view {
            canvas.footnote(both, offer(Action::Move(Motion::Pages(1)), "reads on"));
        }
        canvas.paragraphs(heading, [dim("The prompts that it took. Their words stand out above.").into()]);
        canvas.list(list, &mut self.cursor, self.prompts.len(), true, |index, style| {
            let StolenPrompt { text, runs, .. } = &self.prompts[index];
            spread(span(one_line(text, width), style), plain(counted(*runs, "run")), width.saturating_sub(2))
        });
    }
}
