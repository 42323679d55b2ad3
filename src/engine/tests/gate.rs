use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use crate::engine::batch::{Batch, BatchId, Mode};
use crate::engine::budget::Budget;
use crate::engine::event::{Grant, Question};
use crate::engine::forecast::Forecast;
use crate::engine::gate::answers::{AnswerStore, KeptAnswers};
use crate::engine::gate::{BatchRequest, Gate, Proposal, Requester};
use crate::engine::policy::Policy;
use crate::engine::project::CodeSource;
use crate::engine::stop_reason::StopReason;
use crate::model::digest::Digest;
use crate::model::settings::Grants;
use crate::os::lock;

const FOLDER: &str = "/orchard";

/// Clones share their answers, as processes share the folder.
#[derive(Clone, Default)]
struct AnswersInMemory(Arc<Mutex<BTreeMap<String, KeptAnswers>>>);

impl AnswerStore for AnswersInMemory {
    fn read(&self, name: &str) -> Option<KeptAnswers> {
        lock(&self.0).get(name).cloned()
    }

    fn write(&self, answers: &KeptAnswers) -> io::Result<()> {
        lock(&self.0).insert(answers.name.clone(), answers.clone());
        Ok(())
    }
}

/// Words such as `hook=1 scaffold=2 git=main`, with `-plugins` or `-cases` if some of those did not load.
fn source(words: &str) -> CodeSource {
    let mut source =
        CodeSource { name: FOLDER.to_owned(), scaffolds: ["scaffold".to_owned()].into(), ..CodeSource::default() };
    for word in words.split_whitespace() {
        match word.split_once('=') {
            Some(("git", state)) => source.git = Some(Digest::of_bytes(state)),
            Some((name, version)) => {
                source.code.insert(name.to_owned(), Digest::of_bytes(version));
            }
            None if word == "-plugins" => source.lacks_plugins = true,
            None => source.lacks_cases = true,
        }
    }
    source
}

fn request(id: u64, mode: Mode) -> BatchRequest {
    BatchRequest::new(BatchId(id), Batch { mode, ..Batch::default() }, Requester::User)
}

fn proposal(source: &CodeSource, usd: Option<f64>) -> Proposal<'_> {
    let forecast = Forecast { runs: 4, usd, ..Forecast::default() };
    Proposal { forecast, sources: vec![source], missing_grants: Vec::new() }
}

/// Answers each question in turn. Returns their kinds, and why the batch was refused.
fn go_through(gate: &mut Gate, mode: Mode, proposal: &Proposal, answers: &[bool]) -> (String, Option<StopReason>) {
    let budget = Budget::new(Some(10.0));
    let mut asked = Vec::new();
    let mut answers = answers.iter();
    gate.push(request(0, mode), 0);
    while let Some(request) = gate.pop_ready(1) {
        if gate.pass(request, proposal, &budget).is_some() {
            break;
        }
        asked.push(match gate.question().unwrap() {
            Question::Trust { code, .. } => format!("trust({})", code.join(" ")),
            Question::Grant { .. } => "grant".to_owned(),
            Question::Confirm(_) => "confirm".to_owned(),
            Question::Budget { raise_to_usd, .. } => format!("budget({raise_to_usd})"),
        });
        let yes = answers.next().is_none_or(|yes| *yes);
        if let Some((_, reason)) = gate.answer(yes, Path::new(FOLDER), &budget, 1).refused {
            return (asked.join(" "), Some(reason));
        }
    }
    (asked.join(" "), None)
}

fn questions(gate: &mut Gate, source: &CodeSource) -> String {
    go_through(gate, Mode::Missing, &proposal(source, None), &[]).0
}

#[test]
fn questions_come_in_order_and_each_no_has_its_outcome() {
    const ALL: &str = "trust(hook) grant confirm budget(25)";
    let untrusted = Some(StopReason::Untrusted(FOLDER.to_owned()));
    for (policy, answers, asked, refusal) in [
        (Policy::EXPLORER, &[true, false][..], ALL, None),
        (Policy::EXPLORER, &[false], "trust(hook)", untrusted),
        (Policy::EXPLORER, &[true, false, false], "trust(hook) grant confirm", Some(StopReason::Stopped)),
        (Policy::EXPLORER, &[true, false, true, false], ALL, Some(StopReason::Budget)),
        (Policy::COMMAND, &[], "trust(hook)", None),
    ] {
        let source = source("hook=1");
        let proposal =
            Proposal { missing_grants: vec![(Grant::Scaffolds, Vec::new())], ..proposal(&source, Some(20.0)) };
        let mut gate = Gate::new(policy, AnswersInMemory::default());
        assert_eq!(
            go_through(&mut gate, Mode::Confirm, &proposal, answers),
            (asked.to_owned(), refusal),
            "{answers:?}"
        );
    }
}

