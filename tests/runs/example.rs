//! The `support` example, driven through pipes and signals.

#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

struct Chat(Child);

impl Chat {
    fn start() -> Self {
        Self::start_with(|command| command)
    }

    fn start_with(change: impl FnOnce(&mut Command) -> &mut Command) -> Self {
        let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/support");
        let child =
            change(&mut Command::new(path)).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
        Self(child.expect("run `cargo build --example support` first"))
    }

    /// Reads up to and including `text`.
    async fn expect(&mut self, text: &str) {
        let (output, mut seen) = (self.0.stdout.as_mut().unwrap(), Vec::new());
        while !seen.ends_with(text.as_bytes()) {
            match tokio::time::timeout(Duration::from_secs(60), output.read_u8()).await {
                Ok(Ok(byte)) => seen.push(byte),
                _ => panic!("no `{text}` in: {}", String::from_utf8_lossy(&seen)),
            }
        }
    }

    async fn say(&mut self, line: &str, expected: &str) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).await.unwrap();
        self.expect(expected).await;
    }

    async fn interrupt(&mut self) {
        let kill = format!("kill -INT {}", self.0.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
        self.expect("(cancelled)").await;
    }
}

#[tokio::test]
#[ignore = "needs `cargo build --example support` first"]
async fn the_chat_survives_denials_and_ctrl_c() {
    let mut chat = Chat::start();
    chat.expect("scripted model").await;
    chat.say("Where is 10231?", "in transit").await;
    chat.say("Refund 10232", "[y/n]").await;
    chat.say("n", "Denied").await;

    chat.say("Trace 10231", "calling the carrier").await;
    chat.interrupt().await;

    chat.say("Refund 10232", "[y/n]").await;
    chat.interrupt().await;
    chat.say("y", "Which order").await;

    chat.say("Refund 10232", "[y/n]").await;
    chat.say("Where is 10232?", "Denied").await;
    chat.expect("delivered").await;

    // Only now is the money paid, and the shop remembers it.
    chat.say("Refund 10232", "[y/n]").await;
    chat.say("y", "Refunded order 10232").await;
    chat.say("Refund 10232", "[y/n]").await;
    chat.say("y", "already refunded").await;

    chat.say("Refund 10231", "[y/n]").await;
    drop(chat.0.stdin.take());
    chat.expect("Denied").await;
    assert!(chat.0.wait().await.unwrap().success());
}

#[tokio::test]
#[ignore = "needs `cargo build --example support` first"]
async fn a_call_is_shown_with_its_control_characters_spelled_out() {
    let function = serde_json::json!({ "name": "refund", "arguments": "{\"number\":\n\"1\u{202e}\u{9b}\"}" });
    let message = serde_json::json!({ "content": "So\u{202e}", "tool_calls": [{ "id": "a", "function": function }] });
    let reply = serde_json::json!({ "choices": [{ "message": message, "finish_reason": "tool_calls" }] });
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().fallback(|| async { axum::Json(reply) })).into_future());

    let mut chat = Chat::start_with(|command| {
        command.args(["--api", "openai-chat"]).env("OPENAI_BASE_URL", url).env("OPENAI_API_KEY", "test")
    });
    chat.say("Refund it", r"So\u{202e}").await;
    chat.expect(r#"Allow refund({"number":\n"1\u{202e}\u{9b}"})?"#).await;
}
