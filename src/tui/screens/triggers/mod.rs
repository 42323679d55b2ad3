//! The Triggers screen: which skill fires on which prompt, beside the line that the model chooses it by.

mod grid;
mod list;
mod skill;
mod thefts;

use ratatui::layout::{Constraint, Layout, Rect};

use self::grid::WANTED_COLUMN;
use self::list::{PromptFilter, PromptList, is_unsaved};
use super::run_pane::{RUN_KEYS, RunPane, TRANSCRIPT_KEYS};
use super::screen::{Screen, is_solo, is_wide};
use crate::engine::{Diagnosis, Firing};
use crate::model::arm::Arm;
use crate::model::case::{CaseId, TriggerPrompt};
use crate::model::plugin::Component;
use crate::model::run::Purpose;
use crate::model::text::counted;
use crate::tui::action::{Action, Pane};
use crate::tui::dialogs::{import, save_cases, theft, try_prompts};
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind, offer};
use crate::tui::meters::ListingCache;
use crate::tui::remedy::skill_at_issue;
use crate::tui::shown_slot::first_failure;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::{Cursor, cycle};
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, join, plain};
use crate::view::triggers::WorstThief;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::New, "try a prompt", "Try a prompt, or paste a list of them"),
        bind(Action::LoadSet, "", "Load a file of prompts, without making cases"),
        bind(Action::Flip, "", "Flip the unsaved prompt between should fire and must not fire"),
        bind(Action::Keep, "", "Save the unsaved prompt as a case"),
        bind(Action::KeepAll, "", "Save all unsaved prompts as cases"),
        bind(Action::Remove, "", "Drop the unsaved prompt"),
        bind(Action::RemoveAll, "", "Drop all unsaved prompts"),
        bind(Action::Pick, "", "Pick the prompt, or leave it out"),
        bind(Action::PickAll, "", "Pick all listed prompts; again, pick none"),
        bind(Action::FailingOnly, "", "List only the prompts that misfire"),
        bind(Action::Find, "", "Filter the prompts by their words or their skill"),
    ],
};

/// An unsaved prompt has no file for an editor to open.
static UNSAVED_KEYS: Scope =
    Scope { bindings: &[bind(Action::Edit, "", "Edit the unsaved prompt, or give it another skill")] };

static SCREEN_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Thefts, "", "Show the thefts and the worst thief: a skill that takes another's prompts"),
        bind(Action::Together, "", "Load all the plugins together in each run, or only the prompt's own"),
    ],
};

static THEFT_KEYS: Scope =
    Scope { bindings: &[bind(Action::Open, "compare", "Show the theft's prompts and the two descriptions")] };

pub struct TriggersScreen {
    prompts: PromptList,
    /// The prompt that the other panes have turned to.
    followed: Option<CaseId>,
    /// An index into the suite's skills.
    skill: usize,
    skill_page: Pager,
    listings: ListingCache,
    /// Of the prompt in focus.
    diagnosis: Option<Diagnosis>,
    theft_cursor: Cursor,
    probe: RunPane,
}

impl Default for TriggersScreen {
    fn default() -> Self {
        Self {
            prompts: PromptList::default(),
            followed: None,
            skill: 0,
            skill_page: Pager::default(),
            listings: ListingCache::default(),
            diagnosis: None,
            theft_cursor: Cursor::default(),
            probe: RunPane::new(Arm::WITH, Purpose::Probe),
        }
    }
}

