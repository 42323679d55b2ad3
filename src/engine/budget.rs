//! One budget over every model call.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::stop_reason::StopReason;
use crate::agent::{Meter, ModelClient, ModelReply, ModelRequest};
use crate::model::allowance::Allowance;
use crate::model::run::Loss;
use crate::model::usage::Usage;
use crate::os::lock;

/// Each call in flight is a process of about 130 MB.
const MAX_CALLS: usize = 16;

/// Clones share one budget.
#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<Mutex<BudgetState>>);

#[derive(Debug, Default)]
struct BudgetState {
    limit_usd: Option<f64>,
    spent: Usage,
    reserved_usd: f64,
    reservations: usize,
    allowance: Option<Allowance>,
    /// Until when the user has agreed to be billed beyond their plan's allowance.
    overage_allowed_until: Option<Timestamp>,
    /// When the allowance is renewed, if a call was stopped because it is used up.
    overage_refused_until: Option<Timestamp>,
}

/// Room held for one run, and then for its judges. The run's cost goes through it to the budget as the run streams.
/// Dropping it gives back what was not spent.
#[derive(Debug)]
pub struct Reservation {
    budget: Budget,
    estimate_usd: f64,
    charged: Mutex<Usage>,
}

impl Budget {
    pub fn new(limit_usd: Option<f64>) -> Self {
        Self(Arc::new(Mutex::new(BudgetState { limit_usd, ..BudgetState::default() })))
    }

    pub fn spent(&self) -> Usage {
        lock(&self.0).spent
    }

    pub fn limit_usd(&self) -> Option<f64> {
        lock(&self.0).limit_usd
    }

    pub fn left_usd(&self) -> Option<f64> {
        self.limit_usd().map(|limit| (limit - self.spent().usd).max(0.0))
    }

    pub fn set_limit(&self, usd: f64) {
        lock(&self.0).limit_usd = Some(usd);
    }

    pub fn allowance(&self) -> Option<Allowance> {
        lock(&self.0).allowance
    }

    /// Lets calls go on whenever a subscription's allowance is used up and they are billed.
    pub fn allow_overage(&self) {
        lock(&self.0).overage_allowed_until = Some(Timestamp::MAX);
    }

    /// The user starts a batch. If they were told that the allowance is used up, that is their word until it is renewed.
    pub(super) fn accept_overage_if_told(&self) {
        let mut state = lock(&self.0);
        state.overage_allowed_until = state.overage_allowed_until.max(state.overage_refused_until);
    }

    /// Fails if the call was billed as extra usage without the user's word.
    fn record_allowance(&self, allowance: Allowance, now: Timestamp) -> Result<(), Loss> {
        let mut state = lock(&self.0);
        state.allowance = Some(allowance);
        if !allowance.paid_overage || state.overage_allowed_until.is_some_and(|until| now < until) {
            return Ok(());
        }
        state.overage_refused_until = Some(allowance.resets.unwrap_or(Timestamp::MAX));
        Err(Loss::Overage)
    }

    pub fn is_spent(&self) -> bool {
        self.left_usd() == Some(0.0)
    }

    /// While anything is left, one run may always start.
    pub(super) fn reserve(&self, usd: f64) -> Option<Reservation> {
        let mut state = lock(&self.0);
        let left = state.limit_usd.unwrap_or(f64::INFINITY) - state.spent.usd;
        if left <= 0.0 || (state.reservations > 0 && state.reserved_usd + usd > left) {
            return None;
        }
        state.reserved_usd += usd;
        state.reservations += 1;
        Some(Reservation { budget: self.clone(), estimate_usd: usd, charged: Mutex::default() })
    }
}

impl Reservation {
    /// Charges what the meter has not seen, and returns the run's whole cost. A run that could not report its cost is
    /// taken to have cost at least the estimate.
    pub fn settle(&self, reported: Option<Usage>) -> Usage {
        self.record_cost(reported.unwrap_or(Usage::from_usd(self.estimate_usd)));
        *lock(&self.charged)
    }

    fn unused_usd(&self, charged: Usage) -> f64 {
        (self.estimate_usd - charged.usd).max(0.0)
    }
}

impl Meter for Reservation {
    fn record_cost(&self, total: Usage) {
        let mut charged = lock(&self.charged);
        let total = total.max(*charged);
        let mut state = lock(&self.budget.0);
        state.spent += total.since(*charged);
        state.reserved_usd -= self.unused_usd(*charged) - self.unused_usd(total);
        *charged = total;
    }

    fn record_allowance(&self, allowance: Allowance) -> Result<(), Loss> {
        self.budget.record_allowance(allowance, Timestamp::now())
    }

    fn is_spent(&self) -> bool {
        self.budget.is_spent()
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let unused = self.unused_usd(*lock(&self.charged));
        let mut state = lock(&self.budget.0);
        state.reservations -= 1;
        state.reserved_usd = if state.reservations == 0 { 0.0 } else { state.reserved_usd - unused };
    }
}

