//! What a user should know before the results come. Each thing is said once, for as long as it holds.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::console::{self, Stream};
use crate::engine::{Board, Status};
use crate::model::diagnostic::{Code, Diagnostic};
use crate::model::grants::{self, MissingGrant};
use crate::model::plugin::Plugin;
use crate::model::run::Purpose;
use crate::model::settings::{Settings, tool_of};
use crate::model::suite::{Finding, Suite};
use crate::model::text::one_line;
use crate::view::cost;
use crate::view::{Styled, Tone};

/// How many cases a notice names.
const NAMED: usize = 3;

#[derive(Default)]
pub struct Notices {
    load_problems: HashSet<Diagnostic>,
    findings: HashSet<Diagnostic>,
    notes: Vec<String>,
    /// When the last batch whose cost was told started.
    announced: Option<Timestamp>,
    /// What was last said of a subscription's allowance.
    allowance: Option<String>,
}

impl Notices {
    pub fn tell_of_suite(&mut self, suite: &Suite, settings: &Settings) {
        let loaded: HashSet<_> = suite.cases().flat_map(|case| &case.plugins).collect();
        let may_run =
            |plugin: &&Arc<Plugin>| loaded.contains(&plugin.id) || loaded.is_empty() || !settings.prompts.is_empty();
        let of_plugins = suite.plugins_in_view().filter(may_run).flat_map(|plugin| &plugin.problems);
        let of_cases = suite.entries.iter().flat_map(|entry| &entry.problems);
        self.load_problems = tell(of_plugins.chain(&suite.problems).chain(of_cases), &self.load_problems);
        let notes = notes(suite, settings);
        notes.iter().filter(|note| !self.notes.contains(note)).for_each(console::note);
        self.notes = notes;
    }

    /// Only the lints that foretell wasted runs; advice is for `check`. A missing grant or an unlisted skill
    /// is named once.
    pub fn tell_of_findings(&mut self, findings: &[Finding]) {
        let lints =
            findings.iter().map(|finding| &finding.diagnostic).filter(|lint| !self.load_problems.contains(lint));
        let mut remedies = HashSet::new();
        let mut unlisted = HashSet::new();
        let urgent = lints.filter(|lint| match lint.code {
            Code::NeedsGrant => remedies.insert(&lint.help),
            Code::UnlistedSkill => unlisted.insert(&lint.message),
            _ => lint.is_error(),
        });
        self.findings = tell(urgent, &self.findings);
    }

    /// There is news when it is first reported, when billing begins, and if it has changed once nothing runs.
    pub fn news_of_allowance(&mut self, status: &Status) -> Option<String> {
        let allowance = status.allowance?;
        let summary = allowance.summary();
        let is_due = self.allowance.is_none() || allowance.paid_overage || status.progress.is_none();
        if !is_due || summary == self.allowance {
            return None;
        }
        self.allowance.clone_from(&summary);
        summary
    }

    /// As a batch that costs something starts: how much, and the first time, where the prompts go.
    pub fn tell_of_batch(&mut self, board: &Board, settings: &Settings, purpose: Purpose) {
        let (Some(progress), Some(Ok(identity))) = (board.status.progress, &board.identity) else { return };
        let expected = progress.expected;
        if !expected.has_work() || self.announced == Some(progress.started) {
            return;
        }
        let mut line = Styled::new(Tone::Bold, cost::work(&expected, purpose));
        if expected.runs > 1 {
            line = line.and(Tone::Plain, format!(", up to {} at a time", progress.concurrency.min(expected.runs)));
        }
        if self.announced.is_none() {
            let is_per_case = board.suite.cases().any(|case| case.task.model.is_some());
            let unchosen = if is_per_case { "each case's model" } else { "the default model" };
            let setup = format!(
                " · Claude Code {} · {} at {} · {}, judged by {}",
                identity.cli_version,
                identity.login,
                identity.host,
                settings.model.as_deref().unwrap_or(unchosen),
                settings.judge(),
            );
            line = line.and(Tone::Dim, setup);
        }
        self.announced = Some(progress.started);
        Stream::Err.line(line);
    }
}

/// Prints those not told before, and returns all.
fn tell<'a>(problems: impl Iterator<Item = &'a Diagnostic>, told: &HashSet<Diagnostic>) -> HashSet<Diagnostic> {
    let mut all = HashSet::new();
    let news = problems.filter(|problem| all.insert((*problem).clone()) && !told.contains(problem));
    Stream::Err.diagnostics(news);
    all
}

fn notes(suite: &Suite, Settings { grants, selection, prompts, .. }: &Settings) -> Vec<String> {
    let mut needy: BTreeMap<MissingGrant, Vec<&str>> = BTreeMap::new();
    if prompts.is_empty() {
        for case in suite.cases() {
            for grant in grants::missing(case, suite, grants) {
                needy.entry(grant).or_default().push(&case.name);
            }
        }
    }
    let mut notes: Vec<_> =
        needy.iter().map(|(grant, cases)| format!("{} (for {})", advice(grant), some_of(cases))).collect();
    let wanted: BTreeSet<&String> =
        prompts.iter().filter(|each| each.should_fire).flat_map(|each| &each.skill).collect();
    for skill in suite.skills().filter(|skill| wanted.contains(&skill.id)) {
        if let Some(remedy) = skill.how_to_list() {
            notes.push(format!("the model is never shown `{}`, so it cannot choose it; {remedy}", skill.id));
        }
    }
    if suite.entries.is_empty() && prompts.is_empty() {
        let root = suite.root.display();
        notes.push(if selection.name.is_some() || !selection.tags.is_empty() {
            format!("no case in {root} matches --case and --tag")
        } else {
            format!("no case was found in {root}; start one with `skilldelta init --bare NAME`")
        });
    }
    notes
}

fn advice(grant: &MissingGrant) -> String {
    let flag = grant.flag();
    match grant {
        MissingGrant::Server(name) => {
            format!("the server {name} has no mock and is not started; add one, or pass {flag}")
        }
        MissingGrant::Tool(rule) => format!("{} is not granted; pass {flag}", tool_of(rule)),
        MissingGrant::Scaffold => format!("scaffold scripts are skipped; pass {flag} to run them as you"),
    }
}

fn some_of(cases: &[&str]) -> String {
    let names = cases.iter().take(NAMED).map(|name| one_line(name, 60)).collect::<Vec<_>>().join(", ");
    if cases.len() > NAMED { format!("{names} and {} more", cases.len() - NAMED) } else { names }
}
