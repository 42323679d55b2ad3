//! Sends each key, paste and click to whatever has the focus: the search line, a dialog, a long text or a screen.

use crossterm::event::{Event, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use ratatui::layout::Position;

use super::App;
use super::commands::{COMMON_KEYS, copy};
use crate::tui::action::{Action, Motion, Pane};
use crate::tui::effect::Effect;
use crate::tui::keymap::{self, Scope};
use crate::tui::widgets::field::TextField;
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
        let mut scopes = match (&self.query, self.dialogs.top()) {
            (Some(_), _) => vec![&keymap::TYPING],
            (None, Some(dialog)) => dialog.keys(),
            (None, None) => self.scopes_of(self.state.focus),
        };
        scopes.push(&keymap::ALWAYS);
        scopes
    }

    pub(super) fn scopes_of(&self, pane: Pane) -> Vec<&'static Scope> {
        let mut scopes = self.screens[pane.tab() as usize].keys(pane);
        scopes.extend(COMMON_KEYS);
        scopes
    }

    fn on_key(&mut self, key: KeyEvent, event: &Event) {
        self.state.latest_message = None;
        self.is_untouched = false;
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
        } else if let Some(dialog) = self.dialogs.top_mut() {
            dialog.input(event);
        } else if let Event::Paste(text) = event {
            self.screens[self.state.focus.tab() as usize].paste(text, &mut self.state);
            self.dialogs.show_opened(&mut self.state);
        }
        self.refresh();
    }

    /// The wheel scrolls what is under the pointer, and leaves the focus where it is.
    fn on_mouse(&mut self, mouse: MouseEvent) {
        let under = self.click_targets.iter().filter(|(area, _)| area.contains(Position::new(mouse.column, mouse.row)));
        let actions: Vec<_> = under.map(|&(_, action)| action).collect();
        let pane = actions.iter().find_map(|action| if let Action::Focus(pane) = action { Some(*pane) } else { None });
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => {
                self.query = None;
                self.is_untouched = false;
                self.is_dirty = true;
                for action in actions {
                    self.act(self.state.focus, action);
                }
            }
            MouseEventKind::ScrollUp => self.act(pane.unwrap_or(self.state.focus), Action::Move(Motion::Wheel(-1))),
            MouseEventKind::ScrollDown => self.act(pane.unwrap_or(self.state.focus), Action::Move(Motion::Wheel(1))),
            _ => {}
        }
    }

    fn act(&mut self, pane: Pane, action: Action) {
        let is_covered = self.query.is_some() || self.dialogs.top().is_some();
        match action {
            Action::Redraw => self.state.request(Effect::Redraw),
            Action::Suspend => self.state.request(Effect::Suspend),
            Action::Interrupt => return self.act(pane, if is_covered { Action::Back } else { Action::Quit }),
            _ if self.query.is_some() => self.act_on_query(action),
            _ if self.act_on_pager(pane, action) => {}
            _ if is_covered => self.dialogs.act(action, &mut self.state),
            _ => self.command(pane, action),
        }
        self.dialogs.show_opened(&mut self.state);
        if let Some(chosen) = self.state.chosen_action.take() {
            return self.act(self.state.focus, chosen);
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
        let Some(pager) = self.pager(self.state.focus) else {
            return self.screens[self.state.focus.tab() as usize].set_filter(text);
        };
        pager.search(&text);
        if !text.is_empty() && !pager.find(0) {
            self.state.hint("No match.");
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
            Action::Find => self.query = Some(TextField::new("").or("text to find; then n and N")),
            Action::FindNext(_) if !pager.is_searching() => self.state.hint("Search with / first."),
            Action::FindNext(step) => {
                if !pager.find(step) {
                    self.state.hint("No match.");
                }
            }
            Action::Copy => {
                let text = pager.text();
                copy(&text, &mut self.state);
            }
            _ => return false,
        }
        true
    }

    fn pager(&mut self, pane: Pane) -> Option<&mut Pager> {
        match self.dialogs.top_mut() {
            Some(dialog) => dialog.pager(),
            None => self.screens[pane.tab() as usize].pager(pane, &mut self.state),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crossterm::event::KeyCode;
    use jiff::Timestamp;

    use super::*;
    use crate::engine::Board;
    use crate::tui::action::{Landmark, Tab, View};
    use crate::tui::saved::SavedState;

    fn app() -> App {
        App::new(Board::default(), Default::default(), SavedState::default(), None, Timestamp::UNIX_EPOCH)
    }

    fn panes() -> impl Iterator<Item = Pane> {
        Tab::ALL.into_iter().flat_map(Tab::panes).copied()
    }

    #[test]
    fn no_key_means_two_things_in_one_scope_or_among_the_common_ones() {
        let app = app();
        let own = panes().flat_map(|pane| app.scopes_of(pane)).map(|scope| vec![scope]);
        for scopes in own.chain([COMMON_KEYS.to_vec()]) {
            let mut seen = BTreeSet::new();
            for binding in scopes.iter().flat_map(|scope| scope.bindings) {
                assert!(binding.keys().next().is_some(), "{:?} has no key", binding.action);
                assert!(binding.keys().all(|key| seen.insert(key)), "a key of {:?} is taken", binding.action);
            }
        }
    }

    #[test]
    fn the_keys_of_the_first_release_keep_their_meaning() {
        use Action::*;
        let anywhere = [
            Run,
            RunAfresh,
            RunFocused,
            Confirm,
            ConfirmFocused,
            Stop,
            Watch,
            Arms,
            Settings,
            Edit,
            Describe,
            Tune,
            ProposePrompts,
            Import,
            Copy,
            Export,
            Zoom,
            Messages,
            Help,
            Quit,
        ];
        let on_a_run =
            [NextRun(-1), NextRun(1), NextArm, Pin, Jump(Landmark::Skill), Jump(Landmark::Error), UnfoldAll, Files];
        let views = [Action::View(self::View::Audit), Action::View(self::View::Raw)];
        let app = app();
        let expect = |pane: Pane, keys: &str, actions: &[Action]| {
            let meaning = |key: char| keymap::action(&app.scopes_of(pane), KeyCode::Char(key).into());
            assert_eq!(keys.chars().filter_map(meaning).collect::<Vec<_>>(), actions, "in {pane:?}");
        };
        for pane in [Tab::Cases, Tab::Triggers, Tab::History, Tab::Plugin].into_iter().flat_map(Tab::panes) {
            expect(*pane, "rR.+>xwa,edtPiyEzm?q", &anywhere);
            expect(*pane, "1234", &[Show(Tab::Cases), Show(Tab::Triggers), Show(Tab::History), Show(Tab::Plugin)]);
        }
        for pane in [Pane::Cases, Pane::Graders, Pane::LeftRun, Pane::RightRun, Pane::Prompts, Pane::Probe] {
            expect(pane, "[]cp*!oO", &on_a_run);
            expect(pane, "uJ", &views);
        }
        expect(Pane::Cases, " AF/fsvn", &[Pick, PickAll, PickFailed, Find, FailingOnly, Sort, Evidence, New]);
        expect(Pane::Prompts, "nsX f", &[New, Keep, Remove, Pick, FailingOnly]);
        expect(Pane::Revisions, " uc", &[Pick, Restore, AddArm]);
        expect(Pane::LeftRun, "/nN", &[Find, FindNext(1), FindNext(-1)]);
    }
}
