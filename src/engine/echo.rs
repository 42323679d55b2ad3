//! Notices saves that the runs themselves cause, such as a log in a skill's folder, which would rerun them for ever.

use std::time::{Duration, Instant};

/// A person seldom saves scripts or fixtures more often than this without once letting the runs end.
const REPEATS: usize = 5;

/// What a batch causes to be written may arrive just after its end.
const AFTERMATH: Duration = Duration::from_secs(2);

/// The endings of changes that only an author makes, however often an editor saves them.
const AUTHORED: [&str; 5] = [".md", " description", " prompt", " graders", " settings"];

#[derive(Default)]
pub(super) struct Echo {
    repeats: usize,
    batch_ended: Option<Instant>,
}

impl Echo {
    pub fn batch_ended(&mut self, now: Instant) {
        self.batch_ended = Some(now);
    }

    /// Takes what a save changed, and says whether it is one such save too many.
    pub fn hears(&mut self, changes: &[String], during_batch: bool, now: Instant) -> bool {
        let follows_runs = during_batch || self.batch_ended.is_some_and(|ended| now < ended + AFTERMATH);
        let is_authored = changes.iter().any(|change| AUTHORED.iter().any(|ending| change.ends_with(ending)));
        self.repeats = if follows_runs && !is_authored { self.repeats + 1 } else { 0 };
        if self.repeats < REPEATS {
            return false;
        }
        self.repeats = 0;
        true
    }
}
