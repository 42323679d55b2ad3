//! A tuning in words, for both readers. Each gives the tones its own colours and makes the text printable.

use similar::ChangeTag;

use super::contest::{Results, Tally};
use super::split::Kind;
use super::tuning::{Comparison, Outcome, Stage, Tuning};
use crate::engine::{FiringCount, Halt};
use crate::model::diff;
use crate::model::stats::{Delta, Reading};
use crate::model::text::{counted, one_line};
use crate::model::usage::dollars;

const NAME_LIMIT: usize = 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Dim,
    Strong,
    Good,
    Bad,
    Warning,
    Added,
    Removed,
}

/// The default is a blank line.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Paragraph {
    pub is_indented: bool,
    pub pieces: Vec<(Tone, String)>,
}

impl Paragraph {
    pub fn text(&self) -> String {
        self.pieces.iter().map(|(_, text)| text.as_str()).collect()
    }

    fn new(tone: Tone, text: impl Into<String>) -> Self {
        Self::default().and(tone, text)
    }

    fn detail(tone: Tone, text: impl Into<String>) -> Self {
        Self { is_indented: true, ..Self::new(tone, text) }
    }

    fn and(mut self, tone: Tone, text: impl Into<String>) -> Self {
        self.pieces.push((tone, text.into()));
        self
    }
}

impl Tuning {
    /// What will be done and what it should cost.
    pub fn offer(&self) -> Vec<Paragraph> {
        let plan = &self.plan;
        let (runs, candidates) = (counted(plan.runs as usize, "run"), counted(plan.candidates, "candidate"));
        let steps = [
            format!("Probe the current description on {}, {runs} each.", counted(plan.working, "working prompt")),
            format!("Have a model propose {candidates} from the misses, and probe each."),
            format!(
                "Compare best and current on {}, {} fresh runs each.",
                counted(plan.held_out, "held-out prompt"),
                plan.held_out_runs()
            ),
        ];
        let cost = plan.usd().map_or("cost not known yet".to_owned(), |usd| format!("about {}", dollars(usd)));
        let cost = Paragraph::new(
            Tone::Strong,
            format!("At most {} and one model call, {cost}.", counted(plan.probes(), "probe")),
        );
        let budget = plan.left_usd.map(|left| format!(" The budget has {} left.", dollars(left)));
        let steps = (1..)
            .zip(steps)
            .map(|(number, step)| Paragraph::detail(Tone::Dim, format!("{number}. ")).and(Tone::Plain, step));
        let warnings =
            plan.shortfall().into_iter().chain(self.notes.clone()).map(|note| Paragraph::new(Tone::Warning, note));
        [cost.and(Tone::Plain, budget.unwrap_or_default())].into_iter().chain(steps).chain(warnings).collect()
    }

