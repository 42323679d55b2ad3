//! Valid settings, read from text: the one validator for flags, the config file and the explorer's form. What
//! `claude plugin eval` accepts is accepted here, so that a script needs no change.

use std::path::PathBuf;

use serde::Deserialize;

use super::settings::{MAX_JOBS, rules_in, tool_of, withholdable};

const MAX_RUNS: u32 = 1000;

const NEVER_GRANTED: [&str; 3] = ["Monitor", "EnterWorktree", "ExitWorktree"];

type Parsed<T> = Result<T, String>;

/// An empty value, as an unset shell variable gives, stands for no flag at all.
pub fn unless_empty<T>(parse: fn(&str) -> Parsed<T>) -> impl Fn(&str) -> Parsed<Option<T>> + Clone {
    move |text| if text.is_empty() { Ok(None) } else { parse(text).map(Some) }
}

/// The leading digits count, so `1.5` is 1.
pub fn runs(text: &str) -> Parsed<u32> {
    exact_runs(
        text.trim_start().trim_start_matches('+').split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default(),
    )
}

pub fn exact_runs(text: &str) -> Parsed<u32> {
    let runs = text.trim().parse().ok().filter(|runs| (1..=MAX_RUNS).contains(runs));
    runs.ok_or_else(|| format!("give a whole number from 1 to {MAX_RUNS}"))
}

pub fn jobs(text: &str) -> Parsed<usize> {
    let jobs = text.trim().parse().ok().filter(|jobs| (1..=MAX_JOBS).contains(jobs));
    jobs.ok_or_else(|| format!("give a whole number from 1 to {MAX_JOBS}"))
}

pub fn threshold(text: &str) -> Parsed<f64> {
    number(text)
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or_else(|| "give a number from 0 to 1, such as 0.8".into())
}

pub fn delta(text: &str) -> Parsed<f64> {
    number(text).filter(|delta| delta.abs() <= 1.0).ok_or_else(|| "give a number from -1 to 1, such as -0.05".into())
}

pub fn dollars(text: &str) -> Parsed<f64> {
    number(text).filter(|usd| *usd >= 0.0).ok_or_else(|| "give a number of dollars, 0 or more, such as 2.50".into())
}

/// A unit may follow, as in `5usd`. More digits may not: to read `0,8` as 0 would switch a gate off.
fn number(text: &str) -> Option<f64> {
    text.trim_start()
        .trim_end_matches(|c: char| !c.is_ascii_digit())
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite())
}

pub fn json_path(text: &str) -> Parsed<PathBuf> {
    let advice = "the path must end in .json; if this is the target, put it before --json";
    if text.ends_with(".json") { Ok(text.into()) } else { Err(advice.into()) }
}

/// Permission rules, with commas or spaces between them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Allowed(pub Vec<String>);

impl TryFrom<String> for Allowed {
    type Error = String;

    fn try_from(text: String) -> Parsed<Self> {
        allowed(&text)
    }
}

pub fn allowed(text: &str) -> Parsed<Allowed> {
    let rule = |rule: &str| {
        let tool = tool_of(rule);
        let of_one_server = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
        let wildcard_fits = !tool.contains('*') || of_one_server.is_some_and(|(server, _)| !server.contains('*'));
        match rule {
            _ if tool.is_empty() || tool.contains(')') || rule.contains('(') != rule.ends_with(')') => Err(format!(
                "`{rule}` is no rule; write a tool's name, or one with a pattern, as in `Bash(npm test *)`"
            )),
            _ if !wildcard_fits => Err(format!("`{rule}` is too wide; name a tool, or a server as in `mcp__shop__*`")),
            _ if NEVER_GRANTED.contains(&tool) => Err(format!("{tool} is never available in an eval")),
            _ => Ok(rule.to_owned()),
        }
    };
    rules_in(text).map(rule).collect::<Parsed<_>>().map(Allowed)
}

/// Names of built-in tools, with commas or spaces between them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct Withheld(pub Vec<String>);

impl TryFrom<String> for Withheld {
    type Error = String;

    fn try_from(text: String) -> Parsed<Self> {
        withheld(&text)
    }
}

pub fn withheld(text: &str) -> Parsed<Withheld> {
    rules_in(text).map(withholdable).collect::<Parsed<_>>().map(Withheld)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_read_from_their_leading_digits() {
        let read = ["3", "1.5", "2x", " 2", "51", "0", "-1", "abc", "99999999999"].map(|text| runs(text).ok());
        assert_eq!(read, [Some(3), Some(1), Some(2), Some(2), Some(51), None, None, None, None]);
    }

    #[test]
    fn a_threshold_is_never_misread() {
        let read = ["0.8", ".5", "1", "0.5x", "0,8", "80%", "-1", "NaN"].map(|text| threshold(text).ok());
        assert_eq!(read, [Some(0.8), Some(0.5), Some(1.0), Some(0.5), None, None, None, None]);
    }

    #[test]
    fn rules_are_split_outside_their_brackets() {
        let rules = allowed("Write,Edit Bash(echo (a), b *)  mcp__shop__*").unwrap();
        assert_eq!(rules.0, ["Write", "Edit", "Bash(echo (a), b *)", "mcp__shop__*"]);
    }

    #[test]
    fn what_the_reference_refuses_is_refused() {
        for rule in ["Bash(", "Bash)", "(x)", "*", "Ba*", "mcp__*", "mcp__a*", "Monitor"] {
            assert!(allowed(rule).is_err(), "{rule}");
        }
        for name in ["Nope", "agent", "Bash(rm *)", "mcp__shop__refund"] {
            assert!(withheld(name).is_err(), "{name}");
        }
    }
}
