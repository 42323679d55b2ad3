//! One budget over every model call.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::agent::{ModelClient, ModelReply, ModelRequest};
use crate::model::run::Loss;
use crate::model::settings::Settings;
use crate::model::usage::Usage;
use crate::os::lock;

/// Each call in flight is a process of about 130 MB.
const MAX_CALLS: usize = 16;

/// Clones share one budget.
#[derive(Clone, Debug, Default)]
pub struct Budget(Arc<Mutex<Account>>);

#[derive(Debug, Default)]
struct Account {
    limit_usd: Option<f64>,
    spent: Usage,
    reserved_usd: f64,
    reservations: usize,
}

/// Room held for a run in flight, and then for its judges. Dropping it gives back what was not spent.
#[derive(Debug)]
pub(super) struct Reservation {
    budget: Budget,
    usd: f64,
}

impl Budget {
    pub fn new(limit_usd: Option<f64>) -> Self {
        Self(Arc::new(Mutex::new(Account { limit_usd, ..Account::default() })))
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

    pub(super) fn is_empty(&self) -> bool {
        self.left_usd() == Some(0.0)
    }

    /// While anything is left, one run may always start.
    pub(super) fn reserve(&self, usd: f64) -> Option<Reservation> {
        let mut account = lock(&self.0);
        let left = account.limit_usd.unwrap_or(f64::INFINITY) - account.spent.usd;
        if left <= 0.0 || (account.reservations > 0 && account.reserved_usd + usd > left) {
            return None;
        }
        account.reserved_usd += usd;
        account.reservations += 1;
        Some(Reservation { budget: self.clone(), usd })
    }
}

impl Reservation {
    pub fn usd(&self) -> f64 {
        self.usd
    }

    pub fn charge(&mut self, usage: Usage) {
        let used = usage.usd.min(self.usd);
        self.usd -= used;
        let mut account = lock(&self.budget.0);
        account.spent += usage;
        account.reserved_usd -= used;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut account = lock(&self.budget.0);
        account.reservations -= 1;
        account.reserved_usd = if account.reservations == 0 { 0.0 } else { account.reserved_usd - self.usd };
    }
}

/// One-shot calls, a few at a time, charged to the budget and refused once it is empty.
pub struct BudgetedModel {
    client: Arc<dyn ModelClient>,
    budget: Budget,
    slots: Semaphore,
    /// The first failure that any further call would meet too.
    fatal: Mutex<Option<Loss>>,
}

impl BudgetedModel {
    /// Each run that ends wants two votes at once.
    pub fn new(client: Arc<dyn ModelClient>, budget: Budget, settings: &Settings) -> Self {
        let slots = Semaphore::new((2 * settings.concurrency()).min(MAX_CALLS));
        Self { client, budget, slots, fatal: Mutex::default() }
    }

    /// The same client and budget, for other settings.
    pub(super) fn resized(&self, settings: &Settings) -> Self {
        Self::new(self.client.clone(), self.budget.clone(), settings)
    }

    pub(super) fn take_fatal(&self) -> Option<Loss> {
        lock(&self.fatal).take()
    }
}

impl ModelClient for BudgetedModel {
    fn ask<'a>(&'a self, ask: &'a ModelRequest, cancel: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
        Box::pin(async move {
            let Some(Ok(_slot)) = cancel.run_until_cancelled(self.slots.acquire()).await else {
                return Loss::Interrupted.into();
            };
            let answer = if self.budget.is_empty() { Loss::Budget.into() } else { self.client.ask(ask, cancel).await };
            lock(&self.budget.0).spent += answer.usage;
            if let Err(loss @ (Loss::Budget | Loss::Auth(_) | Loss::UsageLimit { .. })) = &answer.text {
                lock(&self.fatal).get_or_insert_with(|| loss.clone());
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
        let (mut first, second) = (budget.reserve(1.0).unwrap(), budget.reserve(1.0).unwrap());
        assert!(budget.reserve(1.0).is_none());
        first.charge(Usage::from_usd(2.0));
        drop((first, second));

        let mut last = budget.reserve(1.0).expect("one run may start while anything is left");
        assert!(budget.reserve(0.1).is_none());
        last.charge(Usage::from_usd(0.5));
        drop(last);
        assert!(budget.reserve(0.0).is_none());
    }
}
