//! The arm picker: which arms run, and more arms to compare the plugin with.

use ratatui::layout::{Constraint, Layout, Rect};

use super::form::{self, Form, FormField, Select};
use crate::model::arm::{Arm, Version};
use crate::model::digest::Digest;
use crate::suite;
use crate::tui::action::Action;
use crate::tui::captions::{revision_name, revision_summary};
use crate::tui::keymap::{DIALOG, MOVING, Scope, bind};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::figures::{self, pick};
use crate::tui::widgets::text::{dim, join, left, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 72;
const NAME_WIDTH: usize = 26;
const ADD_TITLE: &str = "Add an arm";

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Pick, "pick or add", "Pick the arm or leave it out; add one").or(&["enter"]),
        bind(Action::Remove, "remove", "Remove an added arm"),
    ],
};

/// A kind of arm that can be added.
struct Addition {
    name: &'static str,
    /// The question that such an arm answers.
    about: &'static str,
    /// Adds it, or asks for what is missing.
    add: fn(&mut State),
}

const ADDITIONS: [Addition; 6] = [
    Addition { name: "an earlier revision", about: "did an edit help?", add: ask_revision },
    Addition { name: "a git ref", about: "is this better than main?", add: ask_git_ref },
    Addition { name: "another model", about: "score and cost, side by side", add: ask_model },
    Addition { name: "beside other plugins", about: "do their skills take its prompts?", add: ask_neighbours },
    Addition { name: "beside what you installed", about: "does it still fire on your machine?", add: add_installed },
    Addition { name: "beside its siblings", about: "the other skills in its folder", add: add_siblings },
];

/// Only a skill that was opened alone has siblings.
fn additions(state: &State) -> &'static [Addition] {
    if state.board.suite.siblings.is_empty() { &ADDITIONS[..ADDITIONS.len() - 1] } else { &ADDITIONS }
}

pub fn open(state: &mut State) {
    state.open(ArmPicker { cursor: Cursor::default() });
}

struct ArmPicker {
    cursor: Cursor,
}

impl Dialog for ArmPicker {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &DIALOG, &MOVING]
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let arms = listed(state);
        match (action, arms.get(self.cursor.index)) {
            (Action::Back, _) => return Flow::Close,
            (Action::Move(motion), _) => self.cursor.go(motion, arms.len() + additions(state).len()),
            (Action::Pick, Some(arm)) if state.picks.skipped_arms.contains(arm) => {
                state.picks.skipped_arms.remove(arm);
            }
            (Action::Pick, Some(arm)) => {
                state.picks.skipped_arms.insert(arm.clone());
            }
            (Action::Pick, None) => {
                (ADDITIONS[self.cursor.index - arms.len()].add)(state);
                return Flow::Close;
            }
            (Action::Remove, Some(arm)) if state.settings.comparisons.contains(arm) => {
                state.picks.skipped_arms.remove(arm);
                state.configure(|settings| settings.comparisons.retain(|other| other != arm));
            }
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let arms = listed(state);
        let len = arms.len() + additions(state).len();
        let inner = canvas.dialog(area, WIDTH, cells(len) + 2, "What to compare");
        let [note, inner] = inner.layout(&Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]));
        canvas.paragraphs(note, [dim("Each line is an arm: a setup in which the cases run.").into()]);
        canvas.list(inner, &mut self.cursor, len, true, |index, style| {
            let (glyph, name, about) = match arms.get(index) {
                Some(arm) => {
                    (pick(usize::from(!state.picks.skipped_arms.contains(arm)), 1), arm.to_string(), about(arm, state))
                }
                None => {
                    let Addition { name, about, .. } = ADDITIONS[index - arms.len()];
                    (span("+ ", theme::ACCENT), name.to_owned(), about.to_owned())
                }
            };
            join([glyph.into(), left(span(name, style), NAME_WIDTH), dim(format!(" {about}")).into()])
        });
        canvas.on_click(Rect { width: inner.width.min(3), ..inner }, Action::Pick);
    }
}

