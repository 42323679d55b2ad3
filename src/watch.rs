//! Tells the engine when files may have changed. What changed, if anything, follows from the hashes.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use notify::{Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher, WatcherKind};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use crate::engine::{Client, Command};
use crate::os::files;
use crate::os::git::Repository;
use crate::suite::GRADERS_DIR;
use crate::workspace::Watched;

/// A save is several events, and "save all" several saves. They count as one once it has been quiet for this long.
const QUIET: Duration = Duration::from_millis(60);

/// Enough after the usual save, of one Markdown file. If another file follows later, the runs that it outdates are
/// stopped while their CLI is still starting.
const QUIET_AFTER_ONE_FILE: Duration = Duration::from_millis(10);

/// Files that never stop changing, or a lock that git left behind, do not hold up a reload for longer.
const LONGEST_BURST: Duration = Duration::from_secs(10);

/// How often to reload where files cannot be watched.
const POLL: Duration = Duration::from_secs(1);

/// File systems that do not report what their host's programs write, such as WSL's `/mnt/c`.
const SILENT_FILE_SYSTEMS: [&str; 3] = ["9p", "drvfs", "vboxsf"];

/// Follows all that the engine's scans look at, until the engine ends.
pub fn spawn(client: &Client) {
    let client = client.clone();
    let mut scans = client.watched();
    tokio::spawn(async move {
        let engine_ended = async { while scans.changed().await.is_ok() {} };
        let follow_or_poll = async {
            if let Err(why) = follow(&client).await {
                poll(&client, &why).await;
            }
        };
        tokio::select! {
            () = follow_or_poll => {}
            () = engine_ended => {}
        }
    });
}

async fn follow(client: &Client) -> notify::Result<()> {
    let root = client.suite().root.clone();
    refuse_silent_file_system(&root)?;
    let (sender, mut changes) = unbounded_channel();
    let mut scans = client.watched();
    let mut watches = Watches::new(scans.clone(), sender)?;
    let mut was_saved = false;
    loop {
        let watched = scans.borrow_and_update().clone();
        let Ok(updated) = spawn_blocking(move || watches.update(&watched).map(|added| (watches, added))).await else {
            return Ok(());
        };
        let (updated, added) = updated?;
        watches = updated;
        // A new watch comes too late for a save made since the scan.
        if was_saved || added {
            client.send(Command::Reload);
        }
        was_saved = tokio::select! {
            Some(first) = changes.recv() => {
                let watched = scans.borrow().clone();
                wait_for_quiet(first, &mut changes, &watched, Repository::around(&root)).await;
                true
            }
            Ok(()) = scans.changed() => false,
        };
    }
}

/// The watched paths that one event names. It may name none, if events were lost.
type ChangedPaths = Vec<PathBuf>;

async fn wait_for_quiet(
    first: ChangedPaths,
    changes: &mut UnboundedReceiver<ChangedPaths>,
    watched: &Watched,
    repository: Option<Repository>,
) {
    let began = Instant::now();
    let mut changed = BTreeSet::from_iter(first);
    while began.elapsed() < LONGEST_BURST {
        if let Ok(Some(paths)) = timeout(quiet_after(&changed, watched), changes.recv()).await {
            changed.extend(paths);
        } else if !repository.as_ref().is_some_and(Repository::is_busy) {
            break;
        }
    }
}

/// How long to wait for more events after those about these paths.
fn quiet_after(changed: &BTreeSet<PathBuf>, watched: &Watched) -> Duration {
    // The rest of a "save all" would be taken for a run's own writing. One save also names at most a file and its
    // temporary copy.
    if watched.is_writable_by_runs || changed.len() > 2 {
        return QUIET;
    }
    let markdown: Vec<_> =
        changed.iter().filter(|path| path.extension().is_some_and(|ending| ending == "md")).collect();
    match markdown[..] {
        // A judge may be waiting, and would be paid before a later file could stop it.
        [file] if file.parent().is_some_and(|folder| folder.ends_with(GRADERS_DIR)) => QUIET,
        // A file that is missing or empty is still being saved.
        [file] if file.metadata().is_ok_and(|file| file.len() > 0) => QUIET_AFTER_ONE_FILE,
        _ => QUIET,
    }
}

