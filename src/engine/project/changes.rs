//! What differs between two loads, and who made it so.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use walkdir::WalkDir;

use super::repositories::written_since;
use super::{Project, path_from_root};
use crate::model::case::Case;
use crate::model::change::{CasePart, Change};
use crate::model::digest::Digest;
use crate::model::suite::Suite;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;
use crate::suite::SOURCE_TAGS;

/// A change whose files cannot be dated may have been made this long before it was read.
const UNDATED_AGE: SignedDuration = SignedDuration::from_secs(2);

/// Who made a change to the files, as far as can be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writer {
    Author,
    /// It was made while hooks, real servers or scaffolds were running, which can write anywhere.
    AuthorOrRun,
    /// Git brought it, or left conflict markers.
    Git,
    Import,
}

/// Empty if nothing that can shape a run or a verdict changed.
#[derive(Default)]
pub struct ChangeSet {
    /// Each with the time at which it was made, at the earliest.
    changes: Vec<(Change, Timestamp)>,
    is_by_git: bool,
    is_import: bool,
    overlaps_load: bool,
}

impl ChangeSet {
    pub(super) fn between(earlier: &Project, now: &Project) -> Self {
        let mut changes = name_changes(&now.suite, [&files_of(earlier), &files_of(now)], &earlier.descriptions());
        for change in &mut changes {
            if let Change::SkillFile(path) = change
                && !earlier.defines(path)
                && !now.defines(path)
            {
                *change = Change::OtherFile(path.clone());
            }
        }
        changes.extend(case_changes(earlier, now));
        if changes.is_empty() && readable_by_programs(earlier) != readable_by_programs(now) {
            changes.push(Change::Surroundings);
        }
        if changes.is_empty() {
            return Self::default();
        }

        let mut written = Vec::new();
        let mut dated = Vec::new();
        let mut overlaps_load = false;
        for change in changes {
            let mut times = Vec::new();
            for file in files_behind(&change, &now.suite) {
                if let Some(time) = written_since(&file, earlier.read_at) {
                    overlaps_load |= time >= now.read_at;
                    times.push(time);
                    written.push(file);
                }
            }
            dated.push((change, times.into_iter().min().unwrap_or(now.read_at - UNDATED_AGE)));
        }
        let is_by_git = now.repositories.made_changes_since(&earlier.repositories, &written)
            || written.iter().any(|file| is_conflicted(file, earlier, now));
        Self { is_import: is_import(&dated, &now.suite), changes: dated, is_by_git, overlaps_load }
    }

    /// Whether a file was written while it was being read, so that the load may hold half a save.
    pub(super) fn overlaps_load(&self) -> bool {
        self.overlaps_load
    }

    /// `programs_ran_until` is the last moment at which a run had hooks, real servers or a scaffold going.
    pub fn with_writers(self, programs_ran_until: Option<Timestamp>) -> Vec<(Change, Writer)> {
        let writer = |change: &Change, time: Timestamp| {
            if self.is_by_git {
                Writer::Git
            } else if self.is_import && matches!(change, Change::Case { part: CasePart::Added, .. }) {
                Writer::Import
            } else if programs_ran_until.is_some_and(|until| time <= until) {
                Writer::AuthorOrRun
            } else {
                Writer::Author
            }
        };
        self.changes.iter().map(|(change, time)| (change.clone(), writer(change, *time))).collect()
    }
}

impl Project {
    /// Whether this path from the suite's root is part of a skill or of a plugin's configuration.
    fn defines(&self, path: &str) -> bool {
        self.current.values().any(|snapshot| {
            let prefix = path_from_root(&self.suite, &snapshot.plugin.root, "");
            path.strip_prefix(&prefix).is_some_and(|inside| snapshot.is_defined_by(inside))
        })
    }

    /// A prompt, or a file of a plugin, as it was read.
    fn text_of(&self, file: &Path) -> Option<String> {
        self.suite.cases().find(|case| case.place.file == file).map(|case| case.task.prompt.clone()).or_else(|| {
            let mut snapshots = self.current.values();
            snapshots.find_map(|each| each.tree.text(&file.strip_prefix(&each.plugin.root).ok()?.to_string_lossy()))
        })
    }
}

/// Whether the runs' own hooks, servers or scaffolds may have made all of these changes.
pub fn may_all_be_by_runs(changes: &[(Change, Writer)]) -> bool {
    let may_be_by_run =
        |(change, writer): &(Change, Writer)| *writer == Writer::AuthorOrRun && !change.is_seldom_written_by_programs();
    !changes.is_empty() && changes.iter().all(may_be_by_run)
}

fn readable_by_programs(project: &Project) -> Vec<Digest> {
    let plugins =
        project.current.values().filter(|snapshot| snapshot.starts_programs).map(|snapshot| snapshot.readable);
    let scaffolded =
        project.suite.cases().filter(|case| project.settings.grants.scaffold && case.task.scaffold_script.is_some());
    plugins.chain(scaffolded.filter_map(|case| Some(project.inputs_of(case).ok()?.readable))).collect()
}

