//! Names what a save changed.

use std::collections::{BTreeMap, BTreeSet};

use super::project::Project;
use crate::model::case::Case;
use crate::model::digest::Digest;

/// A plugin's state, as far as naming a change takes.
#[derive(Default)]
pub(super) struct Outline {
    /// By path from the plugin's folder.
    pub files: BTreeMap<String, Digest>,
    /// By skill id.
    pub descriptions: BTreeMap<String, String>,
}

impl Project {
    pub fn descriptions(&self) -> BTreeMap<String, String> {
        self.suite
            .plugins
            .iter()
            .flat_map(|plugin| plugin.skills())
            .map(|skill| (skill.id.clone(), skill.description.clone().unwrap_or_default()))
            .collect()
    }

    fn outline(&self) -> Outline {
        let files = self.current.values().flat_map(|snapshot| {
            snapshot
                .tree
                .digests()
                .map(move |(path, digest)| (self.path_from_root(&snapshot.plugin.root, path), digest))
        });
        Outline { files: files.collect(), descriptions: self.descriptions() }
    }

    /// The files that differ, but a skill whose description differs is named by that.
    pub fn name_changes(&self, before: &Outline, after: &Outline) -> Vec<String> {
        let paths: BTreeSet<&String> = before.files.keys().chain(after.files.keys()).collect();
        let name = |path: &String| {
            let skill = self.suite.skills().find(|skill| skill.place.file == self.suite.root.join(path));
            let reworded = skill.filter(|skill| {
                before.descriptions.get(&skill.id).is_some_and(|old| Some(old) != after.descriptions.get(&skill.id))
            });
            reworded.map_or_else(|| path.clone(), |skill| format!("{} description", skill.short_id()))
        };
        paths.into_iter().filter(|path| before.files.get(*path) != after.files.get(*path)).map(name).collect()
    }

    /// Empty if nothing that can shape a run or a verdict changed.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let mut changes = self.name_changes(&earlier.outline(), &self.outline());
        let mut before: BTreeMap<_, _> = earlier.suite.entries.iter().map(|entry| (&entry.id, entry)).collect();
        for entry in &self.suite.entries {
            let old = before.remove(&entry.id);
            let inputs = |project: &Self| {
                project.inputs.get(&entry.id).map(|inputs| inputs.as_ref().map(|each| each.digest).ok())
            };
            let part = match (old.and_then(|old| old.case.as_deref()), entry.case.as_deref()) {
                (Some(old), Some(new)) => {
                    changed_part(old, new).or((inputs(earlier) != inputs(self)).then_some("fixtures"))
                }
                (None, None) if old.is_some() => None,
                _ => Some("case"),
            };
            changes.extend(part.map(|part| format!("{} {part}", entry.name)));
        }
        changes.extend(before.into_values().map(|gone| format!("{} case", gone.name)));
        changes
    }
}

fn changed_part(old: &Case, new: &Case) -> Option<&'static str> {
    let graders = |case: &'_ Case| -> Vec<_> {
        case.graders.iter().map(|each| (each.check.clone(), each.weight, each.role)).collect()
    };
    [
        ("prompt", old.task.prompt != new.task.prompt),
        (
            "settings",
            (&old.task, old.runs, &old.plugins, &old.setup_fault)
                != (&new.task, new.runs, &new.plugins, &new.setup_fault),
        ),
        ("mocks", old.mocks != new.mocks),
        ("graders", graders(old) != graders(new)),
    ]
    .into_iter()
    .find_map(|(part, changed)| changed.then_some(part))
}
