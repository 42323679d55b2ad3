//! The engine under random saves, stops, settings and broken files, with runs that end late and in any order.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use skilldelta::agent::Job;
use skilldelta::engine::{Batch, Command, Mode};
use skilldelta::model::digest::Digest;

use super::rig::{Bill, Rig, orchard, parrot};
use crate::explorer::actor::{Script, Step};
use crate::support::Lab;

const CASES: [&str; 3] = ["apple", "pear", "plain"];

#[derive(Clone, Copy, Debug)]
enum Act {
    Run,
    RunAfresh,
    Stop,
    /// Until nothing is under way.
    Wait,
    EditDescription,
    EditPrompt(usize),
    EditOtherFile,
    /// So that it does not load, or so that `check` finds an error.
    Break(usize, bool),
    Mend(usize),
    Import,
    SetRuns(u32),
    SetModel,
}

fn acts() -> impl Strategy<Value = Vec<Act>> {
    let case = || 0..CASES.len();
    let act = prop_oneof![
        3 => Just(Act::Run),
        1 => Just(Act::RunAfresh),
        2 => Just(Act::Stop),
        4 => Just(Act::Wait),
        4 => Just(Act::EditDescription),
        2 => case().prop_map(Act::EditPrompt),
        1 => Just(Act::EditOtherFile),
        2 => (case(), any::<bool>()).prop_map(|(case, loads)| Act::Break(case, loads)),
        3 => case().prop_map(Act::Mend),
        1 => Just(Act::Import),
        1 => (1..3_u32).prop_map(Act::SetRuns),
        1 => Just(Act::SetModel),
    ];
    prop::collection::vec(act, 6..18)
}

fn slow(job: &Job) -> Script {
    static DRAWS: AtomicU64 = AtomicU64::new(0);
    let draw = u64::from_str_radix(&Digest::of(&DRAWS.fetch_add(1, Ordering::Relaxed)).short(), 16).unwrap();
    Box::new(parrot(job).chain([Step::Wait(Duration::from_millis(draw % 40))]))
}

/// What the user has asked for, kept without the engine's help.
#[derive(Default)]
struct Asked {
    is_armed: bool,
    /// The cells, named as on a bill, on which something may have been spent since the engine was last idle.
    allowed: BTreeSet<String>,
    /// The cases whose with-arm must be complete once they are mended and the engine is idle.
    owed: BTreeSet<&'static str>,
    /// Owed to broken cases, which may be paid for at any later time.
    held: BTreeSet<String>,
    broken: BTreeSet<&'static str>,
    imported: Vec<String>,
    /// Those of them that have been in a batch.
    accepted: usize,
}

impl Asked {
    fn allow(&mut self, case: &str, with_baseline: bool) {
        let cells = [case.to_owned(), format!("{case}-")].into_iter().take(1 + usize::from(with_baseline));
        for cell in cells {
            if self.broken.contains(case) {
                self.held.insert(cell.clone());
            }
            self.allowed.insert(cell);
        }
    }

    fn cases(&self) -> Vec<String> {
        CASES.iter().map(|case| (*case).to_owned()).chain(self.imported[..self.accepted].iter().cloned()).collect()
    }
}

fn extra_grader(lab: &Lab, case: &str, pattern: &str) {
    lab.write(format!("plugin/evals/{case}/graders/extra.md"), format!("---\ntype: regex\npattern: {pattern}\n---\n"));
}

