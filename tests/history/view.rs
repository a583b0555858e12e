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
