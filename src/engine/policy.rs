//! How an engine behaves towards the one who started it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Policy {
    /// It asks for missing grants and remembers them, and asks before a batch that would pass the budget.
    pub asks_before_spending: bool,
    /// A folder with no hook, server or scaffold needs no trust. `claude plugin eval` asks all the same.
    pub trusts_folders_without_code: bool,
    /// It runs no baseline for a case that only asks whether the plugin acted. `claude plugin eval` runs one.
    pub skips_foregone_baselines: bool,
    /// It sends each token as it comes, and a notice for each arm that cannot run.
    pub has_screen: bool,
}

impl Policy {
    pub const EXPLORER: Self = Self {
        asks_before_spending: true,
        trusts_folders_without_code: true,
        skips_foregone_baselines: true,
        has_screen: true,
    };

    /// A command gets no grant that its flags and the config file do not name.
    pub const COMMAND: Self = Self {
        asks_before_spending: false,
        trusts_folders_without_code: false,
        skips_foregone_baselines: false,
        has_screen: false,
    };
}
