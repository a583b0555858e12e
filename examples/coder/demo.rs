//! The demonstration: a folder with a bug in it, and a scripted model that fixes it with the real tools.

use serde_json::{Value, json};
use tempfile::TempDir;
use tool_core::Api;
use tool_core::testing::{Reply, ScriptedModel};

pub const TASK: &str = "Make test.sh pass.";
const SUB_TASK: &str = "Find where `add` is defined.";

pub fn folder() -> std::io::Result<TempDir> {
    let folder = TempDir::with_prefix("coder-")?;
    std::fs::write(folder.path().join("math.sh"), "add() { echo $(($1 - $2)); }\n")?;
    let test = ". ./math.sh\necho \"2 + 3 = $(add 2 3)\"\n[ \"$(add 2 3)\" = 5 ]\n";
    std::fs::write(folder.path().join("test.sh"), test)?;
    Ok(folder)
}

pub fn model() -> ScriptedModel {
    ScriptedModel::new(Api::Anthropic).otherwise(reply)
}

/// Goes by the number of replies so far, which also holds in a run that is resumed.
fn reply(request: &Value) -> Reply {
    let messages = request["messages"].as_array().map_or(&[][..], Vec::as_slice);
    let turn = messages.iter().filter(|message| message["role"] == "assistant").count();
    let mut blocks = messages.iter().filter_map(|message| message["content"].as_array()).flatten();
    let result = blocks.rfind(|block| block["type"] == "tool_result").unwrap_or(&Value::Null);
    let say = |text: &str| Reply::new().text(text);
    match (request["messages"][0]["content"][0]["text"] == SUB_TASK, turn) {
        (true, 0) => Reply::new().call("search", json!({ "pattern": r"add\(\)" })),
        (true, _) => say(&format!("It is at {}", result["content"].as_str().unwrap_or_default())),
        (_, 0) => say("I will read the test first.").call("read_file", json!({ "path": "test.sh" })),
        (_, 1) => say("It calls `add`.").call("delegate", json!({ "task": SUB_TASK })),
        (_, 2) => {
            say("That subtracts.").call("edit_file", json!({ "path": "math.sh", "old": "$1 - $2", "new": "$1 + $2" }))
        }
        (_, 3) => say("Now the test.").call("run", json!({ "command": "sh test.sh" })),
        (_, 4) if result["is_error"] == true => say("I could not get the test to pass."),
        (_, 4) => say("The test passes now."),
        _ => say("My script ends here. Use --api for a real model."),
    }
}
