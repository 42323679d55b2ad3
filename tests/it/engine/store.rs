//! The store: shared, pruned, damaged, and written by a released version.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;
use skilldelta::engine::Command;
use skilldelta::model::evidence::File;
use skilldelta::store::{DEFAULT_LIMIT, JournalEntry, Store};

use super::rig::{APPLES, Bill, Rig, orchard};
use crate::explorer::actor::{calls, turn};
use crate::support::Lab;

fn stored(lab: &Lab) -> Rig {
    Rig::with(lab, |setup| setup.services.store_dir = Some(lab.path("store")))
}

#[test]
fn two_processes_share_a_store() {
    let lab = orchard();
    let (mut first, mut second) = (stored(&lab), stored(&lab));
    first.run();
    assert_eq!((second.run(), second.results()), (Bill::default(), first.results()));
    assert_eq!(fs::metadata(lab.path("store")).unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn pruning_takes_the_oldest_and_spares_what_is_shown() {
    const LIMIT: u64 = 40_000;
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| setup.services.store_limit = LIMIT);
    rig.run();
    for draft in 1..=12 {
        lab.skill("apples", &format!("Knows {draft} apples."), "Crisp.");
        assert_eq!(rig.save().cells(), "apple pear plain");
    }
    assert!(Store::open(rig.session.archive.dir(), LIMIT).unwrap().summary().unwrap().bytes <= LIMIT);
    assert_eq!(rig.results().len(), 6);

    lab.skill("apples", "Knows 11 apples.", "Crisp.");
    assert_eq!(rig.save().cells(), "");
    lab.skill("apples", "Knows 1 apples.", "Crisp.");
    assert_eq!(rig.save().cells(), "apple pear plain");
}

#[test]
fn saves_that_were_never_run_go_before_any_paid_run() {
    let lab = orchard();
    let mut rig = stored(&lab);
    rig.run();
    let paid = Store::open(&lab.path("store"), DEFAULT_LIMIT).unwrap().summary().unwrap();
    rig.send(Command::Watch(false));
    for draft in 0..8 {
        lab.write("plugin/skills/apples/kinds.md", draft.to_string().repeat(paid.bytes as usize));
        rig.save();
    }
    drop(rig);

    let store = Store::open(&lab.path("store"), 3 * paid.bytes).unwrap();
    assert!(store.prune(&HashSet::new(), &[]).unwrap());
    let left = store.summary().unwrap();
    assert_eq!((left.runs, left.revisions), (paid.runs, 2));
}

#[test]
fn pruning_and_clearing_delete_nothing_behind_a_link() {
    let lab = Lab::new();
    let store = Store::open(&lab.path("store"), 0).unwrap();
    std::os::unix::fs::symlink(lab.write("mine/thesis.txt", "mine").path("mine"), lab.path("store/runs")).unwrap();
    assert!(store.prune(&HashSet::new(), &[]).unwrap());
    store.clear().unwrap();
    assert_eq!(lab.read("mine/thesis.txt"), "mine");
}

#[test]
fn a_store_cleared_under_an_open_engine_is_filled_again() {
    let lab = orchard();
    let mut rig = stored(&lab);
    rig.run();
    Store::open(&lab.path("store"), DEFAULT_LIMIT).unwrap().clear().unwrap();
    assert_eq!(rig.run().runs.len(), 6);
    lab.replace(APPLES, "Knows", "Loves");
    rig.save();
    let first = rig.board().history[0].id;
    let plan = rig.plan_restore(first).unwrap();
    rig.send(Command::Restore(plan)).rest();
    assert_eq!(rig.notices, Vec::<String>::new());
    assert!(lab.read(APPLES).contains("Knows"));
}

#[test]
fn a_run_that_cannot_be_written_can_still_be_read() {
    let lab = orchard();
    let mut rig = stored(&lab);
    lab.write("store/runs", "a file in the folder's place");
    rig.run();
    let mut runs = rig.board().rows().flat_map(|row| &row.cells).flat_map(|cell| cell.runs());
    let paid = runs.find(|run| run.record.ending.loss().is_none()).unwrap().record.id;
    assert!(rig.session.archive.transcript(paid).unwrap().init().is_some());
    assert!(rig.session.archive.evidence(paid).is_ok());
}

#[test]
fn damage_to_any_file_costs_reruns_and_never_a_wrong_verdict() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes.fill(0), |bytes| bytes.extend(b"\n{\"run\":7")];
    for (part, damage) in
        ["journal", "runs", "revisions", "blobs"].iter().flat_map(|part| damages.map(|each| (part, each)))
    {
        let lab = orchard();
        stored(&lab).run();
        for file in lab.files("store").iter().filter(|file| file.to_string_lossy().contains(part)) {
            let mut bytes = fs::read(lab.path(file)).unwrap();
            damage(&mut bytes);
            lab.write(file, bytes);
        }
        for case in ["apple", "pear", "plain"] {
            lab.write(format!("plugin/evals/{case}/graders/new.md"), "---\ntype: regex\npattern: Soft\n---\n");
        }
        let (mut mended, mut fresh) = (stored(&lab), Rig::open(&lab));
        mended.run();
        fresh.run();
        assert_eq!(mended.results(), fresh.results(), "{part}");
    }
}

