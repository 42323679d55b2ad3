//! Money, time, rates and Δ, written the same way everywhere.

use jiff::Timestamp;
use ratatui::style::Style;

use super::text::{Line, Span, dim, line, span};
use super::theme;
use crate::model::revision::Flips;
use crate::model::stats::{Delta, Rate, Reading, reaches};
pub use crate::model::usage::{dollars, tokens};

pub const SPINNER_STEP_MS: i64 = 100;

pub fn spinner(now: Timestamp) -> Span {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    span(FRAMES[(now.as_millisecond() / SPINNER_STEP_MS).rem_euclid(10) as usize], theme::ACCENT)
}

pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        seconds @ ..60.0 => format!("{seconds:.1} s"),
        seconds => format!("{} min {:02} s", seconds as u64 / 60, seconds as u64 % 60),
    }
}

pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_mins() {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        minutes => format!("{} days ago", minutes / 1440),
    }
}

pub fn score(rate: Option<Rate>) -> Span {
    rate.map_or_else(|| dim("–"), |rate| span(format!("{:.2}", rate.mean), rate_style(rate)))
}

pub fn rate_style(rate: Rate) -> Style {
    match rate.mean {
        mean if reaches(mean, 1.0) => theme::GOOD,
        0.0 => theme::BAD,
        _ => theme::WARN,
    }
}

pub fn delta(delta: Option<Delta>) -> Span {
    delta.map_or_else(|| dim("–"), |delta| span(delta.to_string(), delta_style(delta)))
}

/// Bold only when the interval leaves out zero.
fn delta_style(delta: Delta) -> Style {
    match delta.reading() {
        Reading::LikelyBetter => theme::GOOD.bold(),
        Reading::LikelyWorse => theme::BAD.bold(),
        Reading::WithinNoise if delta.value() > 0.0 => theme::GOOD,
        Reading::WithinNoise => theme::BAD,
        Reading::BothPass | Reading::BothFallShort | Reading::BothFail => theme::PLAIN,
    }
}

/// A Δ and its interval on the scale from −1 to +1, with `half` columns on each side of zero.
pub fn gauge(delta: Delta, half: usize) -> Line {
    let column = |value: f64| ((value + 1.0) * half as f64).round() as usize;
    let (interval, style) = (delta.interval(), delta_style(delta));
    let within = column(interval.low)..=column(interval.high);
    line((0..=2 * half).map(|at| match (at == half, within.contains(&at)) {
        _ if at == column(delta.value()) => span("●", style),
        (true, true) => span("┿", style),
        (false, true) => span("━", style),
        (true, false) => dim("┼"),
        (false, false) => dim("─"),
    }))
}

/// How much of a limit is used.
pub fn meter(used: usize, limit: usize, width: usize) -> Line {
    let filled = (used * width).div_ceil(limit.max(1)).min(width);
    let style = if used > limit { theme::BAD } else { theme::ACCENT };
    line([span("━".repeat(filled), style), dim("─".repeat(width - filled))])
}

/// The mark before an item, or a group of `of` items, that can be picked.
pub fn pick(picked: usize, of: usize) -> Span {
    match picked {
        0 => dim("○ "),
        _ if picked == of => span("◉ ", theme::ACCENT),
        _ => span("◐ ", theme::ACCENT),
    }
}

/// `2 fixed 1 broke`.
pub fn tally(flips: &Flips) -> Line {
    let parts = [(flips.fixed.len(), "fixed", theme::GOOD), (flips.broke.len(), "broke", theme::BAD)];
    line(
        parts
            .into_iter()
            .filter(|(count, ..)| *count > 0)
            .map(|(count, word, style)| span(format!(" {count} {word}"), style)),
    )
}
