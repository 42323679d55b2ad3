//! What a key or a click can mean, the keys of each meaning, and the places where it can land.

use serde::{Deserialize, Serialize};

use crate::model::run::Purpose;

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
    /// Closes a dialog, or without one, quits.
    Interrupt,

    Run,
    RunAfresh,
    RunFocused,
    Confirm,
    ConfirmFocused,
    Stop,
    Watch,
    Arms,
    Plugins,
    Settings,

    Edit,
    EditBody,
    Describe,
    Causes,
    Explain,
    Tune,
    ProposePrompts,
    New,
    Import,
    Copy,
    Export,
    PullRequest,

    Pick,
    PickAll,
    PickFailed,
    FailingOnly,
    Sort,
    Find,
    FindNext(isize),
    Remove,
    RemoveAll,
    Keep,
    KeepAll,
    Flip,
    LoadSet,
    AddGrader,
    Thefts,
    Together,
    Restore,
    Rename,
    AddArm,

    Evidence,
    /// This column of the grid of verdicts.
    Column(usize),
    Label {
        agrees: bool,
    },
    AskJudgeAgain,
    Files,
    View(View),
    Jump(Landmark),
    UnfoldAll,
    NextArm,
    NextRun(isize),
    Pin,

    Answer(bool),
}

impl Action {
    /// An action has the same keys wherever it applies. The first is the one that hints show.
    pub fn keys(self) -> &'static [&'static str] {
        const DIGITS: &[&str] = &["1", "2", "3", "4", "5", "6", "7", "8", "9"];
        match self {
            Self::Show(tab) => &DIGITS[tab as usize..=tab as usize],
            Self::NextPane(..0) => &["shift-tab"],
            Self::NextPane(_) => &["tab"],
            Self::Move(Motion::Rows(..0)) => &["↑", "k"],
            Self::Move(Motion::Rows(_)) => &["↓", "j"],
            Self::Move(Motion::Pages(..0)) => &["pgup", "ctrl-u"],
            Self::Move(Motion::Pages(_)) => &["pgdn", "ctrl-d"],
            Self::Move(Motion::First) => &["g", "home"],
            Self::Move(Motion::Last) => &["G", "end"],
            Self::Sideways(..0) => &["←", "h"],
            Self::Sideways(_) => &["→", "l"],
            Self::Open => &["enter"],
            Self::Back => &["esc"],
            Self::Zoom => &["z"],
            Self::Help => &["?"],
            Self::Messages => &["m"],
            Self::Redraw => &["ctrl-l"],
            Self::Suspend => &["ctrl-z"],
            Self::Quit => &["q"],
            Self::Interrupt => &["ctrl-c"],

            Self::Run => &["r"],
            Self::RunAfresh => &["R"],
            Self::RunFocused => &["."],
            Self::Confirm => &["+"],
            Self::ConfirmFocused => &[">"],
            Self::Stop => &["x"],
            Self::Watch => &["w"],
            Self::Arms => &["a"],
            Self::Plugins => &["ctrl-p"],
            Self::Settings => &[","],

            Self::Edit => &["e"],
            Self::EditBody => &["b"],
            Self::Describe => &["d"],
            Self::Causes => &["D"],
            Self::Explain => &["W"],
            Self::Tune => &["t"],
            Self::ProposePrompts => &["P"],
            Self::New => &["n"],
            Self::Import => &["i"],
            Self::Copy => &["y"],
            Self::Export => &["E"],
            Self::PullRequest => &["M"],

            Self::Pick => &["space"],
            Self::PickAll => &["A"],
            Self::PickFailed => &["F"],
            Self::FailingOnly => &["f"],
            Self::Sort | Self::Keep => &["s"],
            Self::Find => &["/"],
            Self::FindNext(..0) => &["N"],
            Self::FindNext(_) => &["n"],
            Self::Remove => &["del", "X"],
            Self::RemoveAll => &["ctrl-x"],
            Self::KeepAll => &["S"],
            Self::Flip => &["-"],
            Self::LoadSet => &["L"],
            Self::AddGrader => &["="],
            Self::Thefts => &["T"],
            Self::Together => &["C"],
            Self::Restore => &["u"],
            Self::Rename => &["N"],
            Self::AddArm => &["c"],

            Self::Evidence => &["v"],
            Self::Label { agrees: true } => &["="],
            Self::Label { agrees: false } => &["-"],
            Self::AskJudgeAgain => &["K"],
            Self::Files => &["O"],
            Self::View(View::Audit) => &["u"],
            Self::View(View::Raw) => &["J"],
            Self::Jump(Landmark::Skill) => &["*"],
            Self::Jump(Landmark::Error) => &["!"],
            Self::UnfoldAll => &["o"],
            Self::NextArm => &["c"],
            Self::NextRun(..0) => &["["],
            Self::NextRun(_) => &["]"],
            Self::Pin => &["p"],

            Self::Answer(true) => &["y"],
            Self::Answer(false) => &["n"],

            Self::Focus(_)
            | Self::Column(_)
            | Self::Move(Motion::Wheel(_) | Motion::Click(_))
            | Self::View(View::Conversation)
            | Self::Jump(Landmark::Match) => &[],
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    First,
    Last,
    /// A turn of the mouse wheel, down if positive.
    Wheel(isize),
    /// A click on this row of those in view.
    Click(usize),
}

/// A place in a long text that one key jumps to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Landmark {
    Skill,
    Error,
    Match,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tab {
    #[default]
    Cases,
    Triggers,
    History,
    Plugin,
    Conversations,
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
    Thefts,
    Revisions,
    Changes,
    Parts,
    Findings,
    Turns,
    TurnContext,
    SkillCounts,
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
    pub const ALL: [Self; 5] = [Self::Cases, Self::Triggers, Self::History, Self::Plugin, Self::Conversations];

    /// Its name, and what it is for.
    pub const fn help(self) -> &'static str {
        match self {
            Self::Cases => "Cases: scores, verdicts and transcripts, with the plugin and without",
            Self::Triggers => "Triggers: which skill fires on which prompt",
            Self::History => "History: what each save fixed or broke",
            Self::Plugin => "Plugin: what it holds, and the errors and warnings in its files",
            Self::Conversations => "Conversations: where the skills fired or were missed in your own use",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Cases => "Cases",
            Self::Triggers => "Triggers",
            Self::History => "History",
            Self::Plugin => "Plugin",
            Self::Conversations => "Conversations",
        }
    }

    /// What `r` and a save run while this screen is in view.
    pub fn purpose(self) -> Purpose {
        if self == Self::Triggers { Purpose::Probe } else { Purpose::Score }
    }

    /// In the order of the Tab key. The first has the focus when the screen opens.
    pub fn panes(self) -> &'static [Pane] {
        match self {
            Self::Cases => &[Pane::Cases, Pane::Graders, Pane::LeftRun, Pane::RightRun],
            Self::Triggers => &[Pane::Prompts, Pane::Listing, Pane::Probe, Pane::Thefts],
            Self::History => &[Pane::Revisions, Pane::Changes],
            Self::Plugin => &[Pane::Parts, Pane::Findings],
            Self::Conversations => &[Pane::Turns, Pane::TurnContext, Pane::SkillCounts],
        }
    }
}

impl Pane {
    pub fn tab(self) -> Tab {
        Tab::ALL.into_iter().find(|tab| tab.panes().contains(&self)).unwrap_or(Tab::Cases)
    }
}
