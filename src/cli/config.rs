//! The user's config file: defaults for flags, and standing grants. It lives outside every plugin.

use std::collections::BTreeMap;
use std::io;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Deserializer, de};

use super::values::{self, Allowed, Withheld};
use crate::model::js;
use crate::model::settings::{Grants, Servers};
use crate::os::{dirs, files};
use crate::plugin::document::pasting_remedy;
use crate::store;

const FILE: &str = "config.yaml";
const FILE_LIMIT: u64 = 64 << 10;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub claude: Option<UserPath>,
    pub pass_env: Vec<String>,
    pub model: Option<String>,
    pub judge_model: Option<String>,
    #[serde(deserialize_with = "runs")]
    pub runs: Option<u32>,
    #[serde(deserialize_with = "jobs")]
    pub concurrency: Option<usize>,
    #[serde(deserialize_with = "dollars")]
    pub budget_usd: Option<f64>,
    pub bell: Option<bool>,
    pub mouse: Option<bool>,
    store_limit_mb: Option<NonZero<u32>>,
    grants: StandingGrants,
    plugins: BTreeMap<UserPath, StandingGrants>,
}

/// Grants that need no flag.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct StandingGrants {
    allow_tools: Vec<Allowed>,
    disallow_tools: Vec<Withheld>,
    scaffold: Option<bool>,
    allow_real_servers: Option<bool>,
}

/// Never relative, which would let the folder that a command starts in decide what is granted or run.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "PathBuf")]
pub struct UserPath(pub PathBuf);

impl TryFrom<PathBuf> for UserPath {
    type Error = io::Error;

    fn try_from(path: PathBuf) -> io::Result<Self> {
        match path.strip_prefix("~") {
            Ok(rest) => Ok(Self(dirs::home()?.join(rest))),
            Err(_) if path.is_absolute() => Ok(Self(path)),
            Err(_) => Err(io::Error::other(format!("`{}` must start with `/` or `~/`", path.display()))),
        }
    }
}

impl Config {
    pub fn load() -> Result<Self> {
        let path = dirs::config()?.join(FILE);
        match files::read(&path, FILE_LIMIT) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            read => Self::parse(&js::decode(&read.with_context(|| format!("cannot read {}", path.display()))?), &path),
        }
    }

    fn parse(text: &str, path: &Path) -> Result<Self> {
        serde_yaml::from_str::<Option<Self>>(text).map(Option::unwrap_or_default).map_err(|error| {
            let (line, column) = error.location().map_or((1, 1), |at| (at.line(), at.column()));
            let message = error.to_string().replace(&format!(" at line {line} column {column}"), "");
            let remedy = match pasting_remedy(text) {
                Some(remedy) => format!("; {remedy}"),
                None if text.contains("\n\t") => "; indent with spaces, not tabs".to_owned(),
                None => String::new(),
            };
            anyhow!("{}:{line}:{column}: {message}{remedy}", path.display())
        })
    }

    pub fn store_limit(&self) -> u64 {
        self.store_limit_mb.map_or(store::DEFAULT_LIMIT, |megabytes| u64::from(megabytes.get()) << 20)
    }

    /// Those for every plugin, then those for each listed folder that holds the target, outermost first.
    pub fn grants_for(&self, target: &Path) -> Grants {
        let target = target.canonicalize().unwrap_or_default();
        let holds_target = |folder: &Path| folder.canonicalize().is_ok_and(|folder| target.starts_with(folder));
        let listed = self.plugins.iter().filter(|(folder, _)| holds_target(&folder.0)).map(|(_, standing)| standing);
        let mut grants = Grants::default();
        for standing in [&self.grants].into_iter().chain(listed) {
            grants.tools.extend(standing.allow_tools.iter().flat_map(|rules| rules.0.clone()));
            grants.withheld.extend(standing.disallow_tools.iter().flat_map(|names| names.0.clone()));
            grants.scaffold = standing.scaffold.unwrap_or(grants.scaffold);
            if let Some(allowed) = standing.allow_real_servers {
                grants.servers = if allowed { Servers::RealWhereUnmocked } else { Servers::Mocked };
            }
        }
        grants
    }
}

fn runs<'de, D: Deserializer<'de>>(yaml: D) -> Result<Option<u32>, D::Error> {
    yaml.deserialize_str(FlagRule(values::exact_runs))
}

fn jobs<'de, D: Deserializer<'de>>(yaml: D) -> Result<Option<usize>, D::Error> {
    yaml.deserialize_str(FlagRule(values::jobs))
}

fn dollars<'de, D: Deserializer<'de>>(yaml: D) -> Result<Option<f64>, D::Error> {
    yaml.deserialize_str(FlagRule(values::dollars))
}

/// Reads a value by its flag's rule. An error raised inside a visitor gets the value's own line.
struct FlagRule<T>(fn(&str) -> Result<T, String>);

impl<T> de::Visitor<'_> for FlagRule<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a number")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.0(text).map(Some).map_err(E::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config> {
        Config::parse(text, Path::new(FILE))
    }

    #[test]
    fn a_fault_names_its_line() {
        for (text, start) in [
            ("model: a\nbudget: 5", "config.yaml:2:1: unknown field `budget`, expected one of"),
            ("model: a\nconcurrency: 65", "config.yaml:2:14: concurrency: give a whole number from 1 to 64"),
            ("runs: 1,000", "config.yaml:1:7: runs: give a whole number"),
            ("model: a\nbudget_usd: -1", "config.yaml:2:13: budget_usd: give a number of dollars"),
            ("grants:\n  scaffold: yes", "config.yaml:2:13: grants.scaffold: invalid type"),
            ("grants:\n  allow_tools: ['*']", "config.yaml:2:16: grants.allow_tools: `*` is too wide"),
            ("plugins:\n  .: {scaffold: true}", "config.yaml:2:3: plugins: `.` must start with"),
        ] {
            let message = parse(text).unwrap_err().to_string();
            assert!(message.starts_with(start), "{message}");
        }
    }

    #[test]
    fn a_file_of_comments_sets_nothing() {
        assert_eq!(parse("# nothing yet\r\n\r\n").unwrap().grants_for(Path::new(".")), Grants::default());
    }

    #[test]
    fn a_folder_s_grants_stay_in_that_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let [shop, case, sibling] = ["shop", "shop/evals/a", "shop-2"].map(|name| scratch.path().join(name));
        [&case, &sibling].into_iter().try_for_each(std::fs::create_dir_all).unwrap();
        let text =
            format!("grants: {{allow_tools: [Write]}}\nplugins:\n  {shop:?}: {{allow_tools: [Bash], scaffold: true}}");
        let config = parse(&text).unwrap();

        let [inside, beside] = [&case, &sibling].map(|target| config.grants_for(target));
        assert!(inside.tools == ["Write", "Bash"] && inside.scaffold);
        assert!(beside.tools == ["Write"] && !beside.scaffold);
    }
}