pub fn add_arm(arm: Arm, state: &mut State) {
    state.say(format!("Added the arm {arm}. It runs with the next batch."));
    state.picks.skipped_arms.remove(&arm);
    state.configure(|settings| {
        settings.comparisons.retain(|other| *other != arm);
        settings.comparisons.push(arm);
    });
}

fn listed(state: &State) -> Vec<Arm> {
    [Arm::WITH, Arm::WITHOUT].into_iter().chain(state.settings.comparisons.iter().cloned()).collect()
}

fn about(arm: &Arm, state: &State) -> String {
    if state.board.status.arm_faults.contains_key(arm) {
        return "cannot be prepared".to_owned();
    }
    match state.board.score(arm) {
        Some(score) => format!("scores {:.2} ({})", score.mean, score.interval()),
        None if *arm == Arm::WITH => "the plugin as it is on disk".to_owned(),
        None if *arm == Arm::WITHOUT => "no plugin".to_owned(),
        None => "not run yet".to_owned(),
    }
}

/// Asks which earlier revision to add.
struct RevisionForm(Select<Digest>);

impl Form for RevisionForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Revision", &mut self.0)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        add_arm(Arm::at(Version::Revision(*self.0.value())), state);
        Ok(())
    }
}

/// Asks for the text that names an arm.
struct NamedArmForm {
    label: &'static str,
    field: TextField,
    parse: fn(&str) -> Result<Arm, String>,
}

impl Form for NamedArmForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![(self.label, &mut self.field)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let text = self.field.text();
        if text.is_empty() {
            return Err("fill in the field first".to_owned());
        }
        add_arm((self.parse)(&text)?, state);
        Ok(())
    }
}

fn ask_revision(state: &mut State) {
    let earlier = state.board.history.iter().rev().filter(|revision| revision.id != state.board.status.revision);
    let options = earlier.map(|revision| {
        let age = figures::age(revision.saved, state.now);
        (format!("{} {age}, {}", revision_name(revision), revision_summary(revision)), revision.id)
    });
    match Select::new(options) {
        Some(select) => {
            form::open(ADD_TITLE, "← and → choose among the saves in History.", RevisionForm(select), state)
        }
        None => state.hint("There is no earlier revision yet. Each save of the plugin makes one."),
    }
}

fn ask_git_ref(state: &mut State) {
    let field = TextField::new("").or("such as main or v1.2");
    let form = NamedArmForm { label: "Git ref", field, parse: |name| Ok(Arm::at(Version::GitRef(name.to_owned()))) };
    form::open(ADD_TITLE, "The plugin as it is at that commit, on today's cases.", form, state);
}

fn ask_model(state: &mut State) {
    let field = TextField::new("").or("such as haiku or opus");
    let form = NamedArmForm { label: "Model", field, parse: |name| Ok(Arm::on_model(name.to_owned())) };
    form::open(ADD_TITLE, "The same plugin on another model. Scores are never pooled.", form, state);
}

fn ask_neighbours(state: &mut State) {
    let field = TextField::new("").or("such as ../other-plugin");
    let form = NamedArmForm { label: "Folders", field, parse: neighbours };
    form::open(ADD_TITLE, "Plugins, marketplaces or globs such as ../*, quoted as in a shell.", form, state);
}

fn neighbours(words: &str) -> Result<Arm, String> {
    let mut folders = Vec::new();
    for word in shlex::split(words).ok_or("a quote is not closed")? {
        folders.extend(suite::neighbour_folders(&word)?);
    }
    Ok(Arm::beside(folders))
}

fn add_installed(state: &mut State) {
    match suite::installed_neighbours() {
        Ok(folder) => add_arm(Arm::beside(vec![folder]), state),
        Err(why) => state.hint(&why),
    }
}

fn add_siblings(state: &mut State) {
    add_arm(Arm::beside(state.board.suite.siblings.clone()), state);
}
