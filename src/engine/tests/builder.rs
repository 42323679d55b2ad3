//! Projects, plans and records, made in memory.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::{SignedDuration, Timestamp};

use crate::engine::plan::{CasePlan, CellId, CellPlan, Planner, RunSpec};
use crate::engine::policy::Policy;
use crate::engine::project::Project;
use crate::engine::results::{CaseTable, KnownResults, RunIndex, RunOrigin};
use crate::model::activity::Activity;
use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId, Origin, Task};
use crate::model::diagnostic::Place;
use crate::model::digest::Digest;
use crate::model::grader::{CallPattern, Check, Grader, Matches, Source};
use crate::model::identity::Identity;
use crate::model::plugin::{Component, ComponentKind, Plugin, PluginId};
use crate::model::revision::Revision;
use crate::model::run::{Ending, Purpose, Record, RunId, Series};
use crate::model::settings::Settings;
use crate::model::suite::{Entry, Suite};
use crate::model::trigger::SkillNames;
use crate::model::usage::Usage;
use crate::model::verdict::Verdict;
use crate::workspace::Snapshot;

pub const RUN_USD: f64 = 0.25;

/// The skills `apples` and `pears` with a case each, and the case `plain` with no trigger grader. Two runs a cell.
#[derive(Clone)]
pub struct Orchard {
    /// By name, each skill's description and body.
    skills: BTreeMap<&'static str, [String; 2]>,
    /// By name. `None` for a case that does not load.
    pub cases: BTreeMap<&'static str, Option<Case>>,
    /// A file that belongs to no skill.
    pub notes: String,
    pub settings: Settings,
}

impl Orchard {
    pub fn new() -> Self {
        let mut orchard = Self {
            skills: ["apples", "pears"].map(|name| (name, [format!("Knows {name}."), "Ripe.".to_owned()])).into(),
            cases: BTreeMap::new(),
            notes: String::new(),
            settings: Settings::default(),
        };
        orchard.add_case("apple", [fires("apples"), says("ripe")]);
        orchard.add_case("pear", [fires("pears"), says("ripe")]);
        orchard.add_case("plain", [says("hello")]);
        orchard
    }

    pub fn add_case(&mut self, name: &'static str, graders: impl IntoIterator<Item = Grader>) {
        let case = Case {
            id: CaseId::new(name),
            name: name.to_owned(),
            dir: PathBuf::new(),
            origin: Origin::Prose,
            place: Place::start_of(name),
            tags: Vec::new(),
            runs: 2,
            plugins: vec![PluginId::default()],
            own_plugins: vec![PluginId::default()],
            task: Task::new(name),
            graders: graders.into_iter().collect(),
            mocks: Arc::default(),
            setup_fault: None,
        };
        self.cases.insert(name, Some(case));
    }

    pub fn case(&mut self, name: &str) -> &mut Case {
        self.cases.get_mut(name).unwrap().as_mut().unwrap()
    }

    pub fn edit_description(&mut self, skill: &str) {
        self.skills.get_mut(skill).unwrap()[0].push('!');
    }

    pub fn edit_body(&mut self, skill: &str) {
        self.skills.get_mut(skill).unwrap()[1].push('!');
    }

    fn snapshot(&self) -> Snapshot {
        let mut plugin = Plugin { root: "/orchard".into(), name: "orchard".to_owned(), ..Plugin::default() };
        let mut files = vec![("notes.txt".to_owned(), self.notes.clone())];
        for (name, [description, body]) in &self.skills {
            let path = format!("skills/{name}/SKILL.md");
            plugin.components.push(Component {
                id: format!("orchard:{name}"),
                description: Some(description.clone()),
                listed: true,
                ..Component::blank(ComponentKind::Skill, Place::start_of(plugin.root.join(&path)))
            });
            files.push((path, format!("---\ndescription: {description}\n---\n{body}")));
        }
        Snapshot::in_memory(plugin, files)
    }

    pub fn project(&self) -> Project {
        let snapshot = Arc::new(self.snapshot());
        let entry = |(name, case): (&&str, &Option<Case>)| {
            let case = case.clone().map(Arc::new);
            Arc::new(Entry { id: CaseId::new(*name), name: (*name).to_owned(), case, problems: Vec::new() })
        };
        let entries: Vec<_> = self.cases.iter().map(entry).collect();
        let suite = Suite { entries: entries.clone(), plugins: vec![snapshot.plugin.clone()], ..Suite::default() };
        let mut project = Project::unread(Arc::new(suite));
        project.entries = entries;
        project.settings = self.settings.clone();
        project.identity = Some(Ok(Identity::default()));
        project.revision = Digest::of(&self.skills);
        project.current.insert(PluginId::default(), snapshot);
        project
    }

