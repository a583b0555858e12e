//! The view of a conversation, and the checked edits.

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{
    Api, Budget, Content, Conversation, ConversationError, Error, MessagePart, Outcome, Role, Runner, Toolset, tool,
    tools,
};

use crate::judge::is_paired;
use crate::shapes::{APIS, messages};

/// The first bytes of a PNG.
const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

/// Draw a chart.
#[tool(read_only)]
async fn chart(title: String) -> Result<Content, String> {
    if title.is_empty() {
        Err("No title.".into())
    } else {
        Ok(Content::text(title).and(Content::media("image/png", PNG)))
    }
}

fn load(api: Api, notation: &str) -> Conversation {
    Conversation::from_json(api, &json!(messages(api, notation)).to_string()).unwrap()
}

/// A run with thinking, a result with a file and an error. The runner answers any later request with `again`.
async fn charted(api: Api) -> (Runner, Conversation) {
    let calls = Reply::new().thinking("hmm").text("Wait.").call("chart", json!({ "title": "Sales" }));
    let model = ScriptedModel::new(api)
        .then(calls.call("chart", json!({ "title": "" })))
        .then(Reply::new().thinking("so").text("Done."))
        .otherwise(|_| Reply::new().text("again"));
    let runner = Runner::new(model, tools![chart]);
    let mut conversation = runner.conversation();
    conversation.user(Content::text("Draw.").and(Content::media("image/png", PNG))).unwrap();
    runner.run(&mut conversation).await.into_text().unwrap();
    (runner, conversation)
}

/// Each part, with its message's role and its position.
pub fn parts(conversation: &Conversation) -> Vec<(Role, (usize, usize), MessagePart)> {
    let mut all = Vec::new();
    for (index, message) in conversation.view().into_iter().enumerate() {
        all.extend(message.parts.into_iter().enumerate().map(|(place, part)| (message.role, (index, place), part)));
    }
    all
}

fn describe(part: &MessagePart) -> String {
    match part {
        MessagePart::Text(text) => text.clone(),
        MessagePart::Thinking { text, .. } => format!("({text})"),
        MessagePart::File { media_type, base64, url, .. } => {
            format!("{media_type} {}", base64.as_ref().or(url.as_ref()).unwrap())
        }
        MessagePart::Call { name, arguments, .. } => format!("{name}{arguments}"),
        MessagePart::Result { content, is_error, .. } => {
            format!("{is_error} {}", content.iter().map(describe).collect::<Vec<_>>().join(" "))
        }
        part => format!("{part:?}"),
    }
}

fn shown(conversation: &Conversation) -> Vec<String> {
    parts(conversation).iter().map(|(role, _, part)| format!("{role:?}: {}", describe(part))).collect()
}

fn position(conversation: &Conversation, start: &str) -> (usize, usize) {
    parts(conversation).into_iter().find(|(_, _, part)| describe(part).starts_with(start)).unwrap().1
}

/// The scripted model checks the history and its signatures. No request may need a second try.
async fn assert_sendable(runner: &Runner, conversation: &Conversation) {
    let (api, mut copy) = (conversation.api(), conversation.clone());
    assert!(is_paired(api, &serde_json::from_str::<Vec<Value>>(&copy.to_json()).unwrap()), "{api}");
    copy.user("More.").unwrap();
    assert_eq!(runner.run(&mut copy).await.into_text().unwrap(), "again", "{api}");
    assert!(copy.messages().take(conversation.len()).eq(conversation.messages()), "{api}");
}

