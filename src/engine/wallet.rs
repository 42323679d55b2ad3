//! One budget over every model call.

use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::claude::{Answer, Ask, Oracle, Runner};
use crate::model::run::Loss;
use crate::model::settings::Settings;
use crate::model::usage::Usage;
use crate::os::lock;

/// Each call in flight is a process of about 130 MB.
const MAX_CALLS: usize = 16;

/// Clones share one budget.
#[derive(Clone, Debug, Default)]
pub struct Wallet(Arc<Mutex<Account>>);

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
    wallet: Wallet,
    usd: f64,
}

impl Wallet {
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
        Some(Reservation { wallet: self.clone(), usd })
    }
}

impl Reservation {
    pub fn usd(&self) -> f64 {
        self.usd
    }

    pub fn charge(&mut self, usage: Usage) {
        let used = usage.usd.min(self.usd);
        self.usd -= used;
        let mut account = lock(&self.wallet.0);
        account.spent += usage;
        account.reserved_usd -= used;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut account = lock(&self.wallet.0);
        account.reservations -= 1;
        account.reserved_usd = if account.reservations == 0 { 0.0 } else { account.reserved_usd - self.usd };
    }
}

/// One-shot calls, a few at a time, charged to the wallet and refused once it is empty.
pub struct Metered {
    runner: Arc<dyn Runner>,
    wallet: Wallet,
    slots: Semaphore,
    /// The first failure that any further call would meet too.
    fatal: Mutex<Option<Loss>>,
}

impl Metered {
    /// Each run that ends wants two votes at once.
    pub fn beside(runner: Arc<dyn Runner>, wallet: Wallet, settings: &Settings) -> Self {
        let slots = Semaphore::new((2 * settings.concurrency()).min(MAX_CALLS));
        Self { runner, wallet, slots, fatal: Mutex::default() }
    }

    pub(super) fn take_fatal(&self) -> Option<Loss> {
        lock(&self.fatal).take()
    }
}

impl Oracle for Metered {
    fn ask<'a>(&'a self, ask: &'a Ask, cancel: &'a CancellationToken) -> BoxFuture<'a, Answer> {
        Box::pin(async move {
            let Some(Ok(_slot)) = cancel.run_until_cancelled(self.slots.acquire()).await else {
                return Loss::Interrupted.into();
            };
            let answer = if self.wallet.is_empty() { Loss::Budget.into() } else { self.runner.ask(ask, cancel).await };
            lock(&self.wallet.0).spent += answer.usage;
            if let Err(loss @ (Loss::Budget | Loss::Auth(_) | Loss::UsageLimit { .. })) = &answer.text {
                lock(&self.fatal).get_or_insert_with(|| loss.clone());
            }
            answer
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_starts_only_where_the_estimates_leave_room() {
        let wallet = Wallet::new(Some(2.5));
        let (mut first, second) = (wallet.reserve(1.0).unwrap(), wallet.reserve(1.0).unwrap());
        assert!(wallet.reserve(1.0).is_none());
        first.charge(Usage { usd: 2.0, tokens: 0 });
        drop((first, second));

        let mut last = wallet.reserve(1.0).expect("one run may start while anything is left");
        assert!(wallet.reserve(0.1).is_none());
        last.charge(Usage { usd: 0.5, tokens: 0 });
        drop(last);
        assert!(wallet.reserve(0.0).is_none());
    }
}
