//! One revision against another: the words that changed, the prompts that flipped, and the files.

use std::collections::BTreeSet;

use crate::engine::Archive;
use crate::model::plugin::short_id;
use crate::model::revision::{FileChange, Revision};
use crate::model::stats::Delta;
use crate::tui::attempt::tick;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{bold, dim, join, line, plain, span};
use crate::tui::widgets::{diff, figures, theme};

#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    pub revision: Revision,
    pub earlier: Option<Revision>,
}

impl Comparison {
    pub fn page(&self, archive: &Archive) -> Vec<Block> {
        let Some(earlier) = &self.earlier else {
            let described =
                |(skill, text): (&String, &String)| [heading(skill), Block::line(plain(text)), Block::gap()];
            return self.revision.descriptions.iter().flat_map(described).collect();
        };
        let mut blocks = self.descriptions(earlier);
        blocks.extend(self.flips(earlier));
        match archive.changes(earlier.id, self.revision.id) {
            Ok(files) => blocks.extend(files.iter().flat_map(file)),
            Err(error) => {
                blocks.extend([Block::gap(), Block::line(dim(format!("The files cannot be compared: {error}")))])
            }
        }
        blocks
    }

    fn descriptions(&self, earlier: &Revision) -> Vec<Block> {
        let skills: BTreeSet<_> = earlier.descriptions.keys().chain(self.revision.descriptions.keys()).collect();
        let changed = skills.into_iter().filter_map(|skill| {
            let [before, after] =
                [earlier, &self.revision].map(|side| side.descriptions.get(skill).map_or("", String::as_str));
            (before != after).then(|| [heading(skill), Block::line(diff::words(before, after)), Block::gap()])
        });
        changed.flatten().collect()
    }

    fn flips(&self, earlier: &Revision) -> Vec<Block> {
        let flips = self.revision.against(earlier);
        let Some(overall) = flips.overall else {
            return vec![Block::line(dim("No case has run on both revisions with the same prompt and graders."))];
        };
        let flip = |fixed: bool, (name, delta): &(String, Delta)| {
            let mark = tick(Some(fixed));
            let word = span(if fixed { " fixed " } else { " broke " }, mark.style);
            let change = dim(format!(" {:.2} → {:.2}, {}", delta.against.mean, delta.of.mean, delta.reading()));
            Block::line(line([mark, word, plain(name), change]))
        };
        let overall = Block::line(join([bold("On these cases ").into(), figures::reading(overall)]));
        let (broke, fixed) =
            (flips.broke.iter().map(|case| flip(false, case)), flips.fixed.iter().map(|case| flip(true, case)));
        std::iter::once(overall).chain(broke).chain(fixed).collect()
    }
}

fn heading(skill: &str) -> Block {
    Block::line(span(format!("★ {}", short_id(skill)), theme::SKILL))
}

fn file(change: &FileChange) -> Vec<Block> {
    let fate = match (&change.before, &change.after) {
        (None, _) => " added",
        (_, None) => " removed",
        _ => "",
    };
    let [before, after] = [&change.before, &change.after].map(|text| text.as_deref().unwrap_or_default());
    let heading = [Block::gap(), Block::line(line([bold(&change.path), dim(fate)]))];
    heading.into_iter().chain(diff::lines(before, after).into_iter().map(Block::line)).collect()
}
