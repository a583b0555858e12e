//! Measuring how many schemas apply to one value, since the `jsonschema` crate limits neither its stack nor its work.

use std::collections::HashSet;

use serde_json::Value;

use crate::schema::document::{SchemaDocument, children};

/// How many schemas may lie inside one another and apply to the same value.
const MAX_CHAIN: usize = 24;
/// How many schemas may apply to one value.
const MAX_SCHEMAS: usize = 2_000;
/// How many may be visited for the whole document.
const MAX_VISITS: usize = 1_000_000;

/// How many references may depend on `$id` or an anchor. They cannot be followed here, so a chain of them goes unseen.
const MAX_UNFOLLOWED: usize = 32;

/// The keywords that apply a schema to an object's members or an array's items.
const DESCENDING: [&str; 9] = [
    "additionalItems",
    "additionalProperties",
    "contains",
    "items",
    "patternProperties",
    "prefixItems",
    "properties",
    "unevaluatedItems",
    "unevaluatedProperties",
];

/// By how much each level of a value may multiply the schemas that apply to it. Only references make them multiply.
pub(super) fn measure(root: &Value) -> Result<usize, String> {
    let mut measure =
        Measure { document: SchemaDocument::new(root), visits: 0, has_references: false, unfollowed: HashSet::new() };
    let (mut pending, mut most) = (vec![root], 1);
    // Every object is measured, since a `$ref` can make a schema of any.
    while let Some(value) = pending.pop() {
        pending.extend(children(value));
        let limit = (measure.visits + MAX_SCHEMAS).min(MAX_VISITS);
        let count = measure.descending(value, MAX_CHAIN, limit);
        most = most.max(count.ok_or("its schemas form a loop, or too many of them apply to one value")?);
    }
    if measure.unfollowed.len() > MAX_UNFOLLOWED {
        return Err(format!("its references name more than {MAX_UNFOLLOWED} schemas by `$id` or an anchor"));
    }
    Ok(if measure.has_references { most } else { 1 })
}

struct Measure<'a> {
    document: SchemaDocument<'a>,
    visits: usize,
    has_references: bool,
    unfollowed: HashSet<String>,
}

impl Measure<'_> {
    /// How many of the schemas that apply with `schema` look inside the value. `None` past a limit.
    fn descending(&mut self, schema: &Value, chain_left: usize, max_visits: usize) -> Option<usize> {
        let Value::Object(keywords) = schema else { return Some(0) };
        self.visits += 1;
        let chain_left = chain_left.checked_sub(1).filter(|_| self.visits <= max_visits)?;
        let mut count = usize::from(DESCENDING.iter().any(|keyword| keywords.contains_key(*keyword)));
        let mut inner: Vec<&Value> = Vec::new();
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("not" | "if" | "then" | "else", _) => inner.push(value),
                ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => inner.extend(schemas),
                ("dependencies" | "dependentSchemas", Value::Object(named)) => inner.extend(named.values()),
                ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(name)) => {
                    self.has_references = true;
                    match self.document.target(keywords, value) {
                        Ok(Some(target)) => inner.push(target),
                        _ => {
                            self.unfollowed.insert(name.clone());
                            count += 1;
                        }
                    }
                }
                _ => {}
            }
        }
        inner.into_iter().try_fold(count, |count, inner| Some(count + self.descending(inner, chain_left, max_visits)?))
    }
}
