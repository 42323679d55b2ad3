//! Asks the CLI who is logged in and which models it has, in a way that cannot change the login.
//!
//! A CLI that starts with an expired login refreshes it. A refresh token works only once, so a CLI that exits before
//! it has saved the new one logs the user out. Only real runs, which wait for the answer, may therefore refresh.

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;

use serde::Deserialize;
use tokio::net::TcpListener;
use tokio::process::Command;

use super::control;
use super::process::Process;
use crate::model::identity::Login;
use crate::model::run::Loss;
use crate::os::secrets::Secrets;

/// The CLI's reply to `initialize`.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Greeting {
    pub account: Account,
    models: Vec<ModelAlias>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ModelAlias {
    value: String,
    resolved_model: Option<String>,
}

impl Greeting {
    /// The model that an alias such as `haiku` or `default` stands for.
    pub fn resolve(&self, alias: &str) -> Option<&str> {
        self.models.iter().find(|model| model.value == alias)?.resolved_model.as_deref()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Account {
    pub email: Option<String>,
    subscription_type: Option<String>,
    token_source: Option<String>,
    api_key_source: Option<String>,
}

impl Account {
    /// `None` if nobody is logged in.
    pub fn login(&self) -> Option<Login> {
        if self.api_key_source.is_some() {
            Some(Login::ApiKey)
        } else if self.subscription_type.is_some() {
            Some(Login::Subscription)
        } else if self.token_source.as_deref() == Some("none") {
            None
        } else {
            Some(Login::Stored)
        }
    }
}

/// Starts `command` behind a proxy that hangs up on it, and reads its greeting. No prompt is sent.
pub(super) async fn greeting(mut command: Command, secrets: Secrets) -> Result<Greeting, Loss> {
    let not_started = |error: io::Error| Loss::Blocked(format!("claude could not be started: {error}"));
    let proxy = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.map_err(not_started)?;
    let url = format!("http://{}", proxy.local_addr().map_err(not_started)?);
    command.envs([("HTTPS_PROXY", &url), ("https_proxy", &url)]).env_remove("NO_PROXY").env_remove("no_proxy");
    let process = Process::spawn(command, secrets).map_err(not_started)?;
    tokio::select! {
        greeting = ask(process) => greeting,
        never = hang_up(&proxy) => match never {},
    }
}

async fn hang_up(proxy: &TcpListener) -> Infallible {
    while proxy.accept().await.is_ok() {}
    std::future::pending().await
}

async fn ask(mut process: Process) -> Result<Greeting, Loss> {
    process.request(control::greeting_request());
    process.close();
    let mut greeting = None;
    while let Some(line) = process.line().await? {
        if let Some(reply) = control::reply_in(&line) {
            greeting = Some(Greeting::deserialize(reply).unwrap_or_default());
        }
    }
    let exit = process.end().await;
    greeting.ok_or_else(|| exit.loss_at_start())
}