#[tokio::test]
async fn every_api_shows_the_same_parts() {
    for api in APIS {
        let (_, conversation) = charted(api).await;
        let mut expected = vec![
            "User: Draw.",
            "User: image/png iVBORw0KGgo=",
            "Assistant: (hmm)",
            "Assistant: Wait.",
            r#"Assistant: chart{"title":"Sales"}"#,
            r#"Assistant: chart{"title":""}"#,
            "Tool: false Sales image/png iVBORw0KGgo=",
            "Tool: true No title.",
            "Assistant: (so)",
            "Assistant: Done.",
        ];
        if api == Api::OpenAiChat {
            expected[6] = "Tool: false Sales\n(Its files follow in the next user message.)";
            expected.splice(8..8, ["Tool: The files from tool call call_1_2:", "Tool: image/png iVBORw0KGgo="]);
        }
        assert_eq!(shown(&conversation), expected, "{api}");

        let (mut calls, mut results) = (Vec::new(), Vec::new());
        for (_, _, part) in parts(&conversation) {
            match part {
                MessagePart::Call { id, .. } => calls.push(id),
                MessagePart::Result { call_id, .. } => results.push(call_id),
                _ => {}
            }
        }
        assert!(calls == results && calls[0] != calls[1], "{api}");
    }
}

