//! One test's files, home and environment.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::{Value, json};
use tempfile::TempDir;
use walkdir::WalkDir;

use super::{Invocation, Model, claude};

/// The key that commands find in `ANTHROPIC_API_KEY`.
pub const API_KEY: &str = "sk-ant-dummy-key-for-tests";

/// Those of the made-up subscription in `Lab::log_in`.
pub const TOKEN: &str = "sk-ant-oat01-dummy-token-for-tests";
pub const EMAIL: &str = "author@example.invalid";

/// A path in this checkout.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A scratch folder in which commands start, with `home/`, `tmp/` and `bin/` inside it, and a model of its own.
/// Commands inherit nothing from the environment of the tests. Every path given to a lab is relative to its folder.
pub struct Lab {
    pub model: Model,
    root: PathBuf,
    environment: BTreeMap<String, OsString>,
    _scratch: TempDir,
}

impl Lab {
    /// A machine on which no `claude` is installed.
    #[expect(clippy::new_without_default, reason = "it starts a server")]
    pub fn new() -> Self {
        Self::with_programs(None)
    }

    /// A machine with the real CLI. Mark the test `#[ignore = "drives the real CLI"]`.
    pub fn with_claude() -> Self {
        Self::with_programs(Some(claude::folder()))
    }

    /// Like `with_claude`, with the oldest version that is supported.
    pub fn with_oldest_claude() -> Self {
        Self::with_programs(Some(claude::folder_of(claude::OLDEST_VERSION)))
    }

    /// Two machines with the real CLI: one has the key, and one a subscription.
    pub fn with_each_login() -> [Self; 2] {
        let mut subscriber = Self::with_claude();
        subscriber.log_in();
        [Self::with_claude(), subscriber]
    }

    fn with_programs(programs: Option<PathBuf>) -> Self {
        // skilldelta would pass over a temporary folder as long as that of macOS.
        let scratch = TempDir::with_prefix_in("lab-", "/tmp").unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [home, tmp, bin] = ["home", "tmp", "bin"].map(|name| root.join(name));
        for folder in [&home, &tmp, &bin] {
            fs::create_dir(folder).unwrap();
        }
        let path = env::join_paths([bin].into_iter().chain(programs).chain(claude::system_folders())).unwrap();
        let model = Model::start();
        let url = model.url();
        let mut lab = Self { model, root, environment: BTreeMap::new(), _scratch: scratch };
        lab.set_env("PATH", path).set_env("HOME", home).set_env("TMPDIR", tmp);
        lab.set_env("LANG", "C.UTF-8").set_env("TERM", "xterm-256color");
        lab.set_env("ANTHROPIC_API_KEY", API_KEY).set_env("ANTHROPIC_BASE_URL", &url);
        lab.set_env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        // The model refuses to be a proxy, so a request for any other host ends there.
        lab.set_env("HTTPS_PROXY", &url).set_env("NO_PROXY", "127.0.0.1");
        lab
    }

