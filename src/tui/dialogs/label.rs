//! Takes an optional note for a label, and saves it.

use super::form::{self, Form, FormField};
use crate::experiments::labels::{self, Opinion};
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct LabelForm {
    opinion: Opinion,
    file: String,
    note: TextField,
}

/// `file` is where the label will go, as the author knows it.
pub fn open(opinion: Opinion, file: String, state: &mut State) {
    let title = match (opinion.agrees, opinion.judge_passed) {
        (true, true) => "I agree: it should pass",
        (true, false) => "I agree: it should fail",
        (false, true) => "I disagree: it should fail",
        (false, false) => "I disagree: it should pass",
    };
    let remark =
        "It tests the judge and changes no score. The scrubbed evidence is kept with it, in the case's folder.";
    let note = TextField::new(&opinion.note).or("optional");
    form::open(title, remark, LabelForm { opinion, file, note }, state);
}

impl Form for LabelForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Why", &mut self.note)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        let opinion = Opinion { note: self.note.text(), ..self.opinion.clone() };
        let file = self.file.clone();
        state.start_then(
            move |archive| labels::save(&opinion, archive),
            move |(), state| {
                state.labels_saved += 1;
                state.say(format!("Saved the label in {file}. Each new rubric or judge is tested on it."));
            },
        );
        Ok(())
    }
}
