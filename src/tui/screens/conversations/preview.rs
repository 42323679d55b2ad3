//! The files that a turn would become, shown before they are saved.

use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::Sender;

use anyhow::{Context, Result};
use ratatui::layout::{Constraint, Layout, Rect};

use crate::conversations::{self, FoundTurn, KeptContext, PastConversation, UserConversations};
use crate::engine::Archive;
use crate::model::digest::Digest;
use crate::model::plugin::short_id;
use crate::model::suite::Suite;
use crate::model::text::counted;
use crate::suite::{CaseOnDisk, NewCase};
use crate::tui::action::Action;
use crate::tui::dialogs::save_cases;
use crate::tui::job::JobHandle;
use crate::tui::keymap::{DIALOG, MOVING, READING, Scope, bind};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{bold, dim, line, plain, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 110;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "save", "Save these files"),
        bind(Action::Sideways(-1), "fewer turns", "Keep one earlier turn fewer"),
        bind(Action::Sideways(1), "more", "Keep one earlier turn more"),
        bind(Action::UnfoldAll, "tool output", "Keep the earlier turns' tool calls and output, or leave them out"),
    ],
};

#[derive(Clone)]
struct CaseChoices {
    found: Arc<FoundTurn>,
    user: Arc<UserConversations>,
    should_fire: bool,
    kept: KeptContext,
}

struct PlannedCase {
    case: NewCase,
    page: Vec<Block>,
    /// How many earlier turns there are to keep.
    earlier_turns: usize,
}

impl CaseChoices {
    fn plan(&self, suite: &Suite) -> Result<PlannedCase> {
        let FoundTurn { file, turn: number, skill, .. } = &*self.found;
        let conversation = PastConversation::read(Path::new(&**file))?;
        let turn = conversation.turn(*number)?;
        let case = conversation.to_case(*number, skill, self.should_fire, self.kept, &self.user.scrubber)?;
        let CaseOnDisk { dir, files } = CaseOnDisk::plan(&case, suite)?;
        let mut page = Vec::new();
        if turn.has_image {
            page.extend([Block::line(span("The prompt's image is left out.", theme::WARN)), Block::gap()]);
        }
        for file in files.iter().rev() {
            let path = dir.strip_prefix(&suite.root).unwrap_or(&dir).join(&file.path);
            page.push(Block::line(bold(path.to_string_lossy())));
            page.extend(file.text.lines().map(file_line));
            page.push(Block::gap());
        }
        Ok(PlannedCase { case, page, earlier_turns: conversation.earlier_turns(turn).len() })
    }
}

/// In a line of the history, only what was said needs reading, so the rest is dimmed.
fn file_line(text: &str) -> Block {
    match conversations::said_in(text) {
        Some(said) => Block::line(line([
            dim(&text[..said.start]),
            span(&text[said.clone()], theme::ACCENT),
            dim(&text[said.end..]),
        ])),
        None => Block::line(span(text, theme::ACCENT)),
    }
}

struct CasePreview {
    choices: CaseChoices,
    planning: Option<JobHandle<Result<PlannedCase>>>,
    /// The case that is on show. `None` while it is not that of the choices.
    case: Option<NewCase>,
    earlier_turns: usize,
    pager: Pager,
    imported: Sender<Digest>,
}

/// `imported` gets the turn's key once its case is saved.
pub fn open(found: Arc<FoundTurn>, should_fire: bool, imported: Sender<Digest>, state: &mut State) {
    let Some(user) = state.conversations.clone() else { return };
    let choices = CaseChoices { found, user, should_fire, kept: KeptContext::default() };
    let mut preview =
        CasePreview { choices, planning: None, case: None, earlier_turns: 0, pager: Pager::default(), imported };
    preview.plan(state);
    state.open(preview);
}

impl CasePreview {
    fn plan(&mut self, state: &mut State) {
        let choices = self.choices.clone();
        let suite = state.board.suite.clone();
        self.case = None;
        self.planning = Some(state.start(move |_| choices.plan(&suite)));
    }

    fn save(&self, case: NewCase, state: &mut State) {
        let key = self.choices.found.key;
        let user = self.choices.user.clone();
        let imported = self.imported.clone();
        save_cases::save(vec![case], state, move |state| {
            imported.send(key).ok();
            let write = move |_: &Archive| user.reviewed.add(key).context("The turn will come back next time");
            state.start_then(write, |(), _| {});
        });
    }
}

impl Dialog for CasePreview {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &READING, &MOVING]
    }

    fn refresh(&mut self, _: &mut State) {
        match self.planning.as_mut().and_then(JobHandle::receive) {
            None => {}
            Some(Ok(PlannedCase { case, page, earlier_turns })) => {
                self.case = Some(case);
                self.pager.blocks = page;
                self.earlier_turns = earlier_turns;
                self.choices.kept.earlier_turns = self.choices.kept.earlier_turns.min(earlier_turns);
            }
            Some(Err(error)) => self.pager = Pager::new(Block::text(&format!("{error:#}"), theme::BAD)),
        }
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let kept = &mut self.choices.kept;
        match action {
            Action::Sideways(step) => {
                kept.earlier_turns = kept.earlier_turns.saturating_add_signed(step);
                self.plan(state);
            }
            Action::UnfoldAll => {
                kept.tool_output = !kept.tool_output;
                self.plan(state);
            }
            Action::Open => {
                if let Some(case) = self.case.take() {
                    self.save(case, state);
                    return Flow::Close;
                }
            }
            Action::Back => return Flow::Close,
            _ => {}
        }
        Flow::Stay
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let CaseChoices { found, should_fire, kept, .. } = &self.choices;
        let title = format!("{} should {}have fired", short_id(&found.skill), if *should_fire { "" } else { "not " });
        let inner = canvas.dialog(area, WIDTH, area.height, &title);
        let [top, files] = inner.layout(&Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]));
        let choices = match self.earlier_turns {
            0 => "All that is saved:".to_owned(),
            earlier_turns => format!(
                "Keeps {} of {}, {} tool output. All that is saved:",
                kept.earlier_turns.min(earlier_turns),
                counted(earlier_turns, "earlier turn"),
                if kept.tool_output { "with" } else { "without" }
            ),
        };
        canvas.paragraphs(top, [plain(choices).into()]);
        self.pager.draw(canvas, files, false);
    }
}
