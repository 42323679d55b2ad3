//! Adding a grader on the outcome to a case, so that it says whether the skill helps and not only whether it fires.

use std::sync::Arc;

use super::form::{self, Form, FormField, Select};
use super::notice;
use crate::engine::{Archive, Command};
use crate::model::case::{Case, Origin};
use crate::suite::{self, OutcomeKind};
use crate::tui::focus::InFocus;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct GraderForm {
    case: Arc<Case>,
    text: TextField,
    kind: Select<OutcomeKind>,
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    let row = state.board.rows().find(|row| in_focus.cases == [row.entry.id.clone()]);
    let Some(case) = row.and_then(|row| row.case()).cloned() else {
        return notice::open("Move to one case first, or press n to make one.", state);
    };
    if case.origin == Origin::Trigger {
        return notice::open("This prompt is not a case yet. Press s to save it first.", state);
    }
    let note =
        format!("Writes a file in {}/graders. A judge costs money; the others are free.", state.short_path(&case.dir));
    let kind = Select::fixed([
        ("a judge finds this true of the reply", OutcomeKind::Judged),
        ("the reply has this text", OutcomeKind::Says),
        ("the reply lacks this text", OutcomeKind::DoesNotSay),
        ("the run makes this file", OutcomeKind::MakesFile),
    ]);
    let text = TextField::new("").or("a sentence, some words or a path").wrapping();
    form::open("Grade the outcome", note, GraderForm { case, text, kind }, state);
}

impl Form for GraderForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Expect", &mut self.text), ("Passes if", &mut self.kind)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let text = self.text.text();
        if text.is_empty() {
            return Err("type what to expect first".to_owned());
        }
        let case = self.case.clone();
        let kind = *self.kind.value();
        state.start_then(
            move |_: &Archive| suite::add_grader(&case, kind, &text),
            |file, state| {
                state.say(format!("Wrote {}. On Cases, r gives its score and Δ.", state.short_path(&file)));
                state.send(Command::Reload);
            },
        );
        Ok(())
    }
}
