//! Having a model write prompts for one skill or for many: the cost, the progress, and then the pick.

use std::collections::HashSet;

use ratatui::layout::Rect;

use super::case_picker::CasePicker;
use crate::experiments::propose_prompts::{self, ProposedPrompts};
use crate::model::plugin::Component;
use crate::model::text::counted;
use crate::suite::{MODEL_WRITTEN_TAG, NewCase};
use crate::tui::action::Action;
use crate::tui::captions;
use crate::tui::focus::InFocus;
use crate::tui::job::{JobHandle, JobSender};
use crate::tui::keymap::{DIALOG, QUESTION, Scope, bind, offer};
use crate::tui::state::{Background, Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::text::{Line, bold, dim, line, plain, span, wrap};
use crate::tui::widgets::{figures, theme};

const WIDTH: u16 = 76;

static CHOOSING_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Sideways(1), "more skills", "Propose prompts for more skills at once").or(&["tab"]),
        bind(Action::Sideways(-1), "", "Propose prompts for fewer skills"),
    ],
};

static RUNNING_KEYS: Scope =
    Scope { bindings: &[bind(Action::Stop, "stop", "Stop, and keep the prompts so far; Esc only hides the dialog")] };

/// Some skills that prompts could be written for.
struct SkillChoice {
    name: String,
    ids: Vec<String>,
}

enum ProposalEvent {
    /// How many skills are done.
    Progress(usize),
    Ended(anyhow::Result<ProposedPrompts>),
}

enum ProposalStage {
    /// The cost is on the screen.
    Offered,
    Running {
        job: JobHandle<ProposalEvent>,
        done: usize,
    },
    Picking(CasePicker),
    Failed(String),
}

struct ProposalDialog {
    /// Never empty.
    choices: Vec<SkillChoice>,
    chosen: usize,
    stage: ProposalStage,
    /// Whether the user has seen how it ended.
    is_end_seen: bool,
}

pub fn open(in_focus: &InFocus, state: &mut State) {
    if state.tour.is_some() {
        return state.hint("Proposals need a model, and the demo is only a replay. Try this on a plugin of your own.");
    }
    let Some(skill) = in_focus.skill_or_first(&state.board.suite) else {
        return state.hint("The plugin has no skill.");
    };
    let choices = choices(skill, state);
    state.open(ProposalDialog { choices, chosen: 0, stage: ProposalStage::Offered, is_end_seen: false });
}

/// The skill in focus, the skills that no prompt wants, and all of them.
fn choices(skill: &Component, state: &State) -> Vec<SkillChoice> {
    let all = propose_prompts::listed_skills(&state.board.suite);
    let wanted: HashSet<&String> = state.board.rows().flat_map(|row| &row.should_fire).collect();
    let lacking: Vec<String> = all.iter().filter(|id| !wanted.contains(id)).cloned().collect();

    let mut choices = vec![SkillChoice { name: skill.short_id().to_owned(), ids: vec![skill.id.clone()] }];
    if !lacking.is_empty() && lacking != all && lacking != choices[0].ids {
        choices.push(SkillChoice {
            name: format!("the {} with no prompt", counted(lacking.len(), "skill")),
            ids: lacking,
        });
    }
    if all.len() > 1 {
        choices.push(SkillChoice { name: format!("all {} skills", all.len()), ids: all });
    }
    choices
}

impl ProposalDialog {
    fn choice(&self) -> &SkillChoice {
        &self.choices[self.chosen]
    }

    fn start(&mut self, state: &mut State) {
        let skills = self.choice().ids.clone();
        let model = state.settings.model.clone();
        let job = state.spawn(move |context, owner: JobSender<ProposalEvent>| async move {
            let show = |done| owner.send(ProposalEvent::Progress(done));
            let proposed = match propose_prompts::prepare(&context.client, &skills).await {
                Ok(prepared) => prepared.run(&context.client, model, owner.cancel(), show).await,
                Err(error) => Err(error),
            };
            owner.send(ProposalEvent::Ended(proposed));
        });
        self.stage = ProposalStage::Running { job, done: 0 };
    }

