//! Exports the results, and hands a pull request's evidence to the clipboard.

use anyhow::{Context, Result};
use tokio::task::spawn_blocking;

use crate::experiments::labels;
use crate::report::{self, ChangeBasis, Export, ReportOptions};
use crate::tui::effect::Effect;
use crate::tui::job::JobContext;
use crate::tui::state::State;

pub fn files(state: &mut State) {
    export(state, |Export { page, summary, .. }, state| match page {
        Some(page) => state.say(format!("Wrote {}, with summary.md beside it", page.display())),
        None => state.say(format!("Wrote {}", summary.display())),
    });
}

pub fn for_pull_request(state: &mut State) {
    export(state, |Export { summary, markdown, .. }, state| {
        state.say(format!("Copied the evidence for a pull request, as Markdown. It is also in {}", summary.display()));
        state.request(Effect::Copy(markdown));
    });
}

fn export(state: &mut State, then: fn(Export, &mut State)) {
    let (board, settings) = (state.board.clone(), state.settings.clone());
    let task = async move |JobContext { client, archive }| -> Result<Export> {
        let basis = ChangeBasis::gather(&board, &settings, &client).await;
        let write = move || {
            let labels = labels::read(&board, settings.judge(), &archive);
            report::export(&board, &archive, &settings, &ReportOptions { basis, ..ReportOptions::strict() }, &labels)
        };
        spawn_blocking(write).await?.context("Nothing was exported")
    };
    state.spawn_then(task, then);
}
