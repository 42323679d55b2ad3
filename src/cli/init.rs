//! `skilldelta init`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};

use crate::headless::Exit;
use crate::headless::console::{self, Stream};
use crate::model::settings::Selection;
use crate::model::text::counted;
use crate::suite;

const EXAMPLES: &str = "\
Nothing is ever overwritten. To write cases from prompts as you try them, press n in the explorer.

Examples:
  skilldelta init --bare first-case
  skilldelta init --from queries.json --skill word-count";

/// Start a blank case, or turn a set of prompts into cases
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct Init {
    /// With --bare, the new case's name. With --from, the plugin's folder [default: this one]
    #[arg(value_name = "NAME|TARGET")]
    subject: Option<String>,
    /// Write a prompt.md and a grader to fill in, in the plugin of this folder
    #[arg(long, group = "source", requires = "subject")]
    bare: bool,
    /// Convert a set of prompts (JSON, JSON Lines, YAML, CSV, TSV, Markdown files or plain text) or an evals.json
    #[arg(long, value_name = "FILE", group = "source")]
    from: Option<PathBuf>,
    /// The skill of the prompts that name none [default: told from the file and its place]
    #[arg(long, value_name = "NAME", conflicts_with = "bare")]
    skill: Option<String>,
    /// The folder of cases, below the plugin [default: the manifest's experimental.evals, else evals]
    #[arg(long, value_name = "DIR")]
    eval_dir: Option<String>,
}

impl Init {
    pub fn execute(self) -> Result<Exit> {
        let target = self.subject.as_deref().filter(|_| !self.bare).unwrap_or(".");
        let selection = Selection { target: target.into(), eval_dir: self.eval_dir, ..Selection::default() };
        let suite = suite::load(&selection)?;
        let Some(file) = &self.from else {
            let advice = "start in the plugin's folder, or pass --eval-dir to make cases here on purpose";
            ensure!(suite.has_plugin_at_root() || selection.eval_dir.is_some(), "this is no plugin or skill; {advice}");
            let case = suite::create_bare(&suite.eval_dir, &self.subject.unwrap_or_default())?;
            Stream::Out.line(format!("Created {}; fill in prompt.md and graders/criteria.md", console::near(&case)));
            return Ok(Exit::Success);
        };
        let imported = suite::import(file, self.skill.as_deref(), &suite)?;
        imported.created.iter().for_each(|case| Stream::Out.line(format!("Created {}", console::near(case))));
        imported.left_out.iter().for_each(console::note);
        Stream::Out.line(format!("{} from {}", counted(imported.created.len(), "new case"), file.display()));
        Ok(Exit::Success)
    }
}
