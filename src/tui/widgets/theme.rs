//! Styles by role. They come from the terminal's own palette and set no background, so any theme works. A colour
//! never carries meaning alone: a glyph or a word goes with it.

use ratatui::style::Style;

pub const PLAIN: Style = Style::new();
pub const DIM: Style = Style::new().dim();
pub const BOLD: Style = Style::new().bold();
pub const ACCENT: Style = Style::new().cyan();
pub const KEY: Style = Style::new().cyan().bold();
pub const GOOD: Style = Style::new().green();
pub const BAD: Style = Style::new().red();
pub const WARN: Style = Style::new().yellow();
pub const SKILL: Style = Style::new().magenta().bold();
pub const SELECTED: Style = Style::new().reversed().not_dim();
pub const MATCH: Style = Style::new().yellow().reversed().not_dim();
pub const ADDED: Style = Style::new().green().underlined();
pub const REMOVED: Style = Style::new().red().crossed_out();

#[derive(Clone)]
pub struct MarkdownStyles;

impl tui_markdown::StyleSheet for MarkdownStyles {
    fn heading(&self, level: u8) -> Style {
        if level == 1 { BOLD.underlined() } else { BOLD }
    }

    fn code(&self) -> Style {
        ACCENT
    }

    fn blockquote(&self) -> Style {
        DIM.italic()
    }

    fn metadata_block(&self) -> Style {
        DIM
    }

    /// Terminals disagree on the width of emoji.
    fn alert_icon(&self, _: tui_markdown::AlertKind) -> &str {
        "!"
    }

    fn table_header(&self) -> Style {
        BOLD
    }

    fn table_border(&self) -> Style {
        DIM
    }

    fn list_marker(&self) -> Style {
        PLAIN
    }
}
