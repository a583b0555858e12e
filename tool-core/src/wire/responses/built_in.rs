//! Calls to OpenAI's built-in tools that need an output in the history. Each tool has its own form of output.

use crate::Outcome;
use crate::json::{self, Object, typed};
use crate::wire::{BlockKind, ToolResult};

/// The `type` of each call, and that of its output.
const TYPES: [(&str, &str); 8] = [
    ("shell_call", "shell_call_output"),
    ("local_shell_call", "local_shell_call_output"),
    ("apply_patch_call", "apply_patch_call_output"),
    ("computer_call", "computer_call_output"),
    ("tool_search_call", "tool_search_output"),
    ("mcp_approval_request", "mcp_approval_response"),
    ("video_metadata_call", "video_metadata_call_output"),
    ("video_read_call", "video_read_call_output"),
];

/// A PNG of one black pixel. The output of a computer call has to be a screenshot.
const BLANK_SCREEN: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC";

/// Whether an item is such a call or such an output.
pub(super) fn kind(item: &Object) -> Option<BlockKind> {
    let name = item.word("type");
    // A search that the server ran has no id to pair it by.
    if name.starts_with("tool_search") && (item.is("execution", "server") || !item.has("call_id")) {
        return None;
    }
    let (call, _) = TYPES.iter().find(|(call, output)| name == *call || name == *output)?;
    Some(if name == *call { BlockKind::BuiltInCall } else { BlockKind::BuiltInResult })
}

/// The field with the id that ties an item to a call.
pub(super) fn id_key(item: &Object) -> &'static str {
    match &*item.word("type") {
        "mcp_approval_request" => "id",
        "mcp_approval_response" | "mcp_call" => "approval_request_id",
        "local_shell_call_output" if !item.has("call_id") => "id",
        _ => "call_id",
    }
}

/// Whether an output is of the type that a call takes.
pub(super) fn answers(call: &Object, output: &Object) -> bool {
    let types = (&*call.word("type"), &*output.word("type"));
    // Codex answers a local shell call as it does a function call.
    TYPES.contains(&types) || types == ("local_shell_call", "function_call_output")
}

/// Whether an output can be made up for a call. A safety check is for a person to acknowledge.
pub(super) fn can_answer(call: &Object) -> bool {
    call.items("pending_safety_checks").is_empty() && !call.word("type").starts_with("video_")
}

/// The output for such a call, and whether it has a place for the outcome's text. `None` for any other call.
pub(super) fn output(call: &Object, outcome: &Outcome) -> Option<(String, bool)> {
    let (name, output_type) = TYPES.iter().find(|(name, _)| call.is("type", name))?;
    let (id, text, failed) = (call.word(id_key(call)), outcome.text(), outcome.is_error());
    let output = typed(output_type).with_string("call_id", &id);
    let mut output = match *name {
        "shell_call" => {
            let (stdout, stderr) = if failed { ("", text) } else { (text, "") };
            let exit = typed("exit").with("exit_code", u8::from(failed).to_string()).finish();
            let run = Object::new().with_string("stdout", stdout).with_string("stderr", stderr).with("outcome", exit);
            output.with("output", json::array(&[run.finish()]))
        }
        "local_shell_call" => output.with_string("id", &id).with_string("output", text),
        "apply_patch_call" => {
            output.with_string("status", if failed { "failed" } else { "completed" }).with_string("output", text)
        }
        "computer_call" => {
            output.with("output", typed("computer_screenshot").with_string("image_url", BLANK_SCREEN).finish())
        }
        "tool_search_call" => {
            output.with_string("execution", "client").with_string("status", "completed").with("tools", "[]")
        }
        "mcp_approval_request" => {
            let response = typed(output_type).with_string("approval_request_id", &id);
            response.with("approve", "false").with_string("reason", text)
        }
        _ => return None,
    };
    if let Some(caller) = call.get("caller") {
        output.push("caller", caller.to_owned());
    }
    Some((output.finish(), !matches!(*name, "computer_call" | "tool_search_call")))
}

/// What an output says, if that is not in an `output` of text and files.
pub(super) fn read_result(output: &Object) -> Option<ToolResult> {
    let said = |text: String, files| Some(ToolResult { text, files, is_error: output.is("status", "failed") });
    match &*output.word("type") {
        "computer_call_output" => {
            let image = output.object("output").with_string("type", "input_image").with_string("detail", "auto");
            let has_image = image.has("image_url") || image.has("file_id");
            said(String::new(), has_image.then(|| image.finish()).into_iter().collect())
        }
        "apply_patch_call_output" => said(output.word("output").into(), Vec::new()),
        "tool_search_output" | "mcp_approval_response" => said(output.finish(), Vec::new()),
        _ => None,
    }
}
