//! One revision against another: the words that changed, the prompts that flipped, and the files.

use std::collections::BTreeSet;

use super::RIGHT_SKILL;
use super::timeline::Moment;
use crate::engine::Archive;
use crate::model::plugin::short_id;
use crate::model::revision::{FileChange, Revision};
use crate::model::stats::Delta;
use crate::model::text::counted;
use crate::tui::shown_slot::tick;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::text::{bold, dim, line, plain, span};
use crate::tui::widgets::{diff, figures, theme};

#[derive(Clone, Debug, PartialEq)]
pub struct RevisionPair {
    pub revision: Revision,
    pub earlier: Option<Revision>,
    /// As in a `Moment`. Above 0, the revision is compared with its own earlier results.
    pub round: usize,
}

impl RevisionPair {
    pub fn page(&self, archive: &Archive) -> Vec<Block> {
        let moment = Moment { revision: &self.revision, round: self.round };
        if let Some(again) = moment.remeasurement() {
            let why = format!("The plugin was not edited, but {} changed.", again.changes.join(", "));
            let mut blocks = vec![Block::line(plain(why)), Block::gap()];
            blocks.extend(figure("score", Delta::between(moment.score(), again.score), ""));
            blocks.extend(figure(RIGHT_SKILL, Delta::between(moment.triggers(), again.triggers), ""));
            return blocks;
        }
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

    /// Each figure has its name, since a case's score and its trigger rate can tell different stories.
    fn flips(&self, earlier: &Revision) -> Vec<Block> {
        let comparable: Vec<_> =
            (self.revision.results.iter()).filter_map(|(case, now)| Some((now, earlier.results.get(case)?))).collect();
        let scores: Vec<_> = comparable.iter().filter_map(|(now, before)| now.score_against(before)).collect();
        let triggers: Vec<_> = comparable.iter().filter_map(|(now, before)| now.triggers_against(before)).collect();
        if scores.is_empty() && triggers.is_empty() {
            return vec![Block::line(dim("No case has run on both revisions with the same prompt and graders."))];
        }

        let mut blocks = Vec::new();
        let flips = self.revision.against(earlier);
        for (is_fixed, cases) in [(false, &flips.broke), (true, &flips.fixed)] {
            for (name, _) in cases {
                let mark = tick(Some(is_fixed));
                let word = span(if is_fixed { " fixed " } else { " broke " }, mark.style);
                blocks.push(Block::line(line([mark, word, plain(name)])));
                if let Some((now, before)) = comparable.iter().find(|(now, _)| now.name == *name) {
                    blocks.extend(figure("score", now.score_against(before), ""));
                    blocks.extend(figure(RIGHT_SKILL, now.triggers_against(before), ""));
                }
            }
        }
        blocks.push(Block::line(bold("Over the cases that both revisions ran")));
        for (name, deltas) in [("score", scores), (RIGHT_SKILL, triggers)] {
            let count = format!(", {}", counted(deltas.len(), "case"));
            blocks.extend(figure(name, Delta::across(deltas), &count));
        }
        blocks
    }
}

/// `score  0.50 → 1.00  within noise`.
fn figure(name: &str, delta: Option<Delta>, note: &str) -> Option<Block> {
    let delta = delta?;
    let reading = if delta.value() == 0.0 { "unchanged".to_owned() } else { delta.reading().to_string() };
    let name = dim(format!("  {name:<0$}  ", RIGHT_SKILL.len()));
    let [before, after] = [delta.against, delta.of].map(|rate| figures::score(Some(rate)));
    Some(Block::line(line([name, before, plain(" → "), after, plain(format!("  {reading}")), dim(note)])))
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
