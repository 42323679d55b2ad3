//! `skilldelta init --ci`: a GitHub Actions workflow that runs the suite on each pull request.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::headless::console::{self, Stream};
use crate::model::grants::{self, MissingGrant};
use crate::model::settings::Grants;
use crate::model::suite::Suite;
use crate::model::yaml;
use crate::os::git::{self, Repository};
use crate::view::{Styled, Tone};

const WORKFLOW_FILE: &str = ".github/workflows/evals.yml";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The GitHub repository whose release this binary is. Only the release workflow sets it.
const RELEASED_FROM: Option<&str> = option_env!("SKILLDELTA_REPOSITORY");
/// The newest that skilldelta is tested with. Pinned, so that a change in the results is the plugin's.
const CLAUDE_CODE_VERSION: &str = "2.1.358";
const BUDGET_USD: u32 = 5;
const OTHER_PLATFORMS: [&str; 3] = ["darwin-arm64", "darwin-x64", "linux-arm64"];
const SOURCES: &str = "the URL of a GitHub repository that has its releases or of its linux-x64 .tar.gz, \
    that archive's path in this repository, or its npm package";

pub fn write_workflow(suite: &Suite, eval_dir: Option<&str>, install_from: Option<&str>) -> Result<()> {
    ensure!(!suite.plugins.is_empty(), "this is no plugin or skill; start in its folder, or name that");
    let repository =
        Repository::around(&suite.root).context("this is not in a git repository; run `git init` first")?;
    let top = &repository.work_tree;
    let path = top.join(WORKFLOW_FILE);
    ensure!(!path.exists(), "{} exists already; move it away to write a new one", console::near(&path));

    let source = match install_from.or(RELEASED_FROM) {
        Some(source) => source.to_owned(),
        None => ask_for_source()?,
    };
    let grants = grant_flags(suite);
    let mut run = format!("skilldelta run {} --trust-plugin", path_from(top, &suite.root)?);
    if let Some(eval_dir) = eval_dir {
        run += &format!(" --eval-dir {}", shlex::try_quote(eval_dir)?);
    }
    for flag in &grants {
        run += &format!(" {flag}");
    }
    let text = workflow(&install_command(source.trim(), top)?, &run)?;

    let create = || {
        fs::create_dir_all(path.parent().unwrap_or(top))?;
        File::create_new(&path)?.write_all(text.as_bytes())
    };
    create().with_context(|| format!("cannot write {}", console::near(&path)))?;
    Stream::Out.line(format!("Created {}", console::near(&path)));
    Stream::Out.line(format!(
        "Add the repository secret ANTHROPIC_API_KEY. Each push to a pull request may spend ${BUDGET_USD}."
    ));
    if !grants.is_empty() {
        console::note(format!("it grants what the cases ask for: {}", grants.join(" ")));
    }
    if suite.entries.is_empty() {
        console::note("it fails until there is a case; start one with `skilldelta init --bare NAME`");
    }
    Ok(())
}

fn workflow(install: &str, run: &str) -> Result<String> {
    // GitHub evaluates these before any shell sees the quotes around them.
    ensure!(!install.contains("${{") && !run.contains("${{"), "a name or rule with `${{{{` cannot go into a workflow");
    let install = yaml::quote(install);
    let run = yaml::quote(&format!(r#"{run} --max-cost-usd {BUDGET_USD} --markdown "$GITHUB_STEP_SUMMARY""#));
    Ok(format!(
        r#"name: evals
on: pull_request
permissions: {{ contents: read }}
concurrency: {{ group: "evals-${{{{ github.ref }}}}", cancel-in-progress: true }}
jobs:
  evals:
    if: github.event.pull_request.head.repo.full_name == github.repository # a fork gets no key
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with: {{ persist-credentials: false }}
      - run: sudo apt-get update && sudo apt-get install --yes bubblewrap socat # the Bash sandbox
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0 # AppArmor would stop it
      - run: npm install --global @anthropic-ai/claude-code@{CLAUDE_CODE_VERSION}
      - run: {install}
      - run: {run}
        env:
          ANTHROPIC_API_KEY: ${{{{ secrets.ANTHROPIC_API_KEY }}}}
"#
    ))
}

fn ask_for_source() -> Result<String> {
    ensure!(io::stdin().is_terminal(), "where can CI get skilldelta? Pass --install-from with {SOURCES}");
    Stream::Err.line(format!("Where can CI get skilldelta? Give {SOURCES}."));
    Stream::Err.print(&Styled::new(Tone::Bold, "> "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(answer)
}

/// Every kind of source holds a binary, so that no pull request waits for a compiler.
fn install_command(source: &str, top: &Path) -> Result<String> {
    const UNPACK: &str = "-C /usr/local/bin skilldelta";
    let download = |url: &str| Ok(format!("curl -fsSL {} | sudo tar -xzf - {UNPACK}", shlex::try_quote(url)?));
    let package = if source.starts_with('@') { source.split_once('/').map_or("", |(_, name)| name) } else { source };

    let file = source.split_once('?').map_or(source, |(file, _query)| file);
    let is_for_other_platform = OTHER_PLATFORMS.iter().any(|platform| file.ends_with(&format!("{platform}.tar.gz")));
    ensure!(!is_for_other_platform, "{source} does not run on ubuntu-latest; give the linux-x64 archive");

    if file.ends_with(".tar.gz") && source.starts_with("https://") {
        download(source)
    } else if source.ends_with(".tar.gz") {
        let archive = Path::new(source).canonicalize().with_context(|| format!("cannot find {source}"))?;
        let path = path_from(top, &archive)?;
        ensure!(!git::ignores(top, &archive), "git ignores {source}, so CI would not have it; `git add --force` it");
        Ok(format!("sudo tar -xzf {path} {UNPACK}"))
    } else if let Some(repository) = github_repository(source) {
        download(&format!(
            "https://github.com/{repository}/releases/download/v{VERSION}/skilldelta-{VERSION}-linux-x64.tar.gz"
        ))
    } else if package == "skilldelta" {
        Ok(format!("npm install --global {}", shlex::try_quote(&format!("{source}@{VERSION}"))?))
    } else if package.starts_with("skilldelta@") {
        Ok(format!("npm install --global {}", shlex::try_quote(source)?))
    } else {
        bail!("CI cannot install from `{source}`; give {SOURCES}")
    }
}

/// `owner/name`, from an address as a browser or git shows it.
fn github_repository(source: &str) -> Option<&str> {
    let path = ["https://github.com/", "git@github.com:"].iter().find_map(|host| source.strip_prefix(host))?;
    let repository = path.trim_end_matches('/').trim_end_matches(".git");
    if repository.split('/').count() == 2 { Some(repository) } else { None }
}

/// As a word for a shell that stands at the top of the checkout.
fn path_from(top: &Path, path: &Path) -> Result<String> {
    let relative = path.strip_prefix(top).ok().and_then(Path::to_str);
    match relative.with_context(|| format!("{} is not in this repository", path.display()))? {
        "" => Ok(".".to_owned()),
        relative => Ok(shlex::try_quote(&format!("./{relative}"))?.into_owned()),
    }
}

/// A real server may reach a real service, so starting one is left to the user.
fn grant_flags(suite: &Suite) -> Vec<String> {
    let missing: BTreeSet<_> =
        suite.cases().flat_map(|case| grants::missing(case, suite, &Grants::default())).collect();
    missing.iter().filter(|grant| !matches!(grant, MissingGrant::Server(_))).map(MissingGrant::flag).collect()
}
