//! Asking a model for descriptions or prompts. One errand runs at a time, and goes on while its dialog is closed.

mod prompts;
mod suggestions;
mod tasks;

pub use self::prompts::Prompts;
pub use self::suggestions::Suggestions;
pub use self::tasks::{Order, Report, Tasks};
use crate::engine::{Command, Halt, Progress};
use crate::model::case::TriggerPrompt;
use crate::model::plugin::Component;
use crate::tui::action::Action;
use crate::tui::app::Effect;
use crate::tui::dialogs::{Ask, Overlay};
use crate::tui::keymap::offer;
use crate::tui::state::State;
use crate::tui::widgets::figures;
use crate::tui::widgets::text::{Line, join, line, plain};
use crate::tune::{Errand, News, Outcome, Reply, TooFew, Tuning};

/// The latest errand.
pub struct Work {
    /// Tells its reports from the last words of an earlier one.
    number: u64,
    errand: Errand,
    skill: Component,
    phase: Phase,
    tuning: Option<Box<Tuning>>,
    proposed: Vec<TriggerPrompt>,
}

#[derive(Clone, Debug, PartialEq)]
enum Phase {
    Preparing,
    /// The cost is on the screen.
    Offered,
    Underway(Option<Progress>),
    Over,
    Declined,
    Failed(String),
}

impl Work {
    pub fn is_underway(&self) -> bool {
        matches!(self.phase, Phase::Underway(_))
    }

    /// Whether it ended with something that was paid for and is still of use.
    fn is_worth_reopening(&self, errand: Errand, skill: &Component) -> bool {
        let is_same = self.errand == errand && self.skill == *skill && self.phase == Phase::Over;
        let has_learned = self.tuning.as_ref().is_some_and(|tuning| !tuning.candidates.is_empty());
        is_same && (has_learned || !self.proposed.is_empty())
    }

    fn overlay(&self) -> Overlay {
        match self.proposed.as_slice() {
            [] => Overlay::Suggestions(Suggestions::default()),
            proposed => Overlay::Prompts(Prompts::new(proposed)),
        }
    }

    fn activity(&self) -> String {
        self.tuning.as_ref().map_or("Asking for prompts".to_owned(), |tuning| tuning.headline().text())
    }

    /// For the status line, while it is under way.
    pub fn status(&self, state: &State) -> Option<Line> {
        let Phase::Underway(progress) = self.phase else { return None };
        let count = progress.map(|each| format!(" {}/{}", each.ended, each.ended + each.running + each.queued));
        let text =
            line([figures::spinner(state.now), plain(format!(" {}{}  ", self.activity(), count.unwrap_or_default()))]);
        state.overlays.is_empty().then(|| join([text, offer(Action::Propose(self.errand), "shows it")]))
    }
}

/// Shows the errand that is under way or has just ended, or else prepares a new one.
pub fn open(errand: Errand, skill: Option<String>, state: &mut State) {
    let suite = &state.board.suite;
    let Some(skill) = skill.and_then(|id| suite.skill(&id)).or_else(|| suite.skills().next()).cloned() else {
        return state.hint("The plugin has no skill.");
    };
    match state.work.as_ref().filter(|work| work.is_underway() || work.is_worth_reopening(errand, &skill)) {
        Some(work) => state.open(work.overlay()),
        None => begin(errand, skill, state),
    }
}

fn begin(errand: Errand, skill: Component, state: &mut State) {
    let (status, mut settings) = (&state.board.status, state.settings.clone());
    // `--trust-plugin` spoke of the code as it was at the start, and git may have moved since.
    settings.trusted &= status.trusted;
    settings.grants = status.grants.clone();
    let number = state.work.as_ref().map_or(0, |earlier| earlier.number + 1);
    state.effects.push(Effect::Errand(Order::Start {
        number,
        errand,
        settings: Box::new(settings),
        skill: skill.id.clone(),
    }));
    state.work = Some(Work { number, errand, skill, phase: Phase::Preparing, tuning: None, proposed: Vec::new() });
    state.open(Overlay::Suggestions(Suggestions::default()));
}

pub fn stop(state: &mut State) {
    state.effects.extend(state.work.is_some().then(|| reply(Reply::Stop)));
}

fn reply(reply: Reply) -> Effect {
    Effect::Errand(Order::Reply(reply))
}

pub fn hear(Report { number, news, spent }: Report, state: &mut State) {
    // The explorer's own engine reports the shared budget only when it has news.
    if spent.usd > state.board.status.spent.usd {
        state.board.status.spent = spent;
    }
    let Some(work) = state.work.as_mut().filter(|work| work.number == number && work.phase != Phase::Declined) else {
        return;
    };
    match news {
        News::Awaiting => work.phase = Phase::Offered,
        News::Stage(tuning) => work.tuning = Some(tuning),
        News::Progress(progress) if work.is_underway() => work.phase = Phase::Underway(progress),
        News::Progress(_) | News::Question(None) => {}
        News::Question(Some(question)) => {
            let [yes, no] = [true, false].map(|yes| reply(Reply::Answer(yes)));
            let place = state.overlays.iter().position(Overlay::is_typing).unwrap_or(state.overlays.len());
            state.overlays.insert(place, Ask::relayed(&question, yes, no));
        }
        News::Notice(text) => state.warn(text),
        News::Tuned(tuning) if matches!(tuning.outcome(), Some(Outcome::Halted(Halt::Untrusted(_)))) => {
            end(Phase::Failed("The plugin is not trusted, so nothing was run.".to_owned()), state);
        }
        News::Tuned(tuning) => {
            work.tuning = Some(tuning);
            end(Phase::Over, state);
        }
        News::Invented(prompts) => {
            work.proposed = prompts;
            end(Phase::Over, state);
        }
        News::Failed(error) => {
            let remedy = if error.is::<TooFew>() { ". Press P to have a model propose some." } else { "" };
            let why = format!("{error:#}{remedy}");
            let first = why.chars().next().map_or(0, char::len_utf8);
            end(Phase::Failed(why[..first].to_uppercase() + &why[first..]), state);
        }
    }
}

fn end(phase: Phase, state: &mut State) {
    let Some(work) = &mut state.work else { return };
    let message = match (&phase, work.errand) {
        (Phase::Failed(why), _) => why.clone(),
        (_, Errand::Descriptions) => format!("{} Press t for the suggestions.", work.activity()),
        (_, Errand::Prompts) => "The proposed prompts are there. Press P to pick from them.".to_owned(),
    };
    work.phase = phase;
    match state.overlays.iter_mut().find(|overlay| matches!(overlay, Overlay::Suggestions(_))) {
        Some(shown) => *shown = work.overlay(),
        None => state.say(message),
    }
    // Its probes of the plugin as it is count here too.
    state.send(Command::Reload);
}
