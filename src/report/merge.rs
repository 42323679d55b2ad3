//! Joins shards into the report that one machine would have written.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{io, mem};

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::document::{Report, RunReport, SuiteAggregates};
use super::page_steps;
use super::save::{DOCUMENT, Destinations, FILE_LIMIT, ResultsFolder, SavedFiles, trace_file, write_trace};
use super::shard::{Shard, ShardStamp};
use crate::model::js;
use crate::model::text::counted;
use crate::model::transcript::{Line, Transcript};
use crate::os::{files, parallel};

struct ShardFile {
    file: PathBuf,
    stamp: ShardStamp,
    report: Report,
}

/// Each path is a shard's document or its results folder.
pub fn merge(paths: &[PathBuf], to: &Destinations) -> Result<(Report, SavedFiles)> {
    let mut parts = paths.iter().map(|path| ShardFile::read(path)).collect::<Result<Vec<_>>>()?;
    parts.sort_by_key(|part| part.stamp.shard.index);
    verify(&parts)?;
    let folders: Vec<_> = parts.iter().filter_map(|part| Some(part.file.parent()?.to_owned())).collect();
    let mut report = parts.into_iter().map(|part| part.report).reduce(join).context("no shard was given")?;
    report.cases.sort_by(|a, b| js::compare(a.dir.as_str(), b.dir.as_str()));
    report.aggregates = SuiteAggregates::of(&report.cases);

    let mut saved = SavedFiles::default();
    let folder = saved.open(&to.results.clone().unwrap_or_else(|| ResultsFolder::Below("evals".into())), &report);
    let allowance = page_steps::allowance(report.runs().count());
    let traced = report.cases.iter_mut().flat_map(|case| case.arms.runs_mut());
    let traced = traced.filter(|run| !run.trace_path.as_os_str().is_empty());
    let copied = parallel::map(traced.collect(), 1, |run| {
        let transcript = take_trace(run, &folders)?;
        run.steps = page_steps::of(&transcript, allowance);
        folder.as_deref().map_or(Ok(()), |folder| write_trace(run, folder, &transcript))
    });
    if let missing @ 1.. = copied.iter().filter(|copy| copy.is_err()).count() {
        let advice = "merge the shards' whole results folders to keep them";
        saved.warnings.push(anyhow!("{} could not be copied; {advice}", counted(missing, "transcript")));
    }
    saved.write_all(&report, folder.as_deref(), to);
    Ok((report, saved))
}

impl ShardFile {
    fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(DOCUMENT) } else { path.to_owned() };
        let name = file.display();
        let text = js::decode(&files::read(&file, FILE_LIMIT).with_context(|| format!("cannot read {name}"))?);
        let mut report: Report =
            serde_json::from_str(&text).with_context(|| format!("{name} is not a result of `skilldelta run`"))?;
        let stamp = report.shard.take().with_context(|| format!("{name} is no shard; make one with --shard K/N"))?;
        let Shard { index, count } = stamp.shard;
        ensure!((1..=count).contains(&index), "{name} is damaged: there is no shard {index} of {count}");
        Ok(Self { file, stamp, report })
    }

    /// What keeps this shard from belonging with another.
    fn differences<'a>(&'a self, other: &'a Self) -> BTreeSet<&'a str> {
        let (ours, theirs) = (&self.report, &other.report);
        let basis = self.stamp.basis.iter().filter(|(name, hash)| other.stamp.basis.get(*name) != Some(hash));
        // A shard with nothing to run may not have asked the CLI.
        let both_ran = !ours.cases.is_empty() && !theirs.cases.is_empty();
        let rest = [
            ("numbers of shards", self.stamp.shard.count != other.stamp.shard.count),
            ("versions of skilldelta", ours.skilldelta_version != theirs.skilldelta_version),
            ("versions of Claude Code", both_ran && ours.claude_version != theirs.claude_version),
        ];
        let rest = rest.into_iter().filter_map(|(name, differs)| differs.then_some(name));
        basis.map(|(name, _)| name.as_str()).chain(rest).collect()
    }
}

fn verify(parts: &[ShardFile]) -> Result<()> {
    let Some(first) = parts.first() else { return Ok(()) };
    let mut seen = BTreeMap::new();
    for part in parts {
        let differences = Vec::from_iter(first.differences(part)).join(" and ");
        let (this, that) = (part.file.display(), first.file.display());
        ensure!(differences.is_empty(), "{this} and {that} come from different {differences}; run them again alike");
        if let Some(duplicate) = seen.insert(part.stamp.shard.index, &part.file) {
            bail!("shard {} is given twice, as {} and {this}", part.stamp.shard, duplicate.display());
        }
    }
    let count = first.stamp.shard.count;
    let missing = (1..=count).filter(|index| !seen.contains_key(index)).map(|index| Shard { index, count }.to_string());
    let missing = missing.collect::<Vec<_>>().join(", ");
    ensure!(missing.is_empty(), "missing: shard {missing}; a merge needs all {count}");
    Ok(())
}

/// Every shard loads the whole suite, so the first one's load errors are everyone's.
fn join(mut whole: Report, part: Report) -> Report {
    whole.started_at = whole.started_at.min(part.started_at);
    whole.duration_seconds = whole.duration_seconds.max(part.duration_seconds);
    whole.cost_usd += part.cost_usd;
    whole.tokens += part.tokens;
    whole.suite.gateway |= part.suite.gateway;
    if !whole.partial {
        whole.partial = part.partial;
        whole.partial_reason = part.partial_reason;
        whole.partial_message = part.partial_message;
    }
    whole.provenance.join(part.provenance);
    whole.change.join(part.change);
    whole.cases.extend(part.cases);
    whole
}

/// Looks beside the shards, and then where the run left it. The name must be ours, so that a document cannot have
/// some other file copied into the results.
fn take_trace(run: &mut RunReport, folders: &[PathBuf]) -> io::Result<Transcript> {
    let name = trace_file(run);
    let original = Some(mem::take(&mut run.trace_path)).filter(|path| path.ends_with(&name));
    let mut places = folders.iter().map(|folder| folder.join(&name)).chain(original);
    let trace = files::read(&places.find(|path| path.exists()).ok_or(io::ErrorKind::NotFound)?, FILE_LIMIT)?;
    Ok(js::decode(&trace).lines().map(|json| Line { at_ms: 0, json: json.to_owned() }).collect())
}
