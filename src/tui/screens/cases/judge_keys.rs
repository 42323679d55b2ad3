//! What the author can say to a judge's verdict.

use super::graders::ShownVerdict;
use super::judge::JudgeReview;
use crate::engine::{Command, Row};
use crate::experiments::labels::Opinion;
use crate::model::label::LABELS_FILE;
use crate::tui::action::Action;
use crate::tui::dialogs::label;
use crate::tui::keymap::{Scope, bind};
use crate::tui::state::State;

pub static JUDGE_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Label { agrees: false }, "", "Disagree with the judge: label its verdict as wrong"),
        bind(Action::Label { agrees: true }, "", "Agree with the judge: label its verdict as right"),
        bind(Action::AskJudgeAgain, "", "Ask the judge again; the new votes join the old"),
    ],
};

pub fn act(action: Action, row: &Row, shown: Option<ShownVerdict>, review: &JudgeReview, state: &mut State) {
    let (Some(case), Some(shown)) = (row.case(), shown) else { return };
    let (Some(run), Some(verdict)) = (shown.slot.id(), shown.judged()) else {
        return state.hint("Choose a verdict that a judge gave, among the graders.");
    };
    match action {
        Action::Label { agrees } => {
            let opinion = Opinion {
                case: case.clone(),
                grader: shown.grader.clone(),
                run,
                judge: state.settings.judge().to_owned(),
                judge_passed: verdict.passed(),
                agrees,
                note: review.label(run, &shown.grader.name).map(|label| label.note.clone()).unwrap_or_default(),
            };
            let file = state.short_path(&case.dir.join(LABELS_FILE));
            label::open(opinion, file, state);
        }
        Action::AskJudgeAgain => {
            state.send(Command::AskJudgeAgain { case: case.id.clone(), run, grader: shown.grader.name.clone() });
            state.say("Asked the judge again. Its new votes join the old, and the majority of all decides.");
        }
        _ => {}
    }
}
