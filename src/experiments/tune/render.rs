//! A tuning as lines of text, for the explorer and the command alike.

use std::fmt::Display;

use similar::ChangeTag;

use super::compare::{DescriptionResults, PromptResult};
use super::tuning::{Comparison, Outcome, Stage, Tuning};
use crate::engine::{FiringCount, SkillFiring, StopReason};
use crate::experiments::prompt::PromptKind;
use crate::model::diff;
use crate::model::run::Purpose;
use crate::model::stats::{Delta, Reading};
use crate::model::text::{counted, one_line};
use crate::model::usage::dollars;
use crate::view::{Styled, Tone, cost};

const NAME_LIMIT: usize = 48;

impl Tuning {
    /// What will be done and what it should cost.
    pub fn offer(&self) -> Vec<Styled> {
        let plan = &self.plan;
        let (runs, candidates) = (counted(plan.runs as usize, "run"), counted(plan.candidates, "candidate"));
        let steps = [
            format!("Probe the current description on {}, {runs} each.", counted(plan.working, "working prompt")),
            format!("Have a model propose {candidates} from the misses, and probe each."),
            match plan.held_out {
                0 => "No prompt is held out, so the winner's figures will flatter it.".to_owned(),
                count => format!(
                    "Compare best and current on {}, {} fresh runs each.",
                    counted(count, "held-out prompt"),
                    plan.held_out_runs()
                ),
            },
        ];
        let cost = match plan.usd() {
            Some(usd) => format!("about {}", dollars(usd)),
            None => cost::guess(plan.probes() as f64, Purpose::Probe),
        };
        let cost =
            Styled::new(Tone::Bold, format!("At most {} and one model call, {cost}.", counted(plan.probes(), "probe")));
        let budget = plan.left_usd.map(|left| format!(" The budget has {} left.", dollars(left)));
        let steps =
            (1..).zip(steps).map(|(number, step)| indented(Tone::Dim, format!("{number}. ")).and(Tone::Plain, step));
        let warnings =
            plan.shortfall().into_iter().chain(self.notes.clone()).map(|note| Styled::new(Tone::Warning, note));
        [cost.and(Tone::Plain, budget.unwrap_or_default())].into_iter().chain(steps).chain(warnings).collect()
    }

    /// What is under way, or in the end the answer.
    pub fn headline(&self) -> Styled {
        let winner = self.winner.map_or(0, |index| index + 1);
        let (tone, text) = match &self.stage {
            Stage::Planned => (Tone::Plain, "Nothing has been spent.".to_owned()),
            Stage::Measuring => (Tone::Plain, "Probing the current description".to_owned()),
            Stage::Proposing => {
                let rest = self.plan.usd().map(|usd| format!("; the rest should cost about {}", dollars(usd)));
                (Tone::Plain, format!("Asking for candidates{}", rest.unwrap_or_default()))
            }
            Stage::Probing => (Tone::Plain, format!("Probing {}", counted(self.candidates.len(), "candidate"))),
            Stage::Comparing => (Tone::Plain, format!("Comparing candidate {winner} on the held-out prompts")),
            Stage::Ended(Outcome::Better) => {
                (Tone::Good, format!("Candidate {winner} is likely better than what you have."))
            }
            Stage::Ended(Outcome::NoBetter) => {
                (Tone::Bold, format!("No better than what you have: {}.", self.why_no_better()))
            }
            Stage::Ended(Outcome::NotHeldOut) => (
                Tone::Bold,
                format!(
                    "Candidate {winner} does best on all of the skill's prompts. None was held out, so that flatters it."
                ),
            ),
            Stage::Ended(Outcome::NothingToMend) if self.plan.held_out == 0 => {
                (Tone::Bold, "Nothing to mend: every prompt went right.".to_owned())
            }
            Stage::Ended(Outcome::NothingToMend) => (
                Tone::Bold,
                "Nothing to mend: every working prompt went right. The held-out ones were not run.".to_owned(),
            ),
            Stage::Ended(Outcome::Inconclusive(why)) => (Tone::Warning, format!("No answer, because {why}")),
            Stage::Ended(Outcome::Stopped(StopReason::Stopped)) => {
                (Tone::Warning, "Stopped, so nothing is recommended.".to_owned())
            }
            Stage::Ended(Outcome::Stopped(StopReason::Budget)) => {
                (Tone::Warning, "The budget has no room for the rest, so nothing is recommended.".to_owned())
            }
            Stage::Ended(Outcome::Stopped(reason)) => (Tone::Warning, format!("No answer, because {reason}")),
        };
        Styled::new(tone, text)
    }

    fn why_no_better(&self) -> String {
        let (Some(index), Some(Comparison { current, winner })) = (self.winner, &self.held_out) else {
            return "no candidate led on the working prompts without taking another skill's".to_owned();
        };
        let why = match winner.against(current).overall {
            _ if winner.steals(current).next().is_some() => "takes a held-out prompt from another skill",
            Some(lead) if lead.value() > 0.0 => "leads on the held-out prompts, but only within noise",
            _ => "did not keep its lead on the held-out prompts",
        };
        format!("candidate {} {why}", index + 1)
    }

