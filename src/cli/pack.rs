//! `skilldelta pack`: check, pass the suite, then write the archive.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use super::choices::Choices;
use super::flags::{EngineFlags, FilterFlags, GrantFlags, LogFlags, TargetFlags, ThresholdFlag};
use super::{block_on, check, store};
use crate::headless::console::{self, Json, Stream};
use crate::headless::{self, Exit, RunOptions};
use crate::model::text::counted;
use crate::os::files;
use crate::pack::{self, Release};
use crate::report::{Destinations, ReportOptions};
use crate::suite;

const EXAMPLES: &str = "\
Stored runs count, so after a green explorer or `run` with the same grants and model this costs nothing.

Example:
  skilldelta pack my-plugin --allow-tools Write --output-dir dist";

/// Check the plugin, require its suite to pass, and write NAME-VERSION.zip
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct PackCommand {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    engine: EngineFlags,
    #[command(flatten)]
    grants: GrantFlags,
    /// The folder for the archive [default: this one]
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    output_dir: Option<PathBuf>,
    /// Let warnings stop the release too
    #[arg(long, help_heading = "Output")]
    strict: bool,
    #[command(flatten)]
    threshold: ThresholdFlag,
    #[command(flatten)]
    log: LogFlags,
}

impl PackCommand {
    pub fn execute(self) -> Result<Exit> {
        let mut choices = Choices::new(&self.target, FilterFlags::default(), self.grants)?;
        let services = choices.services(self.engine, false)?;
        // A release answers for every case, even if the target names one.
        choices.settings.selection.target = suite::root_of(&choices.settings.selection)?;
        choices.settings.reuse = true;
        let selection = choices.settings.selection.clone();
        let suite = suite::load(&selection)?;

        let findings = check::find(&suite, &choices.settings)?;
        check::print(&findings, Stream::Err);
        ensure!(check::passes(&findings, self.strict), "nothing was packed; mend the faults above");
        let store = store::existing(&selection, services.store_dir.clone(), &choices.config)?;
        let path = self.output_dir.unwrap_or_default().join(pack::file_name(&suite)?);
        ensure!(
            !path.exists() || pack::is_own_archive(&path),
            "{} exists, and skilldelta did not write it; move it away, or pass --output-dir",
            path.display()
        );
        choices.writes([&path]);
        choices.writes(&self.log.debug_file);
        let mut outputs = choices.settings.outputs.clone();
        outputs.extend(store.iter().flat_map(|store| store.outputs(&[])));
        outputs.extend(services.store_dir.clone());
        let release = Release::of(&suite, &outputs)?;

        let terms = ReportOptions { threshold: self.threshold.value(), ..ReportOptions::strict() };
        let options =
            RunOptions { terms, to: Destinations::default(), json: Json::No, watch: false, skip_baseline: true };
        let exit = block_on(headless::run(choices.job(services, self.log), options))?;
        if exit != Exit::Success {
            console::error("nothing was packed, because the suite did not pass");
            return Ok(exit);
        }
        let is_unchanged = Release::of(&suite::load(&selection)?, &outputs)?.zip == release.zip;
        ensure!(is_unchanged, "nothing was packed, because the plugin changed while its suite ran; pack again");

        files::write(&path, &release.zip).with_context(|| format!("cannot write {}", path.display()))?;
        if !release.left_out.is_empty() {
            console::note(format_args!(
                "left out as secret, git-ignored or not its own: {}",
                release.left_out.join(", ")
            ));
        }
        let size = files::size(release.zip.len() as u64);
        Stream::Out.line(format!("Packed {} ({}, {size})", console::near(&path), counted(release.files, "file")));
        Ok(Exit::Success)
    }
}
