//! The sections on a pull request's change, and on where the runs came from.

use std::collections::BTreeMap;

use similar::ChangeTag;

use super::format::{bullets, cell, code, fenced, lines, paragraphs, section, table};
use crate::model::diff::differ;
use crate::model::stats::Flip;
use crate::model::text::{counted, one_line};
use crate::report::branch::ChangedFile;
use crate::report::change::{ChangeReport, DescriptionChange};
use crate::report::provenance::Provenance;

/// Each list gets this many bytes. There are seven at most.
const LIST_BYTES: usize = 4_500;
const DESCRIPTION_LIMIT: usize = 1_600;
const PROMPT_LIMIT: usize = 100;
const NAMED_CASES: usize = 15;

pub fn change(change: &ChangeReport) -> String {
    let Some(base) = change.base_name() else { return section("Triggers", skills(change)) };
    let unmeasured = "The earlier version has no results on these cases. To measure it, compare with it as an arm: \
        `--against REF`, or `a` in the explorer.";
    let files = |files: &[ChangedFile]| {
        bullets(files.iter().map(|file| format!("{} {}", code(&file.path), file.change)), LIST_BYTES)
    };
    let mut parts = vec![
        lines(change.descriptions.iter().map(|(skill, texts)| description(skill, texts)), 2 * LIST_BYTES),
        if change.is_unmeasured() { unmeasured.to_owned() } else { String::new() },
        totals(change),
        flips(change),
        skills(change),
    ];
    if let Some(branch) = &change.branch {
        if !branch.skill_files.is_empty() {
            parts.push(format!("Skill files changed:\n\n{}", files(&branch.skill_files)));
        }
        parts.push(match &branch.suite_files[..] {
            [] => "No prompt, grader or mock changed.".to_owned(),
            changed => {
                format!("**The suite changed too.** Every result here is on today's:\n\n{}", files(changed))
            }
        });
    }
    section(&format!("Since {}", code(&base)), paragraphs(parts))
}

/// A sentence to a line, since GitHub does not wrap a block.
fn description(skill: &str, DescriptionChange { before, after }: &DescriptionChange) -> String {
    let [before, after] = [before, after].map(|text| one_line(text.as_deref().unwrap_or_default(), DESCRIPTION_LIMIT));
    let [before, after] =
        [&before, &after].map(|text| text.split_inclusive(". ").map(str::trim_end).collect::<Vec<_>>());
    let diff = differ().diff_slices(&before, &after);
    let marked = diff.iter_all_changes().map(|sentence| match sentence.tag() {
        ChangeTag::Delete => format!("- {}", sentence.value()),
        ChangeTag::Insert => format!("+ {}", sentence.value()),
        ChangeTag::Equal => format!("  {}", sentence.value()),
    });
    format!("The description of {}:\n{}", code(skill), fenced("diff", &marked.collect::<Vec<_>>().join("\n")))
}

fn totals(change: &ChangeReport) -> String {
    let rows = change.totals().into_iter().map(|(measure, cases, delta)| {
        vec![
            format!("{measure}, on {}", counted(cases, "case")),
            format!("{:.2}", delta.between.against.mean),
            format!("{:.2}", delta.between.of.mean),
            format!("{delta}, {}", delta.change_reading()),
        ]
    });
    table(&["", "Before", "After", "Δ"], rows, LIST_BYTES)
}

fn flips(change: &ChangeReport) -> String {
    let rows = change.flips().into_iter().map(|flipped| {
        let what = if flipped.flip == Flip::Fixed { "✓ fixed" } else { "✗ broken" };
        let prompt = cell(&one_line(&flipped.case.prompt, PROMPT_LIMIT));
        vec![what.to_owned(), cell(&flipped.case.case), prompt, flipped.movements().join(". ")]
    });
    table(&["", "Case", "Prompt", "Before → after"], rows, LIST_BYTES)
}

fn skills(change: &ChangeReport) -> String {
    let rows = change.skills.iter().map(|(skill, counts)| vec![cell(skill), counts.recall(), counts.false_fires()]);
    table(&["Skill", "Fires when it should (recall)", "Fires when it must not"], rows, LIST_BYTES)
}

pub fn provenance(provenance: &Provenance, change: &ChangeReport, claude_version: &str) -> String {
    let names = |names: &mut dyn Iterator<Item = &String>| names.map(|name| code(name)).collect::<Vec<_>>().join(", ");
    let mut facts = Vec::new();
    if !provenance.models.is_empty() {
        facts.push(format!("Model: {}", names(&mut provenance.models.iter())));
    }
    if !provenance.judges.is_empty() {
        facts.push(format!("Judge: {}", names(&mut provenance.judges.iter())));
    }
    if !claude_version.is_empty() {
        facts.push(format!("Claude Code: {}", code(claude_version)));
    }
    facts.extend(change.branch.iter().map(|branch| format!("Commit: {}", code(&branch.head()))));

    let mut reused: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for runs in &provenance.reused {
        reused.entry(&runs.arm).or_default().push(runs);
    }
    if reused.is_empty() {
        facts.push("No run was reused".to_owned());
    }
    for (arm, cells) in reused {
        let mut cases: Vec<_> = cells.iter().take(NAMED_CASES).map(|cell| code(&cell.case)).collect();
        if cells.len() > NAMED_CASES {
            cases.push(format!("and {} more", cells.len() - NAMED_CASES));
        }
        let runs = counted(cells.iter().map(|cell| cell.runs).sum(), "run");
        facts.push(format!("Reused in {}: {runs}, of {}", code(arm.as_str()), cases.join(", ")));
    }
    section("Runs", bullets(facts, LIST_BYTES))
}
