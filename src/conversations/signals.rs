//! Which turns say something about a skill.

use std::collections::HashMap;

use jiff::SignedDuration;
use serde::Serialize;

use super::read::{PastConversation, PastTurn};
use super::resemblance::ResemblanceIndex;
use crate::model::plugin::{Component, short_id};
use crate::model::suite::Suite;
use crate::model::trigger::SkillNames;

/// After a longer pause, a call by hand is a new task and no complaint about the last answer.
const SOON: SignedDuration = SignedDuration::from_mins(30);

/// From the weakest evidence to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnSignal {
    /// The prompt resembles the skill's, and the skill did not fire.
    Similar,
    /// The skill did not fire, and the user then called or named it.
    AskedForLater,
    Fired,
}

impl TurnSignal {
    pub fn label(self) -> &'static str {
        match self {
            Self::Similar => "possible miss",
            Self::AskedForLater => "likely miss",
            Self::Fired => "fired",
        }
    }
}

/// The target's skills. The other modules know each by its index here.
#[derive(Debug)]
pub struct TargetSkills {
    pub skills: Vec<Component>,
    /// Per skill, whether its plugin has no name of its own, and so may have been loaded under any.
    has_any_prefix: Vec<bool>,
    by_bare_name: HashMap<String, Vec<usize>>,
    resemblance: ResemblanceIndex,
}

/// What happened to the target's skills in one turn.
#[derive(Debug)]
pub struct SkillsInTurn {
    pub fired: Vec<usize>,
    /// By a slash command, or by name in the prompt.
    pub by_hand: Vec<usize>,
}

impl TargetSkills {
    pub fn of(suite: &Suite, only: Option<&str>) -> Self {
        let mut skills = Vec::new();
        let mut has_any_prefix = Vec::new();
        let mut by_bare_name: HashMap<String, Vec<usize>> = HashMap::new();
        for plugin in suite.plugins_in_view() {
            for skill in plugin.skills().filter(|skill| only.is_none_or(|id| id == skill.id)) {
                for name in [Some(skill.short_id()), skill.name.as_deref()].into_iter().flatten() {
                    let indices = by_bare_name.entry(name.to_lowercase()).or_default();
                    if !indices.contains(&skills.len()) {
                        indices.push(skills.len());
                    }
                }
                has_any_prefix.push(plugin.manifest.is_none() && skill.id != skill.short_id());
                skills.push(skill.clone());
            }
        }
        let resemblance = ResemblanceIndex::new(reference_texts(&skills, suite));
        Self { skills, has_any_prefix, by_bare_name, resemblance }
    }

