//! The machines that authors have: stored logins, gateways, version managers and company policy.

use std::net::{Ipv4Addr, TcpListener};

use serde_json::json;

use crate::commands::{RUN, greeter};
use crate::support::{Lab, TOKEN};

#[test]
#[ignore = "drives the real CLI"]
fn the_start_up_check_never_refreshes_a_login() {
    let mut lab = Lab::with_claude();
    let network = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    network.set_nonblocking(true).unwrap();
    lab.log_in().set_env("HTTPS_PROXY", format!("http://{}", network.local_addr().unwrap()));
    let scopes = ["user:inference", "user:profile"];
    let expired = json!({"accessToken": TOKEN, "refreshToken": "works-once", "expiresAt": 1, "scopes": scopes});
    let stored = json!({"claudeAiOauth": expired}).to_string();
    greeter(&lab).write("home/.claude/.credentials.json", &stored);

    let outcome = lab.skilldelta(RUN).args("--max-cost-usd 0 --json").run().exits(2);

    assert_eq!(outcome.json()["partialReason"], "cost_ceiling");
    assert!(network.accept().is_err(), "the CLI went to the network");
    assert_eq!(lab.read("home/.claude/.credentials.json"), stored);
}
