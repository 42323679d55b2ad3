//! Sends each key, paste and click to whatever has the focus: the search line, an overlay, a long text or a screen.

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::{App, Effect};
use crate::tui::action::{Action, Pane};
use crate::tui::dialogs::Flow;
use crate::tui::keymap::{self, Scope};
use crate::tui::widgets::cursor::Motion;
use crate::tui::widgets::field::Field;
use crate::tui::widgets::pager::Pager;

impl App {
    pub(super) fn on_terminal(&mut self, event: &Event) {
        match event {
            Event::Key(key) if !key.is_release() => self.on_key(*key, event),
            Event::Paste(_) => self.on_text(event),
            Event::Mouse(mouse) => self.on_mouse(*mouse),
            Event::Resize(..) | Event::FocusGained => self.is_dirty = true,
            Event::Key(_) | Event::FocusLost => {}
        }
    }

    pub(super) fn scopes(&self) -> Vec<&'static Scope> {
        match (&self.query, self.state.overlays.last()) {
            (Some(_), _) => vec![&keymap::TYPING, &keymap::ALWAYS],
            (None, Some(overlay)) => overlay.scopes(&self.state),
            (None, None) => keymap::scopes(self.state.focus),
        }
    }

    fn on_key(&mut self, key: KeyEvent, event: &Event) {
        (self.state.news, self.is_untouched) = (None, false);
        match keymap::action(&self.scopes(), key) {
            Some(action) => self.act(self.state.focus, action),
            None => self.on_text(event),
        }
    }

    fn on_text(&mut self, event: &Event) {
        if let Some(query) = &mut self.query {
            query.input(event);
            let text = query.text();
            self.look_for(text);
        } else if let Some(overlay) = self.state.overlays.last_mut() {
            overlay.input(event);
        }
        self.refresh();
    }

    /// The wheel scrolls what is under the pointer, and leaves the focus where it is.
    fn on_mouse(&mut self, mouse: MouseEvent) {
        let under = self.spots.iter().filter(|(area, _)| area.contains(Position::new(mouse.column, mouse.row)));
        let actions: Vec<_> = under.map(|&(_, action)| action).collect();
        let pane = actions.iter().find_map(|action| if let Action::Focus(pane) = action { Some(*pane) } else { None });
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => {
                (self.query, self.is_untouched, self.is_dirty) = (None, false, true);
                actions.into_iter().for_each(|action| self.act(self.state.focus, action));
            }
            MouseEventKind::ScrollUp => self.act(pane.unwrap_or(self.state.focus), Action::Move(Motion::Wheel(-1))),
            MouseEventKind::ScrollDown => self.act(pane.unwrap_or(self.state.focus), Action::Move(Motion::Wheel(1))),
            _ => {}
        }
    }

    fn act(&mut self, pane: Pane, action: Action) {
        let is_covered = self.query.is_some() || !self.state.overlays.is_empty();
        match action {
            Action::Redraw => self.state.effects.push(Effect::Redraw),
            Action::Suspend => self.state.effects.push(Effect::Suspend),
            Action::Quit if is_covered => return self.act(pane, Action::Back),
            _ if self.query.is_some() => self.act_on_query(action),
            _ if self.act_on_pager(pane, action) => {}
            _ if is_covered => self.act_on_overlay(action),
            _ => self.command(pane, action),
        }
        self.refresh();
    }

    fn act_on_query(&mut self, action: Action) {
        match action {
            Action::Open => self.query = None,
            Action::Back => {
                self.query = None;
                self.look_for(String::new());
            }
            _ => {}
        }
    }

    fn look_for(&mut self, text: String) {
        let Some(pager) = self.pager(self.state.focus) else { return self.screens.cases.outline.set_filter(text) };
        pager.search(&text);
        if !text.is_empty() && !pager.find(0) {
            self.state.hint("No match.");
        }
    }

    fn act_on_overlay(&mut self, action: Action) {
        let Some(mut overlay) = self.state.overlays.pop() else { return };
        let place = self.state.overlays.len();
        if overlay.act(action, &mut self.state) == Flow::Stay {
            self.state.overlays.insert(place, overlay);
        }
    }

    /// Returns whether there is a long text in focus and the action was for it.
    fn act_on_pager(&mut self, pane: Pane, action: Action) -> bool {
        let Some(pager) = self.pager(pane) else { return false };
        match action {
            Action::Move(motion) => {
                pager.go(motion);
                if let Motion::Click(_) = motion {
                    pager.toggle();
                }
            }
            Action::Open => return pager.toggle(),
            Action::Back if pager.is_searching() => pager.search(""),
            Action::Find => self.query = Some(Field::new("").or("text to find; then n and N")),
            Action::FindNext(_) if !pager.is_searching() => self.state.hint("Search with / first."),
            Action::FindNext(step) => {
                if !pager.find(step) {
                    self.state.hint("No match.");
                }
            }
            Action::Copy => {
                let text = pager.text();
                self.copy(&text);
            }
            _ => return false,
        }
        true
    }

    fn pager(&mut self, pane: Pane) -> Option<&mut Pager> {
        if self.state.overlays.is_empty() {
            return self.screens.current(&self.state).pager(pane, &mut self.state);
        }
        self.state.overlays.last_mut()?.pager()
    }
}