    pub fn revision(&self) -> Revision {
        let project = self.project();
        Revision { id: project.revision, descriptions: project.descriptions(), ..Revision::default() }
    }

    pub fn with_planner<T>(&self, plan: impl FnOnce(&mut Planner) -> T) -> T {
        plan(&mut Planner::new(&self.project(), Policy::COMMAND, &mut SkillNames::default()))
    }

    pub fn plans(&self) -> Vec<CasePlan> {
        self.with_planner(|planner| planner.board())
    }

    pub fn spec(&self, cell: &str) -> Arc<RunSpec> {
        let plans = self.plans();
        plans.iter().flat_map(|case| &case.cells).find(|plan| name_of(&plan.id) == cell).unwrap().spec.clone()
    }

    /// With no batch under way.
    pub fn board(&self, index: &RunIndex) -> CaseTable {
        let mut board = CaseTable::new(self.plans());
        board.refresh(known(index), |_| None);
        board
    }

    /// Gives every scored cell its runs, with a verdict from each grader.
    pub fn run_all(&self, index: &mut RunIndex, passes: bool) {
        for case in self.plans() {
            for plan in case.cells.iter().filter(|plan| plan.id.purpose == Purpose::Score) {
                add_graded_runs(index, &case, plan, passes);
            }
        }
    }
}

fn add_graded_runs(index: &mut RunIndex, case: &CasePlan, plan: &CellPlan, passes: bool) {
    for _ in 0..plan.runs {
        let run = add(index, record(&plan.spec, series(0)));
        for check in &case.checks {
            index.add_verdict(run, *check, Arc::new(Verdict::new(passes, "")));
        }
    }
}

fn grader(check: Check) -> Grader {
    Grader { name: check.kind().to_owned(), weight: 1.0, role: None, check, place: Place::start_of("grader") }
}

pub fn fires(skill: &str) -> Grader {
    let call = CallPattern { tool: "Skill".to_owned(), input_match: Some(skill.to_owned()) };
    grader(Check::ToolUsed { call, min: None, max: None })
}

fn matches_in(target: Source, pattern: &str) -> Grader {
    grader(Check::Regex { pattern: pattern.to_owned(), flags: String::new(), expect: Matches::Some, target })
}

pub fn says(pattern: &str) -> Grader {
    matches_in(Source::LastMessage, pattern)
}

/// It reads a file that the store never keeps.
pub fn reads_a_private_file() -> Grader {
    matches_in(Source::File(".env".to_owned()), "ripe")
}

pub fn judged() -> Grader {
    grader(Check::Llm { criteria: "It is kind.".to_owned(), focus: Source::LastMessage })
}

/// `apple` is scored with the plugin, `apple-` is its baseline, and `apple?` its probe.
pub fn name_of(cell: &CellId) -> String {
    let mark = match cell.purpose {
        Purpose::Probe => "?",
        Purpose::Score if cell.arm == Arm::WITHOUT => "-",
        Purpose::Score => "",
    };
    format!("{}{mark}", cell.case)
}

pub fn names_of<'a>(cells: impl IntoIterator<Item = &'a CellId>) -> String {
    let mut names: Vec<String> = cells.into_iter().map(name_of).collect();
    names.sort();
    names.join(" ")
}

/// The tests' present is hour 0.
pub fn hour(number: i64) -> Timestamp {
    "2026-01-10T12:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(number)
}

/// One that began this long before the last hour.
pub fn series(hours_ago: i64) -> Series {
    Series { started: hour(-1 - hours_ago), size: None }
}

pub fn known(index: &RunIndex) -> KnownResults<'_> {
    KnownResults { index, revisions: &[], reuse: true, now: hour(0) }
}

/// A run that ended well after ten seconds.
pub fn record(spec: &RunSpec, series: Series) -> Record {
    static MADE: AtomicU64 = AtomicU64::new(0);
    Record {
        id: RunId(Digest::of(&MADE.fetch_add(1, Ordering::Relaxed))),
        case: spec.case.id.clone(),
        arm: spec.arm.clone(),
        key: spec.key.clone(),
        series,
        revision: spec.revision,
        started: series.started,
        seconds: 10.0,
        ending: Ending::Completed,
        usage: Usage::from_usd(RUN_USD),
        model: None,
        cli_version: String::new(),
        activity: Activity::default(),
        kept_only: None,
        masked: Default::default(),
    }
}

pub fn add(index: &mut RunIndex, record: Record) -> RunId {
    let id = record.id;
    index.add(Arc::new(record), RunOrigin::ThisSession);
    id
}
