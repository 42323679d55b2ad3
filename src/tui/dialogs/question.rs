//! The engine's questions, in words.

use super::ask::Ask;
use crate::engine::{CONFIRMATION_RUNS, Command, Grant, Question};
use crate::model::text::{counted, one_line};
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::figures::dollars;
use crate::tui::widgets::text::dim;
use crate::tui::widgets::theme;

/// Esc stops the batch. It is not a no, which would go on without a grant, and spend.
pub fn dialog(question: &Question) -> Ask {
    worded(question, |answer, state| state.send(answer.map_or(Command::Stop, Command::Answer)))
}

pub fn worded(question: &Question, on_answer: impl FnOnce(Option<bool>, &mut State) + 'static) -> Ask {
    let (title, text, listed, answers): (String, String, &[String], _) = match question {
        Question::Trust { subject, code, again: false } => {
            let holds = if code.is_empty() { "It has no hooks, scaffolds or servers now." } else { "It holds:" };
            let text =
                format!("{subject}\n\nA plugin's hooks and scripts run as you, with access to all your files. {holds}");
            ("Trust this plugin?".to_owned(), text, code, ["trust it and run", "run nothing"])
        }
        Question::Trust { subject, code, again: true } => {
            let text = format!("{subject}\n\nThis code runs as you, and git may have changed it since you trusted it:");
            ("Trust this plugin again?".to_owned(), text, code, ["trust it and run", "run nothing"])
        }
        Question::Grant { grant, cases } => {
            let (what, risk) = match grant {
                Grant::Tools(tools) => {
                    (tools.join(", "), format!("Claude may then use {} in the runs without asking.", tools.join(", ")))
                }
                Grant::Scaffolds => ("scaffold scripts".to_owned(), "They run as you, outside any sandbox.".to_owned()),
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
            (format!("Raise the budget to {}?", dollars(*raise_to_usd)), text, &[], ["raise it and run", "run nothing"])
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
    Ask::new(title, blocks, answers, on_answer)
}
