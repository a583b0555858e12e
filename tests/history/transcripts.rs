//! The transcripts of coding agents.

use serde_json::{Value, json};
use tool_core::{Api, Budget, History};

use crate::judge::said;
use crate::shapes::{APIS, messages, values};

const CLAUDE_CODE: &str = include_str!("../fixtures/claude-code.jsonl");
const CODEX: &str = include_str!("../fixtures/codex.jsonl");

fn read(start: &str, more: &[Value]) -> History {
    History::detect(&more.iter().fold(start.to_owned(), |text, line| format!("{text}{line}\n"))).unwrap()
}

fn places(history: &History) -> Vec<&str> {
    history.check().iter().map(|fault| &*fault.place).collect()
}

fn words(history: &History) -> String {
    let mut words = Vec::new();
    said(&json!(values(history)), &mut words);
    words.join("|")
}

fn user(uuid: &str, parent: &str, text: &str) -> Value {
    json!({ "type": "user", "uuid": uuid, "parentUuid": parent, "message": { "role": "user", "content": text } })
}

#[test]
fn claude_code_is_read_along_its_latest_branch_with_parallel_calls_joined() {
    let history = read(CLAUDE_CODE, &[]);
    assert_eq!(words(&history), "Tidy the notes|Reading|result-a|result-b|Quickly|Done|Sort them|Sorting|Hello?");
    assert_eq!(values(&history)[1..3], messages(Api::Anthropic, "A[Reading,use:a,use:b] U[res:a,res:b]"));
}

#[test]
fn check_names_the_line_and_repair_and_trim_write_the_providers_messages() {
    for (text, api, line) in [(CLAUDE_CODE, Api::Anthropic, "line 17"), (CODEX, Api::OpenAiResponses, "line 8")] {
        let mut history = History::parse(api, text).unwrap();
        assert_eq!(places(&history), [line]);
        assert_eq!(history.repair().unwrap()[0].place, line);
        assert_eq!(serde_json::from_str::<Vec<Value>>(&history.to_string()).unwrap(), values(&history));
        history.trim(&Budget::messages(5)).unwrap();
        let again = History::detect(&history.to_string()).unwrap();
        assert_eq!((again.api(), again.check()), (api, &[][..]));
    }
}

#[test]
fn a_transcript_for_another_api_is_named() {
    for (text, own, name) in [(CLAUDE_CODE, Api::Anthropic, "Claude Code"), (CODEX, Api::OpenAiResponses, "Codex")] {
        for api in APIS.into_iter().filter(|api| *api != own) {
            assert!(History::parse(api, text).unwrap_err().to_string().contains(name));
        }
    }
    let error = History::detect(CODEX.lines().next().unwrap()).unwrap_err().to_string();
    assert!(error.ends_with("holds no message"), "{error}");
}

#[test]
fn a_line_that_is_cut_short_is_reported_and_the_rest_is_read() {
    assert_eq!(places(&read(&CLAUDE_CODE[..CLAUDE_CODE.len() - 20], &[])), ["line 17", "line 19"]);
    let mut history = read(&CODEX[..CODEX.find("custom_tool_call").unwrap()], &[]);
    assert_eq!(history.repair().unwrap()[0].place, "line 8");
    assert_eq!(words(&history), "Tidy the notes|a.md");
}

#[test]
fn claude_code_starts_at_a_compaction_and_keeps_the_lines_that_it_names() {
    let segment = json!({ "preservedSegment": { "anchorUuid": "sum", "headUuid": "u3", "tailUuid": "a6" } });
    let list = json!({ "preservedMessages": { "anchorUuid": "sum", "uuids": ["a4", "u4"] } });
    for (kept, expected) in
        [(json!({}), "So far|Next"), (segment, "So far|Sort them|Sorting|Next"), (list, "So far|Done|Hello?|Next")]
    {
        let boundary = json!({ "type": "system", "subtype": "compact_boundary", "uuid": "b", "compactMetadata": kept });
        assert_eq!(
            words(&read(CLAUDE_CODE, &[boundary, user("sum", "b", "So far"), user("n", "sum", "Next")])),
            expected
        );
    }
}

#[test]
fn a_sub_agents_own_file_and_a_cycle_of_parents_are_read() {
    assert_eq!(words(&read(CLAUDE_CODE.lines().nth(7).unwrap(), &[])), "A task for a sub-agent");
    assert_eq!(words(&read("", &[user("a", "b", "one"), user("b", "a", "two")])), "one|two");
}

#[test]
fn codex_is_read_after_its_compactions_and_rollbacks() {
    let after = |kind: &str, payload: Value| words(&read(CODEX, &[json!({ "type": kind, "payload": payload })]));
    let replacement = messages(Api::OpenAiResponses, "U[kept]");
    assert_eq!(after("compacted", json!({ "message": "", "replacement_history": replacement })), "kept");
    assert_eq!(after("compacted", json!({ "message": "So far" })), "Tidy the notes|Hello?|So far");
    assert_eq!(after("event_msg", json!({ "type": "thread_rolled_back", "num_turns": 1 })), "Tidy the notes|a.md");
}

#[test]
fn a_message_on_a_line_of_unknown_type_is_not_skipped() {
    let text = CLAUDE_CODE.replacen(r#""type":"assistant""#, r#""type":"Assistant""#, 1);
    assert!(History::detect(&text).unwrap_err().to_string().ends_with("line 4 is not in that form"));
}

#[test]
fn replies_that_share_an_id_are_told_apart_by_their_results_unless_they_share_a_request() {
    let in_turn = "U[go] A[use:a] U[res:a] A[use:b] U[res:b] A[done]";
    let overlapping = "U[go] A[use:a] A[use:b] U[res:a] A[use:c] U[res:b] U[res:c] A[done]";
    for (lines, request, expected) in [
        (in_turn, None, in_turn),
        (overlapping, None, "U[go] A[use:a,use:b,use:c] U[res:a,res:b,res:c] A[done]"),
        ("U[go] A[use:a] U[res:a] A[use:b] U[res:b]", Some("r"), "U[go] A[use:a,use:b] U[res:a,res:b]"),
    ] {
        let line = |(index, mut message): (usize, Value)| {
            message["id"] = json!("m");
            let (uuid, parent) = ((index + 1).to_string(), index.to_string());
            json!({ "type": message["role"], "uuid": uuid, "parentUuid": parent, "requestId": request, "message": message })
        };
        let history = read("", &messages(Api::Anthropic, lines).into_iter().enumerate().map(line).collect::<Vec<_>>());
        assert_eq!(values(&history)[1..], messages(Api::Anthropic, expected)[1..], "{lines}");
    }
}
