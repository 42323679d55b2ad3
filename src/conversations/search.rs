//! Goes through the user's conversations, newest first and a few files at a time, so that results can show early.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::UserConversations;
use super::read::{PastConversation, PastTurn, SkippedLines, is_jsonl};
use super::reviewed::ReviewedTurns;
use super::signals::{SkillsInTurn, TargetSkills, TurnSignal};
use crate::model::digest::Digest;
use crate::model::layout::Layout;
use crate::model::suite::Suite;
use crate::os::parallel;
use crate::os::scrub::Scrubber;

const FILES_PER_STEP: usize = 32;
/// At most four threads, each of which holds one line of a file.
const FILES_PER_THREAD: usize = 8;
/// Claude Code shortens a long folder's name.
const COMPARED_NAME_CHARS: usize = 80;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConversationScope {
    /// The conversations that were started in this folder or below it.
    Project(PathBuf),
    /// Those that listed or called one of the target's skills.
    WhereListed,
    All,
}

impl ConversationScope {
    pub fn default_for(suite: &Suite) -> Self {
        match suite.only_plugin() {
            Some(plugin) if plugin.layout == Layout::Project => Self::Project(plugin.home().to_owned()),
            _ => Self::WhereListed,
        }
    }

    /// Completes "conversations …".
    pub fn label(&self) -> &'static str {
        match self {
            Self::Project(_) => "in this project",
            Self::WhereListed => "that listed these skills",
            Self::All => "in all projects",
        }
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct FoundTurn {
    pub file: Arc<str>,
    /// From 1.
    pub turn: usize,
    /// Scrubbed, and cut if it is very long.
    pub prompt: String,
    pub skill: String,
    pub signal: TurnSignal,
    pub time: Option<Timestamp>,
    /// Its name among the reviewed turns.
    #[serde(skip)]
    pub key: Digest,
}

/// In how many turns each thing happened to a skill.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SkillCounts {
    pub skill: String,
    pub listed: usize,
    pub fired: usize,
    pub called_by_hand: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchResults {
    pub turns: Vec<Arc<FoundTurn>>,
    pub skills: Vec<SkillCounts>,
    /// How many were in scope.
    pub conversations: usize,
    /// How many turns are left out because they were dismissed or imported.
    pub reviewed: usize,
    pub files: usize,
    #[serde(skip)]
    pub files_read: usize,
    pub skipped_lines: SkippedLines,
    /// The files that could not be opened, or have no readable turn.
    pub unreadable_files: Vec<String>,
}

impl SearchResults {
    /// What was passed over, a sentence each.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.skipped_lines.note());
        match &self.unreadable_files[..] {
            [] => {}
            [file] => notes.push(format!("no readable turn in {file}")),
            [file, rest @ ..] => notes.push(format!("no readable turn in {file} and {} more", rest.len())),
        }
        notes
    }
}

#[derive(Debug)]
pub struct ConversationSearch {
    scope: ConversationScope,
    skills: TargetSkills,
    scrubber: Scrubber,
    reviewed: HashSet<String>,
    files: Vec<PathBuf>,
    /// A forked conversation repeats turns, which count once.
    counted_turns: HashSet<Digest>,
    /// Each turn with a skill that fired in it. These are apart, since a fork lacks what subagents did.
    counted_fires: HashSet<(Digest, usize)>,
    /// By key, where each found turn is among the results, or `None` if it is reviewed.
    positions: HashMap<Digest, Option<usize>>,
    results: SearchResults,
}

impl ConversationSearch {
    /// Lists the files, and opens none. It is about the skill with the id `only`, or else all of the target's.
    pub fn new(user: &UserConversations, suite: &Suite, only: Option<&str>, scope: ConversationScope) -> Self {
        let skills = TargetSkills::of(suite, only);
        let files = newest_first(&user.projects, &scope);
        let unused =
            skills.skills.iter().map(|skill| SkillCounts { skill: skill.id.clone(), ..SkillCounts::default() });
        Self {
            results: SearchResults { skills: unused.collect(), files: files.len(), ..SearchResults::default() },
            scope,
            skills,
            scrubber: user.scrubber.clone(),
            reviewed: user.reviewed.load(),
            files,
            counted_turns: HashSet::new(),
            counted_fires: HashSet::new(),
            positions: HashMap::new(),
        }
    }

    pub fn scope(&self) -> &ConversationScope {
        &self.scope
    }

    pub fn results(&self) -> &SearchResults {
        &self.results
    }

    pub fn is_finished(&self) -> bool {
        self.results.files_read == self.files.len()
    }

