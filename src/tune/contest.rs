//! How descriptions did on the same prompts, and which one wins.

use std::collections::BTreeMap;

use super::split::{Kind, Prompt};
use crate::engine::{Board, Firing, FiringCount, Instead, Run};
use crate::model::arm::Arm;
use crate::model::revision::Flips;
use crate::model::run::Purpose;
use crate::model::stats::{Delta, Rate, Reading};

/// One prompt under one description. A run that gave no answer is in `errors` and in nothing else.
#[derive(Clone, Debug, PartialEq)]
pub struct Tally {
    pub prompt: Prompt,
    pub runs: usize,
    pub errors: usize,
    /// Runs that met the case's trigger graders, and left the skill alone unless it was wanted.
    pub correct: usize,
    /// Runs in which the skill fired.
    pub fired: usize,
    pub instead: BTreeMap<Instead, usize>,
    pub first_error: Option<String>,
}

impl Tally {
    fn of(prompt: &Prompt, skill: &str, arm: &Arm, board: &Board) -> Self {
        let row = board.rows().find(|row| row.entry.id == prompt.case);
        let firing = row.and_then(|row| Firing::in_arm(row, arm)).unwrap_or_default();
        let runs = || row.and_then(|row| row.cell(arm, Purpose::Probe)).into_iter().flat_map(|cell| cell.runs());
        let intrudes =
            |run: &Run| prompt.kind != Kind::Wanted && run.record.activity.fired.iter().any(|(id, _)| id == skill);
        let mut unanswered = runs().filter(|run| run.fired_as_expected().is_none());
        Self {
            prompt: prompt.clone(),
            runs: firing.runs,
            errors: firing.errors,
            correct: runs().filter(|run| run.fired_as_expected() == Some(true) && !intrudes(run)).count(),
            fired: firing.fired.get(skill).copied().unwrap_or_default(),
            instead: firing.instead,
            first_error: unanswered.find_map(|run| run.error(row?.case()?)),
        }
    }

    pub fn is_wrong(&self) -> bool {
        self.correct < self.runs
    }

    fn rate(&self) -> Option<Rate> {
        Rate::share(self.correct, self.runs)
    }
}

/// One description on one side of the split. Two that are compared hold the same prompts in the same order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results(pub Vec<Tally>);

impl Results {
    pub fn of(prompts: &[Prompt], skill: &str, arm: &Arm, board: &Board) -> Self {
        Self(prompts.iter().map(|prompt| Tally::of(prompt, skill, arm, board)).collect())
    }

    pub fn total(&self, of: impl Fn(&Tally) -> usize) -> usize {
        self.0.iter().map(of).sum()
    }

    /// Recall for `true`, false fires for `false`.
    pub fn firing(&self, wanted: bool) -> FiringCount {
        let tallies = || self.0.iter().filter(|tally| (tally.prompt.kind == Kind::Wanted) == wanted);
        FiringCount { fired: tallies().map(|tally| tally.fired).sum(), runs: tallies().map(|tally| tally.runs).sum() }
    }

    /// The first prompt on which no run gave an answer, and why.
    pub fn gap(&self) -> Option<String> {
        let Tally { prompt, first_error, .. } = self.0.iter().find(|tally| tally.runs == 0)?;
        Some(format!("{} gave no answer: {}", prompt.name, first_error.as_deref().unwrap_or("it was not run")))
    }

    /// Over the prompts that both answered.
    pub fn against(&self, current: &Self) -> Flips {
        let compared =
            |(new, old): (&Tally, &Tally)| Some((new.prompt.name.clone(), Delta::between(new.rate(), old.rate())?));
        Flips::of(self.0.iter().zip(&current.0).filter_map(compared))
    }

    /// The other skills' prompts on which this description fires more often than the current one.
    pub fn steals<'a>(&'a self, current: &'a Self) -> impl Iterator<Item = &'a Tally> {
        let pairs = self.0.iter().zip(&current.0).filter(|(new, _)| new.prompt.kind == Kind::Sibling);
        pairs.filter(|(new, old)| new.fired * old.runs > old.fired * new.runs).map(|(new, _)| new)
    }

    /// The lead over the current description, unless it steals or owes that lead to a prompt without an answer.
    fn fair_lead(&self, current: &Self) -> Option<Delta> {
        let is_fair = self.gap().or(current.gap()).is_none() && self.steals(current).next().is_none();
        self.against(current).overall.filter(|_| is_fair)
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
    pub results: Results,
}

/// The candidate that leads the current description by most, and among equals the shortest.
pub fn winner(candidates: &[Candidate], current: &Results) -> Option<usize> {
    let standing = |(index, candidate): (usize, &Candidate)| {
        let lead = candidate.results.fair_lead(current)?.value();
        // Rounded, so that sums in another order still tie.
        (lead > 0.0).then(|| (-(lead * 1e6).round() as i64, candidate.description.chars().count(), index))
    };
    candidates.iter().enumerate().filter_map(standing).min().map(|(.., index)| index)
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::tune::split::tests::prompt;

    /// A word for each of two wanted prompts, a sibling's and a near miss, and in it a letter for each run: `f` if
    /// the skill fired, `.` if it did not, `!` for an error.
    pub fn results(runs: &str) -> Results {
        let kinds = [Kind::Wanted, Kind::Wanted, Kind::Sibling, Kind::NearMiss];
        let tally = |((kind, name), runs): ((Kind, &str), &str)| {
            let [fired, quiet, errors] = ['f', '.', '!'].map(|letter| runs.matches(letter).count());
            let correct = if kind == Kind::Wanted { fired } else { quiet };
            let (instead, first_error) = Default::default();
            Tally { prompt: prompt(kind, name), runs: fired + quiet, errors, correct, fired, instead, first_error }
        };
        Results(kinds.into_iter().zip(["one", "two", "theirs", "near"]).zip(runs.split(' ')).map(tally).collect())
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
