//! The skill as it was when the work began, and what a model is told about it.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};

use crate::model::digest::Digest;
use crate::model::listing::ListingLine;
use crate::model::plugin::Component;
use crate::model::suite::Suite;
use crate::os::files;
use crate::plugin::document::MAX_FILE_BYTES;
use crate::{plugin, suite};

/// Enough of the instructions to tell what the skill does.
const MAX_BODY_BYTES: usize = 8_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Subject {
    pub skill: Component,
    pub file_text: String,
    /// The other skills and commands that the model is shown.
    pub siblings: Vec<ListingLine>,
}

impl Subject {
    pub fn read(suite: &Suite, called: &str) -> Result<Self> {
        let (plugin, skill) = suite::find_skill(suite, called).map_err(|unknown| anyhow!(unknown))?;
        ensure!(skill.listed, "the model is not shown `{}`, so no description can make it fire", skill.short_id());
        let file = &skill.place.file;
        let bytes = files::read(file, MAX_FILE_BYTES).with_context(|| format!("cannot read {}", file.display()))?;
        let file_text = String::from_utf8(bytes).with_context(|| format!("{} is not UTF-8", file.display()))?;
        let siblings = plugin.components.iter().filter(|other| *other != skill).filter_map(ListingLine::of).collect();
        Ok(Self { skill: skill.clone(), file_text, siblings })
    }

    pub fn description(&self) -> &str {
        self.skill.description.as_deref().unwrap_or_default()
    }

    pub fn body(&self) -> &str {
        plugin::split_component(&self.file_text).1
    }

    /// For `plugin::write_description`, which refuses a file that has changed since.
    pub fn opened_as(&self) -> Digest {
        Digest::of_bytes(&self.file_text)
    }

    /// Whether the model would still be shown the same skills in the same words.
    pub fn is_listed_alike_in(&self, suite: &Suite) -> bool {
        let is_alike =
            |now: Self| ListingLine::of(&self.skill) == ListingLine::of(&now.skill) && self.siblings == now.siblings;
        Self::read(suite, &self.skill.id).is_ok_and(is_alike)
    }

    pub fn as_json(&self) -> Value {
        let body = self.body().trim();
        json!({
            "name": self.skill.id,
            "description": self.description(),
            "whenToUse": self.skill.when_to_use,
            "instructions": body[..body.floor_char_boundary(MAX_BODY_BYTES)],
            "otherSkills": self.siblings.iter().map(ListingLine::to_string).collect::<Vec<_>>(),
        })
    }

    /// All the text that `as_json` draws on.
    pub fn shown(&self) -> String {
        let own = [self.file_text.as_str(), self.description(), self.skill.when_to_use.as_deref().unwrap_or_default()];
        own.into_iter().chain(self.siblings.iter().map(|line| line.text.as_str())).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::model::diagnostic::Place;
    use crate::model::plugin::ComponentKind;

    pub fn word_count() -> Subject {
        let blank = Component::blank(ComponentKind::Skill, Place::start_of("SKILL.md"));
        let skill = Component { id: "guard:count".into(), description: Some("Counts.".into()), listed: true, ..blank };
        Subject { skill, file_text: "---\ndescription: Counts.\n---\nCount the words.\n".into(), siblings: Vec::new() }
    }
}
