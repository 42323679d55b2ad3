//! What the scripted model says to which request. `docs/testing.md` has the format.

use std::collections::BTreeMap;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use regex::Regex;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::cache::BilledTokens;

pub(super) const BYTES_PER_TOKEN: usize = 4;

/// One call of the Messages API.
#[derive(Debug)]
pub struct Request {
    pub at: Instant,
    /// With names in lower case.
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    /// Every string of the system prompt and the messages, one a line. Rules match against this.
    pub text: String,
    pub input_tokens: usize,
    /// What the reply is charged. `None` if it is an HTTP error.
    pub bill: Option<BilledTokens>,
    /// When the last of a reply had been sent, or the CLI had hung up.
    pub answered: OnceLock<Instant>,
}

impl Request {
    pub(super) fn new(headers: BTreeMap<String, String>, bytes: &[u8]) -> serde_json::Result<Self> {
        let at = Instant::now();
        let body: Value = serde_json::from_slice(bytes)?;
        let mut strings = Vec::new();
        collect_strings(&body["system"], &mut strings);
        collect_strings(&body["messages"], &mut strings);
        Ok(Self {
            at,
            headers,
            text: strings.join("\n"),
            body,
            input_tokens: bytes.len() / BYTES_PER_TOKEN,
            bill: None,
            answered: OnceLock::new(),
        })
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// The names of the tools on offer. A judge or an agent mock has none.
    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str()).collect()
    }

    /// How many times the model has already answered in this conversation.
    pub fn turn(&self) -> usize {
        self.body["messages"].as_array().into_iter().flatten().filter(|message| message["role"] == "assistant").count()
    }

    /// The run's workspace, as the CLI tells it to the model.
    pub fn workspace(&self) -> Option<&str> {
        self.text.split_once("working directory: ")?.1.lines().next()
    }
}

fn collect_strings<'a>(value: &'a Value, strings: &mut Vec<&'a str>) {
    match value {
        Value::String(text) => strings.push(text),
        Value::Array(items) => items.iter().for_each(|item| collect_strings(item, strings)),
        Value::Object(fields) => fields.values().for_each(|field| collect_strings(field, strings)),
        _ => {}
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Script {
    first_token_ms: f64,
    tokens_per_s: Option<f64>,
    /// Prices the prompt cache. Otherwise every input token is charged in full.
    pub cache: bool,
    /// More requests in flight than this get a 429.
    at_once: Option<usize>,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rule {
    #[serde(default, deserialize_with = "patterns")]
    when: Vec<Regex>,
    #[serde(default, deserialize_with = "pattern")]
    model: Option<Regex>,
    tools: Option<bool>,
    /// How many more requests it may answer.
    times: Option<usize>,
    steps: Vec<Step>,
}

fn pattern<'de, D: Deserializer<'de>>(source: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(source)?).map(Some).map_err(serde::de::Error::custom)
}

fn patterns<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Regex>, D::Error> {
    let compile = |pattern: String| Regex::new(&pattern).map_err(serde::de::Error::custom);
    Vec::deserialize(source)?.into_iter().map(compile).collect()
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    pub thinking: Option<String>,
    pub text: Option<String>,
    tool: Option<String>,
    input: Map<String, Value>,
    calls: Vec<Call>,
    /// The reply is a refusal of this category, on which the CLI may change model.
    pub refuse: Option<String>,
    pub status: Option<u16>,
    pub headers: BTreeMap<String, String>,
    first_token_ms: Option<f64>,
    /// The connection closes halfway through the reply.
    pub cut: bool,
    /// The reply waits until the test releases it.
    pub hold: bool,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub tool: String,
    #[serde(default)]
    pub input: Map<String, Value>,
}

impl Step {
    fn too_many_requests() -> Self {
        Self {
            status: Some(429),
            text: Some("too many requests at once".to_owned()),
            headers: [("retry-after".to_owned(), "2".to_owned())].into(),
            first_token_ms: Some(0.0),
            ..Self::default()
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = Call> {
        let single = self.tool.clone().map(|tool| Call { tool, input: self.input.clone() });
        single.into_iter().chain(self.calls.iter().cloned())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub first_token: Duration,
    pub per_token: Duration,
}

impl Script {
    /// The first matching rule's step for this turn of the conversation. `in_flight` counts this request too.
    pub fn answer(&mut self, request: &Request, in_flight: usize) -> (Step, Pace) {
        let step = match self.rules.iter_mut().find(|rule| rule.matches(request)) {
            _ if self.at_once.is_some_and(|limit| in_flight > limit) => Step::too_many_requests(),
            Some(rule) => {
                rule.times = rule.times.map(|times| times - 1);
                rule.steps[request.turn().min(rule.steps.len() - 1)].clone()
            }
            None => Step { text: Some("OK".to_owned()), ..Step::default() },
        };
        let first_token = Duration::from_secs_f64(step.first_token_ms.unwrap_or(self.first_token_ms) / 1000.0);
        let per_token = Duration::from_secs_f64(self.tokens_per_s.map_or(0.0, f64::recip));
        (step, Pace { first_token, per_token })
    }
}

impl Rule {
    fn matches(&self, request: &Request) -> bool {
        self.times != Some(0)
            && self.tools.is_none_or(|wanted| wanted != request.tools().is_empty())
            && self.model.as_ref().is_none_or(|pattern| pattern.is_match(request.model()))
            && self.when.iter().all(|pattern| pattern.is_match(&request.text))
    }
}
