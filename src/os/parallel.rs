//! Blocking work spread over the cores.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex};
use std::{iter, panic, thread};

use super::lock;

/// How many we may use. Asking reads several files on Linux, so it is done once.
pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    *CORES
}

/// The results in the order of the items. Fewer than `per_thread` items are not worth a thread.
pub fn map<T: Send, U: Send>(items: Vec<T>, per_thread: usize, work: impl Fn(T) -> U + Sync) -> Vec<U> {
    if items.len() <= per_thread {
        return items.into_iter().map(work).collect();
    }
    let threads = cores().min(items.len().div_ceil(per_thread));
    let queue = Mutex::new(items.into_iter().enumerate());
    let drain = || iter::from_fn(|| lock(&queue).next()).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut done = thread::scope(|scope| {
        let workers: Vec<_> = (1..threads).map(|_| scope.spawn(drain)).collect();
        let mut done = drain();
        for worker in workers {
            done.extend(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        }
        done
    });
    done.sort_unstable_by_key(|(index, _)| *index);
    done.into_iter().map(|(_, result)| result).collect()
}
