//! Asking a model for descriptions or prompts: the cost, the progress, and then what there is to choose from.

mod host;
mod page;

use ratatui::layout::{Constraint, Layout, Rect};

use self::host::TuneJob;
use super::ask::Ask;
use super::pick_prompts::PromptPicker;
use super::{describe, question};
use crate::engine::{Command, Halt, Progress};
use crate::model::plugin::Component;
use crate::tui::action::{Action, Landmark};
use crate::tui::captions;
use crate::tui::focus::InFocus;
use crate::tui::keymap::{DIALOG, MOVING, QUESTION, Scope, bind, offer};
use crate::tui::state::{Background, Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, blank, dim, join, plain, span, spread};
use crate::tui::widgets::{figures, theme};
use crate::tune::{Errand, INVENTION_OFFER, News, Outcome, Reply, TooFew, Tuning};

const WIDTH: u16 = 104;

static RUNNING_KEYS: Scope = Scope {
    title: "While tuning",
    bindings: &[bind(Action::Stop, "stop", "Stop, and keep what was learned; Esc only hides the dialog")],
};

static CANDIDATE_KEYS: Scope = Scope {
    title: "Candidates",
    bindings: &[
        bind(Action::Open, "accept", "Write the candidate as the description"),
        bind(Action::Sideways(1), "next candidate", "The next candidate").or(&["tab"]),
    ],
};

static AGAIN_KEYS: Scope = Scope {
    title: "After tuning",
    bindings: &[
        bind(Action::Tune, "tune again", "Tune again"),
        bind(Action::ProposePrompts, "propose prompts", "Have a model propose more prompts"),
    ],
};

pub fn open_for_descriptions(in_focus: &InFocus, state: &mut State) {
    open(Errand::Descriptions, in_focus, state);
}

pub fn open_for_prompts(in_focus: &InFocus, state: &mut State) {
    open(Errand::Prompts, in_focus, state);
}

fn open(errand: Errand, in_focus: &InFocus, state: &mut State) {
    if state.tour.is_some() {
        return state.hint("Proposals need a model, and the demo is only a replay. Try this on a plugin of your own.");
    }
    let Some(skill) = in_focus.skill_or_first(&state.board.suite).cloned() else {
        return state.hint("The plugin has no skill.");
    };
    let dialog = TuneDialog::start(errand, skill, state);
    state.open(dialog);
}

struct TuneDialog {
    errand: Errand,
    skill: Component,
    job: TuneJob,
    phase: Phase,
    tuning: Option<Box<Tuning>>,
    /// It takes the dialog's place once prompts have been proposed.
    picker: Option<PromptPicker>,
    pager: Pager,
    /// `None` until the user moves away from the winner.
    chosen: Option<usize>,
    /// Whether the user has seen how it ended.
    is_end_seen: bool,
}

enum Phase {
    Preparing,
    /// The cost is on the screen.
    Offered,
    Running(Option<Progress>),
    Over,
    Failed(String),
}

impl TuneDialog {
    fn start(errand: Errand, skill: Component, state: &mut State) -> Self {
        Self {
            errand,
            job: host::start(errand, skill.id.clone(), state),
            skill,
            phase: Phase::Preparing,
            tuning: None,
            picker: None,
            pager: Pager::default(),
            chosen: None,
            is_end_seen: false,
        }
    }

    fn take_in(&mut self, news: News, state: &mut State) {
        match news {
            News::Awaiting => self.phase = Phase::Offered,
            News::Stage(tuning) => self.tuning = Some(tuning),
            News::Progress(progress) if matches!(self.phase, Phase::Running(_)) => {
                self.phase = Phase::Running(progress)
            }
            News::Progress(_) | News::Question(None) => {}
            News::Question(Some(question)) => {
                let replies = self.job.replies.clone();
                state.open(question::worded(&question, move |answer, _| {
                    replies.send(Reply::Answer(answer == Some(true))).ok();
                }));
            }
            News::Notice(text) => state.warn(text),
            News::Tuned(tuning) if matches!(tuning.outcome(), Some(Outcome::Halted(Halt::Untrusted(_)))) => {
                self.end(Phase::Failed("The plugin is not trusted, so nothing was run.".to_owned()), state);
            }
            News::Tuned(tuning) => {
                self.tuning = Some(tuning);
                self.end(Phase::Over, state);
            }
            News::Invented(prompts) => {
                self.picker =
                    PromptPicker::new(format!("Model-written prompts for {}", self.skill.short_id()), prompts);
                self.end(Phase::Over, state);
            }
            News::Failed(error) => {
                let remedy = if error.is::<TooFew>() { ". Press P to have a model propose some." } else { "" };
                let why = format!("{error:#}{remedy}");
                let first = why.chars().next().map_or(0, char::len_utf8);
                self.end(Phase::Failed(why[..first].to_uppercase() + &why[first..]), state);
            }
        }
    }

    fn end(&mut self, phase: Phase, state: &mut State) {
        self.phase = phase;
        // Its probes of the plugin as it is count here too.
        state.send(Command::Reload);
    }

