//! The README's animation, which is the demo's real screen. `UPDATE_PICTURE=1 cargo test picture` records it again.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::{Lab, Terminal, key, repository};

const COLUMNS: u16 = 108;
const ROWS: u16 = 34;
/// One cell, in pixels.
const CELL: (f64, f64) = (8.4, 18.0);
const BACKGROUND: &str = "#14171c";
/// The default colour, then the terminal's colours 1 to 6.
const PALETTE: [&str; 7] = ["#e2e6ec", "#ff7b72", "#56d364", "#e3b341", "#6cb6ff", "#d2a8ff", "#56d4dd"];

/// The screen at one moment, as the SVG of each row.
struct Frame {
    rows: Vec<String>,
    seconds: f64,
    /// Runs were streaming, so it differs from one recording to the next.
    is_live: bool,
}

impl Frame {
    /// Once the screen has stopped changing.
    fn still(terminal: &mut Terminal, seconds: f64) -> Self {
        let mut last = String::new();
        terminal.wait_until("the screen is still", |screen| std::mem::replace(&mut last, screen.to_owned()) == screen);
        Self { rows: terminal.read(rows), seconds, is_live: false }
    }

    /// When a reply is being written, or else when `end` shows.
    fn live(terminal: &mut Terminal, end: &str) -> Self {
        terminal.wait_until("a run streams", |screen| screen.contains('▌') || screen.contains(end));
        Self { rows: terminal.read(rows), seconds: 1.2, is_live: true }
    }
}

/// From a skill that misses a prompt to the edit that fixes it.
fn record() -> Vec<Frame> {
    let lab = Lab::new();
    let mut terminal = lab.skilldelta("demo").terminal(COLUMNS, ROWS);
    let both_runs_are_read = |screen: &str| screen.matches("s · replay").count() == 2;
    let mut frames = Vec::new();

    terminal.wait_for("Demo: r runs").press("r");
    let live = Frame::live(&mut terminal, "misses its skill");
    terminal.wait_for("casual-ask misses its skill").wait_until("both runs are read", both_runs_are_read);
    frames.push(Frame::still(&mut terminal, 4.0));

    frames.push(Frame::still(terminal.press("d").wait_for("Add this"), 1.2));
    let mut typed = String::new();
    for words in [" Use when", " asked if", " a post is", " long enough."] {
        typed += words;
        // Once in the hint, and once in the field.
        terminal.press(words).wait_until("the words are typed", |screen| screen.matches(typed.trim()).count() >= 2);
        frames.push(Frame::still(&mut terminal, if words.ends_with('.') { 1.5 } else { 0.35 }));
    }

    terminal.press(key::ENTER).wait_for("Saved");
    frames.push(Frame::live(&mut terminal, "1 fixed"));
    terminal.wait_for("1 fixed").wait_for("★ Skill word-count").wait_until("both runs are read", both_runs_are_read);
    frames.push(Frame::still(&mut terminal, 4.0));
    frames.push(Frame::still(terminal.press("3").wait_for("✓ fixed casual-ask"), 5.0));
    // The first frame is also what a viewer without animation shows, so the loop ends with the start of the runs.
    frames.push(live);
    frames
}

#[test]
fn the_readme_shows_the_screens_as_they_are() {
    let frames = record();
    let file = repository("assets/screen.svg");
    if std::env::var_os("UPDATE_PICTURE").is_some() {
        fs::write(&file, animation(&frames)).unwrap();
    }
    let kept: Vec<_> = fs::read_to_string(file).unwrap().lines().map(words).collect();
    for row in frames.iter().filter(|frame| !frame.is_live).flat_map(|frame| &frame.rows).map(|row| words(row)) {
        assert!(kept.contains(&row), "{row:?} is new; run `UPDATE_PICTURE=1 cargo test picture`");
    }
}

/// What a row says, without the times that were measured and the ids of revisions.
fn words(svg: &str) -> String {
    static TAG: LazyLock<Regex> = LazyLock::new(|| Regex::new("<[^>]*>").unwrap());
    static VARYING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"[\d.]+ s\b|just now|\d+ min ago|\b[0-9a-f]{4}([0-9a-f]{3})?\b").unwrap());
    let text = TAG.replace_all(svg, " ").split_whitespace().collect::<Vec<_>>().join(" ");
    VARYING.replace_all(&text, "…").into_owned()
}

/// A row that several frames share is written once, and is visible during each of them.
fn animation(frames: &[Frame]) -> String {
    let (width, height) = (f64::from(COLUMNS + 2) * CELL.0, f64::from(ROWS + 1) * CELL.1);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height}\" font-size=\"14\" \
         font-family=\"ui-monospace,Menlo,Consolas,'DejaVu Sans Mono',monospace\">\n\
         <rect width=\"100%\" height=\"100%\" rx=\"8\" fill=\"{BACKGROUND}\"/>\n"
    );
    let total: f64 = frames.iter().map(|frame| frame.seconds).sum();
    let mut elapsed = 0.0;
    let mut starts = Vec::new();
    let mut opacities: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for (index, frame) in frames.iter().enumerate() {
        starts.push(format!("{:.3}", elapsed / total));
        elapsed += frame.seconds;
        for row in &frame.rows {
            opacities.entry(row).or_insert_with(|| vec!["0"; frames.len()])[index] = "1";
        }
    }
    let starts = starts.join(";");
    for (row, values) in opacities {
        writeln!(
            svg,
            "<g opacity=\"{}\"><animate attributeName=\"opacity\" calcMode=\"discrete\" dur=\"{total:.2}s\" \
             repeatCount=\"indefinite\" keyTimes=\"{starts}\" values=\"{}\"/>{row}</g>",
            values[0],
            values.join(";")
        )
        .unwrap();
    }
    svg + "</svg>\n"
}

/// Each word is placed in its own cells and each line is drawn as a path, so the reader's font does not matter.
fn rows(screen: &vt100::Screen) -> Vec<String> {
    let is_word = |cell: &vt100::Cell| cell.contents().starts_with(|c: char| c.is_ascii_graphic() || c.is_alphabetic());
    let belong = |a: &vt100::Cell, b: &vt100::Cell| {
        let is_one_shape = a.contents() == b.contents()
            && a.contents().starts_with(['─', '━', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█']);
        Look::of(a) == Look::of(b) && ((is_word(a) && is_word(b)) || is_one_shape)
    };
    let row = |row: u16| {
        let mut svg = String::new();
        let cells: Vec<_> = (0..COLUMNS).map(|column| (column, screen.cell(row, column).unwrap())).collect();
        for run in cells.chunk_by(|a, b| belong(a.1, b.1)) {
            let text: String = run.iter().map(|(_, cell)| cell.contents()).collect();
            let corner = (f64::from(run[0].0 + 1) * CELL.0, (f64::from(row) + 0.5) * CELL.1);
            Look::of(run[0].1).draw(&text, corner, run.len() as f64 * CELL.0, &mut svg);
        }
        svg
    };
    (0..ROWS).map(row).collect()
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
            Some(block @ '▁'..='█') => {
                let filled = height * f64::from(block as u32 - '▁' as u32 + 1) / 8.0;
                let bar = format!("M{x:.1} {bottom}v-{filled}h{width:.1}v{filled}z");
                return write!(svg, "<path d=\"{bar}\" fill=\"{colour}\" stroke=\"{colour}\"/>").unwrap();
            }
            Some('┤') => format!("M{centre:.1} {y}V{bottom}M{x:.1} {middle}H{centre:.1}"),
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
