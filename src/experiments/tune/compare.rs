//! How descriptions did on the same prompts, and which one wins.

use std::sync::Arc;

use crate::engine::{Firing, Row, SkillFiring};
use crate::experiments::prompt::{Prompt, PromptKind};
use crate::model::arm::Arm;
use crate::model::revision::Flips;
use crate::model::stats::{Delta, Reading};

/// One prompt under one description.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptResult {
    pub prompt: Prompt,
    pub firing: Firing,
    /// What it adds to the rates of the skill that is being tuned.
    pub skill: SkillFiring,
}

impl PromptResult {
    fn of(prompt: &Prompt, skill: &str, arm: &Arm, rows: &[Arc<Row>]) -> Self {
        let row = rows.iter().map(Arc::as_ref).find(|row| row.entry.id == prompt.case);
        let firing = row.and_then(|row| Firing::in_arm(row, arm)).unwrap_or_default();
        Self { prompt: prompt.clone(), firing, skill: SkillFiring::of(skill, arm, row) }
    }

    /// The runs in which the skill that is being tuned fired.
    pub fn fired(&self) -> usize {
        self.skill.recall.fired + self.skill.false_fires.fired
    }

    pub fn is_wrong(&self) -> bool {
        self.firing.correct < self.firing.runs
    }
}

/// One description on one side of the split. Two that are compared hold the same prompts in the same order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DescriptionResults(pub Vec<PromptResult>);

impl DescriptionResults {
    pub fn of(prompts: &[Prompt], skill: &str, arm: &Arm, rows: &[Arc<Row>]) -> Self {
        Self(prompts.iter().map(|prompt| PromptResult::of(prompt, skill, arm, rows)).collect())
    }

    pub fn total(&self, of: impl Fn(&Firing) -> usize) -> usize {
        self.0.iter().map(|result| of(&result.firing)).sum()
    }

    /// The rates of the skill that is being tuned.
    pub fn skill(&self) -> SkillFiring {
        let mut total = SkillFiring::default();
        for result in &self.0 {
            total += result.skill;
        }
        total
    }

    /// The first prompt on which no run gave an answer, and why.
    pub fn gap(&self) -> Option<String> {
        let PromptResult { prompt, firing, .. } = self.0.iter().find(|result| result.firing.runs == 0)?;
        Some(format!("{} gave no answer: {}", prompt.name, firing.first_error.as_deref().unwrap_or("it was not run")))
    }

    /// Over the prompts that both answered.
    pub fn against(&self, current: &Self) -> Flips {
        let compared = |(new, old): (&PromptResult, &PromptResult)| {
            Some((new.prompt.name.clone(), Delta::between(new.firing.rate(), old.firing.rate())?))
        };
        Flips::of(self.0.iter().zip(&current.0).filter_map(compared))
    }

    /// The other skills' prompts on which this description fires more often than the current one.
    pub fn steals<'a>(&'a self, current: &'a Self) -> impl Iterator<Item = &'a PromptResult> {
        let pairs = self.0.iter().zip(&current.0).filter(|(new, _)| new.prompt.kind == PromptKind::Sibling);
        pairs.filter(|(new, old)| new.fired() * old.firing.runs > old.fired() * new.firing.runs).map(|(new, _)| new)
    }

    /// The lead over the current description, unless it steals or owes that lead to a prompt without an answer.
    fn fair_lead(&self, current: &Self) -> Option<Delta> {
        let is_fair = self.gap().or(current.gap()).is_none() && self.steals(current).next().is_none();
        if is_fair { self.against(current).overall } else { None }
    }

    /// Whether, on held-out prompts, this is reason enough to replace the current description.
    pub fn beats(&self, current: &Self) -> bool {
        self.fair_lead(current).is_some_and(|lead| lead.reading() == Reading::LikelyBetter)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub description: String,
    /// On the working prompts; empty until it has been probed.
    pub results: DescriptionResults,
}

/// The candidate that leads the current description by most, and among equals the shortest.
pub fn winner(candidates: &[Candidate], current: &DescriptionResults) -> Option<usize> {
    let rank = |(index, candidate): (usize, &Candidate)| {
        let lead = candidate.results.fair_lead(current)?.value();
        // Rounded, so that sums in another order still tie.
        (lead > 0.0).then(|| (-(lead * 1e6).round() as i64, candidate.description.chars().count(), index))
    };
    candidates.iter().enumerate().filter_map(rank).min().map(|(.., index)| index)
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::engine::FiringCount;
    use crate::experiments::tune::split::tests::prompt;

    /// A word for each of two wanted prompts, a sibling's and a near miss, and in it a letter for each run: `f` if
    /// the skill fired, `.` if it did not, `!` for an error.
    pub fn results(runs: &str) -> DescriptionResults {
        let kinds = [PromptKind::Wanted, PromptKind::Wanted, PromptKind::Sibling, PromptKind::NearMiss];
        let result = |((kind, name), runs): ((PromptKind, &str), &str)| {
            let [fired, quiet, errors] = ['f', '.', '!'].map(|letter| runs.matches(letter).count());
            let correct = if kind == PromptKind::Wanted { fired } else { quiet };
            let firing = Firing { runs: fired + quiet, errors, correct, ..Firing::default() };
            let mut skill = SkillFiring::default();
            let rate = if kind == PromptKind::Wanted { &mut skill.recall } else { &mut skill.false_fires };
            *rate = FiringCount { fired, runs: firing.runs };
            PromptResult { prompt: prompt(kind, name), firing, skill }
        };
        DescriptionResults(
            kinds.into_iter().zip(["one", "two", "theirs", "near"]).zip(runs.split(' ')).map(result).collect(),
        )
    }

    #[test]
    fn the_winner_leads_fairly() {
        let current = results("... f.. ... ...");
        for (why, entries, expected) in [
            ("the larger lead", [("a", "fff f.. ... ..."), ("b", "fff fff ... ...")], Some(1)),
            ("the shorter of equals", [("long", "fff f.. ... ..."), ("b", "f.. fff ... ...")], Some(1)),
            ("a tie is no lead", [("a", "f.. ... ... ..."), ("b", "... ... ... ...")], None),
            ("false fires count", [("a", "fff f.. ... fff"), ("b", "f.. f.. ... ...")], Some(1)),
            ("a thief loses", [("a", "fff fff f.. ..."), ("b", "f.. f.. ... ...")], Some(1)),
            ("errors hide no false fire", [("a", "fff fff ... !!!"), ("b", "... f.. ... ...")], None),
            ("an error is no miss", [("a", "f!! f!! ..! ..."), ("b", "fff ff. ... ...")], Some(0)),
        ] {
            let candidates = entries.map(|(text, runs)| Candidate { description: text.into(), results: results(runs) });
            assert_eq!(winner(&candidates, &current), expected, "{why}");
        }
    }

    #[test]
    fn only_a_lead_beyond_noise_is_recommended() {
        for (why, new, current, expected) in [
            ("clear", "ffffff ffffff ...... ......", "...... ff.... ...... ......", true),
            ("within noise", "ffffff ffffff ...... ......", "ffff.. ffffff ...... ......", false),
            ("worse", "...... ...... ...... ffffff", "ffffff ffffff ...... ......", false),
            ("steals", "ffffff ffffff f..... ......", "...... ...... ...... ......", false),
            ("steals no more than before", "ffffff ffffff f..... ......", "...... ...... ff.... ......", true),
            ("a prompt unanswered", "ffffff ffffff ...... ......", "...... ...... ...... !!!!!!", false),
        ] {
            assert_eq!(results(new).beats(&results(current)), expected, "{why}");
        }
    }
}
