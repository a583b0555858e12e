//! The documented rules for a provider's own fields on a tool.

use super::Dialect;
use crate::json::{self, Object};
use crate::schema::{self, Origin};

/// The fields that come from the tool's declaration.
const OURS: [&str; 7] =
    ["name", "description", "strict", "input_schema", "inputSchema", "parameters", "parametersJsonSchema"];

/// Says why a tool cannot have these fields, if it cannot.
pub(crate) fn check_fields(dialect: Dialect, fields: &Object) -> Result<(), String> {
    if let Some((key, _)) = fields.members().find(|(key, _)| OURS.contains(key)) {
        return Err(format!("`{key}` comes from the tool's declaration and cannot be set as a field"));
    }
    if dialect == Dialect::Anthropic && is_deferred(fields) && is_cached(fields) {
        return Err("Anthropic refuses `cache_control` on a tool with `defer_loading`".into());
    }
    Ok(())
}

/// Why the provider would refuse a list of these tools, if it would.
pub(super) fn list_conflict(dialect: Dialect, tools: &[Object]) -> Option<&'static str> {
    let lifetimes: Vec<_> =
        tools.iter().filter(|tool| is_cached(tool)).map(|tool| tool.object("cache_control").is("ttl", "1h")).collect();
    match dialect {
        Dialect::Anthropic if !tools.is_empty() && tools.iter().all(is_deferred) => {
            Some("every tool has `defer_loading`; add a tool search tool, or load one at once")
        }
        Dialect::Anthropic if lifetimes.len() > 4 => Some("more than 4 tools have `cache_control`"),
        Dialect::Anthropic if !lifetimes.is_sorted_by(|a, b| a >= b) => {
            Some("a `cache_control` of one hour follows one of five minutes")
        }
        _ => None,
    }
}

/// Anthropic lets code call only tools that are not strict.
pub(super) fn is_called_from_code(fields: &Object) -> bool {
    fields.items("allowed_callers").iter().any(|caller| caller.starts_with("\"code_execution"))
}

/// Whether each of `input_examples` is valid under the schema as it was written.
pub(super) fn examples_fit(fields: &Object, written: &str) -> bool {
    let Some(examples) = fields.get("input_examples") else { return true };
    let schema = serde_json::from_str(written).ok().and_then(|document| schema::read(&document, Origin::RunTime).ok());
    let fits = |example: &&str| schema.as_ref().is_some_and(|schema| crate::arguments::is_valid(schema, example, 64));
    examples.starts_with('[') && json::items(examples).iter().all(fits)
}

fn is_deferred(fields: &Object) -> bool {
    fields.get("defer_loading") == Some("true")
}

fn is_cached(fields: &Object) -> bool {
    fields.get("cache_control").is_some()
}
