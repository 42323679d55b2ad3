//! Resolves flags and the config file into `Settings` and `Services`. A flag beats the file.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::config::Config;
use super::flags::{ArmFlags, EngineFlags, FilterFlags, GrantFlags, LogFlags, PromptFlags, TargetFlags};
use super::store;
use crate::agent::claude::ClaudeCli;
use crate::engine::{Budget, Services};
use crate::headless::Writing;
use crate::headless::{CommandSetup, Logging};
use crate::model::arm::{Arm, Version};
use crate::model::settings::{DEFAULT_BUDGET_USD, Selection, Servers, Settings};
use crate::model::suite::Suite;
use crate::os::{Helper, dirs};
use crate::suite;

/// A command's choices while they are put together.
pub struct Choices {
    pub config: Config,
    pub settings: Settings,
    /// The target is an installed plugin, whose folder is not the user's to write in.
    pub is_installed: bool,
}

impl Choices {
    pub fn new(target: &TargetFlags, filter: FilterFlags, grants: GrantFlags) -> Result<Self> {
        let config = Config::load()?;
        let (selection, is_installed) = target.locate()?;
        let name = filter.case.clone().filter(|glob| !glob.is_empty());
        let grants = grants.over(config.grants_for(&selection.target));
        let FilterFlags { tag: tags, ablation, together, claude_md, .. } = filter;
        let selection = Selection { name, tags, ablation, together, claude_md, ..selection };
        Ok(Self { config, settings: Settings { selection, grants, ..Settings::default() }, is_installed })
    }

    /// `open_ended` is for a command that goes on spending as files are saved, and so always has a budget.
    pub fn services(&mut self, flags: EngineFlags, open_ended: bool) -> Result<Services> {
        let Self { config, settings, .. } = self;
        let named = |flag: Option<String>, default: &Option<String>| {
            [flag, default.clone()].into_iter().flatten().find(|model| !model.is_empty())
        };
        settings.runs = flags.runs.or(config.runs);
        settings.jobs = flags.concurrency;
        // Real servers run one at a time unless the command line itself says otherwise.
        if settings.grants.servers == Servers::Mocked {
            settings.jobs = settings.jobs.or(config.concurrency);
        }
        settings.model = named(flags.model, &config.model);
        settings.judge_model = named(flags.judge_model, &config.judge_model);
        settings.trusted = flags.trust_plugin;
        settings.keep_temp = flags.keep_temp;
        let standing_budget = config.budget_usd.unwrap_or(DEFAULT_BUDGET_USD);
        let budget = if open_ended { flags.max_cost_usd.or(Some(standing_budget)) } else { flags.max_cost_usd };
        let budget = Budget::new(budget);
        if flags.allow_overage {
            budget.allow_overage();
        }
        let program = flags.claude.or(config.claude.as_ref().map(|path| path.0.clone()));
        let helper = Helper::this_program().context("cannot find this program's own file")?;
        let data_dir = dirs::data()?;
        let version_file = Some(data_dir.join(dirs::VERSION_FILE));
        let cli = Arc::new(ClaudeCli::new(program, config.pass_env.clone(), helper.clone(), version_file));
        Ok(Services {
            agent: cli.clone(),
            model_client: cli,
            helper,
            budget,
            data_dir,
            store_dir: flags.store.map(path::absolute).transpose()?,
            store_limit: config.store_limit(),
        })
    }

    /// What follows from `--write`.
    pub fn writing(&self, write: bool) -> Result<Writing> {
        ensure!(!(write && self.is_installed), "--write would change an installed plugin; use its source folder");
        Ok(match (write, self.is_installed) {
            (true, _) => Writing::Always,
            (false, true) => Writing::Never,
            (false, false) => Writing::Ask,
        })
    }

    pub fn compare(&mut self, flags: ArmFlags, services: &Services) -> Result<()> {
        let arms = &mut self.settings.comparisons;
        arms.extend(flags.against.map(Version::GitRef).map(Arm::at));
        for id in &flags.against_revision {
            let store = store::existing(&self.settings.selection, services.store_dir.clone(), &self.config)?;
            arms.push(Arm::at(Version::Revision(store::find_revision(store.as_ref(), id)?)));
        }
        arms.extend(flags.against_model.into_iter().map(Arm::on_model));
        let mut neighbours = Vec::new();
        for word in &flags.with_plugin {
            neighbours.extend(suite::neighbour_folders(word).map_err(|why| anyhow!("--with-plugin: {why}"))?);
        }
        if flags.with_installed {
            neighbours.push(suite::installed_neighbours().map_err(|why| anyhow!("--with-installed: {why}"))?);
        }
        if !neighbours.is_empty() {
            arms.push(Arm::beside(neighbours));
        }
        arms.sort();
        arms.dedup();
        Ok(())
    }

    pub fn probe(&mut self, flags: PromptFlags) -> Result<()> {
        let Some(file) = flags.set else { return Ok(()) };
        let suite = suite::load(&self.settings.selection)?;
        self.settings.prompts = suite::read_set(&file, flags.skill.as_deref(), &suite)?.into_prompts()?;
        Ok(())
    }

    /// So that writing them into the plugin does not count as editing it.
    pub fn writes<'a>(&mut self, paths: impl IntoIterator<Item = &'a PathBuf>) {
        self.settings.outputs.extend(paths.into_iter().filter_map(|path| real_path(path)));
    }

    pub fn job(mut self, services: Services, flags: LogFlags) -> CommandSetup {
        self.writes(&flags.debug_file);
        CommandSetup {
            services,
            settings: self.settings,
            logging: Logging { verbose: flags.verbose, file: flags.debug_file },
        }
    }
}

pub fn skill_or_only(named: Option<String>, suite: &Suite) -> Result<String> {
    match (named, &suite.skills().collect::<Vec<_>>()[..]) {
        (Some(named), _) => Ok(named),
        (None, [only]) => Ok(only.id.clone()),
        (None, _) => Err(anyhow!("say which skill this is about, with --skill NAME")),
    }
}

/// Canonical as far as it exists.
fn real_path(path: &Path) -> Option<PathBuf> {
    let path = path::absolute(path).ok()?;
    path.ancestors().find_map(|folder| {
        Some(folder.canonicalize().ok()?.components().chain(path.strip_prefix(folder).ok()?.components()).collect())
    })
}
