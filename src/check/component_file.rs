//! The text of a skill, command or agent, for the lints that need more of it than loading keeps.

use crate::model::diagnostic::Place;
use crate::model::plugin::Component;
use crate::plugin::document::{Document, Field};
use crate::plugin::{Frontmatter, split_component};

pub struct ComponentFile<'a> {
    pub component: &'a Component,
    document: Document,
    frontmatter: Option<Frontmatter>,
    body_start: usize,
}

impl<'a> ComponentFile<'a> {
    /// `None` for a command that is written in the manifest, and for a file whose fault loading has reported.
    pub fn read(component: &'a Component) -> Option<Self> {
        let path = &component.place.file;
        if path.extension().is_some_and(|extension| extension == "json") {
            return None;
        }
        let document = Document::read(path, &mut Vec::new())?;
        let frontmatter = Frontmatter::read(&document).transpose().ok()?;
        let body_start = split_component(&document.text).0.len();
        Some(Self { component, document, frontmatter, body_start })
    }

    /// The frontmatter's entries, in the order written.
    pub fn fields(&self) -> Vec<Field<'_>> {
        self.frontmatter.as_ref().map(|frontmatter| frontmatter.fields().fields()).unwrap_or_default()
    }

    pub fn get(&self, key: &'static str) -> Option<Field<'_>> {
        self.frontmatter.as_ref()?.fields().get(key)
    }

    /// An entry that may be text or a list of text, as one text.
    pub fn joined(&self, key: &'static str) -> String {
        let items = self.get(key).map(Field::one_or_many).unwrap_or_default();
        items.into_iter().filter_map(Field::as_text).collect::<Vec<_>>().join(", ")
    }

    pub fn body(&self) -> &str {
        &self.document.text[self.body_start..]
    }

    pub fn place_in_body(&self, at: usize) -> Place {
        self.document.place(self.body_start + at)
    }
}
