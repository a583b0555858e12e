//! Finding the constraints that the model cannot enforce exactly.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Origin, ReadMode, Reader};
use crate::schema::enforce::Constraint;
use crate::schema::parts::{Parts, Subschema};
use crate::schema::{Draft, Gap, Node, Types, keywords};
use crate::{json, text};

/// Keywords that the model has no place for.
pub(super) const UNMODELLED: [&str; 12] = [
    "$dynamicRef",
    "$recursiveRef",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "else",
    "if",
    "maxContains",
    "minContains",
    "not",
    "then",
];

/// Keywords that the model holds, each with the first draft that has it.
const INTRODUCED: [(&str, Draft); 5] = [
    ("const", Draft::V7),
    ("propertyNames", Draft::V7),
    ("unevaluatedItems", Draft::V2019),
    ("unevaluatedProperties", Draft::V2019),
    ("prefixItems", Draft::V2020),
];

impl<'a> Reader<'a> {
    pub(super) fn gap(&mut self, constraint: impl Into<Constraint>, error: Option<String>) -> Result<(), String> {
        let path = self.path.join(".");
        self.spend(path.len())?;
        self.schema.gaps.push(Gap { constraint: constraint.into(), path: text::excerpt(&path, 200).into(), error });
        Ok(())
    }

    /// Notes the keywords that the model has no place for, and shows them in the node's description.
    pub(super) fn note_unmodelled(&mut self, node: &mut Node, parts: &Parts, types: Types) -> Result<(), String> {
        for keyword in UNMODELLED {
            for value in parts.all(keyword) {
                node.hints.push((keyword, json::sorted(value)));
                let is_bound = keyword == "not" && keywords::is_zero(value) && types != Types::ALL;
                if !is_bound {
                    self.gap(Constraint::Keyword(keyword), None)?;
                }
            }
        }
        Ok(())
    }

    /// Notes where our reading of these parts is wrong, because of the document's draft or its `$id`s.
    pub(super) fn note_draft_gaps(&mut self, parts: &Parts) -> Result<(), String> {
        let draft = self.document.draft;
        for part in &parts.list {
            let has = |keyword: &str| part.keywords.contains_key(keyword);
            if part.is_unfollowed {
                self.gap("a `$ref` that depends on `$id` or an anchor", None)?;
            }
            if has("prefixItems")
                && part.keywords.get("items").is_some_and(|items| items.is_array() || draft < Draft::V2020)
            {
                self.gap("`prefixItems` beside an older draft's `items`", None)?;
            }
            // Enforcing a keyword that the draft ignores is safe, except where `oneOf` counts the matches.
            let has_ignored = || {
                INTRODUCED.iter().any(|(keyword, since)| draft < *since && has(keyword))
                    || (draft <= Draft::V7 && has("$ref") && (part.constrains() || has("allOf")))
            };
            if self.mode == ReadMode::Literal && has_ignored() {
                self.gap("`oneOf` with a keyword that the draft in `$schema` ignores", None)?;
            }
        }
        Ok(())
    }

    /// Notes the gaps that depend on the whole schema.
    pub(super) fn note_document_gaps(&mut self) -> Result<(), String> {
        if self.document.draft == Draft::V3 {
            self.gap("the draft in `$schema`", Some("it is older than draft 4".into()))?;
        }
        // Hitting the backtracking limit counts as no match, which under these keywords could let a value through.
        let counts_matches = self.has_key_patterns || self.schema.has_one_of || self.mode == ReadMode::WithoutOneOf;
        if self.backtracks && counts_matches && self.schema.origin == Origin::RunTime {
            self.gap("`oneOf` or `patternProperties` in a schema with a pattern that backtracks", None)?;
        }
        Ok(())
    }

    /// Notes a pattern of one part that would take keys away from the `additionalProperties` of another.
    pub(super) fn note_crossed_patterns(&mut self, parts: &Parts, sources: &[&str]) -> Result<(), String> {
        let is_crossed = |part: &Subschema| {
            let is_own = |source| part.keywords.get("patternProperties").is_some_and(|own| own.get(source).is_some());
            part.keywords.get("additionalProperties").is_some_and(|others| others != true)
                && !sources.iter().all(is_own)
        };
        if self.schema.origin == Origin::RunTime && parts.list.iter().any(is_crossed) {
            self.gap("`patternProperties` beside another schema's `additionalProperties`", None)?;
        }
        Ok(())
    }

    /// The schemas for what no keyword in `evaluating` covers. `keyword` is one of the two `unevaluated` ones.
    ///
    /// Merged parts cannot tell which of them saw a key or an item. Where that matters, anything is taken.
    pub(super) fn unevaluated(
        &mut self,
        parts: &Parts<'a>,
        keyword: &'static str,
        evaluating: [&str; 3],
    ) -> Result<Vec<&'a Value>, String> {
        let schemas: Vec<_> = parts.all(keyword).collect();
        let holder = parts.list.iter().position(|part| part.keywords.contains_key(keyword));
        // schemars writes the keyword for flattened fields, and means the merged reading.
        let Some(holder) = holder.filter(|_| self.schema.origin == Origin::RunTime) else { return Ok(schemas) };
        let is_plain = |(index, part): (usize, &Subschema)| {
            let has = |keyword: &&str| part.keywords.contains_key(*keyword);
            let is_conditional = part.is_unfollowed || ["anyOf", "oneOf"].iter().chain(&UNMODELLED).any(has);
            if parts.is_within(index, holder) { !is_conditional } else { !evaluating.iter().any(has) }
        };
        if schemas.len() == 1 && parts.list.iter().enumerate().all(is_plain) {
            return Ok(schemas);
        }
        self.gap(Constraint::Keyword(keyword), None)?;
        Ok(vec![&Value::Bool(true)])
    }

    /// Whether something that the model does not hold, such as a `then`, may ask for a key that is not `listed`.
    pub(super) fn may_have_unlisted(&self, parts: &Parts, listed: &BTreeSet<&str>) -> bool {
        let asks = |part: &Subschema| {
            let mut unmodelled = part.keywords.iter().filter(|(keyword, _)| UNMODELLED.contains(&keyword.as_str()));
            part.is_unfollowed || unmodelled.any(|(keyword, value)| names_unlisted(keyword, value, listed))
        };
        self.schema.origin == Origin::RunTime && parts.list.iter().any(asks)
    }
}

/// Whether a keyword of an object's schema may name a key that is not `listed`.
fn names_unlisted(keyword: &str, value: &Value, listed: &BTreeSet<&str>) -> bool {
    let is_unlisted = |name: &str| !listed.contains(name);
    let inside = |schema: &Value| match schema {
        Value::Array(names) => names.iter().filter_map(Value::as_str).any(is_unlisted),
        Value::Object(keywords) => keywords.iter().any(|(keyword, value)| names_unlisted(keyword, value, listed)),
        _ => false,
    };
    match (keyword, value) {
        ("$ref" | "$dynamicRef" | "$recursiveRef" | "patternProperties", _) => true,
        ("additionalProperties" | "unevaluatedProperties", others) => others != false,
        ("properties", Value::Object(named)) => named.keys().any(|name| is_unlisted(name)),
        ("dependencies" | "dependentRequired" | "dependentSchemas", Value::Object(named)) => {
            named.iter().any(|(name, dependent)| is_unlisted(name) || inside(dependent))
        }
        ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter().any(inside),
        ("required" | "if" | "then" | "else", _) => inside(value),
        _ => false,
    }
}
