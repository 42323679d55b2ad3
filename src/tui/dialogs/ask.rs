//! A question to answer with yes or no: the engine's, or the explorer's own before it writes files.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{Flow, Overlay};
use crate::engine::{CONFIRMATION_RUNS, Command, Grant, Question};
use crate::model::text::{counted, one_line};
use crate::tui::action::Action;
use crate::tui::app::Effect;
use crate::tui::keymap::offer;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::figures::dollars;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{dim, join};
use crate::tui::widgets::theme;

const WIDTH: u16 = 72;

pub struct Ask {
    title: String,
    pub pager: Pager,
    /// What yes and no mean.
    answers: [&'static str; 2],
    /// What yes does. Without it, the engine is asking.
    deed: Option<Effect>,
    refusal: Option<Box<Effect>>,
}

impl Ask {
    pub fn before(title: &str, text: &str, deed: Effect) -> Overlay {
        let pager = Pager::new(Block::text(text, theme::PLAIN));
        Overlay::Ask(Self { title: title.to_owned(), pager, answers: ["yes", "no"], deed: Some(deed), refusal: None })
    }

    pub fn of(question: &Question) -> Overlay {
        Overlay::Ask(Self::about(question))
    }

    /// The question of an errand's engine.
    pub fn relayed(question: &Question, yes: Effect, no: Effect) -> Overlay {
        Overlay::Ask(Self { deed: Some(yes), refusal: Some(Box::new(no)), ..Self::about(question) })
    }

    fn about(question: &Question) -> Self {
        let (title, text, listed, answers): (String, String, &[String], _) = match question {
            Question::Trust { subject, code, again: false } => {
                let holds = if code.is_empty() { "It has no hooks, scaffolds or servers now." } else { "It holds:" };
                let text = format!(
                    "{subject}\n\nA plugin's hooks and scripts run as you, with access to all your files. {holds}"
                );
                ("Trust this plugin?".to_owned(), text, code, ["trust it and run", "run nothing"])
            }
            Question::Trust { subject, code, again: true } => {
                let text =
                    format!("{subject}\n\nGit has moved to another commit, and code that runs as you changed with it:");
                ("Trust this plugin again?".to_owned(), text, code, ["trust it and run", "run nothing"])
            }
            Question::Grant { grant, cases } => {
                let (what, risk) = match grant {
                    Grant::Tools(tools) => (
                        tools.join(", "),
                        format!("Claude may then use {} in the runs without asking.", tools.join(", ")),
                    ),
                    Grant::Scaffolds => {
                        ("scaffold scripts".to_owned(), "They run as you, outside any sandbox.".to_owned())
                    }
                    Grant::RealServers(servers) => (
                        "real MCP servers".to_owned(),
                        format!("With no mock, {} would run as you and act on real data.", servers.join(", ")),
                    ),
                };
                let text = format!("{risk}\n\nNeeded by {}:", counted(cases.len(), "case"));
                (format!("Allow {}?", one_line(&what, 50)), text, cases, ["allow", "run without"])
            }
            Question::Budget { forecast, left_usd, raise_to_usd } => {
                let text = format!("{forecast}.\n\nOnly {} of the budget is left.", dollars(*left_usd));
                (
                    format!("Raise the budget to {}?", dollars(*raise_to_usd)),
                    text,
                    &[],
                    ["raise it and run", "run nothing"],
                )
            }
            Question::Confirm(forecast) => {
                let text = format!(
                    "{forecast}.\n\nEach case gets {CONFIRMATION_RUNS} fresh runs in each arm. The number is fixed \
                     beforehand, because adding runs until a result looks clear finds differences that are not there."
                );
                ("Confirm with a fresh batch?".to_owned(), text, &[], ["run it", "run nothing"])
            }
        };
        let (subject, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let mut blocks = [Block::text(subject, theme::BOLD), Block::text(rest, theme::PLAIN)].concat();
        blocks.extend(listed.iter().flat_map(|item| Block::bullet(dim("• "), item, theme::PLAIN)));
        Self { title, pager: Pager::new(blocks), answers, deed: None, refusal: None }
    }

    pub fn is_the_engines(&self) -> bool {
        self.deed.is_none()
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (action, self.is_the_engines()) {
            (Action::Answer(yes), true) => state.send(Command::Answer(yes)),
            // No would go on without the grant, and spend.
            (Action::Back, true) => state.send(Command::Stop),
            (Action::Answer(true), false) => state.effects.extend(self.deed.take()),
            (Action::Answer(false) | Action::Back, false) => {
                state.effects.extend(self.refusal.take().map(|effect| *effect))
            }
            _ => return Flow::Stay,
        }
        Flow::Close
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let height = self.pager.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let inner = canvas.dialog(area, WIDTH, height + 2, &self.title);
        let [text, _, answers] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)]));
        self.pager.draw(canvas, text, false);
        let [yes, no] = self.answers;
        canvas.paragraphs(
            answers,
            [join([offer(Action::Answer(true), yes), dim("    ").into(), offer(Action::Answer(false), no)])],
        );
    }
}
