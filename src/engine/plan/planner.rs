//! Gives each case its cells, and each cell its key.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::{CasePlan, CellPlan, RelevantBodies, RunSpec, SkillSet};
use crate::engine::batch::{Batch, Subset};
use crate::engine::policy::Policy;
use crate::engine::project::{Project, prompt_entries};
use crate::engine::stop_reason::StopReason;
use crate::grade;
use crate::model::arm::Arm;
use crate::model::case::{Case, CaseId, Origin};
use crate::model::digest::Digest;
use crate::model::grader::Grader;
use crate::model::identity::Identity;
use crate::model::mock::Mocks;
use crate::model::plugin::{LoadedPlugins, PluginId, short_id};
use crate::model::run::{Purpose, RunKey};
use crate::model::settings::{Grants, Servers};
use crate::model::suite::Entry;
use crate::model::trigger::SkillNames;
use crate::workspace::Snapshot;

/// Raise it when the way in which runs are set up changes, so that older runs are not taken for new ones.
const RECIPE_VERSION: u32 = 2;

/// The cells that each case is planned for.
struct CellKinds {
    arms: Vec<Arm>,
    purposes: Vec<Purpose>,
    /// In place of the number in the settings or the case.
    runs: Option<u32>,
}

pub struct Planner<'a> {
    project: &'a Project,
    entries: HashMap<&'a CaseId, &'a Arc<Entry>>,
    identity: Identity,
    policy: Policy,
    names: &'a mut SkillNames,
    skill_sets: HashMap<(Vec<PluginId>, Arm), Option<Arc<SkillSet>>>,
    /// Most cases share one set of mocks, whose fixtures can be large.
    mocks: HashMap<*const Mocks, Digest>,
    /// By grader and skill set: the skills that the grader may count, and those that it is known to be about.
    grader_skills: HashMap<(Digest, Digest), (Vec<String>, Vec<String>)>,
}

impl<'a> Planner<'a> {
    pub fn new(project: &'a Project, policy: Policy, names: &'a mut SkillNames) -> Self {
        Self {
            project,
            entries: project.entries.iter().map(|entry| (&entry.id, entry)).collect(),
            // Without a CLI no key matches, and the last results show as stale.
            identity: project.identity.clone().and_then(Result::ok).unwrap_or_default(),
            policy,
            names,
            skill_sets: HashMap::new(),
            mocks: HashMap::new(),
            grader_skills: HashMap::new(),
        }
    }

    /// Every case and prompt, in every arm of the settings, for both purposes.
    pub fn board(&mut self) -> Vec<CasePlan> {
        let project = self.project;
        let kinds =
            CellKinds { arms: project.board_arms(), purposes: vec![Purpose::Score, Purpose::Probe], runs: None };
        project.entries.iter().map(|entry| self.plan(entry, &kinds)).collect()
    }

    /// Fails if there is no CLI, or an arm that the batch names cannot be prepared.
    pub fn batch(&mut self, batch: &Batch) -> Result<Vec<CasePlan>, StopReason> {
        let project = self.project;
        if let Some(Err(error)) = &project.identity {
            return Err(StopReason::Setup(error.clone()));
        }
        if let Some(fault) = batch.named_arms().find_map(|arm| project.fault_of(arm)) {
            return Err(StopReason::Unusable(fault));
        }
        let arms = match &batch.arms {
            Subset::Only(arms) => arms.iter().cloned().collect(),
            Subset::AllBut(left_out) => {
                project.board_arms().into_iter().filter(|arm| !left_out.contains(arm)).collect()
            }
        };
        let kinds = CellKinds { arms, purposes: vec![batch.purpose], runs: batch.runs };
        let mut entries: Vec<_> =
            project.entries.iter().filter(|entry| batch.cases.contains(&entry.id)).cloned().collect();
        entries.extend(prompt_entries(&batch.prompts, &project.suite, &entries));
        Ok(entries.iter().map(|entry| self.plan(entry, &kinds)).collect())
    }

    /// The cells of one of a batch's cases, as the case now is. `None` if it does not load.
    pub fn again(&mut self, earlier: &CasePlan) -> Option<CasePlan> {
        let first = earlier.cells.first()?;
        let mut arms: Vec<Arm> = earlier.cells.iter().map(|cell| cell.id.arm.clone()).collect();
        let entry = match self.entries.get(&earlier.entry.id) {
            Some(entry) if entry.case.is_none() => return None,
            Some(entry) => *entry,
            // An experiment's own prompt is in no suite.
            None if earlier.is_off_the_board => &earlier.entry,
            None => {
                arms.clear();
                &earlier.entry
            }
        };
        Some(self.plan(entry, &CellKinds { arms, purposes: vec![first.id.purpose], runs: Some(first.runs) }))
    }

