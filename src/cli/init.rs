//! `skilldelta init`.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};

use super::choices::skill_or_only;
use crate::conversations::{KeptContext, PastConversation, ReviewedTurns, UserConversations};
use crate::headless::Exit;
use crate::headless::console::{self, Stream};
use crate::model::settings::Selection;
use crate::model::suite::Suite;
use crate::model::text::{counted, one_line};
use crate::suite::{self, CaseOnDisk, NewCase, SavedCase};
use crate::view::{Styled, Tone};

const EXAMPLES: &str = "\
Nothing is ever overwritten. To write cases from prompts as you try them, press n in the explorer.

Examples:
  skilldelta init --bare first-case
  skilldelta init --ci
  skilldelta init --from queries.json --skill word-count
  skilldelta init --from CONVERSATION.jsonl --turn 4 --skill word-count";

/// Start a blank case, or make cases of a set of prompts or of a turn in a conversation
#[derive(Args)]
#[command(after_help = EXAMPLES, group = ArgGroup::new("source").required(true))]
pub struct InitCommand {
    /// With --bare, the new case's name. Otherwise the plugin's folder [default: this one]
    #[arg(value_name = "NAME|TARGET")]
    subject: Option<String>,
    /// Write a prompt.md and a grader to fill in, in the plugin of this folder
    #[arg(long, group = "source", requires = "subject")]
    bare: bool,
    /// A set of prompts (JSON, JSON Lines, YAML, CSV, TSV, Markdown files or plain text), an evals.json or a conversation
    #[arg(long, value_name = "FILE", group = "source")]
    from: Option<PathBuf>,
    /// Write a GitHub Actions workflow that runs the suite on each pull request
    #[arg(long, group = "source", conflicts_with_all = ["skill", "dry_run", "turn"])]
    ci: bool,
    /// Where the workflow gets skilldelta: an archive's URL or path, a GitHub repository or an npm package
    #[arg(long, value_name = "SOURCE", requires = "ci", conflicts_with_all = ["bare", "from"])]
    install_from: Option<String>,
    /// The skill of the prompts that name none [default: told from the file and its place]
    #[arg(long, value_name = "NAME", conflicts_with = "bare")]
    skill: Option<String>,
    /// The folder of cases, below the plugin [default: the manifest's experimental.evals, else evals]
    #[arg(long, value_name = "DIR")]
    eval_dir: Option<String>,
    /// Show the files, and write none
    #[arg(long, conflicts_with = "bare")]
    dry_run: bool,
    #[command(flatten)]
    conversation: TurnFlags,
}

#[derive(Args)]
#[command(next_help_heading = "From a conversation")]
struct TurnFlags {
    /// The turn, as `skilldelta conversations` numbers it
    #[arg(long, value_name = "N", conflicts_with = "bare")]
    turn: Option<usize>,
    /// The skill should not have fired
    #[arg(long, requires = "turn")]
    near_miss: bool,
    /// How many earlier turns the case keeps
    #[arg(long, value_name = "N", requires = "turn", default_value_t = KeptContext::default().earlier_turns)]
    earlier_turns: usize,
    /// Keep their tool calls and the output too
    #[arg(long, requires = "turn")]
    tool_output: bool,
    /// On a terminal, save without asking
    #[arg(short, long)]
    yes: bool,
}

impl InitCommand {
    pub fn execute(self) -> Result<Exit> {
        let target = if self.bare { None } else { self.subject.as_deref() };
        let selection =
            Selection { target: target.unwrap_or(".").into(), eval_dir: self.eval_dir.clone(), ..Selection::default() };
        let suite = suite::load(&selection)?;
        if self.ci {
            super::ci::write_workflow(&suite, selection.eval_dir.as_deref(), self.install_from.as_deref())?;
            return Ok(Exit::Success);
        }
        match (&self.from, self.conversation.turn) {
            (None, _) => self.create_bare(&suite)?,
            (Some(file), None) => self.import_set(file, &suite)?,
            (Some(file), Some(number)) => self.import_turn(file, number, &suite)?,
        }
        Ok(Exit::Success)
    }

