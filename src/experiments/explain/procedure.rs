//! The steps of an explanation, in order.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio_util::sync::CancellationToken;

use super::ablation::{
    Ablation, SCREENING_RUNS, Shift, Sought, Successes, Trial, Trials, UNCHANGED_RUNS, VariantResult,
};
use super::explanation::{ExplainStage, Explanation, PartEffect, PartResult, TextPart, Topic, Trimmed};
use super::miss::Miss;
use super::trials::{EngineTrials, Measure};
use crate::engine::{Batch, Client, Firing, Mode, Row, Run, StopReason, Subset};
use crate::experiments::prompt::{Prompt, PromptKind};
use crate::experiments::subject::Subject;
use crate::model::arm::Arm;
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::model::stats::Reading;
use crate::plugin;

/// Of the prompts for other skills on which this one has not been seen to fire, so many guard against new thefts.
const MAX_OTHERS_PROMPTS: usize = 10;

/// So many misses are looked into with a description.
const MAX_MISSES: usize = 3;

/// An explanation whose cost is known, and on which nothing has been spent.
#[derive(Debug)]
pub struct PreparedExplanation {
    pub explanation: Explanation,
}

/// Picks the prompts, splits the text and works out the cost.
pub async fn prepare(client: &Client, skill: &str, topic: Topic) -> Result<PreparedExplanation> {
    let subject = Subject::read(&client.suite(), skill)?;
    let skill = &subject.skill;
    let purpose = topic.purpose();
    let all = Batch { arms: Subset::only([Arm::WITH]), purpose, runs: Some(UNCHANGED_RUNS), ..Batch::default() };
    let stored = client.preview(all).await.into_result()?.rows;
    let (prompts, parts) = match &topic {
        Topic::Description => (prompts_about(skill, &stored), TextPart::clauses_of(skill)),
        Topic::Body => (cases_using(skill, &stored), TextPart::sections_of(&subject)),
        Topic::Miss(case) => {
            let rows = stored.iter().filter(|row| row.entry.id == *case);
            (rows.filter_map(|row| Prompt::of(row, &skill.id)).collect(), Vec::new())
        }
    };
    let name = skill.short_id();
    ensure!(topic == Topic::Body || !prompts.is_empty(), "no prompt says whether `{name}` should fire; add one first");
    let variants = variants(&parts, skill);
    for edit in variants.iter().flat_map(|variant| &variant.edits) {
        plugin::with_edit(&subject.file_text, edit)
            .with_context(|| format!("cannot vary {}", skill.place.file.display()))?;
    }

    let batch = |arms: Vec<Arm>, runs| Batch { purpose, runs: Some(runs), ..probes(&prompts, arms) };
    let arms: Vec<Arm> = variants.iter().map(|variant| variant.arm(skill)).collect();
    let (unchanged, screen) = tokio::join!(
        client.preview(batch(vec![Arm::WITH], UNCHANGED_RUNS)),
        client.preview(batch(arms, SCREENING_RUNS))
    );
    let unchanged = unchanged.into_result()?;
    let explanation = Explanation {
        forecast: unchanged.forecast + screen.into_result()?.forecast,
        stored_run_usd: mean_run_usd(&unchanged.rows),
        left_usd: client.budget().left_usd(),
        unread_files: unread_files(skill, &stored),
        subject,
        topic,
        stage: ExplainStage::Planned,
        prompts,
        parts,
        misses: Vec::new(),
        trimmed: None,
        notes: Vec::new(),
    };
    Ok(PreparedExplanation { explanation })
}

fn mean_run_usd(rows: &[Arc<Row>]) -> Option<f64> {
    let runs = rows.iter().flat_map(|row| &row.cells).flat_map(|cell| cell.runs());
    let costs: Vec<f64> = runs.map(|run| run.record.usage.usd).collect();
    if costs.is_empty() { None } else { Some(costs.iter().sum::<f64>() / costs.len() as f64) }
}

fn probes(prompts: &[Prompt], arms: impl IntoIterator<Item = Arm>) -> Batch {
    Batch::probes(prompts.iter().map(|prompt| prompt.case.clone()), arms)
}

