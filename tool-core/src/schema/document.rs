//! What only the whole schema document can tell: its draft, and what each `$ref` in it means.

use std::collections::HashSet;

use serde_json::{Map, Value};

use crate::text;

/// The versions of JSON Schema that differ in how we must read them, oldest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Draft {
    /// Draft 3 or older, whose keywords we do not know.
    V3,
    V4,
    /// Draft 6 or 7.
    V7,
    V2019,
    V2020,
}

impl Draft {
    fn named(uri: &str) -> Self {
        match uri.split_once("json-schema.org/draft").and_then(|(_, version)| version.get(..3)) {
            Some("-00" | "-01" | "-02" | "-03") => Self::V3,
            Some("-04" | "-05") => Self::V4,
            Some("-06" | "-07") => Self::V7,
            _ if uri.contains("/2019-09/") => Self::V2019,
            _ => Self::V2020,
        }
    }
}

pub(super) struct SchemaDocument<'a> {
    root: &'a Value,
    /// The oldest draft that a `$schema` in it names.
    pub draft: Draft,
    /// Whether it has an `$id` or an anchor, which a `$ref` may name.
    has_names: bool,
    /// The schemas whose `$ref` is relative to a nested `$id`, and so not to the root.
    rebased: HashSet<*const Map<String, Value>>,
}

impl<'a> SchemaDocument<'a> {
    pub fn new(root: &'a Value) -> Self {
        let mut document = Self { root, draft: Draft::V2020, has_names: false, rebased: HashSet::new() };
        document.scan(root, false);
        document
    }

    /// Looks at every object, since a `$ref` can make a schema of any.
    fn scan(&mut self, value: &Value, mut is_rebased: bool) {
        if let Value::Object(members) = value {
            let word = |key| members.get(key).and_then(Value::as_str);
            self.draft = word("$schema").map_or(self.draft, |uri| self.draft.min(Draft::named(uri)));
            let id = word("$id").or(word("id").filter(|_| self.draft <= Draft::V4));
            self.has_names |= id.or(word("$anchor")).or(word("$dynamicAnchor")).is_some();
            is_rebased |= !std::ptr::eq(value, self.root) && id.is_some_and(|id| !id.starts_with('#'));
            if is_rebased && members.contains_key("$ref") {
                self.rebased.insert(members);
            }
        }
        for child in children(value) {
            self.scan(child, is_rebased);
        }
    }

    /// What the `$ref` of `schema` leads to. `None` if that depends on an `$id` or an anchor.
    pub fn target(&self, schema: &Map<String, Value>, reference: &Value) -> Result<Option<&'a Value>, String> {
        if self.rebased.contains(&std::ptr::from_ref(schema)) {
            return Ok(None);
        }
        let fragment = reference.as_str().and_then(|text| text.strip_prefix('#'));
        let pointer = fragment.and_then(|text| percent_encoding::percent_decode_str(text).decode_utf8().ok());
        let target = pointer.and_then(|pointer| self.root.pointer(&pointer));
        let may_be_name = self.has_names && reference.as_str().is_some_and(|text| !text.starts_with("#/"));
        if target.is_none() && !may_be_name {
            return Err(format!("`$ref` {} names nothing in this schema", text::excerpt(&reference.to_string(), 200)));
        }
        Ok(target)
    }
}

/// An array's items or an object's values.
pub(crate) fn children(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values))
}