#[test]
fn a_linked_file_and_an_unknown_block_are_shown() {
    let image = json!({ "type": "image", "source": { "type": "url", "url": "https://example.com/a" } });
    let mut conversation = Conversation::new(Api::Anthropic);
    conversation.user_blocks([image, json!({ "type": "novel" })]).unwrap();
    let parts = conversation.view().remove(0).parts;
    assert!(
        matches!(&parts[0], MessagePart::File { media_type, base64: None, url: Some(_), .. } if media_type == "image/*")
    );
    assert_eq!(parts[1], MessagePart::Other(r#"{"type":"novel"}"#.into()));
}

#[tokio::test]
async fn a_replaced_result_loses_its_files_and_the_thinking_signed_over_it() {
    for api in APIS {
        let (runner, mut conversation) = charted(api).await;
        let (message, part) = position(&conversation, "false Sales");
        conversation.replace_result(message, part, &Outcome::error("Cleared.")).unwrap();
        let mut expected = vec!["Tool: true Cleared.", "Tool: true No title.", "Assistant: (so)", "Assistant: Done."];
        if matches!(api, Api::Anthropic | Api::Bedrock) {
            expected.remove(2);
        }
        assert_eq!(
            (&*shown(&conversation)[2], &shown(&conversation)[6..]),
            ("Assistant: (hmm)", &expected.iter().map(|line| line.to_string()).collect::<Vec<_>>()[..]),
            "{api}"
        );
        assert_sendable(&runner, &conversation).await;

        conversation.replace_result(message, part, &Outcome::success(Content::media("image/png", PNG))).unwrap();
        assert_eq!(shown(&conversation).concat().matches("image/png").count(), 2, "{api}");
        assert_sendable(&runner, &conversation).await;
    }
}

#[tokio::test]
async fn text_is_replaced_and_added() {
    for api in APIS {
        let (runner, mut conversation) = charted(api).await;
        let (message, part) = position(&conversation, "Done.");
        conversation.replace_text(message, part, "Finished.").unwrap();
        assert_eq!(conversation.last_text(), "Finished.");
        assert!(shown(&conversation).contains(&"Assistant: (so)".into()), "{api}");
        assert_sendable(&runner, &conversation).await;

        conversation.replace_text(0, 0, "Paint.").unwrap();
        conversation.user("Thanks.").unwrap();
        conversation.replace_text(conversation.len() - 1, 0, "Thank you.").unwrap();
        conversation.assistant("Welcome.").unwrap();
        let shown = shown(&conversation);
        assert_eq!(shown[0], "User: Paint.");
        assert_eq!(shown[shown.len() - 2..], ["User: Thank you.", "Assistant: Welcome."], "{api}");
        assert_sendable(&runner, &conversation).await;
    }
}

#[tokio::test]
async fn a_conversation_is_cut_back_and_regenerated() {
    for api in APIS {
        let (runner, mut conversation) = charted(api).await;
        let (mut shorter, len) = (conversation.clone(), conversation.len());
        let removed = shorter.remove_round(position(&conversation, "true No title").0).unwrap();
        assert_eq!(removed.len() + shorter.len(), len);
        assert!(!shorter.to_json().contains("Sales") && shorter.last_text() == "Done.", "{api}");
        assert_sendable(&runner, &shorter).await;

        assert_eq!(conversation.truncate(usize::MAX).unwrap(), [""; 0]);
        assert_eq!(conversation.truncate(1).unwrap().len(), len - 1);
        assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "again");
    }
}

#[test]
fn an_edit_that_fails_changes_nothing() {
    for api in APIS {
        let original = load(api, "U[go] A[use:a] U[res:a] A[done]");
        let mut conversation = original.clone();
        let Err(Error::Conversation(ConversationError::Faults(faults))) = conversation.truncate(2) else {
            panic!("{api}")
        };
        assert_eq!(faults[0].cause, "a call has no result");
        for result in [
            conversation.remove_round(4).map(drop),
            conversation.remove_round(0).map(drop),
            conversation.replace_text(1, 0, "call"),
            conversation.replace_text(0, 1, "none"),
            conversation.replace_text(0, 0, " "),
            conversation.replace_result(0, 0, &Outcome::success("text")),
            conversation.replace_result(usize::MAX, 0, &Outcome::success("none")),
            conversation.assistant(""),
            Conversation::new(api).assistant("Hello."),
        ] {
            assert!(matches!(result, Err(Error::Conversation(_))), "{api}");
        }
        assert_eq!(conversation, original);
    }
}

#[test]
fn errors_can_be_told_apart() {
    fn cause<T>(result: Result<T, Error>) -> ConversationError {
        let Err(Error::Conversation(cause)) = result else { panic!("no such error") };
        cause
    }
    let unreadable = cause(Conversation::from_json(Api::Gemini, "[{"));
    assert!(matches!(unreadable, ConversationError::Unreadable { .. }));
    assert!(std::error::Error::source(&unreadable).unwrap().is::<serde_json::Error>());

    let mut open = load(Api::Anthropic, "U[go] A[server:a]");
    assert!(matches!(cause(open.user("Hello?")), ConversationError::ModelMustAnswer(_)));
    assert!(matches!(
        cause(open.trim(&Budget::messages(1))),
        ConversationError::OverBudget { limit: 1, needed: 2, .. }
    ));
    assert!(matches!(cause(Conversation::new(Api::Gemini).user(" ")), ConversationError::InvalidMessage(_)));
}

#[tokio::test]
async fn an_edit_keeps_the_model_awaited() {
    for api in APIS {
        let runner = Runner::new(ScriptedModel::new(api).then(Reply::new().text("done")), Toolset::new());
        let mut conversation = load(api, "U[go] A[use:a] U[res:a]");
        conversation.replace_result(2, 0, &Outcome::success("")).unwrap();
        assert_eq!(runner.run(&mut conversation).await.into_text().unwrap(), "done");
    }
}

fn from_value(api: Api, messages: Value) -> Conversation {
    Conversation::from_json(api, &messages.to_string()).unwrap()
}

#[test]
fn chat_thinking_is_read_from_the_field_that_has_it() {
    let reply = json!({ "role": "assistant", "content": "Hi.", "reasoning": "", "reasoning_content": "hmm" });
    let conversation = from_value(Api::OpenAiChat, json!([{ "role": "user", "content": "go" }, reply]));
    assert_eq!(shown(&conversation), ["User: go", "Assistant: (hmm)", "Assistant: Hi."]);
}

#[test]
fn an_address_is_never_shown_as_bytes() {
    let gemini = json!({ "fileData": { "mimeType": "video/mp4", "fileUri": "files/abc" } });
    let bedrock = json!({ "image": { "format": "png", "source": { "s3Location": { "uri": "s3://bucket/a" } } } });
    for (api, block, address) in [(Api::Gemini, gemini, "files/abc"), (Api::Bedrock, bedrock, "s3://bucket/a")] {
        let mut conversation = Conversation::new(api);
        conversation.user_blocks([block]).unwrap();
        let part = conversation.view().remove(0).parts.remove(0);
        assert!(matches!(&part, MessagePart::File { base64: None, url: Some(url), .. } if url == address), "{part:?}");
    }
}

#[test]
fn a_document_made_of_text_keeps_its_text() {
    let anthropic =
        json!({ "type": "document", "source": { "type": "text", "media_type": "text/plain", "data": "Hi" } });
    let bedrock = json!({ "document": { "name": "a", "format": "txt", "source": { "text": "Hi" } } });
    for (api, block) in [(Api::Anthropic, anthropic), (Api::Bedrock, bedrock)] {
        let mut conversation = Conversation::new(api);
        conversation.user_blocks([block]).unwrap();
        assert!(matches!(&conversation.view()[0].parts[0], MessagePart::Other(json) if json.contains("Hi")), "{api}");
    }
}

#[tokio::test]
async fn the_heading_of_a_results_files_cannot_be_replaced() {
    let (_, mut conversation) = charted(Api::OpenAiChat).await;
    let (message, part) = position(&conversation, "The files from");
    let edit = conversation.replace_text(message, part, "Now the user's.");
    assert!(matches!(edit, Err(Error::Conversation(ConversationError::InvalidEdit(_)))));
}

#[test]
fn the_assistant_cannot_speak_past_an_open_server_call() {
    for notation in ["U[go] A[server:s]", "U[go] A[server:s,use:a] U[res:a]"] {
        let edit = load(Api::Anthropic, notation).assistant("Done.");
        assert!(matches!(edit, Err(Error::Conversation(ConversationError::ModelMustAnswer(_)))), "{notation}");
    }
}

#[test]
fn a_replaced_result_keeps_its_cache_breakpoint() {
    let mut messages = messages(Api::Anthropic, "U[go] A[use:a] U[res:a]");
    messages[2]["content"][0]["cache_control"] = json!({ "type": "ephemeral" });
    let mut conversation = from_value(Api::Anthropic, json!(messages));
    conversation.replace_result(2, 0, &Outcome::success("Cleared.")).unwrap();
    messages[2]["content"][0]["content"] = "Cleared.".into();
    assert_eq!(serde_json::from_str::<Vec<Value>>(&conversation.to_json()).unwrap(), messages);
}

#[test]
fn removing_a_summary_may_not_make_the_assistant_speak_first() {
    let summary = json!({ "type": "compaction", "content": "so far", "signature": "s" });
    let mut all = vec![json!({ "role": "assistant", "content": [summary] })];
    all.extend(messages(Api::Anthropic, "A[so] U[go] A[done]"));
    let mut conversation = from_value(Api::Anthropic, json!(all));
    assert!(matches!(conversation.remove_round(0), Err(Error::Conversation(ConversationError::InvalidEdit(_)))));
    conversation.remove_round(1).unwrap();
}

/// Every edit at every position either fails and changes nothing, or leaves a history that loads again.
#[test]
fn no_edit_breaks_a_history() {
    let shared = ["U[go] A[hi,use:a,use:b] U[res:b,res:a] A[use:c] U[res:c] U[more] A[one] U[and] A[done]"];
    let thinking = ["U[go] A[think:1,hi,think:2,use:a] U[res:a] A[think:3,done] U[more] A[think:4,end]"];
    let server = ["U[go] A[server:s,use:a] U[res:a] A[found:s,done] U[more] A[compaction] A[so] U[and]"];
    for api in APIS {
        let thinking = thinking.iter().filter(|_| api != Api::OpenAiChat);
        for notation in shared.iter().chain(thinking).chain(server.iter().filter(|_| api == Api::Anthropic)) {
            let original = load(api, notation);
            let file = Outcome::success(Content::media("image/png", PNG));
            for (_, (message, part), _) in parts(&original) {
                for edit in 0..4 {
                    let mut edited = original.clone();
                    let result = match edit {
                        0 => edited.truncate(message).map(drop),
                        1 => edited.remove_round(message).map(drop),
                        2 => edited.replace_text(message, part, "new"),
                        _ => edited.replace_result(message, part, &file),
                    };
                    assert_eq!(result.is_err(), edited == original, "{api} {notation}: {edit} at {message}.{part}");
                    let json = edited.to_json();
                    assert!(is_paired(api, &serde_json::from_str::<Vec<Value>>(&json).unwrap()), "{json}");
                    Conversation::from_json(api, &json).unwrap();
                }
            }
        }
    }
}