    fn headline(&self) -> String {
        match (&self.phase, &self.tuning) {
            (Phase::Failed(why), _) => why.clone(),
            (_, Some(tuning)) => tuning.headline().text(),
            (Phase::Over, None) if self.picker.is_some() => "The proposed prompts are there.".to_owned(),
            (Phase::Over, None) => "No prompts were proposed.".to_owned(),
            (_, None) => "Asking for prompts".to_owned(),
        }
    }

    /// The candidate that Enter accepts.
    fn choice(&self) -> Option<(&Tuning, usize)> {
        let tuning = self.tuning.as_deref()?;
        if !matches!(self.phase, Phase::Over) || tuning.candidates.is_empty() {
            return None;
        }
        Some((tuning, self.chosen.or(tuning.winner).unwrap_or_default()))
    }

    fn last_line(&self, state: &State, width: usize) -> Line {
        match (&self.phase, self.choice()) {
            (Phase::Offered, _) => {
                join([offer(Action::Answer(true), "go ahead    "), offer(Action::Answer(false), "spend nothing")])
            }
            (Phase::Running(None), _) => spread(plain(self.headline()), figures::spinner(state.now), width),
            (Phase::Running(Some(progress)), _) => {
                spread(plain(self.headline()), captions::progress(*progress, state), width)
            }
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
        if let Some(picker) = &self.picker {
            return picker.keys();
        }
        let own: &[&Scope] = match (&self.phase, self.choice()) {
            (Phase::Preparing, _) => &[],
            (Phase::Offered, _) => &[&QUESTION],
            (Phase::Running(_), _) => &[&RUNNING_KEYS],
            (_, Some(_)) => &[&CANDIDATE_KEYS, &AGAIN_KEYS],
            (_, None) => &[&AGAIN_KEYS],
        };
        [own, &[&DIALOG, &MOVING]].concat()
    }

    fn refresh(&mut self, state: &mut State) {
        while let Some((news, spent)) = self.job.news.receive() {
            // The explorer's own engine reports the shared budget only when it has news.
            if spent.usd > state.board.status.spent.usd {
                state.board.status.spent = spent;
            }
            self.take_in(news, state);
        }
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        if let Some(picker) = &mut self.picker {
            return picker.act(action, state);
        }
        match (action, self.choice()) {
            (Action::Answer(true), _) => {
                self.phase = Phase::Running(None);
                self.job.replies.send(Reply::Approve).ok();
            }
            (Action::Answer(false) | Action::Back, _) => return Flow::Close,
            (Action::Stop, _) => self.job.news.stop(),
            (Action::Tune, _) => *self = Self::start(Errand::Descriptions, self.skill.clone(), state),
            (Action::ProposePrompts, _) => *self = Self::start(Errand::Prompts, self.skill.clone(), state),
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
        if self.picker.is_some() { None } else { Some(&mut self.pager) }
    }

    /// What was paid for is kept until it is used, or until the skill changes.
    fn background(&self, state: &State) -> Option<Background> {
        let has_results = self.choice().is_some() || self.picker.as_ref().is_some_and(|picker| !picker.is_saved);
        let is_of_use = has_results && state.board.suite.skill(&self.skill.id) == Some(&self.skill);
        let text = match self.phase {
            Phase::Preparing | Phase::Offered => return None,
            Phase::Over | Phase::Failed(_) if self.is_end_seen && !is_of_use => return None,
            Phase::Running(Some(Progress { ended, running, queued, .. })) => {
                format!("{} {ended}/{}", self.headline(), ended + running + queued)
            }
            _ => self.headline(),
        };
        Some(Background {
            reopened_by: if self.errand == Errand::Prompts { Action::ProposePrompts } else { Action::Tune },
            skill: Some(self.skill.id.clone()),
            is_running: matches!(self.phase, Phase::Running(_)),
            text,
        })
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        self.is_end_seen = matches!(self.phase, Phase::Over | Phase::Failed(_));
        if let Some(picker) = &mut self.picker {
            return picker.draw(state, canvas, area);
        }
        self.pager.blocks = match (&self.phase, &self.tuning) {
            (Phase::Failed(why), _) => Block::text(why, theme::WARN),
            (Phase::Preparing, _) => Block::text("Working out the cost…", theme::DIM),
            (_, None) => Block::text(INVENTION_OFFER, theme::PLAIN),
            (_, Some(tuning)) => page::of(tuning, self.choice().map(|(_, index)| index)),
        };
        let height = self.pager.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let what = if self.errand == Errand::Prompts { "Prompts" } else { "Descriptions" };
        let inner = canvas.dialog(area, WIDTH, height + 2, &format!("{what} for {}", self.skill.short_id()));
        let [text, _, last] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)]));
        self.pager.draw(canvas, text, false);
        let last_line = self.last_line(state, last.width.saturating_sub(2).into());
        canvas.lines(last, [join([blank(1).into(), last_line])]);
    }
}
