//! Which prompts a description is tuned on, and which are held out to judge it.

use std::collections::HashSet;

use crate::experiments::prompt::{Prompt, PromptKind};
use crate::model::digest::Digest;

const HELD_OUT_SHARE: f64 = 0.4;
/// Each side needs this many prompts that should fire the skill, and one that should not.
const MIN_WANTED: usize = 2;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Split {
    pub working: Vec<Prompt>,
    pub held_out: Vec<Prompt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "there are too few prompts to hold some out: {wanted} should fire the skill and {others} should not, and it takes \
     at least {} and 2{}",
    2 * MIN_WANTED,
    if *quoted > 0 { format!(", apart from the {quoted} that the skill or another prompt quotes") } else { String::new() }
)]
pub struct TooFew {
    pub wanted: usize,
    pub others: usize,
    pub quoted: usize,
}

impl Split {
    /// Holds out a share of each kind. The choice follows from the prompts' words alone, so trying again, renaming a
    /// case or reordering a file cannot deal a luckier hand. `shown` is what the proposer is told besides prompts.
    pub fn of(mut prompts: Vec<Prompt>, shown: &str) -> Result<Self, TooFew> {
        prompts.sort_by_cached_key(|prompt| (prompt.kind, Digest::of_bytes(words(&prompt.text))));
        let mut seen = HashSet::new();
        prompts.retain(|prompt| seen.insert(words(&prompt.text)));

        let share = |count: usize| (count as f64 * HELD_OUT_SHARE).round() as usize;
        let siblings = count(&prompts, PromptKind::Sibling);
        let mut split = Self::default();
        for alike in prompts.chunk_by(|a, b| a.kind == b.kind) {
            let held = match alike[0].kind {
                // Rounded together, so that a lone sibling's prompt and a lone near miss land on different sides.
                PromptKind::NearMiss => share(siblings + alike.len()) - share(siblings),
                PromptKind::Wanted | PromptKind::Sibling => share(alike.len()),
            };
            split.held_out.extend_from_slice(&alike[..held]);
            split.working.extend_from_slice(&alike[held..]);
        }

        let readable: Vec<_> = split.working.iter().map(|prompt| &*prompt.text).chain([shown]).map(words).collect();
        let is_quoted = |prompt: &mut Prompt| readable.iter().any(|text| text.contains(&words(&prompt.text)));
        let quoted: Vec<_> = split.held_out.extract_if(.., is_quoted).collect();
        let wanted = count(&prompts, PromptKind::Wanted);
        let too_few = TooFew { wanted, others: prompts.len() - wanted, quoted: quoted.len() };
        split.working.extend(quoted);
        let is_enough = |side: &&Vec<Prompt>| (MIN_WANTED..side.len()).contains(&count(side, PromptKind::Wanted));
        if [&split.working, &split.held_out].iter().all(is_enough) { Ok(split) } else { Err(too_few) }
    }
}

fn count(prompts: &[Prompt], kind: PromptKind) -> usize {
    prompts.iter().filter(|prompt| prompt.kind == kind).count()
}

/// The text without case, spacing or punctuation. It starts and ends with a space, so only whole words match.
pub fn words(text: &str) -> String {
    let lower = text.to_lowercase();
    let words: Vec<_> = lower.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    format!(" {} ", words.join(" "))
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::case::CaseId;

    pub fn prompt(kind: PromptKind, text: &str) -> Prompt {
        Prompt { case: CaseId::new(text), name: text.to_owned(), text: text.to_owned(), kind }
    }

    const KINDS: [PromptKind; 3] = [PromptKind::Wanted, PromptKind::Sibling, PromptKind::NearMiss];

    fn prompts(counts: [usize; 3]) -> Vec<Prompt> {
        let numbered = |(kind, count)| (0..count).map(move |number| prompt(kind, &format!("{kind:?} {number}")));
        KINDS.into_iter().zip(counts).flat_map(numbered).collect()
    }

    #[test]
    fn each_kind_gives_its_share_or_there_are_too_few() {
        for (counts, held_out) in [
            ([10, 0, 10], Some([4, 0, 4])),
            ([8, 5, 3], Some([3, 2, 1])),
            ([4, 1, 1], Some([2, 0, 1])),
            ([4, 2, 0], Some([2, 1, 0])),
            ([3, 0, 10], None),
            ([10, 0, 1], None),
            ([0, 0, 0], None),
        ] {
            let split = Split::of(prompts(counts), "").ok();
            assert_eq!(split.map(|split| KINDS.map(|kind| count(&split.held_out, kind))), held_out, "{counts:?}");
        }
    }

    #[test]
    fn order_and_spelling_move_no_prompt_and_a_new_one_moves_at_most_one() {
        let held_out = |prompts| -> HashSet<_> {
            Split::of(prompts, "").unwrap().held_out.iter().map(|prompt| words(&prompt.text)).collect()
        };
        let shouted = |prompt: Prompt| Prompt { text: format!(" {}!\r\n", prompt.text.to_uppercase()), ..prompt };
        assert_eq!(held_out(prompts([9, 3, 6]).into_iter().rev().map(shouted).collect()), held_out(prompts([9, 3, 6])));

        for wanted in 4..40 {
            let (before, mut after) = (held_out(prompts([wanted, 3, 6])), held_out(prompts([wanted + 1, 3, 6])));
            after.remove(&words(&format!("Wanted {wanted}")));
            assert!(before.symmetric_difference(&after).count() <= 1, "with {wanted}");
        }
    }

    #[test]
    fn what_the_proposer_could_read_elsewhere_is_not_held_out() {
        let usual = Split::of(prompts([10, 0, 10]), "").unwrap();
        let secret = &usual.held_out[0];

        let quoted = Split::of(prompts([10, 0, 10]), &format!("Use it for \"{}?\"", secret.text)).unwrap();
        assert_eq!(quoted.held_out, usual.held_out[1..]);

        let twice = [prompts([10, 0, 10]), vec![Prompt { case: CaseId::new("copy"), ..secret.clone() }]].concat();
        assert_eq!(Split::of(twice, "").unwrap(), usual);
    }
}
