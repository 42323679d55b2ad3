//! The Conversations screen: where the skills fired, or were missed, in the user's own conversations.

mod context;
mod preview;

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};

use anyhow::Context;
use ratatui::layout::{Constraint, Layout, Rect};

use self::context::TurnContext;
use super::screen::{Screen, is_solo, is_wide};
use super::stored_page::StoredPage;
use crate::conversations::{ConversationScope, ConversationSearch, FoundTurn, SearchResults, SkillCounts, TurnSignal};
use crate::engine::Archive;
use crate::model::arm::Arm;
use crate::model::digest::Digest;
use crate::model::plugin::{PluginId, short_id};
use crate::model::text::{counted, one_line};
use crate::tui::action::{Action, Pane, Tab};
use crate::tui::focus::InFocus;
use crate::tui::job::JobHandle;
use crate::tui::keymap::{READING, Scope, bind, offer};
use crate::tui::remedy::is_failing;
use crate::tui::state::State;
use crate::tui::widgets::block::Block;
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, dim, join, left, plain, right, span, spread, titled};
use crate::tui::widgets::{figures, theme};

const SIGNAL_WIDTH: usize = 14;
const MAX_SKILL_WIDTH: usize = 22;
const COUNT_WIDTH: usize = 9;

static START_KEYS: Scope = Scope {
    bindings: &[bind(Action::Open, "read them", "Read your conversations for turns that concern these skills")],
};

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Answer(true), "should fire", "Make a case: the skill should have fired on this turn"),
        bind(Action::Answer(false), "should not", "Make a case: the skill should not have fired on this turn"),
        bind(Action::Remove, "dismiss", "Dismiss the turn for good"),
        bind(Action::Restore, "", "Bring back the turn that was last dismissed"),
        bind(Action::RunAfresh, "", "Read the conversations again"),
        bind(Action::PickAll, "", "Search all conversations; again, only this target's"),
        bind(Action::Find, "", "Filter the turns by prompt, skill or signal"),
    ],
};

pub struct ConversationsScreen {
    /// `None` until the user has asked for a search.
    scope: Option<ConversationScope>,
    /// The plugin that was picked then.
    plugin: Option<PluginId>,
    /// Reads the next few files, and hands the search back.
    step: Option<JobHandle<ConversationSearch>>,
    results: SearchResults,
    /// The results that pass the filter and are not reviewed, likely misses first.
    rows: Vec<Arc<FoundTurn>>,
    cursor: Cursor,
    filter: String,
    /// The keys of the turns that were reviewed since the search began.
    reviewed: HashSet<Digest>,
    /// Those of them that were dismissed, the latest last.
    dismissed: Vec<Digest>,
    /// A preview sends its turn's key once the case is saved.
    imported: (Sender<Digest>, Receiver<Digest>),
    context: StoredPage<TurnContext>,
    skills: Pager,
}

impl Default for ConversationsScreen {
    fn default() -> Self {
        Self {
            scope: None,
            plugin: None,
            step: None,
            results: SearchResults::default(),
            rows: Vec::new(),
            cursor: Cursor::default(),
            filter: String::new(),
            reviewed: HashSet::new(),
            dismissed: Vec::new(),
            imported: channel(),
            context: StoredPage::default(),
            skills: Pager::default(),
        }
    }
}

impl ConversationsScreen {
    fn focused(&self) -> Option<&Arc<FoundTurn>> {
        self.rows.get(self.cursor.index)
    }

    fn search(&mut self, scope: ConversationScope, state: &mut State) {
        let Some(user) = state.conversations.clone() else {
            return state.hint("The demo reads none of your conversations.");
        };
        *self = Self { scope: Some(scope.clone()), plugin: state.board.suite.picked.clone(), ..Self::default() };
        let suite = state.board.suite.clone();
        self.step = Some(state.start(move |_| ConversationSearch::new(&user, &suite, None, scope)));
    }

    fn take_step(&mut self, mut search: ConversationSearch, state: &mut State) {
        self.results = search.results().clone();
        self.list_rows();
        if search.is_finished() {
            self.step = None;
            self.results.notes().into_iter().for_each(|note| state.say(format!("Conversations: {note}.")));
            return;
        }
        self.step = Some(state.start(move |_| {
            search.step();
            search
        }));
    }

    /// The cursor stays on its turn, unless it was at the top.
    fn list_rows(&mut self) {
        let kept = if self.cursor.index == 0 { None } else { self.focused().map(|found| found.key) };
        let filter = self.filter.to_lowercase();
        let is_listed = |found: &&Arc<FoundTurn>| {
            let texts = [found.prompt.as_str(), found.skill.as_str(), found.signal.label()];
            let passes = filter.is_empty() || texts.iter().any(|text| text.to_lowercase().contains(&filter));
            passes && !self.reviewed.contains(&found.key)
        };
        self.rows = self.results.turns.iter().filter(is_listed).cloned().collect();
        self.rows.sort_by_key(|found| match found.signal {
            TurnSignal::AskedForLater => 0,
            TurnSignal::Fired => 1,
            TurnSignal::Similar => 2,
        });
        let index = self.rows.iter().position(|found| Some(found.key) == kept).unwrap_or(self.cursor.index);
        self.cursor.select(index, self.rows.len());
    }

