//! The Cases screen: the cases, one case's verdicts, two of its runs side by side, and the Δ.

mod delta;
mod evidence;
mod graders;
mod judge;
mod judge_keys;
mod layout;
mod list;
mod outline;
mod votes;
mod welcome;

use ratatui::layout::{Constraint, Layout, Rect};

use self::delta::DeltaPanel;
use self::evidence::EvidencePane;
use self::graders::VerdictGrid;
use self::judge::JudgeReview;
use self::judge_keys::JUDGE_KEYS;
use self::layout::{Areas, Wanted};
use self::list::ListColumns;
use self::outline::Outline;
use super::run_pane::{RUN_KEYS, RunPane, TRANSCRIPT_KEYS};
use super::screen::{Screen, is_solo};
use crate::model::arm::Arm;
use crate::model::case::CaseId;
use crate::model::run::Purpose;
use crate::model::text::counted;
use crate::tui::action::{Action, Pane};
use crate::tui::focus::InFocus;
use crate::tui::keymap::{READING, Scope, bind, offer};
use crate::tui::remedy::{is_failing, skill_at_issue};
use crate::tui::saved::{Arrangement, SavedView};
use crate::tui::shown_slot::first_failure;
use crate::tui::state::State;
use crate::tui::widgets::canvas::Canvas;
use crate::tui::widgets::pager::Pager;
use crate::tui::widgets::text::{Line, join, plain};

const ROOM_FOR_EVIDENCE_AND_DELTA: u16 = 30;

static LIST_KEYS: Scope = Scope {
    bindings: &[
        bind(Action::Pick, "", "Pick the case or group to run, or leave it out"),
        bind(Action::PickAll, "", "Pick all listed cases; again, pick none"),
        bind(Action::PickFailed, "", "Pick only the failing cases"),
        bind(Action::Find, "", "Filter the cases by name and tag"),
        bind(Action::FailingOnly, "", "List only the failing cases"),
        bind(Action::Sort, "", "Sort the cases by Δ, lowest first"),
    ],
};

static GRADER_KEYS: Scope = Scope { bindings: &[bind(Action::Open, "evidence", "Show what the grader looked at")] };

static VERDICT_KEYS: Scope =
    Scope { bindings: &[bind(Action::Evidence, "", "See why it failed: the evidence for the first failed verdict")] };

pub struct CasesScreen {
    outline: Outline,
    evidence: EvidencePane,
    grid: VerdictGrid,
    judge: JudgeReview,
    /// The Δ is always against the arm of the second.
    sides: [RunPane; 2],
    /// The case that the grid and the sides were last set up for.
    current: Option<CaseId>,
    /// With the edition of the board, the arm and the width that it was made for.
    summary: Option<((u64, Arm, u16), DeltaPanel)>,
    overview: Overview,
}

/// What the screen needs to know of all cases, as of one edition of the board.
#[derive(Default)]
struct Overview {
    edition: Option<u64>,
    columns: ListColumns,
    most_graders: usize,
    /// `None` while runs are under way, and before there is a result.
    failing: Option<usize>,
}

impl Overview {
    fn of(state: &State) -> Self {
        let board = &state.board;
        let has_results = board.rows().any(|row| row.score(&Arm::WITH).is_some());
        let is_settled = has_results && board.status.progress.is_none();
        Self {
            edition: Some(state.edition),
            columns: ListColumns::of(board),
            most_graders: board.suite.cases().map(|case| case.graders.len()).max().unwrap_or_default(),
            failing: is_settled.then(|| board.rows().filter(|row| is_failing(row)).count()),
        }
    }
}

impl CasesScreen {
    pub fn new(arrangement: Arrangement) -> Self {
        Self {
            outline: Outline::new(arrangement),
            evidence: EvidencePane::default(),
            grid: VerdictGrid::default(),
            judge: JudgeReview::default(),
            sides: [Arm::WITH, Arm::WITHOUT].map(|arm| RunPane::new(arm, Purpose::Score)),
            current: None,
            summary: None,
            overview: Overview::default(),
        }
    }

    fn against(&self) -> &Arm {
        if self.sides[1].arm == Arm::WITH { const { &Arm::WITHOUT } } else { &self.sides[1].arm }
    }

