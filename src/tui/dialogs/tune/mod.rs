//! Tuning a description: the cost, the progress, and then what there is to choose from.

mod page;

use ratatui::layout::Rect;

use super::ask::Ask;
use super::{describe, propose_prompts};
use crate::engine::StopReason;
use crate::experiments::tune::{self, DEFAULT_CANDIDATES, Outcome, PreparedTuning, TooFew, TuneRequest, Tuning};
use crate::model::case::Case;
use crate::model::plugin::Component;
use crate::model::text::sentence;
use crate::tui::action::{Action, Landmark};
use crate::tui::captions;
use crate::tui::focus::InFocus;
use crate::tui::job::{JobHandle, JobSender};
use crate::tui::keymap::{DIALOG, MOVING, QUESTION, Scope, bind, offer};
use crate::tui::state::{Background, Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, blank, dim, join, span};
use crate::tui::widgets::theme;

const WIDTH: u16 = 104;

static RUNNING_KEYS: Scope =
    Scope { bindings: &[bind(Action::Stop, "stop", "Stop, and keep what was learned; Esc only hides the dialog")] };

static CANDIDATE_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "accept", "Write the candidate as the description"),
        bind(Action::Sideways(1), "next candidate", "The next candidate").or(&["tab"]),
    ],
};

static AGAIN_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Tune, "tune again", "Tune again"),
        bind(Action::ProposePrompts, "propose prompts", "Have a model propose more prompts"),
    ],
};

pub fn open(in_focus: &InFocus, state: &mut State) {
    if state.tour.is_some() {
        return state.hint("Proposals need a model, and the demo is only a replay. Try this on a plugin of your own.");
    }
    let Some(skill) = in_focus.skill_or_first(&state.board.suite).cloned() else {
        return state.hint("The plugin has no skill.");
    };
    let dialog = TuneDialog::start(skill, true, state);
    state.open(dialog);
}

/// Drafts descriptions from all of the skill's prompts, however few, and so holds none out.
pub fn open_for_a_fix(skill: Component, state: &mut State) {
    let dialog = TuneDialog::start(skill, false, state);
    state.open(dialog);
}

enum TuneEvent {
    Prepared(Box<PreparedTuning>),
    /// At the start of each stage, and at the end.
    Tuning(Box<Tuning>),
    Failed(anyhow::Error),
}

fn prepare(skill: String, holds_out: bool, state: &mut State) -> JobHandle<TuneEvent> {
    let runs = state.settings.runs.unwrap_or(Case::DEFAULT_RUNS);
    let request =
        TuneRequest { skill, candidates: DEFAULT_CANDIDATES, runs, proposer: state.settings.model.clone(), holds_out };
    state.spawn(move |context, owner: JobSender<TuneEvent>| async move {
        let prepared = tune::prepare(&context.client, request).await;
        owner.send(prepared.map(Box::new).map_or_else(TuneEvent::Failed, TuneEvent::Prepared));
    })
}

struct TuneDialog {
    skill: Component,
    job: JobHandle<TuneEvent>,
    phase: TunePhase,
    tuning: Option<Box<Tuning>>,
    pager: Pager,
    /// `None` until the user moves away from the winner.
    chosen: Option<usize>,
    /// Whether the user has seen how it ended.
    is_end_seen: bool,
}

enum TunePhase {
    Preparing,
    /// The cost is on the screen.
    Offered(Box<PreparedTuning>),
    Running,
    Over,
    Failed(String),
}

impl TuneDialog {
    fn start(skill: Component, holds_out: bool, state: &mut State) -> Self {
        Self {
            job: prepare(skill.id.clone(), holds_out, state),
            skill,
            phase: TunePhase::Preparing,
            tuning: None,
            pager: Pager::default(),
            chosen: None,
            is_end_seen: false,
        }
    }

    fn spend(&mut self, state: &mut State) {
        let TunePhase::Offered(prepared) = std::mem::replace(&mut self.phase, TunePhase::Running) else { return };
        self.job = state.spawn(move |context, owner: JobSender<TuneEvent>| async move {
            let show = |tuning: &Tuning| owner.send(TuneEvent::Tuning(Box::new(tuning.clone())));
            show(&prepared.run(&context.client, owner.cancel(), show).await);
        });
    }

    fn take_in(&mut self, event: TuneEvent) {
        match event {
            TuneEvent::Prepared(prepared) => {
                self.tuning = Some(Box::new(prepared.tuning.clone()));
                self.phase = TunePhase::Offered(prepared);
            }
            TuneEvent::Tuning(tuning) => {
                self.phase = match tuning.outcome() {
                    None => TunePhase::Running,
                    Some(Outcome::Stopped(StopReason::Untrusted(_))) => {
                        TunePhase::Failed("The plugin is not trusted, so nothing was run.".to_owned())
                    }
                    Some(_) => TunePhase::Over,
                };
                self.tuning = Some(tuning);
            }
            TuneEvent::Failed(error) => {
                let remedy = if error.is::<TooFew>() { ". Press P to have a model propose some." } else { "" };
                self.phase = TunePhase::Failed(sentence(&format!("{error:#}{remedy}")));
            }
        }
    }

