//! Builds the tree from a deserializer, within a budget.
//!
//! The crates give no spans, but they lend out keys and simple strings as slices of their input, and a slice's
//! address is its position. So positions cost nothing, and no file is parsed twice.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, DeserializeSeed, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor};

use super::dialect::Masked;
use super::{Node, Value};

/// These two count what aliases expand to, which a cap on the file's size does not bound.
const MAX_VALUES: usize = 20_000;
const MAX_TEXT_BYTES: usize = 4 << 20;

pub struct Builder<'de> {
    source: &'de Masked<'de>,
    start: usize,
    /// The offset of the last string that had one.
    at: Cell<usize>,
    values: Cell<usize>,
    text_bytes: Cell<usize>,
}

impl<'de> Builder<'de> {
    pub fn new(source: &'de Masked<'de>, start: usize) -> Self {
        Self { source, start, at: Cell::new(start), values: Cell::new(0), text_bytes: Cell::new(0) }
    }

    fn node<E: de::Error>(&self, value: Value) -> Result<Node, E> {
        self.values.update(|values| values + 1);
        if let Value::Text(text) = &value {
            self.text_bytes.update(|bytes| bytes + text.len());
        }
        if self.values.get() > MAX_VALUES || self.text_bytes.get() > MAX_TEXT_BYTES {
            let mebibytes = MAX_TEXT_BYTES >> 20;
            return Err(E::custom(format!("it expands to more than {MAX_VALUES} values or {mebibytes} MiB of text")));
        }
        Ok(Node { at: self.at.get(), value })
    }
}

impl<'de> DeserializeSeed<'de> for &Builder<'de> {
    type Value = Node;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Node, D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_numbers {
    ($($method:ident: $number:ty),*) => {$(
        fn $method<E: de::Error>(self, number: $number) -> Result<Node, E> {
            self.node(Value::Number(number as f64))
        }
    )*};
}

impl<'de> Visitor<'de> for &Builder<'de> {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    visit_numbers!(visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn visit_unit<E: de::Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Node, E> {
        self.node(Value::Null)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Node, E> {
        self.node(Value::Bool(flag))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Node, E> {
        self.node(Value::Text(self.source.original_text(text)))
    }

    fn visit_borrowed_str<E: de::Error>(self, text: &'de str) -> Result<Node, E> {
        let offset = text.as_ptr().addr().wrapping_sub(self.source.text.as_ptr().addr());
        let Some(before) = self.source.text.get(..offset) else { return self.visit_str(text) };
        let quoted = before.ends_with(['"', '\'']);
        self.at.set(self.start + self.source.original_offset(offset - usize::from(quoted)));
        // The crate keeps `010` a string; in the core schema it is ten.
        let digits = text.bytes().all(|byte| byte.is_ascii_digit());
        if digits
            && !quoted
            && !before.trim_end().ends_with("!!str")
            && let Ok(number) = text.parse()
        {
            return self.visit_f64(number);
        }
        self.visit_str(text)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        let at = self.at.get();
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Node { at, ..self.node(Value::List(items))? })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        let mut at = None;
        let mut fields = BTreeMap::new();
        while let Some(key) = map.next_key_seed(self)? {
            let name = key.scalar().ok_or_else(|| de::Error::custom("a key must be text"))?;
            at.get_or_insert(key.at);
            match map.next_value_seed(self)?.value {
                Value::List(sources) if name == "<<" => {
                    for source in sources {
                        merge(source.value, &mut fields);
                    }
                }
                source @ Value::Map(_) if name == "<<" => merge(source, &mut fields),
                value => {
                    fields.insert(name, Node { at: key.at, value });
                }
            }
        }
        Ok(Node { at: at.unwrap_or(self.at.get()), ..self.node(Value::Map(fields))? })
    }

    /// A tag that the schema does not know changes nothing.
    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<Node, A::Error> {
        tagged.variant::<de::IgnoredAny>()?.1.newtype_variant_seed(self)
    }
}

fn merge(source: Value, fields: &mut BTreeMap<String, Node>) {
    if let Value::Map(inherited) = source {
        for (key, node) in inherited {
            fields.entry(key).or_insert(node);
        }
    }
}
