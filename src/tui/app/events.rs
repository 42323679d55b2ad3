//! Takes in what the engine says.

use jiff::SignedDuration;

use super::App;
use super::status::explain_stop;
use crate::engine::{Board, Event, StopReason};
use crate::model::change::Change;
use crate::report::Provenance;
use crate::tui::dialogs::{question, restore};
use crate::tui::effect::Effect;

/// Long enough for the user to have turned to something else.
const LONG_BATCH: SignedDuration = SignedDuration::from_secs(20);

const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

impl App {
    pub(super) fn on_engine(&mut self, events: Vec<Event>) {
        let mut board_changed = false;
        for event in events {
            if let Event::Output(run, output) = event {
                self.is_dirty |= self.state.transcripts.push(run, output);
                continue;
            }
            // Remembered settings reach the engine as a change, which the user did not make just now.
            if let Event::Saved(save) = &event
                && self.is_untouched
                && save.changes.iter().all(|change| matches!(change, Change::Setting(_)))
            {
                continue;
            }
            self.react(&event);
            self.state.transcripts.follow(&event);
            self.state.board.apply(&event);
            board_changed = true;
        }
        if board_changed {
            self.state.edition += 1;
            self.state.transcripts.prune();
            self.refresh();
        }
    }

    /// The board is still as it was before the event.
    fn react(&mut self, event: &Event) {
        let state = &mut self.state;
        match event {
            Event::Notice(text) => state.warn(text),
            Event::RestorePlanned(revision, plan) => restore::ask(*revision, plan.clone(), state),
            Event::Identified(Err(error)) => state.warn(error.to_string()),
            Event::Saved(save) => {
                // The status line has a fuller account of the save. A message that came with it goes first.
                let message =
                    state.latest_message.take().filter(|message| state.now.duration_since(message.at) < SAME_MOMENT);
                state.say(save.to_string());
                state.latest_message = message;
            }
            Event::Question(Some(asked)) => self.dialogs.question = Some(Box::new(question::dialog(asked))),
            Event::Question(None) => self.dialogs.question = None,
            Event::Status(status) => {
                self.batch_started = status.progress.map(|progress| progress.started).or(self.batch_started)
            }
            Event::Finished(_, reason) => {
                match reason {
                    Some(StopReason::Stopped) if self.batch_started.is_some() => {
                        state.say("Stopped. The runs that had ended are kept.")
                    }
                    Some(StopReason::Stopped | StopReason::Untrusted(_)) => state.say("Nothing was run."),
                    Some(reason) => state.warn(explain_stop(reason)),
                    None => state.batches_finished += 1,
                }
                let Board { rows, status, .. } = &state.board;
                state.reuse_saved_usd = Provenance::of(rows, state.picks.purpose, status.spent).reuse_saved_usd;
                if self.batch_started.take().is_some_and(|started| state.now.duration_since(started) >= LONG_BATCH) {
                    state.request(Effect::Bell);
                }
            }
            _ => {}
        }
    }
}
