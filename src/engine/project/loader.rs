//! Loads projects on a thread of its own, so that nothing else, least of all a stop, waits for the disk or the CLI.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio_util::sync::CancellationToken;

use super::{ChangeSet, Project};
use crate::model::arm::Arm;
use crate::model::settings::Settings;

#[derive(Default)]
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

/// Loads are numbered from 1 and made one at a time, and requests made meanwhile become one.
pub struct Loader {
    requests: mpsc::Sender<LoadRequest>,
    thread: JoinHandle<()>,
    quit: CancellationToken,
    wanted: u64,
    started: u64,
    finished: u64,
    /// Why the latest load failed.
    fault: Option<String>,
}

impl Load {
    pub(super) fn failed(why: String) -> Self {
        Self { project: Err(why), changes: ChangeSet::default() }
    }
}

impl Loader {
    /// `load` is also given a token that is cancelled when the engine quits.
    pub fn start(
        mut load: impl FnMut(&LoadRequest, &CancellationToken) -> Load + Send + 'static,
        deliver: impl Fn(Load) + Send + 'static,
    ) -> io::Result<Self> {
        let quit = CancellationToken::new();
        let is_quitting = quit.clone();
        let (requests, received) = mpsc::channel();
        let thread = thread::Builder::new().name("loader".into()).spawn(move || {
            for request in received {
                // Batches wait for their load, so even one that panics must end.
                let outcome = panic::catch_unwind(AssertUnwindSafe(|| load(&request, &is_quitting)));
                deliver(outcome.unwrap_or_else(|_| Load::failed("a fault in skilldelta ended the load".to_owned())));
            }
        })?;
        Ok(Self { requests, thread, quit, wanted: 1, started: 0, finished: 0, fault: None })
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

    /// As `request`, for a batch: the user may be faster than the watcher. The first load is new enough for a batch
    /// that comes with it, unless that needs more arms.
    pub fn request_for_batch(&mut self, needs_more_arms: bool) -> u64 {
        if self.finished == 0 && !needs_more_arms { self.wanted } else { self.request() }
    }

    /// The number of the last load that was asked for.
    pub fn wanted(&self) -> u64 {
        self.wanted
    }

    pub fn finished(&self) -> u64 {
        self.finished
    }

    pub fn is_idle(&self) -> bool {
        self.finished == self.wanted
    }

    /// Why the target cannot be loaded now.
    pub fn fault(&self) -> Option<&String> {
        self.fault.as_ref()
    }

    pub fn start_if_wanted(&mut self, request: impl FnOnce() -> LoadRequest) {
        if self.started == self.finished && self.started < self.wanted {
            self.started += 1;
            // The thread lasts as long as this sender.
            let _ = self.requests.send(request());
        }
    }

    pub fn note_finished(&mut self, load: &Load) {
        self.finished += 1;
        self.fault = load.project.as_ref().err().cloned();
    }

    /// Waits for the load under way, whose snapshots lie in the scratch folder.
    pub fn shut_down(self) {
        self.quit.cancel();
        drop(self.requests);
        let _ = self.thread.join();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_load_that_panics_is_a_fault_and_the_next_one_is_made() {
        let mut has_panicked = false;
        let panics_once = move |_: &LoadRequest, _: &CancellationToken| {
            assert!(std::mem::replace(&mut has_panicked, true), "the first load panics");
            Load { project: Ok(Arc::default()), changes: ChangeSet::default() }
        };
        let (sender, loads) = mpsc::channel();
        let mut loader = Loader::start(panics_once, move |load| sender.send(load).unwrap()).unwrap();
        for has_fault in [true, false] {
            loader.request();
            loader.start_if_wanted(LoadRequest::default);
            loader.note_finished(&loads.recv().unwrap());
            assert_eq!((loader.is_idle(), loader.fault().is_some()), (true, has_fault));
        }
    }
}
