//! Reading real schemas, and listing them for the first time.

use anyhow::Result;
use serde_json::Value;
use tool_core::{Dialect, Tool, Toolset};

use super::compare;
use crate::timing::Case;
use crate::{report, system};

#[derive(serde::Deserialize)]
struct Entry {
    name: String,
    description: String,
    schema: Value,
}

pub fn rows() -> Result<()> {
    let file = system::root().join("../../shared/schemas/github-mcp.jsonl");
    if !file.exists() {
        report::row("GitHub's tools", ["skipped: there is no ../../shared/schemas".into()]);
        return Ok(());
    }
    let entries: &Vec<Entry> =
        &std::fs::read_to_string(file)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let sizes = [entries.len(), 1_000];
    compare("A toolset of GitHub's schemas", sizes, "tools", |count| {
        Case::new(async move || toolset(entries, count), |tools| assert_eq!(tools.iter().len(), count))
    });
    for dialect in [Dialect::Anthropic, Dialect::OpenAiResponses, Dialect::Gemini, Dialect::Mcp] {
        compare(&format!("First `definitions`, {dialect:?}"), sizes, "tools", |count| {
            let list = toolset(entries, count).definitions(dialect);
            assert!(list.as_json().matches(r#""name":""#).count() >= count);
            Case::prepared(move || toolset(entries, count), move |tools| tools.definitions(dialect))
        });
    }
    Ok(())
}

/// The entries over and over, under new names.
fn toolset(entries: &[Entry], count: usize) -> Toolset {
    entries.iter().cycle().take(count).enumerate().fold(Toolset::new(), |tools, (index, entry)| {
        let name = format!("{}_{}", entry.name, index / entries.len());
        let echo = |arguments| async { Ok::<Value, String>(arguments) };
        tools.with(Tool::from_schema(name, &entry.description, entry.schema.clone(), echo).unwrap()).unwrap()
    })
}
