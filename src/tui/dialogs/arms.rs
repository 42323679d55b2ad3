//! The arm picker: which arms run, and more arms to compare the plugin with.

use std::path::PathBuf;

use ratatui::layout::Rect;

use super::form::{Entry, Form};
use super::{Flow, Overlay};
use crate::model::arm::Arm;
use crate::tui::action::Action;
use crate::tui::screens::cases::pick;
use crate::tui::screens::history::changes::summary;
use crate::tui::state::State;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::field::Field;
use crate::tui::widgets::figures;
use crate::tui::widgets::text::{dim, join, left, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 72;
const NAME_WIDTH: usize = 26;

/// An arm that can be added: its name, what it tells, and the form that asks for it.
type Addition = (&'static str, &'static str, fn(&State) -> Result<Overlay, &'static str>);

const ADDITIONS: [Addition; 4] = [
    ("an earlier revision", "did an edit help?", revision),
    ("a git ref", "is this better than main?", git_ref),
    ("another model", "score and cost, side by side", model),
    ("beside other plugins", "do their skills take its prompts?", neighbours),
];

#[derive(Default)]
pub struct Arms {
    cursor: Cursor,
}

impl Arms {
    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let arms = listed(state);
        match (action, arms.get(self.cursor.index)) {
            (Action::Move(motion), _) => self.cursor.go(motion, arms.len() + ADDITIONS.len()),
            (Action::Pick, Some(arm)) => state.picks.skipped_arms = &state.picks.skipped_arms ^ &[arm.clone()].into(),
            (Action::Pick, None) => match ADDITIONS[self.cursor.index - arms.len()].2(state) {
                Ok(form) => {
                    state.open(form);
                    return Flow::Close;
                }
                Err(why) => state.hint(why),
            },
            (Action::Remove, Some(arm)) if state.settings.comparisons.contains(arm) => {
                state.picks.skipped_arms.remove(arm);
                state.configure(|settings| settings.comparisons.retain(|other| other != arm));
            }
            _ => {}
        }
        Flow::Stay
    }

    pub fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let arms = listed(state);
        let len = arms.len() + ADDITIONS.len();
        let inner = canvas.dialog(area, WIDTH, cells(len), "Arms");
        canvas.list(inner, &mut self.cursor, len, true, |index, style| {
            let (glyph, name, about) = match arms.get(index) {
                Some(arm) => {
                    (pick(usize::from(!state.picks.skipped_arms.contains(arm)), 1), arm.to_string(), about(arm, state))
                }
                None => {
                    let (name, about, _) = ADDITIONS[index - arms.len()];
                    (span("+ ", theme::ACCENT), name.to_owned(), about.to_owned())
                }
            };
            join([glyph.into(), left(span(name, style), NAME_WIDTH), dim(format!(" {about}")).into()])
        });
        canvas.spot(Rect { width: inner.width.min(3), ..inner }, Action::Pick);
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
    [Arm::With, Arm::Without].into_iter().chain(state.settings.comparisons.iter().cloned()).collect()
}

fn about(arm: &Arm, state: &State) -> String {
    match (state.board.score(arm), arm) {
        (Some(score), _) => format!("scores {:.2} ({})", score.mean, score.interval()),
        (None, Arm::With) => "the plugin as it is on disk".to_owned(),
        (None, Arm::Without) => "no plugin".to_owned(),
        (None, _) => "not run yet".to_owned(),
    }
}

fn form(entry: Entry, note: &str, arm: impl Fn(&str) -> Result<Arm, String> + Send + 'static) -> Overlay {
    let submit = move |values: &[String], state: &mut State| match values {
        [value] if !value.is_empty() => arm(value).map(|arm| add_arm(arm, state)),
        _ => Err("fill in the field first".to_owned()),
    };
    Form::overlay("Add an arm", vec![entry], note, Box::new(submit))
}

fn revision(state: &State) -> Result<Overlay, &'static str> {
    let earlier = state.board.history.iter().rev().filter(|revision| revision.id != state.board.status.revision);
    let named: Vec<_> = earlier
        .map(|revision| {
            (
                format!("{} {}, {}", revision.id.short(), figures::age(revision.saved, state.now), summary(revision)),
                revision.id,
            )
        })
        .collect();
    if named.is_empty() {
        return Err("There is no earlier revision yet. Each save of the plugin makes one.");
    }
    let entry = Entry::choice("Revision", named.iter().map(|(name, _)| name.clone()), 0);
    Ok(form(entry, "← and → choose among the saves in History.", move |chosen| {
        named.iter().find(|(name, _)| name == chosen).map(|&(_, id)| Arm::Revision(id)).ok_or_else(String::new)
    }))
}

fn git_ref(_: &State) -> Result<Overlay, &'static str> {
    let entry = Entry::text("Git ref", Field::new("").or("such as main or v1.2"));
    Ok(form(entry, "The plugin as it is at that commit, on today's cases.", |name| Ok(Arm::GitRef(name.to_owned()))))
}

fn model(_: &State) -> Result<Overlay, &'static str> {
    let entry = Entry::text("Model", Field::new("").or("such as haiku or opus"));
    Ok(form(entry, "The same plugin on another model. Scores are never pooled.", |name| {
        Ok(Arm::Model(name.to_owned()))
    }))
}

fn neighbours(_: &State) -> Result<Overlay, &'static str> {
    let entry = Entry::text("Folders", Field::new("").or("such as ../other-plugin"));
    let folder = |word: &String| {
        let in_home = word.strip_prefix("~/").zip(std::env::home_dir()).map(|(rest, home)| home.join(rest));
        in_home.unwrap_or_else(|| PathBuf::from(word)).canonicalize().map_err(|error| format!("{word}: {error}"))
    };
    Ok(form(entry, "One or more plugin folders, quoted as in a shell.", move |words| {
        let words = shlex::split(words).ok_or("a quote is not closed")?;
        words.iter().map(folder).collect::<Result<_, _>>().map(Arm::Neighbours)
    }))
}