fn perform(act: Act, step: usize, lab: &Lab, rig: &mut Rig, asked: &mut Asked) {
    match act {
        Act::Run | Act::RunAfresh => {
            let mode = if matches!(act, Act::Run) { Mode::Missing } else { Mode::Afresh };
            rig.send(Command::Run(Batch { mode, ..Batch::default() }));
            asked.is_armed = true;
            asked.accepted = asked.imported.len();
            for case in asked.cases() {
                asked.allow(&case, true);
            }
            asked.owed.extend(CASES.iter().filter(|case| !asked.broken.contains(*case)));
        }
        Act::Stop => {
            rig.send(Command::Stop);
            asked.owed.clear();
        }
        Act::Wait => return,
        Act::EditDescription => {
            lab.skill("apples", &format!("Knows {step} apples."), "Crisp.");
            if asked.is_armed {
                for case in asked.cases() {
                    asked.allow(&case, false);
                }
                asked.owed.extend(CASES);
            }
        }
        Act::EditPrompt(case) => {
            lab.case(CASES[case], &format!("Describe {step} apples"), &[]);
            if asked.is_armed {
                asked.allow(CASES[case], true);
                asked.owed.insert(CASES[case]);
            }
        }
        Act::EditOtherFile => {
            lab.write("plugin/notes.txt", step.to_string());
            asked.owed.clear();
        }
        Act::Break(case, loads) => {
            extra_grader(lab, CASES[case], if loads { "'('" } else { "[" });
            asked.broken.insert(CASES[case]);
            asked.held.extend(asked.allowed.iter().filter(|cell| cell.starts_with(CASES[case])).cloned());
        }
        Act::Mend(case) => {
            extra_grader(lab, CASES[case], ".");
            // A case that was edited while it did not load is outdated only now.
            if asked.broken.contains(CASES[case]) && asked.is_armed {
                asked.allow(CASES[case], true);
            }
            asked.broken.remove(CASES[case]);
        }
        Act::Import => {
            let name = format!("new{step}");
            lab.case(&name, "---\ntags: [imported]\n---\nDescribe plums", &[("says", "type: regex\npattern: .")]);
            asked.imported.push(name);
        }
        Act::SetRuns(_) | Act::SetModel => {
            match act {
                Act::SetRuns(runs) => rig.settings.runs = Some(runs),
                _ => rig.settings.model = Some(format!("model-{step}")),
            }
            rig.send(Command::Configure(Box::new(rig.settings.clone())));
            asked.owed.clear();
        }
    }
    rig.send(Command::Reload).sync();
}

fn check_at_rest(lab: &Lab, rig: &mut Rig, asked: &mut Asked) -> Result<(), TestCaseError> {
    for cell in rig.rest().bill().runs {
        prop_assert!(asked.allowed.contains(&cell) || asked.held.contains(&cell), "{cell} was paid for unasked");
    }
    asked.allowed.clear();
    asked.held.retain(|cell| asked.broken.contains(cell.trim_end_matches('-')));

    for case in asked.owed.iter().filter(|case| !asked.broken.contains(*case)) {
        let cell = rig.cell(case);
        let counted = cell.runs().filter(|run| run.record.ending.loss().is_none()).count();
        prop_assert_eq!(counted, cell.slots.len(), "{} is owed runs", case);
    }

    if !rig.board().status.forecast.has_work() {
        let mut fresh = Rig::with(lab, |setup| {
            setup.settings = skilldelta::model::settings::Settings { reuse: false, ..rig.settings.clone() };
            setup.services.store_dir = Some(lab.path("fresh"));
        });
        prop_assert_ne!(fresh.run(), Bill::default());
        prop_assert_eq!(rig.results(), fresh.results(), "the results are said to be up to date");
    }
    Ok(())
}

#[test]
fn nothing_is_spent_unasked_nothing_owed_is_forgotten_and_up_to_date_is_true() {
    for seed in 1..=3 {
        let config = Config {
            cases: 10,
            rng_seed: RngSeed::Fixed(seed),
            failure_persistence: None,
            max_shrink_iters: 60,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&acts(), |acts| {
            let lab = orchard();
            lab.case("steady", "Say hello", &[("says", "type: regex\npattern: .")]);
            let mut rig = Rig::with(&lab, |setup| (setup.script, setup.settings.jobs) = (slow, Some(3)));
            let mut asked = Asked { imported: vec!["steady".into()], accepted: 1, ..Asked::default() };
            for (step, act) in acts.into_iter().chain([Act::Wait]).enumerate() {
                perform(act, step, &lab, &mut rig, &mut asked);
                if matches!(act, Act::Wait) {
                    check_at_rest(&lab, &mut rig, &mut asked)?;
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}
