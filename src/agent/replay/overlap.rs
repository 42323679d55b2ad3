//! Stands in for the model's choice of skill, by a rule simple enough to state and to play with.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use unicode_segmentation::UnicodeSegmentation;

use crate::model::plugin::Component;

pub const RULE: &str = "The skill whose description shares most words with the prompt fires, if it shares at least \
                        two. Short and filler words do not count.";

const SHARED_WORDS_NEEDED: usize = 2;
/// In bytes, which leaves out "the" and "for" but keeps accented words as short as "đủ".
const SHORTEST_WORD: usize = 4;
const FILLERS: [&str; 14] =
    ["about", "also", "does", "from", "have", "that", "their", "them", "they", "this", "what", "when", "with", "your"];

pub struct Choice<'a> {
    pub skill: &'a Component,
    pub shared: Vec<String>,
}

/// The skill that fires. A tie goes to the first.
pub fn choose<'a>(prompt: &str, skills: impl Iterator<Item = &'a Component>) -> Option<Choice<'a>> {
    let prompt = words(prompt);
    let choice = |skill: &'a Component| {
        let listing = skill.description.iter().chain(&skill.when_to_use).flat_map(|text| words(text)).collect();
        Choice { skill, shared: prompt.intersection(&listing).cloned().collect() }
    };
    let rivals = skills.filter(|skill| skill.listed).map(choice);
    rivals.filter(|choice| choice.shared.len() >= SHARED_WORDS_NEEDED).min_by_key(|choice| Reverse(choice.shared.len()))
}

/// The percentage of their words that two prompts share.
pub fn likeness(one: &str, other: &str) -> usize {
    let (one, other) = (words(one), words(other));
    100 * one.intersection(&other).count() / one.union(&other).count().max(1)
}

fn words(text: &str) -> BTreeSet<String> {
    let words = text.unicode_words().map(str::to_lowercase);
    words.filter(|word| word.len() >= SHORTEST_WORD && !FILLERS.contains(&word.as_str())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::diagnostic::Place;
    use crate::model::plugin::ComponentKind;

    #[test]
    fn the_skill_that_shares_most_fires_if_it_shares_two_words() {
        let skill = |id: &str, description: &str| Component {
            id: id.into(),
            description: Some(description.into()),
            listed: true,
            ..Component::blank(ComponentKind::Skill, Place { file: id.into(), line: 1, column: 1 })
        };
        let skills = [
            skill("count", "Counts the words in a draft. Đủ dài."),
            skill("edit", "Edits a draft's words, tone and style."),
        ];
        for (prompt, expected) in [
            ("How many WORDS has this draft?", Some("count")),
            ("Fix the words, tone and style of my draft.", Some("edit")),
            ("đủ dài chưa?", Some("count")),
            ("What is the draft in a boat?", None),
            ("words words words", None),
        ] {
            assert_eq!(choose(prompt, skills.iter()).map(|choice| choice.skill.id.as_str()), expected, "{prompt}");
        }
    }
}
