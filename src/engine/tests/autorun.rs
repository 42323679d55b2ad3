use super::builder::{Orchard, hour, judged, names_of, says};
use crate::engine::autorun::Autorun;
use crate::engine::command::Picks;
use crate::engine::event::Watching;
use crate::engine::project::Writer;
use crate::engine::results::{CaseTable, RunIndex};
use crate::model::case::CaseId;
use crate::model::change::{CasePart, Change};
use crate::model::diagnostic::{Code, Diagnostic, Place};
use crate::model::run::Purpose;
use crate::model::suite::Finding;

const WITH_PLUGIN: &str = "apple pear plain";

/// An autorun over an orchard whose first batch has ended.
struct Armed {
    autorun: Autorun,
    orchard: Orchard,
    index: RunIndex,
    board: CaseTable,
    findings: Vec<Finding>,
    loads: u64,
}

impl Armed {
    fn new() -> Self {
        let orchard = Orchard::new();
        let mut index = RunIndex::new(hour(0));
        orchard.run_all(&mut index, true);
        let board = orchard.board(&index);
        let mut armed = Self { autorun: Autorun::default(), orchard, index, board, findings: Vec::new(), loads: 1 };
        armed.start_batch();
        armed
    }

    fn start_batch(&mut self) {
        self.autorun.note_batch(self.board.cells().map(|(plan, _)| &plan.id), &self.findings);
    }

    /// Loads the orchard as it now is, and returns the cells that are rerun.
    fn load(&mut self, change: Change, writer: Writer) -> String {
        self.loads += 1;
        self.autorun.note_board(&self.board);
        self.board = self.orchard.board(&self.index);
        self.autorun.note_findings(&self.findings);
        self.autorun.note_changes(self.loads, &[(change, writer)], &self.board, &self.index);
        self.due()
    }

    fn due(&mut self) -> String {
        names_of(&self.autorun.take_due(&self.board, &self.findings))
    }

    fn save_description(&mut self, writer: Writer) -> String {
        self.orchard.edit_description("apples");
        self.load(Change::Description { skill: "orchard:apples".into() }, writer)
    }

    fn save_case(&mut self, name: &str, part: CasePart, writer: Writer) -> String {
        self.load(Change::Case { id: CaseId::new(name), name: name.into(), part }, writer)
    }

    fn is_paused(&self) -> bool {
        matches!(self.autorun.watching(), Watching::Paused(_))
    }
}

fn error_in(case: Option<&str>) -> Finding {
    let diagnostic = Diagnostic::error(Code::InvalidYaml, Place::start_of("grader"), "", "");
    Finding { case: case.map(CaseId::new), diagnostic }
}

#[test]
fn what_a_change_reruns_depends_on_who_made_it() {
    type Save = fn(&mut Armed, Writer) -> String;
    let body: Save = |armed, writer| {
        armed.orchard.edit_body("apples");
        armed.load(Change::SkillFile("skills/apples/SKILL.md".into()), writer)
    };
    let other_file: Save = |armed, writer| {
        armed.orchard.notes.push('!');
        armed.load(Change::OtherFile("notes.txt".into()), writer)
    };
    let free_grader: Save = |armed, writer| {
        armed.orchard.case("plain").graders.push(says("more"));
        armed.save_case("plain", CasePart::Graders, writer)
    };
    let judged_grader: Save = |armed, writer| {
        armed.orchard.case("plain").graders.push(judged());
        armed.save_case("plain", CasePart::Graders, writer)
    };
    let new_case: Save = |armed, writer| {
        armed.orchard.add_case("plum", [says(".")]);
        armed.save_case("plum", CasePart::Added, writer)
    };
    for (what, save, by_author, by_author_or_run) in [
        ("a description", Armed::save_description as Save, WITH_PLUGIN, WITH_PLUGIN),
        ("a body", body, "apple plain", ""),
        ("another file", other_file, "", ""),
        ("a free grader", free_grader, "", ""),
        ("a judged grader", judged_grader, "plain plain-", "plain plain-"),
        ("a new case", new_case, "plum plum-", ""),
    ] {
        for (writer, rerun) in [
            (Writer::Author, by_author),
            (Writer::AuthorOrRun, by_author_or_run),
            (Writer::Git, ""),
            (Writer::Import, ""),
        ] {
            let mut armed = Armed::new();
            assert_eq!(save(&mut armed, writer), rerun, "{what} by {writer:?}");
            assert_eq!(
                (armed.due(), armed.is_paused()),
                (String::new(), writer == Writer::Git),
                "{what} by {writer:?}"
            );
        }
    }
}

