//! Tuning beside the explorer: a second engine on the same runner and budget, with replies in and news out.

use anyhow::{Context, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::procedure::{self, Host, Request};
use super::tuning::Tuning;
use crate::engine::{self, Audience, Batch, Board, Command, Event, Progress, Question, Session};
use crate::model::case::TriggerPrompt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    Descriptions,
    Prompts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    /// Spend what was shown.
    Approve,
    /// To the engine's question.
    Answer(bool),
    Stop,
}

#[derive(Debug)]
pub enum News {
    /// Nothing is spent until `Reply::Approve`.
    Awaiting,
    Stage(Box<Tuning>),
    Progress(Option<Progress>),
    Question(Option<Question>),
    Notice(String),
    /// The last news, after every child has gone: this or one of the next two.
    Tuned(Box<Tuning>),
    Invented(Vec<TriggerPrompt>),
    Failed(anyhow::Error),
}

pub struct Task {
    replies: UnboundedSender<Reply>,
    work: JoinHandle<()>,
}

impl Task {
    /// Call it inside a tokio runtime.
    pub fn start(errand: Errand, request: Request, tell: impl Fn(News) + Clone + Send + Sync + 'static) -> Self {
        let (replies, inbox) = unbounded_channel();
        let work = tokio::spawn(async move {
            tell(carry_out(errand, request, inbox, tell.clone()).await.unwrap_or_else(News::Failed));
        });
        Self { replies, work }
    }

    /// A task that has ended ignores replies.
    pub fn reply(&self, reply: Reply) {
        let _ = self.replies.send(reply);
    }

    /// Stops it, and waits until its children are gone.
    pub async fn end(self) {
        self.reply(Reply::Stop);
        let _ = self.work.await;
    }
}

async fn carry_out(
    errand: Errand,
    request: Request,
    inbox: UnboundedReceiver<Reply>,
    tell: impl Fn(News),
) -> Result<News> {
    let (services, settings) = (request.services.clone(), request.settings.clone());
    let session = tokio::task::spawn_blocking(|| engine::start(services, settings, Audience::Task)).await??;
    let mut host = Relay { session, inbox, tell, is_stopped: false };
    let news = match errand {
        Errand::Descriptions => procedure::tune(&mut host, &request).await.map(|tuning| News::Tuned(Box::new(tuning))),
        Errand::Prompts => procedure::invent(&mut host, &request).await.map(News::Invented),
    };
    host.send(Command::Quit);
    while host.session.events.recv().await.is_some() {}
    news
}

struct Relay<F> {
    session: Session,
    inbox: UnboundedReceiver<Reply>,
    tell: F,
    is_stopped: bool,
}

impl<F> Relay<F> {
    /// A reader that has gone wants nothing more.
    fn note(&mut self, reply: Option<Reply>) -> Reply {
        let reply = reply.unwrap_or(Reply::Stop);
        self.is_stopped |= reply == Reply::Stop;
        reply
    }
}

impl<F: Fn(News)> Host for Relay<F> {
    fn board(&self) -> &Board {
        &self.session.board
    }

    fn send(&self, command: Command) {
        self.session.handle.send(command);
    }

    async fn run(&mut self, batch: Batch) -> Result<()> {
        self.send(Command::Run(batch));
        loop {
            let event = tokio::select! {
                reply = self.inbox.recv(), if !self.is_stopped => {
                    match self.note(reply) {
                        Reply::Answer(yes) => self.send(Command::Answer(yes)),
                        Reply::Stop => self.send(Command::Stop),
                        Reply::Approve => {}
                    }
                    continue;
                }
                event = self.session.events.recv() => event.context("the engine stopped unexpectedly")?,
            };
            self.session.board.apply(&event);
            match event {
                Event::Status(status) => (self.tell)(News::Progress(status.progress)),
                Event::Question(question) => (self.tell)(News::Question(question)),
                Event::Notice(notice) => (self.tell)(News::Notice(notice)),
                Event::Finished(_) => return Ok(()),
                _ => {}
            }
        }
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    async fn stopped(&mut self) {
        while !self.is_stopped {
            let reply = self.inbox.recv().await;
            self.note(reply);
        }
    }

    fn show(&mut self, tuning: &Tuning) {
        (self.tell)(News::Stage(Box::new(tuning.clone())));
    }

    async fn approves(&mut self) -> Result<bool> {
        (self.tell)(News::Awaiting);
        let reply = self.inbox.recv().await;
        Ok(self.note(reply) == Reply::Approve)
    }
}
