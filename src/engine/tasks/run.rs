//! One run: starts it, reports on it, and stores what it leaves.

use std::collections::BTreeSet;
use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::{TaskReport, Tasks};
use crate::agent::{Job, MockServers, Observer, Priority, RunOutput, StartSignal, StopRule};
use crate::engine::budget::Reservation;
use crate::engine::event::Event;
use crate::engine::plan::RunSpec;
use crate::engine::project::Project;
use crate::grade;
use crate::mock::{MockServices, MockSession};
use crate::model::activity::Activity;
use crate::model::evidence::{Evidence, File};
use crate::model::run::{Ending, Loss, Purpose, Record, RunId, Series};
use crate::model::settings::Servers;
use crate::model::transcript::{Kind, Output};
use crate::model::usage::Usage;
use crate::workspace::Inputs;

pub struct RunStart {
    pub id: RunId,
    pub spec: Arc<RunSpec>,
    pub series: Series,
    pub since: Timestamp,
    pub may_send: StartSignal,
    pub priority: Priority,
    pub cancel: CancellationToken,
    pub reservation: Arc<Reservation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunStage {
    Starting,
    /// It could send its prompt at once.
    Ready,
    Requested,
    Answered,
}

/// A run that has just ended, with what its first grading takes over.
pub struct FreshRun {
    pub record: Arc<Record>,
    /// As stored, with secrets masked.
    pub evidence: Arc<Evidence>,
    /// For the free graders.
    pub unmasked: Arc<Evidence>,
    /// Holds room in the budget for its judges.
    pub _reservation: Arc<Reservation>,
}

/// `project` is the latest that was loaded, and so the one whose code is trusted.
pub(super) async fn run(tasks: Tasks, start: RunStart, project: Arc<Project>) {
    // The engine waits for every run to end, so even one that panics must.
    let fresh = match AssertUnwindSafe(perform(&tasks, &start, project)).catch_unwind().await {
        Ok(fresh) => fresh,
        Err(_) => {
            let crash = Loss::Crash("a fault in skilldelta ended the run".into());
            conclude(&tasks, &start, crash.into(), start.reservation.settle(None), 0.0)
        }
    };
    drop(start);
    let store = tasks.archive.store.clone();
    let record = fresh.record.clone();
    let evidence = fresh.evidence.clone();
    let stored = spawn_blocking(move || store.put_run(&record, &evidence)).await;
    (tasks.report)(TaskReport::Ended(fresh, stored.map_err(io::Error::other).flatten()));
}

async fn perform(tasks: &Tasks, start: &RunStart, project: Arc<Project>) -> FreshRun {
    let spec = &*start.spec;
    let started = Instant::now();
    let mocks = mock_session(tasks, start);
    let mut output = match &spec.inputs {
        Err(fault) => Loss::Setup(fault.clone()).into(),
        Ok(_) if spec.starts_programs && would_run_unread_code(start.spec.clone(), project).await => {
            Loss::Blocked("git changed files that hooks or scaffolds can run; start the batch again".into()).into()
        }
        Ok(inputs) => {
            let _programs = spec.starts_programs.then(|| tasks.scratch.programs_running());
            tasks.agent.run(job(tasks, start, inputs.clone(), mocks.clone())).await
        }
    };
    let seconds = start.may_send.given_at().unwrap_or(started).elapsed().as_secs_f64();
    let mut usage = start.reservation.settle(output.usage);
    if let Some(log) = mocks.map(|mocks| mocks.finish(&output.evidence.transcript)) {
        usage += log.usage;
        // A replay brings the calls that were recorded with it.
        output.evidence.mock_calls.get_or_insert(log.calls);
        output.ending = log.ending.unwrap_or(output.ending);
    }
    if let Some(folder) = &output.kept {
        let _ =
            tasks.events.send(Event::Notice(format!("kept {} ({}, {})", folder.display(), spec.case.name, spec.arm)));
    }
    conclude(tasks, start, output, usage, seconds)
}

/// A scaffold runs where it lies, and so do some files of hooks and servers. Git may change them before the next load,
/// if there is one at all.
async fn would_run_unread_code(spec: Arc<RunSpec>, project: Arc<Project>) -> bool {
    let look = move || {
        let uncopied: Vec<_> = spec.skills.snapshots.iter().flat_map(|snapshot| snapshot.uncopied()).collect();
        project
            .has_replaced_scripts(|file| spec.grants.scaffold || uncopied.iter().any(|place| file.starts_with(place)))
    };
    spawn_blocking(look).await.unwrap_or(true)
}

/// Masks what a run left, and makes its record.
fn conclude(tasks: &Tasks, start: &RunStart, output: RunOutput, usage: Usage, seconds: f64) -> FreshRun {
    let spec = &*start.spec;
    let RunOutput { ending, evidence, opened, .. } = output;
    let secrets = tasks.agent.secrets();
    let unmasked = Arc::new(evidence);
    let (evidence, masked) = secrets.masked_evidence(&unmasked);
    let cli_version = evidence.transcript.cli_version().unwrap_or(&spec.cli_version).to_owned();
    let record = Arc::new(Record {
        id: start.id,
        case: spec.case.id.clone(),
        arm: spec.arm.clone(),
        key: spec.key.clone(),
        series: start.series,
        revision: spec.revision,
        started: start.since,
        seconds,
        ending: with_version_checked(secrets.masked_ending(ending), spec, &cli_version),
        usage,
        model: evidence.transcript.model().map(str::to_owned),
        cli_version,
        activity: activity(spec, &evidence, opened),
        kept_only: kept_only(spec, &evidence),
        masked,
    });
    FreshRun { record, evidence, unmasked, _reservation: start.reservation.clone() }
}

fn mock_session(tasks: &Tasks, start: &RunStart) -> Option<Arc<MockSession>> {
    let RunSpec { case, skills, grants, inputs, judge, .. } = &*start.spec;
    if grants.servers == Servers::Real || inputs.is_err() {
        return None;
    }
    let loaded: Vec<&str> = skills.snapshots.iter().map(|snapshot| snapshot.plugin.name.as_str()).collect();
    let services = MockServices {
        model_client: tasks.model.clone(),
        model: judge.clone(),
        matcher: tasks.archive.matcher.clone(),
        cancel: start.cancel.clone(),
    };
    MockSession::new(case.clone(), &loaded, services)
}

fn job(tasks: &Tasks, start: &RunStart, inputs: Arc<Inputs>, mocks: Option<Arc<MockSession>>) -> Job {
    let spec = &*start.spec;
    let mut stop_rule: Option<StopRule> = None;
    if spec.key.purpose() == Purpose::Probe {
        let case = spec.case.clone();
        let matcher = tasks.archive.matcher.clone();
        stop_rule = Some(Arc::new(move |inputs| grade::triggers_decided(&case, inputs, &matcher)));
    }
    Job {
        case: spec.case.clone(),
        inputs,
        plugins: spec.skills.snapshots.clone(),
        model: spec.key.model.clone(),
        grants: spec.grants.clone(),
        hidden: spec.hidden.to_vec(),
        mocks: mocks.map(|session| session as Arc<dyn MockServers>),
        stop_rule,
        scratch: tasks.scratch.clone(),
        keep_temp: spec.keep_temp,
        observer: Box::new(RunObserver { id: start.id, tasks: tasks.clone() }),
        meter: start.reservation.clone(),
        start: start.may_send.clone(),
        priority: start.priority,
        cancel: start.cancel.clone(),
    }
}

struct RunObserver {
    id: RunId,
    tasks: Tasks,
}

impl Observer for RunObserver {
    fn on_output(&self, output: Output, kinds: &mut dyn Iterator<Item = &Kind>) {
        let _ = self.tasks.events.send(Event::Output(self.id, output));
        for kind in kinds {
            (self.tasks.report)(match kind {
                Kind::Requesting => TaskReport::Reached(self.id, RunStage::Requested),
                Kind::Responding => TaskReport::Reached(self.id, RunStage::Answered),
                Kind::Retry { status: Some(429 | 529), .. } => TaskReport::Refused(self.id),
                _ => continue,
            });
        }
    }

