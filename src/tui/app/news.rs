//! Takes in what the engine says and what jobs bring back.

use jiff::SignedDuration;

use super::{App, Effect};
use crate::engine::{Command, Event, Halt, Question};
use crate::model::text::counted;
use crate::plugin::DescriptionError;
use crate::tui::dialogs::{Ask, Describe, Overlay, Reader};
use crate::tui::job::Done;
use crate::tui::status::explain_halt;
use crate::tune::MODEL_WRITTEN_TAG;

/// Long enough for the user to have turned to something else.
const LONG_BATCH: SignedDuration = SignedDuration::from_secs(20);

const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

impl App {
    pub(super) fn on_engine(&mut self, events: Vec<Event>) {
        let mut board_changed = false;
        for event in events {
            if let Event::Output(run, output) = event {
                self.is_dirty |= self.state.library.hear(run, output);
                continue;
            }
            self.react(&event);
            self.state.board.apply(&event);
            board_changed = true;
        }
        if board_changed {
            self.state.edition += 1;
            self.state.library.follow(&self.state.board);
            self.refresh();
        }
    }

    /// The board is still as it was before the event.
    fn react(&mut self, event: &Event) {
        let state = &mut self.state;
        match event {
            Event::Notice(text) => state.warn(text),
            Event::Reverted(settings) => state.settings = (**settings).clone(),
            Event::Identified(Err(error)) => state.warn(error.to_string()),
            Event::Saved(save) => {
                // The status line has a fuller account of the save. A message that came with it goes first.
                let news = state.news.take().filter(|news| state.now.duration_since(news.at) < SAME_MOMENT);
                state.say(save.to_string());
                state.news = news;
            }
            Event::Question(question) => self.pose(question.as_ref()),
            Event::Status(status) => {
                self.batch_started = status.progress.map(|progress| progress.started).or(self.batch_started)
            }
            Event::Finished(halt) => {
                match halt {
                    Some(Halt::Stopped) if self.batch_started.is_some() => {
                        state.say("Stopped. The runs that had ended are kept.")
                    }
                    Some(Halt::Stopped | Halt::Untrusted(_)) => state.say("Nothing was run."),
                    Some(halt) => state.warn(explain_halt(halt)),
                    None => {}
                }
                if self.batch_started.take().is_some_and(|started| state.now.duration_since(started) >= LONG_BATCH) {
                    state.effects.push(Effect::Bell);
                }
            }
            _ => {}
        }
    }

    /// A question waits beneath a form, so that a `y` in the middle of a word cannot answer it.
    fn pose(&mut self, question: Option<&Question>) {
        let overlays = &mut self.state.overlays;
        overlays.retain(|overlay| !matches!(overlay, Overlay::Ask(ask) if ask.is_the_engines()));
        let place = if self.query.is_some() { Some(0) } else { overlays.iter().position(Overlay::is_typing) };
        if let Some(question) = question {
            overlays.insert(place.unwrap_or(overlays.len()), Ask::of(question));
        }
    }

    pub(super) fn on_done(&mut self, done: Done) {
        let state = &mut self.state;
        match done {
            Done::Transcript(run, reading) => state.library.loaded(run, *reading),
            Done::Evidence(blocks) => self.screens.cases.evidence.arrive(blocks),
            Done::Files(blocks) => state.open(Reader::files(blocks)),
            Done::Changes(blocks) => self.screens.history.changes.arrive(blocks),
            Done::Loaded(init) => self.screens.plugin.loaded = init,
            Done::Described => state.send(Command::Reload),
            Done::NotDescribed { skill, text, why } => {
                let next = if matches!(why, DescriptionError::Changed) {
                    ". Enter puts this description into the new file."
                } else {
                    ""
                };
                state.open(Describe::with(*skill, &text, Some(format!("{why}{next}"))));
            }
            Done::Created(case, prompt) => {
                state.say(format!("Made {case}. Press r to run it, or e to edit it."));
                state.awaited = Some(case);
                if state.settings.prompts.contains(&prompt) {
                    state.configure(|settings| settings.prompts.retain(|typed| *typed != prompt));
                }
                state.send(Command::Reload);
            }
            Done::Imported(imported) => {
                imported.left_out.iter().for_each(|note| state.warn(note));
                let rest = match imported.left_out.len() {
                    0 => String::new(),
                    notes => format!(" Press m for {} on what was left out.", counted(notes, "note")),
                };
                state.say(format!("Imported {}.{rest}", counted(imported.created.len(), "case")));
                state.send(Command::Reload);
            }
            Done::Kept(count) => {
                state.say(format!("Saved {}, tagged {MODEL_WRITTEN_TAG}.", counted(count, "case")));
                state.send(Command::Reload);
            }
            Done::Exported(page) => state.say(format!("Wrote {}", page.display())),
            Done::Failed(error) => state.warn(format!("{error:#}")),
        }
        self.refresh();
    }
}