    fn create_bare(&self, suite: &Suite) -> Result<()> {
        let advice = "start in the plugin's folder, or pass --eval-dir to make cases here on purpose";
        ensure!(suite.has_plugin_at_root() || self.eval_dir.is_some(), "this is no plugin or skill; {advice}");
        let case = suite::create_bare(&suite.eval_dir, self.subject.as_deref().unwrap_or_default())?;
        Stream::Out.line(format!("Created {}; fill in prompt.md and graders/criteria.md", console::near(&case)));
        Ok(())
    }

    fn import_set(&self, file: &Path, suite: &Suite) -> Result<()> {
        let set = match suite::read_set(file, self.skill.as_deref(), suite) {
            Ok(set) => set,
            Err(_) if PastConversation::read(file).is_ok() => {
                bail!("{} is a conversation; add --turn N, as `skilldelta conversations` lists it", file.display())
            }
            Err(error) => return Err(error),
        };
        set.problems.iter().for_each(console::note);
        if self.dry_run {
            let duplicates = suite::find_duplicates(suite, &set.cases);
            let mut new_cases = set.cases.iter().zip(duplicates).filter(|(_, duplicate)| duplicate.is_none());
            return new_cases.try_for_each(|(case, _)| preview(case, suite));
        }
        let created = save(&set.cases, suite)?;
        Stream::Out.line(format!("{} from {}", counted(created, "new case"), file.display()));
        Ok(())
    }

    fn import_turn(&self, file: &Path, number: usize, suite: &Suite) -> Result<()> {
        let TurnFlags { near_miss, earlier_turns, tool_output, yes, .. } = self.conversation;
        let called = skill_or_only(self.skill.clone(), suite)?;
        let (_, skill) = suite::find_skill(suite, &called).map_err(anyhow::Error::msg)?;
        let user = UserConversations::of_this_user()?;
        let conversation = PastConversation::read(file)?;
        let kept = KeptContext { earlier_turns, tool_output };
        let cases = [conversation.to_case(number, &skill.id, !near_miss, kept, &user.scrubber)?];
        let turn = conversation.turn(number)?;

        if suite::find_duplicates(suite, &cases) == [None] {
            preview(&cases[0], suite)?;
            conversation.skipped.note().iter().for_each(console::note);
            if turn.has_image {
                console::note("the prompt's image is left out");
            }
            if !self.dry_run && !yes && !is_confirmed()? {
                Stream::Out.line("Nothing was saved.");
                return Ok(());
            }
        }
        if self.dry_run {
            return Ok(());
        }
        save(&cases, suite)?;
        let key = ReviewedTurns::key(turn.id, &skill.id);
        user.reviewed.add(key).context("the case is saved, but `conversations` will list its turn again")
    }
}

fn preview(case: &NewCase, suite: &Suite) -> Result<()> {
    let CaseOnDisk { dir, files } = CaseOnDisk::plan(case, suite)?;
    for file in files.iter().rev() {
        Stream::Out.line(Styled::new(Tone::Bold, console::near(&dir.join(&file.path))));
        Stream::Out.line(&file.text);
    }
    Ok(())
}

/// Without a terminal nobody can answer, and naming the turn was the choice.
fn is_confirmed() -> Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(true);
    }
    Stream::Err.print(&Styled::new(Tone::Bold, "Save these files? [y/N] "));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(console::is_yes(&answer))
}

/// Says what became of each case, and returns how many were new.
fn save(cases: &[NewCase], suite: &Suite) -> Result<usize> {
    let saved = suite::save_cases(suite, cases)?;
    for (case, saved) in cases.iter().zip(&saved) {
        match saved {
            SavedCase::Created(dir) => Stream::Out.line(format!("Created {}", console::near(dir))),
            SavedCase::Duplicate(duplicate) => {
                console::note(format!("\"{}\" is {duplicate}", one_line(&case.trigger.prompt, 60)))
            }
        }
    }
    Ok(saved.iter().filter_map(SavedCase::created).count())
}