/// The text with each part left out in turn.
fn variants(parts: &[TextPart], skill: &Component) -> Vec<Trimmed> {
    (0..parts.len()).map(|position| Trimmed::without(&[position], parts, skill)).collect()
}

/// The with-arm's runs of the rows in which the skill is loaded.
fn runs_with<'a>(skill: &'a Component, row: &'a Row) -> Option<impl Iterator<Item = &'a Run>> {
    let cell = row.cells.first().filter(|cell| cell.loaded.skill(&skill.id).is_some())?;
    Some(cell.runs().chain(&cell.stale))
}

fn prompts_about(skill: &Component, rows: &[Arc<Row>]) -> Vec<Prompt> {
    let mut prompts = Vec::new();
    let mut unrelated = 0;
    for row in rows {
        let Some((prompt, mut runs)) = Prompt::of(row, &skill.id).zip(runs_with(skill, row)) else { continue };
        let is_unrelated = prompt.kind == PromptKind::Sibling
            && !row.must_not_fire.contains(&skill.id)
            && !runs.any(|run| run.record.activity.touched.contains(&skill.id));
        unrelated += usize::from(is_unrelated);
        if !is_unrelated || unrelated <= MAX_OTHERS_PROMPTS {
            prompts.push(prompt);
        }
    }
    prompts
}

/// The cases that grade an outcome, and that want the skill or do not say which.
fn cases_using(skill: &Component, rows: &[Arc<Row>]) -> Vec<Prompt> {
    let mut prompts = Vec::new();
    for row in rows.iter().filter(|row| runs_with(skill, row).is_some()) {
        let Some(case) = row.case().filter(|case| case.setup_fault.is_none()) else { continue };
        let may_use_it = row.should_fire.contains(&skill.id) || case.trigger_graders().next().is_none();
        if may_use_it && case.graders.iter().any(|grader| !grader.is_trigger()) {
            prompts.push(Prompt::new(case, PromptKind::Wanted));
        }
    }
    prompts
}

fn unread_files(skill: &Component, rows: &[Arc<Row>]) -> Option<Vec<String>> {
    let runs = rows.iter().filter_map(|row| runs_with(skill, row)).flatten().map(|run| &run.record);
    // A probe stops before it could read anything.
    let loading =
        runs.filter(|record| record.key.purpose() == Purpose::Score && record.activity.touched.contains(&skill.id));
    let unopened = loading.map(|record| record.activity.unopened.get(&skill.id).cloned().unwrap_or_default());
    unopened.reduce(|all, more| all.into_iter().filter(|file| more.contains(file)).collect())
}

impl PreparedExplanation {
    /// Spends. `show` is called at the start of each stage. What was learned before a stop is in the result.
    pub async fn run(self, client: &Client, cancel: &CancellationToken, show: impl FnMut(&Explanation)) -> Explanation {
        let mut steps = ExplainSteps { client, cancel, show, explanation: self.explanation };
        let stage = match steps.take().await {
            Ok(stage) => stage,
            Err(reason @ StopReason::Outdated) => ExplainStage::Inconclusive(reason.to_string()),
            Err(reason) => ExplainStage::Stopped(reason),
        };
        Explanation { stage, ..steps.explanation }
    }
}

struct ExplainSteps<'a, F> {
    client: &'a Client,
    cancel: &'a CancellationToken,
    show: F,
    explanation: Explanation,
}

