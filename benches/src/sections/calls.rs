//! One call in a table of 50 tools.

use anyhow::Result;
use tool_core::testing::Reply;
use tool_core::{Api, Runner};

use crate::contestants::{Call, anthropic, floor, llm_tool, ours, rig, rmcp};
use crate::replay::{Replay, record};
use crate::report::{self, Target};
use crate::timing::{Case, block_on, race};
use crate::workload::order;

pub fn run() -> Result<()> {
    report::heading(
        "Calls",
        "From a name and JSON text to the result, among 50 async tools. rmcp: a stored `ToolRouter`. rig: \
         `ToolSet::execute`. llm-tool: `dispatch_str`. anthropic has no table: a `match`, then `parse_input`. Floor: a \
         `match`, then `from_str`. Validated: `Value`, a compiled `jsonschema`, then `from_value`. Only ours and \
         the last check the schema. Our sync tool goes to the blocking pool and back.",
    );
    report::columns(&["ours", "ours, sync", "rmcp", "rig", "llm-tool", "anthropic", "floor", "validated"]);
    let [ours, _, rmcp, rig, llm_tool, ..] = measure("Two scalars", "add", r#"{"a":1234,"b":5678}"#);
    let fastest = report::least(&[rmcp, rig, llm_tool]);
    let mut targets = vec![Target("Two scalars: ours / fastest peer's table".into(), ours / fastest, 0.5)];
    for kilobytes in [1, 100] {
        let label = format!("{kilobytes} KB nested");
        let [ours, .., floor, validated] = measure(&label, "place", &order(kilobytes * 1024, "3"));
        targets.push(Target(format!("{label}: ours / floor"), ours / floor, 1.8));
        targets.push(Target(format!("{label}: ours / validated"), ours / validated, 0.5));
    }
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini, Api::Bedrock] {
        targets.push(Target(format!("A run with one 100 KB call / that call alone, {api}"), run_over_call(api), 2.5));
    }
    report::targets(targets);
    Ok(())
}

fn measure(label: &str, name: &str, arguments: &str) -> [f64; 8] {
    let call = Call { name, arguments, expected: &block_on(floor::text(name, arguments)) };
    let times = race([
        ours::call(ours::all_tools(), call),
        ours::call(ours::sync_tools(), call),
        rmcp::call(call),
        rig::call(call),
        llm_tool::call(call),
        anthropic::call(call),
        floor::call(call),
        floor::validated_call(call),
    ]);
    report::row(&format!("{label} ({} B)", arguments.len()), times.map(report::time));
    times
}

/// A whole run of two requests, the second of which holds the call, over `Toolset::call` on the same arguments.
fn run_over_call(api: Api) -> f64 {
    let arguments = order(100 * 1024, "3");
    let call = Call { name: "place", arguments: &arguments, expected: &block_on(floor::text("place", &arguments)) };
    let replies = record(api, [Reply::new().call(call.name, arguments.as_str().into())]);
    let runner = Runner::new(Replay::new(api, replies), ours::all_tools());
    let run = Case::new(
        async || ours::converse(&runner).await.unwrap().1,
        |conversation| assert!(conversation.to_json().contains(&format!("\"{}\"", call.expected))),
    );
    let [run, alone] = race([run, ours::call(ours::all_tools(), call)]);
    run / alone
}
