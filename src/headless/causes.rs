//! The lines below a table that say why a case failed, or why its pass is in doubt, and what to do.

use std::collections::HashSet;

use super::summary::{REMARK_LIMIT, remark};
use crate::model::text::one_line;
use crate::report::CauseReport;
use crate::view::{Mark, Styled, Tone};

/// The JSON and the HTML report have the others.
const CAUSES_PER_CASE: usize = 3;

/// One hook or description is often behind many cases, so each remedy and each doubt is told once.
#[derive(Default)]
pub struct CauseLines<'a> {
    entries: Vec<CaseCauses<'a>>,
}

struct CaseCauses<'a> {
    name: &'a str,
    mark: Mark,
    headline: String,
    causes: Vec<&'a CauseReport>,
    /// How many later cases pass with the same doubts.
    alike: usize,
}

impl<'a> CauseLines<'a> {
    /// `trouble` is why the case does not pass, if it does not.
    pub fn add(&mut self, name: &'a str, mark: Mark, trouble: Option<String>, causes: &'a [CauseReport]) {
        let mut causes = CauseReport::worth_telling(causes, mark);
        causes.truncate(CAUSES_PER_CASE);
        let Some(headline) = trouble.or_else(|| Some(causes.first()?.message.clone())) else { return };
        let has_same_doubts = |earlier: &&mut CaseCauses<'_>| {
            let is_same = |(a, b): (&&CauseReport, &&CauseReport)| a.is_same_as(b);
            earlier.mark == Mark::Pass
                && earlier.causes.len() == causes.len()
                && earlier.causes.iter().zip(&causes).all(is_same)
        };
        if mark == Mark::Pass
            && let Some(earlier) = self.entries.iter_mut().find(has_same_doubts)
        {
            earlier.alike += 1;
        } else {
            self.entries.push(CaseCauses { name, mark, headline, causes, alike: 0 });
        }
    }

    /// After a blank line, if there are any.
    pub fn render(self) -> Styled {
        let mut text = if self.entries.is_empty() { Styled::default() } else { Styled::from('\n') };
        let mut remedies = HashSet::new();
        for CaseCauses { name, mark, headline, causes, alike } in self.entries {
            let glyph = if mark == Mark::Pass { Styled::new(Tone::Warning, '?') } else { mark.styled() };
            let subject = if alike > 0 { format!("{name} and {alike} more") } else { name.to_owned() };
            text = text.then(remark(glyph, &subject, &headline));
            for cause in causes {
                if cause.message != headline {
                    text = text.and(Tone::Plain, format!("  also: {}\n", one_line(&cause.message, REMARK_LIMIT)));
                }
                let remedy = one_line(&cause.remedy_with_place(), REMARK_LIMIT);
                if remedies.insert(remedy.clone()) {
                    text = text.and(Tone::Dim, format!("    → {remedy}\n"));
                }
            }
        }
        text
    }
}
