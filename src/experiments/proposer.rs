//! Asks a model for text, under the engine's budget.

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::agent::ModelRequest;
use crate::engine::{Client, StopReason};
use crate::model::run::Loss;
use crate::model::text::one_line;

#[derive(Debug, thiserror::Error)]
pub enum ProposerError {
    #[error(transparent)]
    Stopped(StopReason),
    #[error("{0}")]
    Failed(String),
}

/// A stop interrupts the call and waits for it, so that its cost is counted.
pub async fn ask(client: &Client, request: &ModelRequest, cancel: &CancellationToken) -> Result<String, ProposerError> {
    client.ask(request, cancel).await.text.map_err(|loss| match StopReason::after(&loss) {
        Some(reason) => ProposerError::Stopped(reason),
        None if loss == Loss::Interrupted => ProposerError::Stopped(StopReason::Stopped),
        None => ProposerError::Failed(format!("the proposer failed: {loss}")),
    })
}

pub async fn ask_for_list(
    client: &Client,
    request: &ModelRequest,
    cancel: &CancellationToken,
) -> Result<Vec<Value>, ProposerError> {
    items(&ask(client, request, cancel).await?).map_err(ProposerError::Failed)
}

/// The longest JSON array in a reply, since models add fences and remarks whatever they are told.
fn items(reply: &str) -> Result<Vec<Value>, String> {
    let array_at = |(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&reply[start..]).into_iter::<Vec<Value>>();
        values.next()?.ok().map(|items| (values.byte_offset(), items))
    };
    let longest = reply.match_indices('[').filter_map(array_at).max_by_key(|(length, _)| *length);
    let items = longest.map(|(_, items)| items).filter(|items| !items.is_empty());
    items.ok_or_else(|| format!("the model's reply holds no list of proposals: {}", one_line(reply, 200)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_list_is_found_among_remarks() {
        for reply in [r#"["a", "b [1]"]"#, "See [1]:\n```json\n[\"a\", \"b [1]\"]\n```\nOr [none]."] {
            assert_eq!(items(reply).unwrap(), ["a", "b [1]"]);
        }
        for reply in ["", "[]", "I cannot help.", r#"["cut off", "in the mid"#] {
            assert!(items(reply).is_err(), "{reply}");
        }
    }
}
