//! The lines below a table that say why a case failed, or why its pass is in doubt, and what to do.

use std::collections::HashSet;

use super::summary::{REMARK_LIMIT, remark};
use crate::model::text::one_line;
use crate::report::CauseReport;
use crate::view::{Mark, Styled, Tone};

/// The JSON and the HTML report have the others.
const CAUSES_PER_CASE: usize = 3;

/// One hook or description is often behind many cases, so each remedy is given once.
#[derive(Default)]
pub struct CauseLines {
    text: Styled,
    remedies: HashSet<String>,
}

impl CauseLines {
    /// `trouble` is why the case does not pass, if it does not.
    pub fn add(&mut self, name: &str, mark: Mark, trouble: Option<String>, causes: &[CauseReport]) {
        let mut causes = CauseReport::worth_telling(causes, mark);
        causes.truncate(CAUSES_PER_CASE);
        let (glyph, headline) = match (trouble, causes.first()) {
            (Some(trouble), _) => (mark.styled(), trouble),
            (None, Some(doubt)) => (Styled::new(Tone::Warning, '?'), doubt.message.clone()),
            (None, None) => return,
        };
        let mut text = remark(glyph, name, &headline);
        for cause in causes {
            if cause.message != headline {
                text = text.and(Tone::Plain, format!("  also: {}\n", one_line(&cause.message, REMARK_LIMIT)));
            }
            let remedy = cause.remedy_with_place();
            if !self.remedies.contains(&remedy) {
                text = text.and(Tone::Dim, format!("    → {}\n", one_line(&remedy, REMARK_LIMIT)));
                self.remedies.insert(remedy);
            }
        }
        self.text = std::mem::take(&mut self.text).then(text);
    }

    /// After a blank line, if there are any.
    pub fn finish(self) -> Styled {
        if self.text.pieces().next().is_none() { self.text } else { Styled::from('\n').then(self.text) }
    }
}
