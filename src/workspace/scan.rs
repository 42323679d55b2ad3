//! Reads a folder into a tree, and decides what is copied, linked, private or left out.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::ignores::Ignores;
use super::names::{is_litter, original_of};
use super::scratch::Scratch;
use super::tree::{Item, Tree};
use crate::model::digest::Digest;
use crate::model::evidence::is_env_file;
use crate::os::blobs::MAX_BLOB_BYTES;
use crate::os::files;
use crate::os::git::Repository;
use crate::os::secrets::Secrets;

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 2 << 30;

/// A git-ignored folder with more entries or bytes than this is build output, and is linked.
const BULK_ENTRIES: usize = 1_000;
const BULK_BYTES: u64 = 64 << 20;

/// File times are coarse, so a file this fresh could change again without showing it.
const SETTLING: Duration = Duration::from_secs(2);

const LOCK_FILES: [&str; 9] = [
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "bun.lock",
    "bun.lockb",
    "uv.lock",
    "poetry.lock",
    "Pipfile.lock",
    "composer.lock",
];

fn is_package_folder(path: &Path) -> bool {
    path.ends_with("node_modules") || path.join("pyvenv.cfg").exists()
}

fn is_dependency_folder(path: &Path) -> bool {
    is_package_folder(path) || path.join("CACHEDIR.TAG").exists()
}

/// Size, times and inode: if these are unchanged, so are the contents.
type Stamp = (u64, [i64; 4], u64);

fn stamp(file: &Metadata) -> Stamp {
    (file.len(), [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()], file.ino())
}

/// Remembers what it has hashed, so that a save costs one `stat` for each file that did not change.
pub struct Scanner {
    pub scratch: Arc<Scratch>,
    secrets: Secrets,
    known: HashMap<PathBuf, (Stamp, Digest, bool)>,
}

impl Scanner {
    pub fn new(scratch: Arc<Scratch>) -> Self {
        Self { scratch, secrets: Secrets::of_this_process(), known: HashMap::new() }
    }

    /// Everything below the canonical `root` but what `skip` names. A link that leaves the repository is followed
    /// only to reach one of the `needed` files.
    pub fn scan(&mut self, root: &Path, skip: &dyn Fn(&Path) -> bool, needed: &[&Path]) -> io::Result<Tree> {
        let repository = Repository::around(root);
        let boundary = repository.as_ref().and_then(Repository::project).unwrap_or(root);
        let ignores = Ignores::above(root, repository.as_ref());
        let mut walk = Walk {
            scanner: self,
            root,
            boundary,
            skip,
            needed,
            ignores,
            open: Vec::new(),
            tree: Tree::default(),
            bytes: 0,
        };
        walk.folder(root, root.to_owned(), false)?;
        Ok(walk.tree)
    }

    pub fn put(&self, path: &str, bytes: &[u8], executable: bool) -> io::Result<Item> {
        let private = is_env_file(path) || self.secrets.occur_in(bytes);
        Ok(Item::File { digest: self.scratch.blobs.put(bytes)?, executable, private })
    }

    /// The file's hash, and whether it holds a secret.
    fn hash(&mut self, path: &Path, metadata: &Metadata) -> io::Result<(Digest, bool)> {
        if let Some(&(_, digest, secret)) = self.known.get(path).filter(|known| known.0 == stamp(metadata)) {
            // A cleaner of temporary files may have been by.
            if self.scratch.blobs.has(digest) {
                return Ok((digest, secret));
            }
        }
        let bytes = files::read(path, MAX_BLOB_BYTES)?;
        let (digest, secret) = (self.scratch.blobs.put(&bytes)?, self.secrets.occur_in(&bytes));
        let changed = SystemTime::UNIX_EPOCH + Duration::from_secs(metadata.ctime().unsigned_abs());
        if changed.elapsed().is_ok_and(|age| age > SETTLING) {
            self.known.insert(path.to_owned(), (stamp(metadata), digest, secret));
        }
        Ok((digest, secret))
    }
}

struct Walk<'a> {
    scanner: &'a mut Scanner,
    root: &'a Path,
    boundary: &'a Path,
    skip: &'a dyn Fn(&Path) -> bool,
    needed: &'a [&'a Path],
    ignores: Ignores,
    /// The real paths of the folders being read, to notice loops.
    open: Vec<PathBuf>,
    tree: Tree,
    bytes: u64,
}

