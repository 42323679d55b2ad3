//! An engine with a reader that waits for it, and a record of all that it paid for.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use serde_json::json;
use skilldelta::agent::{Agent, Job, ModelClient, ModelReply, ModelRequest, RunOutput};
use skilldelta::engine::{
    self, Batch, BatchResult, Board, Cell, Command, Event, Policy, Row, Services, Session, StopReason,
};
use skilldelta::model::arm::Arm;
use skilldelta::model::digest::Digest;
use skilldelta::model::identity::{Identity, SetupError};
use skilldelta::model::settings::Settings;
use skilldelta::model::usage::Usage;
use skilldelta::os::lock;
use skilldelta::workspace::{RestorePlan, Tree};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::explorer::actor::{Actor, Script, Step, calls, returns, says, turn};
use crate::support::Lab;

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub const APPLES: &str = "plugin/skills/apples/SKILL.md";

/// A rubric on which the judge panics.
pub const JUDGE_PANICS: &str = "The judge panics.";

/// `plugin/` as a folder of two plugins, `a` and `b`, with a case of the same name each.
pub fn marketplace() -> Lab {
    let lab = Lab::new();
    for name in ["a", "b"] {
        lab.plugin(name).skill("apples", "Knows apples.", "Crisp.").case(
            name,
            "Describe apples",
            &[("fired", &fired("apples"))],
        );
        std::fs::rename(lab.path("plugin"), lab.path(name)).unwrap();
    }
    lab.command("sh", "-c 'mkdir plugin && mv a b plugin'").run().exits(0);
    lab
}

pub fn fired(skill: &str) -> String {
    format!("type: tool_used\ntool: Skill\ninput_match: {skill}")
}

/// Two skills with a case each, and a case with no trigger grader.
pub fn orchard() -> Lab {
    let lab = Lab::new();
    lab.plugin("orchard").skill("apples", "Knows apples.", "Crisp.").skill("pears", "Knows pears.", "Soft.");
    lab.case("apple", "Describe apples", &[("fired", &fired("apples")), ("says", "type: regex\npattern: Crisp")]);
    lab.case("pear", "Describe pears", &[("fired", &fired("pears")), ("kind", "type: llm\ncriteria: It is kind.")]);
    lab.case("plain", "Say hello", &[("says", "type: regex\npattern: hello")]);
    lab
}

/// Fires the first skill whose description holds the prompt's last word, and repeats all that it could then see: the
/// prompt, the case's files, the skill's files, and the plugin's `notes.txt`.
pub fn parrot(job: &Job) -> Script {
    parrot_after(job, Vec::new())
}

pub fn parrot_after(job: &Job, mut seen: Vec<String>) -> Script {
    let word = job.case.task.prompt.rsplit(' ').next().unwrap();
    let read = |tree: &Tree, start: &str| -> Vec<String> {
        let paths = tree.items.keys().filter(|path| path.starts_with(start));
        paths.filter_map(|path| tree.text(path)).collect()
    };
    seen.extend([job.case.task.prompt.clone(), format!("{:?}", job.model)]);
    seen.extend(job.inputs.frozen.iter().flat_map(|tree| read(tree, "")));
    let mut steps = Vec::new();
    for snapshot in &job.plugins {
        if let Some(skill) = snapshot.plugin.skills().find(|skill| skill.description.as_ref().unwrap().contains(word)) {
            steps.extend(turn([calls("s", "Skill", json!({"skill": skill.id}))]));
            steps.push(returns("s", "Launching skill", false));
            seen.extend(read(&snapshot.staged, &format!("skills/{}/", skill.short_id())));
            seen.extend(read(&snapshot.staged, "notes.txt"));
        }
    }
    steps.extend(turn([says(&seen.join("\n"))]));
    Box::new(steps.into_iter())
}

/// Keeps a run going until the flag is set.
pub fn waits_for(flag: &'static AtomicBool) -> impl Iterator<Item = Step> {
    std::iter::repeat_with(|| Step::Wait(Duration::from_millis(5))).take_while(|_| !flag.load(Ordering::Relaxed))
}

/// What was paid for.
#[derive(Debug, Default, PartialEq)]
pub struct Bill {
    /// In the order of their starts: `apple` with a plugin, `apple-` without.
    pub runs: Vec<String>,
    pub votes: usize,
}

impl Bill {
    /// Each cell that had a run, once.
    pub fn cells(&self) -> String {
        let cells: std::collections::BTreeSet<&str> = self.runs.iter().map(String::as_str).collect();
        Vec::from_iter(cells).join(" ")
    }
}

