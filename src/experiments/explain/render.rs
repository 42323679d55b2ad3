//! An explanation as lines of text, for the explorer and the command alike.

use super::ablation::{SCREENING_RUNS, Successes};
use super::explanation::{ExplainStage, Explanation, PartEffect, PartResult, PromptShift, TextPart, Topic};
use super::miss::{Miss, MissCause};
use crate::engine::{CONFIRMATION_RUNS, StopReason};
use crate::experiments::prompt::PromptKind;
use crate::model::plugin::short_id;
use crate::model::run::Purpose;
use crate::model::text::{counted, one_line, some_of};
use crate::model::usage::dollars;
use crate::view::{Styled, Tone, cost};

impl Explanation {
    /// What will be done and what it should cost.
    pub fn offer(&self) -> Vec<Styled> {
        let (purpose, run, item, part) = match self.topic {
            Topic::Body => (Purpose::Score, "run", "case", "section"),
            Topic::Description | Topic::Miss(_) => (Purpose::Probe, "probe", "prompt", "clause"),
        };
        if self.prompts.is_empty() {
            return vec![Styled::new(
                Tone::Warning,
                "No case grades what this skill produces, so its sections cannot be scored.",
            )];
        }
        let (items, parts) = (counted(self.prompts.len(), item), counted(self.parts.len(), part));
        let mut steps = Vec::new();
        if !self.parts.is_empty() {
            steps.push(format!("Leave out each of {parts} on {items}, {SCREENING_RUNS} runs each."));
            steps.push(format!("Confirm each apparent effect with {CONFIRMATION_RUNS} fresh runs a side, and a shorter text as a whole."));
        }
        match self.topic {
            Topic::Description => {
                steps.push("Probe misses by name and alone, and leave out the clauses of any thief.".to_owned())
            }
            Topic::Miss(_) => steps
                .push("Probe the prompt as it is, with the skill named, and with no other skill listed.".to_owned()),
            Topic::Body => {}
        }
        // What it comes to depends on what is found. This is about what one effect and one shorter text add.
        let follow_up = if self.parts.is_empty() {
            6
        } else {
            2 * CONFIRMATION_RUNS as usize + SCREENING_RUNS as usize * self.prompts.len()
        };
        let mut expected = self.forecast;
        expected.runs += follow_up;
        let run_usd = match self.forecast.runs {
            0 => self.stored_run_usd,
            runs => self.forecast.usd.map(|usd| usd / runs as f64),
        };
        expected.usd = run_usd.map(|usd| usd * expected.runs as f64);
        let more = if self.parts.is_empty() { "" } else { ", more if it finds much" };
        let mut cost = Styled::new(
            Tone::Bold,
            format!("About {}, {}{more}.", counted(expected.runs, run), cost::expected(&expected, purpose)),
        );
        if let Some(left) = self.left_usd {
            cost = cost.and(Tone::Plain, format!(" The budget has {} left.", dollars(left)));
        }
        let steps = (1..)
            .zip(steps)
            .map(|(number, step)| Styled::new(Tone::Dim, format!("  {number}. ")).and(Tone::Plain, step));
        [cost].into_iter().chain(steps).collect()
    }

    /// What is under way, or in the end the answer.
    pub fn headline(&self) -> Styled {
        let (tone, text) = match &self.stage {
            ExplainStage::Planned => (Tone::Plain, "Nothing has been spent.".to_owned()),
            ExplainStage::Measuring => (Tone::Plain, "Running the skill as it is".to_owned()),
            ExplainStage::LookingAtMisses => (Tone::Plain, "Probing the misses by name and alone".to_owned()),
            ExplainStage::LeavingOutParts(skill) => {
                (Tone::Plain, format!("Leaving out each part of {}", short_id(skill)))
            }
            ExplainStage::Trimming => (Tone::Plain, "Testing the shorter text as a whole".to_owned()),
            ExplainStage::Done => (Tone::Bold, self.summary()),
            ExplainStage::Inconclusive(why) => (Tone::Warning, format!("No answer, because {why}")),
            ExplainStage::Stopped(StopReason::Stopped) => {
                (Tone::Warning, "Stopped. The runs so far are kept.".to_owned())
            }
            ExplainStage::Stopped(reason) => (Tone::Warning, format!("Not finished, because {reason}")),
        };
        Styled::new(tone, text)
    }

