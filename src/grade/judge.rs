//! The graders that ask a model: best of three votes.

use std::sync::LazyLock;

use regex::Regex;
use tokio_util::sync::CancellationToken;

use super::JudgeInput;
use crate::agent::{ModelClient, ModelRequest};
use crate::model::run::Loss;
use crate::model::text::one_line;
use crate::model::usage::Usage;
use crate::model::verdict::{Verdict, Vote};

/// A reply that says neither PASS nor FAIL is asked for once more.
const ATTEMPTS: usize = 2;

/// A vote, or why there is none, and what asking cost.
struct Ballot {
    vote: Result<Vote, String>,
    usage: Usage,
}

/// Two votes go out together; a third could not overturn them, so it is asked only after a split.
pub async fn vote(input: JudgeInput, model: &str, client: &dyn ModelClient, cancel: &CancellationToken) -> Verdict {
    let request = input.request(model);
    let (first, second) = tokio::join!(ballot(&request, client, cancel), ballot(&request, client, cancel));
    let is_split = matches!((&first.vote, &second.vote), (Ok(first), Ok(second)) if first.passed != second.passed);
    let mut ballots = vec![first, second];
    if is_split {
        ballots.push(ballot(&request, client, cancel).await);
    }
    let usage = ballots.iter().map(|ballot| ballot.usage).sum();
    match ballots.into_iter().map(|ballot| ballot.vote).collect::<Result<Vec<Vote>, String>>() {
        Ok(votes) => {
            // The last vote is on the winning side: it either agrees with the first or breaks the tie.
            let Vote { passed, reason } = votes[votes.len() - 1].clone();
            Verdict { votes, usage, ..Verdict::new(passed, reason) }
        }
        Err(why) => Verdict { usage, ..Verdict::ungraded(why) },
    }
}

async fn ballot(request: &ModelRequest, client: &dyn ModelClient, cancel: &CancellationToken) -> Ballot {
    let mut usage = Usage::default();
    let mut unclear = String::new();
    for _ in 0..ATTEMPTS {
        let reply = client.ask(request, cancel).await;
        usage += reply.usage;
        let text = match reply.text {
            Ok(text) => text,
            Err(loss @ (Loss::Budget | Loss::Interrupted)) => return Ballot { vote: Err(loss.to_string()), usage },
            Err(loss) => return Ballot { vote: Err(format!("the judge failed: {loss}")), usage },
        };
        match read_vote(&text) {
            Some(vote) => return Ballot { vote: Ok(vote), usage },
            None => unclear = text,
        }
    }
    Ballot { vote: Err(format!("the judge gave no clear verdict: \"{}\"", one_line(&unclear, 120))), usage }
}

/// `None` if the first line has both words or neither.
fn read_vote(reply: &str) -> Option<Vote> {
    static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?i-u)\b(?:pass|fail)\b").expect("valid"));
    let reply = reply.trim();
    let (first, rest) = reply.split_once('\n').unwrap_or((reply, ""));
    let mut words = WORD.find_iter(first).map(|word| word.as_str().eq_ignore_ascii_case("pass"));
    let passed = words.next()?;
    if words.any(|word| word != passed) {
        return None;
    }
    let reason = one_line(if rest.trim().is_empty() { first } else { rest }, 400);
    Some(Vote { passed, reason })
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use futures_util::future::BoxFuture;

    use super::*;
    use crate::agent::ModelReply;
    use crate::model::evidence::Evidence;
    use crate::model::grader::Source;
    use crate::model::verdict::Outcome;

    struct Replies(Mutex<std::vec::IntoIter<&'static str>>);

    impl ModelClient for Replies {
        fn ask<'a>(&'a self, _: &'a ModelRequest, _: &'a CancellationToken) -> BoxFuture<'a, ModelReply> {
            let text = match self.0.lock().unwrap().next().unwrap() {
                "outage" => Err(Loss::Api("down".into())),
                reply => Ok(reply.to_owned()),
            };
            Box::pin(async { ModelReply { text, usage: Usage { tokens: 1, ..Usage::default() } } })
        }
    }

    #[tokio::test]
    async fn votes_stop_once_they_decide() {
        for (replies, outcome, reason) in [
            (vec!["PASS\nGood.", "**pass**\n\nIt does not fail."], Outcome::Pass, "It does not fail."),
            (vec!["PASS", "FAIL", "FAIL\nToo short."], Outcome::Fail, "Too short."),
            (vec!["PASS or FAIL", "PASS", "PASS, no failures"], Outcome::Pass, "PASS, no failures"),
            (vec!["PASSED", "yes", "PASS"], Outcome::Ungraded, "the judge gave no clear verdict: \"yes\""),
            (vec!["PASS", "outage"], Outcome::Ungraded, "the judge failed: down"),
        ] {
            let calls = replies.len() as u64;
            let input = JudgeInput::of_focus("c", &Source::LastMessage, &Evidence::default()).unwrap();
            let verdict = vote(input, "m", &Replies(replies.into_iter().into()), &CancellationToken::new()).await;
            assert_eq!((verdict.outcome, verdict.reason.as_str(), verdict.usage.tokens), (outcome, reason, calls));
        }
    }
}
