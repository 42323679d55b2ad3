//! Before a large set of prompts is tested: what it should cost, and the offer of a sample.

use std::collections::HashSet;

use super::form::{self, Form, FormField, Select};
use crate::engine::Mode;
use crate::model::case::{Case, CaseId};
use crate::model::run::Purpose;
use crate::tui::state::State;
use crate::tui::widgets::field::TextField;
use crate::view::cost;
use crate::view::sample::{self, USUAL_SEED, USUAL_SIZE};

const NOTE: &str = "A sample draws on each skill in turn, and is the same for the same seed.";

struct SampleForm {
    is_sample: Select<bool>,
    seed: TextField,
}

fn picked(state: &State) -> impl Iterator<Item = &Case> {
    let cases = state.board.rows().filter_map(|row| row.case()).map(|case| &**case);
    cases.filter(|case| case.trigger_graders().next().is_some() && !state.picks.skipped_cases.contains(&case.id))
}

/// Whether testing the picked prompts would take more runs than a sample does.
pub fn is_due(state: &State) -> bool {
    sample::is_worth_offering(&state.board.status.forecast, &state.settings) && picked(state).count() > USUAL_SIZE
}

pub fn open(state: &mut State) {
    let prompts = picked(state).count();
    let cost = |share| cost::of_share(&state.board.status.forecast, Purpose::Probe, share);
    let sample = format!("a sample of {USUAL_SIZE} prompts, {}", cost(USUAL_SIZE as f64 / prompts as f64));
    let all = format!("all {prompts} prompts, {}", cost(1.0));
    let form = SampleForm {
        is_sample: Select::fixed([(sample.as_str(), true), (all.as_str(), false)]),
        seed: TextField::new(&USUAL_SEED.to_string()),
    };
    form::open("This is a large set", format!("→ chooses {all}. {NOTE}"), form, state);
}

impl Form for SampleForm {
    fn fields(&mut self) -> Vec<(&'static str, &mut dyn FormField)> {
        vec![("Test", &mut self.is_sample), ("Seed", &mut self.seed)]
    }

    fn submit(&self, state: &mut State) -> Result<(), String> {
        if *self.is_sample.value() {
            let seed = self.seed.text().parse().map_err(|_| "the seed is a whole number, such as 7")?;
            let drawn: HashSet<CaseId> = sample::draw(picked(state), USUAL_SIZE, seed).into_iter().collect();
            let others: Vec<_> = picked(state).map(|case| case.id.clone()).filter(|id| !drawn.contains(id)).collect();
            state.picks.skipped_cases.extend(others);
            state.say(format!("Picked a sample of {USUAL_SIZE} prompts. A picks them all again."));
        }
        state.run(None, Mode::Missing);
        Ok(())
    }
}
