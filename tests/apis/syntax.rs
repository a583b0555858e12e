//! The parser of replies, held to `serde_json`.

use serde::de::IgnoredAny;
use tool_core::{Api, End, Error, Model, Request, Runner, Toolset, async_trait};

/// Gives this body, whatever it is asked.
struct Fixed(String);

#[async_trait]
impl Model for Fixed {
    fn api(&self) -> Api {
        Api::OpenAiChat
    }

    fn name(&self) -> &str {
        "fixed"
    }

    async fn send(&self, _: Request<'_>) -> Result<String, Error> {
        Ok(self.0.clone())
    }
}

const REPLY: &str = r#"{"choices": [{"message": {"content": "é\u00e9\n\\", "parts": [[], {}, -1.5e3, true, null],
    "tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{\"x\":1}"}}]}, "index": 0}], "usage": {}}"#;

/// How a run ends on this reply, and whether it stored anything. What it stores has to be JSON.
async fn run(body: String) -> (End, bool) {
    let runner = Runner::new(Fixed(body), Toolset::new()).max_turns(1);
    let mut conversation = runner.conversation();
    conversation.user("Go.").unwrap();
    let end = runner.run(&mut conversation).await.end;
    serde_json::from_str::<IgnoredAny>(&conversation.to_json()).unwrap();
    (end, conversation.len() > 1)
}

#[tokio::test]
async fn a_reply_with_one_character_changed_is_read_only_if_it_is_json() {
    assert!(matches!(run(REPLY.into()).await, (End::TurnLimit, true)));
    for (at, old) in REPLY.char_indices() {
        for new in ["", "\"", "\\", "\\u", ",", ":", "[", "]", "{", "}", "0", "é", " ", "\n", "\u{c}"] {
            for end in [at, at + old.len_utf8()] {
                let body = [&REPLY[..at], new, &REPLY[end..]].concat();
                let is_json = serde_json::from_str::<IgnoredAny>(&body).is_ok();
                let result = run(body.clone()).await;
                assert!(is_json || matches!(result, (End::Failed(Error::Reply(_)), false)), "{body}");
            }
        }
    }
}

#[tokio::test]
async fn a_reply_too_deep_or_too_wide_to_index_is_still_read() {
    for value in ["[".repeat(100_000) + &"]".repeat(100_000), format!("[{}0]", "0,".repeat(20_000))] {
        assert!(matches!(run(REPLY.replace("-1.5e3", &value)).await, (End::TurnLimit, true)));
    }
}