struct Billed {
    actor: Actor,
    bill: Mutex<Bill>,
    /// Asking who would answer waits for this.
    cli: Arc<tokio::sync::Mutex<()>>,
}

impl Agent for Billed {
    fn identify(&self) -> BoxFuture<'_, Result<Identity, SetupError>> {
        Box::pin(async {
            let _free = self.cli.lock().await;
            self.actor.identify().await
        })
    }

    fn run(&self, job: Job) -> BoxFuture<'_, RunOutput> {
        Box::pin(async {
            // A run costs nothing until it may send its prompt.
            job.observer.on_ready();
            if job.cancel.run_until_cancelled(job.start.wait()).await.is_some() {
                lock(&self.bill).runs.push(format!(
                    "{}{}",
                    job.case.name,
                    if job.plugins.is_empty() { "-" } else { "" }
                ));
            }
            self.actor.run(job).await
        })
    }
}

/// A judge whose vote turns on every byte that it is shown.
impl ModelClient for Billed {
    fn ask<'a>(&'a self, ask: &'a ModelRequest, _: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        assert!(!ask.text.contains(JUDGE_PANICS));
        lock(&self.bill).votes += 1;
        let seen = Digest::of(&(&ask.model, &ask.text)).short();
        let vote = if seen.as_str() < "8" { "PASS" } else { "FAIL" };
        Box::pin(async move {
            ModelReply {
                text: Ok(format!("{vote}\n{seen}")),
                usage: Usage { usd: 0.001, tokens: 10, ..Usage::default() },
                model: ask.model.clone(),
                allowance: None,
            }
        })
    }
}

/// How an engine is to be started: trusted, reusing, one run a cell, and $100.
pub struct Setup {
    pub settings: Settings,
    pub services: Services,
    pub policy: Policy,
    pub script: fn(&Job) -> Script,
}

pub struct Rig {
    pub session: Session,
    pub settings: Settings,
    pub notices: Vec<String>,
    agent: Arc<Billed>,
    runtime: Runtime,
}

impl Rig {
    pub fn open(lab: &Lab) -> Self {
        Self::with(lab, |_| {})
    }

    pub fn with(lab: &Lab, adjust: impl FnOnce(&mut Setup)) -> Self {
        let mut settings = Settings { trusted: true, reuse: true, runs: Some(1), ..Settings::default() };
        settings.selection.target = lab.path("plugin");
        let services = Actor(parrot).services(lab.path("data"), 100.0);
        let mut setup = Setup { settings, services, policy: Policy::EXPLORER, script: parrot };
        adjust(&mut setup);
        let Setup { settings, mut services, policy, script } = setup;
        let runtime = Runtime::new().unwrap();
        let billed = Arc::new(Billed { actor: Actor(script), bill: Mutex::default(), cli: Arc::default() });
        services.agent = billed.clone();
        services.model_client = billed.clone();
        let session = runtime.block_on(async { engine::start(services, settings.clone(), policy) }).unwrap();
        let mut rig = Self { session, settings, notices: Vec::new(), agent: billed, runtime };
        rig.rest();
        rig
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.runtime.block_on(work)
    }

    pub fn board(&self) -> &Board {
        &self.session.board
    }

    pub fn row(&self, case: &str) -> &Row {
        self.board().rows().find(|row| row.entry.name == case).unwrap()
    }

    pub fn cell(&self, case: &str) -> &Cell {
        self.row(case).scored(&Arm::WITH).unwrap()
    }

    pub fn send(&mut self, command: Command) -> &mut Self {
        self.session.client.send(command);
        self
    }

    pub fn watch(&mut self) -> &mut Self {
        self.runtime.block_on(async { skilldelta::watch::spawn(&self.session.client) });
        self
    }

    #[track_caller]
    fn next(&mut self) -> Event {
        let event = self.runtime.block_on(async { tokio::time::timeout(PATIENCE, self.session.events.recv()).await });
        let Ok(Some(event)) = event else { panic!("the engine fell silent: {:#?}", self.board().status) };
        self.session.board.apply(&event);
        if let Event::Notice(text) = &event {
            self.notices.push(text.clone());
        }
        event
    }

    #[track_caller]
    pub fn until(&mut self, holds: impl Fn(&Self) -> bool) -> &mut Self {
        while !holds(self) {
            self.next();
        }
        self
    }

