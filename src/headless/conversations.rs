//! `skilldelta conversations`: prints the turns as they are found, and then each skill's counts.

use std::sync::Arc;

use anyhow::Result;
use jiff::tz::TimeZone;

use super::console::{self, Json, Stream};
use super::{Exit, Table};
use crate::conversations::{ConversationScope, ConversationSearch, FoundTurn, SearchResults};
use crate::model::plugin::short_id;
use crate::model::text::{counted, one_line};
use crate::view::{Styled, Tone};

const PROMPT_CHARS: usize = 70;

pub fn conversations(mut search: ConversationSearch, json: &Json) -> Result<Exit> {
    let mut printed = 0;
    while !search.is_finished() {
        search.step();
        let turns = &search.results().turns;
        if *json != Json::Stdout {
            turns[printed..].chunk_by(|a, b| a.file == b.file).for_each(print_file);
        }
        printed = turns.len();
    }
    let results = search.results();
    if *json != Json::Stdout {
        print_counts(results, search.scope());
    }
    results.notes().iter().for_each(console::note);
    json.deliver(results)?;
    Ok(Exit::Success)
}

/// The turns of one file, of which there is at least one.
fn print_file(turns: &[Arc<FoundTurn>]) {
    let day = turns[0].time.map(|time| time.to_zoned_datetime(TimeZone::system()).strftime("  %Y-%m-%d").to_string());
    Stream::Out.line(Styled::new(Tone::Bold, &turns[0].file).and(Tone::Dim, day.unwrap_or_default()));
    let mut table = Table::new(["  turn", "signal", "skill", "prompt"]);
    for found in turns {
        table.row([
            format!("  {}", found.turn).into(),
            found.signal.label().into(),
            one_line(short_id(&found.skill), PROMPT_CHARS).into(),
            one_line(&found.prompt, PROMPT_CHARS).into(),
        ]);
    }
    Stream::Out.line(table.render());
}

fn print_counts(results: &SearchResults, scope: &ConversationScope) {
    if results.conversations > 0 {
        let mut table = Table::new(["  skill", "turns listed", "fired", "called by hand"]);
        for skill in &results.skills {
            let counts = [skill.listed, skill.fired, skill.called_by_hand].map(Styled::from);
            table.row([Styled::from(format!("  {}", one_line(&skill.skill, PROMPT_CHARS)))].into_iter().chain(counts));
        }
        Stream::Out.line(table.render());
    }
    let conversations = counted(results.conversations, "conversation");
    let mut totals = format!("{} in {conversations} {}", counted(results.turns.len(), "turn"), scope.label());
    if results.reviewed > 0 {
        totals += &format!(" · {} dismissed or imported", results.reviewed);
    }
    Stream::Out.line(totals);
    if !results.turns.is_empty() {
        let advice = "`skilldelta init TARGET --from FILE --turn N --skill NAME` makes a case of a turn";
        Stream::Out.line(Styled::new(Tone::Dim, advice));
    } else if *scope != ConversationScope::All {
        Stream::Out.line(Styled::new(Tone::Dim, "--all searches every conversation"));
    }
}
