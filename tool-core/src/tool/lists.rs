//! A toolset's list in each dialect, worked out once.

use std::sync::OnceLock;

use super::Toolset;
use crate::definitions::{Definitions, Dialect};
use crate::{Error, json};

#[derive(Default)]
pub(super) struct Lists {
    declared: OnceLock<Definitions>,
    /// With no tool strict, for a provider that could not compile `declared`.
    relaxed: OnceLock<Definitions>,
}

impl Toolset {
    /// The tool list in a dialect. It is worked out once, and is the same bytes in every process.
    pub fn definitions(&self, dialect: Dialect) -> Definitions {
        self.0.lists[dialect as usize].declared.get_or_init(|| self.list(dialect, true)).clone()
    }

    /// The list with no tool strict.
    pub(crate) fn relaxed_definitions(&self, dialect: Dialect) -> Definitions {
        self.0.lists[dialect as usize].relaxed.get_or_init(|| self.list(dialect, false)).clone()
    }

    /// The name under which a dialect's list has this tool or server tool.
    pub(crate) fn listed_name(&self, name: &str, dialect: Dialect) -> Result<String, Error> {
        Ok(if self.has_server_tool(name, Some(dialect)) {
            name.into()
        } else {
            dialect.name(&self.find(name)?.name).into()
        })
    }

    fn list(&self, dialect: Dialect, strict: bool) -> Definitions {
        let none = json::Object::new();
        let mut entries: Vec<_> = self.iter().map(|tool| tool.entry(dialect, &none)).collect();
        entries.iter_mut().filter(|_| !strict).for_each(|entry| entry.strict = Some(false));
        let servers = self.0.server_tools.iter().filter(|(theirs, _)| *theirs == dialect);
        Definitions::new(dialect, &entries, &servers.map(|(_, entry)| &**entry).collect::<Vec<_>>(), self.0.budget)
    }
}
