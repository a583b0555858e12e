//! Compiling schemas and patterns with the `jsonschema` crate.

mod fan_out;

use jsonschema::{Draft, PatternOptions, ValidationOptions, Validator};
use serde_json::{Value, json};

use super::enforce::{Constraint, Gap};
use crate::text;

/// The steps that one match may go back. A text that needs more is refused.
const MAX_BACKTRACKING: usize = 100_000;

/// A whole schema, compiled.
#[derive(Debug)]
pub(crate) struct Compiled {
    pub validator: Validator,
    /// By how much each level of a value may multiply the work of listing its faults.
    pub fan_out: usize,
    /// The constraints that it is there for, in words.
    pub constraints: String,
}

/// Nothing is fetched, whatever features another crate gives `jsonschema`, and hints stay hints.
fn options() -> ValidationOptions<'static> {
    jsonschema::options()
        .offline()
        .should_validate_formats(false)
        .without_content_media_type_support("application/json")
        .without_content_encoding_support("base64")
        .with_pattern_options(PatternOptions::fancy_regex().backtrack_limit(MAX_BACKTRACKING))
}

/// Compiles a schema so that it enforces what the model has these gaps for.
pub(super) fn for_document(document: &Value, gaps: &[Gap]) -> Result<Compiled, String> {
    let fan_out = fan_out::measure(document)?;
    let mut document = document.clone();
    spell_out_nullable(&mut document);
    let validator = options().build(&document).map_err(|error| {
        let reason = match error.instance_path().as_str() {
            "" => error.to_string(),
            place => format!("at `#{place}`, {error}"),
        };
        text::excerpt(&reason, 400).into_owned()
    })?;
    let is_enforced = |keyword| match keyword {
        "dependencies" => true,
        "$recursiveRef" => validator.draft() == Draft::Draft201909,
        _ => validator.draft().is_known_keyword(keyword),
    };
    for gap in gaps {
        if let Constraint::Keyword(keyword) = gap.constraint
            && !is_enforced(keyword)
        {
            return Err(format!("`$schema` must name a draft that has `{keyword}`"));
        }
    }
    let constraints: Vec<_> = gaps.iter().take(10).map(Gap::to_string).collect();
    Ok(Compiled { validator, fan_out, constraints: constraints.join(", ") })
}

/// A validator for one pattern, and whether it backtracks.
pub(super) fn for_pattern(source: &str) -> Option<(Validator, bool)> {
    let schema = json!({ "pattern": source });
    match options().with_pattern_options(PatternOptions::regex()).build(&schema) {
        Ok(validator) => Some((validator, false)),
        Err(_) => options().build(&schema).ok().map(|validator| (validator, true)),
    }
}

/// Writes OpenAPI's `nullable`, which the crate does not know, as a choice between null and the rest of the schema.
fn spell_out_nullable(schema: &mut Value) {
    /// The keywords that can refuse null.
    const REFUSING: [&str; 11] =
        ["$ref", "allOf", "anyOf", "const", "else", "enum", "if", "not", "oneOf", "then", "type"];
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(spell_out_nullable),
        Value::Object(keywords) => {
            for (keyword, value) in keywords.iter_mut() {
                match (keyword.as_str(), value) {
                    ("const" | "enum", _) => {}
                    ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                        named.values_mut().for_each(spell_out_nullable);
                    }
                    (_, value) => spell_out_nullable(value),
                }
            }
            if keywords.get("nullable").is_some_and(|flag| flag == true) {
                let rest: Value = REFUSING.iter().filter_map(|key| keywords.remove_entry(*key)).collect();
                keywords.insert("anyOf".into(), json!([rest, { "type": "null" }]));
            }
        }
        _ => {}
    }
}
