//! The errands' side of the shell: it starts their tasks, and gathers what they report.

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::engine::Services;
use crate::model::settings::Settings;
use crate::model::usage::Usage;
use crate::tune::{DEFAULT_CANDIDATES, Errand, News, Reply, Request, Task};

#[derive(Debug)]
pub enum Order {
    Start {
        number: u64,
        errand: Errand,
        settings: Box<Settings>,
        skill: String,
    },
    /// To the latest errand.
    Reply(Reply),
}

pub struct Report {
    pub(super) number: u64,
    pub(super) news: News,
    pub(super) spent: Usage,
}

pub struct Tasks {
    services: Services,
    /// All but the last have ended or were stopped.
    started: Vec<Task>,
    sender: UnboundedSender<Report>,
    pub reports: UnboundedReceiver<Report>,
}

impl Tasks {
    pub fn new(services: Services) -> Self {
        let (sender, reports) = unbounded_channel();
        Self { services, started: Vec::new(), sender, reports }
    }

    /// Call it inside a tokio runtime.
    pub fn perform(&mut self, order: Order) {
        match order {
            Order::Reply(reply) => self.started.last().into_iter().for_each(|task| task.reply(reply)),
            Order::Start { number, errand, settings, skill } => {
                let request = Request::new(self.services.clone(), *settings, skill, DEFAULT_CANDIDATES);
                let (sender, budget) = (self.sender.clone(), self.services.budget.clone());
                let tell = move |news| drop(sender.send(Report { number, news, spent: budget.spent() }));
                self.started.push(Task::start(errand, request, tell));
            }
        }
    }

    /// Before the explorer's engine ends, since that one closes the runner that they share.
    pub async fn end(&mut self) {
        for task in self.started.drain(..) {
            task.end().await;
        }
    }
}
