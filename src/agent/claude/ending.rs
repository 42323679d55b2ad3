//! Tells a run that says something about the plugin from one that was lost.

use jiff::Timestamp;

use super::process::Exit;
use crate::model::run::{Ending, Loss};
use crate::model::text::one_line;
use crate::model::transcript::{Finish, Kind, Transcript};

/// For a child that ended by itself.
pub(super) fn natural(transcript: &Transcript, exit: &Exit) -> Ending {
    match transcript.finish() {
        Some(finish) if finish.reason == "max_turns" => Ending::TurnCap,
        Some(finish) if finish.is_error => Ending::Lost(loss(finish, transcript)),
        Some(_) if exit.code == Some(0) || is_finished(transcript) => Ending::Completed,
        _ => Ending::Lost(exit.loss()),
    }
}

/// Whether a result came after the last model request, so that the run's cost is known.
pub(super) fn is_finished(transcript: &Transcript) -> bool {
    let last = transcript.kinds().rfind(|kind| matches!(kind, Kind::Requesting | Kind::Finish(_)));
    matches!(last, Some(Kind::Finish(_)))
}

/// Time spent waiting out an outage is not the plugin's doing.
pub(super) fn timeout(transcript: &Transcript, seconds: u32) -> Ending {
    match transcript.kinds().rfind(|kind| matches!(kind, Kind::Retry { .. } | Kind::Responding)) {
        Some(Kind::Retry { status, .. }) => {
            let status = status.map(|status| format!(" {status}")).unwrap_or_default();
            Ending::Lost(Loss::Api(format!("API error{status}: still retrying after {seconds}s")))
        }
        None if transcript.lines().is_empty() => {
            Ending::Lost(Loss::Crash(format!("claude printed nothing in {seconds}s")))
        }
        _ => Ending::TimedOut { seconds },
    }
}

/// The CLI retries a refused key for minutes. A login that can be refreshed has been by the third attempt.
pub(super) fn hopeless(kind: &Kind) -> Option<Loss> {
    matches!(kind, Kind::Retry { attempt: 3.., status: Some(401), .. }).then(|| Loss::Auth("status 401".into()))
}

pub(super) fn loss(finish: &Finish, transcript: &Transcript) -> Loss {
    let message = one_line(&finish.text, 300);
    let resets = transcript.kinds().rev().find_map(|kind| match kind {
        Kind::Allowance { exhausted: true, resets_at } => {
            Some(resets_at.and_then(|at| Timestamp::from_second(at).ok()))
        }
        _ => None,
    });
    match (finish.api_error.as_deref(), finish.api_status) {
        (Some("no_credential"), _) | (_, Some(401)) => Loss::Auth(message),
        (Some("usage_limit_reached"), _) => Loss::UsageLimit { resets: resets.flatten() },
        (_, Some(429)) if resets.is_some() => Loss::UsageLimit { resets: resets.flatten() },
        _ if finish.reason == "sandbox_required_unavailable" => Loss::Blocked(format!(
            "Bash is granted but its sandbox cannot start ({message}); install bubblewrap and socat, or drop the grant"
        )),
        _ if message.is_empty() => Loss::Api(format!("the run failed: {}", finish.reason)),
        _ => Loss::Api(message),
    }
}