    /// What is under way, or in the end the answer.
    pub fn headline(&self) -> Paragraph {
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
                (Tone::Strong, format!("No better than what you have: {}.", self.objection()))
            }
            Stage::Ended(Outcome::NothingToMend) => (
                Tone::Strong,
                "Nothing to mend: every working prompt went right. The held-out ones were not run.".to_owned(),
            ),
            Stage::Ended(Outcome::Inconclusive(why)) => (Tone::Warning, format!("No answer, because {why}")),
            Stage::Ended(Outcome::Halted(Halt::Stopped)) => {
                (Tone::Warning, "Stopped, so nothing is recommended.".to_owned())
            }
            Stage::Ended(Outcome::Halted(Halt::Budget)) => {
                (Tone::Warning, "The budget has no room for the rest, so nothing is recommended.".to_owned())
            }
            Stage::Ended(Outcome::Halted(halt)) => (Tone::Warning, format!("No answer, because {halt}")),
        };
        Paragraph::new(tone, text)
    }

    fn objection(&self) -> String {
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
    pub fn held_out_account(&self) -> Vec<Paragraph> {
        let (Some(index), Some(Comparison { current, winner })) = (self.winner, &self.held_out) else {
            return Vec::new();
        };
        let title = Paragraph::new(Tone::Strong, format!("On {}", counted(winner.0.len(), "held-out prompt")));
        let mut account = vec![title.and(Tone::Dim, format!(", {} fresh runs each", self.plan.held_out_runs()))];
        for (label, results) in [("current".to_owned(), current), (format!("candidate {}", index + 1), winner)] {
            let [recall, false_fires] = [true, false].map(|wanted| results.firing(wanted));
            let text = format!("{label:<12} recall {}  false fires {}", share(recall), share(false_fires));
            account.push(Paragraph::detail(Tone::Plain, text).and(Tone::Warning, errors(results)));
        }
        account.extend(winner.against(current).overall.map(lead));
        account.extend(flips(winner, current));
        account
    }

    /// Empty until some run has ended.
    pub fn current_account(&self) -> Vec<Paragraph> {
        if self.current.total(|tally| tally.runs + tally.errors) == 0 {
            return Vec::new();
        }
        let title = Paragraph::new(Tone::Strong, "Current").and(Tone::Plain, working_score(&self.current));
        let wrong = self.current.0.iter().filter(|tally| tally.is_wrong()).map(|tally| {
            let what = match tally.prompt.kind {
                Kind::Wanted => "missed",
                Kind::Sibling | Kind::NearMiss if tally.fired > 0 => "fired on",
                Kind::Sibling | Kind::NearMiss => "another skill went wrong on",
            };
            let times = format!(" in {} of {}", tally.runs - tally.correct, counted(tally.runs, "run"));
            Paragraph::detail(Tone::Bad, format!("✗ {what} "))
                .and(Tone::Plain, named(&tally.prompt.name))
                .and(Tone::Dim, times)
        });
        let text = Paragraph::detail(Tone::Plain, diff::flat(self.subject.description()));
        [title.and(Tone::Warning, errors(&self.current)), text].into_iter().chain(wrong).collect()
    }

    /// Its title first.
    pub fn candidate_account(&self, index: usize) -> Vec<Paragraph> {
        let candidate = &self.candidates[index];
        let title = Paragraph::new(Tone::Strong, format!("Candidate {}", index + 1))
            .and(Tone::Plain, working_score(&candidate.results))
            .and(Tone::Warning, errors(&candidate.results))
            .and(Tone::Strong, if self.winner == Some(index) { ", the best" } else { "" });
        let tone = |tag| match tag {
            ChangeTag::Equal => Tone::Plain,
            ChangeTag::Delete => Tone::Removed,
            ChangeTag::Insert => Tone::Added,
        };
        let pieces = diff::words(self.subject.description(), &candidate.description);
        let changes =
            Paragraph { is_indented: true, pieces: pieces.into_iter().map(|(tag, text)| (tone(tag), text)).collect() };
        [title, changes].into_iter().chain(flips(&candidate.results, &self.current)).collect()
    }

    pub fn notes_account(&self) -> Vec<Paragraph> {
        self.notes.iter().map(|note| Paragraph::new(Tone::Warning, note)).collect()
    }
}

/// Without an interval: the best of several scores flatters, so it is only good for choosing.
fn working_score(results: &Results) -> String {
    match results.total(|tally| tally.runs) {
        0 => String::new(),
        runs => format!("  {}/{runs} right on the working prompts", results.total(|tally| tally.correct)),
    }
}

fn errors(results: &Results) -> String {
    match results.total(|tally| tally.errors) {
        0 => String::new(),
        errors => format!(", {} without an answer", counted(errors, "more run")),
    }
}

fn share(count: FiringCount) -> String {
    let interval = count.rate().map(|rate| format!(" ({})", rate.interval())).unwrap_or_default();
    format!("{:>5}{interval}", format!("{}/{}", count.fired, count.runs))
}

fn lead(delta: Delta) -> Paragraph {
    let (tone, reading) = match delta.reading() {
        reading @ Reading::LikelyBetter => (Tone::Good, reading),
        reading @ Reading::LikelyWorse => (Tone::Bad, reading),
        _ => (Tone::Strong, Reading::WithinNoise),
    };
    let shares = format!("{:<12} {:.2} → {:.2}, ", "right", delta.against.mean, delta.of.mean);
    Paragraph::detail(Tone::Plain, shares).and(tone, format!("{delta} ({}), {reading}", delta.interval()))
}

fn flips(new: &Results, current: &Results) -> Vec<Paragraph> {
    let flips = new.against(current);
    let flip = |tone, what: &'static str| {
        move |(name, Delta { of, against }): (String, Delta)| {
            let [before, after] = [against, of].map(|rate| format!("{:.0}/{}", rate.mean * rate.n, rate.n));
            let paragraph = Paragraph::detail(tone, what).and(Tone::Plain, named(&name));
            paragraph.and(Tone::Dim, format!(" {before} → {after}"))
        }
    };
    let stolen: Vec<_> = new.steals(current).collect();
    let broke = flips.broke.into_iter().filter(|(name, _)| stolen.iter().all(|tally| tally.prompt.name != *name));
    let theft = |tally: &&Tally| {
        let paragraph = Paragraph::detail(Tone::Bad, "✗ takes ").and(Tone::Plain, named(&tally.prompt.name));
        paragraph.and(Tone::Dim, " from another skill, so it loses")
    };
    let fixed = flips.fixed.into_iter().map(flip(Tone::Good, "✓ fixes "));
    fixed.chain(broke.map(flip(Tone::Bad, "✗ breaks "))).chain(stolen.iter().map(theft)).collect()
}

/// A trigger set's prompt is named by its words.
fn named(name: &str) -> String {
    let name = one_line(name, NAME_LIMIT);
    if name.contains(' ') { format!("“{name}”") } else { name }
}