impl TriggersScreen {
    fn skill<'a>(&self, state: &'a State) -> Option<&'a Component> {
        state.board.suite.skills().nth(self.skill)
    }

    /// A skill from outside the target leaves the pane as it is.
    fn turn_to_skill(&mut self, id: Option<String>, state: &State) {
        if let Some(index) = state.board.suite.skills().position(|skill| Some(&skill.id) == id.as_ref()) {
            self.skill = index;
        }
    }

    /// The skill that fired most on the prompt in focus without being wanted.
    fn rival(&self) -> Option<String> {
        let row = self.prompts.in_focus()?;
        let fired = Firing::in_arm(row, &self.probe.arm)?.fired.into_iter();
        fired.filter(|(id, _)| !row.should_fire.contains(id)).max_by_key(|(_, times)| *times).map(|(id, _)| id)
    }

    /// Those that have probes, or before anything is planned, the with-arm.
    fn arms(&self) -> Vec<Arm> {
        let arms: Vec<Arm> = self.prompts.totals.arms().cloned().collect();
        if arms.is_empty() { vec![Arm::WITH] } else { arms }
    }

    /// The prompt in focus, if it has no folder yet.
    fn unsaved(&self, state: &State) -> Option<TriggerPrompt> {
        try_prompts::behind(&self.prompts.in_focus()?.entry, state)
    }

    fn act_on_unsaved(&self, action: Action, state: &mut State) {
        let Some(prompt) = self.unsaved(state) else {
            return state.hint("That is for unsaved prompts. A case is changed in its files: press e.");
        };
        match action {
            Action::Edit => try_prompts::edit(prompt, state),
            Action::Flip => {
                let flipped = TriggerPrompt { should_fire: !prompt.should_fire, ..prompt.clone() };
                try_prompts::replace(&prompt, flipped, state);
            }
            Action::Keep => save_cases::save_prompts(vec![prompt], state),
            _ => state.configure(|settings| settings.prompts.retain(|other| *other != prompt)),
        }
    }

    /// Turns to the skill that the prompt in focus is about, and to a run in which it went wrong.
    fn follow_prompt(&mut self, state: &mut State) {
        let row = self.prompts.in_focus().cloned();
        state.picks.focus = row.as_ref().map(|row| row.entry.id.clone());
        // A row that is not planned yet does not know its skills.
        let Some(row) = row.filter(|row| !row.cells.is_empty()) else { return };
        if self.followed == state.picks.focus {
            return;
        }
        self.followed.clone_from(&state.picks.focus);
        self.turn_to_skill(skill_at_issue(&row), state);
        self.probe.turn_to_run(row.cell(&self.probe.arm, Purpose::Probe).and_then(first_failure).unwrap_or_default());
    }

    /// Turns to the skill that lost its prompts in the theft in focus.
    fn follow_theft(&mut self, state: &State) {
        self.turn_to_skill(self.theft().map(|ranked| ranked.theft.victim.clone()), state);
    }

    fn go_to_worst_thief(&mut self, state: &mut State) {
        state.focus = Pane::Thefts;
        if let Some(worst) = WorstThief::among(&self.prompts.thefts) {
            self.theft_cursor.select(worst.position, self.prompts.thefts.len());
        }
        self.follow_theft(state);
    }

    fn open_theft(&mut self, state: &mut State) {
        if let Some(theft) = self.theft().cloned() {
            self.probe.turn_to(theft.arm.clone(), 0);
            theft::open(theft, state);
        }
    }

    fn draw_pane(&mut self, pane: Pane, state: &mut State, canvas: &mut Canvas, area: Rect) {
        match pane {
            _ if area.is_empty() => {}
            Pane::Probe => self.probe.draw(pane, state, canvas, area),
            Pane::Listing => self.draw_skill(state, canvas, area),
            Pane::Thefts => self.draw_thefts(canvas, area),
            _ => self.draw_grid(state, canvas, area),
        }
    }

    /// The areas of the prompts, the thefts, the skill and the run.
    fn lay_out(&mut self, focus: Pane, area: Rect) -> [Rect; 4] {
        let is_on_thefts = focus == Pane::Thefts;
        if is_wide(area) {
            let [lists, details] = area.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]));
            let thefts_height = self.thefts_height(is_on_thefts, area.height / if is_on_thefts { 2 } else { 5 });
            let skill_height = self.skill_page.height_at(details.width - 2, details.height * 2 / 3) + 2;
            let [grid, thefts] =
                lists.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(thefts_height)]));
            let [skill, run] =
                details.layout(&Layout::vertical([Constraint::Length(skill_height), Constraint::Fill(1)]));
            return [grid, thefts, skill, run];
        }
        let grid_height = self.grid_height().min(area.height / 2);
        let rest = area.height - grid_height;
        // With the focus, a long list of thefts takes the place of the details.
        let thefts_height = match self.thefts_height(is_on_thefts, area.height / 10) {
            _ if is_on_thefts && self.prompts.thefts.len() > usize::from(area.height / 10) => rest,
            height => height,
        };
        let heights = [Constraint::Length(grid_height), Constraint::Length(thefts_height), Constraint::Fill(1)];
        let [grid, thefts, details] = area.layout(&Layout::vertical(heights));
        let [skill, run] = details.layout(&Layout::horizontal([Constraint::Fill(3), Constraint::Fill(2)]));
        [grid, thefts, skill, run]
    }
}

