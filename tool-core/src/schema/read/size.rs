//! The limits on a schema's size.
//!
//! `$ref`, `allOf` and unions can make a short document take exponential work, so work is what is counted.

use serde_json::Value;

use super::Reader;
use super::gaps::UNMODELLED;
use crate::schema::children;
use crate::schema::parts::{Parts, Subschema};

const MAX_WORK: usize = 10_000_000;
/// The work for one schema object, apart from its data.
const PART: usize = 100;
const MAX_JSON_DEPTH: usize = 256;

/// The keywords, besides those that are only described, whose values are copied into the model.
const DATA: [&str; 9] =
    ["const", "default", "description", "enum", "examples", "format", "pattern", "required", "title"];

impl Reader<'_> {
    pub(super) fn spend(&mut self, work: usize) -> Result<(), String> {
        self.work = self.work.saturating_add(work);
        if self.work > MAX_WORK {
            return Err("the schema is too large once `$ref`, `allOf` and unions are multiplied out".into());
        }
        Ok(())
    }

    /// Counts the work for one node, and for the data of the parts that are `copied` into it.
    pub(super) fn spend_on_node(&mut self, parts: &Parts, copied: impl Fn(&Subschema) -> bool) -> Result<(), String> {
        let keywords = parts.list.iter().filter(|part| copied(part)).flat_map(|part| part.keywords);
        let (mut data, mut count) = (0, 0);
        for (keyword, value) in keywords {
            count += value.as_array().filter(|_| keyword == "type").map_or(1, Vec::len);
            if DATA.contains(&keyword.as_str()) || UNMODELLED.contains(&keyword.as_str()) {
                data += bytes(value);
            }
        }
        self.weight = self.weight.saturating_add(30 + data);
        self.spend(PART * parts.list.len().max(1) + parts.followed + count + data)
    }
}

/// Roughly the length of a value's JSON text.
fn bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len() + 3,
        Value::Array(items) => items.iter().map(bytes).sum::<usize>() + 8,
        Value::Object(members) => members.iter().map(|(key, value)| key.len() + bytes(value)).sum::<usize>() + 8,
        _ => 8,
    }
}

/// Returns the document if it is shallow enough to recurse over. A deeper one is dropped in a loop, to spare the stack.
pub(crate) fn shallow(document: Value) -> Result<Value, String> {
    if fits(&document, MAX_JSON_DEPTH) {
        return Ok(document);
    }
    let mut pending = vec![document];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(members) => pending.extend(members.into_values()),
            _ => {}
        }
    }
    Err(format!("its schema is JSON nested more than {MAX_JSON_DEPTH} deep"))
}

fn fits(value: &Value, levels: usize) -> bool {
    let is_scalar = !value.is_array() && !value.is_object();
    is_scalar || (levels > 0 && children(value).all(|child| fits(child, levels - 1)))
}