    fn end(&mut self, proposed: anyhow::Result<ProposedPrompts>, state: &mut State) {
        let proposed = match proposed {
            Ok(proposed) => proposed,
            Err(error) => {
                self.stage = ProposalStage::Failed(format!("No prompts were proposed: {error:#}"));
                return;
            }
        };
        if let Some(shortfall) = proposed.shortfall() {
            state.warn(shortfall);
        }
        let cases = proposed.prompts.into_iter().map(|prompt| NewCase::new(prompt).tagged(MODEL_WRITTEN_TAG)).collect();
        let title = format!("Model-written prompts for {}", self.choice().name);
        self.stage = match CasePicker::new(title, cases, &state.board.suite) {
            Some(picker) => ProposalStage::Picking(picker),
            None => ProposalStage::Failed("No prompts were proposed.".to_owned()),
        };
    }

    fn headline(&self) -> String {
        match &self.stage {
            ProposalStage::Offered => propose_prompts::offer(self.choice().ids.len()),
            ProposalStage::Running { .. } if self.choice().ids.len() == 1 => "Asking for prompts".to_owned(),
            ProposalStage::Running { done, .. } => format!("Asking for prompts {done}/{}", self.choice().ids.len()),
            ProposalStage::Picking(_) => "The proposed prompts are there.".to_owned(),
            ProposalStage::Failed(why) => why.clone(),
        }
    }

    fn text(&self, state: &State) -> Vec<Line> {
        match self.stage {
            ProposalStage::Offered => {
                let mut lines = vec![plain(self.headline()).into(), Line::default()];
                if self.choices.len() > 1 {
                    let next = &self.choices[cycle(self.chosen, 1, self.choices.len())];
                    lines.push(offer(Action::Sideways(1), "for ") + bold(&next.name) + plain(" instead"));
                }
                lines.push(captions::spend_question());
                lines
            }
            ProposalStage::Running { .. } => {
                vec![line([figures::spinner(state.now), plain(format!(" {}", self.headline()))])]
            }
            _ => vec![span(self.headline(), theme::WARN).into(), dim("Nothing has been written.").into()],
        }
    }
}

impl Dialog for ProposalDialog {
    fn keys(&self) -> Vec<&'static Scope> {
        match &self.stage {
            ProposalStage::Offered if self.choices.len() > 1 => vec![&QUESTION, &CHOOSING_KEYS, &DIALOG],
            ProposalStage::Offered => vec![&QUESTION, &DIALOG],
            ProposalStage::Running { .. } => vec![&RUNNING_KEYS, &DIALOG],
            ProposalStage::Picking(picker) => picker.keys(),
            ProposalStage::Failed(_) => vec![&DIALOG],
        }
    }

    fn refresh(&mut self, state: &mut State) {
        while let ProposalStage::Running { job, done } = &mut self.stage {
            match job.receive() {
                Some(ProposalEvent::Progress(count)) => *done = count,
                Some(ProposalEvent::Ended(proposed)) => self.end(proposed, state),
                None => return,
            }
        }
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (&mut self.stage, action) {
            (ProposalStage::Picking(picker), _) => return picker.act(action, state),
            (_, Action::Answer(false) | Action::Back) => return Flow::Close,
            (ProposalStage::Offered, Action::Answer(true)) => self.start(state),
            (ProposalStage::Offered, Action::Sideways(step)) => {
                self.chosen = cycle(self.chosen, step, self.choices.len())
            }
            (ProposalStage::Running { job, .. }, Action::Stop) => job.stop(),
            _ => {}
        }
        Flow::Stay
    }

    /// Prompts that were paid for are kept until they are picked from.
    fn background(&self, _: &State) -> Option<Background> {
        let is_kept = match &self.stage {
            ProposalStage::Offered => false,
            ProposalStage::Running { .. } => true,
            ProposalStage::Picking(picker) => !picker.is_saved,
            ProposalStage::Failed(_) => !self.is_end_seen,
        };
        is_kept.then(|| Background {
            reopened_by: Action::ProposePrompts,
            skill: if let [only] = &self.choice().ids[..] { Some(only.clone()) } else { None },
            is_running: matches!(self.stage, ProposalStage::Running { .. }),
            text: self.headline(),
        })
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        self.is_end_seen = matches!(self.stage, ProposalStage::Failed(_));
        if let ProposalStage::Picking(picker) = &mut self.stage {
            return picker.draw(state, canvas, area);
        }
        let width = usize::from(WIDTH.min(area.width.saturating_sub(2)).saturating_sub(2)).max(1);
        let rows: Vec<Line> = self.text(state).into_iter().flat_map(|text| wrap(text, width)).collect();
        let inner = canvas.dialog(area, WIDTH, cells(rows.len()), &format!("Prompts for {}", self.choice().name));
        canvas.paragraphs(inner, rows);
    }
}