#[test]
fn a_save_reruns_only_picked_cells_while_armed() {
    type Arrange = fn(&mut Armed);
    let table: [(&str, Arrange, &str); 8] = [
        ("before the first batch", |armed| armed.autorun = Autorun::default(), ""),
        ("switched off", |armed| armed.autorun.switch(false), ""),
        ("paused", |armed| armed.autorun.pause("an outage".into()), ""),
        (
            "a batch after a pause",
            |armed| {
                armed.autorun.pause("an outage".into());
                armed.start_batch();
            },
            WITH_PLUGIN,
        ),
        (
            "a batch while switched off",
            |armed| {
                armed.autorun.switch(false);
                armed.start_batch();
            },
            "",
        ),
        ("an earlier stop", |armed| armed.autorun.stop(armed.loads), WITH_PLUGIN),
        ("a stop while the save was being read", |armed| armed.autorun.stop(armed.loads + 1), ""),
        (
            "probes picked",
            |armed| armed.autorun.pick(Picks { purpose: Purpose::Probe, ..Picks::default() }),
            "apple? pear?",
        ),
    ];
    for (why, arrange, rerun) in table {
        let mut armed = Armed::new();
        arrange(&mut armed);
        assert_eq!(armed.save_description(Writer::Author), rerun, "{why}");
    }
}

#[test]
fn a_held_rerun_stays_owed_until_the_user_ends_that() {
    type Meanwhile = fn(&mut Armed);
    let table: [(&str, Meanwhile, &str); 6] = [
        ("nothing", |_| {}, "pear"),
        ("another save", |armed| assert_eq!(armed.save_description(Writer::Author), "apple plain"), "pear"),
        (
            "a look at the probes",
            |armed| {
                armed.autorun.pick(Picks { purpose: Purpose::Probe, ..Picks::default() });
                assert_eq!(armed.save_case("plain", CasePart::Graders, Writer::Author), "");
                armed.autorun.pick(Picks::default());
            },
            "pear",
        ),
        ("a stop", |armed| armed.autorun.stop(armed.loads), ""),
        ("a batch", Armed::start_batch, ""),
        ("a checkout", |armed| assert_eq!(armed.save_description(Writer::Git), ""), ""),
    ];
    for (what, meanwhile, rerun) in table {
        let mut armed = Armed::new();
        armed.findings.push(error_in(Some("pear")));
        assert_eq!(armed.save_description(Writer::Author), "apple plain");
        meanwhile(&mut armed);
        armed.findings.clear();
        assert_eq!(armed.save_case("pear", CasePart::Graders, Writer::Author), rerun, "{what}");
    }
}

#[test]
fn a_case_that_was_broken_during_a_save_is_rerun_when_it_is_mended() {
    let mut armed = Armed::new();
    let pear = armed.orchard.cases.insert("pear", None).unwrap();
    assert_eq!(armed.save_case("pear", CasePart::Whole, Writer::Author), "");
    assert_eq!(armed.save_description(Writer::Author), "apple plain");
    armed.orchard.cases.insert("pear", pear);
    assert_eq!(armed.save_case("pear", CasePart::Whole, Writer::Author), "pear");
}

#[test]
fn an_error_that_the_user_overrode_holds_reruns_again_once_it_comes_back() {
    let mut armed = Armed::new();
    armed.findings.push(error_in(None));
    armed.start_batch();
    for (has_error, rerun) in [(true, WITH_PLUGIN), (false, WITH_PLUGIN), (true, "")] {
        armed.findings = if has_error { vec![error_in(None)] } else { Vec::new() };
        assert_eq!(armed.save_description(Writer::Author), rerun);
    }
}

#[test]
fn saves_that_runs_may_have_made_pause_reruns_unless_the_authors_come_between() {
    use Writer::{Author, AuthorOrRun};
    for (writers, is_paused) in [
        (&[AuthorOrRun; 3][..], false),
        (&[AuthorOrRun; 4], true),
        (&[AuthorOrRun, AuthorOrRun, Author, AuthorOrRun, AuthorOrRun], false),
    ] {
        let mut armed = Armed::new();
        let reruns = writers.iter().filter(|writer| !armed.save_description(**writer).is_empty()).count();
        assert_eq!((armed.is_paused(), reruns), (is_paused, writers.len() - usize::from(is_paused)), "{writers:?}");
    }
}