    /// The side that a key pressed in this pane is about.
    fn side(&self, pane: Pane) -> usize {
        let in_grid = matches!(pane, Pane::Graders | Pane::Evidence);
        usize::from(pane == Pane::RightRun || (in_grid && self.grid.arm() != self.sides[0].arm))
    }

    /// Shows the run of the verdict under the grid's cursor.
    fn follow_grid(&mut self) {
        let side = self.side(Pane::Graders);
        self.sides[side].turn_to(self.grid.arm(), self.grid.run);
    }

    fn act_on_list(&mut self, action: Action, state: &mut State) {
        let pick_only = |wanted: Vec<CaseId>, state: &mut State| {
            state.picks.skipped_cases = state.board.suite.entries.iter().map(|entry| entry.id.clone()).collect();
            state.toggle_picks(wanted);
        };
        match action {
            Action::Move(motion) => self.outline.go(motion),
            Action::Open if self.outline.fold(None) => {}
            Action::Open => state.focus = Pane::LeftRun,
            Action::Sideways(step) if self.outline.fold(Some(step < 0)) => {}
            Action::Sideways(step) => self.act(Pane::Cases, Action::NextRun(step), state),
            Action::Back => self.outline.show_all(),
            Action::Pick => state.toggle_picks(self.outline.focused_cases(&state.board)),
            Action::PickAll => {
                let before = state.picks.skipped_cases.clone();
                pick_only(self.outline.listed_cases(&state.board), state);
                if state.picks.skipped_cases == before {
                    pick_only(Vec::new(), state);
                }
            }
            Action::PickFailed => {
                pick_only(
                    state.board.rows().filter(|row| is_failing(row)).map(|row| row.entry.id.clone()).collect(),
                    state,
                );
            }
            Action::FailingOnly => self.outline.arrangement.failing_only ^= true,
            Action::Sort => self.outline.arrangement.by_delta ^= true,
            _ => self.sides[0].act(action, state),
        }
    }

    fn suite_summary(&mut self, state: &State, width: u16) -> DeltaPanel {
        let key = (state.edition, self.against().clone(), width);
        if let Some((made_for, summary)) = &self.summary
            && *made_for == key
        {
            return summary.clone();
        }
        let summary = DeltaPanel::of_suite(&key.1, state, width);
        self.summary = Some((key, summary.clone()));
        summary
    }

    /// The one or two of the runs and the evidence that are worth showing.
    fn readers(&self, state: &State) -> Vec<Pane> {
        const RUNS: [Pane; 2] = [Pane::LeftRun, Pane::RightRun];
        if state.focus == Pane::Evidence {
            let verdict = self.outline.row(&state.board).and_then(|row| self.grid.verdict(&row));
            if verdict.is_some_and(|verdict| evidence::stands_alone(&verdict.grader.check)) {
                return vec![Pane::Evidence];
            }
            return vec![RUNS[self.side(Pane::Evidence)], Pane::Evidence];
        }
        let is_worth_showing = |&pane: &Pane| {
            let side = &self.sides[self.side(pane)];
            let is_picked = !state.picks.skipped_arms.contains(&side.arm);
            state.focus == pane || side.shown().is_some_and(|shown| is_picked || shown.slot.id().is_some())
        };
        let panes: Vec<_> = RUNS.into_iter().filter(is_worth_showing).collect();
        if panes.is_empty() { vec![Pane::LeftRun] } else { panes }
    }

    fn draw_pane(&mut self, pane: Pane, state: &mut State, canvas: &mut Canvas, area: Rect) {
        let row = self.outline.row(&state.board);
        match pane {
            Pane::Graders => self.grid.draw(row.as_deref(), &self.judge, state, canvas, area),
            Pane::Evidence => {
                self.evidence.draw(row.and_then(|row| self.grid.verdict(&row)), &self.judge, canvas, area)
            }
            Pane::LeftRun | Pane::RightRun => self.sides[self.side(pane)].draw(pane, state, canvas, area),
            _ => {
                let against = self.against().clone();
                list::draw(&mut self.outline, &self.overview.columns, &against, state, canvas, area);
            }
        }
    }
}

