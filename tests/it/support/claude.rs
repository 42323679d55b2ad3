//! The one `claude` that a test may find: a known version, installed from npm.

use std::env::{self, consts};
use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

const PINNED_VERSION: &str = "2.1.358";
pub const OLDEST_VERSION: &str = "2.1.269";
const SYSTEM_FOLDERS: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The folder that holds the CLI, which is installed on first use.
pub fn folder() -> PathBuf {
    folder_of(&env::var("SKILLDELTA_TEST_CLI").unwrap_or_else(|_| PINNED_VERSION.to_owned()))
}

pub fn folder_of(version: &str) -> PathBuf {
    let system = if consts::OS == "macos" { "darwin" } else { consts::OS };
    let processor = if consts::ARCH == "aarch64" { "arm64" } else { "x64" };
    let package = format!("@anthropic-ai/claude-code-{system}-{processor}");
    let prefix = cached(&format!("claude-{version}"), |prefix| {
        let installed = Command::new("npm")
            .args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"])
            .arg(prefix)
            .arg(format!("{package}@{version}"))
            .output()
            .expect("this test installs Claude Code with npm, which is not on PATH");
        assert!(installed.status.success(), "npm failed: {}", String::from_utf8_lossy(&installed.stderr));
    });
    prefix.join("node_modules").join(package)
}

/// The system's programs, less any `claude` that is installed among them.
pub fn system_folders() -> impl Iterator<Item = PathBuf> {
    SYSTEM_FOLDERS.into_iter().map(PathBuf::from).map(|folder| {
        if !folder.join("claude").exists() {
            return folder;
        }
        let changed = fs::metadata(&folder).unwrap().modified().unwrap();
        let stamp = jiff::Timestamp::try_from(changed).unwrap().as_second();
        cached(&format!("links{}-{stamp}", folder.to_string_lossy().replace('/', "-")), |links| {
            for program in fs::read_dir(&folder).unwrap().flatten().filter(|entry| entry.file_name() != "claude") {
                symlink(program.path(), links.join(program.file_name())).unwrap();
            }
        })
    })
}

/// A folder in the user's cache that is filled once, whole or not at all, however many tests ask at the same time.
fn cached(name: &str, fill: impl FnOnce(&Path)) -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let cache = cache.join("skilldelta-tests");
    fs::create_dir_all(&cache).unwrap();
    let turn = File::create(cache.join(format!("{name}.lock"))).unwrap();
    turn.lock().unwrap();
    let folder = cache.join(name);
    if !folder.exists() {
        let draft = tempfile::tempdir_in(&cache).unwrap();
        fill(draft.path());
        fs::rename(draft.keep(), &folder).unwrap();
    }
    folder
}