/// One-shot calls, a few at a time, charged to the budget and refused once it is spent.
pub struct BudgetedModel {
    client: Arc<dyn ModelClient>,
    budget: Budget,
    slots: watch::Sender<CallSlots>,
    /// From the first failure that any further call would meet too.
    stop_reason: Mutex<Option<StopReason>>,
}

/// A semaphore whose size follows the number of runs at once.
struct CallSlots {
    all: usize,
    taken: usize,
}

struct CallSlot<'a>(&'a watch::Sender<CallSlots>);

impl CallSlots {
    fn try_take(&mut self) -> bool {
        let is_free = self.taken < self.all;
        if is_free {
            self.taken += 1;
        }
        is_free
    }
}

impl Drop for CallSlot<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|slots| slots.taken -= 1);
    }
}

impl BudgetedModel {
    pub fn new(client: Arc<dyn ModelClient>, budget: Budget) -> Self {
        let slots = watch::Sender::new(CallSlots { all: MAX_CALLS, taken: 0 });
        Self { client, budget, slots, stop_reason: Mutex::default() }
    }

    pub(super) fn limit_calls(&self, calls: usize) {
        let all = calls.min(MAX_CALLS);
        self.slots.send_if_modified(|slots| std::mem::replace(&mut slots.all, all) != all);
    }

    async fn take_slot(&self) -> CallSlot<'_> {
        let mut changes = self.slots.subscribe();
        while !self.slots.send_if_modified(CallSlots::try_take) {
            // The sender is ours, so the channel stays open.
            let _ = changes.changed().await;
        }
        CallSlot(&self.slots)
    }

    pub(super) fn take_stop_reason(&self) -> Option<StopReason> {
        lock(&self.stop_reason).take()
    }
}

impl ModelClient for BudgetedModel {
    fn ask<'a>(&'a self, ask: &'a ModelRequest, cancel: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        Box::pin(async move {
            let Some(_slot) = cancel.run_until_cancelled(self.take_slot()).await else {
                return Loss::Interrupted.into();
            };
            let mut answer =
                if self.budget.is_spent() { Loss::Budget.into() } else { self.client.ask(ask, cancel).await };
            lock(&self.budget.0).spent += answer.usage;
            if let Some(allowance) = answer.allowance
                && let Err(loss) = self.budget.record_allowance(allowance, Timestamp::now())
            {
                answer.text = Err(loss);
            }
            if let Err(loss) = &answer.text
                && let Some(reason) = StopReason::after(loss)
            {
                lock(&self.stop_reason).get_or_insert(reason);
            }
            answer
        })
    }

    fn prewarm(&self, request: &ModelRequest, calls: usize) {
        self.client.prewarm(request, calls);
    }

    fn shutdown(&self) -> BoxFuture<'_, ()> {
        self.client.shutdown()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_starts_only_where_the_estimates_leave_room() {
        let budget = Budget::new(Some(2.5));
        let (first, second) = (budget.reserve(1.0).unwrap(), budget.reserve(1.0).unwrap());
        assert!(budget.reserve(1.0).is_none());
        first.record_cost(Usage::from_usd(2.0));
        drop((first, second));

        let last = budget.reserve(1.0).expect("one run may start while anything is left");
        assert!(budget.reserve(0.1).is_none());
        last.record_cost(Usage::from_usd(0.5));
        drop(last);
        assert!(budget.reserve(0.0).is_none());
    }

    #[test]
    fn extra_usage_needs_the_user_s_word_each_time_that_the_allowance_runs_out() {
        let budget = Budget::default();
        let hour = |number: i64| Timestamp::from_second(3600 * number).unwrap();
        let goes_on = |now, resets| {
            let allowance = Allowance { paid_overage: true, resets: Some(hour(resets)), ..Allowance::default() };
            budget.record_allowance(allowance, hour(now)).is_ok()
        };
        budget.accept_overage_if_told();
        assert!(!goes_on(1, 5) && !goes_on(1, 5));
        budget.accept_overage_if_told();
        assert!(goes_on(2, 5) && !goes_on(8, 10));
        budget.allow_overage();
        budget.accept_overage_if_told();
        assert!(goes_on(13, 15));
    }

    #[test]
    fn a_run_is_charged_once_however_often_it_reports() {
        for (readings, reported, cost) in [
            (&[0.25, 0.5, 0.5][..], Some(0.75), 0.75),
            (&[0.5], Some(0.0), 0.5),
            (&[0.25], None, 1.0),
            (&[2.0], None, 2.0),
        ] {
            let budget = Budget::new(Some(2.0));
            let run = budget.reserve(1.0).unwrap();
            for &usd in readings {
                run.record_cost(Usage::from_usd(usd));
                assert_eq!((budget.spent().usd, run.is_spent()), (usd, usd >= 2.0));
            }
            assert_eq!(run.settle(reported.map(Usage::from_usd)).usd, cost);
            assert_eq!(budget.spent().usd, cost);
        }
    }
}
