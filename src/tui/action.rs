//! What a key or a click can mean, and the places where it can land.

use serde::{Deserialize, Serialize};

use super::widgets::block::Landmark;
use super::widgets::cursor::Motion;
use crate::tune::Errand;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Show(Tab),
    Focus(Pane),
    NextPane(isize),
    Move(Motion),
    Sideways(isize),
    Open,
    Back,
    Zoom,
    Help,
    Messages,
    Redraw,
    Suspend,
    Quit,

    Run,
    RunAfresh,
    RunFocused,
    Confirm,
    ConfirmFocused,
    Stop,
    Watch,
    Arms,
    Settings,

    Edit,
    Describe,
    Propose(Errand),
    New,
    Import,
    Copy,
    Export,

    Pick,
    PickAll,
    PickFailed,
    FailingOnly,
    Sort,
    Find,
    FindNext(isize),
    Remove,
    Keep,
    Restore,
    AddArm,

    Evidence,
    /// This column of the grid of verdicts.
    Column(usize),
    Files,
    View(View),
    Jump(Landmark),
    UnfoldAll,
    NextArm,
    NextRun(isize),
    Pin,

    Answer(bool),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tab {
    #[default]
    Cases,
    Triggers,
    History,
    Plugin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    Cases,
    Graders,
    LeftRun,
    RightRun,
    Evidence,
    Prompts,
    Listing,
    Probe,
    Revisions,
    Changes,
    Parts,
    Findings,
}

/// Ways to read a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum View {
    #[default]
    Conversation,
    Audit,
    Raw,
}

impl Tab {
    pub const ALL: [Self; 4] = [Self::Cases, Self::Triggers, Self::History, Self::Plugin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cases => "Cases",
            Self::Triggers => "Triggers",
            Self::History => "History",
            Self::Plugin => "Plugin",
        }
    }

    /// In the order of the Tab key. The first has the focus when the screen opens.
    pub fn panes(self) -> &'static [Pane] {
        match self {
            Self::Cases => &[Pane::Cases, Pane::Graders, Pane::LeftRun, Pane::RightRun],
            Self::Triggers => &[Pane::Prompts, Pane::Listing, Pane::Probe],
            Self::History => &[Pane::Revisions, Pane::Changes],
            Self::Plugin => &[Pane::Parts, Pane::Findings],
        }
    }
}

impl Pane {
    pub fn tab(self) -> Tab {
        Tab::ALL.into_iter().find(|tab| tab.panes().contains(&self)).unwrap_or(Tab::Cases)
    }
}
