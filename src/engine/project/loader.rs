//! Reads the files on a thread of its own, so that nothing else, least of all a stop, waits for the disk or the CLI.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use tokio::runtime;
use tokio_util::sync::CancellationToken;

use super::{ChangeSet, Project};
use crate::agent::Agent;
use crate::engine::archive::Archive;
use crate::model::arm::Arm;
use crate::model::identity::SetupError;
use crate::model::settings::Settings;
use crate::model::suite::Suite;
use crate::workspace::Scanner;
use crate::{check, suite};

pub struct LoadRequest {
    pub settings: Settings,
    /// Arms to prepare besides those in the settings.
    pub more_arms: Vec<Arm>,
}

pub struct Load {
    /// `Err` if the target itself cannot be read.
    pub project: Result<Arc<Project>, String>,
    /// Since the last load that succeeded.
    pub changes: ChangeSet,
}

/// The engine's side. Loads are numbered from 1 and made one at a time, and requests made meanwhile become one.
pub struct Loader {
    requests: mpsc::Sender<LoadRequest>,
    thread: JoinHandle<()>,
    quit: CancellationToken,
    wanted: u64,
    started: u64,
    finished: u64,
}

/// The thread's side.
struct FileReader {
    runtime: runtime::Handle,
    agent: Arc<dyn Agent>,
    archive: Archive,
    scanner: Scanner,
    /// The store and all that commands write, which are no part of a plugin.
    ours: BTreeSet<PathBuf>,
    /// Already read, for the first load.
    first_suite: Option<Arc<Suite>>,
    previous: Arc<Project>,
    quit: CancellationToken,
}

impl Loader {
    pub fn start(
        first_suite: Arc<Suite>,
        agent: Arc<dyn Agent>,
        archive: Archive,
        scanner: Scanner,
        ours: BTreeSet<PathBuf>,
        deliver: impl Fn(Load) + Send + 'static,
    ) -> io::Result<Self> {
        let quit = CancellationToken::new();
        let mut reader = FileReader {
            runtime: runtime::Handle::current(),
            agent,
            archive,
            scanner,
            ours,
            first_suite: Some(first_suite),
            previous: Arc::default(),
            quit: quit.clone(),
        };
        let (requests, received) = mpsc::channel();
        let thread = thread::Builder::new().name("loader".into()).spawn(move || {
            for request in received {
                deliver(reader.load(request));
            }
        })?;
        Ok(Self { requests, thread, quit, wanted: 1, started: 0, finished: 0 })
    }

    /// The number of the first load that has yet to start.
    pub fn next(&self) -> u64 {
        self.started + 1
    }

    /// Asks for a load that starts after this moment, and returns its number.
    pub fn request(&mut self) -> u64 {
        self.wanted = self.next();
        self.wanted
    }

    pub fn wanted(&self) -> u64 {
        self.wanted
    }

    pub fn finished(&self) -> u64 {
        self.finished
    }

    pub fn is_idle(&self) -> bool {
        self.finished == self.wanted
    }

    pub fn start_if_wanted(&mut self, request: impl FnOnce() -> LoadRequest) {
        if self.started == self.finished && self.started < self.wanted {
            self.started += 1;
            // The thread ends only with a panic, which has been reported.
            let _ = self.requests.send(request());
        }
    }

    pub fn note_finished(&mut self) {
        self.finished += 1;
    }

    /// Waits for the load under way, whose snapshots lie in the scratch folder.
    pub fn shut_down(self) {
        self.quit.cancel();
        drop(self.requests);
        let _ = self.thread.join();
    }
}

impl FileReader {
    fn load(&mut self, LoadRequest { settings, more_arms }: LoadRequest) -> Load {
        let read_at = Timestamp::now();
        let is_first = self.first_suite.is_some();
        let suite = match self.first_suite.take().map_or_else(|| suite::load(&settings.selection).map(Arc::new), Ok) {
            Ok(suite) => suite,
            Err(error) => return Load { project: Err(error.to_string()), changes: ChangeSet::default() },
        };
        let (agent, quit) = (self.agent.clone(), self.quit.clone());
        let identifying = self.runtime.spawn(async move { quit.run_until_cancelled(agent.identify()).await });

        let findings = check::check(&suite, &check::CheckContext::new(&settings, self.archive.matcher.clone())).into();
        let project = Project { settings, suite, findings, read_at, ..Project::default() };
        let mut project =
            Project::capture(project, &more_arms, &mut self.scanner, &self.archive.store, &self.ours, &self.previous);
        project.identity = self
            .runtime
            .block_on(identifying)
            .unwrap_or_else(|error| Some(Err(SetupError::new(error.to_string(), "try again"))));

        // Other filters show other cases, which is no change to any file.
        let is_comparable = !is_first && project.settings.selection == self.previous.settings.selection;
        let changes = if is_comparable { ChangeSet::between(&self.previous, &project) } else { ChangeSet::default() };
        self.previous = Arc::new(project);
        Load { project: Ok(self.previous.clone()), changes }
    }
}
