//! The reuse rule: what each run is keyed by, and so which edits outdate it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::project::Project;
use super::row::LoadedPlugins;
use crate::grade;
use crate::model::arm::Arm;
use crate::model::case::{Case, Origin};
use crate::model::digest::Digest;
use crate::model::identity::Identity;
use crate::model::mock::Mocks;
use crate::model::plugin::Component;
use crate::model::run::RunKey;
use crate::model::settings::{Grants, Servers, Settings};
use crate::model::suite::Entry;
use crate::model::trigger::SkillNames;
use crate::workspace::{Inputs, Snapshot};

/// Raise it when the way in which runs are set up changes, so that older runs are not taken for new ones.
const RECIPE_VERSION: u32 = 1;

pub(super) struct CasePlan {
    pub entry: Arc<Entry>,
    /// Per grader, the name of its verdicts in the store.
    pub checks: Vec<Digest>,
    pub should_fire: Vec<String>,
    pub must_not_fire: Vec<String>,
    pub trials: Vec<Trial>,
}

/// What one cell wants.
pub(super) struct Trial {
    pub setup: Arc<Setup>,
    pub loaded: LoadedPlugins,
    pub runs: u32,
    /// The graders that apply, each with its weight if it is scored.
    pub graders: Vec<(usize, Option<f64>)>,
    /// The skills whose bodies matter even if no run was seen to touch them; `None` for all.
    reach: Option<BTreeSet<String>>,
}

/// All that starting a run takes, frozen, so that a save in mid-run cannot mix versions.
pub(super) struct Setup {
    pub case: Arc<Case>,
    pub arm: Arm,
    pub key: RunKey,
    /// The key's base without the plugin's other files, which outdate runs but do not restart them.
    pub urgent: Digest,
    pub revision: Digest,
    pub plugins: Vec<Arc<Snapshot>>,
    /// `Err` if no run can start.
    pub inputs: Result<Arc<Inputs>, String>,
    pub grants: Grants,
    pub cli_version: String,
}

impl Trial {
    /// Whether a run made under `made` is as good as one made under `wanted`. `touched` holds the skills that any
    /// run of the case ever reached: going by each run's own would keep misses and reroll hits.
    pub fn accepts(&self, wanted: &RunKey, made: &RunKey, touched: &BTreeSet<String>) -> bool {
        // A scored run goes to its end, so it answers any probe. A probe answers only the question it stopped for.
        made.base == wanted.base
            && (made.stop_rule.is_none() || made.stop_rule == wanted.stop_rule)
            && self.same_bodies(wanted, made, touched)
    }

    /// Whether runs started for `earlier` are still worth finishing.
    pub fn continues(&self, earlier: &Setup, touched: &BTreeSet<String>) -> bool {
        let now = &self.setup;
        earlier.urgent == now.urgent
            && earlier.key.stop_rule == now.key.stop_rule
            && self.same_bodies(&now.key, &earlier.key, touched)
    }

    fn same_bodies(&self, wanted: &RunKey, made: &RunKey, touched: &BTreeSet<String>) -> bool {
        match &self.reach {
            None => wanted.bodies == made.bodies,
            Some(reach) => reach.iter().chain(touched).all(|skill| wanted.bodies.get(skill) == made.bodies.get(skill)),
        }
    }
}

pub(super) struct Planner<'a> {
    project: &'a Project,
    settings: &'a Settings,
    identity: &'a Identity,
    names: &'a mut SkillNames,
    /// Most cases share one set of mocks, whose fixtures can be large.
    mocks: HashMap<*const Mocks, Digest>,
}

impl<'a> Planner<'a> {
    pub fn new(
        project: &'a Project,
        settings: &'a Settings,
        identity: &'a Identity,
        names: &'a mut SkillNames,
    ) -> Self {
        Self { project, settings, identity, names, mocks: HashMap::new() }
    }

