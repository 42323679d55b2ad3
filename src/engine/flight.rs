//! One run in flight: starts it, reports on it, and stores what it leaves.

use std::collections::BTreeSet;
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::time::Instant;

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::archive::Archive;
use super::budget::{BudgetedModel, Reservation};
use super::event::Event;
use super::message::Message;
use super::pace::Stage;
use super::plan::Setup;
use crate::agent::{Agent, Job, MockServers, Observer, RunOutput, StartSignal, StopRule};
use crate::grade;
use crate::mock::{MockServices, MockSession};
use crate::model::evidence::{Evidence, File};
use crate::model::run::{Activity, Ending, Loss, Record, RunId, Series};
use crate::model::settings::Servers;
use crate::model::transcript::{Kind, Output};
use crate::workspace::{Inputs, Scratch};

/// The engine's side of a run.
pub(super) struct Flight {
    pub setup: Arc<Setup>,
    pub series: Series,
    pub since: Timestamp,
    pub started: Instant,
    pub stage: Stage,
    pub cancel: CancellationToken,
    /// A save made it pointless, and it is being stopped.
    pub outdated: bool,
}

/// What tasks need to run and grade.
#[derive(Clone)]
pub(super) struct Crew {
    pub agent: Arc<dyn Agent>,
    pub model_client: Arc<BudgetedModel>,
    pub archive: Archive,
    pub scratch: Arc<Scratch>,
    pub judge: String,
    pub keep_temp: bool,
    pub inbox: Sender<Message>,
    pub events: UnboundedSender<Event>,
}

/// The task's side of a run.
pub(super) struct Launch {
    pub id: RunId,
    pub setup: Arc<Setup>,
    pub series: Series,
    pub since: Timestamp,
    pub hidden: Vec<PathBuf>,
    pub cancel: CancellationToken,
}

pub(super) struct Landing {
    pub record: Arc<Record>,
    pub stored: io::Result<()>,
    pub fresh: Fresh,
}

/// What a run's first grading inherits from it.
pub(super) struct Fresh {
    /// As stored, with secrets masked.
    pub evidence: Arc<Evidence>,
    /// For the free graders.
    pub unmasked: Arc<Evidence>,
    pub _room_for_judges: Arc<Reservation>,
}

struct Reporter {
    id: RunId,
    inbox: Sender<Message>,
    events: UnboundedSender<Event>,
}

impl Observer for Reporter {
    /// Output goes straight to the readers, so that no token waits for the engine.
    fn on_output(&self, output: Output, kinds: &mut dyn Iterator<Item = &Kind>) {
        let _ = self.events.send(Event::Output(self.id, output));
        for kind in kinds {
            let _ = self.inbox.send(match kind {
                Kind::Requesting => Message::Reached(self.id, Stage::Requested),
                Kind::Responding => Message::Reached(self.id, Stage::Answered),
                Kind::Retry { status: Some(429 | 529), .. } => Message::Throttled,
                _ => continue,
            });
        }
    }
}

