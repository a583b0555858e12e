//! Tool lists: which tools are strict, and what each provider is sent.

mod budget;
mod dialect;
mod fields;
mod output;

use std::fmt;
use std::sync::Arc;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::json::{self, Object};
use crate::schema::{self, Schema, Written};
use crate::{Error, ToolError};

pub use budget::StrictBudget;
pub use dialect::Dialect;
pub(crate) use dialect::portable_name;
pub(crate) use fields::check_fields;
pub(crate) use output::output_schema;

/// A tool list in one dialect. It serializes, with `serde_json`, as the request's `tools` value.
#[derive(Clone, Debug)]
pub struct Definitions(Arc<List>);

#[derive(Debug)]
struct List {
    json: Box<RawValue>,
    notes: Vec<Note>,
    has_server_tools: bool,
}

/// Something about a list that its programmer should know.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// The provider will not hold the model to this tool's schema. Its arguments are still checked.
    NotStrict {
        /// The tool's name.
        tool: String,
        /// Why.
        reason: String,
    },
    /// Part of a tool's declaration is not sent, or is left to the MCP server that the tool came from to enforce.
    Ignored {
        /// The tool's name.
        tool: String,
        /// Which part, and what became of it.
        reason: String,
    },
    /// A tool could not be added when its toolset was collected from an iterator, and is not in the list.
    Skipped(ToolError),
    /// The provider will refuse the list, so a run with it fails before it sends anything.
    Refused {
        /// Why.
        reason: String,
    },
}

/// What a list needs to know of a tool.
pub(crate) struct ToolEntry<'a> {
    pub name: &'a str,
    pub description: &'a str,
    pub schema: &'a Schema,
    pub strict: Option<bool>,
    pub read_only: bool,
    pub idempotent: bool,
    /// The provider's own fields.
    pub fields: Object<'static>,
}

impl Definitions {
    /// The list as compact JSON.
    pub fn as_json(&self) -> &str {
        self.0.json.get()
    }

    /// Whether there is no tool. Leave `tools` out of the request then.
    pub fn is_empty(&self) -> bool {
        self.as_json() == "[]"
    }

    /// Each tool that is not strict, each constraint that is not enforced, and each limit that the list breaks.
    pub fn notes(&self) -> &[Note] {
        &self.0.notes
    }

    /// The list, if there is no note on it.
    ///
    /// # Errors
    ///
    /// [`ToolError::NotStrict`], with every note.
    pub fn require_strict(&self) -> Result<Self, Error> {
        if self.notes().is_empty() { Ok(self.clone()) } else { Err(ToolError::NotStrict(self.notes().into()).into()) }
    }

    pub(crate) fn has_server_tools(&self) -> bool {
        self.0.has_server_tools
    }

    pub(crate) fn new(
        dialect: Dialect,
        tools: &[ToolEntry],
        server_tools: &[&str],
        budget: StrictBudget,
        mut notes: Vec<Note>,
    ) -> Self {
        let row = dialect.row();
        let servers = server_tools.iter().map(|json| json::object(json));
        let taken = servers.clone().filter(|tool| tool.get("strict") == Some("true")).count();
        let mut left = StrictBudget { tools: budget.tools.saturating_sub(taken), ..budget };

        // The budget goes first to tools declared `strict`, then to writes, then to the rest.
        let mut claims: Vec<_> = tools.iter().enumerate().collect();
        claims.sort_by_key(|(_, tool)| (tool.strict != Some(true), tool.read_only));
        let mut claim = |tool| {
            let written = strict_entry(dialect, tool)?;
            if row.budgeted {
                budget.spend(&mut left, &written.cost)?;
            }
            Ok(written.json)
        };
        let mut decided: Vec<_> = claims.into_iter().map(|(index, tool)| (index, tool, claim(tool))).collect();
        decided.sort_by_key(|(index, ..)| *index);

        let entries: Vec<_> =
            decided.into_iter().map(|(_, tool, strict)| entry(dialect, tool, strict, &mut notes)).collect();

        let count = tools.len() + server_tools.len();
        if count > row.max_tools {
            notes.push(Note::Refused { reason: format!("it has {count} tools, and the limit is {}", row.max_tools) });
        }
        let fields: Vec<_> = tools.iter().map(|tool| tool.fields.clone()).chain(servers).collect();
        if let Some(reason) = fields::list_conflict(dialect, &fields) {
            notes.push(Note::Refused { reason: reason.into() });
        }
        let json = RawValue::from_string(dialect.list(entries, server_tools)).unwrap_or_default();
        Self(Arc::new(List { json, notes, has_server_tools: !server_tools.is_empty() }))
    }
}

/// A schema under a dialect's strict rules, or why it cannot be.
pub(crate) fn strict_schema(dialect: Dialect, schema: &Schema) -> Result<Written, String> {
    let row = dialect.row();
    let written = schema::write(schema, row.strict.ok_or("the dialect has no strict mode")?)?;
    if let Some(limit) = (row.too_large)(&written.cost) { Err(format!("its schema has {limit}")) } else { Ok(written) }
}

pub(crate) fn plain_schema(dialect: Dialect, schema: &Schema) -> String {
    // Only strict rules refuse a schema.
    schema::write(schema, dialect.row().plain).map(|written| written.json).unwrap_or_default()
}

fn strict_entry(dialect: Dialect, tool: &ToolEntry) -> Result<Written, String> {
    if tool.strict == Some(false) {
        return Err("it is declared with `strict = false`".into());
    }
    if fields::is_called_from_code(&tool.fields) {
        return Err("code execution may call it".into());
    }
    let written = strict_schema(dialect, tool.schema)?;
    // Examples that fit neither schema are left out, so they need not cost strictness.
    let fit = |schema: &str| fields::examples_fit(&tool.fields, schema);
    if !fit(&written.json) && fit(&plain_schema(dialect, tool.schema)) {
        return Err("its `input_examples` do not fit its strict schema".into());
    }
    Ok(written)
}

fn entry(dialect: Dialect, tool: &ToolEntry, strict: Result<String, String>, notes: &mut Vec<Note>) -> String {
    let mut fields = tool.fields.clone();
    let mut ignored: Vec<_> = tool.schema.gaps.iter().map(|gap| format!("{gap} is not enforced")).collect();
    let is_strict = strict.is_ok();
    let schema = strict.unwrap_or_else(|reason| {
        if dialect.row().strict.is_some() {
            notes.push(Note::NotStrict { tool: tool.name.into(), reason });
        }
        plain_schema(dialect, tool.schema)
    });
    if !fields::examples_fit(&fields, &schema) {
        fields.remove("input_examples");
        ignored.push("`input_examples` is left out, as an example does not fit the schema".into());
    }
    notes.extend(ignored.into_iter().map(|reason| Note::Ignored { tool: tool.name.into(), reason }));

    let mut head = Object::new().with_string("name", &dialect.name(tool.name));
    if !tool.description.trim().is_empty() {
        head.push("description", json::quote(tool.description));
    }
    dialect.wrap(dialect.entry(head, schema, is_strict, tool).with_all(&fields))
}

impl Serialize for Definitions {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.json.serialize(serializer)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&crate::text::printable(&match self {
            Self::NotStrict { tool, reason } => format!("`{tool}` is not strict: {reason}"),
            Self::Ignored { tool, reason } => format!("in `{tool}`, {reason}"),
            Self::Skipped(error) => format!("a tool is left out: {error}"),
            Self::Refused { reason } => format!("the provider will refuse this tool list: {reason}"),
        }))
    }
}