    fn with_bare_name(&self, name: &str) -> impl Iterator<Item = usize> + use<'_> {
        self.by_bare_name.get(&short_id(name).to_lowercase()).into_iter().flatten().copied()
    }

    /// The skill that a listing means by this name.
    pub fn listed_as(&self, name: &str) -> Option<usize> {
        let exact = self.with_bare_name(name).find(|&index| self.skills[index].id == name);
        exact.or_else(|| self.with_bare_name(name).find(|&index| self.has_any_prefix[index]))
    }

    /// A call may leave out the plugin, unless another skill is listed under the bare name.
    fn called_as(&self, name: &str, listing: &[String]) -> Option<usize> {
        if listing.iter().any(|listed| listed == name) {
            return self.listed_as(name);
        }
        self.listed_as(name).or_else(|| self.with_bare_name(name).find(|&index| self.skills[index].answers_to(name)))
    }

    pub fn in_turn(&self, turn: &PastTurn, listing: &[String]) -> SkillsInTurn {
        let resolve = |names: &[String]| {
            let mut skills: Vec<_> = names.iter().filter_map(|name| self.called_as(name, listing)).collect();
            skills.sort_unstable();
            skills.dedup();
            skills
        };
        let by_hand = match &turn.command {
            Some(command) => vec![command.clone()],
            None => possible_names(&turn.prompt, !turn.fired.is_empty()),
        };
        SkillsInTurn { fired: resolve(&turn.fired), by_hand: resolve(&by_hand) }
    }

    /// Each turn's index with a skill and what the turn says about it. `uses` has an item for each turn.
    pub fn signals(
        &self,
        conversation: &PastConversation,
        uses: &[SkillsInTurn],
        may_be_lead: impl Fn(&PastTurn, usize) -> bool,
    ) -> Vec<(usize, usize, TurnSignal)> {
        let mut signals = Vec::new();
        for (index, (turn, used)) in conversation.turns.iter().zip(uses).enumerate() {
            signals.extend(used.fired.iter().map(|&skill| (index, skill, TurnSignal::Fired)));
            // A skill that the model may not choose cannot be missed.
            for &skill in used.by_hand.iter().filter(|&&skill| self.skills[skill].listed) {
                if let Some(request) = request_before(conversation, uses, turn, skill) {
                    signals.push((request, skill, TurnSignal::AskedForLater));
                }
            }
            if turn.command.is_none() && used.fired.is_empty() && used.by_hand.is_empty() {
                let is_candidate = |skill: usize| self.skills[skill].listed && may_be_lead(turn, skill);
                if let Some(skill) = self.resemblance.closest_skill(&turn.prompt, is_candidate) {
                    signals.push((index, skill, TurnSignal::Similar));
                }
            }
        }
        signals.sort_unstable();
        signals
    }
}

/// The plain request on which the skill stayed quiet, shortly before `call` asked for it.
fn request_before(
    conversation: &PastConversation,
    uses: &[SkillsInTurn],
    call: &PastTurn,
    skill: usize,
) -> Option<usize> {
    for index in conversation.before(call) {
        let turn = &conversation.turns[index];
        let is_long_ago = turn.ended.zip(call.started).is_some_and(|(ended, asked)| asked.duration_since(ended) > SOON);
        if is_long_ago || uses[index].fired.contains(&skill) || uses[index].by_hand.contains(&skill) {
            return None;
        }
        if turn.command.is_none() {
            return if uses[index].by_hand.is_empty() { Some(index) } else { None };
        }
    }
    None
}

/// The words with which a prompt may be naming a skill: `/notes`, `docs:notes`, `release-notes`, and those next to
/// "skill". A plain word after "use" is too common to count, unless a skill did fire.
fn possible_names(prompt: &str, some_skill_fired: bool) -> Vec<String> {
    let lower = prompt.to_lowercase();
    let is_punctuation = |c: char| !c.is_alphanumeric() && c != '/';
    let words: Vec<_> = lower.split_whitespace().map(|word| word.trim_matches(is_punctuation)).collect();
    let mut names = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if word.contains(['/', ':', '-']) {
            names.push(word.trim_start_matches('/').to_owned());
        } else if *word == "skill" {
            // "the release notes skill"
            names.extend((index.saturating_sub(3)..index).map(|start| words[start..index].join("-")));
            names.extend(words.get(index + 1).map(|next| (*next).to_owned()));
        } else if *word == "use" && some_skill_fired {
            names.extend(words.get(index + 1).map(|next| (*next).to_owned()));
        }
    }
    names
}

/// Each skill's name and description as one text, and each prompt that should fire it.
fn reference_texts(skills: &[Component], suite: &Suite) -> Vec<(usize, String)> {
    let mut names = SkillNames::default();
    let mut texts = Vec::new();
    for (index, skill) in skills.iter().enumerate() {
        let own = [Some(skill.short_id()), skill.description.as_deref(), skill.when_to_use.as_deref()];
        texts.push((index, own.into_iter().flatten().collect::<Vec<_>>().join(" ")));
        for case in suite.cases() {
            let mut wanting = case.trigger_graders().filter(|grader| !grader.forbids_firing());
            if wanting.any(|grader| grader.mentions(skill.short_id()) && names.counts(grader, skill) != Some(false)) {
                texts.push((index, case.task.prompt.clone()));
            }
        }
    }
    texts
}
