//! The steps of a tuning, in order, on an engine that a reader drives.

use std::pin::pin;

use anyhow::{Context, Result, anyhow};
use tokio_util::sync::CancellationToken;

use super::compare::{self, Candidate, DescriptionResults};
use super::plan::Plan;
use super::split::{Kind, Prompt, Split};
use super::subject::Subject;
use super::tuning::{Comparison, Outcome, Stage, Tuning};
use super::{invention, proposal};
use crate::agent::{ModelClient, ModelRequest};
use crate::engine::{Batch, Board, BudgetedModel, Command, Halt, Mode, Picks, Services};
use crate::model::arm::Arm;
use crate::model::case::{Case, TriggerPrompt};
use crate::model::run::{Loss, Purpose};
use crate::model::settings::Settings;
use crate::model::stats::Rate;
use crate::model::text::counted;
use crate::plugin;

/// The reader's side: it has started an engine with `Request::settings`, shows its progress and answers its questions.
#[expect(async_fn_in_trait, reason = "each host is a known type, so its futures are known to be `Send` or not")]
pub trait Host {
    fn board(&self) -> &Board;
    fn send(&self, command: Command);
    /// Runs a batch to its end, which a stop brings forward.
    async fn run(&mut self, batch: Batch) -> Result<()>;
    fn is_stopped(&self) -> bool;
    /// Returns once the user has asked to stop.
    async fn stopped(&mut self);
    /// Called at the start of each stage but the last.
    fn show(&mut self, tuning: &Tuning);
    /// Whether to spend what was just shown.
    async fn approves(&mut self) -> Result<bool>;
}

#[derive(Clone)]
pub struct Request {
    pub services: Services,
    pub settings: Settings,
    pub skill: String,
    pub candidates: usize,
    /// `None` for the CLI's default.
    pub proposer: Option<String>,
}

impl Request {
    /// Every prompt gets the same number of runs, and there is no arm yet but the plugin as it is.
    pub fn new(services: Services, settings: Settings, skill: String, candidates: usize) -> Self {
        let runs = settings.runs.or(Some(Case::DEFAULT_RUNS));
        let (proposer, settings) = (settings.model.clone(), Settings { runs, comparisons: Vec::new(), ..settings });
        Self { services, settings, skill, candidates, proposer }
    }
}

/// An error means that nothing was spent, or that the engine died.
pub async fn tune(host: &mut impl Host, request: &Request) -> Result<Tuning> {
    let subject = open(host, request).await?;
    let file = subject.skill.place.file.display();
    plugin::with_description(&subject.file_text, "any").with_context(|| format!("cannot tune {file}"))?;
    let prompts = host.board().rows().filter_map(|row| Prompt::of(row, &subject.skill.id));
    let split = Split::of(prompts.collect(), &subject.shown())?;
    let unguarded = !subject.siblings.is_empty() && split.working.iter().all(|prompt| prompt.kind != Kind::Sibling);
    let note = "No prompt is meant for another skill, so a candidate could take theirs unnoticed.";
    let tuning = Tuning {
        plan: plan(host.board(), request, &split),
        subject,
        stage: Stage::Planned,
        current: DescriptionResults::default(),
        candidates: Vec::new(),
        winner: None,
        held_out: None,
        notes: Vec::from_iter(unguarded.then(|| note.to_owned())),
    };
    let mut steps = Steps { host, request, split, tuning };
    let outcome = match steps.take().await {
        Ok(outcome) | Err(Break::Early(outcome)) => outcome,
        Err(Break::Failed(error)) => return Err(error),
    };
    Ok(Tuning { stage: Stage::Ended(outcome), ..steps.tuning })
}

/// One model call. Nothing is saved.
pub async fn invent(host: &mut impl Host, request: &Request) -> Result<Vec<TriggerPrompt>> {
    let subject = open(host, request).await?;
    if !host.approves().await? {
        return Err(Halt::Stopped.into());
    }
    let reply = consult(host, request, &invention::ask(&subject, request.proposer.clone())).await;
    let reply =
        reply.map_err(|loss| halt_for(&loss).map_or_else(|| anyhow!("the model failed: {loss}"), Into::into))?;
    let items = proposal::items(&reply).map_err(|why| anyhow!(why))?;
    let known = host.board().suite.cases().map(|case| case.task.prompt.as_str());
    let prompts = invention::vet(&items, &subject.skill.id, known);
    anyhow::ensure!(!prompts.is_empty(), "none of the model's {} is usable and new", counted(items.len(), "prompt"));
    Ok(prompts)
}

