//! Keeps each revision of the plugin with its results, and can bring one back.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;

use jiff::Timestamp;

use super::changes::Outline;
use super::firing::Firing;
use super::plan::CasePlan;
use super::project::{Project, Sources};
use super::row::Row;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::revision::{Revision, Standing};
use crate::os::blobs::Blobs;
use crate::os::files;
use crate::store::{Manifest, Store};

#[derive(Default)]
pub(super) struct History {
    /// Oldest first.
    revisions: Vec<Revision>,
    current: Option<Digest>,
    /// Revisions that differ from their stored form.
    unsaved: BTreeSet<Digest>,
}

impl History {
    pub fn load(store: &Store) -> Self {
        Self { revisions: store.revisions(), current: None, unsaved: BTreeSet::new() }
    }

    pub fn revisions(&self) -> Arc<[Revision]> {
        self.revisions.as_slice().into()
    }

    pub fn knows(&self, id: Digest) -> bool {
        self.revisions.iter().any(|revision| revision.id == id)
    }

    /// Drops the revisions that pruning took, but for the current one, and takes up those of other processes.
    pub fn resync(&mut self, store: &Store) {
        self.unsaved.extend(self.current.filter(|id| self.revisions.iter().any(|each| each.id == *id)));
        let unsaved: Vec<_> = self.revisions.extract_if(.., |each| self.unsaved.contains(&each.id)).collect();
        self.revisions = store.revisions();
        self.revisions.retain(|each| !self.unsaved.contains(&each.id));
        self.revisions.extend(unsaved);
        self.revisions.sort_by_key(|revision| revision.saved);
    }

    fn get_mut(&mut self, id: Digest) -> Option<&mut Revision> {
        self.revisions.iter_mut().rfind(|revision| revision.id == id)
    }

    /// Makes the project's files the current revision, which is an earlier one again after an undo.
    pub fn enter(&mut self, project: &Project, store: &Store) {
        let id = project.revision;
        let parent = self.current.replace(id).or(self.revisions.last().map(|last| last.id));
        if self.knows(id) || project.current.is_empty() {
            return;
        }
        let outline = |manifest: &Manifest, descriptions| Outline {
            files: manifest.iter().map(|(path, file)| (path.clone(), file.digest)).collect(),
            descriptions,
        };
        let before =
            parent.and_then(|id| Some(outline(&store.manifest(id).ok()?, self.get_mut(id)?.descriptions.clone())));
        let after = outline(&project.manifest, project.descriptions());
        let changes = before.map(|before| project.name_changes(&before, &after)).unwrap_or_default();
        let descriptions = after.descriptions;
        self.revisions.push(Revision {
            id,
            saved: Timestamp::now(),
            parent,
            changes,
            descriptions,
            ..Revision::default()
        });
        self.unsaved.insert(id);
    }

    pub fn charge(&mut self, id: Digest, usd: f64) {
        if let Some(revision) = self.get_mut(id).filter(|_| usd > 0.0) {
            revision.spent_usd += usd;
            self.unsaved.insert(id);
        }
    }

    /// Notes how the current revision's cases stand. A case with nothing to show keeps what it had.
    pub fn tally<'a>(&mut self, cases: impl Iterator<Item = (&'a CasePlan, &'a Row)>) {
        let Some(revision) = self.current.and_then(|id| self.revisions.iter_mut().rfind(|each| each.id == id)) else {
            return;
        };
        for (plan, row) in cases {
            let Some(setup) = plan.trials.first().map(|trial| &trial.setup) else { continue };
            let weights: Vec<_> = setup.case.graders.iter().map(|grader| grader.weight).collect();
            let standing = Standing {
                name: row.entry.name.clone(),
                terms: Digest::of(&(&setup.case.task, &plan.checks, weights, &setup.key.model)),
                score: row.score(&Arm::With),
                baseline: row.baseline(),
                triggers: Firing::in_arm(row, &Arm::With).and_then(|firing| firing.rate()),
            };
            if standing.score.or(standing.triggers).is_some() && revision.results.get(&row.entry.id) != Some(&standing)
            {
                revision.results.insert(row.entry.id.clone(), standing);
                self.unsaved.insert(revision.id);
            }
        }
    }

    /// Returns whether there was anything to save.
    pub fn save(&mut self, project: &Project, store: &Store, contents: &Blobs) -> io::Result<bool> {
        let unsaved = std::mem::take(&mut self.unsaved);
        for revision in self.revisions.iter().filter(|revision| unsaved.contains(&revision.id)) {
            if revision.id == project.revision {
                store.put_revision(revision, &project.manifest, contents)?;
            } else {
                store.put_revision(revision, &store.manifest(revision.id)?, contents)?;
            }
        }
        Ok(!unsaved.is_empty())
    }

    /// Writes back the files that defined the plugin then. Other files in its folder, such as a repository's source,
    /// are not the history's to change, and neither is any file that the store could not bring back.
    pub fn restore(&mut self, id: Digest, project: &Project, sources: &Sources) -> io::Result<()> {
        let blobs = &sources.scanner.scratch.blobs;
        self.unsaved.insert(project.revision);
        self.save(project, sources.store, blobs)?;
        for (root, then) in project.at_revision(id, sources)? {
            let now = &project.current[&root];
            for path in then.defining.union(&now.defining) {
                let (file, present) = (root.join(path), now.tree.items.get(path));
                let is_stored =
                    present.map_or_else(|| file.symlink_metadata().is_err(), |item| item.public().is_some());
                match then.tree.items.get(path) {
                    wanted if wanted == present || !is_stored => {}
                    // Behind a link, it may be another plugin's too.
                    None if !file.with_file_name("").canonicalize()?.starts_with(&root) => {}
                    None => fs::remove_file(file)?,
                    Some(wanted) => {
                        let Some((digest, executable)) = wanted.public() else { continue };
                        files::write(&file, blobs.get(digest)?)?;
                        let mode = file.metadata()?.permissions().mode() & !0o111;
                        fs::set_permissions(
                            file,
                            Permissions::from_mode(if executable { mode | (mode & 0o444) >> 2 } else { mode }),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}
