//! Runs tuning as a task of the explorer.

use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};

use crate::model::usage::Usage;
use crate::tui::job::{JobHandle, JobSender};
use crate::tui::state::State;
use crate::tune::{DEFAULT_CANDIDATES, Errand, News, Reply, Request, Task};

pub struct TuneJob {
    /// Each with what has been spent by then.
    pub news: JobHandle<(News, Usage)>,
    pub replies: UnboundedSender<Reply>,
}

pub fn start(errand: Errand, skill: String, state: &mut State) -> TuneJob {
    let mut settings = state.settings.clone();
    // `--trust-plugin` spoke of the code as it was at the start, and git may have moved since.
    settings.trusted &= state.board.status.trusted;
    settings.grants = state.board.status.grants.clone();
    let (replies, mut inbox) = unbounded_channel();
    let news = state.spawn(move |context, owner: JobSender<(News, Usage)>| async move {
        let budget = context.services.budget.clone();
        let request = Request::new(context.services, settings, skill, DEFAULT_CANDIDATES);
        let sender = owner.clone();
        let task = Task::start(errand, request, move |news| sender.send((news, budget.spent())));
        loop {
            tokio::select! {
                Some(reply) = inbox.recv() => task.reply(reply),
                () = owner.stopped() => break,
            }
        }
        task.end().await;
    });
    TuneJob { news, replies }
}