    /// Reads the next few files. New turns go to the end of the results.
    pub fn step(&mut self) {
        let files: Vec<_> = self.files[self.results.files_read..].iter().take(FILES_PER_STEP).cloned().collect();
        for (conversation, file) in
            parallel::map(files, FILES_PER_THREAD, |file| (PastConversation::outline(&file), file))
        {
            let conversation = conversation.unwrap_or_default();
            let file = file.to_string_lossy();
            self.results.files_read += 1;
            self.results.skipped_lines += conversation.skipped;
            if conversation.turns.is_empty() {
                self.results.unreadable_files.push(file.into_owned());
            } else {
                self.add(&conversation, &file.into());
            }
        }
    }

    fn add(&mut self, conversation: &PastConversation, file: &Arc<str>) {
        let ours = |names: &Vec<String>| names.iter().filter_map(|name| self.skills.listed_as(name)).collect();
        let listings: Vec<HashSet<usize>> = conversation.listings.iter().map(ours).collect();
        let in_turn = |turn| self.skills.in_turn(turn, conversation.listing(turn));
        let uses: Vec<_> = conversation.turns.iter().map(in_turn).collect();
        let is_in_scope = match &self.scope {
            ConversationScope::Project(root) => {
                conversation.folder.as_ref().is_some_and(|folder| folder.starts_with(root))
            }
            ConversationScope::WhereListed => {
                listings.iter().any(|listed| !listed.is_empty()) || conversation.turns.iter().zip(&uses).any(has_call)
            }
            ConversationScope::All => true,
        };
        if !is_in_scope {
            return;
        }
        self.results.conversations += 1;
        for (turn, used) in conversation.turns.iter().zip(&uses) {
            self.count(turn, turn.listing.map(|index| &listings[index]), used);
        }

        let may_be_lead = |turn: &PastTurn, skill: usize| {
            self.scope != ConversationScope::WhereListed
                || turn.listing.is_some_and(|index| listings[index].contains(&skill))
        };
        for (index, skill, signal) in self.skills.signals(conversation, &uses, may_be_lead) {
            let turn = &conversation.turns[index];
            let skill = self.skills.skills[skill].id.clone();
            let key = ReviewedTurns::key(turn.id, &skill);
            let prompt = self.scrubber.text(&turn.prompt);
            self.keep(FoundTurn {
                file: Arc::clone(file),
                turn: index + 1,
                prompt,
                skill,
                signal,
                time: turn.started,
                key,
            });
        }
    }

    fn count(&mut self, turn: &PastTurn, listed: Option<&HashSet<usize>>, used: &SkillsInTurn) {
        let counts = &mut self.results.skills;
        if self.counted_turns.insert(turn.id) {
            for &skill in listed.into_iter().flatten() {
                counts[skill].listed += 1;
            }
            for &skill in &used.by_hand {
                counts[skill].called_by_hand += 1;
            }
        }
        for &skill in &used.fired {
            if self.counted_fires.insert((turn.id, skill)) {
                counts[skill].fired += 1;
            }
        }
    }

    /// A turn is listed once for a skill, with its strongest signal.
    fn keep(&mut self, found: FoundTurn) {
        let turns = &mut self.results.turns;
        match self.positions.get(&found.key) {
            Some(&Some(position)) if found.signal > turns[position].signal => turns[position] = Arc::new(found),
            Some(_) => {}
            None if self.reviewed.contains(&found.key.to_string()) => {
                self.positions.insert(found.key, None);
                self.results.reviewed += 1;
            }
            None => {
                self.positions.insert(found.key, Some(turns.len()));
                turns.push(Arc::new(found));
            }
        }
    }
}

/// Whether one of the target's skills ran in the turn. Naming one does not show that it was there.
fn has_call((turn, used): (&PastTurn, &SkillsInTurn)) -> bool {
    !used.fired.is_empty() || (turn.command.is_some() && !used.by_hand.is_empty())
}

fn newest_first(projects: &Path, scope: &ConversationScope) -> Vec<PathBuf> {
    let children = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let folders = children(projects).filter(|folder| match scope {
        ConversationScope::Project(root) => may_hold(folder, root),
        ConversationScope::WhereListed | ConversationScope::All => true,
    });
    let mut files: Vec<_> = folders.flat_map(|folder| children(&folder)).filter(|file| is_jsonl(file)).collect();
    files.sort_by_cached_key(|file| (file.metadata().and_then(|metadata| metadata.modified()).ok(), file.clone()));
    files.reverse();
    files
}

/// A folder of conversations is named after their working folder, with `-` for all but letters and digits.
fn may_hold(folder: &Path, project: &Path) -> bool {
    let letters = |path: &Path| -> String {
        path.to_string_lossy().chars().filter(char::is_ascii_alphanumeric).take(COMPARED_NAME_CHARS).collect()
    };
    letters(Path::new(folder.file_name().unwrap_or_default())).starts_with(&letters(project))
}
