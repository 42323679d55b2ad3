//! What the user has trusted and granted. It lives in the user's data folder, where no plugin can write it.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::event::{Grant, Question};
use super::project::Project;
use crate::model::case::Case;
use crate::model::digest::Digest;
use crate::model::grants::{self, MissingGrant};
use crate::model::settings::{Grants, Selection, Servers};
use crate::os::files;
use crate::os::git::Repository;
use crate::workspace::Snapshot;

/// A folder or git ref whose code would run as the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Subject {
    pub name: String,
    /// Where git stood. Changes made while it stays are the user's own.
    pub head: Option<String>,
    code: BTreeMap<String, Digest>,
    /// What the user granted in the explorer.
    grants: Grants,
    /// Only some of the folder's cases are loaded, so `code` may not be all that a checkout changed.
    #[serde(skip)]
    is_partial: bool,
}

impl Subject {
    /// The plugin's folder, then each git ref and neighbour.
    pub fn all_in(project: &Project, selection: &Selection) -> Vec<Self> {
        let root = &project.suite.root;
        let mut own = Self::of_folder(root, project.current.values().map(|snapshot| &**snapshot));
        for case in project.suite.cases().filter(|case| case.task.scaffold_script.is_some()) {
            let inputs = project.inputs.get(&case.id).and_then(|inputs| inputs.as_ref().ok());
            own.code.extend(inputs.and_then(|inputs| Some((format!("the scaffold of {}", case.id), inputs.code?))));
        }
        let Selection { target, eval_dir, name, tags, .. } = selection;
        let is_filtered = eval_dir.is_some() || name.is_some() || !tags.is_empty();
        own.is_partial =
            is_filtered || target.canonicalize().ok().as_ref() != Some(root) || project.suite.has_load_errors();
        let mut subjects = vec![own];
        for comparison in &project.comparisons {
            subjects.extend(comparison.neighbours.iter().map(|each| Self::of_folder(&each.plugin.root, [&**each])));
            if comparison.commit.is_some() {
                let at_ref = Self::of_folder(root, comparison.versions.values().map(|snapshot| &**snapshot));
                subjects.push(Self {
                    name: format!("{} of {}", comparison.arm, at_ref.name),
                    head: comparison.commit.clone(),
                    ..at_ref
                });
            }
        }
        subjects
    }

    fn of_folder<'a>(folder: &Path, plugins: impl IntoIterator<Item = &'a Snapshot>) -> Self {
        Self {
            name: folder.display().to_string(),
            head: Repository::around(folder).and_then(|repository| repository.head()),
            code: plugins.into_iter().flat_map(|snapshot| snapshot.code.clone()).collect(),
            ..Self::default()
        }
    }
}

pub(super) struct Consent {
    dir: PathBuf,
    /// By name, each as it was when last found trusted.
    trusted: BTreeMap<String, Subject>,
    /// Trusted by a flag, which lasts only as long as this process.
    for_now: BTreeSet<String>,
    declined: BTreeSet<Grant>,
}