/// An empty batch costs nothing, and at its end the suite is planned and the CLI known to work.
async fn open(host: &mut impl Host, request: &Request) -> Result<Subject> {
    let subject = Subject::read(&host.board().suite, &request.skill)?;
    host.send(Command::Pick(Picks { purpose: Purpose::Probe, ..Picks::default() }));
    host.run(batch(&[], Mode::Missing)).await?;
    halt(host).map_or(Ok(subject), |halt| Err(halt.into()))
}

fn halt(host: &impl Host) -> Option<Halt> {
    host.board().halt.clone().or(host.is_stopped().then_some(Halt::Stopped))
}

fn batch(prompts: &[Prompt], mode: Mode) -> Batch {
    Batch { cases: Some(prompts.iter().map(|prompt| prompt.case.clone()).collect()), purpose: Purpose::Probe, mode }
}

/// What is left to do, by what the engine now knows of costs.
fn plan(board: &Board, request: &Request, split: &Split) -> Plan {
    let rows = board.rows().filter(|row| split.working.iter().any(|prompt| prompt.case == row.entry.id));
    let runs = rows.filter_map(|row| row.cell(&Arm::With, Purpose::Probe)).flat_map(|cell| cell.runs());
    let kept: Vec<_> = runs.map(|run| &run.record).filter(|record| record.ending.loss().is_none()).collect();
    let forecast = board.status.forecast;
    let forecast = forecast.usd.filter(|_| forecast.runs > 0).map(|usd| usd / forecast.runs as f64);
    Plan {
        working: split.working.len(),
        held_out: split.held_out.len(),
        runs: request.settings.runs.unwrap_or(Case::DEFAULT_RUNS),
        candidates: request.candidates,
        kept: kept.len(),
        usd_per_probe: Rate::of(kept.iter().map(|record| record.usage.usd)).map(|rate| rate.mean).or(forecast),
        left_usd: request.services.budget.left_usd(),
    }
}

/// A stop interrupts the call and waits for it, so that its cost is counted.
async fn consult(host: &mut impl Host, request: &Request, ask: &ModelRequest) -> Result<String, Loss> {
    let Services { model_client, budget, .. } = request.services.clone();
    let (model_client, cancel) =
        (BudgetedModel::new(model_client, budget, &request.settings), CancellationToken::new());
    let mut asking = pin!(model_client.ask(ask, &cancel));
    tokio::select! {
        answer = &mut asking => answer.text,
        () = host.stopped() => {
            cancel.cancel();
            asking.await;
            Err(Loss::Interrupted)
        }
    }
}

fn halt_for(loss: &Loss) -> Option<Halt> {
    Halt::after(loss).or((*loss == Loss::Interrupted).then_some(Halt::Stopped))
}

struct Steps<'a, H> {
    host: &'a mut H,
    request: &'a Request,
    split: Split,
    tuning: Tuning,
}

enum Break {
    Early(Outcome),
    Failed(anyhow::Error),
}

impl From<Halt> for Break {
    fn from(halt: Halt) -> Self {
        Self::Early(Outcome::Halted(halt))
    }
}

fn inconclusive(why: String) -> Break {
    Break::Early(Outcome::Inconclusive(why))
}

