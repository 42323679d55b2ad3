//! From runs and verdicts to rows: which runs a cell shows, what it still needs, and its scores and counts.

mod cell;
mod estimates;
mod firing;
mod index;
mod row;
mod table;
mod workload;

pub use cell::{CellState, KnownResults, Order};
pub use estimates::RunEstimate;
pub use firing::{Firing, FiringCount, Instead, SkillFiring, Theft};
pub use index::{ChangedCases, RunIndex, RunOrigin, RunningRun};
pub use row::{Cell, Grade, Row, Run, Slot};
pub use table::{CaseState, CaseTable};
pub use workload::Workload;