impl Consent {
    pub fn new(data_dir: &Path) -> Self {
        let (trusted, for_now, declined) = Default::default();
        Self { dir: data_dir.join("trust"), trusted, for_now, declined }
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn file(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{}.json", Digest::of_bytes(name)))
    }

    fn saved(&self, name: &str) -> Option<Subject> {
        serde_json::from_slice(&files::read(&self.file(name), 16 << 20).ok()?).ok()
    }

    /// The subject as it was when last found trusted.
    fn known(&self, name: &str) -> Option<Subject> {
        self.trusted.get(name).cloned().or_else(|| self.saved(name))
    }

    /// The first subject that is not trusted as it now is. The record of each other one is brought up to date.
    pub fn doubt(&mut self, subjects: &[Subject]) -> Option<(Subject, Question)> {
        let mut doubts = subjects.iter().filter_map(|subject| {
            let known = self.known(&subject.name);
            let is_new = |(label, digest): &(&String, &Digest)| {
                known.as_ref().is_none_or(|known| known.code.get(*label) != Some(digest))
            };
            let code: Vec<String> = subject.code.iter().filter(is_new).map(|(label, _)| label.clone()).collect();
            if known.as_ref().is_some_and(|known| known.head == subject.head || code.is_empty()) {
                // If this cannot be saved, the user is asked once more than needed.
                let _ = self.trust(subject);
                return None;
            }
            Some((subject.clone(), Question::Trust { subject: subject.name.clone(), code, again: known.is_some() }))
        });
        let first = doubts.next();
        doubts.for_each(drop);
        first
    }

    pub fn trust_for_now(&mut self, subject: Subject) {
        self.for_now.insert(subject.name.clone());
        self.trusted.insert(subject.name.clone(), subject);
    }

    pub fn trust(&mut self, subject: &Subject) -> io::Result<()> {
        // Scaffolds of cases that this process did not select stay trusted.
        let mut known = self.known(&subject.name).unwrap_or_default();
        let before = known.clone();
        (known.name, known.head, known.is_partial) = (subject.name.clone(), subject.head.clone(), subject.is_partial);
        known.code.extend(subject.code.clone());
        self.trusted.insert(subject.name.clone(), known.clone());
        if known == before { Ok(()) } else { self.save(&known) }
    }

    fn save(&self, subject: &Subject) -> io::Result<()> {
        if self.for_now.contains(&subject.name) {
            return Ok(());
        }
        let earlier = self.saved(&subject.name).filter(|_| subject.is_partial);
        let head = earlier.map_or_else(|| subject.head.clone(), |earlier| earlier.head);
        files::write(&self.file(&subject.name), serde_json::to_vec_pretty(&Subject { head, ..subject.clone() })?)
    }

    /// `given` and what the user granted this folder in the explorer before.
    pub fn grants(&self, root: &Path, given: &Grants) -> Grants {
        let name = root.display().to_string();
        let earlier = self.known(&name).unwrap_or_default().grants;
        Grants {
            tools: given.tools.iter().cloned().chain(earlier.tools).collect(),
            withheld: given.withheld.clone(),
            scaffold: given.scaffold || earlier.scaffold,
            servers: given.servers.max(earlier.servers),
        }
    }

    /// The first grant that some of these cases need, and that was neither given nor declined.
    pub fn lacking(&self, cases: &[&Case], project: &Project, grants: &Grants) -> Option<Question> {
        let (mut servers, mut tools) = (BTreeSet::new(), BTreeSet::new());
        let mut needy: [Vec<String>; 3] = Default::default();
        for case in cases {
            for missing in grants::missing(case, &project.suite, grants) {
                let kind = match missing {
                    MissingGrant::Server(name) => {
                        servers.insert(name);
                        0
                    }
                    MissingGrant::Tool(rule) => {
                        tools.insert(rule);
                        1
                    }
                    MissingGrant::Scaffold => 2,
                };
                needy[kind].push(case.name.clone());
                needy[kind].dedup();
            }
        }
        let wanted =
            [Grant::RealServers(Vec::from_iter(servers)), Grant::Tools(Vec::from_iter(tools)), Grant::Scaffolds];
        let mut open = wanted.into_iter().zip(needy);
        let (grant, cases) = open.find(|(grant, cases)| !cases.is_empty() && !self.declined.contains(grant))?;
        Some(Question::Grant { grant, cases })
    }

    pub fn decline(&mut self, grant: Grant) {
        self.declined.insert(grant);
    }

    pub fn forget_grants(&mut self, root: &Path, except: &Grants) -> io::Result<()> {
        let name = root.display().to_string();
        let Some(subject) = self.known(&name).map(|known| Subject { grants: known.grants.within(except), ..known })
        else {
            return Ok(());
        };
        self.trusted.insert(name, subject.clone());
        self.save(&subject)
    }

    /// Grants are asked after trust, so the folder has its record.
    pub fn grant(&mut self, root: &Path, grant: Grant) -> io::Result<()> {
        let subject = self.trusted.get_mut(&root.display().to_string()).ok_or(io::ErrorKind::NotFound)?;
        match grant {
            Grant::Tools(rules) => subject.grants.tools.extend(rules),
            Grant::Scaffolds => subject.grants.scaffold = true,
            Grant::RealServers(_) => subject.grants.servers = Servers::RealWhereUnmocked,
        }
        let subject = subject.clone();
        self.save(&subject)
    }
}
