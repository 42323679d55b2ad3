//! Tells a run that says something about the plugin from one that was lost, and a passing fault from a lasting one.

use super::control::HookCall;
use super::process::ChildExit;
use crate::model::identity::SEE_DOCTOR;
use crate::model::run::{Ending, Loss};
use crate::model::text::one_line;
use crate::model::transcript::{Finish, Kind, Transcript};

/// The CLI has no event for a sandbox that fails after start-up. It, or bubblewrap, says so in Bash's result.
const SANDBOX_FAILURES: [&str; 4] =
    ["The sandbox couldn't start", "Sandbox is required but failed to initialize", "bwrap: ", "apply-seccomp: "];

pub(super) const SANDBOX_REMEDY: &str = if cfg!(target_os = "macos") {
    "start skilldelta outside any other sandbox, or drop the Bash grant"
} else {
    "install bubblewrap and socat and allow user namespaces (on Ubuntu, `sudo sysctl -w \
     kernel.apparmor_restrict_unprivileged_userns=0`), or drop the Bash grant"
};

/// For a child that ended by itself.
pub(super) fn natural(transcript: &Transcript, exit: &ChildExit) -> Ending {
    match transcript.finish() {
        Some(finish) if finish.is_error && finish.reason != "max_turns" => Ending::Lost(loss(finish, transcript)),
        Some(finish) if finish.reason == "max_turns" => Ending::TurnCap,
        Some(_) if exit.code == Some(0) || is_finished(transcript) => Ending::Completed,
        None if transcript.init().is_none() => match exit.loss_at_start() {
            Loss::Blocked(why) => Ending::Lost(Loss::Blocked(format!("{why}; {SEE_DOCTOR}"))),
            other => Ending::Lost(other),
        },
        _ => Ending::Lost(exit.loss()),
    }
}

/// Whether a result came after the last model request, so that the run's cost is known.
pub(super) fn is_finished(transcript: &Transcript) -> bool {
    let last = transcript.kinds().rfind(|kind| matches!(kind, Kind::Requesting | Kind::Finish(_)));
    matches!(last, Some(Kind::Finish(_)))
}

/// For a run that used up its `seconds`, of which the API once kept it waiting for `silence` in a row. That is an outage,
/// and not the plugin's doing, once it takes half of the time or a minute. No wait under five seconds is one.
pub(super) fn timeout(transcript: &Transcript, seconds: u32, silence: u32) -> Ending {
    let mut calls = transcript.kinds().filter(|kind| matches!(kind, Kind::Retry { .. } | Kind::Responding));
    let was_throttled = transcript.kinds().any(|kind| matches!(kind, Kind::Retry { status: Some(429 | 529), .. }));
    let outage = if was_throttled { Loss::Throttled } else { Loss::Api };
    let loss = match calls.next_back() {
        Some(Kind::Retry { status, .. }) => {
            let status = status.map(|status| format!(" {status}")).unwrap_or_default();
            outage(format!("API error{status}: still retrying after {seconds}s"))
        }
        None if transcript.lines().is_empty() => Loss::Crash(format!("claude printed nothing in {seconds}s")),
        None if transcript.kinds().any(|kind| *kind == Kind::Requesting) => {
            Loss::Api(format!("the API sent no answer in {seconds}s"))
        }
        _ if silence >= (seconds / 2).clamp(5, 60) => {
            outage(format!("the API sent nothing for {silence}s of the run's {seconds}s"))
        }
        _ => return Ending::TimedOut { seconds },
    };
    Ending::Lost(loss)
}

/// The CLI retries a refused key for minutes. A login that can be refreshed has been by the third attempt.
pub(super) fn hopeless(kind: &Kind) -> Option<Loss> {
    match kind {
        Kind::Retry { attempt: 3.., status: Some(status @ (401 | 403)), .. } => {
            Some(Loss::Auth(format!("status {status}")))
        }
        _ => None,
    }
}

/// The loss of a run or call in which the CLI fell back to another model.
pub(super) fn model_change(transcript: &Transcript) -> Option<Loss> {
    let mut changes = transcript.kinds().filter_map(|kind| match kind {
        Kind::ModelChanged { from, to } => Some((from, to)),
        _ => None,
    });
    let (from, to) = changes.next()?;
    Some(Loss::ModelChanged { from: from.clone(), to: changes.next_back().map_or(to, |(_, last)| last).clone() })
}

/// For the error result of a Bash call.
pub(super) fn sandbox_failure(result: &str) -> Option<Loss> {
    let line = result.lines().find(|line| SANDBOX_FAILURES.iter().any(|start| line.starts_with(start)))?;
    Some(no_sandbox(&one_line(line, 200)))
}

fn no_sandbox(why: &str) -> Loss {
    Loss::Blocked(format!("Bash is granted but its sandbox cannot start ({why}); {SANDBOX_REMEDY}; {SEE_DOCTOR}"))
}

/// For a subagent that ended on an API error. The main agent goes on without it, so the run's result shows nothing.
pub(super) fn subagent_failure(call: &HookCall, transcript: &Transcript) -> Option<Loss> {
    // The plugin chooses a subagent's model and its task.
    if matches!(call.error.as_str(), "model_not_found" | "max_output_tokens") {
        return None;
    }
    let message = format!("a subagent failed: {}", call.last_assistant_message.as_ref().unwrap_or(&call.error));
    Some(api_loss(&call.error, None, one_line(&message, 300), transcript))
}

