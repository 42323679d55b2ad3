//! The harness keeps the promises that other tests lean on.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{BilledTokens, Lab, Model, Signal, key};

/// Sends a streaming request, and leaves the reply to be read.
fn ask(model: &Model, prompt: &str) -> TcpStream {
    post(model, &json!({"stream": true, "messages": [{"role": "user", "content": prompt}]}))
}

fn post(model: &Model, body: &Value) -> TcpStream {
    let body = body.to_string();
    let mut connection = TcpStream::connect(model.url().trim_start_matches("http://")).unwrap();
    write!(connection, "POST /v1/messages HTTP/1.1\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
    connection
}

fn reply(mut connection: TcpStream) -> String {
    let mut text = String::new();
    connection.read_to_string(&mut text).unwrap();
    text
}

#[test]
fn the_model_plays_the_first_rule_that_matches() {
    let model = Model::start();
    model.play(json!({"rules": [
        {"tools": true, "steps": [{"text": "for agents"}]},
        {"times": 1, "steps": [{"status": 429, "headers": {"retry-after": "1"}}]},
        {"when": ["cut"], "steps": [{"text": "x".repeat(320), "cut": true}]},
        {"when": ["(?m)^owl$"], "steps": [{"text": "Hoot."}]},
    ]}));

    let [refused, owl, cut, other] = ["owl", "owl", "cut", "owls"].map(|prompt| reply(ask(&model, prompt)));

    assert!(refused.starts_with("HTTP/1.1 429") && refused.contains("retry-after: 1"), "{refused}");
    assert!(owl.contains("Hoot.") && owl.contains("message_stop"), "{owl}");
    assert!(cut.contains("xxx") && !cut.contains("content_block_stop"), "{cut}");
    assert!(other.contains(r#""text":"OK""#), "{other}");
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_held_reply_waits_for_its_release() {
    let model = Model::start();
    model.play(json!({"rules": [{"when": ["slow"], "steps": [{"text": "At last.", "hold": true}]}]}));
    let held = ask(&model, "slow");
    model.wait_for(|request| request.text.contains("slow"));
    reply(ask(&model, "quick"));

    held.set_nonblocking(true).unwrap();
    assert!(held.peek(&mut [0]).is_err());
    held.set_nonblocking(false).unwrap();
    model.release();
    assert!(reply(held).contains("At last."));
}

#[test]
fn a_reply_can_think_refuse_and_carry_headers_for_one_model() {
    let model = Model::start();
    let step = json!({"thinking": "Hm.", "refuse": "cyber", "headers": {"x-left": "3"}});
    model.play(json!({"rules": [{"model": "opus", "steps": [step]}]}));

    let [opus, haiku] =
        ["opus", "haiku"].map(|name| reply(post(&model, &json!({"stream": true, "model": name, "messages": []}))));

    for expected in ["x-left: 3", r#""thinking":"Hm.""#, "signature_delta", r#""category":"cyber""#] {
        assert!(opus.contains(expected) && !haiku.contains(expected), "{expected}: {opus}");
    }
}

#[test]
fn requests_beyond_the_limit_are_turned_away() {
    let model = Model::start();
    model.play(json!({"at_once": 1, "rules": [{"steps": [{"text": "Mine.", "hold": true}]}]}));
    let first = ask(&model, "first");
    model.wait_for_count(1);

    assert!(reply(ask(&model, "second")).starts_with("HTTP/1.1 429"));
    model.release();
    assert!(reply(first).contains("Mine."));
    assert!(reply(ask(&model, "third")).contains("Mine."));
    assert_eq!(model.most_in_flight(), 2);
}

#[test]
fn a_marked_prefix_is_read_from_the_cache_once_its_response_has_begun() {
    let model = Model::start();
    model.play(json!({"cache": true, "rules": [{"times": 2, "steps": [{"text": "OK", "hold": true}]}]}));
    // With its JSON wrapping, each block is 2,000 tokens.
    let block =
        |letter: &str, ttl: &str| json!([{"type": "text", "text": letter.repeat(7975), "cache_control": {"ttl": ttl}}]);
    let send = |prompt: &str| {
        post(
            &model,
            &json!({"system": block("s", "1h"), "messages": [{"role": "user", "content": block(prompt, "5m")}]}),
        )
    };

    let together = [send("a"), send("a")];
    model.wait_for_count(2);
    model.release();
    for connection in together {
        reply(connection);
    }
    reply(send("a"));
    reply(send("b"));

    let bill = |cache_read, cache_write_1h, cache_write_5m| BilledTokens {
        cache_read,
        cache_write_1h,
        cache_write_5m,
        uncached: 0,
        output: 1,
    };
    let bills: Vec<_> = model.requests().iter().map(|request| request.bill.unwrap()).collect();
    assert_eq!(bills, [bill(0, 2000, 2000), bill(0, 2000, 2000), bill(4000, 0, 0), bill(2000, 0, 2000)]);
    assert_eq!(bills[0].price(), 6505.0);
}

#[test]
fn a_command_finds_no_claude_and_inherits_nothing() {
    let lab = Lab::new();
    assert_eq!(lab.command("sh", "-c 'command -v claude'").run().stdout, "");
    let found = lab.command("env", "").run().stdout;
    let names: Vec<_> = found.lines().map(|line| line.split('=').next().unwrap()).collect();
    assert_eq!(names, lab.environment().keys().collect::<Vec<_>>());
}

#[test]
fn a_process_can_be_watched_and_signalled() {
    let lab = Lab::new();
    let process = lab.command("sh", "-c 'echo ready; exec sleep 600'").spawn();
    process.wait_for("ready").signal(Signal::TERM);
    process.wait().exits(-15);
}

#[test]
fn a_terminal_takes_keys_and_sizes_and_shows_what_is_left_behind() {
    let lab = Lab::new();
    lab.write("session", r"echo ready; read name; echo hello $name; stty size; printf '\033[?25l'; stty raw; exit 3");
    let mut terminal = lab.command("sh", "session").terminal(80, 24);
    terminal.wait_for("ready").assert_restored();

    terminal.resize(100, 30).press("owl").press(key::ENTER).wait_for_row(&["hello", "owl"]).wait_for("30 100");

    assert_eq!(terminal.wait_for_exit(), 3);
    assert_eq!(terminal.disturbances(), ["hidden cursor", "raw mode"]);
}