#[test]
fn nothing_is_asked_where_nothing_is_at_stake() {
    for (policy, code, runs, usd, asked) in [
        (Policy::EXPLORER, "", 4, Some(10.0), ""),
        (Policy::EXPLORER, "", 4, None, ""),
        (Policy::EXPLORER, "hook=1", 0, Some(0.0), ""),
        (Policy::COMMAND, "", 4, None, "trust()"),
    ] {
        let source = source(code);
        let mut proposal = proposal(&source, usd);
        proposal.forecast.runs = runs;
        let mut gate = Gate::new(policy, AnswersInMemory::default());
        assert_eq!(go_through(&mut gate, Mode::Missing, &proposal, &[]).0, asked, "{code} {runs} {usd:?}");
    }
}

#[test]
fn trust_follows_the_users_edits_and_not_what_git_brought() {
    // After a yes to `hook=1 scaffold=1 git=a`, the loads that follow.
    for (why, loads, asked) in [
        ("an edit", &["hook=2 scaffold=1 git=a"][..], ""),
        ("a commit, then an edit", &["hook=1 git=b", "hook=2 git=b"], ""),
        ("an edit, then its commit", &["hook=2 git=a", "hook=2 git=b"], ""),
        ("a pull", &["hook=2 scaffold=1 git=b"], "trust(hook)"),
        ("a pull, then an edit", &["hook=2 git=b", "hook=3 git=b"], "trust(hook)"),
        ("a switch back", &["hook=2 git=a", "hook=1 git=b"], ""),
        ("a conflict that hides a hook", &["git=b -plugins", "hook=2 git=b"], "trust(hook)"),
        ("a conflict that hides a new hook", &["hook=1 git=b -plugins", "hook=1 new=1 git=b"], "trust(new)"),
        ("a pull behind a filter", &["hook=1 git=b -cases", "hook=1 scaffold=2 git=b"], "trust(scaffold)"),
        ("a new hook behind a filter", &["hook=1 git=b -cases", "new=1 git=b -cases"], ""),
        ("an edit behind a filter", &["scaffold=1 git=b -cases", "scaffold=2 git=b -cases"], ""),
    ] {
        for is_reopened in [false, true] {
            let store = AnswersInMemory::default();
            let mut gate = Gate::new(Policy::EXPLORER, store.clone());
            assert_eq!(questions(&mut gate, &source("hook=1 scaffold=1 git=a")), "trust(hook scaffold)");
            for load in loads {
                if is_reopened {
                    gate = Gate::new(Policy::EXPLORER, store.clone());
                }
                gate.note_sources([&source(load)], false);
            }
            assert_eq!(gate.trusts_all(), asked.is_empty(), "{why}");
            assert_eq!(questions(&mut gate, &source(loads.last().unwrap())), asked, "{why}");
            assert!(gate.trusts_all(), "{why}");
        }
    }
}

#[test]
fn a_flag_trusts_this_process_alone_and_no_later_pull() {
    let store = AnswersInMemory::default();
    let mut gate = Gate::new(Policy::COMMAND, store.clone());
    gate.note_sources([&source("hook=1 git=a")], true);
    assert_eq!(questions(&mut gate, &source("hook=1 git=a")), "");
    assert_eq!(questions(&mut gate, &source("hook=2 git=b")), "trust(hook)");
    assert_eq!(questions(&mut Gate::new(Policy::COMMAND, store), &source("hook=1 git=a")), "trust(hook)");
}

#[test]
fn a_grant_waits_for_the_next_load_and_is_remembered_for_the_explorer_alone() {
    let (store, folder, budget) = (AnswersInMemory::default(), Path::new(FOLDER), Budget::default());
    let source = source("");
    let grant = Grant::Tools(vec!["Write".into(), "Bash".into()]);
    let proposal = Proposal { missing_grants: vec![(grant, Vec::new())], ..proposal(&source, None) };
    let mut gate = Gate::new(Policy::EXPLORER, store.clone());
    assert!(gate.pass(request(0, Mode::Missing), &proposal, &budget).is_none());
    assert!(gate.answer(true, folder, &budget, 2).changed_grants);
    assert!(gate.pop_ready(1).is_none() && gate.pop_ready(2).is_some());

    gate.forget_grants(folder, &Grants { tools: vec!["Write".into()], ..Grants::default() }).unwrap();
    for (policy, tools) in [(Policy::EXPLORER, &["Write"][..]), (Policy::COMMAND, &[])] {
        assert_eq!(Gate::new(policy, store.clone()).grants(folder, &Grants::default()).tools, tools);
    }
    assert_eq!(questions(&mut Gate::new(Policy::COMMAND, store), &source), "trust()", "a grant is no trust");
}

#[test]
fn requests_wait_behind_a_question_until_its_own_is_withdrawn() {
    for (withdrawn, next) in [(0, Some(BatchId(1))), (1, None)] {
        let mut gate = Gate::new(Policy::EXPLORER, AnswersInMemory::default());
        gate.pass(request(0, Mode::Missing), &proposal(&source("hook=1"), None), &Budget::default());
        gate.push(request(1, Mode::Missing), 0);
        assert_eq!(gate.withdraw(|request| request.id == BatchId(withdrawn)).len(), 1);
        assert_eq!(gate.question().is_some(), next.is_none());
        assert_eq!(gate.pop_ready(1).map(|request| request.id), next);
    }
}
