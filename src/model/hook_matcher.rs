//! How Claude Code reads a hook's `matcher`.

use regex::Regex;

pub enum HookMatcher<'a> {
    Everything,
    /// Each is compared with the whole name, and letter case counts.
    Names(Vec<&'a str>),
    /// A JavaScript regex, which may match any part of the name.
    Pattern(&'a str),
}

impl<'a> HookMatcher<'a> {
    pub fn new(matcher: Option<&'a str>) -> Self {
        match matcher {
            None | Some("" | "*") => Self::Everything,
            Some(list) if list.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c)) => {
                Self::Names(list.split(['|', ',']).map(str::trim).filter(|name| !name.is_empty()).collect())
            }
            Some(pattern) => Self::Pattern(pattern),
        }
    }

    /// A pattern that only JavaScript can run, such as one with lookaround, is taken to match.
    pub fn matches(&self, subject: &str) -> bool {
        self.matches_any(&[subject])
    }

    pub fn matches_any(&self, subjects: &[&str]) -> bool {
        let mut subjects = subjects.to_vec();
        // The tool still answers to its older name.
        if subjects.contains(&"Agent") {
            subjects.push("Task");
        }
        match self {
            Self::Everything => true,
            Self::Names(names) => names.iter().any(|name| subjects.contains(name)),
            Self::Pattern(pattern) => match Regex::new(pattern) {
                Ok(pattern) => subjects.iter().any(|subject| pattern.is_match(subject)),
                Err(_) => super::js::Pattern::new(pattern, "").is_ok(),
            },
        }
    }
}