fn files_of(project: &Project) -> BTreeMap<String, Digest> {
    let mut files = BTreeMap::new();
    for snapshot in project.current.values() {
        let from_root = |path: &str| path_from_root(&project.suite, &snapshot.plugin.root, path);
        files.extend(snapshot.tree.digests().map(|(path, digest)| (from_root(path), digest)));
        // A save can fall between parsing a file and hashing it. The next load then differs only in what it parsed.
        for each in &snapshot.plugin.components {
            let parsed = Digest::of(&(&each.id, &each.description, &each.when_to_use, each.listed));
            files.entry(from_root(&snapshot.path_of(each))).and_modify(|digest| *digest = digest.xor(parsed));
        }
    }
    files
}

/// The files that differ, by their paths from the suite's root. A skill whose description differs is named by that.
pub fn name_changes(
    suite: &Suite,
    [before, after]: [&BTreeMap<String, Digest>; 2],
    earlier_descriptions: &BTreeMap<String, String>,
) -> Vec<Change> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let name = |path: &String| {
        let file = suite.root.join(path);
        let reworded = suite.plugins.iter().flat_map(|plugin| plugin.skills()).find(|skill| {
            let now = skill.description.as_deref().unwrap_or_default();
            skill.place.file == file && earlier_descriptions.get(&skill.id).is_some_and(|before| before != now)
        });
        match reworded {
            Some(skill) => Change::Description { skill: skill.id.clone() },
            None => Change::SkillFile(path.clone()),
        }
    };
    paths.into_iter().filter(|path| before.get(*path) != after.get(*path)).map(name).collect()
}

fn case_changes(earlier: &Project, now: &Project) -> Vec<Change> {
    let mut before: BTreeMap<_, _> = earlier.suite.entries.iter().map(|entry| (&entry.id, entry)).collect();
    let mut changes = Vec::new();
    for entry in &now.suite.entries {
        let part = match before.remove(&entry.id).map(|old| (old.case.as_deref(), entry.case.as_deref())) {
            None => Some(CasePart::Added),
            Some((None, None)) => None,
            Some((Some(old), Some(new))) => changed_part(old, new, [earlier, now]),
            Some(_) => Some(CasePart::Whole),
        };
        if let Some(part) = part {
            changes.push(Change::Case { id: entry.id.clone(), name: entry.name.clone(), part });
        }
    }
    for gone in before.into_values() {
        changes.push(Change::Case { id: gone.id.clone(), name: gone.name.clone(), part: CasePart::Whole });
    }
    changes
}

fn changed_part(old: &Case, new: &Case, [earlier, now]: [&Project; 2]) -> Option<CasePart> {
    let graders =
        |case: &Case| Vec::from_iter(case.graders.iter().map(|each| (each.check.clone(), each.weight, each.role)));
    let fixtures = |project: &Project, case: &Case| project.inputs_of(case).map(|inputs| inputs.digest);
    if old.task.prompt != new.task.prompt {
        Some(CasePart::Prompt)
    } else if old.task != new.task || old.runs != new.runs || old.plugins != new.plugins {
        Some(CasePart::Settings)
    } else if old.mocks != new.mocks {
        Some(CasePart::Mocks)
    } else if graders(old) != graders(new) {
        Some(CasePart::Graders)
    } else if fixtures(earlier, old) != fixtures(now, new) {
        Some(CasePart::Fixtures)
    } else {
        None
    }
}

/// The files in which a change may have been made.
fn files_behind(change: &Change, suite: &Suite) -> Vec<PathBuf> {
    match change {
        Change::Description { skill } => Vec::from_iter(suite.skill(skill).map(|skill| skill.place.file.clone())),
        Change::SkillFile(path) | Change::OtherFile(path) => vec![suite.root.join(path)],
        Change::Case { id, .. } => {
            let entries = WalkDir::new(suite.root.join(id.as_str())).into_iter().flatten();
            entries.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path).collect()
        }
        Change::Surroundings | Change::Setting(_) | Change::Cli { .. } | Change::Model { .. } => Vec::new(),
    }
}

/// A skill about git may quote conflict markers, so they count only where they are new or git has a conflict open.
fn is_conflicted(file: &Path, earlier: &Project, now: &Project) -> bool {
    static MARKERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?ms)^<{7} .*^>{7} ").expect("a valid pattern"));
    let has_markers =
        files::read(file, MAX_FILE_BYTES).is_ok_and(|bytes| MARKERS.is_match(&String::from_utf8_lossy(&bytes)));
    has_markers
        && (now.repositories.has_conflicts() || !earlier.text_of(file).is_some_and(|text| MARKERS.is_match(&text)))
}

/// An author writes one case at a time, and skilldelta tags those that it writes.
fn is_import(changes: &[(Change, Timestamp)], suite: &Suite) -> bool {
    let added = changes.iter().filter_map(|(change, _)| match change {
        Change::Case { id, part: CasePart::Added, .. } => Some(id),
        _ => None,
    });
    match Vec::from_iter(added)[..] {
        [] => false,
        [only] => suite
            .cases()
            .any(|case| case.id == *only && case.tags.iter().any(|tag| SOURCE_TAGS.contains(&tag.as_str()))),
        _ => true,
    }
}