    fn summary(&self) -> String {
        if let ([miss], true) = (&self.misses[..], self.parts.is_empty()) {
            let cause = match miss.cause() {
                Some(MissCause::Loading) => "loading",
                Some(MissCause::Competition) => "competition",
                Some(MissCause::Wording) => "the wording",
                None => "not known",
            };
            return format!("Likeliest cause: {cause}.");
        }
        let count = |effect| self.parts.iter().filter(|part| part.effect() == Some(effect)).count();
        let [needed, harmful, idle] = [PartEffect::Needed, PartEffect::Harmful, PartEffect::NoneSeen].map(count);
        format!("{needed} needed, {harmful} harmful, {idle} with no effect seen.")
    }

    /// All that is known so far, with an empty line between sections.
    pub fn lines(&self) -> Vec<Styled> {
        let mut sections: Vec<Vec<Styled>> =
            self.parts.chunk_by(|a, b| a.skill == b.skill).map(|parts| self.skill_lines(parts)).collect();
        sections.push(self.limit_lines());
        if self.topic == Topic::Body {
            sections.push(self.file_lines());
        }
        sections.extend(self.misses.iter().map(miss_lines));
        sections.push(self.trimmed_lines());
        sections.push(self.notes.iter().map(|note| Styled::new(Tone::Dim, note)).collect());
        sections.retain(|section| !section.is_empty());
        sections.join(&Styled::default())
    }

    fn skill_lines(&self, parts: &[TextPart]) -> Vec<Styled> {
        let name = short_id(&parts[0].skill);
        let title = match self.topic {
            Topic::Body => format!("The body of {name}"),
            _ if parts[0].skill == self.subject.skill.id => format!("The description of {name}"),
            _ => format!("The description of {name}, on the prompts that it takes"),
        };
        let tokens: usize = parts.iter().map(TextPart::tokens).sum();
        let mut lines =
            vec![Styled::new(Tone::Bold, title).and(Tone::Dim, format!("  about {}", counted(tokens, "token")))];
        for part in parts {
            let (tone, label) = match part.effect() {
                Some(PartEffect::Needed) => (Tone::Good, "✓ needed         "),
                Some(PartEffect::Harmful) => (Tone::Bad, "✗ harmful        "),
                Some(PartEffect::NoneSeen) => (Tone::Dim, "· no effect seen "),
                None => (Tone::Dim, "· "),
            };
            let text =
                if self.topic == Topic::Body { one_line(part.text.trim(), 60) } else { part.text.trim().to_owned() };
            lines.push(
                Styled::new(tone, format!("  {label}"))
                    .and(Tone::Plain, text)
                    .and(Tone::Dim, format!("  {}", counted(part.tokens(), "token"))),
            );
            lines.extend(part.tested.iter().flat_map(|result| self.result_lines(result)));
        }
        lines
    }

    fn result_lines(&self, result: &PartResult) -> Vec<Styled> {
        let line = |what: &str, PromptShift { prompt, with, without }: &PromptShift| {
            let counts = format!(": right in {} with it, {} without", share(*with), share(*without));
            Styled::new(Tone::Plain, format!("      {what} “{}”", one_line(&prompt.name, 48))).and(Tone::Dim, counts)
        };
        let harm = |shift: &PromptShift| match shift.prompt.kind {
            PromptKind::Wanted if self.topic == Topic::Body => "spoils",
            PromptKind::Wanted => "keeps it from",
            PromptKind::Sibling => "takes",
            PromptKind::NearMiss => "fires it on",
        };
        let mut lines: Vec<Styled> = result.needed_for.iter().map(|shift| line("for", shift)).collect();
        lines.extend(result.harmful_to.iter().map(|shift| line(harm(shift), shift)));
        if !result.untested.is_empty() {
            lines.push(Styled::new(
                Tone::Warning,
                format!("      ! errors left it untested on {}", result.untested.join(", ")),
            ));
        }
        lines
    }

