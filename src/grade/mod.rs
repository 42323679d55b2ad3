//! Turns a run's evidence into verdicts, as `claude plugin eval` does. It knows nothing of weights or arms.

mod calls;
mod input;
mod judge;
mod judge_input;
mod picture;
mod source;

pub use calls::triggers_decided;
pub use input::{GraderInput, input_of};
pub use judge::{VOTES_AT_ONCE, vote};
pub use judge_input::{JudgeInput, judge_call};

use crate::model::digest::Digest;
use crate::model::evidence::Evidence;
use crate::model::grader::{Check, Matches, Source};
use crate::model::js;
use crate::model::text::{counted, one_line};
use crate::model::verdict::Verdict;
use crate::os::files;
use crate::os::matcher::{MatchError, Matcher};

/// Raise it when a grader would give another verdict on the same evidence, so that stored verdicts are made anew.
const RULES_VERSION: u32 = 1;

/// The name under which a check's verdicts are stored.
pub fn key(check: &Check, judge: &str) -> Digest {
    Digest::of(&(RULES_VERSION, check, check.is_judged().then_some(judge)))
}

/// The verdict, or for a judged check what the judge is to be asked.
pub enum Graded {
    Verdict(Verdict),
    ForJudge(JudgeInput),
}

/// Blocks while a regex runs.
pub fn grade(check: &Check, evidence: &Evidence, matcher: &Matcher) -> Graded {
    let graded = match check {
        Check::Regex { pattern, flags, expect, target } => {
            regex(pattern, flags, *expect, target, evidence, matcher).map(Graded::Verdict)
        }
        Check::ToolUsed { call, min, max } => calls::used(call, *min, *max, evidence, matcher).map(Graded::Verdict),
        Check::ToolOrder { before, after } => calls::order(before, after, evidence, matcher).map(Graded::Verdict),
        Check::FileExists { path, exists } => Ok(Graded::Verdict(file_exists(path, *exists, evidence))),
        Check::Llm { criteria, focus } => JudgeInput::of_focus(criteria, focus, evidence).map(Graded::ForJudge),
        Check::Baseline { criteria, reference, .. } => {
            JudgeInput::of_baseline(criteria, reference, evidence).map(Graded::ForJudge)
        }
    };
    graded.unwrap_or_else(|error| Graded::Verdict(error.into()))
}

/// Why a grader could not look at its evidence.
#[derive(Debug, thiserror::Error)]
enum GradeError {
    /// The format counts this against the run, whatever the grader expects.
    #[error("{0}")]
    Fails(String),
    /// Our fault or the machine's.
    #[error("{0}")]
    Unknown(String),
}

impl From<MatchError> for GradeError {
    fn from(error: MatchError) -> Self {
        match error {
            MatchError::Invalid(_) => Self::Fails(error.to_string()),
            MatchError::Runaway | MatchError::Worker(_) => Self::Unknown(error.to_string()),
        }
    }
}

impl From<GradeError> for Verdict {
    fn from(error: GradeError) -> Self {
        match error {
            GradeError::Fails(why) => Self::new(false, why),
            GradeError::Unknown(why) => Self::ungraded(why),
        }
    }
}

fn regex(
    pattern: &str,
    flags: &str,
    expect: Matches,
    target: &Source,
    evidence: &Evidence,
    matcher: &Matcher,
) -> Result<Verdict, GradeError> {
    let text = source::text(target, evidence)?;
    let limit = if matches!(expect, Matches::Exactly(_)) { u64::MAX } else { 1 };
    let count = matcher.find(pattern, flags, &text, limit)?.count;
    let what = format!("/{}/{flags} in {target}", one_line(pattern, 80));
    Ok(match expect {
        Matches::Exactly(wanted) => {
            Verdict::new(count == wanted, format!("{} of {what}, expected {wanted}", counted(count as usize, "hit")))
        }
        _ if count == 0 => {
            Verdict::new(expect == Matches::None, format!("no {what} ({})", files::size(text.len() as u64)))
        }
        _ => Verdict::new(expect == Matches::Some, format!("found {what}")),
    })
}

fn file_exists(glob: &str, wanted: bool, evidence: &Evidence) -> Verdict {
    match js::path_matches(glob, &evidence.files.created).next() {
        Some(path) => Verdict::new(wanted, format!("{} was created", one_line(path, 120))),
        None => {
            let created = counted(evidence.files.created.len(), "new file");
            Verdict::new(!wanted, format!("no {} among {created}", one_line(glob, 120)))
        }
    }
}