impl<'a, F: FnMut(&Explanation)> ExplainSteps<'a, F> {
    async fn take(&mut self) -> Result<ExplainStage, StopReason> {
        let Explanation { subject, topic, prompts, .. } = self.explanation.clone();
        let skill = &subject.skill;
        self.enter(ExplainStage::Measuring);
        let batch = Batch { purpose: topic.purpose(), runs: Some(UNCHANGED_RUNS), ..probes(&prompts, [Arm::WITH]) };
        let rows = self.client.run(batch, self.cancel).await.into_result()?.rows;
        let measure = if topic == Topic::Body { Measure::Verdicts } else { Measure::Firing(skill.id.clone()) };
        let trials = self.trials(&prompts, measure);
        let mut ablation = Ablation::measure(&trials, prompts.len()).await?;
        if !ablation.has_answers() {
            let mut runs = rows.iter().filter_map(|row| Some((row.case()?, row.cells.first()?.runs().next()?)));
            let why = runs.find_map(|(case, run)| run.error(case)).unwrap_or("there is no case to run".to_owned());
            return Ok(ExplainStage::Inconclusive(format!("no run gave an answer: {why}")));
        }

        if topic == Topic::Body {
            self.explanation.unread_files = unread_files(skill, &rows);
        } else {
            self.look_into_misses(&rows).await?;
        }
        if !self.explanation.parts.is_empty() {
            let parts = self.explanation.parts.clone();
            self.explanation.parts = self.leave_out_each(parts, skill, &prompts, &trials, &mut ablation).await?;
            self.trim(&trials, &mut ablation).await?;
        }
        if topic == Topic::Description {
            self.explain_thieves(&rows).await?;
        }
        // The engine reads the files anew for each batch.
        if Subject::read(&self.client.suite(), &skill.id).is_ok_and(|now| now == subject) {
            return Ok(ExplainStage::Done);
        }
        self.explanation.trimmed = None;
        Err(StopReason::Outdated)
    }

    fn enter(&mut self, stage: ExplainStage) {
        self.explanation.stage = stage;
        (self.show)(&self.explanation);
    }

