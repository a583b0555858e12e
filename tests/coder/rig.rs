//! A folder, a provider with a script, and the example's process.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use crate::server::{KEY, Response, Server};

/// After this long a test gives up instead of hanging.
const PATIENCE: Duration = Duration::from_secs(240);

pub fn say(text: &str) -> Response {
    reply(&json!({ "content": text }), "stop")
}

pub fn call(name: &str, arguments: Value) -> Response {
    let function = json!({ "name": name, "arguments": arguments.to_string() });
    let id = format!("call_{}", fastrand::u32(..));
    reply(&json!({ "tool_calls": [{ "index": 0, "id": id, "function": function }] }), "tool_calls")
}

pub fn run(command: &str) -> Response {
    call("run", json!({ "command": command }))
}

pub fn write(path: &str, content: &str) -> Response {
    call("write_file", json!({ "path": path, "content": content }))
}

fn reply(delta: &Value, reason: &str) -> Response {
    let usage = json!({ "prompt_tokens": 10, "completion_tokens": 1 });
    let chunk = json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": reason }], "usage": usage });
    Response::events(&[chunk.to_string(), "[DONE]".into()])
}

pub fn example() -> PathBuf {
    std::env::current_exe().unwrap().parent().unwrap().with_file_name("examples/coder")
}

/// A command that starts in `folder` and knows no provider.
pub fn command(program: impl AsRef<Path>, folder: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command
}

pub struct Rig {
    pub server: Server,
    /// The agent's folder is `work` in this one.
    outer: TempDir,
}

impl Rig {
    pub async fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        let rig = Self { server: Server::start().await, outer: TempDir::new().unwrap() };
        std::fs::create_dir(rig.path("")).unwrap();
        rig.server.give(replies);
        rig
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.outer.path().join("work").join(name)
    }

    pub fn put(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn text(&self, name: &str) -> Option<String> {
        std::fs::read_to_string(self.path(name)).ok()
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = command(program, self.outer.path());
        command.env("OPENAI_BASE_URL", &self.server.url).env("OPENAI_API_KEY", KEY);
        command
    }

    pub fn start(&self, arguments: &[&str]) -> Coder {
        Coder::start(self.command(example()).args(["--api", "openai-chat", "--dir", "work"]).args(arguments))
    }

    /// Has the model make these calls, one a turn and all approved, and gives their results.
    pub async fn results_of(&self, calls: impl IntoIterator<Item = Response>) -> Vec<String> {
        self.server.give(calls.into_iter().chain([say("Done.")]));
        self.start(&["--yes", "--journal", "work/journal", "Go."]).succeed("").await;
        self.last_sent("tool")
    }

    /// The messages with this role in the latest request.
    pub fn last_sent(&self, role: &str) -> Vec<String> {
        let request = self.server.take().pop().unwrap().body;
        let messages = request["messages"].as_array().unwrap().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap().into()).collect()
    }

    /// Waits for a command to write a line to this file, and gives the line.
    pub async fn line_in(&self, name: &str) -> String {
        until(name, || self.text(name).is_some_and(|text| text.ends_with('\n'))).await;
        self.text(name).unwrap().trim().into()
    }
}

async fn until(what: &str, is_so: impl Fn() -> bool) {
    let wait = async {
        while !is_so() {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap_or_else(|_| panic!("waited in vain for {what}"));
}

/// Waits until the process is gone, or is a zombie.
pub async fn expect_death(id: &str) {
    assert!(id.parse::<u32>().is_ok(), "{id}");
    let state = || std::process::Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    until("a process to die", || matches!(state().trim_ascii(), [] | [b'Z', ..])).await;
}

pub struct Coder {
    child: Child,
    shown: Vec<u8>,
}

impl Coder {
    pub fn start(command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Self { child: command.spawn().expect("build the example first: cargo build --example coder"), shown: vec![] }
    }

    pub async fn send(&mut self, input: &str) {
        self.child.stdin.as_mut().unwrap().write_all(input.as_bytes()).await.unwrap();
    }

    /// Reads up to and including the next `text`.
    pub async fn expect(&mut self, text: &str) {
        let start = self.shown.len();
        while !self.shown[start..].ends_with(text.as_bytes()) {
            match timeout(PATIENCE, self.child.stdout.as_mut().unwrap().read_u8()).await {
                Ok(Ok(byte)) => self.shown.push(byte),
                _ => panic!("no `{text}` in: {}", String::from_utf8_lossy(&self.shown)),
            }
        }
    }

    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
    }

    /// Closes the input. Gives the exit code, and all of standard output followed by standard error.
    pub async fn finish(self) -> (Option<i32>, String) {
        let output = timeout(PATIENCE, self.child.wait_with_output()).await.unwrap().unwrap();
        (output.status.code(), String::from_utf8([self.shown, output.stdout, output.stderr].concat()).unwrap())
    }

    pub async fn succeed(mut self, input: &str) -> String {
        self.send(input).await;
        let (code, shown) = self.finish().await;
        assert_eq!(code, Some(0), "{shown}");
        shown
    }
}

#[track_caller]
pub fn assert_each_has(texts: &[String], parts: &[&str]) {
    assert_eq!(texts.len(), parts.len(), "{texts:#?}");
    for (text, part) in texts.iter().zip(parts) {
        assert!(text.contains(part), "no `{part}` in `{text}`");
    }
}
