//! Tells the engine when files may have changed. What changed, if anything, follows from the hashes.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::engine::{Command, Handle};
use crate::model::suite::Suite;
use crate::os::git::Repository;
use crate::workspace;

/// A save is several events, and "save all" several saves. They count as one once it has been quiet for this long.
const QUIET: Duration = Duration::from_millis(60);

/// Files that never stop changing, or a lock that git left behind, do not hold up a reload for longer.
const LONGEST_BURST: Duration = Duration::from_secs(10);

/// How often to reload if the system has no watches to give.
const POLL: Duration = Duration::from_secs(1);

/// Follows the suite's folders until the engine ends.
pub fn spawn(handle: &Handle) {
    let (handle, mut suites) = (handle.clone(), handle.suite());
    let follow = async move {
        let stirred = Arc::new(Notify::new());
        let mut folders = Folders::new(stirred.clone());
        // The first reload covers a save between loading and watching.
        loop {
            let suite = handle.suite().borrow().clone();
            let repository = Repository::around(&suite.root);
            let Ok(updated) = spawn_blocking(move || folders.and_then(|folders| folders.follow(&suite))).await else {
                return;
            };
            match updated {
                Ok(updated) => folders = Ok(updated),
                Err(error) => return poll(&handle, &error).await,
            }
            handle.send(Command::Reload);
            stirred.notified().await;
            let began = Instant::now();
            while (timeout(QUIET, stirred.notified()).await.is_ok()
                || repository.as_ref().is_some_and(Repository::is_busy))
                && began.elapsed() < LONGEST_BURST
            {}
        }
    };
    tokio::spawn(async move {
        tokio::select! {
            () = follow => {}
            () = async { while suites.changed().await.is_ok() {} } => {}
        }
    });
}

async fn poll(handle: &Handle, error: &notify::Error) {
    handle.send(Command::Notify(format!("cannot watch files ({error}), so they are checked every second")));
    loop {
        handle.send(Command::Reload);
        sleep(POLL).await;
    }
}

/// Each folder is watched by itself, so that `node_modules` and its like cost no watches.
struct Folders {
    watcher: RecommendedWatcher,
    /// Each with its inode: a folder that was deleted and restored needs a new watch.
    watched: BTreeSet<(PathBuf, u64)>,
}

impl Folders {
    fn new(stirred: Arc<Notify>) -> notify::Result<Self> {
        let heard = move |event: notify::Result<notify::Event>| {
            if event.is_err() || event.is_ok_and(|event| matters(&event)) {
                stirred.notify_one();
            }
        };
        let watcher = RecommendedWatcher::new(heard, Config::default().with_event_kinds(EventKindMask::CORE))?;
        Ok(Self { watcher, watched: BTreeSet::new() })
    }

    fn follow(mut self, suite: &Suite) -> notify::Result<Self> {
        let is_results =
            |path: &Path| path == suite.eval_dir.join("results") || path.join("skilldelta-format").exists();
        let components = suite.plugins.iter().flat_map(|plugin| &plugin.components);
        let linked = components.filter_map(|each| Some(each.place.file.canonicalize().ok()?.parent()?.to_owned()));
        let mut roots: BTreeSet<PathBuf> = suite.eval_dirs.iter().cloned().chain(linked).collect();
        roots.retain(|root| !root.starts_with(&suite.root));
        let mut folders: Vec<PathBuf> =
            roots.iter().chain([&suite.root]).flat_map(|root| workspace::folders(root, is_results)).collect();
        if let Some(Repository { git_dir, .. }) = Repository::around(&suite.root) {
            folders.extend([git_dir.join("logs"), git_dir]);
        }
        // The plugin's folder itself may be swapped, or be gone for a moment.
        folders.extend(suite.root.ancestors().find(|folder| folder.exists()).map(Path::to_owned));

        let known = std::mem::take(&mut self.watched);
        for folder in folders {
            let Ok(identity) = folder.metadata().map(|folder| identity(&folder)) else { continue };
            let entry = (folder, identity);
            match if known.contains(&entry) {
                Ok(())
            } else {
                self.watcher.watch(&entry.0, RecursiveMode::NonRecursive)
            } {
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => return Err(error),
                Err(_) => {}
                Ok(()) => drop(self.watched.insert(entry)),
            }
        }
        Ok(self)
    }
}

/// An inode is soon used again, so the time of birth goes with it.
fn identity(folder: &std::fs::Metadata) -> u64 {
    let born =
        folder.created().ok().and_then(|born| born.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default();
    std::os::unix::fs::MetadataExt::ino(folder) ^ born.as_nanos() as u64
}

fn matters(event: &notify::Event) -> bool {
    let matters = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.components().any(|part| part.as_os_str() == ".git") {
            name == "HEAD"
        } else {
            !workspace::is_litter(&name)
        }
    };
    event.need_rescan() || (!matches!(event.kind, EventKind::Access(_)) && event.paths.iter().any(matters))
}
