//! A plugin's git repository, which may not be trusted yet. Its config can name programs, so HEAD is read from the
//! files, and a ref only with plumbing that runs no hook, filter, monitor or fetch.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use super::{dirs, files};
use crate::model::digest::Digest;

const INDEX_TO_HEAD: Duration = Duration::from_secs(1);

/// What git writes in its own folder when it brings in changes without moving HEAD.
const OPERATION_FILES: [&str; 6] =
    ["ORIG_HEAD", "MERGE_HEAD", "AUTO_MERGE", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG"];

#[derive(Clone, Debug)]
pub struct Repository {
    pub work_tree: PathBuf,
    /// This work tree's own folder, which holds HEAD.
    pub git_dir: PathBuf,
    /// The folder that linked work trees share, which holds the branches.
    pub common_dir: PathBuf,
}

/// Where git stood at one moment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GitState {
    /// Differs after a checkout, commit, pull, merge, cherry-pick, stash or `git add`, but not after an edit.
    pub digest: Digest,
    pub index_written: Option<SystemTime>,
    /// The commit that is checked out.
    pub commit: Option<String>,
    pub has_conflicts: bool,
    staged: Digest,
}

impl Repository {
    pub fn around(folder: &Path) -> Option<Self> {
        let work_tree = folder.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        let pointer = read(&work_tree.join(".git"));
        let git_dir =
            work_tree.join(pointer.as_deref().and_then(|text| text.strip_prefix("gitdir: ")).unwrap_or(".git"));
        let common_dir = read(&git_dir.join("commondir")).map_or_else(|| git_dir.clone(), |path| git_dir.join(path));
        Some(Self { work_tree, git_dir, common_dir })
    }

    /// The work tree, unless it is the user's home folder, which holds far more than a project.
    pub fn project(&self) -> Option<&Path> {
        Some(self.work_tree.as_path()).filter(|tree| dirs::home().is_ok_and(|home| !home.starts_with(tree)))
    }

    /// Changes whenever HEAD moves: by a checkout, commit, reset or pull.
    pub fn head(&self) -> Option<String> {
        let head = read(&self.git_dir.join("HEAD"))?;
        let Some(branch) = head.strip_prefix("ref: ").filter(|name| !name.contains("..")) else { return Some(head) };
        let packed = || {
            let refs = read(&self.common_dir.join("packed-refs"))?;
            refs.lines().find_map(|line| Some(line.strip_suffix(branch)?.strip_suffix(' ')?.to_owned()))
        };
        let in_reftable = || read(&self.common_dir.join("reftable/tables.list"));
        let commit = read(&self.common_dir.join(branch)).or_else(packed).or_else(in_reftable);
        Some(format!("{branch} {}", commit.unwrap_or_default()))
    }

    /// A checkout or the like may be under way. It writes the files, then the index, and moves HEAD last.
    pub fn is_busy(&self) -> bool {
        let index_age = self.index_written().and_then(|time| time.elapsed().ok());
        self.is_locked() || index_age.is_some_and(|age| age < INDEX_TO_HEAD)
    }

    fn is_locked(&self) -> bool {
        self.git_dir.join("index.lock").exists()
    }

    fn index_written(&self) -> Option<SystemTime> {
        self.git_dir.join("index").metadata().ok()?.modified().ok()
    }

