//! A bundled example in a scratch folder, with a replay in place of `claude`. Everything else in the demo is real.

use std::fs;
use std::sync::Arc;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

use crate::agent::replay::Replay;
use crate::engine::{Budget, Services};
use crate::model::settings::{DEFAULT_BUDGET_USD, Settings};
use crate::os::Helper;
use crate::store;
use crate::workspace::Scratch;

/// A replay takes no memory to speak of, and a batch should be over in seconds.
const RUNS_AT_ONCE: usize = 16;

pub struct Example {
    pub name: &'static str,
    /// The skill whose description is too vague at first, by its folder.
    pub vague_skill: &'static str,
    /// A sentence that mends it.
    pub fix: &'static str,
    pub tools: &'static [&'static str],
    files: Dir<'static>,
    recordings: &'static str,
}

/// The first is the default.
pub static EXAMPLES: [Example; 2] = [
    Example {
        name: "length-guard",
        vague_skill: "word-count",
        fix: "Use when asked if a post is long enough.",
        tools: &["Write"],
        files: include_dir!("$CARGO_MANIFEST_DIR/assets/examples/length-guard"),
        recordings: include_str!("../assets/recordings/length-guard.json"),
    },
    Example {
        name: "support-desk",
        vague_skill: "returns-policy",
        fix: "Also if they changed their mind and send it back.",
        tools: &[],
        files: include_dir!("$CARGO_MANIFEST_DIR/assets/examples/support-desk"),
        recordings: include_str!("../assets/recordings/support-desk.json"),
    },
];

/// What an explorer needs to open an example.
pub struct DemoSetup {
    pub services: Services,
    pub settings: Settings,
    /// Holds the copy and its store, and removes them when it is dropped.
    pub scratch: Scratch,
}

impl Example {
    pub fn named(name: &str) -> Option<&'static Self> {
        EXAMPLES.iter().find(|example| example.name == name)
    }

    /// Copies the example to a scratch folder.
    pub fn set_up(&self, helper: Helper) -> Result<DemoSetup> {
        let scratch = Scratch::create().context("cannot make a temporary folder; check TMPDIR")?;
        let copy = scratch.dir().join(self.name);
        fs::create_dir(&copy).and_then(|()| self.files.extract(&copy)).context("cannot copy the example")?;

        let mut settings = Settings { trusted: true, jobs: Some(RUNS_AT_ONCE), ..Settings::default() };
        settings.judge_model = Some("replay".to_owned());
        settings.selection.target = copy;
        settings.grants.tools = self.tools.iter().map(|&tool| tool.to_owned()).collect();
        let replay = Arc::new(Replay::new(serde_json::from_str(self.recordings)?));
        let services = Services {
            agent: replay.clone(),
            model_client: replay,
            helper,
            budget: Budget::new(Some(DEFAULT_BUDGET_USD)),
            data_dir: scratch.dir().join("data"),
            store_dir: None,
            store_limit: store::DEFAULT_LIMIT,
        };
        Ok(DemoSetup { services, settings, scratch })
    }
}
