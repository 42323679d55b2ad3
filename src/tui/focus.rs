//! What is under the cursor, for the keys that work on any screen.

use crate::model::case::CaseId;
use crate::model::diagnostic::Place;
use crate::model::plugin::Component;
use crate::model::suite::Suite;

#[derive(Default)]
pub struct InFocus {
    pub cases: Vec<CaseId>,
    /// By id.
    pub skill: Option<String>,
    /// What the editor opens.
    pub place: Option<Place>,
    /// What a copy takes.
    pub text: Option<String>,
}

impl InFocus {
    pub fn skill_or_first<'a>(&self, suite: &'a Suite) -> Option<&'a Component> {
        self.skill.as_ref().and_then(|id| suite.skill(id)).or_else(|| suite.skills().next())
    }
}