fn toggle_together(state: &mut State) {
    let plugins = state.board.suite.plugins.len();
    if plugins < 2 {
        return state.hint("There is only one plugin here. Press a to load others beside it.");
    }
    state.configure(|settings| settings.selection.together ^= true);
    if state.settings.selection.together {
        state.say(format!("Each run now loads all {plugins} plugins. Press r to see who takes whose prompts."));
    } else {
        state.say("Each run now loads only the plugin that its prompt is about.");
    }
}

impl Screen for TriggersScreen {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        let mut scopes = match pane {
            Pane::Prompts if self.prompts.in_focus().is_some_and(|row| is_unsaved(row)) => {
                vec![&KEYS, &UNSAVED_KEYS, &RUN_KEYS]
            }
            Pane::Prompts => vec![&KEYS, &RUN_KEYS],
            Pane::Thefts => vec![&THEFT_KEYS],
            Pane::Listing => vec![&READING],
            _ => vec![&TRANSCRIPT_KEYS, &READING, &RUN_KEYS],
        };
        scopes.push(&SCREEN_KEYS);
        scopes
    }

    fn refresh(&mut self, state: &mut State) {
        self.prompts.refresh(state);
        if !self.arms().contains(&self.probe.arm) {
            self.probe.turn_to(Arm::WITH, 0);
        }
        self.follow_prompt(state);
        self.theft_cursor.select(self.theft_cursor.index, self.prompts.thefts.len());
        self.skill = self.skill.min(state.board.suite.skills().count().saturating_sub(1));
        self.skill_page.blocks = self.skill(state).map(|skill| self.skill_blocks(skill, state)).unwrap_or_default();
        self.diagnosis = self.prompts.in_focus().map(|row| Diagnosis::of(row, Purpose::Probe, &state.board));
        self.probe.refresh(self.prompts.in_focus().map(|row| &**row), state);
    }

    fn act(&mut self, pane: Pane, action: Action, state: &mut State) {
        match (pane, action) {
            (Pane::Prompts, Action::Move(motion)) => {
                self.prompts.cursor.go(motion, self.prompts.len());
                self.follow_prompt(state);
            }
            (Pane::Prompts, Action::Open) => state.focus = Pane::Probe,
            (Pane::Prompts, Action::Back) => self.prompts.filter = PromptFilter::default(),
            (Pane::Thefts, Action::Move(motion)) => {
                self.theft_cursor.go(motion, self.prompts.thefts.len());
                self.follow_theft(state);
            }
            (Pane::Thefts, Action::Open) => self.open_theft(state),
            (Pane::Probe, Action::Sideways(step)) => self.probe.act(Action::NextRun(step), state),
            (_, Action::Sideways(step)) => self.skill = cycle(self.skill, step, state.board.suite.skills().count()),
            (_, Action::Column(WANTED_COLUMN)) => {
                self.turn_to_skill(self.prompts.in_focus().and_then(|row| skill_at_issue(row)), state);
            }
            (_, Action::Column(_)) => self.turn_to_skill(self.rival(), state),
            (_, Action::Thefts) => self.go_to_worst_thief(state),
            (_, Action::Together) => toggle_together(state),
            (_, Action::FailingOnly) => self.prompts.filter.misfires_only ^= true,
            (_, Action::Pick) => state.toggle_picks(self.in_focus(state).cases),
            (_, Action::PickAll) => state.toggle_picks(self.prompts.rows().map(|row| row.entry.id.clone()).collect()),
            (_, Action::New) => try_prompts::open("", &self.in_focus(state), state),
            (_, Action::LoadSet) => import::open_to_probe(&self.in_focus(state), state),
            (_, Action::KeepAll | Action::RemoveAll) if state.settings.prompts.is_empty() => {
                state.hint("No prompt is unsaved.");
            }
            (_, Action::KeepAll) => save_cases::save_prompts(state.settings.prompts.clone(), state),
            (_, Action::RemoveAll) => try_prompts::drop_all(state),
            (_, Action::Edit | Action::Flip | Action::Keep | Action::Remove) => self.act_on_unsaved(action, state),
            (_, Action::NextArm) => self.probe.next_arm(&self.arms()),
            _ => self.probe.act(action, state),
        }
    }

    fn next_step(&self, state: &State) -> Option<Line> {
        let after = |text: String, step: Line| Some(join([plain(text).into(), step]));
        let suite = &state.board.suite;
        let misfiring = self.prompts.totals.misfiring(&self.probe.arm);
        if self.prompts.len() == 0 || state.focus == Pane::Thefts {
            None
        } else if let Some(WorstThief { skill, prompts, victims, .. }) = WorstThief::among(&self.prompts.thefts) {
            let (prompts, victims) = (counted(prompts, "prompt"), counted(victims, "skill"));
            after(format!("{skill} takes the most: {prompts} from {victims}. "), offer(Action::Thefts, "looks closer"))
        } else if misfiring > 0 {
            let is_in_focus = self.diagnosis.as_ref().is_some_and(|diagnosis| diagnosis.likeliest().is_some());
            let step = if is_in_focus {
                offer(Action::Describe, "edit description")
            } else {
                offer(Action::FailingOnly, "list only those")
            };
            after(format!("{} to fix. ", counted(misfiring, "prompt")), step)
        } else if suite.plugins.len() > 1 && !suite.together {
            after("Each plugin ran alone. ".to_owned(), offer(Action::Together, "load them all together"))
        } else {
            after("No prompt misfires. ".to_owned(), offer(Action::New, "try a harder one"))
        }
    }

    fn paste(&mut self, text: &str, state: &mut State) {
        try_prompts::open(text, &self.in_focus(state), state);
    }

    fn pager<'a>(&'a mut self, pane: Pane, state: &'a mut State) -> Option<&'a mut Pager> {
        match pane {
            Pane::Probe => self.probe.pager(state),
            Pane::Listing => Some(&mut self.skill_page),
            _ => None,
        }
    }

    fn filter(&self, pane: Pane) -> Option<&str> {
        (pane == Pane::Prompts).then_some(&self.prompts.filter.text)
    }

    fn set_filter(&mut self, text: String) {
        self.prompts.filter.text = text;
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let row = self.prompts.in_focus();
        let case = row.and_then(|row| row.case());
        let skill = self.skill(state);
        let is_on_case =
            row.is_some_and(|row| !is_unsaved(row)) && !matches!(state.focus, Pane::Listing | Pane::Thefts);
        InFocus {
            cases: row.map(|row| row.entry.id.clone()).into_iter().collect(),
            skill: skill.map(|skill| skill.id.clone()),
            place: if is_on_case {
                case.map(|case| case.place.clone())
            } else {
                skill.map(|skill| skill.place.clone())
            },
            text: case.map(|case| case.task.prompt.clone()),
        }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        if is_solo(state, area) {
            return self.draw_pane(state.focus, state, canvas, area);
        }
        let panes = [Pane::Prompts, Pane::Thefts, Pane::Listing, Pane::Probe];
        for (pane, area) in panes.into_iter().zip(self.lay_out(state.focus, area)) {
            self.draw_pane(pane, state, canvas, area);
        }
    }
}
