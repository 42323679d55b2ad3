//! The plugin picker: narrows every screen to one of the target's plugins, found by its name or a skill's.

use std::sync::Arc;

use crossterm::event::Event;
use ratatui::layout::{Constraint, Layout, Margin, Rect};

use crate::model::plugin::Plugin;
use crate::model::text::counted;
use crate::tui::action::{Action, Motion};
use crate::tui::keymap::{Scope, TYPING, bind};
use crate::tui::state::{Dialog, Flow, State};
use crate::tui::widgets::canvas::{Canvas, cells};
use crate::tui::widgets::cursor::Cursor;
use crate::tui::widgets::field::TextField;
use crate::tui::widgets::text::{dim, fit, join, left, span};

const WIDTH: u16 = 88;
const NAME_WIDTH: usize = 28;
const MAX_ROWS: usize = 24;

static KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Open, "open", "Open the selected plugin"),
        bind(Action::Back, "close", "Close"),
        bind(Action::Move(Motion::Rows(-1)), "", "Up"),
        bind(Action::Move(Motion::Rows(1)), "", "Down"),
        bind(Action::Move(Motion::Pages(-1)), "", "A page up"),
        bind(Action::Move(Motion::Pages(1)), "", "A page down"),
    ],
};

pub fn open(state: &mut State) {
    let suite = &state.board.suite;
    if suite.plugins.len() < 2 {
        return state.hint("There is no other plugin here. Open a marketplace, or a folder of plugins.");
    }
    let all = PluginRow {
        plugin: None,
        name: format!("all {}", counted(suite.plugins.len(), "plugin")),
        skills: String::new(),
    };
    let rows: Vec<_> = [all].into_iter().chain(suite.plugins.iter().map(PluginRow::of)).collect();
    let is_picked = |row: &PluginRow| row.plugin.as_ref().map(|plugin| &plugin.id) == suite.picked.as_ref();
    let mut cursor = Cursor::default();
    cursor.index = rows.iter().position(is_picked).unwrap_or_default();
    let query = TextField::new("").or("type part of a plugin's or a skill's name");
    state.open(PluginPicker { query, found: (0..rows.len()).collect(), rows, cursor });
}

struct PluginRow {
    /// `None` stands for all of them.
    plugin: Option<Arc<Plugin>>,
    name: String,
    skills: String,
}

impl PluginRow {
    fn of(plugin: &Arc<Plugin>) -> Self {
        let skills: Vec<_> = plugin.skills().map(|skill| skill.short_id()).collect();
        // A project is named after its folder, as a plugin beside it may be.
        let name = if plugin.home() == plugin.root { plugin.name.clone() } else { format!("{}/.claude", plugin.name) };
        Self { plugin: Some(Arc::clone(plugin)), name, skills: skills.join(", ") }
    }
}

struct PluginPicker {
    query: TextField,
    rows: Vec<PluginRow>,
    /// Indices into `rows`, the best match first.
    found: Vec<usize>,
    cursor: Cursor,
}

impl PluginPicker {
    fn matching(&self, query: &str, text: fn(&PluginRow) -> &str) -> Vec<usize> {
        let texts: Vec<&str> = self.rows.iter().map(text).collect();
        let found = frizbee::Matcher::from_query(query, &frizbee::Config::default()).match_list(&texts);
        found.iter().map(|found| found.index as usize).collect()
    }
}

impl Dialog for PluginPicker {
    fn keys(&self) -> Vec<&'static Scope> {
        vec![&KEYS, &TYPING]
    }

    /// A match in a plugin's name comes before one in its skills.
    fn input(&mut self, event: &Event) {
        self.query.input(event);
        let query = self.query.text();
        self.found = self.matching(&query, |row| &row.name);
        for index in self.matching(&query, |row| &row.skills) {
            if !self.found.contains(&index) {
                self.found.push(index);
            }
        }
        self.cursor.index = 0;
    }

    fn act(&mut self, action: Action, state: &mut State) -> Flow {
        match (action, self.found.get(self.cursor.index)) {
            (Action::Back, _) => return Flow::Close,
            (Action::Move(motion), _) => self.cursor.go(motion, self.found.len()),
            (Action::Open, Some(&index)) => {
                let id = self.rows[index].plugin.as_ref().map(|plugin| plugin.id.clone());
                state.configure(|settings| settings.selection.plugin = id);
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    fn draw(&mut self, _: &State, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.dialog(area, WIDTH, cells(self.rows.len().min(MAX_ROWS)) + 2, "Go to a plugin");
        let [query, list] = inner.layout(&Layout::vertical([Constraint::Length(2), Constraint::Fill(1)]));
        self.query.draw(canvas, Rect { height: query.height.min(1), ..query }.inner(Margin::new(1, 0)), true);
        if self.found.is_empty() {
            return canvas.paragraphs(list, [dim("Nothing matches.").into()]);
        }
        let room = usize::from(list.width).saturating_sub(NAME_WIDTH + 3);
        canvas.list(list, &mut self.cursor, self.found.len(), true, |index, style| {
            let row = &self.rows[self.found[index]];
            join([left(span(&row.name, style), NAME_WIDTH), fit(dim(format!(" {}", row.skills)), room)])
        });
    }
}