    /// How large an effect the idle parts could still have.
    pub fn limit_of_detection(&self) -> Option<String> {
        let own = self.parts.iter().filter(|part| part.skill == self.subject.skill.id);
        let idle = own.filter(|part| part.effect() == Some(PartEffect::NoneSeen));
        let intervals = idle.filter_map(|part| part.tested.as_ref()?.overall).map(|delta| delta.interval());
        let widest = intervals.map(|interval| interval.high.max(-interval.low)).reduce(f64::max)?;
        Some(format!(
            "“No effect seen” can miss a change of less than 0.8 on one prompt, and of up to {widest:.2} in the mean over all {}.",
            self.prompts.len()
        ))
    }

    fn limit_lines(&self) -> Vec<Styled> {
        Vec::from_iter(self.limit_of_detection().map(|text| Styled::new(Tone::Dim, text)))
    }

    fn file_lines(&self) -> Vec<Styled> {
        match self.unread_files.as_deref() {
            _ if self.subject.skill.references.is_empty() => Vec::new(),
            None => vec![Styled::new(
                Tone::Dim,
                "No stored run has loaded the skill, so it is not known which files get read.",
            )],
            Some([]) => vec![Styled::new(Tone::Dim, "Each file that it names was read in some run.")],
            Some(files) => vec![Styled::new(Tone::Warning, "Never read: ").and(Tone::Plain, files.join(", "))],
        }
    }

    fn trimmed_lines(&self) -> Vec<Styled> {
        let Some(trimmed) = &self.trimmed else { return Vec::new() };
        let when = if self.topic == Topic::Body { "on each use" } else { "in every conversation" };
        let title = Styled::new(Tone::Good, "A shorter text did no worse as a whole")
            .and(Tone::Dim, format!(", and saves about {} {when}", counted(trimmed.saved_tokens, "token")));
        [title]
            .into_iter()
            .chain(trimmed.text.trim().lines().map(|line| Styled::new(Tone::Plain, format!("  {line}"))))
            .collect()
    }
}

fn miss_lines(miss: &Miss) -> Vec<Styled> {
    let mut counts = format!("  fires in {} as written, {} when named", share(miss.as_written), share(miss.when_named));
    if let Some(alone) = miss.when_alone {
        counts += &format!(", {} with no other skill listed", share(alone));
    }
    let mut lines = vec![
        Styled::new(Tone::Bold, format!("The miss on “{}”", one_line(&miss.prompt.text, 70))),
        Styled::new(Tone::Plain, counts),
        Styled::new(Tone::Plain, format!("  {}", conclusion(miss))),
    ];
    if let Some(account) = &miss.account {
        lines.push(
            Styled::new(Tone::Warning, "  The model's own account, which is no evidence: ")
                .and(Tone::Plain, one_line(account, 2000)),
        );
    }
    lines
}

fn conclusion(miss: &Miss) -> String {
    match miss.cause() {
        Some(MissCause::Loading) => "It does not fire even by name, so the fault is likely in how it loads.".to_owned(),
        Some(MissCause::Competition) if miss.thieves.is_empty() => {
            "It fires once the other skills are gone, so say what sets it apart.".to_owned()
        }
        Some(MissCause::Competition) => {
            format!("The prompt goes to {}. Say in each description what it is not for.", some_of(&miss.thieves))
        }
        Some(MissCause::Wording) => "It loads, and no rival is the cause, so the wording likely is.".to_owned(),
        None => "Errors left the cause open.".to_owned(),
    }
}

fn share(Successes { good, runs }: Successes) -> String {
    format!("{good}/{runs}")
}
