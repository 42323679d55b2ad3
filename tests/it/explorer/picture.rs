//! The README's picture, which is the demo's real screen. `UPDATE_PICTURE=1 cargo test picture` draws it again.

use std::fmt::Write;
use std::fs;

use regex::Regex;

use crate::support::{Lab, key, repository};

const COLUMNS: u16 = 124;
const ROWS: u16 = 36;
/// One cell, in pixels.
const CELL: (f64, f64) = (8.4, 18.0);
const BACKGROUND: &str = "#14171c";
/// The default colour, then the terminal's colours 1 to 6.
const PALETTE: [&str; 7] = ["#e2e6ec", "#ff7b72", "#56d364", "#e3b341", "#6cb6ff", "#d2a8ff", "#56d4dd"];

#[test]
fn the_readme_shows_the_screen_as_it_is() {
    let lab = Lab::new();
    let mut terminal = lab.skilldelta("demo").terminal(COLUMNS, ROWS);
    terminal
        .wait_for("Demo: r runs")
        .press("r")
        .wait_for("casual-ask misses its skill")
        .press("d Use when asked if a post is long enough.")
        .press(key::ENTER)
        .wait_for("The skill fires now")
        .wait_for("1 fixed")
        .wait_for("★ Skill word-count");
    terminal.wait_until("both runs are read to their end", |screen| screen.matches("s · replay").count() == 2);
    let drawn = terminal.read(svg);

    let file = repository("assets/screen.svg");
    if std::env::var_os("UPDATE_PICTURE").is_some() {
        fs::write(&file, &drawn).unwrap();
    }
    let kept = fs::read_to_string(file).unwrap();
    assert_eq!(words(&kept), words(&drawn), "run `UPDATE_PICTURE=1 cargo test picture`");
}

/// What a picture says, without the times that were measured.
fn words(svg: &str) -> String {
    let text = Regex::new("<[^>]*>").unwrap().replace_all(svg, " ").split_whitespace().collect::<Vec<_>>().join(" ");
    Regex::new(r"[\d.]+ s\b|just now|\d+ min ago").unwrap().replace_all(&text, "…").into_owned()
}

/// Each word is placed in its own cells and each line is drawn as a path, so the reader's font does not matter.
fn svg(screen: &vt100::Screen) -> String {
    let (width, height) = (f64::from(COLUMNS + 2) * CELL.0, f64::from(ROWS + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height}\" font-size=\"14\" \
         font-family=\"ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n"
    );
    for row in 0..ROWS {
        let cells: Vec<_> = (0..COLUMNS).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        let belong = |a: &vt100::Cell, b: &vt100::Cell| {
            let is_word =
                |cell: &vt100::Cell| cell.contents().starts_with(|c: char| c.is_ascii_graphic() || c.is_alphabetic());
            Look::of(a) == Look::of(b)
                && ((is_word(a) && is_word(b)) || (a.contents() == b.contents() && matches!(a.contents(), "─" | "━")))
        };
        for run in cells.chunk_by(|a, b| belong(a.1, b.1)) {
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let corner = (f64::from(run[0].0 + 1) * CELL.0, (f64::from(row) + 0.5) * CELL.1);
            Look::of(run[0].1).draw(&text, corner, run.len() as f64 * CELL.0, &mut svg);
        }
        svg.push('\n');
    }
    svg + "</svg>\n"
}

#[derive(PartialEq)]
struct Look {
    colour: &'static str,
    bold: bool,
    dim: bool,
    inverse: bool,
}

impl Look {
    fn of(cell: &vt100::Cell) -> Self {
        let colour = if let vt100::Color::Idx(index @ 1..=6) = cell.fgcolor() {
            PALETTE[usize::from(index)]
        } else {
            PALETTE[0]
        };
        Self { colour, bold: cell.bold(), dim: cell.dim(), inverse: cell.inverse() }
    }

    fn draw(&self, text: &str, (x, y): (f64, f64), width: f64, svg: &mut String) {
        let (mut colour, height) = (self.colour, CELL.1);
        let faint = if self.dim { " opacity=\".55\"" } else { "" };
        if self.inverse {
            write!(
                svg,
                "<rect x=\"{x:.1}\" y=\"{y}\" width=\"{:.1}\" height=\"{height}\" fill=\"{colour}\"/>",
                width + 0.5
            )
            .unwrap();
            colour = BACKGROUND;
        }
        let (right, bottom, centre, middle) = (x + width, y + height, x + width / 2.0, y + height / 2.0);
        let corner = |from: f64, to: f64| format!("M{centre:.1} {from}Q{centre:.1} {middle} {to:.1} {middle}");
        let path = match text.chars().next() {
            None | Some(' ') => return,
            Some('─' | '━') => format!("M{x:.1} {middle}H{right:.1}"),
            Some('┼' | '┿') => format!("M{x:.1} {middle}H{right:.1}M{centre:.1} {:.1}v10", middle - 5.0),
            Some('│') => format!("M{centre:.1} {y}V{bottom}"),
            Some('╭') => corner(bottom, right),
            Some('╮') => corner(bottom, x),
            Some('╰') => corner(y, right),
            Some('╯') => corner(y, x),
            Some(_) => {
                let (text, bold) = (
                    text.replace('&', "&amp;").replace('<', "&lt;"),
                    if self.bold { " font-weight=\"bold\"" } else { "" },
                );
                let baseline = y + 14.0;
                return write!(svg, "<text x=\"{x:.1}\" y=\"{baseline}\" textLength=\"{width:.1}\" fill=\"{colour}\"{bold}{faint}>{text}</text>").unwrap();
            }
        };
        let heavy = if text.starts_with(['━', '┿']) { " stroke-width=\"2.5\"" } else { "" };
        write!(svg, "<path d=\"{path}\" fill=\"none\" stroke=\"{colour}\"{heavy}{faint}/>").unwrap();
    }
}
