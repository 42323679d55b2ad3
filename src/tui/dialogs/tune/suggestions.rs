//! The dialog of an errand: its cost, its progress, and then the candidates to choose from.

use ratatui::layout::{Constraint, Layout, Rect};

use super::{Phase, Work, begin, reply, stop};
use crate::tui::action::Action;
use crate::tui::app::Effect;
use crate::tui::dialogs::{Ask, Flow};
use crate::tui::job::Job;
use crate::tui::keymap::{self, Scope, offer};
use crate::tui::state::State;
use crate::tui::status::progress_of;
use crate::tui::widgets::block::{Block, Landmark};
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::cursor::cycle;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, blank, dim, join, line, plain, span, spread};
use crate::tui::widgets::{figures, theme};
use crate::tune::{Errand, INVENTION_OFFER, Paragraph, Reply, Tone, Tuning};

const WIDTH: u16 = 104;

#[derive(Default)]
pub struct Suggestions {
    pub pager: Pager,
    /// `None` until the user moves away from the winner.
    chosen: Option<usize>,
}

impl Suggestions {
    pub fn scopes(&self, state: &State) -> Vec<&'static Scope> {
        use keymap::*;
        let own: &[&Scope] = match state.work.as_ref().map(|work| (&work.phase, self.choice(work))) {
            Some((Phase::Offered, _)) => &[&QUESTION],
            Some((Phase::Underway(_), _)) => &[&TUNING],
            Some((Phase::Over, Some(_))) => &[&CANDIDATES, &PROPOSING],
            Some((Phase::Over | Phase::Failed(_), _)) => &[&PROPOSING],
            _ => &[],
        };
        [own, &[&DIALOG, &MOVING, &ALWAYS]].concat()
    }

    /// The candidate that Enter accepts.
    fn choice<'a>(&self, work: &'a Work) -> Option<(&'a Tuning, usize)> {
        let tuning =
            work.tuning.as_deref().filter(|tuning| work.phase == Phase::Over && !tuning.candidates.is_empty())?;
        Some((tuning, self.chosen.or(tuning.winner).unwrap_or_default()))
    }

    pub fn act(&mut self, action: Action, state: &mut State) -> Flow {
        let Some(work) = &mut state.work else { return Flow::Close };
        match (action, &work.phase, self.choice(work)) {
            (Action::Answer(true), Phase::Offered, _) => {
                work.phase = Phase::Underway(None);
                state.effects.push(reply(Reply::Approve));
            }
            (Action::Answer(false) | Action::Back, Phase::Preparing | Phase::Offered, _) => {
                work.phase = Phase::Declined;
                stop(state);
                return Flow::Close;
            }
            (Action::Back, ..) => return Flow::Close,
            (Action::Stop, ..) => stop(state),
            (Action::Propose(errand), ..) => {
                let skill = work.skill.clone();
                begin(errand, skill, state);
                return Flow::Close;
            }
            (Action::Sideways(step), _, Some((tuning, index))) => {
                self.chosen = Some(cycle(index, step, tuning.candidates.len()));
                self.pager.opening = Some(Landmark::Match);
            }
            (Action::Open, _, Some((tuning, index))) => {
                let (subject, text) = (&tuning.subject, tuning.candidates[index].description.clone());
                let doubt = (tuning.recommended() != Some(&text))
                    .then(|| format!("It was not shown to be better than what you have.\n\n{text}"));
                let job =
                    Job::Describe { skill: Box::new(subject.skill.clone()), opened_as: subject.opened_as(), text };
                match doubt {
                    Some(doubt) => state.open(Ask::before("Write it anyway?", &doubt, Effect::Start(job))),
                    None => state.start(job),
                }
                return Flow::Close;
            }
            _ => {}
        }
        Flow::Stay
    }

    pub fn draw(&mut self, state: &State, canvas: &mut Canvas, area: Rect) {
        let Some(work) = &state.work else { return };
        self.pager.blocks = self.page(work);
        let height = self.pager.height_at(WIDTH.min(area.width.saturating_sub(2)), area.height);
        let what = if work.errand == Errand::Prompts { "Prompts" } else { "Descriptions" };
        let inner = canvas.dialog(area, WIDTH, height + 2, &format!("{what} for {}", work.skill.short_id()));
        let [text, _, last] =
            inner.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(1), Constraint::Length(1)]));
        self.pager.draw(canvas, text, false);
        let last_line = self.last_line(work, state, last.width.saturating_sub(2).into());
        canvas.lines(last, [join([blank(1).into(), last_line])]);
    }

    fn page(&self, work: &Work) -> Vec<Block> {
        let tuning = match (&work.phase, &work.tuning) {
            (Phase::Failed(why), _) => return Block::text(why, theme::WARN),
            (Phase::Preparing, _) => return Block::text("Working out the cost…", theme::DIM),
            (_, None) => return Block::text(INVENTION_OFFER, theme::PLAIN),
            (_, Some(tuning)) => tuning,
        };
        let chosen = self.choice(work).map(|(_, index)| index);
        let candidate = |index| {
            let mut account = tuning.candidate_account(index);
            if chosen != Some(index) {
                return blocks(account);
            }
            account[0].pieces.insert(0, (Tone::Strong, "▸ ".to_owned()));
            let mut blocks = blocks(account);
            // Its end, so that all of it comes into view.
            let last = blocks.pop().map(|last| last.at(Landmark::Match));
            blocks.into_iter().chain(last).collect()
        };
        let answer = Vec::from_iter(tuning.outcome().map(|_| tuning.headline()));
        // From the winner on, so that a small screen shows what Enter would write.
        let (first, len) = (tuning.winner.unwrap_or_default(), tuning.candidates.len());
        let candidates = (first..len).chain(0..first).map(candidate);
        let opening = [answer, tuning.held_out_account()].map(blocks);
        let sections = opening.into_iter().chain(candidates).chain([blocks(tuning.current_account())]);
        let mut sections: Vec<_> = sections.filter(|section| !section.is_empty()).collect();
        if sections.is_empty() {
            return blocks(tuning.offer());
        }
        sections.extend(Some(blocks(tuning.notes_account())).filter(|notes| !notes.is_empty()));
        sections.join(&Block::gap())
    }

    fn last_line(&self, work: &Work, state: &State, width: usize) -> Line {
        let keys = |first: Line, second: Line| join([first, dim("    ").into(), second]);
        match (&work.phase, self.choice(work)) {
            (Phase::Offered, _) => {
                keys(offer(Action::Answer(true), "go ahead"), offer(Action::Answer(false), "spend nothing"))
            }
            (Phase::Underway(progress), _) => {
                let progress =
                    progress.map_or_else(|| figures::spinner(state.now).into(), |each| progress_of(each, state));
                spread(plain(work.activity()), progress, width)
            }
            (_, Some((tuning, index))) => {
                let is_recommended = tuning.recommended() == Some(&tuning.candidates[index].description);
                let caveat = span(if is_recommended { "" } else { ", which is not recommended" }, theme::WARN);
                join([offer(Action::Open, &format!("writes candidate {}", index + 1)), caveat.into()])
            }
            _ => dim("Nothing has been written.").into(),
        }
    }
}

fn blocks(paragraphs: Vec<Paragraph>) -> Vec<Block> {
    let style = |tone| match tone {
        Tone::Plain => theme::PLAIN,
        Tone::Dim => theme::DIM,
        Tone::Strong => theme::BOLD,
        Tone::Good => theme::GOOD,
        Tone::Bad => theme::BAD,
        Tone::Warning => theme::WARN,
        Tone::Added => theme::ADDED,
        Tone::Removed => theme::REMOVED,
    };
    let block = |Paragraph { is_indented, pieces }| {
        let text = line(pieces.into_iter().map(|(tone, text)| span(text, style(tone))));
        Block::line(text).led_by(blank(if is_indented { 2 } else { 0 }))
    };
    paragraphs.into_iter().map(block).collect()
}