    fn dismiss(&mut self, state: &mut State) {
        let (Some(found), Some(user)) = (self.focused(), state.conversations.clone()) else { return };
        let key = found.key;
        self.reviewed.insert(key);
        self.dismissed.push(key);
        self.list_rows();
        let write = move |_: &Archive| user.reviewed.add(key).context("The turn will come back next time");
        state.start_then(write, |(), state| state.say("Dismissed. Press u to bring it back."));
    }

    fn bring_back(&mut self, state: &mut State) {
        let (Some(key), Some(user)) = (self.dismissed.pop(), state.conversations.clone()) else {
            return state.hint("No turn has been dismissed since this search.");
        };
        self.reviewed.remove(&key);
        self.list_rows();
        self.cursor.select(self.rows.iter().position(|found| found.key == key).unwrap_or_default(), self.rows.len());
        let write = move |_: &Archive| user.reviewed.remove(key).context("The turn will be left out next time");
        state.start_then(write, |(), _| {});
    }

    fn draw_turns(&mut self, scope: &ConversationScope, state: &State, canvas: &mut Canvas, area: Rect) {
        let results = &self.results;
        let progress = match self.step {
            Some(_) => format!("reading {} of {}", results.files_read, counted(results.files, "file")),
            None => format!("{} {}", counted(results.conversations, "conversation"), scope.label()),
        };
        let inner = canvas.pane(Pane::Turns, area, titled("Turns", self.rows.len()), dim(progress));
        if !self.filter.is_empty() {
            canvas.footnote(area, dim(format!("/{}", self.filter)));
        }
        if self.rows.is_empty() && self.step.is_none() {
            let other =
                if *scope == ConversationScope::All { "searches only this target's" } else { "searches all of them" };
            let none = dim("No turn is left to look at in these conversations.").into();
            return canvas.paragraphs(inner, [none, offer(Action::PickAll, other)]);
        }
        let widest = results.skills.iter().map(|each| short_id(&each.skill).len()).max().unwrap_or_default();
        let skill_width = widest.min(MAX_SKILL_WIDTH) + 1;
        let width = usize::from(inner.width).saturating_sub(2);
        let is_focused = canvas.is_focused(Pane::Turns);
        canvas.list(inner, &mut self.cursor, self.rows.len(), is_focused, |index, style| {
            let found = &self.rows[index];
            let tone = match found.signal {
                TurnSignal::AskedForLater => theme::WARN,
                TurnSignal::Fired => theme::SKILL,
                TurnSignal::Similar => theme::DIM,
            };
            let signal = left(span(found.signal.label(), tone), SIGNAL_WIDTH);
            let skill = left(plain(short_id(&found.skill)), skill_width);
            let age = found.time.map(|time| figures::age(time, state.now)).unwrap_or_default();
            spread(join([signal, skill, span(one_line(&found.prompt, width), style).into()]), dim(age), width)
        });
    }

    fn draw_context(&mut self, canvas: &mut Canvas, area: Rect) {
        let title = self.focused().map_or_else(|| "Turn".to_owned(), |found| format!("Turn {}", found.turn));
        let inner = canvas.pane(Pane::TurnContext, area, plain(title), Line::default());
        if self.focused().is_some() {
            self.context.pager.draw(canvas, inner, false);
        }
    }

    fn draw_skills(&mut self, canvas: &mut Canvas, area: Rect) {
        let heading = ["listed", "fired", "by hand"].map(|title| right(dim(title), COUNT_WIDTH));
        let inner = canvas.pane(Pane::SkillCounts, area, plain("Turns by skill"), Line::default());
        let width = usize::from(inner.width).saturating_sub(2);
        let mut skills: Vec<_> = self.results.skills.iter().collect();
        skills.sort_by_key(|each| std::cmp::Reverse(each.fired + each.called_by_hand));
        let row = |each: &SkillCounts| {
            let counts = [each.listed, each.fired, each.called_by_hand]
                .map(|count| right(plain(count.to_string()), COUNT_WIDTH));
            spread(plain(short_id(&each.skill)), join(counts), width)
        };
        let lines = [spread(Line::default(), join(heading), width)].into_iter().chain(skills.into_iter().map(row));
        self.skills.blocks = lines.map(Block::line).collect();
        self.skills.draw(canvas, inner, false);
    }
}

