//! Whether a prompt shares words with a skill's description or prompts. That is weak evidence of a miss.

use std::collections::{BTreeMap, HashMap, HashSet};

/// Enough of a word to join `water` and `watering`.
const STEM_CHARS: usize = 5;
const MIN_SHARED_WORDS: usize = 2;
/// At least one in this many of the prompt's words must be shared, or every long prompt would resemble every skill.
const WORDS_PER_SHARED: usize = 4;

const COMMON_WORDS: &str = "about after again all also and any are ask asks been before but can could did does don for \
    from get give had has have help her here him his how into its just let like make may more most much need not now \
    off okay one only other our out over please same she should skill some such than thank that the their them then \
    there these they this those too use used user uses using very want wants was were what when where which while who \
    why will with would yes you your";

#[derive(Debug)]
pub struct ResemblanceIndex {
    common_words: HashSet<&'static str>,
    /// The indices of the texts that hold each stem.
    texts_by_stem: HashMap<String, Vec<usize>>,
    /// The skill of each text.
    skills: Vec<usize>,
}

impl ResemblanceIndex {
    /// Takes texts, each with the index of its skill.
    pub fn new(texts: impl IntoIterator<Item = (usize, String)>) -> Self {
        let common_words = COMMON_WORDS.split(' ').collect();
        let mut index = Self { common_words, texts_by_stem: HashMap::new(), skills: Vec::new() };
        for (skill, text) in texts {
            for stem in index.stems(&text) {
                index.texts_by_stem.entry(stem).or_default().push(index.skills.len());
            }
            index.skills.push(skill);
        }
        index
    }

    /// The skill that has the most words in common with the prompt, if they are enough.
    pub fn closest_skill(&self, prompt: &str, is_candidate: impl Fn(usize) -> bool) -> Option<usize> {
        let stems = self.stems(prompt);
        let mut shared: BTreeMap<usize, usize> = BTreeMap::new();
        for text in stems.iter().filter_map(|stem| self.texts_by_stem.get(stem)).flatten() {
            *shared.entry(*text).or_default() += 1;
        }
        let enough = MIN_SHARED_WORDS.max(stems.len().div_ceil(WORDS_PER_SHARED));
        let close = shared.into_iter().filter(|&(text, count)| count >= enough && is_candidate(self.skills[text]));
        close.max_by_key(|&(_, count)| count).map(|(text, _)| self.skills[text])
    }

    fn stems(&self, text: &str) -> HashSet<String> {
        let lower = text.to_lowercase();
        let words = lower.split(|c: char| !c.is_alphanumeric());
        let telling = words.filter(|word| word.len() > 2 && !self.common_words.contains(word));
        telling.map(|word| word.trim_end_matches('s').chars().take(STEM_CHARS).collect()).collect()
    }
}