impl Walk<'_> {
    fn folder(&mut self, path: &Path, real: PathBuf, private: bool) -> io::Result<()> {
        let mut entries = fs::read_dir(path)?.peekable();
        self.tree.lossy |= entries.peek().is_none();
        self.ignores.enter(path);
        self.open.push(real.clone());
        for entry in entries {
            let entry = entry?;
            let (path, name) = (entry.path(), entry.file_name());
            let real = if entry.file_type()?.is_symlink() { path.canonicalize().ok() } else { Some(real.join(&name)) };
            let Some(real) = real.filter(|_| !is_litter(&name.to_string_lossy())) else {
                self.tree.lossy = true;
                continue;
            };
            if (self.skip)(&path) || (self.skip)(&real) {
                continue;
            }
            if original_of(&name.to_string_lossy()).is_some_and(|original| path.with_file_name(original).is_file()) {
                self.tree.lossy = true;
                continue;
            }
            match self.entry(&path, real, private) {
                // Gone in the middle of a save, or as unreadable to a run as to us.
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
                    self.tree.lossy = true;
                }
                other => other?,
            }
        }
        self.open.pop();
        self.ignores.leave();
        Ok(())
    }

    fn entry(&mut self, path: &Path, real: PathBuf, private: bool) -> io::Result<()> {
        let metadata = fs::metadata(&real)?;
        let relative = path.strip_prefix(self.root).unwrap_or(path).to_string_lossy().into_owned();
        let needed = || self.needed.iter().any(|file| file.starts_with(path) || file.starts_with(&real));
        let outside = !real.starts_with(self.boundary);
        let ignored = self.ignores.cover(path, metadata.is_dir());
        let private = private || outside || ignored || is_env_file(&relative);
        let item = if self.open.iter().any(|open| open.starts_with(&real)) || !(metadata.is_dir() || metadata.is_file())
        {
            None
        } else if metadata.is_dir() && is_dependency_folder(path) && !needed() {
            Some(Item::Bulk { stamp: dependency_stamp(path, &metadata), folder: real })
        } else if outside && !self.open.iter().any(|open| real.starts_with(open)) && !needed() {
            Some(Item::Outside { stamp: deep_stamp(&real), target: real })
        } else if ignored && !needed() && is_bulky(&real) {
            Some(Item::Bulk { stamp: deep_stamp(&real), folder: real })
        } else if metadata.is_dir() {
            return self.folder(path, real, private);
        } else {
            self.admit(&metadata)?;
            let in_context = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.display()));
            let (digest, secret) = self.scanner.hash(&real, &metadata).map_err(in_context)?;
            if let Some(target) =
                real.strip_prefix(self.root).ok().filter(|_| real != path && !relative.ends_with(".md"))
            {
                self.tree.links.insert(relative.clone(), target.to_string_lossy().into_owned());
            }
            Some(Item::File { digest, executable: metadata.mode() & 0o100 != 0, private: private || secret })
        };
        self.tree.lossy |= !matches!(item, Some(Item::File { .. }));
        self.tree.items.extend(item.map(|item| (relative, item)));
        Ok(())
    }

    fn admit(&mut self, file: &Metadata) -> io::Result<()> {
        self.bytes += file.len();
        if self.tree.items.len() < MAX_FILES && self.bytes <= MAX_BYTES {
            return Ok(());
        }
        let (root, size) = (self.root.display(), files::size(MAX_BYTES));
        Err(io::Error::other(format!("{root} holds more than {MAX_FILES} files or {size}; git-ignore its bulk")))
    }
}

/// The lock file stands for the folder's contents. Without one, adding or removing a package changes its time.
fn dependency_stamp(folder: &Path, metadata: &Metadata) -> Digest {
    let locks = LOCK_FILES.iter().filter_map(|name| files::read(&folder.with_file_name(name), MAX_BLOB_BYTES).ok());
    let locks: Vec<Digest> = locks.map(Digest::of_bytes).collect();
    let packages = if locks.is_empty() { Digest::of(&stamp(metadata)) } else { Digest::of(&locks) };
    if is_package_folder(folder) { packages } else { Digest::of(&(packages, built_programs(folder))) }
}

/// Those that a build leaves near the top of its folder, such as `target/release/guard`.
fn built_programs(folder: &Path) -> Vec<Stamp> {
    let is_product = |entry: &walkdir::DirEntry| {
        !["deps", "build", "incremental", ".fingerprint"].iter().any(|name| entry.file_name() == *name)
    };
    let entries = WalkDir::new(folder).max_depth(3).sort_by_file_name().into_iter().filter_entry(is_product);
    let files = entries.filter_map(|entry| entry.ok()?.metadata().ok());
    files.filter(|file| file.is_file() && file.mode() & 0o100 != 0).map(|file| stamp(&file)).collect()
}

fn below(path: &Path) -> impl Iterator<Item = Metadata> {
    WalkDir::new(path).sort_by_file_name().into_iter().take(MAX_FILES).filter_map(|entry| entry.ok()?.metadata().ok())
}

pub(super) fn deep_stamp(path: &Path) -> Digest {
    Digest::of(&below(path).map(|entry| stamp(&entry)).collect::<Vec<_>>())
}

fn is_bulky(path: &Path) -> bool {
    let sizes: Vec<u64> = below(path).take(BULK_ENTRIES).map(|entry| entry.len()).collect();
    sizes.len() == BULK_ENTRIES || sizes.iter().sum::<u64>() > BULK_BYTES
}

/// The folders below `root` in which a save can matter.
pub fn folders(root: &Path, skip: impl Fn(&Path) -> bool) -> impl Iterator<Item = PathBuf> {
    let wanted = move |entry: &walkdir::DirEntry| {
        let dull = || is_litter(&entry.file_name().to_string_lossy()) || is_dependency_folder(entry.path());
        entry.depth() == 0 || (entry.file_type().is_dir() && !dull() && !skip(entry.path()))
    };
    WalkDir::new(root).into_iter().filter_entry(wanted).flatten().map(walkdir::DirEntry::into_path)
}

/// The files that belong in a release, as relative path, absolute path and executable bit.
pub fn shippable(root: &Path, eval_dirs: &[PathBuf]) -> io::Result<Vec<(String, PathBuf, bool)>> {
    let is_results = |path: &Path| path.ends_with("results") && eval_dirs.iter().any(|dir| path.starts_with(dir));
    let tree = Scanner::new(Arc::new(Scratch::create()?)).scan(root, &is_results, &[])?;
    let public = |(path, item): (String, Item)| Some((path.clone(), root.join(path), item.public()?.1));
    Ok(tree.items.into_iter().filter_map(public).collect())
}