/// For a result that is an error.
pub(super) fn loss(finish: &Finish, transcript: &Transcript) -> Loss {
    let message = one_line(&finish.text, 300);
    let message = if message.is_empty() { format!("the run failed: {}", finish.reason) } else { message };
    match finish.reason.as_str() {
        "sandbox_required_unavailable" => return no_sandbox(&message),
        "resume_target_not_found" => return Loss::Setup(message),
        _ if finish.failed_to_start => {
            return Loss::Blocked(format!("claude refused to start: {message}; {SEE_DOCTOR}"));
        }
        _ => {}
    }
    match finish.api_error.as_deref() {
        Some("no_credential") => Loss::Auth(message),
        Some("usage_limit_reached") => usage_limit(transcript).unwrap_or(Loss::UsageLimit { resets: None }),
        Some("org_disabled_credential") => Loss::Refused(format!("{message}; use another key or login")),
        _ => {
            let class = transcript.kinds().rev().find_map(|kind| match kind {
                Kind::ApiError { class } => Some(class.as_str()),
                _ => None,
            });
            api_loss(class.unwrap_or_default(), finish.api_status, message, transcript)
        }
    }
}

fn api_loss(class: &str, status: Option<u64>, message: String, transcript: &Transcript) -> Loss {
    let with_remedy = |remedy: &str| format!("{}; {remedy}", message.trim_end_matches('.'));
    match (class, status) {
        ("authentication_failed", _) | (_, Some(401)) => Loss::Auth(message),
        ("billing_error", _) => Loss::Refused(with_remedy("add credit to the account, or use another key or login")),
        ("oauth_org_not_allowed" | "account_on_hold" | "verification_required", _) => {
            Loss::Refused(with_remedy("check the account's plan, or set ANTHROPIC_API_KEY"))
        }
        ("cloud_credential_error", _) => Loss::Refused(with_remedy("sign in to your cloud provider again")),
        ("model_not_found", _) => Loss::Blocked(with_remedy("name another with --model or --judge-model")),
        ("rate_limit", _) | (_, Some(429)) => usage_limit(transcript).unwrap_or(Loss::Throttled(message)),
        ("overloaded", _) | (_, Some(529)) => Loss::Throttled(message),
        _ => Loss::Api(message),
    }
}

fn usage_limit(transcript: &Transcript) -> Option<Loss> {
    transcript.kinds().rev().find_map(|kind| match kind {
        Kind::Allowance(allowance) if allowance.exhausted => Some(Loss::UsageLimit { resets: allowance.resets }),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::model::transcript::Line;

    fn transcript(lines: &[&Value]) -> Transcript {
        lines.iter().map(|line| Line { at_ms: 0, json: line.to_string() }).collect()
    }

    /// The name of the variant.
    fn name(ending: &Ending) -> String {
        let shown = ending.loss().map_or_else(|| format!("{ending:?}"), |loss| format!("{loss:?}"));
        shown.split(['(', ' ']).next().unwrap().to_owned()
    }

    #[test]
    fn an_api_error_is_classed_by_what_would_cure_it() {
        for (class, api_error, status, expected) in [
            ("authentication_failed", None, None, "Auth"),
            ("authentication_failed", Some("token_revoked"), Some(403), "Auth"),
            ("oauth_org_not_allowed", None, Some(403), "Refused"),
            ("billing_error", None, Some(400), "Refused"),
            ("invalid_request", Some("org_disabled_credential"), Some(400), "Refused"),
            ("model_not_found", None, Some(404), "Blocked"),
            ("rate_limit", Some("usage_limit_reached"), Some(429), "UsageLimit"),
            ("rate_limit", None, Some(429), "Throttled"),
            ("server_error", None, Some(529), "Throttled"),
            ("server_error", None, Some(500), "Api"),
            ("invalid_request", None, Some(400), "Api"),
        ] {
            let said = json!({"type": "assistant", "error": class, "message": {"content": "No."}});
            let result =
                json!({"type": "result", "is_error": true, "api_error": api_error, "api_error_status": status});
            let ending = natural(&transcript(&[&said, &result]), &ChildExit { code: Some(1), stderr: String::new() });
            assert_eq!(name(&ending), expected, "{class} {status:?}");
        }
    }

    #[test]
    fn a_timeout_counts_unless_the_api_took_the_time() {
        let request = json!({"type": "system", "subtype": "status", "status": "requesting"});
        let answer = json!({"type": "stream_event", "event": {"type": "message_start"}});
        let retry = |status: u32| json!({"type": "system", "subtype": "api_retry", "error_status": status});
        for (lines, seconds, silence, expected) in [
            (&[&request, &answer, &request][..], 300, 20, "TimedOut"),
            (&[&request, &answer, &request], 300, 60, "Api"),
            (&[&request, &answer, &request], 20, 10, "Api"),
            (&[&request, &answer, &request], 5, 4, "TimedOut"),
            (&[&request], 2, 1, "Api"),
            (&[&request, &retry(500)], 300, 1, "Api"),
            (&[&request, &retry(429)], 300, 1, "Throttled"),
            (&[&request, &retry(529), &answer], 300, 200, "Throttled"),
            (&[&request, &retry(529), &answer], 300, 2, "TimedOut"),
        ] {
            assert_eq!(name(&timeout(&transcript(lines), seconds, silence)), expected, "{lines:?} {silence}");
        }
    }
}
