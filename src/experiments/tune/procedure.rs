//! The steps of a tuning, in order.

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::compare::{self, Candidate, DescriptionResults};
use super::plan::Plan;
use super::proposal;
use super::split::Split;
use super::tuning::{Comparison, Outcome, Stage, Tuning};
use crate::engine::{Batch, BatchResult, Client, Mode, StopReason, Subset};
use crate::experiments::prompt::{Prompt, PromptKind};
use crate::experiments::proposer::{self, ProposerError};
use crate::experiments::subject::Subject;
use crate::model::arm::{Arm, TextEdit};
use crate::model::run::Purpose;
use crate::plugin;

#[derive(Clone, Debug)]
pub struct TuneRequest {
    pub skill: String,
    pub candidates: usize,
    /// Of each working prompt under each description.
    pub runs: u32,
    /// `None` for the CLI's default.
    pub proposer: Option<String>,
    /// Without held-out prompts any number will do, but the winner's lead is then no evidence.
    pub holds_out: bool,
}

/// A tuning whose cost is known, and on which nothing has been spent.
#[derive(Debug)]
pub struct PreparedTuning {
    request: TuneRequest,
    split: Split,
    pub tuning: Tuning,
}

/// Splits the skill's prompts and works out the cost.
pub async fn prepare(client: &Client, request: TuneRequest) -> Result<PreparedTuning> {
    let subject = Subject::read(&client.suite(), &request.skill)?;
    let all = Batch {
        arms: Subset::only([Arm::WITH]),
        purpose: Purpose::Probe,
        runs: Some(request.runs),
        ..Batch::default()
    };
    let stored = client.preview(all).await.into_result()?;
    let file = subject.skill.place.file.display();
    plugin::with_description(&subject.file_text, "any").with_context(|| format!("cannot tune {file}"))?;
    let prompts = stored.rows.iter().filter_map(|row| Prompt::of(row, &subject.skill.id));
    let split = if request.holds_out {
        Split::of(prompts.collect(), &subject.shown())?
    } else {
        Split { working: prompts.collect(), held_out: Vec::new() }
    };

    let mut notes = Vec::new();
    if !subject.siblings.is_empty() && split.working.iter().all(|prompt| prompt.kind != PromptKind::Sibling) {
        notes.push("No prompt is meant for another skill, so a candidate could take theirs unnoticed.".to_owned());
    }
    let tuning = Tuning {
        plan: plan(client, &request, &split).await?,
        subject,
        stage: Stage::Planned,
        current: DescriptionResults::default(),
        candidates: Vec::new(),
        winner: None,
        held_out: None,
        notes,
    };
    Ok(PreparedTuning { request, split, tuning })
}

/// What is left to do, by what the engine now knows of costs.
async fn plan(client: &Client, request: &TuneRequest, split: &Split) -> Result<Plan, StopReason> {
    let working = probes(&split.working, [Arm::WITH], request.runs);
    let (stored, afresh) =
        tokio::join!(client.preview(working.clone()), client.preview(Batch { mode: Mode::Afresh, ..working }));
    let afresh = afresh.into_result()?.forecast;
    Ok(Plan {
        working: split.working.len(),
        held_out: split.held_out.len(),
        runs: request.runs,
        candidates: request.candidates,
        kept: stored.forecast.kept,
        usd_per_probe: afresh.usd.map(|usd| usd / afresh.runs.max(1) as f64),
        left_usd: client.budget().left_usd(),
    })
}

fn probes(prompts: &[Prompt], arms: impl IntoIterator<Item = Arm>, runs: u32) -> Batch {
    Batch { runs: Some(runs), ..Batch::probes(prompts.iter().map(|prompt| prompt.case.clone()), arms) }
}

impl PreparedTuning {
    /// Spends. `show` is called at the start of each stage. What was learned before a stop is in the result.
    pub async fn run(self, client: &Client, cancel: &CancellationToken, show: impl FnMut(&Tuning)) -> Tuning {
        let Self { request, split, tuning } = self;
        let mut steps = Steps { client, cancel, show, request, split, tuning };
        let (Ok(outcome) | Err(outcome)) = steps.take().await;
        Tuning { stage: Stage::Ended(outcome), ..steps.tuning }
    }
}

/// Each step fails with the outcome that ends the tuning early.
struct Steps<'a, F> {
    client: &'a Client,
    cancel: &'a CancellationToken,
    show: F,
    request: TuneRequest,
    split: Split,
    tuning: Tuning,
}

impl From<StopReason> for Outcome {
    fn from(reason: StopReason) -> Self {
        match reason {
            StopReason::Outdated => Self::Inconclusive(reason.to_string()),
            _ => Self::Stopped(reason),
        }
    }
}

