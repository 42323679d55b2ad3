//! Keeps each revision of the plugin with its results, and can bring one back.

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;

use jiff::Timestamp;

use super::changes::Outline;
use super::firing::Firing;
use super::plan::CasePlan;
use super::project::Project;
use super::row::Row;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::revision::{Revision, Standing};
use crate::store::{Manifest, Store};
use crate::workspace::{RestorePlan, Scratch};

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
    pub fn save(&mut self, project: &Project, store: &Store) -> io::Result<bool> {
        let unsaved = std::mem::take(&mut self.unsaved);
        for revision in self.revisions.iter().filter(|revision| unsaved.contains(&revision.id)) {
            if revision.id == project.revision {
                let files = project.current.values().flat_map(|snapshot| snapshot.stored_files());
                store.put_revision(revision, &project.manifest, &files.map(|(_, file)| file).collect::<Vec<_>>())?;
            } else {
                store.put_revision(revision, &store.manifest(revision.id)?, &[])?;
            }
        }
        Ok(!unsaved.is_empty())
    }

    /// Stores the present revision first, so that restoring can be undone.
    pub fn plan_restore(
        &mut self,
        id: Digest,
        project: &Project,
        store: &Store,
        scratch: &Scratch,
    ) -> io::Result<RestorePlan> {
        self.unsaved.insert(project.revision);
        self.save(project, store)?;
        let then = project.at_revision(id, store, scratch)?;
        Ok(RestorePlan::between(then.iter().map(|(id, then)| (&*project.current[id], &**then))))
    }
}
