//! What a plugin with no cases opens to: the shortest way to a first result.

use ratatui::layout::{Constraint, Rect};

use crate::model::text::{counted, one_line};
use crate::tui::action::{Action, Tab};
use crate::tui::captions::explain;
use crate::tui::keymap::offer;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::text::{Line, bold, dim, line, plain, span};
use crate::tui::widgets::theme;

const LISTED_SKILLS: usize = 5;

pub fn draw(state: &State, canvas: &mut Canvas, area: Rect) {
    let suite = &state.board.suite;
    let inner = canvas.panel(area, plain("Cases"), Line::default()).centered_horizontally(Constraint::Max(88));
    let selection = &state.settings.selection;
    let heading = if selection.name.is_some() || !selection.tags.is_empty() {
        "No case matches --case and --tag.".to_owned()
    } else {
        format!("No cases in {}/ yet.", state.short_path(&suite.eval_dir))
    };
    let mut text = vec![Line::default()];
    if !suite.plugins.is_empty() {
        text.push(plain(format!("Found {}.", suite.summary())).into());
    }
    text.extend([bold(heading).into(), Line::default()]);
    if suite.skills().next().is_some() {
        text.push(plain("A case is a prompt, and a check on what Claude does with it.").into());
        text.push(Line::default());
        text.push(offer(Action::New, "takes a prompt that should make Claude pick a skill. Start here."));
        text.push(offer(Action::ProposePrompts, "has a model propose some instead."));
        if !state.settings.prompts.is_empty() {
            let prompts = counted(state.settings.prompts.len(), "unsaved prompt");
            text.push(offer(Action::Show(Tab::Triggers), &format!("shows your {prompts}, which can become cases.")));
        } else if suite.plugins.len() > 1 {
            text.push(offer(Action::Show(Tab::Triggers), "tests whether one plugin's skills take another's prompts."));
        }
        if suite.plugins.len() > 1 {
            text.push(offer(Action::Plugins, "goes to one of the plugins."));
        }
        if !suite.siblings.is_empty() {
            let siblings = counted(suite.siblings.len(), "other skill");
            text.push(offer(Action::Arms, &format!("can load it beside the {siblings} in its folder.")));
        }
    } else if suite.plugins.is_empty() {
        text.push(plain("There is no skill here. Start skilldelta where yours are, or try `skilldelta demo`.").into());
    } else {
        text.push(plain("The plugin has no skill. `skilldelta init --bare NAME` writes a case to fill in.").into());
    }
    if let Some(file) = suite.importable.first() {
        text.push(offer(Action::Import, &format!("imports the prompts of {}.", state.short_path(file))));
    }
    text.push(Line::default());
    for skill in suite.skills().take(LISTED_SKILLS) {
        let room = usize::from(inner.width).saturating_sub(skill.short_id().len() + 6);
        let description = one_line(skill.description.as_deref().unwrap_or("no description"), room);
        text.push(line([span(format!("★ {}  ", skill.short_id()), theme::SKILL), dim(description)]));
    }
    for problem in suite.problems.iter().take(usize::from(inner.height)) {
        text.push(Line::default());
        text.extend(explain(problem, state));
    }
    canvas.paragraphs(inner, text);
}
