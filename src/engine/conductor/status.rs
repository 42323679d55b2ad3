//! Sums up the cells for the header: what is under way, and what the next batch would take.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::Conductor;
use crate::engine::cells::CellId;
use crate::engine::command::{CONFIRMATION_RUNS, Mode};
use crate::engine::event::{Event, Forecast, Progress, Status};
use crate::model::arm::Arm;

impl Conductor {
    pub(super) fn forecast(&self, cells: &[CellId], mode: Mode) -> Forecast {
        let mut forecast = Forecast { usd: Some(0.0), ..Forecast::default() };
        // Arms with the same contents share their runs.
        let mut seen = HashSet::new();
        for (position, index) in cells.iter().filter_map(|cell| self.locate(cell)) {
            let (trial, sheet) = (&self.plans[position].trials[index], &self.sheets[position]);
            let (need, cell) = (&sheet.needs[index], &sheet.row.cells[index]);
            if !seen.insert((trial.setup.key.base, &trial.setup.key.bodies)) {
                continue;
            }
            let (runs, judgements, kept) = match mode {
                Mode::Missing => (
                    need.missing,
                    need.judgements,
                    cell.runs().filter(|run| run.record.ending.loss().is_none()).count(),
                ),
                Mode::Afresh => (trial.runs as usize, 0, 0),
                Mode::Confirm => (CONFIRMATION_RUNS as usize, 0, 0),
            };
            forecast.runs += runs;
            forecast.judgements += judgements;
            *(if cell.arm == Arm::Without { &mut forecast.kept_baseline } else { &mut forecast.kept }) += kept;
            for (count, each) in
                [(runs, need.estimate.map(|each| each.usd)), (judgements, self.ledger.estimates.judgement_usd)]
            {
                if count > 0 {
                    forecast.usd = forecast.usd.zip(each).map(|(sum, each)| sum + each * count as f64);
                }
            }
        }
        forecast
    }

    pub(super) fn publish_status(&mut self) {
        let cells = self.sheets.iter().filter_map(|sheet| sheet.row.cells.first());
        let records = cells.flat_map(|cell| cell.runs().chain(&cell.stale)).map(|run| &run.record);
        let status = Status {
            spent: self.budget.spent(),
            budget_usd: self.budget.limit_usd(),
            allowance: self.budget.allowance(),
            forecast: self.forecast(&self.picked_cells(None, self.picks.purpose), Mode::Missing),
            progress: self.progress(),
            watching: self.watching.clone(),
            revision: self.project.revision,
            commits: self.project.commits(),
            grants: self.settings.grants.clone(),
            trusted: self.trusted,
            model: records
                .filter(|each| each.model.is_some())
                .max_by_key(|each| each.started)
                .and_then(|each| each.model.clone()),
        };
        if status != self.published {
            self.published = status.clone();
            self.emit(Event::Status(status));
        }
    }

    fn progress(&self) -> Option<Progress> {
        let batch = self.batch.as_ref().filter(|_| !self.orders.is_empty() || !self.flights.is_empty())?;
        let queued = || self.needs().filter(|need| need.order.is_some() && need.missing > 0);
        let flights = || self.flights.values().filter(|flight| !flight.outdated);
        let concurrency = self.pace.concurrency(self.settings.concurrency());

        let now = Timestamp::now();
        let waiting = queued().map(|need| Some((need.estimate?.seconds, need.missing)));
        let flying = flights().map(|flight| {
            let expected = self.need(&CellId::of(&flight.setup))?.estimate?.seconds;
            Some(((expected - now.duration_since(flight.since).as_secs_f64()).max(0.0), 1))
        });
        let due = waiting.chain(flying).collect::<Option<Vec<(f64, usize)>>>().and_then(|left| {
            let spread = left.iter().map(|(seconds, count)| seconds * *count as f64).sum::<f64>() / concurrency as f64;
            let seconds = left.iter().map(|(seconds, _)| *seconds).fold(spread, f64::max);
            // In whole seconds, so that the status is not new each time that it is worked out.
            Timestamp::from_second(
                now.checked_add(SignedDuration::try_from_secs_f64(seconds).ok()?).ok()?.as_second() + 1,
            )
            .ok()
        });
        let queued = queued().map(|need| need.missing).sum();
        Some(Progress {
            started: batch.started,
            expected: batch.expected,
            ended: batch.ended_runs,
            running: flights().count(),
            queued,
            due,
            concurrency,
        })
    }
}
