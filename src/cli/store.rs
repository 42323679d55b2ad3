//! `skilldelta store`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use jiff::tz::TimeZone;

use super::config::Config;
use super::flags::TargetFlags;
use crate::headless::console::Stream;
use crate::headless::{Exit, Table};
use crate::model::digest::Digest;
use crate::model::revision::Revision;
use crate::model::settings::Selection;
use crate::model::text::{counted, one_line};
use crate::os::{dirs, files};
use crate::view::{Styled, Tone};
use crate::{store, suite};

const LISTED_REVISIONS: usize = 20;

const EXAMPLES: &str = "\
Examples:
  skilldelta store my-plugin
  skilldelta store my-plugin --clear";

/// Show or clear a plugin's stored runs and revisions
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct StoreCommand {
    #[command(flatten)]
    target: TargetFlags,
    /// The store's folder [default: the plugin's own, in your data folder]
    #[arg(long, value_name = "DIR")]
    store: Option<PathBuf>,
    /// Delete all its runs and revisions
    #[arg(long)]
    clear: bool,
}

impl StoreCommand {
    pub fn execute(self) -> Result<Exit> {
        let Some(store) = existing(&self.target.locate()?.0, self.store, &Config::load()?)? else {
            Stream::Out.line("Nothing is stored yet");
            return Ok(Exit::Success);
        };
        let store::Summary { runs, revisions, bytes, limit } = store.summary()?;
        let contents = format!("{} and {}", counted(runs, "run"), counted(revisions, "revision"));
        if self.clear {
            store.clear()?;
            Stream::Out.line(format!("Deleted {contents} from {}", store.dir().display()));
            return Ok(Exit::Success);
        }
        Stream::Out.line(store.dir().display());
        Stream::Out.line(format!("{contents}, {} of at most {}", files::size(bytes), files::size(limit)));
        if revisions > 0 {
            Stream::Out.print(&Styled::new(Tone::Plain, '\n').then(history(&store.revisions()).render()));
        }
        Ok(Exit::Success)
    }
}

fn history(revisions: &[Revision]) -> Table {
    let mut table = Table::new(["revision", "saved", "score", "changed"]);
    for revision in revisions.iter().rev().take(LISTED_REVISIONS) {
        let saved = revision.saved.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string();
        let score = revision.score().map_or_else(|| "–".to_owned(), |score| format!("{:.2}", score.mean));
        table.row([revision.id.short(), saved, score, one_line(&revision.changes.join(", "), 80)].map(Styled::from));
    }
    table
}

/// The target's store, or the one in `chosen`, if it exists. This never creates one.
pub fn existing(selection: &Selection, chosen: Option<PathBuf>, config: &Config) -> Result<Option<store::Store>> {
    let dir = match chosen {
        Some(dir) => dir,
        None => store::location(&dirs::data()?, &suite::root_of(selection)?),
    };
    if !dir.exists() {
        return Ok(None);
    }
    Ok(Some(store::Store::open(&dir, config.store_limit())?))
}

pub fn find_revision(store: Option<&store::Store>, id: &str) -> Result<Digest> {
    let known = store.into_iter().flat_map(store::Store::revisions).map(|revision| revision.id);
    match known.filter(|known| known.to_string().starts_with(&id.to_lowercase())).collect::<Vec<_>>()[..] {
        [only] => Ok(only),
        [] => bail!("there is no revision `{id}`; `skilldelta store` lists them"),
        _ => bail!("several revisions start with `{id}`; give more digits"),
    }
}