    pub fn plan(&mut self, entry: &Arc<Entry>) -> CasePlan {
        let (checks, should_fire, must_not_fire, trials) = Default::default();
        let mut plan = CasePlan { entry: entry.clone(), checks, should_fire, must_not_fire, trials };
        let Some(case) = &entry.case else { return plan };
        plan.checks = case.graders.iter().map(|grader| grade::key(&grader.check, self.settings.judge())).collect();

        self.mocks.entry(Arc::as_ptr(&case.mocks)).or_insert_with(|| Digest::of(&case.mocks));

        let mut named = case.trigger_graders().next().map(|_| BTreeSet::new());
        let plugins = self.project.plugins(case, &Arm::With);
        for (grader, skill) in
            case.trigger_graders().flat_map(|grader| skills(&plugins).map(move |skill| (grader, skill)))
        {
            let counts = self.names.counts(grader, skill);
            if counts != Some(false) {
                named.get_or_insert_default().insert(skill.id.clone());
            }
            let list = match (grader.requires_firing(), grader.forbids_firing()) {
                (true, _) => &mut plan.should_fire,
                (_, true) => &mut plan.must_not_fire,
                _ => continue,
            };
            if counts.unwrap_or_else(|| grader.mentions(skill.short_id())) && !list.contains(&skill.id) {
                list.push(skill.id.clone());
            }
        }

        let has_baseline = case.has_baseline(self.settings.selection.ablation);
        let indicators = case.indicators(has_baseline);
        let triggers: Vec<usize> = (0..case.graders.len()).filter(|&index| case.graders[index].is_trigger()).collect();
        let stop_rule = Digest::of(&triggers.iter().map(|&index| plan.checks[index]).collect::<Vec<_>>());
        let compared = self.project.comparisons.iter().map(|comparison| comparison.arm.clone());
        for arm in [Arm::With].into_iter().chain(has_baseline.then_some(Arm::Without)).chain(compared) {
            if case.origin != Origin::Trigger {
                let applies = |index: &usize| !(indicators[*index] && arm == Arm::Without);
                let weighed = |index: usize| (index, (!indicators[index]).then_some(case.graders[index].weight));
                let graders = (0..case.graders.len()).filter(applies).map(weighed).collect();
                plan.trials.push(self.trial(case, &arm, None, graders, named.as_ref()));
            }
            if arm != Arm::Without && !triggers.is_empty() {
                let graders = triggers.iter().map(|&index| (index, Some(1.0))).collect();
                plan.trials.push(self.trial(case, &arm, Some(stop_rule), graders, named.as_ref()));
            }
        }
        plan
    }

    fn trial(
        &self,
        case: &Arc<Case>,
        arm: &Arm,
        stop_rule: Option<Digest>,
        graders: Vec<(usize, Option<f64>)>,
        named: Option<&BTreeSet<String>>,
    ) -> Trial {
        let Self { project, settings, identity, .. } = self;
        let plugins = project.plugins(case, arm);
        let chosen = if let Arm::Model(model) = arm { Some(model) } else { settings.model.as_ref() };
        let model = chosen.or(case.task.model.as_ref()).cloned();
        let mut grants = settings.grants.clone();
        grants.scaffold &= case.task.scaffold_script.is_some();
        for rules in [&mut grants.tools, &mut grants.withheld] {
            rules.sort();
            rules.dedup();
        }
        let inputs = project.inputs.get(&case.id).cloned().unwrap_or_else(|| Ok(Arc::default()));
        let inputs = case.setup_fault.clone().map_or(inputs, Err);

        let has_servers =
            grants.servers != Servers::Mocked && plugins.iter().any(|each| !each.plugin.servers.is_empty());
        let reads_unseen = grants.offers("Bash") || has_servers || plugins.iter().any(|each| each.starts_programs);
        let entangled = plugins.iter().flat_map(|each| &each.indirect_skills);
        let reach = named.filter(|_| !reads_unseen).map(|named| named.iter().chain(entangled).cloned().collect());

        let urgent = Digest::of(&(
            (RECIPE_VERSION, &identity.cli_version, &identity.login, identity.environment),
            (reads_unseen || grants.scaffold).then_some(identity.search_path),
            (&case.id, &case.task, inputs.as_ref().map(|inputs| inputs.digest), &model, &grants),
            // The judge's model also plays agent mocks.
            (self.mocks[&Arc::as_ptr(&case.mocks)], case.mocks.asks_a_model().then(|| settings.judge())),
            plugins.iter().map(|each| each.always_loaded).collect::<Vec<_>>(),
        ));
        let runs_code = |each: &Snapshot| each.starts_programs || has_servers;
        let other_files = plugins.iter().map(|each| (each.other_files, runs_code(each).then_some(each.readable)));
        let for_scaffold = grants.scaffold.then(|| inputs.as_ref().map(|inputs| inputs.readable));
        let base = Digest::of(&(urgent, other_files.collect::<Vec<_>>(), for_scaffold));
        let bodies: BTreeMap<_, _> = plugins.iter().flat_map(|each| each.bodies.clone()).collect();
        let (key, cli_version) = (RunKey { base, bodies, model, stop_rule }, identity.cli_version.clone());
        let loaded = plugins.iter().map(|snapshot| snapshot.plugin.clone()).collect();
        let setup = Setup {
            case: case.clone(),
            arm: arm.clone(),
            key,
            urgent,
            revision: project.revision,
            plugins,
            inputs,
            grants,
            cli_version,
        };
        Trial { setup: Arc::new(setup), loaded, runs: settings.runs.unwrap_or(case.runs), graders, reach }
    }
}

fn skills(plugins: &[Arc<Snapshot>]) -> impl Iterator<Item = &Component> {
    plugins.iter().flat_map(|snapshot| snapshot.plugin.skills())
}