    fn trials(&self, prompts: &[Prompt], measure: Measure) -> EngineTrials<'a> {
        let cases = prompts.iter().map(|prompt| prompt.case.clone()).collect();
        EngineTrials { client: self.client, cancel: self.cancel, cases, measure }
    }

    async fn look_into_misses(&mut self, rows: &[Arc<Row>]) -> Result<(), StopReason> {
        let skill = self.explanation.subject.skill.clone();
        let is_asked_about = matches!(self.explanation.topic, Topic::Miss(_));
        let missed = rows.iter().filter(|row| is_asked_about || Miss::is_in(row, &skill.id));
        let missed: Vec<_> = missed.filter_map(|row| Some((Prompt::of(row, &skill.id)?, row))).collect();
        if missed.is_empty() {
            return Ok(());
        }
        if missed.len() > MAX_MISSES {
            self.explanation.notes.push(format!("{MAX_MISSES} of the {} misses were looked into.", missed.len()));
        }
        self.enter(ExplainStage::LookingAtMisses);
        let mut misses = Vec::new();
        for (prompt, row) in missed.into_iter().take(MAX_MISSES) {
            misses.push(Miss::look_into(prompt, row, &skill, self.client, self.cancel));
        }
        self.explanation.misses = try_join_all(misses).await?;
        Ok(())
    }

    async fn leave_out_each(
        &mut self,
        mut parts: Vec<TextPart>,
        skill: &Component,
        prompts: &[Prompt],
        trials: &EngineTrials<'_>,
        ablation: &mut Ablation,
    ) -> Result<Vec<TextPart>, StopReason> {
        self.enter(ExplainStage::LeavingOutParts(skill.id.clone()));
        let arms: Vec<Arm> = variants(&parts, skill).iter().map(|variant| variant.arm(skill)).collect();
        for (part, result) in parts.iter_mut().zip(ablation.test(trials, &arms, Sought::AnyChange).await?) {
            part.tested = Some(PartResult::of(result, prompts));
        }
        Ok(parts)
    }

    /// Tests the text without all the parts that are not needed, as a whole: two that cover for each other both look
    /// idle. If it does worse, the parts that mend that are put back, and it is tested once more.
    async fn trim(&mut self, trials: &EngineTrials<'_>, ablation: &mut Ablation) -> Result<(), StopReason> {
        let (parts, skill) = (self.explanation.parts.clone(), self.explanation.subject.skill.clone());
        let is_spare = |part: &TextPart| {
            part.effect() != Some(PartEffect::Needed)
                && part.tested.as_ref().is_some_and(|result| result.untested.is_empty())
        };
        let is_idle = |position: &usize| parts[*position].effect() == Some(PartEffect::NoneSeen);
        let mut left_out: Vec<usize> = (0..parts.len()).filter(|&position| is_spare(&parts[position])).collect();
        if left_out.len() == parts.len() {
            // Something has to stay, and the first part mostly says what the skill is.
            let Some(first) = left_out.iter().copied().find(is_idle) else { return Ok(()) };
            left_out.retain(|position| *position != first);
        }
        for is_last_try in [false, true] {
            if left_out.is_empty() {
                break;
            }
            self.enter(ExplainStage::Trimming);
            let trimmed = Trimmed::without(&left_out, &parts, &skill);
            let result = ablation.test(trials, &[trimmed.arm(&skill)], Sought::ChangeForTheWorse).await?.remove(0);
            if is_no_worse(&result) {
                self.explanation.trimmed = Some(trimmed);
                break;
            }
            let worse: Vec<usize> =
                result.shifts.iter().filter(|shift| shift.is_worse()).map(|shift| shift.case).collect();
            if is_last_try || worse.is_empty() {
                self.explanation
                    .notes
                    .push("No shorter text is offered: as a whole it was not shown to do as well.".to_owned());
                break;
            }
            let idle: Vec<usize> = left_out.iter().copied().filter(is_idle).collect();
            let with_part = |position: usize| {
                let others: Vec<usize> = left_out.iter().copied().filter(|other| *other != position).collect();
                Trimmed::without(&others, &parts, &skill).arm(&skill)
            };
            let put_back =
                best_for_each(&worse, &Vec::from_iter(idle.iter().map(|&position| with_part(position))), trials)
                    .await?;
            left_out.retain(|position| put_back.iter().all(|&best| idle[best] != *position));
            let note = "Some parts that look idle cover for each other, so not all of them can go.";
            self.explanation.notes.push(note.to_owned());
        }
        Ok(())
    }

    /// Leaves out each clause of each skill that took one of this skill's prompts, on those prompts.
    async fn explain_thieves(&mut self, rows: &[Arc<Row>]) -> Result<(), StopReason> {
        let mut stolen: BTreeMap<&str, (&Component, Vec<Prompt>)> = BTreeMap::new();
        for (row, cell) in rows.iter().filter_map(|row| Some((row, row.cells.first()?))) {
            let thefts = Firing::of(row, cell.runs()).thefts.into_keys();
            for theft in thefts.filter(|theft| theft.victim == self.explanation.subject.skill.id) {
                // One of Claude Code's own skills has no file to vary.
                let Some((thief, case)) = cell.loaded.skill(&theft.thief).zip(row.case()) else { continue };
                stolen.entry(&thief.id).or_insert((thief, Vec::new())).1.push(Prompt::new(case, PromptKind::Sibling));
            }
        }
        for (thief, prompts) in stolen.into_values() {
            let trials = self.trials(&prompts, Measure::Firing(thief.id.clone()));
            let mut ablation = Ablation::measure(&trials, prompts.len()).await?;
            let parts =
                self.leave_out_each(TextPart::clauses_of(thief), thief, &prompts, &trials, &mut ablation).await?;
            self.explanation.parts.extend(parts);
        }
        Ok(())
    }
}

fn is_no_worse(result: &VariantResult) -> bool {
    result.untested.is_empty()
        && !result.shifts.iter().any(Shift::is_worse)
        && result.overall.is_some_and(|delta| delta.reading() != Reading::LikelyWorse)
}

/// For each of these cases, the position of the first arm that does best on it.
async fn best_for_each(
    cases: &[usize],
    arms: &[Arm],
    source: &EngineTrials<'_>,
) -> Result<BTreeSet<usize>, StopReason> {
    let trials: Vec<Trial> = cases.iter().flat_map(|&case| arms.iter().map(move |arm| (arm.clone(), case))).collect();
    let outcomes = source.run(&trials, UNCHANGED_RUNS, Mode::Missing).await?;
    let good = |outcomes: &[Successes]| outcomes.iter().map(|outcome| outcome.good).sum::<usize>();
    let best = |of_case: &[Vec<Successes>]| (0..of_case.len()).rev().max_by_key(|&arm| good(&of_case[arm]));
    Ok(outcomes.chunks(arms.len().max(1)).filter_map(best).collect())
}