impl Screen for CasesScreen {
    fn keys(&self, pane: Pane) -> Vec<&'static Scope> {
        match pane {
            Pane::Cases => vec![&LIST_KEYS, &VERDICT_KEYS, &RUN_KEYS],
            Pane::Graders => vec![&GRADER_KEYS, &JUDGE_KEYS, &VERDICT_KEYS, &RUN_KEYS],
            Pane::Evidence => vec![&JUDGE_KEYS, &READING, &RUN_KEYS],
            _ => vec![&TRANSCRIPT_KEYS, &READING, &VERDICT_KEYS, &RUN_KEYS],
        }
    }

    fn next_step(&self, state: &State) -> Option<Line> {
        let failing = self.overview.failing?;
        let row = self.outline.row(&state.board);
        let for_this_case = row.as_ref().and_then(|row| delta::next_step(row, self.against(), state));
        let to_fix = plain(format!("{} to fix. ", counted(failing, "case")));
        let step = match (failing, for_this_case) {
            (0, Some(step)) => join([plain("Nothing fails. ").into(), step]),
            (0, None) => join([plain("Nothing fails. ").into(), offer(Action::New, "add a harder prompt")]),
            (_, Some(step)) if row.is_some_and(|row| is_failing(&row)) => join([to_fix.into(), step]),
            _ => join([to_fix.into(), offer(Action::FailingOnly, "list only those")]),
        };
        Some(join([plain(self.judge.summary()).into(), step]))
    }

    fn filter(&self, pane: Pane) -> Option<&str> {
        (pane == Pane::Cases).then_some(&self.outline.filter)
    }

    fn set_filter(&mut self, filter: String) {
        self.outline.set_filter(filter);
    }

    fn save(&self, saved: &mut SavedView) {
        saved.arrangement = self.outline.arrangement.clone();
    }

    fn refresh(&mut self, state: &mut State) {
        if self.overview.edition != Some(state.edition) {
            self.overview = Overview::of(state);
        }
        self.judge.refresh(state);
        if ![Arm::WITH, Arm::WITHOUT].contains(&self.sides[1].arm)
            && !state.settings.comparisons.contains(&self.sides[1].arm)
        {
            self.sides[1].turn_to(Arm::WITHOUT, self.sides[1].index);
        }
        if let Some(chosen_elsewhere) = &state.picks.focus
            && state.picks.focus != self.current
        {
            self.outline.turn_to(chosen_elsewhere);
        }
        let against = self.against().clone();
        self.outline.arrange(&against, state);
        let row = self.outline.row(&state.board);
        state.picks.focus = row.as_ref().map(|row| row.entry.id.clone());
        if self.current != state.picks.focus {
            self.current.clone_from(&state.picks.focus);
            let index = row.as_ref().and_then(|row| first_failure(row.scored(&Arm::WITH)?)).unwrap_or_default();
            self.sides.iter_mut().for_each(|side| side.turn_to_run(index));
            self.grid = VerdictGrid::default();
        }
        if row.as_ref().is_some_and(|row| row.case().is_none()) && state.focus != Pane::Graders {
            state.focus = Pane::Cases;
        }
        self.sides.iter_mut().for_each(|side| side.refresh(row.as_deref(), state));
        if let Some(row) = &row {
            if !matches!(state.focus, Pane::Graders | Pane::Evidence) {
                self.grid.point_at_failure(row);
            }
            if state.focus == Pane::Evidence
                && let Some(verdict) = self.grid.verdict(row)
            {
                self.evidence.refresh(verdict, state);
            }
        }
    }

    fn act(&mut self, pane: Pane, action: Action, state: &mut State) {
        let row = self.outline.row(&state.board);
        match (pane, action, row) {
            (_, Action::NextArm, _) => self.sides[usize::from(pane != Pane::LeftRun)].next_arm(&state.board.arms()),
            (_, Action::Evidence, Some(row)) | (Pane::Graders, Action::Open, Some(row)) => {
                if action == Action::Evidence {
                    self.grid.point_at_failure(&row);
                }
                self.follow_grid();
                state.focus = if row.case().is_some() { Pane::Evidence } else { Pane::Graders };
            }
            (
                Pane::Graders | Pane::Evidence,
                Action::Move(_) | Action::Sideways(_) | Action::NextRun(_) | Action::Column(_),
                Some(row),
            ) => {
                self.grid.act(action, &row);
                self.follow_grid();
            }
            (_, Action::Label { .. } | Action::AskJudgeAgain, Some(row)) => {
                judge_keys::act(action, &row, self.grid.verdict(&row), &self.judge, state);
            }
            (Pane::Cases, Action::NextRun(_), _) => {
                self.sides[0].act(action, state);
                self.sides[1].turn_to_run(self.sides[0].index);
            }
            (Pane::Cases, ..) => self.act_on_list(action, state),
            (_, Action::Sideways(step), _) => self.sides[self.side(pane)].act(Action::NextRun(step), state),
            _ => self.sides[self.side(pane)].act(action, state),
        }
    }

    fn pager<'a>(&'a mut self, pane: Pane, state: &'a mut State) -> Option<&'a mut Pager> {
        match pane {
            Pane::LeftRun | Pane::RightRun => self.sides[self.side(pane)].pager(state),
            Pane::Evidence => Some(self.evidence.pager()),
            _ => None,
        }
    }

    fn in_focus(&self, state: &State) -> InFocus {
        let cases = self.outline.focused_cases(&state.board);
        let Some(row) = self.outline.row(&state.board) else { return InFocus { cases, ..InFocus::default() } };
        let skill = skill_at_issue(&row);
        let in_grid = matches!(state.focus, Pane::Graders | Pane::Evidence);
        let verdict = if in_grid { self.grid.verdict(&row) } else { None };
        let (place, text) = match (row.case(), verdict) {
            (_, Some(verdict)) => (Some(verdict.grader.place.clone()), Some(verdict.reason().to_string())),
            (Some(case), None) => (Some(case.place.clone()), Some(case.task.prompt.clone())),
            (None, None) => graders::first_fault(&row).map(|fault| (fault.place.clone(), fault.to_string())).unzip(),
        };
        InFocus { cases, skill, place, text }
    }

    fn draw(&mut self, state: &mut State, canvas: &mut Canvas, area: Rect) {
        if state.board.suite.entries.is_empty() {
            return welcome::draw(state, canvas, area);
        }
        if is_solo(state, area) {
            return self.draw_pane(state.focus, state, canvas, area);
        }
        let row = self.outline.row(&state.board);
        let mut summary = self.suite_summary(state, area.width);
        if let Some(row) = &row {
            summary.add_case(row, self.against(), state);
        }
        let gives_way = state.focus == Pane::Evidence && area.height < ROOM_FOR_EVIDENCE_AND_DELTA;
        let summary_height = if gives_way { 0 } else { summary.height().min(area.height / 3) };
        let [body, bottom] = area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(summary_height)]));
        summary.draw(state, canvas, bottom);

        let wanted = Wanted {
            list_width: self.overview.columns.wanted_width(area.width),
            list_height: self.outline.height(),
            graders_height: VerdictGrid::height(self.overview.most_graders),
        };
        let areas = Areas::within(body, &wanted);
        if row.is_some_and(|row| row.case().is_none()) {
            // It has no runs, and its fault needs the room.
            let list = if areas.list.y == areas.graders.y { areas.list.union(areas.graders) } else { areas.list };
            let fault =
                if areas.readers.y == areas.graders.y { areas.readers.union(areas.graders) } else { areas.readers };
            self.draw_pane(Pane::Cases, state, canvas, list);
            return self.draw_pane(Pane::Graders, state, canvas, fault);
        }
        self.draw_pane(Pane::Cases, state, canvas, areas.list);
        self.draw_pane(Pane::Graders, state, canvas, areas.graders);
        match (self.readers(state).as_slice(), areas.two_readers()) {
            (&[first, second], Some([first_area, second_area])) => {
                self.draw_pane(first, state, canvas, first_area);
                self.draw_pane(second, state, canvas, second_area);
            }
            (panes, _) => {
                let pane = if panes.contains(&state.focus) { state.focus } else { panes[0] };
                self.draw_pane(pane, state, canvas, areas.readers);
            }
        }
    }
}