    fn plan(&mut self, entry: &Arc<Entry>, kinds: &CellKinds) -> CasePlan {
        let mut plan = CasePlan {
            entry: entry.clone(),
            is_off_the_board: !self.entries.contains_key(&entry.id),
            checks: Vec::new(),
            should_fire: Vec::new(),
            must_not_fire: Vec::new(),
            cells: Vec::new(),
        };
        let Some(case) = &entry.case else { return plan };
        let settings = &self.project.settings;
        plan.checks = case.graders.iter().map(|grader| grade::key(&grader.check, settings.judge())).collect();
        let named = self.name_skills(case, &mut plan);

        let has_baseline = case.has_baseline(settings.selection.ablation);
        let runs_baseline = has_baseline && !(self.policy.skips_foregone_baselines && case.has_foregone_baseline());
        let indicators = case.indicators(has_baseline);
        for arm in kinds.arms.iter().filter(|arm| runs_baseline || !arm.is_baseline()) {
            // An arm that could not be prepared has no cells.
            let Some(skills) = self.skill_set(case, arm) else { continue };
            for &purpose in &kinds.purposes {
                let graders = graders_for(case, arm, purpose, &indicators);
                if graders.is_empty() && (purpose == Purpose::Probe || case.origin == Origin::Trigger) {
                    continue;
                }
                let spec = self.spec(case, arm, purpose, skills.clone());
                plan.cells.push(CellPlan {
                    id: spec.cell(),
                    relevant_bodies: relevant_bodies(&spec, &named, &plan),
                    spec: Arc::new(spec),
                    runs: kinds.runs.or(settings.runs).unwrap_or(case.runs),
                    graders,
                });
            }
        }
        plan
    }

    /// Fills in which skills should and must not fire, and returns all that a trigger grader may count.
    fn name_skills(&mut self, case: &Case, plan: &mut CasePlan) -> BTreeSet<String> {
        let mut named = BTreeSet::new();
        let Some(skills) = self.skill_set(case, &Arm::WITH) else { return named };
        for (grader, check) in case.graders.iter().zip(&plan.checks).filter(|(grader, _)| grader.is_trigger()) {
            let known = self.grader_skills.entry((*check, skills.always_loaded));
            let (possible, certain) = known.or_insert_with(|| skills_of(grader, &skills.loaded, self.names));
            named.extend(possible.iter().cloned());
            let list = match (grader.requires_firing(), grader.forbids_firing()) {
                (true, _) => &mut plan.should_fire,
                (_, true) => &mut plan.must_not_fire,
                _ => continue,
            };
            let own = skills.loaded.components_of(&case.own_plugins).map(|own| &own.id);
            let own: Vec<&String> = own.filter(|id| certain.contains(id)).collect();
            for skill in certain.iter().filter(|skill| is_meant(skill, grader, &own)) {
                if !list.contains(skill) {
                    list.push(skill.clone());
                }
            }
        }
        named
    }

    fn skill_set(&mut self, case: &Case, arm: &Arm) -> Option<Arc<SkillSet>> {
        let known = self.skill_sets.entry((case.plugins.clone(), arm.clone()));
        known.or_insert_with(|| self.project.plugins(case, arm).map(SkillSet::of).map(Arc::new)).clone()
    }

    fn spec(&mut self, case: &Arc<Case>, arm: &Arm, purpose: Purpose, skills: Arc<SkillSet>) -> RunSpec {
        let project = self.project;
        let identity = &self.identity;
        let settings = &project.settings;
        let model = arm.model.as_ref().or(settings.model.as_ref()).or(case.task.model.as_ref()).cloned();
        let grants = grants_for(case, &settings.grants);
        let inputs = project.inputs_of(case);
        let starts_programs = grants.scaffold || skills.starts_programs(&grants);
        let mocks = *self.mocks.entry(Arc::as_ptr(&case.mocks)).or_insert_with(|| Digest::of(&case.mocks));

        let inputs_digest = inputs.as_ref().map(|inputs| inputs.digest);
        let files_key = Digest::of(&(&case.task, inputs_digest, mocks, skills.always_loaded));
        let setup_key = Digest::of(&(
            (RECIPE_VERSION, &identity.cli_version, &identity.login, identity.environment),
            (starts_programs || grants.offers("Bash")).then_some(identity.search_path),
            (&model, &grants),
            // The judge's model also plays agent mocks.
            case.mocks.asks_a_model().then(|| settings.judge()),
        ));
        let restart_key = Digest::of(&(files_key, setup_key));
        let readable = (
            if skills.starts_servers(&grants) { skills.readable_by_servers } else { skills.readable_by_hooks },
            grants.scaffold.then(|| inputs.as_ref().map(|inputs| inputs.readable)),
        );
        let key = RunKey {
            base: Digest::of(&(restart_key, skills.other_files, readable)),
            saw_changing_files: false,
            bodies: skills.bodies.clone(),
            stop_rule: (purpose == Purpose::Probe).then(|| stop_rule(case)),
            is_typed_prompt: case.origin == Origin::Trigger,
            request_start: Digest::of(&(&model, &grants, &case.task.disallowed_tools)),
            model,
        };
        RunSpec {
            case: case.clone(),
            arm: arm.clone(),
            files_key,
            restart_key,
            prefixes: [key.request_start, restart_key],
            key,
            revision: project.revision,
            skills,
            inputs,
            grants,
            starts_programs,
            hidden: project.hidden.clone(),
            judge: settings.judge().to_owned(),
            cli_version: identity.cli_version.clone(),
            keep_temp: settings.keep_temp,
        }
    }
}

