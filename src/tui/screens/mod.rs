//! The tabs of the explorer.

mod cases;
mod conversations;
mod history;
mod plugin;
mod run_pane;
mod screen;
mod stored_page;
mod triggers;

pub use self::screen::Screen;
use super::action::Tab;
use super::saved::SavedView;

pub fn new(tab: Tab, saved: &SavedView) -> Box<dyn Screen> {
    match tab {
        Tab::Cases => Box::new(cases::CasesScreen::new(saved.arrangement.clone())),
        Tab::Triggers => Box::<triggers::TriggersScreen>::default(),
        Tab::History => Box::<history::HistoryScreen>::default(),
        Tab::Plugin => Box::<plugin::PluginScreen>::default(),
        Tab::Conversations => Box::<conversations::ConversationsScreen>::default(),
    }
}
