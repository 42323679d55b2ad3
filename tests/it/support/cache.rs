//! The Messages API's prompt cache and prices, as its documentation describes them.
//!
//! A request is a row of blocks: tools, system, messages. An entry is written only at a block that carries
//! `cache_control`, and matches only the exact blocks up to there. It can be read once its response has begun.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::script::BYTES_PER_TOKEN;

/// A mark finds an entry that ends at its own block or at one of those just before it.
const LOOK_BACK_BLOCKS: usize = 20;
const SMALLEST_ENTRY_TOKENS: usize = 1024;

/// The tokens of one response, by how they are charged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BilledTokens {
    pub uncached: usize,
    pub cache_read: usize,
    pub cache_write_5m: usize,
    pub cache_write_1h: usize,
    pub output: usize,
}

impl BilledTokens {
    /// The cost, in uncached input tokens of the same model.
    pub fn price(&self) -> f64 {
        self.uncached as f64
            + 0.1 * self.cache_read as f64
            + 1.25 * self.cache_write_5m as f64
            + 2.0 * self.cache_write_1h as f64
            + 5.0 * self.output as f64
    }

    /// The API's `usage`.
    pub(super) fn to_json(self) -> Value {
        json!({
            "input_tokens": self.uncached,
            "cache_read_input_tokens": self.cache_read,
            "cache_creation_input_tokens": self.cache_write_5m + self.cache_write_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": self.cache_write_5m,
                "ephemeral_1h_input_tokens": self.cache_write_1h,
            },
            "output_tokens": self.output,
        })
    }
}

#[derive(Clone, Copy)]
enum Lifetime {
    FiveMinutes,
    OneHour,
}

/// A request up to the end of one of its blocks.
pub(super) struct Prefix {
    hash: u64,
    tokens: usize,
    /// Set if the block asks for an entry and the prefix is long enough for one.
    mark: Option<Lifetime>,
}

pub(super) fn prefixes(body: &Value) -> Vec<Prefix> {
    let mut hasher = DefaultHasher::new();
    body["model"].as_str().hash(&mut hasher);
    let mut bytes = 0;
    let mut prefixes = Vec::new();
    for (role, mut block) in blocks(body) {
        let control = block.as_object_mut().and_then(|fields| fields.remove("cache_control"));
        block.sort_all_objects();
        let text = block.to_string();
        (role, &text).hash(&mut hasher);
        bytes += text.len();
        let tokens = bytes / BYTES_PER_TOKEN;
        let mark = match control {
            _ if tokens < SMALLEST_ENTRY_TOKENS => None,
            None | Some(Value::Null) => None,
            Some(control) if control["ttl"] == "1h" => Some(Lifetime::OneHour),
            Some(_) => Some(Lifetime::FiveMinutes),
        };
        prefixes.push(Prefix { hash: hasher.finish(), tokens, mark });
    }
    prefixes
}

fn blocks(body: &Value) -> Vec<(&str, Value)> {
    let listed = |content: &Value| match content {
        Value::String(text) => vec![json!({"type": "text", "text": text})],
        other => other.as_array().cloned().unwrap_or_default(),
    };
    // Assumed: the API reads this line as a header, and not as part of the prompt.
    let is_header = |block: &Value| block["text"].as_str().is_some_and(|text| text.starts_with("x-anthropic-billing"));
    let mut blocks: Vec<_> = listed(&body["tools"]).into_iter().map(|tool| ("tool", tool)).collect();
    blocks.extend(listed(&body["system"]).into_iter().filter(|block| !is_header(block)).map(|block| ("system", block)));
    for message in body["messages"].as_array().into_iter().flatten() {
        let role = message["role"].as_str().unwrap_or_default();
        blocks.extend(listed(&message["content"]).into_iter().map(|block| (role, block)));
    }
    blocks
}

#[derive(Default)]
pub(super) struct PromptCache {
    expiries: HashMap<u64, Instant>,
}

impl PromptCache {
    /// The input side of the bill for a request that arrives now.
    pub fn bill(&self, prefixes: &[Prefix]) -> BilledTokens {
        let now = Instant::now();
        let is_cached = |prefix: &&Prefix| self.expiries.get(&prefix.hash).is_some_and(|expiry| *expiry > now);
        let marks = prefixes.iter().enumerate().filter(|(_, prefix)| prefix.mark.is_some());
        let reachable = marks.flat_map(|(at, _)| prefixes[..=at].iter().rev().take(LOOK_BACK_BLOCKS));
        let cache_read = reachable.filter(is_cached).map(|prefix| prefix.tokens).max().unwrap_or(0);

        let mut bill = BilledTokens { cache_read, ..BilledTokens::default() };
        let mut cached = cache_read;
        for prefix in prefixes.iter().filter(|prefix| prefix.tokens > cache_read) {
            match prefix.mark {
                Some(Lifetime::FiveMinutes) => bill.cache_write_5m += prefix.tokens - cached,
                Some(Lifetime::OneHour) => bill.cache_write_1h += prefix.tokens - cached,
                None => continue,
            }
            cached = prefix.tokens;
        }
        bill.uncached = prefixes.last().map_or(0, |whole| whole.tokens) - cached;
        bill
    }

    /// To be called when the response begins.
    pub fn write(&mut self, prefixes: &[Prefix]) {
        for prefix in prefixes {
            let minutes = match prefix.mark {
                Some(Lifetime::FiveMinutes) => 5,
                Some(Lifetime::OneHour) => 60,
                None => continue,
            };
            self.expiries.insert(prefix.hash, Instant::now() + Duration::from_mins(minutes));
        }
    }
}
