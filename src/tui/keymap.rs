//! Where each action applies and what it is called there. Dispatch, the footer and the list of actions all read these tables.
//!
//! Here are the scopes that several screens or dialogs share. Each declares its own beside its code.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::action::Action::{self, *};
use super::action::{Motion, Tab};
use super::widgets::text::{Line, line, plain, span};
use super::widgets::theme;

#[derive(Clone, Copy, PartialEq)]
pub struct Binding {
    pub action: Action,
    /// A word or two for the footer; empty to stay out of it.
    pub hint: &'static str,
    /// Its name in the list of actions, in the words that a user would search for.
    pub help: &'static str,
    /// Keys that mean it here, besides the action's own.
    more_keys: &'static [&'static str],
}

pub const fn bind(action: Action, hint: &'static str, help: &'static str) -> Binding {
    Binding { action, hint, help, more_keys: &[] }
}

impl Binding {
    pub const fn or(self, more_keys: &'static [&'static str]) -> Self {
        Self { more_keys, ..self }
    }

    pub fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.action.keys().iter().chain(self.more_keys).copied()
    }
}

/// Keys that apply together.
#[derive(PartialEq)]
pub struct Scope {
    pub bindings: &'static [Binding],
}

impl Scope {
    pub fn has(&self, action: Action) -> bool {
        self.bindings.iter().any(|binding| binding.action == action)
    }
}

pub static TAB_KEYS: Scope = Scope {
    bindings: &{
        let mut bindings = [bind(Back, "", ""); Tab::ALL.len()];
        let mut index = 0;
        while index < bindings.len() {
            bindings[index] = bind(Show(Tab::ALL[index]), "", Tab::ALL[index].help());
            index += 1;
        }
        bindings
    },
};

pub static MOVING: Scope = Scope {
    bindings: &[
        bind(Move(Motion::Rows(-1)), "", "Up"),
        bind(Move(Motion::Rows(1)), "", "Down"),
        bind(Sideways(-1), "", "The previous run or skill; close a group"),
        bind(Sideways(1), "", "The next run or skill; open a group"),
        bind(Move(Motion::Pages(-1)), "", "A page up"),
        bind(Move(Motion::Pages(1)), "", "A page down"),
        bind(Move(Motion::First), "", "To the start"),
        bind(Move(Motion::Last), "", "To the end, and follow a live run"),
        bind(Open, "", "Open or zoom"),
        bind(Back, "", "Go back"),
    ],
};

pub static READING: Scope = Scope {
    bindings: &[
        bind(Find, "search", "Search this text"),
        bind(FindNext(1), "", "The next match"),
        bind(FindNext(-1), "", "The previous match"),
        bind(Copy, "", "Copy this text"),
    ],
};

pub static QUESTION: Scope = Scope { bindings: &[bind(Answer(true), "yes", "Yes"), bind(Answer(false), "no", "No")] };

pub static DIALOG: Scope = Scope { bindings: &[bind(Back, "close", "Close").or(&["q"])] };

/// With this scope, every letter is text, and no question comes on top.
pub static TYPING: Scope = Scope { bindings: &[bind(Open, "accept", "Accept"), bind(Back, "cancel", "Cancel")] };

pub static ALWAYS: Scope = Scope {
    bindings: &[
        bind(Redraw, "", "Draw the screen again"),
        bind(Suspend, "", "Suspend"),
        bind(Interrupt, "", "Close a dialog, or quit"),
    ],
};

/// What a key means. An earlier scope hides a later one's use of the same key.
pub fn action(scopes: &[&'static Scope], key: KeyEvent) -> Option<Action> {
    let is_text = matches!(key.code, KeyCode::Char(_)) && !key.modifiers.contains(KeyModifiers::CONTROL);
    if is_text && scopes.contains(&&TYPING) {
        return None;
    }
    lookup(scopes, &name(key)?).map(|binding| binding.action)
}

/// The bindings whose first key is not hidden by an earlier one.
pub fn reachable(scopes: &[&'static Scope]) -> impl Iterator<Item = &'static Binding> {
    let is_reached =
        |binding: &&Binding| lookup(scopes, key_of(binding.action)).is_some_and(|first| std::ptr::eq(first, *binding));
    scopes.iter().flat_map(|scope| scope.bindings).filter(is_reached)
}

pub fn key_of(action: Action) -> &'static str {
    action.keys().first().copied().unwrap_or_default()
}

/// The key for an action, and what it would do here: `r runs it`.
pub fn offer(action: Action, what: &str) -> Line {
    line([span(key_of(action), theme::KEY), plain(" "), plain(what)])
}

fn lookup(scopes: &[&'static Scope], name: &str) -> Option<&'static Binding> {
    scopes.iter().flat_map(|scope| scope.bindings).find(|binding| binding.keys().any(|key| key == name))
}

fn name(key: KeyEvent) -> Option<String> {
    let name = match key.code {
        _ if key.modifiers.contains(KeyModifiers::ALT) => return None,
        KeyCode::Char(letter) if key.modifiers.contains(KeyModifiers::CONTROL) => {
            return Some(format!("ctrl-{letter}"));
        }
        KeyCode::Char(' ') => "space",
        KeyCode::Char(letter) => return Some(letter.into()),
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift-tab",
        KeyCode::Delete => "del",
        _ => return None,
    };
    Some(name.to_owned())
}