impl SkillSet {
    fn of(snapshots: Vec<Arc<Snapshot>>) -> Self {
        let digest_of =
            |part: fn(&Snapshot) -> Digest| Digest::of(&Vec::from_iter(snapshots.iter().map(|each| part(each))));
        Self {
            loaded: snapshots.iter().map(|snapshot| snapshot.plugin.clone()).collect(),
            always_loaded: digest_of(|snapshot| snapshot.always_loaded),
            other_files: digest_of(|snapshot| snapshot.other_files),
            readable_by_hooks: digest_of(
                |snapshot| if snapshot.starts_programs { snapshot.readable } else { Digest::default() },
            ),
            readable_by_servers: digest_of(|snapshot| snapshot.readable),
            bodies: Arc::new(snapshots.iter().flat_map(|snapshot| snapshot.bodies.clone()).collect()),
            snapshots,
        }
    }

    fn starts_programs(&self, grants: &Grants) -> bool {
        self.starts_servers(grants) || self.snapshots.iter().any(|snapshot| snapshot.starts_programs)
    }

    fn starts_servers(&self, grants: &Grants) -> bool {
        grants.servers != Servers::Mocked && self.snapshots.iter().any(|snapshot| !snapshot.plugin.servers.is_empty())
    }
}

/// The skills that a trigger grader may count, and those that it is known to be about.
fn skills_of(grader: &Grader, loaded: &LoadedPlugins, names: &mut SkillNames) -> (Vec<String>, Vec<String>) {
    let mut possible = Vec::new();
    let mut certain = Vec::new();
    for skill in loaded.skills() {
        let counts = names.counts(grader, skill);
        if counts != Some(false) {
            possible.push(skill.id.clone());
        }
        if counts.unwrap_or_else(|| grader.mentions(skill.short_id())) {
            certain.push(skill.id.clone());
        }
    }
    (possible, certain)
}

/// Whether a grader is about a skill that its pattern matches. `own` holds the matches in the case's own plugins. A
/// loose pattern does not want other plugins' skills to fire, and a bare name does not forbid their namesakes.
fn is_meant(skill: &String, grader: &Grader, own: &[&String]) -> bool {
    if own.is_empty() || own.contains(&skill) {
        return true;
    }
    grader.forbids_firing() && own.iter().all(|own| short_id(own) != short_id(skill))
}

/// A probe meets only the trigger graders, and a baseline no indicator.
fn graders_for(case: &Case, arm: &Arm, purpose: Purpose, indicators: &[bool]) -> Vec<(usize, Option<f64>)> {
    let mut graders = Vec::new();
    for (index, (grader, &is_indicator)) in case.graders.iter().zip(indicators).enumerate() {
        match purpose {
            Purpose::Probe if grader.is_trigger() && !arm.is_baseline() => graders.push((index, Some(1.0))),
            Purpose::Probe => {}
            Purpose::Score if case.origin == Origin::Trigger => {}
            Purpose::Score if !is_indicator => graders.push((index, Some(grader.weight))),
            Purpose::Score if !arm.is_baseline() => graders.push((index, None)),
            Purpose::Score => {}
        }
    }
    graders
}

/// In one spelling, and without what the case cannot use, so that neither outdates a run.
fn grants_for(case: &Case, given: &Grants) -> Grants {
    let mut grants = given.clone();
    grants.scaffold &= case.task.scaffold_script.is_some();
    for rules in [&mut grants.tools, &mut grants.withheld] {
        rules.sort();
        rules.dedup();
    }
    grants
}

/// Names the point at which a probe stops. "Must fire" and "must not fire" stop at the same call, so they share probes.
fn stop_rule(case: &Case) -> Digest {
    Digest::of(&Vec::from_iter(case.trigger_graders().map(Grader::deciding_call)))
}

/// `named` holds the skills that the case's trigger graders may count.
fn relevant_bodies(spec: &RunSpec, named: &BTreeSet<String>, plan: &CasePlan) -> RelevantBodies {
    let triggers: Vec<&Grader> = spec.case.trigger_graders().collect();
    // Programs and Bash can read a file with no sign in the transcript.
    if triggers.is_empty() || spec.grants.offers("Bash") || spec.skills.starts_programs(&spec.grants) {
        return RelevantBodies::All;
    }
    let mut always: BTreeSet<String> =
        spec.skills.snapshots.iter().flat_map(|each| each.indirect_skills.clone()).collect();
    let stops_at_first_call =
        matches!(triggers[..], [only] if only.deciding_call().is_some_and(|(_, calls)| calls == 1));
    if spec.key.purpose() == Purpose::Probe && stops_at_first_call && spec.case.task.slash_command().is_none() {
        let deciding = plan.should_fire.iter().chain(&plan.must_not_fire).cloned().collect();
        return RelevantBodies::Some { always, deciding };
    }
    always.extend(named.iter().cloned());
    RelevantBodies::Some { always, deciding: BTreeSet::new() }
}