impl<H: Host> Steps<'_, H> {
    async fn take(&mut self) -> Result<Outcome, Break> {
        self.host.show(&self.tuning);
        if !self.host.approves().await.map_err(Break::Failed)? {
            return Err(Halt::Stopped.into());
        }
        self.measure().await?;
        if !self.tuning.current.0.iter().any(|result| result.is_wrong()) {
            return Ok(Outcome::NothingToMend);
        }
        self.propose().await?;
        match self.search().await? {
            Some(winner) => self.compare(winner).await,
            None => Ok(Outcome::NoBetter),
        }
    }

    async fn measure(&mut self) -> Result<(), Break> {
        let ended = self.probe(Stage::Measuring, batch(&self.split.working, Mode::Missing)).await;
        self.tuning.current = self.results(&self.split.working, &Arm::With);
        ended?;
        self.tuning.current.gap().map_or(Ok(()), |gap| Err(inconclusive(gap)))
    }

    async fn propose(&mut self) -> Result<(), Break> {
        let plan = plan(self.host.board(), self.request, &self.split);
        let count = plan.affordable();
        self.tuning.notes.extend(plan.shortfall());
        if count == 0 {
            return Err(Halt::Budget.into());
        }
        self.tuning.plan = Plan { candidates: count, ..plan };
        self.enter(Stage::Proposing);
        let ask = proposal::ask(&self.tuning.subject, &self.tuning.current, count, self.request.proposer.clone());
        let reply = consult(self.host, self.request, &ask).await;
        let failed =
            |loss| halt_for(&loss).map_or_else(|| inconclusive(format!("the proposer failed: {loss}")), Break::from);
        let items = proposal::items(&reply.map_err(failed)?).map_err(inconclusive)?;
        let (descriptions, notes) = proposal::vet(&items, &self.tuning.subject, count);
        self.tuning.notes.extend(notes);
        let untried = |description| Candidate { description, results: DescriptionResults::default() };
        self.tuning.candidates = descriptions.into_iter().map(untried).collect();
        if self.tuning.candidates.is_empty() { Err(inconclusive("no proposal was usable".into())) } else { Ok(()) }
    }

    async fn search(&mut self) -> Result<Option<usize>, Break> {
        let arms: Vec<_> = (0..self.tuning.candidates.len()).map(|index| self.arm(index)).collect();
        // The current description has had its runs. Giving it those that it lost would change what was proposed from.
        self.configure(arms.clone(), self.tuning.plan.runs, [Arm::With]);
        let ended = self.probe(Stage::Probing, batch(&self.split.working, Mode::Missing)).await;
        for (index, arm) in arms.iter().enumerate() {
            self.tuning.candidates[index].results = self.results(&self.split.working, arm);
        }
        ended?;
        let Tuning { candidates, current, winner, .. } = &mut self.tuning;
        *winner = compare::winner(candidates, current);
        let gap = candidates.iter().find_map(|candidate| candidate.results.gap());
        gap.filter(|_| winner.is_none()).map_or(Ok(*winner), |gap| Err(inconclusive(gap)))
    }

    /// Once, afresh and at a size that was fixed before. A comparison that is cut short gives no figure.
    async fn compare(&mut self, winner: usize) -> Result<Outcome, Break> {
        let arm = self.arm(winner);
        self.configure(vec![arm.clone()], self.tuning.plan.held_out_runs(), []);
        self.probe(Stage::Comparing, batch(&self.split.held_out, Mode::Afresh)).await?;
        let [current, winner] = [Arm::With, arm].map(|arm| self.results(&self.split.held_out, &arm));
        if let Some(gap) = current.gap().or(winner.gap()) {
            return Err(inconclusive(gap));
        }
        let outcome = if winner.beats(&current) { Outcome::Better } else { Outcome::NoBetter };
        self.tuning.held_out = Some(Comparison { current, winner });
        Ok(outcome)
    }

    fn enter(&mut self, stage: Stage) {
        self.tuning.stage = stage;
        self.host.show(&self.tuning);
    }

    fn arm(&self, candidate: usize) -> Arm {
        let description = self.tuning.candidates[candidate].description.clone();
        Arm::Candidate { skill: self.tuning.subject.skill.id.clone(), description }
    }

    fn configure<const N: usize>(&self, comparisons: Vec<Arm>, runs: u32, skipped: [Arm; N]) {
        let settings = Settings { comparisons, runs: Some(runs), ..self.request.settings.clone() };
        self.host.send(Command::Configure(Box::new(settings)));
        self.host.send(Command::Pick(Picks {
            skipped_arms: skipped.into(),
            purpose: Purpose::Probe,
            ..Picks::default()
        }));
    }

    async fn probe(&mut self, stage: Stage, batch: Batch) -> Result<(), Break> {
        self.enter(stage);
        self.host.run(batch).await.map_err(Break::Failed)?;
        if let Some(halt) = halt(self.host) {
            return Err(halt.into());
        }
        // The engine reads the files anew for each batch.
        let subject = &self.tuning.subject;
        let now = Subject::read(&self.host.board().suite, &subject.skill.id);
        let is_alike = now.is_ok_and(|now| subject.is_listed_alike(&now));
        if is_alike { Ok(()) } else { Err(inconclusive("a description was edited meanwhile".into())) }
    }

    fn results(&self, prompts: &[Prompt], arm: &Arm) -> DescriptionResults {
        DescriptionResults::of(prompts, &self.tuning.subject.skill.id, arm, self.host.board())
    }
}
