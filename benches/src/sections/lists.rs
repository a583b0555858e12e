//! The list of 50 tools as JSON: its time and its size.

use std::collections::BTreeSet;
use std::hint::black_box;

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;
use tool_core::Dialect;

use crate::contestants::{anthropic, llm_tool, ours, rig, rmcp};
use crate::report::{self, Target};
use crate::timing::{Case, race};

pub fn run() -> Result<()> {
    report::heading(
        "Tool lists",
        "The same 50 tools as a new `String` of JSON, after the first time. Ours calls `definitions` each time, and \
         each peer's list is made once and kept. All then go through `serde_json::to_string`. The floor copies a \
         finished string. rig's and llm-tool's lists are in their own shapes, which no provider takes as they are.",
    );
    let tools = ours::all_tools();
    let finished = json(&tools.definitions(Dialect::Anthropic));
    let (rmcp, rig, llm_tool, anthropic) = (rmcp::list(), rig::list(), llm_tool::list(), anthropic::list());
    let writers: [&dyn Fn() -> String; 7] = [
        &|| json(&tools.definitions(Dialect::Anthropic)),
        &|| json(&tools.definitions(Dialect::Mcp)),
        &|| json(&rmcp),
        &|| json(&rig),
        &|| json(&llm_tool),
        &|| json(&anthropic),
        &|| black_box(&finished).clone(),
    ];
    let check = |list: String| assert_eq!(parameters(&list), parameters(&finished));
    let times = race(writers.map(|write| Case::new(async move || write(), check)));
    report::columns(&["ours, Anthropic", "ours, MCP", "rmcp", "rig", "llm-tool", "anthropic", "floor"]);
    report::row("Time", times.map(report::time));
    report::row("Bytes", writers.map(|write| write().len().to_string()));
    let [ours, _, peers @ .., _] = times;
    report::targets([Target("List: ours / fastest peer".into(), ours / report::least(&peers), 0.1)]);
    Ok(())
}

fn json(list: &impl Serialize) -> String {
    serde_json::to_string(black_box(list)).unwrap()
}

/// Each `tool.parameter` in a list of any contestant's shape.
fn parameters(list: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for tool in serde_json::from_str::<Vec<Value>>(list).unwrap() {
        let properties = tool.as_object().unwrap().values().find_map(|field| field["properties"].as_object());
        found.extend(properties.unwrap().keys().map(|parameter| format!("{}.{parameter}", tool["name"])));
    }
    found
}