async fn poll(client: &Client, why: &notify::Error) {
    client.send(Command::Notify(format!("cannot watch files ({why}), so they are checked every second")));
    loop {
        client.send(Command::Reload);
        sleep(POLL).await;
    }
}

/// Whether saves in `folder` can be watched for, or why they must be polled for.
pub fn check(folder: &Path) -> notify::Result<()> {
    refuse_silent_file_system(folder)?;
    notify::recommended_watcher(|_| {})?.watch(folder, RecursiveMode::NonRecursive)
}

fn refuse_silent_file_system(folder: &Path) -> notify::Result<()> {
    let mounts = files::read(Path::new("/proc/mounts"), 16 << 20).unwrap_or_default();
    match silent_among(&String::from_utf8_lossy(&mounts), folder) {
        Some(kind) => Err(notify::Error::generic(&format!("a {kind} drive reports no saves"))),
        None => Ok(()),
    }
}

fn silent_among(mounts: &str, folder: &Path) -> Option<&'static str> {
    let mounts = mounts.lines().filter_map(|line| {
        let mut fields = line.split(' ').skip(1);
        Some((fields.next()?.replace(r"\040", " "), fields.next()?))
    });
    let (_, kind) = mounts.filter(|(point, _)| folder.starts_with(point)).max_by_key(|(point, _)| point.len())?;
    SILENT_FILE_SYSTEMS.into_iter().find(|silent| *silent == kind)
}

/// An inode and a time of birth. A folder that was deleted and restored has another, and needs a new watch.
type FolderIdentity = (u64, Option<SystemTime>);

struct Watches {
    watcher: RecommendedWatcher,
    active: BTreeMap<PathBuf, (RecursiveMode, FolderIdentity)>,
}

impl Watches {
    fn new(scans: watch::Receiver<Arc<Watched>>, changes: UnboundedSender<ChangedPaths>) -> notify::Result<Self> {
        let heard = move |event| {
            if let Some(paths) = changed_paths(event, &scans.borrow()) {
                let _ = changes.send(paths);
            }
        };
        let watcher = RecommendedWatcher::new(heard, Config::default().with_event_kinds(EventKindMask::CORE))?;
        Ok(Self { watcher, active: BTreeMap::new() })
    }

