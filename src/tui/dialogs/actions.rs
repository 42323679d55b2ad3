//! One searchable list of all that the explorer can do, made from the keymap, and of the words and marks that it uses.

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use super::glossary::TERMS;
use crate::tui::action::{Action, Motion, Pane};
use crate::tui::keymap::{self, Binding, Scope, TYPING, bind, key_of};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::text::{Line, dim, join, left, line, plain, span, spread};
use crate::tui::widgets::theme;

const WIDTH: u16 = 96;
const HEIGHT: u16 = 28;
const KEY_WIDTH: usize = 12;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "do it", "Do what is selected"),
        bind(Action::Back, "close", "Close"),
        bind(Action::Move(Motion::Rows(-1)), "", "Up"),
        bind(Action::Move(Motion::Rows(1)), "", "Down"),
        bind(Action::Move(Motion::Pages(-1)), "", "A page up"),
        bind(Action::Move(Motion::Pages(1)), "", "A page down"),
    ],
};

/// `panes` has the scopes of each pane, and begins with the pane in focus.
pub fn open(panes: Vec<(Pane, Vec<&'static Scope>)>, state: &mut State) {
    let mut items: Vec<ListItem> = Vec::new();
    for (pane, scopes) in panes {
        for binding in keymap::reachable(&scopes) {
            if !items.iter().any(|item| matches!(item, ListItem::Action(listed, _) if *listed == binding)) {
                items.push(ListItem::Action(binding, pane));
            }
        }
    }
    // What a newcomer needs comes first: the keys of the footer, and the screens.
    items.sort_by_key(|item| match item {
        ListItem::Action(binding, pane) if *pane == state.focus => {
            binding.hint.is_empty() && !matches!(binding.action, Action::Show(_))
        }
        _ => true,
    });
    items.extend(TERMS.iter().map(|&(term, meaning)| ListItem::Term(term, meaning)));
    let query = TextField::new("").or("type what you want to do, or a word or mark to look up");
    state.open(ActionList { query, found: items.clone(), items, cursor: Cursor::default() });
}

#[derive(Clone, Copy)]
enum ListItem {
    /// With the first pane in which it applies.
    Action(&'static Binding, Pane),
    Term(&'static str, &'static str),
}

impl ListItem {
    fn label(self) -> String {
        match self {
            Self::Action(binding, _) => binding.keys().collect::<Vec<_>>().join(" "),
            Self::Term(term, _) => term.to_owned(),
        }
    }

    fn text(self) -> &'static str {
        match self {
            Self::Action(binding, _) => binding.help,
            Self::Term(_, meaning) => meaning,
        }
    }

    fn is_labelled(self, query: &str) -> bool {
        self.label().split(' ').any(|name| name == query)
    }

    fn mentions(self, query: &str) -> bool {
        let screen = if let Self::Action(_, pane) = self { pane.tab().name() } else { "" };
        let all = format!("{} {} {screen}", self.label(), self.text()).to_lowercase();
        query.to_lowercase().split_whitespace().all(|word| all.contains(word))
    }
}

struct ActionList {
    query: TextField,
    items: Vec<ListItem>,
    found: Vec<ListItem>,
    cursor: Cursor,
}

impl Dialog for ActionList {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &TYPING]
    }

    /// A key or a term that is typed in full comes first, and then what begins with the query.
    fn input(&mut self, event: &Event) {
        self.query.input(event);
        let query = self.query.text();
        let start = query.to_lowercase();
        self.found = self.items.iter().copied().filter(|item| item.mentions(&query)).collect();
        self.found.sort_by_key(|item| (!item.is_labelled(&query), !item.text().to_lowercase().starts_with(&start)));
        self.cursor.index = 0;
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (action, self.found.get(self.cursor.index)) {
            (Action::Back, _) => return Flow::Close,
            (Action::Move(motion), _) => self.cursor.go(motion, self.found.len()),
            (Action::Open, Some(&ListItem::Action(binding, pane))) => {
                if pane == state.focus {
                    state.chosen_action = Some(binding.action);
                } else {
                    // It acts on whatever is selected there, which the user has not seen yet.
                    state.focus = pane;
                    state.hint(&format!("Here, press {}: {}.", key_of(binding.action), binding.help));
                }
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.dialog(area, WIDTH, HEIGHT, "Actions, words and marks");
        let heights = [Constraint::Length(2), Constraint::Fill(1), Constraint::Length(3)];
        let [query, list, detail] = inner.layout(&Layout::vertical(heights));
        self.query.draw(canvas, Rect { height: query.height.min(1), ..query }.inner(Margin::new(1, 0)), true);
        let Some(&selected) = self.found.get(self.cursor.index) else {
            return canvas.paragraphs(list, [dim("Nothing matches. Try fewer words.").into()]);
        };
        let width = usize::from(list.width).saturating_sub(KEY_WIDTH + 2);
        canvas.list(list, &mut self.cursor, self.found.len(), true, |index, style| {
            let item = self.found[index];
            let (label_style, place) = match item {
                ListItem::Action(_, pane) if pane.tab() != state.focus.tab() => (theme::KEY, pane.tab().name()),
                ListItem::Action(..) => (theme::KEY, ""),
                ListItem::Term(..) => (theme::BOLD, ""),
            };
            join([
                left(span(item.label(), label_style), KEY_WIDTH),
                spread(span(item.text(), style), dim(place), width),
            ])
        });
        if plain(selected.text()).width() > width {
            canvas.paragraphs(detail, [Line::default(), line([plain(selected.text())])]);
        }
    }
}