    /// Waits until the engine has obeyed every command so far and told all that follows at once.
    pub fn sync(&mut self) -> &mut Self {
        // The first echo may come in the same round as the commands, and so before that round's status.
        for _ in 0..2 {
            self.send(Command::Notify("echo".into()));
            while !matches!(self.next(), Event::Notice(text) if text == "echo") {}
            self.notices.pop();
        }
        if self.board().status.is_loading {
            return self.until(|rig| !rig.board().status.is_loading).sync();
        }
        self
    }

    /// Waits until nothing is under way, or a question holds the batch up.
    #[track_caller]
    pub fn rest(&mut self) -> &mut Self {
        let graded = |cell: &Cell| cell.is_settled() && cell.stale.iter().all(|run| !run.grading);
        let idle =
            |board: &Board| board.status.progress.is_none() && board.rows().flat_map(|row| &row.cells).all(graded);
        self.sync().until(|rig| rig.board().question.is_some() || idle(rig.board())).sync()
    }

    /// Stops at the end of the next batch, where a command would write its report.
    #[track_caller]
    pub fn until_finished(&mut self) -> &mut Self {
        while !matches!(self.next(), Event::Finished(..)) {}
        self
    }

    #[track_caller]
    pub fn until_paid_for_a_run(&mut self) -> &mut Self {
        self.until(|rig| !lock(&rig.agent.bill).runs.is_empty())
    }

    /// What was paid for since the last call.
    pub fn bill(&self) -> Bill {
        std::mem::take(&mut lock(&self.agent.bill))
    }

    #[track_caller]
    pub fn run(&mut self) -> Bill {
        let bill = self.send(Command::Run(Batch::default())).rest().bill();
        // File times are coarse, and an edit within one tick of a hook's run would be put down to the hook.
        std::thread::sleep(Duration::from_millis(10));
        bill
    }

    #[track_caller]
    pub fn save(&mut self) -> Bill {
        self.send(Command::Reload).rest().bill()
    }

    #[track_caller]
    pub fn answer(&mut self, yes: bool) -> Bill {
        self.send(Command::Answer(yes)).rest().bill()
    }

    /// The plan, or the notice of why there is none.
    pub fn plan_restore(&mut self, revision: Digest) -> Result<Arc<RestorePlan>, String> {
        self.send(Command::PlanRestore(revision));
        loop {
            match self.next() {
                Event::RestorePlanned(_, plan) => return Ok(plan),
                Event::Notice(why) => return Err(why),
                _ => {}
            }
        }
    }

    pub fn start_experiment(&self, batch: Batch, cancel: &CancellationToken) -> JoinHandle<BatchResult> {
        let (client, cancel) = (self.session.client.clone(), cancel.clone());
        self.runtime.spawn(async move { client.run(batch, &cancel).await })
    }

    pub fn wait_for<T>(&self, task: JoinHandle<T>) -> T {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, task).await }).unwrap().unwrap()
    }

    pub fn experiment(&mut self, batch: Batch) -> BatchResult {
        let result = self.wait_for(self.start_experiment(batch, &CancellationToken::new()));
        self.rest();
        result
    }

    /// Until this is dropped, every load waits for the CLI.
    pub fn hold_identify(&self) -> impl Sized + use<> {
        self.agent.cli.clone().blocking_lock_owned()
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Settings)) -> &mut Self {
        change(&mut self.settings);
        self.send(Command::Configure(Box::new(self.settings.clone()))).rest()
    }

    pub fn stop_reason(&self) -> Option<&StopReason> {
        self.board().stop_reason.as_ref()
    }

    /// Per scored cell, each run's last message, score and verdicts.
    pub fn results(&self) -> BTreeMap<String, Vec<String>> {
        let describe = |run: &engine::Run| {
            let transcript = self.session.archive.transcript(run.record.id).unwrap();
            let reasons: Vec<_> =
                run.grades.iter().map(|grade| grade.verdict.as_ref().map(|each| &each.reason)).collect();
            format!("{:?} {:?} {reasons:?}", transcript.last_message(), run.score())
        };
        let cells = self.board().rows().flat_map(|row| self.board().arms().into_iter().map(move |arm| (row, arm)));
        let results = |(row, arm): (&Row, Arm)| {
            Some((format!("{} {arm}", row.entry.name), row.scored(&arm)?.runs().map(describe).collect()))
        };
        cells.filter_map(results).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.send(Command::Quit);
        while self.session.events.blocking_recv().is_some() {}
    }
}
