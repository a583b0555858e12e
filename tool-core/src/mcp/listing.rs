//! The tools that a server lists, and the results that their output schemas promise.

use std::collections::HashMap;
use std::sync::Arc;

use rmcp::model::{self, CallToolResult, ContentBlock, JsonObject, ProtocolVersion};

use super::{content, rounding, verbatim};
use crate::schema::{self, Origin};
use crate::{Dialect, Outcome, Tool, Toolset, arguments, json};

const UNSTRUCTURED: &str = "The tool ran, but its result cannot be sent in the form that its output schema promises.";

pub(super) struct Listing {
    entries: Vec<model::Tool>,
    /// Each entry's index, by the tool's own name.
    index: HashMap<String, usize>,
}

impl Listing {
    pub fn new(tools: &Toolset) -> Self {
        let (mut entries, mut index) = (Vec::new(), HashMap::new());
        for (tool, entry) in tools.iter().zip(json::items(tools.definitions(Dialect::Mcp).as_json())) {
            match serde_json::from_str::<model::Tool>(entry) {
                Ok(mut entry) => {
                    entry.output_schema = entry.output_schema.or_else(|| declared_output(tool));
                    index.insert(tool.name().to_owned(), entries.len());
                    entries.push(entry);
                }
                Err(error) => {
                    tracing::error!(tool = tool.name(), %error, "a tool is not valid in MCP, and is not listed")
                }
            }
        }
        Self { entries, index }
    }

    pub fn get(&self, tool: &Tool) -> Option<&model::Tool> {
        self.entries.get(*self.index.get(tool.name())?)
    }

    pub fn list(&self, revision: &ProtocolVersion) -> Vec<model::Tool> {
        let mut entries = self.entries.clone();
        for entry in &mut entries {
            entry.output_schema = promised(entry, revision).cloned();
        }
        entries
    }

    pub fn result(
        &self,
        tool: &Tool,
        outcome: &Outcome,
        revision: &ProtocolVersion,
        is_verbatim: bool,
    ) -> CallToolResult {
        let mut blocks = content::to_blocks(outcome.content());
        if outcome.is_error() {
            return CallToolResult::error(blocks);
        }
        let schema = self.get(tool).and_then(|entry| promised(entry, revision));
        let text = outcome.text();
        let is_structured = match schema {
            // A hook that redacts a result hands back plain text, which may still be what the schema says.
            Some(schema) if !outcome.is_json || may_hold_non_finite(text) => fits(schema, text),
            _ => outcome.is_json,
        };
        let value = || if is_verbatim { Some(verbatim::carrier(text).into()) } else { rounding::exact_value(text) };
        let value = is_structured.then(value).flatten();
        if schema.is_some() && value.is_none() {
            // Clients throw away a success that lacks the promised structure, but pass an error's text on.
            blocks.insert(0, ContentBlock::text(UNSTRUCTURED));
            return CallToolResult::error(blocks);
        }
        let mut result = CallToolResult::success(blocks);
        result.structured_content = value.filter(|_| allows(revision, text.trim_start().starts_with('{')));
        result
    }
}

fn declared_output(tool: &Tool) -> Option<Arc<JsonObject>> {
    Some(Arc::new(std::mem::take(tool.output?()?.ensure_object())))
}

fn promised<'a>(entry: &'a model::Tool, revision: &ProtocolVersion) -> Option<&'a Arc<JsonObject>> {
    entry.output_schema.as_ref().filter(|schema| allows(revision, schema.get("type").is_some_and(|t| t == "object")))
}

/// Whether a revision has structured results of this kind.
fn allows(revision: &ProtocolVersion, is_object: bool) -> bool {
    let since = if is_object { ProtocolVersion::V_2025_06_18 } else { ProtocolVersion::V_2026_07_28 };
    revision.as_str() >= since.as_str()
}

/// NaN and the infinities are written as strings, where the schema of a float promises a number.
fn may_hold_non_finite(json: &str) -> bool {
    json.contains("NaN\"") || json.contains("Infinity\"")
}

fn fits(schema: &JsonObject, text: &str) -> bool {
    schema::read(&schema.clone().into(), Origin::RunTime).is_ok_and(|schema| arguments::is_valid(&schema, text, 127))
        && json::validate(text).is_ok()
}