fn draw_offer(state: &State, canvas: &mut Canvas, area: Rect) {
    let inner = canvas.pane(Pane::Turns, area, plain("Conversations"), Line::default());
    let scope = ConversationScope::default_for(&state.board.suite);
    let paragraphs = [
        plain("Your own Claude Code conversations show where these skills fired, and where you had to ask for one. Any of those turns can become a case.").into(),
        Line::default(),
        dim("They are only read, on this machine. Nothing of them is sent or stored until you save a case.").into(),
        Line::default(),
        offer(Action::Open, &format!("reads the conversations {}", scope.label())),
    ];
    canvas.paragraphs(inner, paragraphs);
}

impl Screen for ConversationsScreen {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        match pane {
            _ if self.scope.is_none() => vec![&START_KEYS],
            Pane::Turns => vec![&KEYS],
            _ => vec![&READING],
        }
    }

    fn refresh(&mut self, state: &mut State) {
        if self.scope.is_some() && self.plugin != state.board.suite.picked {
            *self = Self::default();
        }
        if self.scope.is_none() {
            state.focus = Pane::Turns;
        }
        if let Some(search) = self.step.as_mut().and_then(JobHandle::receive) {
            self.take_step(search, state);
        }
        while let Ok(key) = self.imported.1.try_recv() {
            self.reviewed.insert(key);
            self.list_rows();
        }
        if let (Some(found), Some(user)) = (self.focused().cloned(), state.conversations.clone()) {
            self.context.refresh(TurnContext { found, user }, TurnContext::page, state);
        }
    }

    fn act(&mut self, _: Pane, action: Action, state: &mut State) {
        let usual_scope = ConversationScope::default_for(&state.board.suite);
        match action {
            Action::Move(motion) => self.cursor.go(motion, self.rows.len()),
            Action::Open if self.scope.is_none() => self.search(usual_scope, state),
            Action::Open => state.focus = Pane::TurnContext,
            Action::Back => self.set_filter(String::new()),
            Action::RunAfresh => self.search(self.scope.clone().unwrap_or(usual_scope), state),
            Action::PickAll if self.scope == Some(ConversationScope::All) => self.search(usual_scope, state),
            Action::PickAll => self.search(ConversationScope::All, state),
            Action::Answer(should_fire) => {
                if let Some(found) = self.focused() {
                    preview::open(found.clone(), should_fire, self.imported.0.clone(), state);
                }
            }
            Action::Remove => self.dismiss(state),
            Action::Restore => self.bring_back(state),
            _ => {}
        }
    }

    /// Cases run from here too, but their results are on another screen.
    fn next_step(&self, state: &State) -> Option<Line> {
        let scored = state.board.rows().filter(|row| row.score(&Arm::WITH).is_some());
        let (failing, passing): (Vec<_>, Vec<_>) = scored.partition(|row| is_failing(row));
        let summary = match (failing.len(), passing.len()) {
            (0, 0) => return None,
            (0, _) => "Nothing fails. ".to_owned(),
            (failing, _) => format!("{} to fix. ", counted(failing, "case")),
        };
        Some(join([plain(summary).into(), offer(Action::Show(Tab::Cases), "shows the results")]))
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let Some(found) = self.focused() else { return InFocus::default() };
        let place = state.board.suite.skill(&found.skill).map(|skill| skill.place.clone());
        InFocus { skill: Some(found.skill.clone()), place, text: Some(found.prompt.clone()), ..InFocus::default() }
    }

    fn pager<'a>(&'a mut self, pane: Pane, _: &'a mut State) -> Option<&'a mut Pager> {
        match pane {
            Pane::TurnContext => Some(&mut self.context.pager),
            Pane::SkillCounts => Some(&mut self.skills),
            _ => None,
        }
    }

    fn filter(&self, _: Pane) -> Option<&str> {
        Some(&self.filter)
    }

    fn set_filter(&mut self, text: String) {
        self.filter = text;
        self.list_rows();
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let Some(scope) = self.scope.clone() else { return draw_offer(state, canvas, area) };
        if is_solo(state, area) {
            return match state.focus {
                Pane::TurnContext => self.draw_context(canvas, area),
                Pane::SkillCounts => self.draw_skills(canvas, area),
                _ => self.draw_turns(&scope, state, canvas, area),
            };
        }
        let skills_height = Constraint::Length(cells(self.results.skills.len() + 3).min(area.height / 4));
        let (turns, context, skills);
        if is_wide(area) {
            let lists;
            [lists, context] = area.layout(&Layout::horizontal([Constraint::Fill(5), Constraint::Fill(4)]));
            [turns, skills] = lists.layout(&Layout::vertical([Constraint::Fill(1), skills_height]));
        } else {
            let turns_height = Constraint::Length(cells(self.rows.len().max(2) + 2).min(area.height * 2 / 5));
            [turns, context, skills] =
                area.layout(&Layout::vertical([turns_height, Constraint::Fill(1), skills_height]));
        }
        self.draw_turns(&scope, state, canvas, turns);
        self.draw_context(canvas, context);
        self.draw_skills(canvas, skills);
    }
}