    fn headline(&self) -> String {
        match (&self.phase, &self.tuning) {
            (TunePhase::Failed(why), _) => why.clone(),
            (_, Some(tuning)) => tuning.headline().text(),
            (_, None) => "Working out the cost…".to_owned(),
        }
    }

    /// The candidate that Enter accepts.
    fn choice(&self) -> Option<(&Tuning, usize)> {
        let tuning = self.tuning.as_deref()?;
        if !matches!(self.phase, TunePhase::Over) || tuning.candidates.is_empty() {
            return None;
        }
        Some((tuning, self.chosen.or(tuning.winner).unwrap_or_default()))
    }

    fn last_line(&self, state: &State, width: usize) -> Line {
        match (&self.phase, self.choice()) {
            (TunePhase::Offered(_), _) => captions::spend_question(),
            (TunePhase::Running, _) => captions::running(self.headline(), state, width),
            (_, Some((tuning, index))) => {
                let is_recommended = tuning.recommended() == Some(&tuning.candidates[index].description);
                let caveat = span(if is_recommended { "" } else { ", which is not recommended" }, theme::WARN);
                join([offer(Action::Open, &format!("writes candidate {}", index + 1)), caveat.into()])
            }
            _ => dim("Nothing has been written.").into(),
        }
    }
}

/// Writes a candidate, after a question if it is not the recommended one.
fn accept(tuning: &Tuning, index: usize, state: &mut State) {
    let text = tuning.candidates[index].description.clone();
    let (skill, opened_as) = (tuning.subject.skill.clone(), tuning.subject.opened_as());
    if tuning.recommended() == Some(&text) {
        return describe::write(skill, opened_as, text, state);
    }
    let doubt = format!("It was not shown to be better than what you have.\n\n{text}");
    state.open(Ask::before("Write it anyway?", &doubt, move |state| describe::write(skill, opened_as, text, state)));
}

impl Dialog for TuneDialog {
    fn keys(&self) -> Vec<&'static Scope> {
        let own: &[&Scope] = match (&self.phase, self.choice()) {
            (TunePhase::Preparing, _) => &[],
            (TunePhase::Offered(_), _) => &[&QUESTION],
            (TunePhase::Running, _) => &[&RUNNING_KEYS],
            (_, Some(_)) => &[&CANDIDATE_KEYS, &AGAIN_KEYS],
            (_, None) => &[&AGAIN_KEYS],
        };
        [own, &[&DIALOG, &MOVING]].concat()
    }

    fn refresh(&mut self, _: &mut State) {
        while let Some(event) = self.job.receive() {
            self.take_in(event);
        }
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (action, self.choice()) {
            (Action::Answer(true), _) => self.spend(state),
            (Action::Answer(false) | Action::Back, _) => return Flow::Close,
            (Action::Stop, _) => self.job.stop(),
            (Action::Tune, _) => *self = Self::start(self.skill.clone(), true, state),
            (Action::ProposePrompts, _) => {
                propose_prompts::open(&InFocus { skill: Some(self.skill.id.clone()), ..InFocus::default() }, state);
                return Flow::Close;
            }
            (Action::Sideways(step), Some((tuning, index))) => {
                self.chosen = Some(cycle(index, step, tuning.candidates.len()));
                self.pager.opening = Some(Landmark::Match);
            }
            (Action::Open, Some((tuning, index))) => {
                accept(tuning, index, state);
                self.chosen = None;
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    /// What was paid for is kept until it is used, or until the skill changes.
    fn background(&self, state: &State) -> Option<Background> {
        let is_of_use = self.choice().is_some() && state.board.suite.skill(&self.skill.id) == Some(&self.skill);
        let text = match self.phase {
            TunePhase::Preparing | TunePhase::Offered(_) => return None,
            TunePhase::Over | TunePhase::Failed(_) if self.is_end_seen && !is_of_use => return None,
            TunePhase::Running => captions::running_briefly(self.headline(), state),
            _ => self.headline(),
        };
        Some(Background {
            reopened_by: Action::Tune,
            skill: Some(self.skill.id.clone()),
            is_running: matches!(self.phase, TunePhase::Running),
            text,
        })
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        self.is_end_seen = matches!(self.phase, TunePhase::Over | TunePhase::Failed(_));
        self.pager.blocks = match (&self.phase, &self.tuning) {
            (TunePhase::Failed(why), _) => Block::text(why, theme::WARN),
            (_, None) => Block::text(&self.headline(), theme::DIM),
            (_, Some(tuning)) => page::of(tuning, self.choice().map(|(_, index)| index)),
        };
        let last =
            self.pager.draw_as_dialog(canvas, area, WIDTH, &format!("Descriptions for {}", self.skill.short_id()));
        let last_line = self.last_line(state, last.width.saturating_sub(2).into());
        canvas.lines(last, [join([blank(1).into(), last_line])]);
    }
}
