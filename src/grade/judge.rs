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

/// How many calls `vote` makes together.
pub const VOTES_AT_ONCE: usize = 2;

/// A reply that says neither PASS nor FAIL is asked for once more.
const ATTEMPTS: usize = 2;

/// A vote, or why there is none, and what asking cost.
struct Ballot {
    vote: Result<Vote, String>,
    usage: Usage,
    model: Option<String>,
}

/// Two votes go out together, and a third only to break a tie. The `earlier` votes on the same question count too, so
/// that asking until the answer pleases throws nothing away.
pub async fn vote(
    input: JudgeInput,
    earlier: &[Vote],
    model: &str,
    client: &dyn ModelClient,
    cancel: &CancellationToken,
) -> Verdict {
    let request = input.request(model);
    let (first, second) = tokio::join!(ballot(&request, client, cancel), ballot(&request, client, cancel));
    let mut ballots = vec![first, second];
    if all_votes(earlier, &ballots).is_ok_and(|votes| 2 * passes(&votes) == votes.len()) {
        ballots.push(ballot(&request, client, cancel).await);
    }
    let usage = ballots.iter().map(|ballot| ballot.usage).sum();
    let votes = match all_votes(earlier, &ballots) {
        Ok(votes) => votes,
        Err(why) => return Verdict { usage, ..Verdict::ungraded(why) },
    };
    let passed = 2 * passes(&votes) > votes.len();
    let reason = votes.iter().rfind(|vote| vote.passed == passed).map(|vote| vote.reason.clone()).unwrap_or_default();
    let judge = ballots.into_iter().find_map(|ballot| ballot.model);
    Verdict { votes, usage, judge, ..Verdict::new(passed, reason) }
}

fn all_votes(earlier: &[Vote], ballots: &[Ballot]) -> Result<Vec<Vote>, String> {
    earlier.iter().cloned().map(Ok).chain(ballots.iter().map(|ballot| ballot.vote.clone())).collect()
}

fn passes(votes: &[Vote]) -> usize {
    votes.iter().filter(|vote| vote.passed).count()
}

async fn ballot(request: &ModelRequest, client: &dyn ModelClient, cancel: &CancellationToken) -> Ballot {
    let mut usage = Usage::default();
    let mut why_none = String::new();
    for _ in 0..ATTEMPTS {
        let reply = client.ask(request, cancel).await;
        usage += reply.usage;
        why_none = match &reply.text {
            Ok(text) => match read_vote(text) {
                Some(vote) => return Ballot { vote: Ok(vote), usage, model: reply.model },
                None => format!("the judge gave no clear verdict: \"{}\"", one_line(text, 120)),
            },
            Err(loss @ (Loss::Budget | Loss::Interrupted)) => loss.to_string(),
            Err(loss) => format!("the judge failed: {loss}"),
        };
        if reply.text.is_err() {
            break;
        }
    }
    Ballot { vote: Err(why_none), usage, model: None }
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
            Box::pin(async { ModelReply::new(text, Usage { tokens: 1, ..Usage::default() }) })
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
            let verdict = vote(input, &[], "m", &Replies(replies.into_iter().into()), &CancellationToken::new()).await;
            assert_eq!((verdict.outcome, verdict.reason.as_str(), verdict.usage.tokens), (outcome, reason, calls));
        }
    }

    #[tokio::test]
    async fn asking_again_adds_to_the_earlier_votes() {
        let earlier = vec![Vote { passed: false, reason: "Too short.".into() }; 2];
        for (replies, passed) in
            [(vec!["PASS", "FAIL"], false), (vec!["PASS", "PASS", "FAIL"], false), (vec!["PASS"; 3], true)]
        {
            let count = earlier.len() + replies.len();
            let input = JudgeInput::of_focus("c", &Source::LastMessage, &Evidence::default()).unwrap();
            let verdict =
                vote(input, &earlier, "m", &Replies(replies.into_iter().into()), &CancellationToken::new()).await;
            assert_eq!((verdict.passed(), verdict.votes.len()), (passed, count));
        }
    }
}