    pub fn set_env(&mut self, name: &str, value: impl AsRef<OsStr>) -> &mut Self {
        self.environment.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn remove_env(&mut self, name: &str) -> &mut Self {
        self.environment.remove(name);
        self
    }

    /// Swaps the key for a stored login.
    pub fn log_in(&mut self) -> &mut Self {
        let scopes = ["user:inference", "user:profile"];
        let login = json!({"accessToken": TOKEN, "expiresAt": 4e12, "scopes": scopes, "subscriptionType": "max"});
        self.write("home/.claude/.credentials.json", json!({"claudeAiOauth": login}).to_string());
        self.write("home/.claude.json", json!({"oauthAccount": {"emailAddress": EMAIL}}).to_string());
        self.remove_env("ANTHROPIC_API_KEY")
    }

    /// The command line of each process that works in a folder of this lab.
    pub fn processes(&self) -> Vec<String> {
        let all = fs::read_dir("/proc").expect("this test needs Linux").flatten().map(|entry| entry.path());
        let ours = all.filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&self.root)));
        ours.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok()).collect()
    }

    /// No scratch folder, and where that can be seen, no process.
    #[track_caller]
    pub fn assert_nothing_left(&self) {
        let scratch: Vec<_> = fs::read_dir(self.path("tmp")).unwrap().collect();
        let processes = if cfg!(target_os = "linux") { self.processes() } else { Vec::new() };
        assert!(scratch.is_empty() && processes.is_empty(), "left: {scratch:?} {processes:?}");
    }

    /// All that commands get, for a test that calls the library instead.
    pub fn environment(&self) -> &BTreeMap<String, OsString> {
        &self.environment
    }

    /// Our binary, with `arguments` split as a shell would.
    pub fn skilldelta(&self, arguments: &str) -> Invocation {
        self.command(env!("CARGO_BIN_EXE_skilldelta"), arguments)
    }

    /// The real CLI: `lab.claude("plugin eval plugin")` is the reference.
    pub fn claude(&self, arguments: &str) -> Invocation {
        self.command("claude", arguments)
    }

    pub fn command(&self, program: &str, arguments: &str) -> Invocation {
        Invocation::new(program, &self.root, &self.environment).args(arguments)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path)
    }

    /// Writes in place, making the folders on the way.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// `bin/` comes first on PATH, so `bin/claude` stands in for the CLI.
    pub fn write_executable(&self, path: impl AsRef<Path>, script: &str) -> &Self {
        self.write(&path, script);
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o755)).unwrap();
        self
    }

    /// Edits a file as an author would. `old` must be in it.
    #[track_caller]
    pub fn replace(&self, path: impl AsRef<Path>, old: &str, new: &str) -> &Self {
        let text = self.read(&path);
        assert!(text.contains(old), "{old:?} is not in {}:\n{text}", path.as_ref().display());
        self.write(path, text.replace(old, new))
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.path(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
    }

    #[track_caller]
    pub fn json(&self, path: impl AsRef<Path>) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    /// Every file below a folder, sorted, as paths relative to the lab.
    pub fn files(&self, folder: impl AsRef<Path>) -> Vec<PathBuf> {
        let relative = |file: PathBuf| file.strip_prefix(&self.root).unwrap().to_owned();
        files_below(&self.path(folder)).map(relative).collect()
    }

    /// Copies a folder of this checkout into the lab.
    pub fn copy(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> &Self {
        let from = repository(from);
        assert!(from.is_dir(), "{} is no folder", from.display());
        for file in files_below(&from) {
            let copy = self.path(&to).join(file.strip_prefix(&from).unwrap());
            fs::create_dir_all(copy.parent().unwrap()).unwrap();
            fs::copy(file, copy).unwrap();
        }
        self
    }

    /// Copies a topic of `tests/conformance` to `plugin/` and plays its script.
    pub fn topic(&self, name: &str) -> &Self {
        self.copy(Path::new("tests/conformance").join(name), "");
        self.model.play(self.json("model.json"));
        self
    }

    /// Writes the manifest of `plugin/`.
    pub fn plugin(&self, name: &str) -> &Self {
        self.write("plugin/.claude-plugin/plugin.json", json!({"name": name, "version": "0.1.0"}).to_string())
    }

    /// Writes `plugin/skills/NAME/SKILL.md`.
    pub fn skill(&self, name: &str, description: &str, body: &str) -> &Self {
        let text = format!("---\nname: {name}\ndescription: {description}\n---\n{body}\n");
        self.write(format!("plugin/skills/{name}/SKILL.md"), text)
    }

    /// Writes `plugin/evals/NAME/`. The prompt may open with frontmatter; a grader is a name and its YAML.
    pub fn case(&self, name: &str, prompt: &str, graders: &[(&str, &str)]) -> &Self {
        for (grader, yaml) in graders {
            self.write(format!("plugin/evals/{name}/graders/{grader}.md"), format!("---\n{yaml}\n---\n"));
        }
        self.write(format!("plugin/evals/{name}/prompt.md"), format!("{prompt}\n"))
    }
}

fn files_below(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path)
}
