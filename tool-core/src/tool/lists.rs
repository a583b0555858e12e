//! A toolset's list in each dialect, worked out once.

use std::sync::OnceLock;

use super::Toolset;
use crate::Error;
use crate::definitions::{Definitions, Dialect, ToolEntry};

/// The lists that have been made, by dialect and then by whether any tool may be strict.
pub(super) type ListCache = [[OnceLock<Definitions>; 2]; Dialect::COUNT];

impl Toolset {
    /// The tool list in a dialect. It is worked out once, and is the same bytes in every process.
    pub fn definitions(&self, dialect: Dialect) -> Definitions {
        self.list(dialect, true)
    }

    /// The list with no tool strict, for a provider that could not compile the strict one.
    pub(crate) fn relaxed_definitions(&self, dialect: Dialect) -> Definitions {
        self.list(dialect, false)
    }

    /// The name under which a dialect's list has this tool or server tool.
    pub(crate) fn listed_name(&self, name: &str, dialect: Dialect) -> Result<String, Error> {
        if self.has_server_tool(name, Some(dialect)) {
            return Ok(name.into());
        }
        Ok(dialect.name(&self.find(name)?.name).into())
    }

    /// The entries of its server tools for a dialect.
    pub(crate) fn server_tools(&self, dialect: Dialect) -> impl Iterator<Item = &str> {
        self.0.server_tools.iter().filter(move |(theirs, _)| *theirs == dialect).map(|(_, entry)| &**entry)
    }

    #[cfg(feature = "steps")]
    pub(crate) fn with_only_server_tools(mut self, dialect: Dialect, entries: &[String]) -> Self {
        self.edit().server_tools = entries.iter().map(|entry| (dialect, entry.clone())).collect();
        self
    }

    fn list(&self, dialect: Dialect, allows_strict: bool) -> Definitions {
        let make = || {
            let entries = self.iter().map(|tool| ToolEntry {
                name: &tool.name,
                description: &tool.description,
                schema: &tool.schema,
                strict: if allows_strict { tool.strict } else { Some(false) },
                read_only: tool.read_only,
                idempotent: tool.idempotent,
                fields: tool.fields.get(&dialect).cloned().unwrap_or_default(),
            });
            let servers: Vec<_> = self.server_tools(dialect).collect();
            Definitions::new(dialect, &entries.collect::<Vec<_>>(), &servers, self.0.budget, self.0.skipped.clone())
        };
        self.0.lists[dialect as usize][usize::from(allows_strict)].get_or_init(make).clone()
    }
}