impl Crew {
    pub async fn fly(self, launch: Launch, reservation: Reservation) {
        let reservation = Arc::new(reservation);
        let Launch { id, ref setup, series, since, .. } = launch;
        let started = Instant::now();
        let mocks = self.mock_session(&launch);
        let mut output = match &setup.inputs {
            Ok(inputs) => {
                let has_programs = setup.grants.scaffold
                    || setup.grants.servers != Servers::Mocked
                    || setup.plugins.iter().any(|each| each.starts_programs);
                let _programs = has_programs.then(|| self.scratch.programs_running());
                // The engine waits for every run to land, so even one that panics must.
                let run = AssertUnwindSafe(async {
                    self.agent.run(self.job(&launch, reservation.clone(), inputs.clone(), mocks.clone())).await
                });
                run.catch_unwind()
                    .await
                    .unwrap_or_else(|_| Loss::Crash("a fault in skilldelta ended the run".into()).into())
            }
            Err(fault) => Loss::Setup(fault.clone()).into(),
        };
        let seconds = started.elapsed().as_secs_f64();
        let mut usage = reservation.settle(output.usage);
        if let Some(log) = mocks.map(|mocks| mocks.finish(&output.evidence.transcript)) {
            usage += log.usage;
            // A replay brings the calls that were recorded with it.
            output.evidence.mock_calls.get_or_insert(log.calls);
            output.ending = log.ending.unwrap_or(output.ending);
        }
        if let Some(folder) = &output.kept {
            let _ = self.events.send(Event::Notice(format!(
                "kept {} ({}, {})",
                folder.display(),
                setup.case.name,
                setup.arm
            )));
        }

        let RunOutput { ending, evidence, opened, .. } = output;
        let secrets = self.agent.secrets();
        let unmasked = Arc::new(evidence);
        let (evidence, masked) = secrets.masked_evidence(&unmasked);
        let cli_version = evidence.transcript.cli_version().unwrap_or(&setup.cli_version).to_owned();
        let record = Arc::new(Record {
            id,
            case: setup.case.id.clone(),
            arm: setup.arm.clone(),
            key: setup.key.clone(),
            series,
            revision: setup.revision,
            started: since,
            seconds,
            ending: checked(secrets.masked_ending(ending), setup, &cli_version),
            usage,
            model: evidence.transcript.model().map(str::to_owned),
            cli_version,
            activity: activity(setup, &evidence, opened),
            kept_only: kept_only(setup, &evidence),
            masked,
        });
        spawn_blocking(move || {
            let stored = self.archive.store.put_run(&record, &evidence);
            let fresh = Fresh { evidence, unmasked, _room_for_judges: reservation };
            let _ = self.inbox.send(Message::Landed(Landing { record, stored, fresh }));
        });
    }

    fn mock_session(&self, launch: &Launch) -> Option<Arc<MockSession>> {
        let Setup { case, plugins, grants, inputs, .. } = &*launch.setup;
        if grants.servers == Servers::Real || inputs.is_err() {
            return None;
        }
        let loaded: Vec<&str> = plugins.iter().map(|snapshot| snapshot.plugin.name.as_str()).collect();
        let services = MockServices {
            model_client: self.model_client.clone(),
            model: self.judge.clone(),
            matcher: self.archive.matcher.clone(),
            cancel: launch.cancel.clone(),
        };
        MockSession::new(case.clone(), &loaded, services)
    }

    fn job(
        &self,
        launch: &Launch,
        meter: Arc<Reservation>,
        inputs: Arc<Inputs>,
        mocks: Option<Arc<MockSession>>,
    ) -> Job {
        let Setup { case, key, plugins, grants, .. } = &*launch.setup;
        let stop_rule = key.stop_rule.map(|_| -> StopRule {
            let (case, matcher) = (case.clone(), self.archive.matcher.clone());
            Arc::new(move |inputs| grade::triggers_decided(&case, inputs, &matcher))
        });
        Job {
            case: case.clone(),
            inputs,
            plugins: plugins.clone(),
            model: key.model.clone(),
            grants: grants.clone(),
            hidden: launch.hidden.clone(),
            mocks: mocks.map(|session| session as Arc<dyn MockServers>),
            stop_rule,
            scratch: self.scratch.clone(),
            keep_temp: self.keep_temp,
            observer: Box::new(Reporter { id: launch.id, inbox: self.inbox.clone(), events: self.events.clone() }),
            meter,
            start: StartSignal::given(),
            cancel: launch.cancel.clone(),
        }
    }
}

/// A run on another version of the CLI does not belong with its series.
fn checked(ending: Ending, setup: &Setup, cli_version: &str) -> Ending {
    if cli_version == setup.cli_version || ending.loss().is_some() {
        return ending;
    }
    Ending::Lost(Loss::Blocked(format!(
        "Claude Code changed from {} to {cli_version} during the batch; run it again",
        setup.cli_version
    )))
}

fn activity(setup: &Setup, evidence: &Evidence, opened: BTreeSet<String>) -> Activity {
    let skills: Vec<_> = setup.plugins.iter().flat_map(|snapshot| snapshot.plugin.skills()).collect();
    let mut activity = Activity::of(&evidence.transcript, &setup.case.task, &skills);
    activity.touched.extend(opened);
    activity
}

fn kept_only(setup: &Setup, evidence: &Evidence) -> Option<BTreeSet<String>> {
    let is_whole = !evidence.files.entries.values().any(|file| *file == File::NotKept);
    (!is_whole).then(|| setup.case.graders.iter().filter_map(|grader| grader.check.file()).map(str::to_owned).collect())
}
