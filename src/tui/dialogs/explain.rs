//! Explains a skill or a miss: the cost, the progress, and then what each part does.

use ratatui::layout::Rect;

use super::{describe, tune};
use crate::engine::{Command, Firing};
use crate::experiments::explain::{self, ExplainStage, Explanation, PreparedExplanation, Topic};
use crate::model::arm::Arm;
use crate::model::plugin::Component;
use crate::model::text::sentence;
use crate::plugin;
use crate::tui::action::Action;
use crate::tui::captions;
use crate::tui::focus::InFocus;
use crate::tui::job::{JobHandle, JobSender};
use crate::tui::keymap::{DIALOG, MOVING, QUESTION, Scope, bind, offer};
use crate::tui::state::{Background, Dialog, Flow, State};
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, blank, bold, dim, join, line, plain, styled};
use crate::tui::widgets::theme;
use crate::view::Styled;

const WIDTH: u16 = 110;

static TOPIC_KEYS: Scope =
    Scope { bindings: &[bind(Action::Sideways(1), "something else", "Explain the miss, the description or the body")] };

static RUNNING_KEYS: Scope = Scope { bindings: &[bind(Action::Stop, "stop", "Stop; Esc only hides the dialog")] };

static TRIMMED_KEYS: Scope = Scope { bindings: &[bind(Action::Open, "write it", "Write the shorter text")] };

static MISS_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Describe, "edit", "Edit the skill's description"),
        bind(Action::Tune, "draft a fix", "Have a model draft a fix, and test it on all of the skill's prompts"),
        bind(Action::Explain, "ask the model why", "Ask the model that missed for its own account"),
    ],
};

/// On a prompt that misses, it starts with that prompt.
pub fn open(in_focus: &InFocus, state: &mut State) {
    let Some(skill) = in_focus.skill_or_first(&state.board.suite).cloned() else {
        return state.hint("The plugin has no skill.");
    };
    let mut topics = vec![Topic::Description, Topic::Body];
    if let [case] = &in_focus.cases[..] {
        let firing =
            state.board.rows().find(|row| row.entry.id == *case).and_then(|row| Firing::in_arm(row, &Arm::WITH));
        if firing.is_some_and(|firing| firing.missed.contains_key(&skill.id)) {
            topics.insert(0, Topic::Miss(case.clone()));
        }
    }
    let job = prepare(&skill, &topics[0], state);
    state.open(ExplainDialog {
        skill,
        topics,
        topic: 0,
        job,
        phase: ExplainPhase::Preparing,
        explanation: None,
        pager: Pager::default(),
        is_end_seen: false,
    });
}

struct ExplainDialog {
    skill: Component,
    topics: Vec<Topic>,
    /// A position in `topics`.
    topic: usize,
    job: JobHandle<ExplainEvent>,
    phase: ExplainPhase,
    explanation: Option<Box<Explanation>>,
    pager: Pager,
    is_end_seen: bool,
}

enum ExplainPhase {
    Preparing,
    /// The cost is on the screen.
    Offered(Box<PreparedExplanation>),
    Running,
    Over,
    Failed(String),
}

enum ExplainEvent {
    Prepared(anyhow::Result<Box<PreparedExplanation>>),
    /// At the start of each stage, and at the end.
    Learned(Box<Explanation>),
}

fn prepare(skill: &Component, topic: &Topic, state: &mut State) -> JobHandle<ExplainEvent> {
    let (skill, topic) = (skill.id.clone(), topic.clone());
    state.spawn(move |context, owner: JobSender<ExplainEvent>| async move {
        owner.send(ExplainEvent::Prepared(explain::prepare(&context.client, &skill, topic).await.map(Box::new)));
    })
}

impl ExplainDialog {
    fn spend(&mut self, state: &mut State) {
        let ExplainPhase::Offered(prepared) = std::mem::replace(&mut self.phase, ExplainPhase::Running) else { return };
        self.job = state.spawn(move |context, owner: JobSender<ExplainEvent>| async move {
            let show = |explanation: &Explanation| owner.send(ExplainEvent::Learned(Box::new(explanation.clone())));
            show(&prepared.run(&context.client, owner.cancel(), show).await);
        });
    }

    fn ask_why(&mut self, state: &mut State) {
        let Some(mut explanation) = self.explanation.clone() else { return };
        self.phase = ExplainPhase::Running;
        self.job = state.spawn(move |context, owner: JobSender<ExplainEvent>| async move {
            for miss in explanation.misses.iter_mut().filter(|miss| miss.account.is_none()) {
                match explain::ask_why(miss, &context.client, owner.cancel()).await {
                    Ok(account) => miss.account = Some(account),
                    Err(error) => explanation.notes.push(sentence(&error.to_string())),
                }
            }
            owner.send(ExplainEvent::Learned(explanation));
        });
    }

    fn write(&mut self, state: &mut State) {
        let Some(Explanation { subject, trimmed: Some(trimmed), .. }) = self.explanation.take().map(|each| *each)
        else {
            return;
        };
        let write =
            move |_: &_| Ok(plugin::write_edits(&subject.skill.place.file, subject.opened_as(), &trimmed.edits)?);
        state.start_then(write, |(), state| state.send(Command::Reload));
    }

    /// Once it has run to its end.
    fn result(&self) -> Option<&Explanation> {
        let explanation = self.explanation.as_deref()?;
        (matches!(self.phase, ExplainPhase::Over) && explanation.stage == ExplainStage::Done).then_some(explanation)
    }

    fn headline(&self) -> String {
        match (&self.phase, &self.explanation) {
            (ExplainPhase::Failed(why), _) => why.clone(),
            (_, Some(explanation)) => explanation.headline().text(),
            (_, None) => "Nothing was explained.".to_owned(),
        }
    }

