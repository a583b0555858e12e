//! Codex's transcripts. Each line is `{timestamp, type, payload}`, and they are replayed in order.

use super::{Line, LocatedMessage};
use crate::Api;
use crate::json::{self, Object};

/// How the user messages begin that Codex writes itself.
const CONTEXT: [&str; 7] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_instructions>",
    "<user_shell_command>",
];

pub(super) fn is_record(fields: &Object) -> bool {
    let types = ["session_meta", "response_item", "event_msg", "turn_context", "compacted"];
    fields.has("payload") && types.contains(&&*fields.word("type"))
}

/// The items of the next request, or the first line that cannot be read.
pub(super) fn read(records: &[Line]) -> Result<Vec<LocatedMessage>, usize> {
    let mut replay = Replay::default();
    for &Line { line, ref fields } in records {
        let payload = fields.object("payload");
        match &*fields.word("type") {
            "response_item" => replay.push(fields.get("payload").ok_or(line)?, line),
            "compacted" if payload.has("replacement_history") => {
                replay = Replay::default();
                for item in payload.items("replacement_history") {
                    replay.push(item, line);
                }
            }
            "compacted" => replay.summarize(&payload.word("message"), line),
            "event_msg" if payload.is("type", "thread_rolled_back") => replay.roll_back(payload.count("num_turns")),
            _ => {}
        }
    }
    Ok(replay.items.into_iter().map(|(entry, _)| entry).collect())
}

#[derive(Default)]
struct Replay {
    /// Each item, and whether it is a prompt: a message that the user typed.
    items: Vec<(LocatedMessage, bool)>,
    /// How many items at the start are known to be prompts.
    leading_prompts: usize,
}

impl Replay {
    fn push(&mut self, json: &str, line: usize) {
        let item = json::object(json);
        // A snapshot of the working tree, which is never sent.
        if item.is("type", "ghost_snapshot") {
            return;
        }
        let is_context = |part: &&str| {
            let text = json::object(part).word("text");
            CONTEXT.iter().any(|start| text.trim_start().starts_with(start))
        };
        let is_prompt = item.is("role", "user") && !item.items("content").iter().any(is_context);
        // Some versions save an output as `{content, success}`, and send its content.
        let output = item.object("output");
        let json = match output.get("content").filter(|_| item.is("type", "function_call_output")) {
            Some(content) => item.clone().with("output", content).finish(),
            None => json.into(),
        };
        self.items.push((LocatedMessage { json, lines: vec![line] }, is_prompt));
    }

    /// A compaction that does not list what stays keeps the prompts, and adds its summary after them.
    fn summarize(&mut self, summary: &str, line: usize) {
        let rest = self.items.split_off(self.leading_prompts);
        self.items.extend(rest.into_iter().filter(|(_, is_prompt)| *is_prompt));
        self.leading_prompts = self.items.len();
        let wire = Api::OpenAiResponses.wire();
        let json = wire.user_message(&[wire.text_block(summary)]);
        self.items.push((LocatedMessage { json, lines: vec![line] }, false));
    }

    /// Removes the last prompts with all that followed them.
    fn roll_back(&mut self, mut turns: u64) {
        while turns > 0 {
            let Some((_, is_prompt)) = self.items.pop() else { break };
            turns -= u64::from(is_prompt);
        }
        self.leading_prompts = self.leading_prompts.min(self.items.len());
    }
}
