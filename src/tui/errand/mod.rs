//! Asking a model for descriptions or prompts. One errand runs at a time, and goes on while its dialog is closed.

mod prompts;
mod suggestions;
mod tasks;

pub use self::prompts::Prompts;
pub use self::suggestions::Suggestions;
pub use self::tasks::{Order, Report, Tasks};
use super::action::Action;
use super::app::Effect;
use super::context::Context;
use super::keymap::offer;
use super::overlay::{Ask, Overlay};
use super::widgets::figures;
use super::widgets::text::{Line, join, line, plain};
use crate::engine::{Command, Halt, Progress};
use crate::model::case::TriggerPrompt;
use crate::model::plugin::Component;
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
    pub fn status(&self, cx: &Context) -> Option<Line> {
        let Phase::Underway(progress) = self.phase else { return None };
        let count = progress.map(|each| format!(" {}/{}", each.ended, each.ended + each.running + each.queued));
        let text =
            line([figures::spinner(cx.now), plain(format!(" {}{}  ", self.activity(), count.unwrap_or_default()))]);
        cx.overlays.is_empty().then(|| join([text, offer(Action::Propose(self.errand), "shows it")]))
    }
}

/// Shows the errand that is under way or has just ended, or else prepares a new one.
pub fn open(errand: Errand, skill: Option<String>, cx: &mut Context) {
    let suite = &cx.board.suite;
    let Some(skill) = skill.and_then(|id| suite.skill(&id)).or_else(|| suite.skills().next()).cloned() else {
        return cx.object("The plugin has no skill.");
    };
    match cx.work.as_ref().filter(|work| work.is_underway() || work.is_worth_reopening(errand, &skill)) {
        Some(work) => cx.open(work.overlay()),
        None => begin(errand, skill, cx),
    }
}

fn begin(errand: Errand, skill: Component, cx: &mut Context) {
    let (status, mut settings) = (&cx.board.status, cx.settings.clone());
    // `--trust-plugin` spoke of the code as it was at the start, and git may have moved since.
    settings.trusted &= status.trusted;
    settings.grants = status.grants.clone();
    let number = cx.work.as_ref().map_or(0, |earlier| earlier.number + 1);
    cx.effects.push(Effect::Errand(Order::Start {
        number,
        errand,
        settings: Box::new(settings),
        skill: skill.id.clone(),
    }));
    cx.work = Some(Work { number, errand, skill, phase: Phase::Preparing, tuning: None, proposed: Vec::new() });
    cx.open(Overlay::Suggestions(Suggestions::default()));
}

pub fn stop(cx: &mut Context) {
    cx.effects.extend(cx.work.is_some().then(|| reply(Reply::Stop)));
}

fn reply(reply: Reply) -> Effect {
    Effect::Errand(Order::Reply(reply))
}

pub fn hear(Report { number, news, spent }: Report, cx: &mut Context) {
    // The explorer's own engine reports the shared budget only when it has news.
    if spent.usd > cx.board.status.spent.usd {
        cx.board.status.spent = spent;
    }
    let Some(work) = cx.work.as_mut().filter(|work| work.number == number && work.phase != Phase::Declined) else {
        return;
    };
    match news {
        News::Awaiting => work.phase = Phase::Offered,
        News::Stage(tuning) => work.tuning = Some(tuning),
        News::Progress(progress) if work.is_underway() => work.phase = Phase::Underway(progress),
        News::Progress(_) | News::Question(None) => {}
        News::Question(Some(question)) => {
            let [yes, no] = [true, false].map(|yes| reply(Reply::Answer(yes)));
            let place = cx.overlays.iter().position(Overlay::is_typing).unwrap_or(cx.overlays.len());
            cx.overlays.insert(place, Ask::relayed(&question, yes, no));
        }
        News::Notice(text) => cx.warn(text),
        News::Tuned(tuning) if matches!(tuning.outcome(), Some(Outcome::Halted(Halt::Untrusted(_)))) => {
            end(Phase::Failed("The plugin is not trusted, so nothing was run.".to_owned()), cx);
        }
        News::Tuned(tuning) => {
            work.tuning = Some(tuning);
            end(Phase::Over, cx);
        }
        News::Invented(prompts) => {
            work.proposed = prompts;
            end(Phase::Over, cx);
        }
        News::Failed(error) => {
            let remedy = if error.is::<TooFew>() { ". Press P to have a model propose some." } else { "" };
            let why = format!("{error:#}{remedy}");
            let first = why.chars().next().map_or(0, char::len_utf8);
            end(Phase::Failed(why[..first].to_uppercase() + &why[first..]), cx);
        }
    }
}

fn end(phase: Phase, cx: &mut Context) {
    let Some(work) = &mut cx.work else { return };
    let message = match (&phase, work.errand) {
        (Phase::Failed(why), _) => why.clone(),
        (_, Errand::Descriptions) => format!("{} Press t for the suggestions.", work.activity()),
        (_, Errand::Prompts) => "The proposed prompts are there. Press P to pick from them.".to_owned(),
    };
    work.phase = phase;
    match cx.overlays.iter_mut().find(|overlay| matches!(overlay, Overlay::Suggestions(_))) {
        Some(shown) => *shown = work.overlay(),
        None => cx.say(message),
    }
    // Its probes of the plugin as it is count here too.
    cx.send(Command::Reload);
}
