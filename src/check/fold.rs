//! Folds findings of one kind into one, so that many hints do not bury an error.

use std::collections::HashMap;

use crate::model::diagnostic::Diagnostic;

/// How many warnings of one code stand alone, if each has a remedy of its own.
const WARNINGS_PER_CODE: usize = 8;
const ERRORS_PER_CODE: usize = 20;

pub struct Folded<'a> {
    pub first: &'a Diagnostic,
    pub repeats: Vec<&'a Diagnostic>,
}

/// In the order of each group's first finding.
pub fn fold<'a>(diagnostics: impl IntoIterator<Item = &'a Diagnostic>) -> Vec<Folded<'a>> {
    let mut groups: Vec<Folded<'a>> = Vec::new();
    let mut by_code: HashMap<_, Vec<usize>> = HashMap::new();
    for diagnostic in diagnostics {
        let of_code = by_code.entry((diagnostic.severity, diagnostic.code)).or_default();
        let limit = if diagnostic.is_error() { ERRORS_PER_CODE } else { WARNINGS_PER_CODE };
        let with_same_remedy = of_code.iter().find(|&&index| groups[index].first.help == diagnostic.help);
        match with_same_remedy.or(of_code.get(limit - 1)) {
            Some(&index) => groups[index].repeats.push(diagnostic),
            None => {
                of_code.push(groups.len());
                groups.push(Folded { first: diagnostic, repeats: Vec::new() });
            }
        }
    }
    groups
}