#[test]
fn a_newer_or_foreign_store_is_refused_and_left_alone() {
    for (file, text, message) in [
        ("skilldelta-format", "2\n", "upgrade"),
        ("skilldelta-format", "", "damaged"),
        ("thesis.txt", "mine", "other files"),
    ] {
        let lab = orchard();
        lab.write(format!("store/{file}"), text).skilldelta("run plugin --store store").run().exits(1).says(message);
        assert_eq!(lab.files("store"), [PathBuf::from("store").join(file)]);
    }
}

#[test]
fn private_files_never_enter_the_store() {
    let lab = orchard();
    lab.write("plugin/.env.local", "PRIVATE=1")
        .write("plugin/.gitignore", "local.txt")
        .write("plugin/local.txt", "PRIVATE");
    stored(&lab).run();
    assert!(lab.files("store").iter().all(|file| !lab.read(file).contains("PRIVATE")));
}

#[test]
fn a_new_file_grader_regrades_a_kept_file_and_reruns_for_one_that_was_not() {
    let lab = orchard();
    let mut rig = Rig::with(&lab, |setup| {
        setup.script = |_| {
            let write = |name: &str| calls(name, "Write", json!({"file_path": name, "content": "ripe"}));
            Box::new(turn([write("report.md"), write(".env")]).into_iter())
        };
    });
    rig.run();
    for (path, rerun) in [("report.md", ""), (".env", "plain plain-")] {
        lab.case(
            "plain",
            "Say hello",
            &[("says", &format!("type: regex\npattern: ripe\ntarget: {{source: file, path: {path}}}"))],
        );
        assert_eq!(rig.save().cells(), rerun);
        assert_eq!(rig.cell("plain").score().unwrap().mean, 1.0);
    }
}

/// `tests/stores` holds a store of each released format. Add to it; never change one.
#[test]
fn a_store_of_format_1_opens_whole() {
    let lab = Lab::new();
    let lines = lab.copy("tests/stores/1", "store").read("store/journal.jsonl").lines().count();
    let store = Store::open(&lab.path("store"), DEFAULT_LIMIT).unwrap();
    let mut entries = Vec::new();
    store.journal().read(|entry| entries.push(entry)).unwrap();
    assert_eq!(entries.len(), lines);

    let (mut runs, mut mock_calls, mut files, mut votes) = (0, 0, 0, 0);
    for entry in &entries {
        match entry {
            JournalEntry::Verdict { verdict, .. } => votes += verdict.votes.len(),
            JournalEntry::Run(record) => {
                let evidence = store.evidence(record.id, None).unwrap();
                assert_eq!(evidence.transcript.init().unwrap().version, record.cli_version);
                runs += 1;
                mock_calls += evidence.mock_calls.unwrap_or_default().len();
                files += evidence.files.entries.values().filter(|file| matches!(file, File::Contents(_))).count();
            }
        }
    }
    assert_eq!((runs, mock_calls, files, votes), (4, 1, 1, 6));
    let [first, second] = &store.revisions()[..] else { panic!("two revisions were stored") };
    assert_eq!(second.against(first).fixed.len(), 1);
    assert_eq!(store.changes(first.id, second.id).unwrap().len(), 1);
}