    /// Returns whether any watch is new.
    fn update(&mut self, watched: &Watched) -> notify::Result<bool> {
        let mut wanted = BTreeMap::new();
        for (folder, mode) in folders_to_watch(watched, RecommendedWatcher::kind()) {
            if let Ok(metadata) = folder.metadata() {
                wanted.insert(folder, (mode, (metadata.ino(), metadata.created().ok())));
            }
        }
        for (folder, _) in self.active.extract_if(.., |folder, watch| wanted.get(folder) != Some(watch)) {
            // The watch of a deleted folder went with it.
            let _ = self.watcher.unwatch(&folder);
        }
        let mut added = false;
        for (folder, watch) in wanted {
            if self.active.contains_key(&folder) {
                continue;
            }
            match self.watcher.watch(&folder, watch.0) {
                Ok(()) => {
                    self.active.insert(folder, watch);
                    added = true;
                }
                Err(error) if matches!(error.kind, notify::ErrorKind::MaxFilesWatch) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(added)
    }
}

/// Linux pays for each folder below a recursive watch, `node_modules` included, so there each is watched by itself.
/// macOS pays in descriptors for each watch, and nothing for what is below it.
fn folders_to_watch(watched: &Watched, kind: WatcherKind) -> BTreeMap<PathBuf, RecursiveMode> {
    let mode = if kind == WatcherKind::Fsevent { RecursiveMode::Recursive } else { RecursiveMode::NonRecursive };
    let for_folders = watched.folders.iter().map(|folder| (folder.as_path(), mode));
    let nearest_folders = watched.paths.iter().filter_map(|path| path.ancestors().find(|folder| folder.is_dir()));
    let mut watches = BTreeMap::new();
    for (folder, mode) in for_folders.chain(nearest_folders.map(|folder| (folder, RecursiveMode::NonRecursive))) {
        if !folder.ancestors().any(|above| watches.get(above) == Some(&RecursiveMode::Recursive)) {
            watches.insert(folder.to_owned(), mode);
        }
    }
    watches
}

/// `None` for an event that cannot matter.
fn changed_paths(event: notify::Result<notify::Event>, watched: &Watched) -> Option<ChangedPaths> {
    let mut event = match event {
        Ok(event) if !event.need_rescan() => event,
        _ => return Some(ChangedPaths::new()),
    };
    let is_read = matches!(event.kind, EventKind::Access(_));
    event.paths.retain(|path| watched.covers(path));
    if is_read || event.paths.is_empty() { None } else { Some(event.paths) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_finished_save_of_one_file_gets_the_short_wait() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("graders")).unwrap();
        for name in ["SKILL.md", "prompt.md", "graders/kind.md", "moved.md.bak"] {
            std::fs::write(folder.path().join(name), "Text.").unwrap();
        }
        std::fs::write(folder.path().join("emptied.md"), "").unwrap();
        for (why, changed, is_writable_by_runs, quiet) in [
            ("written in place", &["SKILL.md"][..], false, QUIET_AFTER_ONE_FILE),
            ("renamed into place", &["SKILL.md.tmp", "SKILL.md"], false, QUIET_AFTER_ONE_FILE),
            ("the plugin has hooks", &["SKILL.md"], true, QUIET),
            ("a grader", &["graders/kind.md"], false, QUIET),
            ("emptied, and yet to be written", &["emptied.md"], false, QUIET),
            ("moved away, and yet to be written", &["moved.md", "moved.md.bak"], false, QUIET),
            ("save all", &["SKILL.md", "prompt.md"], false, QUIET),
            ("many files", &["SKILL.md", "a.py", "b.py"], false, QUIET),
            ("events were lost", &[], false, QUIET),
        ] {
            let changed = changed.iter().map(|name| folder.path().join(name)).collect();
            assert_eq!(quiet_after(&changed, &Watched { is_writable_by_runs, ..Watched::default() }), quiet, "{why}");
        }
    }

    #[test]
    fn macos_needs_one_watch_for_a_suite_of_any_size() {
        let cases = (0..300).map(|case| PathBuf::from(format!("/plugin/evals/{case}/graders")));
        let watched = Watched { folders: cases.chain(["/plugin".into()]).collect(), ..Watched::default() };
        assert_eq!(
            Vec::from_iter(folders_to_watch(&watched, WatcherKind::Fsevent)),
            [("/plugin".into(), RecursiveMode::Recursive)]
        );
        assert_eq!(folders_to_watch(&watched, WatcherKind::Inotify).len(), 301);
    }

    #[test]
    fn a_windows_drive_under_wsl_is_polled() {
        let mounts = "/dev/sdc / ext4 rw 0 0\nC:\\134 /mnt/c 9p rw,aname=drvfs 0 0\n\
                      D: /mnt/my\\040disk drvfs rw 0 0\nnone /mnt/c/fast tmpfs rw 0 0\n";
        for (folder, kind) in [
            ("/mnt/c/Users/me/plugin", Some("9p")),
            ("/mnt/my disk/plugin", Some("drvfs")),
            ("/mnt/c/fast/plugin", None),
            ("/mnt/cd/plugin", None),
        ] {
            assert_eq!(silent_among(mounts, Path::new(folder)), kind, "{folder}");
        }
    }
}
