//! The dialogs that are open, the engine's question, and the dialogs that go on in the background.

use crate::tui::action::Action;
use crate::tui::keymap::{TYPING, key_of};
use crate::tui::state::{Background, Dialog, Flow, State};

#[derive(Default)]
pub struct DialogStack {
    /// The last is on top.
    open: Vec<Box<dyn Dialog>>,
    /// It lies over all dialogs but one that is typed in, so that a `y` in the middle of a word cannot answer it.
    pub question: Option<Box<dyn Dialog>>,
    hidden: Vec<Box<dyn Dialog>>,
}

fn is_typing(dialog: &dyn Dialog) -> bool {
    dialog.keys().contains(&&TYPING)
}

impl DialogStack {
    fn is_question_on_top(&self) -> bool {
        self.question.is_some() && !self.open.last().is_some_and(|top| is_typing(top.as_ref()))
    }

    pub fn top(&self) -> Option<&dyn Dialog> {
        if self.is_question_on_top() { self.question.as_deref() } else { self.open.last().map(Box::as_ref) }
    }

    pub fn top_mut(&mut self) -> Option<&mut Box<dyn Dialog>> {
        if self.is_question_on_top() { self.question.as_mut() } else { self.open.last_mut() }
    }

    pub fn act(&mut self, action: Action, state: &mut State) {
        let is_question = self.is_question_on_top();
        let Some(top) = self.top_mut() else { return };
        if top.act(action, state) == Flow::Stay {
            return;
        }
        if is_question {
            self.question = None;
        } else {
            self.hidden.extend(self.open.pop());
        }
    }

    /// Puts the dialogs that a key has just opened on top.
    pub fn show_opened(&mut self, state: &mut State) {
        self.open.extend(state.take_opened());
    }

    /// Lets each dialog read its jobs' messages, and drops the closed ones that have nothing left to show.
    pub fn refresh(&mut self, state: &mut State) {
        for dialog in &mut self.open {
            dialog.refresh(state);
        }
        self.hidden.retain(|dialog| dialog.background(state).is_some());
        for dialog in &mut self.hidden {
            let was_running = dialog.background(state).is_some_and(|background| background.is_running);
            dialog.refresh(state);
            if let Some(Background { is_running: false, text, reopened_by, .. }) = dialog.background(state)
                && was_running
            {
                state.say(format!("{text} Press {} to see it.", key_of(reopened_by)));
            }
        }
        // What a job opens waits beneath whatever is being typed in.
        for dialog in state.take_opened() {
            let beneath = self.open.iter().position(|open| is_typing(open.as_ref()));
            self.open.insert(beneath.unwrap_or(self.open.len()), dialog);
        }
    }

    /// Brings back the hidden dialog of this key, if there is one for the skill in focus or one that is still running.
    pub fn reopen(&mut self, action: Action, skill: Option<&str>, state: &State) -> bool {
        let is_meant = |background: Background| {
            let is_for_skill = background.skill.is_none() || background.skill.as_deref() == skill;
            background.reopened_by == action && (background.is_running || is_for_skill)
        };
        let Some(index) = self.hidden.iter().rposition(|dialog| dialog.background(state).is_some_and(is_meant)) else {
            return false;
        };
        self.open.push(self.hidden.remove(index));
        true
    }

    /// The work of a dialog, open or hidden, that is under way.
    pub fn running(&self, state: &State) -> Option<Background> {
        let all = self.open.iter().chain(&self.hidden);
        all.filter_map(|dialog| dialog.background(state)).find(|background| background.is_running)
    }
}