    fn on_ready(&self) {
        (self.tasks.report)(TaskReport::Reached(self.id, RunStage::Ready));
    }

    fn wants_tokens(&self) -> bool {
        self.tasks.streams_tokens
    }
}

/// A run on another version of the CLI does not belong with its series.
fn with_version_checked(ending: Ending, spec: &RunSpec, cli_version: &str) -> Ending {
    if cli_version == spec.cli_version || ending.loss().is_some() {
        return ending;
    }
    let planned = &spec.cli_version;
    Ending::Lost(Loss::Blocked(format!(
        "Claude Code changed from {planned} to {cli_version} during the batch; run it again"
    )))
}

fn activity(spec: &RunSpec, evidence: &Evidence, opened: BTreeSet<String>) -> Activity {
    let skills: Vec<_> = spec.skills.loaded.skills().collect();
    let mut activity = Activity::of(&evidence.transcript, &spec.case.task, &skills);
    activity.touched.extend(opened);
    activity
}

fn kept_only(spec: &RunSpec, evidence: &Evidence) -> Option<BTreeSet<String>> {
    if !evidence.files.entries.values().any(|file| *file == File::NotKept) {
        return None;
    }
    Some(spec.case.graders.iter().filter_map(|grader| grader.check.file()).map(str::to_owned).collect())
}
