//! The form that gives a revision a name.

use super::form::{self, Form, FormField};
use crate::engine::Command;
use crate::model::diff::flat;
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;

struct NameForm {
    revision: Digest,
    name: TextField,
}

pub fn open(revision: &Revision, state: &mut State) {
    let name = TextField::new(revision.name.as_deref().unwrap_or_default()).or("such as before the rewrite");
    form::open("Name this revision", "An empty name removes it.", NameForm { revision: revision.id, name }, state);
}

impl Form for NameForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Name", &mut self.name)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        state.send(Command::NameRevision(self.revision, flat(&self.name.text())));
        Ok(())
    }
}