    /// Reads where git stands. What is staged is taken from `earlier` while the index has not been written since.
    pub fn state(&self, earlier: Option<&GitState>) -> GitState {
        let index_written = self.index_written();
        let (staged, has_conflicts) = match earlier {
            Some(earlier) if earlier.index_written == index_written => (earlier.staged, earlier.has_conflicts),
            _ => {
                // The index's own bytes would not do: each `git status` may rewrite them.
                let entries = self.listing(&["ls-files", "--stage", "-z"]);
                let is_unmerged =
                    |entry: &str| entry.split_once('\t').is_some_and(|(fields, _)| !fields.ends_with(" 0"));
                (Digest::of_bytes(&entries), entries.split('\0').any(is_unmerged))
            }
        };
        let head = self.head();
        let operations = OPERATION_FILES.map(|name| read(&self.git_dir.join(name)));
        let stash = read(&self.common_dir.join("logs/refs/stash"));
        let digest = Digest::of(&(&head, staged, operations, stash, self.is_locked()));
        let commit = head.as_deref().and_then(|head| head.rsplit(' ').next());
        let commit = commit.filter(|id| !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit()));
        GitState { digest, index_written, commit: commit.map(str::to_owned), has_conflicts, staged }
    }

    /// Whether git may have written files since `state` was read. It starts no program.
    pub fn has_moved_since(&self, state: &GitState) -> bool {
        self.is_locked() || self.index_written() != state.index_written
    }

    /// Empty if git cannot say.
    fn listing(&self, arguments: &[&str]) -> String {
        String::from_utf8_lossy(&git(&self.work_tree, arguments, b"").unwrap_or_default()).into_owned()
    }

    /// Whether git's objects hold the present contents of one of these files. What git checks out is always there,
    /// and what someone has just typed is not. If git works here but cannot say, the answer is yes.
    pub fn holds_contents_of_any(&self, files: &[PathBuf]) -> bool {
        let present = files.iter().filter(|file| file.is_file());
        let paths: String = present.map(|file| format!("{}\n", file.display())).collect();
        if paths.is_empty() {
            return false;
        }
        let objects = git(&self.work_tree, &["hash-object", "--no-filters", "--stdin-paths"], paths.as_bytes());
        let kinds = objects.and_then(|ids| git(&self.work_tree, &["cat-file", "--batch-check=%(objecttype)"], &ids));
        match kinds {
            Ok(kinds) => String::from_utf8_lossy(&kinds).lines().any(|kind| kind == "blob"),
            Err(_) => git(&self.work_tree, &["rev-parse", "--git-dir"], b"").is_ok(),
        }
    }
}

fn read(path: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&files::read(path, 64 << 20).ok()?).trim().to_owned())
}

/// One path of a commit, relative to the folder that was asked for.
pub struct Tracked {
    pub path: String,
    pub executable: bool,
    /// `None` for a link or a submodule.
    pub contents: Option<Vec<u8>>,
}

pub fn commit_of(folder: &Path, name: &str) -> io::Result<String> {
    let found = git(folder, &["rev-parse", "--verify", "--end-of-options", &format!("{name}^{{commit}}")], b"")?;
    Ok(String::from_utf8_lossy(&found).trim().to_owned())
}

/// Where `commit` and a branch parted.
pub fn merge_base(folder: &Path, commit: &str, branch: &str) -> io::Result<String> {
    let found = git(folder, &["merge-base", "--end-of-options", commit, branch], b"")?;
    Ok(String::from_utf8_lossy(&found).trim().to_owned())
}

/// Whether a file is untracked and covered by an ignore rule.
pub fn ignores(folder: &Path, file: &Path) -> bool {
    git(folder, &["check-ignore", "--quiet", "--", &file.to_string_lossy()], b"").is_ok()
}

/// The wanted files below `folder` as they are in `commit`.
pub fn files_at(folder: &Path, commit: &str, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<Tracked>> {
    let listing = git(folder, &["ls-tree", "-r", "-z", commit], b"")?;
    let listing = String::from_utf8_lossy(&listing);
    let entries = listing.split('\0').filter_map(|entry| {
        let (fields, path) = entry.split_once('\t').filter(|(_, path)| wanted(path))?;
        Some((fields.split(' ').next()?, fields.rsplit(' ').next()?, path))
    });
    let is_file = |mode: &str| mode.starts_with("100");
    let objects: String = entries.clone().filter(|entry| is_file(entry.0)).flat_map(|entry| [entry.1, "\n"]).collect();
    let batch = git(folder, &["cat-file", "--batch=%(objectsize)"], objects.as_bytes())?;
    let mut rest = batch.as_slice();
    let mut next_object = || {
        let (size, after) = rest.split_at(rest.iter().position(|&byte| byte == b'\n')?);
        let (contents, after) = after[1..].split_at_checked(str::from_utf8(size).ok()?.parse().ok()?)?;
        rest = after.get(1..)?;
        Some(contents.to_vec())
    };
    let tracked = |(mode, _, path): (&str, &str, &str)| {
        let missing = || io::Error::other(format!("the clone lacks {path}; fetch the ref in full"));
        let contents = is_file(mode).then(|| next_object().ok_or_else(missing)).transpose()?;
        Ok(Tracked { path: path.to_owned(), executable: mode == "100755", contents })
    };
    entries.map(tracked).collect()
}

fn git(folder: &Path, arguments: &[&str], input: &[u8]) -> io::Result<Vec<u8>> {
    let mut child = Command::new("git")
        .args(["-c", "core.fsmonitor=false", "-C"])
        .arg(folder)
        .args(arguments)
        .envs([("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let mut stdin = child.stdin.take().ok_or(io::ErrorKind::BrokenPipe)?;
    let output = std::thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input));
        child.wait_with_output()
    })?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(io::Error::other(String::from_utf8_lossy(&output.stderr).trim().to_owned()))
    }
}
