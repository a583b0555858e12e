//! The `support` example, driven through pipes and signals.

#![cfg(unix)]

use std::process::Stdio;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};

struct Chat(Child);

impl Chat {
    fn start() -> Self {
        let path = std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/support");
        let child = Command::new(path).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn();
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
