//! Makes a project from the files as they are now. Every call blocks.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use tokio::runtime;
use tokio_util::sync::CancellationToken;

use super::{ChangeSet, Load, LoadRequest, Project};
use crate::agent::Agent;
use crate::engine::archive::Archive;
use crate::model::identity::SetupError;
use crate::model::suite::Suite;
use crate::workspace::Scanner;
use crate::{check, suite};

pub struct ProjectReader {
    runtime: runtime::Handle,
    agent: Arc<dyn Agent>,
    archive: Archive,
    scanner: Scanner,
    /// The store and all that commands write, which are no part of a plugin.
    ours: BTreeSet<PathBuf>,
    /// Already read, for the first load.
    first_suite: Option<Arc<Suite>>,
    previous: Arc<Project>,
}

impl ProjectReader {
    /// Call it inside a tokio runtime.
    pub fn new(
        first_suite: Arc<Suite>,
        agent: Arc<dyn Agent>,
        archive: Archive,
        scanner: Scanner,
        ours: BTreeSet<PathBuf>,
    ) -> Self {
        let runtime = runtime::Handle::current();
        Self { runtime, agent, archive, scanner, ours, first_suite: Some(first_suite), previous: Arc::default() }
    }

    pub fn load(&mut self, request: &LoadRequest, quit: &CancellationToken) -> Load {
        let mut load = self.read(request, quit);
        // Half a save would start runs that the next load stops again.
        if load.changes.overlaps_load() {
            load = self.read(request, quit);
        }
        if let Ok(project) = &load.project {
            self.previous = project.clone();
        }
        load
    }

    fn read(&mut self, request: &LoadRequest, quit: &CancellationToken) -> Load {
        let read_at = Timestamp::now();
        let settings = request.settings.clone();
        let suite = match self.first_suite.take() {
            Some(suite) => suite,
            None => match suite::load(&settings.selection) {
                Ok(suite) => Arc::new(suite),
                Err(error) => return Load::failed(error.to_string()),
            },
        };
        let agent = self.agent.clone();
        let quit = quit.clone();
        let identifying = self.runtime.spawn(async move { quit.run_until_cancelled(agent.identify()).await });

        let findings = check::check(&suite, &check::CheckContext::new(&settings, self.archive.matcher.clone())).into();
        let project = Project { settings, suite, findings, read_at, ..Project::default() };
        let store = &self.archive.store;
        let previous = &self.previous;
        let mut project = Project::capture(project, &request.more_arms, &mut self.scanner, store, &self.ours, previous);
        project.identity = self
            .runtime
            .block_on(identifying)
            .unwrap_or_else(|error| Some(Err(SetupError::new(error.to_string(), "try again"))));

        // Other filters show other cases, which is no change to any file.
        let is_comparable = !previous.is_unread() && project.settings.selection == previous.settings.selection;
        let changes = if is_comparable { ChangeSet::between(previous, &project) } else { ChangeSet::default() };
        Load { project: Ok(Arc::new(project)), changes }
    }
}