    /// The figure to go by. Empty until the comparison has ended.
    pub fn held_out_lines(&self) -> Vec<Styled> {
        let (Some(index), Some(Comparison { current, winner })) = (self.winner, &self.held_out) else {
            return Vec::new();
        };
        let title = Styled::new(Tone::Bold, format!("On {}", counted(winner.0.len(), "held-out prompt")));
        let mut lines = vec![title.and(Tone::Dim, format!(", {} fresh runs each", self.plan.held_out_runs()))];
        for (label, results) in [("current".to_owned(), current), (format!("candidate {}", index + 1), winner)] {
            let SkillFiring { recall, false_fires } = results.skill();
            let text =
                format!("{label:<12} fires when it should {}, when it must not {}", share(recall), share(false_fires));
            lines.push(indented(Tone::Plain, text).and(Tone::Warning, errors(results)));
        }
        lines.extend(winner.against(current).overall.map(lead));
        lines.extend(flips(winner, current));
        lines
    }

    /// Empty until some run has ended.
    pub fn current_lines(&self) -> Vec<Styled> {
        if self.current.total(|firing| firing.runs + firing.errors) == 0 {
            return Vec::new();
        }
        let title = Styled::new(Tone::Bold, "Current").and(Tone::Plain, working_score(&self.current));
        let wrong = self.current.0.iter().filter(|result| result.is_wrong()).map(|result| {
            let what = match result.prompt.kind {
                PromptKind::Wanted => "missed",
                PromptKind::Sibling | PromptKind::NearMiss if result.fired() > 0 => "fired on",
                PromptKind::Sibling | PromptKind::NearMiss => "another skill went wrong on",
            };
            let times =
                format!(" in {} of {}", result.firing.runs - result.firing.correct, counted(result.firing.runs, "run"));
            indented(Tone::Bad, format!("✗ {what} ")).and(Tone::Plain, named(&result.prompt.name)).and(Tone::Dim, times)
        });
        let text = indented(Tone::Plain, diff::flat(self.subject.description()));
        [title.and(Tone::Warning, errors(&self.current)), text].into_iter().chain(wrong).collect()
    }

    /// Its title first.
    pub fn candidate_lines(&self, index: usize) -> Vec<Styled> {
        let candidate = &self.candidates[index];
        let title = Styled::new(Tone::Bold, format!("Candidate {}", index + 1))
            .and(Tone::Plain, working_score(&candidate.results))
            .and(Tone::Warning, errors(&candidate.results))
            .and(Tone::Bold, if self.winner == Some(index) { ", the best" } else { "" });
        let tone = |tag| match tag {
            ChangeTag::Equal => Tone::Plain,
            ChangeTag::Delete => Tone::Removed,
            ChangeTag::Insert => Tone::Added,
        };
        let pieces = diff::words(self.subject.description(), &candidate.description);
        let changes = pieces.into_iter().fold(indented(Tone::Plain, ""), |line, (tag, text)| line.and(tone(tag), text));
        [title, changes].into_iter().chain(flips(&candidate.results, &self.current)).collect()
    }

    pub fn notes_lines(&self) -> Vec<Styled> {
        self.notes.iter().map(|note| Styled::new(Tone::Warning, note)).collect()
    }
}

fn indented(tone: Tone, text: impl Display) -> Styled {
    Styled::from("  ").and(tone, text)
}

/// Without an interval: the best of several scores flatters, so it is only good for choosing.
fn working_score(results: &DescriptionResults) -> String {
    match results.total(|firing| firing.runs) {
        0 => String::new(),
        runs => format!("  {}/{runs} right on the working prompts", results.total(|firing| firing.correct)),
    }
}

fn errors(results: &DescriptionResults) -> String {
    match results.total(|firing| firing.errors) {
        0 => String::new(),
        errors => format!(", {} without an answer", counted(errors, "more run")),
    }
}

fn share(count: FiringCount) -> String {
    let interval = count.rate().map(|rate| format!(" ({})", rate.interval())).unwrap_or_default();
    format!("{count:>5}{interval}")
}

fn lead(delta: Delta) -> Styled {
    let (tone, reading) = match delta.reading() {
        reading @ Reading::LikelyBetter => (Tone::Good, reading),
        reading @ Reading::LikelyWorse => (Tone::Bad, reading),
        _ => (Tone::Bold, Reading::WithinNoise),
    };
    let shares = format!("{:<12} {:.2} → {:.2}, ", "right", delta.against.mean, delta.of.mean);
    indented(Tone::Plain, shares).and(tone, format!("{delta} ({}), {reading}", delta.interval()))
}

fn flips(new: &DescriptionResults, current: &DescriptionResults) -> Vec<Styled> {
    let flips = new.against(current);
    let flip = |tone, what: &'static str| {
        move |(name, Delta { of, against }): (String, Delta)| {
            let [before, after] = [against, of].map(|rate| format!("{:.0}/{}", rate.mean * rate.n, rate.n));
            let line = indented(tone, what).and(Tone::Plain, named(&name));
            line.and(Tone::Dim, format!(" {before} → {after}"))
        }
    };
    let stolen: Vec<_> = new.steals(current).collect();
    let broke = flips.broke.into_iter().filter(|(name, _)| stolen.iter().all(|result| result.prompt.name != *name));
    let theft = |result: &&PromptResult| {
        let line = indented(Tone::Bad, "✗ takes ").and(Tone::Plain, named(&result.prompt.name));
        line.and(Tone::Dim, " from another skill, so it loses")
    };
    let fixed = flips.fixed.into_iter().map(flip(Tone::Good, "✓ fixes "));
    fixed.chain(broke.map(flip(Tone::Bad, "✗ breaks "))).chain(stolen.iter().map(theft)).collect()
}

/// A trigger set's prompt is named by its words.
fn named(name: &str) -> String {
    let name = one_line(name, NAME_LIMIT);
    if name.contains(' ') { format!("“{name}”") } else { name }
}