impl<F: FnMut(&Tuning)> Steps<'_, F> {
    async fn take(&mut self) -> Result<Outcome, Outcome> {
        self.measure().await?;
        if !self.tuning.current.0.iter().any(|result| result.is_wrong()) {
            return Ok(Outcome::NothingToMend);
        }
        self.propose().await?;
        match self.search().await? {
            Some(_) if self.split.held_out.is_empty() => Ok(Outcome::NotHeldOut),
            Some(winner) => self.compare(winner).await,
            None => Ok(Outcome::NoBetter),
        }
    }

    async fn measure(&mut self) -> Result<(), Outcome> {
        let probed = self.probe(Stage::Measuring, probes(&self.split.working, [Arm::WITH], self.request.runs)).await;
        self.tuning.current = self.results(&self.split.working, &Arm::WITH, &probed);
        self.check(probed)?;
        self.tuning.current.gap().map_or(Ok(()), |gap| Err(Outcome::Inconclusive(gap)))
    }

    async fn propose(&mut self) -> Result<(), Outcome> {
        let plan = plan(self.client, &self.request, &self.split).await?;
        let count = plan.affordable();
        self.tuning.notes.extend(plan.shortfall());
        if count == 0 {
            return Err(StopReason::Budget.into());
        }
        self.tuning.plan = Plan { candidates: count, ..plan };
        self.enter(Stage::Proposing);
        let request =
            proposal::request(&self.tuning.subject, &self.tuning.current, count, self.request.proposer.clone());
        let items = proposer::ask_for_list(self.client, &request, self.cancel).await.map_err(|error| match error {
            ProposerError::Stopped(reason) => Outcome::from(reason),
            ProposerError::Failed(why) => Outcome::Inconclusive(why),
        })?;
        let (descriptions, notes) = proposal::validate(&items, &self.tuning.subject, count);
        self.tuning.notes.extend(notes);
        if descriptions.is_empty() {
            return Err(Outcome::Inconclusive("no proposal was usable".into()));
        }
        let untried = |description| Candidate { description, results: DescriptionResults::default() };
        self.tuning.candidates = descriptions.into_iter().map(untried).collect();
        Ok(())
    }

    /// The current description has had its runs. Giving it those that it lost would change what was proposed from.
    async fn search(&mut self) -> Result<Option<usize>, Outcome> {
        let arms: Vec<Arm> = (0..self.tuning.candidates.len()).map(|index| self.arm(index)).collect();
        let probed = self.probe(Stage::Probing, probes(&self.split.working, arms.clone(), self.request.runs)).await;
        for (index, arm) in arms.iter().enumerate() {
            self.tuning.candidates[index].results = self.results(&self.split.working, arm, &probed);
        }
        self.check(probed)?;
        let Tuning { candidates, current, winner, .. } = &mut self.tuning;
        *winner = compare::winner(candidates, current);
        match candidates.iter().find_map(|candidate| candidate.results.gap()) {
            Some(gap) if winner.is_none() => Err(Outcome::Inconclusive(gap)),
            _ => Ok(*winner),
        }
    }

    /// Once, afresh and at a size that was fixed before. A comparison that is cut short gives no figure.
    async fn compare(&mut self, winner: usize) -> Result<Outcome, Outcome> {
        let arms = [Arm::WITH, self.arm(winner)];
        let batch = probes(&self.split.held_out, arms.clone(), self.tuning.plan.held_out_runs());
        let probed = self.probe(Stage::Comparing, Batch { mode: Mode::Afresh, ..batch }).await;
        let [current, winner] = arms.map(|arm| self.results(&self.split.held_out, &arm, &probed));
        self.check(probed)?;
        if let Some(gap) = current.gap().or(winner.gap()) {
            return Err(Outcome::Inconclusive(gap));
        }
        let outcome = if winner.beats(&current) { Outcome::Better } else { Outcome::NoBetter };
        self.tuning.held_out = Some(Comparison { current, winner });
        Ok(outcome)
    }

    fn enter(&mut self, stage: Stage) {
        self.tuning.stage = stage;
        (self.show)(&self.tuning);
    }

    fn arm(&self, candidate: usize) -> Arm {
        let description = self.tuning.candidates[candidate].description.clone();
        Arm::edited(&self.tuning.subject.skill.id, TextEdit::Description(description))
    }

    async fn probe(&mut self, stage: Stage, batch: Batch) -> BatchResult {
        self.enter(stage);
        self.client.run(batch, self.cancel).await
    }

    /// Fails unless the batch ran to its end, on the descriptions that the tuning began with.
    fn check(&self, probed: BatchResult) -> Result<(), Outcome> {
        probed.into_result()?;
        if self.tuning.subject.is_listed_alike_in(&self.client.suite()) {
            Ok(())
        } else {
            Err(Outcome::Inconclusive("a description was edited meanwhile".into()))
        }
    }

    fn results(&self, prompts: &[Prompt], arm: &Arm, probed: &BatchResult) -> DescriptionResults {
        DescriptionResults::of(prompts, &self.tuning.subject.skill.id, arm, &probed.rows)
    }
}