    fn topic_line(&self) -> Line {
        let name = |(position, topic): (usize, &Topic)| {
            let name = match topic {
                Topic::Miss(_) => "why this prompt misses",
                Topic::Description => "the description",
                Topic::Body => "the body",
            };
            if position == self.topic { bold(format!("▸ {name}  ")) } else { dim(format!("  {name}  ")) }
        };
        self.topics.iter().enumerate().map(name).collect()
    }

    fn blocks(&self) -> Vec<Block> {
        let lines = |lines: Vec<Styled>| Vec::from_iter(lines.iter().map(|line| Block::line(styled(line))));
        let topics = vec![Block::line(self.topic_line())];
        let mut sections = match (&self.phase, &self.explanation) {
            (ExplainPhase::Failed(why), _) => vec![topics, Block::text(why, theme::WARN)],
            (ExplainPhase::Offered(_), Some(explanation)) => {
                vec![topics, lines(explanation.offer()), lines(explanation.lines())]
            }
            (ExplainPhase::Running | ExplainPhase::Over, Some(explanation)) => vec![lines(explanation.lines())],
            _ => vec![topics, Block::text("Working out the cost…", theme::DIM)],
        };
        sections.retain(|section| !section.is_empty());
        sections.join(&Block::gap())
    }

    fn can_spend(&self) -> bool {
        matches!(&self.phase, ExplainPhase::Offered(prepared) if !prepared.explanation.prompts.is_empty())
    }

    fn last_line(&self, state: &State, width: usize) -> Line {
        match self.phase {
            _ if self.can_spend() => captions::spend_question(),
            ExplainPhase::Running => captions::running(self.headline(), state, width),
            ExplainPhase::Over if self.result().is_some_and(|result| result.trimmed.is_some()) => {
                join([line([plain(self.headline()), blank(2)]), offer(Action::Open, "writes the shorter text")])
            }
            ExplainPhase::Over => plain(self.headline()).into(),
            _ => dim("Nothing has been spent.").into(),
        }
    }
}

impl Dialog for ExplainDialog {
    fn keys(&self) -> Vec<&'static Scope> {
        let mut scopes = match self.phase {
            ExplainPhase::Offered(_) if self.can_spend() => vec![&QUESTION, &TOPIC_KEYS],
            ExplainPhase::Running => vec![&RUNNING_KEYS],
            _ => vec![&TOPIC_KEYS],
        };
        if self.result().is_some_and(|result| !result.misses.is_empty()) {
            scopes.insert(0, &MISS_KEYS);
        }
        if self.result().is_some_and(|result| result.trimmed.is_some()) {
            scopes.insert(0, &TRIMMED_KEYS);
        }
        scopes.extend([&DIALOG, &MOVING]);
        scopes
    }

    fn refresh(&mut self, _: &mut State) {
        while let Some(event) = self.job.receive() {
            match event {
                ExplainEvent::Prepared(Ok(prepared)) => {
                    self.explanation = Some(Box::new(prepared.explanation.clone()));
                    self.phase = ExplainPhase::Offered(prepared);
                }
                ExplainEvent::Prepared(Err(error)) => {
                    self.phase = ExplainPhase::Failed(sentence(&format!("{error:#}")))
                }
                ExplainEvent::Learned(explanation) => {
                    self.phase = if explanation.has_ended() { ExplainPhase::Over } else { ExplainPhase::Running };
                    self.explanation = Some(explanation);
                }
            }
        }
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match action {
            Action::Answer(true) => self.spend(state),
            Action::Answer(false) | Action::Back => return Flow::Close,
            Action::Stop => self.job.stop(),
            Action::Sideways(step) if !matches!(self.phase, ExplainPhase::Running) => {
                self.topic = cycle(self.topic, step, self.topics.len());
                self.job = prepare(&self.skill, &self.topics[self.topic], state);
                self.phase = ExplainPhase::Preparing;
                self.explanation = None;
            }
            Action::Explain | Action::Tune if state.tour.is_some() => {
                state.hint("That needs a model, and the demo is only a replay.")
            }
            Action::Explain => self.ask_why(state),
            Action::Describe => {
                describe::open(&InFocus { skill: Some(self.skill.id.clone()), ..InFocus::default() }, state);
                return Flow::Close;
            }
            Action::Tune => {
                tune::open_for_a_fix(self.skill.clone(), state);
                return Flow::Close;
            }
            Action::Open if self.result().is_some_and(|result| result.trimmed.is_some()) => {
                self.write(state);
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    fn pager(&mut self) -> Option<&mut Pager> {
        Some(&mut self.pager)
    }

    /// Its runs are stored, so once it has been read there is nothing to keep.
    fn background(&self, state: &State) -> Option<Background> {
        let text = match self.phase {
            ExplainPhase::Running => captions::running_briefly(self.headline(), state),
            ExplainPhase::Over | ExplainPhase::Failed(_) if !self.is_end_seen => self.headline(),
            _ => return None,
        };
        let is_running = matches!(self.phase, ExplainPhase::Running);
        Some(Background { reopened_by: Action::Explain, skill: Some(self.skill.id.clone()), is_running, text })
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        self.is_end_seen = matches!(self.phase, ExplainPhase::Over | ExplainPhase::Failed(_));
        self.pager.blocks = self.blocks();
        let last = self.pager.draw_as_dialog(canvas, area, WIDTH, &format!("Explain {}", self.skill.short_id()));
        let last_line = self.last_line(state, last.width.saturating_sub(2).into());
        canvas.lines(last, [join([blank(1).into(), last_line])]);
    }
}
