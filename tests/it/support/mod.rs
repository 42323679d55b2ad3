//! The harness: a throwaway machine on which skilldelta and the real CLI meet a scripted model.
//!
//! ```ignore
//! #[test]
//! #[ignore = "drives the real CLI"]
//! fn a_greeting_passes() {
//!     let lab = Lab::with_claude();
//!     lab.plugin("greeter").case("hello", "Say hello.", &[("greets", "type: regex\npattern: Hello")]);
//!     lab.model.play(json!({"rules": [{"steps": [{"text": "Hello."}]}]}));
//!
//!     let result = lab.skilldelta("run plugin --trust-plugin --runs 1 --json").run().exits(0).json();
//!
//!     assert_eq!(result["aggregates"]["casesPassed"], 1);
//!     assert_eq!(lab.model.requests().len(), 2);
//! }
//! ```

mod cache;
mod claude;
mod lab;
mod model;
mod past_chat;
mod process;
mod reply;
mod script;
mod terminal;

use std::thread;
use std::time::{Duration, Instant};

pub use cache::BilledTokens;
pub use lab::{API_KEY, EMAIL, Lab, TOKEN, repository};
pub use model::Model;
pub use past_chat::PastChat;
pub use process::{Invocation, Outcome, Process};
pub use rustix::process::Signal;
pub use script::Request;
pub use terminal::{Terminal, key};

/// Only a failing test waits this long, so it can allow for a very busy machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `condition` holds, and fails the test with `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, || condition().then_some(())).is_some(), "gave up waiting until {what}");
}

fn poll<T>(patience: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let deadline = Instant::now() + patience;
    loop {
        match attempt() {
            None if Instant::now() < deadline => thread::sleep(Duration::from_millis(2)),
            outcome => return outcome,
        }
    }
}
