//! How the explorer was asked to behave, apart from the settings of its runs.

use std::sync::Arc;

use crate::conversations::UserConversations;

#[derive(Clone, Debug)]
pub struct Options {
    /// Saves start paid reruns from the beginning, and not only after the first batch.
    pub watch: bool,
    /// A flag or the config file names the budget, so the one from last time does not apply.
    pub is_budget_given: bool,
    /// Ring when a long batch ends.
    pub bell: bool,
    /// Without it, the terminal's own selection works as usual.
    pub mouse: bool,
    /// The runs are a replay, which the header says at all times.
    pub demo: Option<Tour>,
    /// What the Conversations screen may read.
    pub conversations: Option<Arc<UserConversations>>,
}

impl Default for Options {
    fn default() -> Self {
        Self { watch: false, is_budget_given: false, bell: true, mouse: true, demo: None, conversations: None }
    }
}

/// What the demo tells the user about its example.
#[derive(Clone, Debug)]
pub struct Tour {
    /// How the replay chooses a skill.
    pub rule: &'static str,
    /// A sentence that fixes the example's miss when it is added to the description.
    pub fix: &'static str,
}
