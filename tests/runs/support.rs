//! Tools that log what they do, and a scripted run around them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Context, Conversation, End, Pause, Report, Run, Runner, Toolset, tool};

use crate::judge::{self, Pair};

pub const APIS: [Api; 4] = [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini];
pub const SECRET: &str = "hunter2";

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

/// A value that the application attaches to a run.
pub struct User(pub &'static str);

impl Log {
    pub fn push(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn joined(&self) -> String {
        self.lines().join(" ")
    }

    pub fn tools(&self) -> Toolset {
        Toolset::new().with(self.clone()).unwrap()
    }

    /// Logs `+tag` as it starts and `-tag` as it ends, with `!` if it was told to stop.
    async fn work(&self, context: &Context, tag: &str, seconds: u32) -> String {
        self.push(format!("+{tag}"));
        if seconds > 0 {
            sleep(seconds).await;
        }
        self.push(format!("-{tag}{}", if context.is_cancelled() { "!" } else { "" }));
        context.get::<User>().map_or_else(|| format!("did {tag}"), |user| format!("did {tag} for {}", user.0))
    }
}

#[tool]
impl Log {
    /// Read.
    #[tool(read_only)]
    async fn read(&self, context: &Context, tag: &str, seconds: u32) -> String {
        self.work(context, tag, seconds).await
    }

    /// Write.
    #[tool]
    async fn write(&self, context: &Context, tag: &str, seconds: u32) -> String {
        self.work(context, tag, seconds).await
    }

    /// Pay.
    #[tool(confirm)]
    async fn pay(&self, context: &Context, tag: &str, seconds: u32) -> String {
        self.work(context, tag, seconds).await
    }

    /// Read something private.
    #[tool(read_only, confirm)]
    async fn peek(&self, context: &Context, tag: &str, seconds: u32) -> String {
        self.work(context, tag, seconds).await
    }

    /// Fail, with a secret in the cause.
    #[tool]
    async fn fail(&self) -> anyhow::Result<()> {
        Err(anyhow::anyhow!("password {SECRET}").context("The database is down."))
    }

    /// Panic, with a secret in the text.
    #[tool]
    async fn explode(&self) -> String {
        tokio::task::yield_now().await;
        panic!("password {SECRET}")
    }
}

pub async fn sleep(seconds: u32) {
    tokio::time::sleep(Duration::from_secs(seconds.into())).await;
}

/// A reply with calls such as `"read a 5, fail"`: a tool, and for most a tag and its seconds.
pub fn calls(calls: &str) -> Reply {
    calls.split(", ").fold(Reply::new(), |reply, call| match call.split(' ').collect::<Vec<_>>()[..] {
        [name, tag, seconds] => reply.call(name, json!({ "tag": tag, "seconds": seconds.parse::<u32>().unwrap() })),
        _ => reply.call(call, json!({})),
    })
}

/// A model that gives its replies and then says "Bye.", and a conversation in which the user has spoken.
pub struct Scene {
    pub model: ScriptedModel,
    pub runner: Runner,
    pub conversation: Conversation,
}

impl Scene {
    pub fn on(api: Api, tools: Toolset, replies: impl IntoIterator<Item = Reply>) -> Self {
        let model = replies.into_iter().fold(ScriptedModel::new(api), ScriptedModel::then);
        let runner = Runner::new(model.clone().otherwise(|_| Reply::new().text("Bye.")), tools);
        let mut conversation = runner.conversation();
        conversation.user("Go.").unwrap();
        Self { model, runner, conversation }
    }

    pub fn new(tools: Toolset, reply: Reply) -> Self {
        Self::on(Api::Anthropic, tools, [reply])
    }

    /// With the logging tools, and one reply for each list of [`calls`].
    pub fn logged(turns: &[&str]) -> (Self, Log) {
        let log = Log::default();
        (Self::on(Api::Anthropic, log.tools(), turns.iter().copied().map(calls)), log)
    }

    pub fn set(self, change: impl FnOnce(Runner) -> Runner) -> Self {
        Self { runner: change(self.runner), ..self }
    }

    pub fn run(&mut self) -> Run<'_> {
        self.runner.run(&mut self.conversation)
    }

    pub fn resume(&mut self, pause: Pause) -> Run<'_> {
        self.runner.resume(&mut self.conversation, pause).unwrap()
    }

    /// Runs to the model's last word, and gives the results that it was sent.
    pub async fn finish(&mut self) -> Vec<Pair> {
        assert_eq!(self.run().await.into_text().unwrap(), "Bye.");
        self.sent()
    }

    pub fn last_request(&self) -> Value {
        self.model.requests().pop().unwrap()
    }

    pub fn sent(&self) -> Vec<Pair> {
        judge::pairs(judge::history(&self.last_request()))
    }
}

pub fn paused(report: Report) -> Pause {
    match report.end {
        End::Paused(pause) => pause,
        end => panic!("not paused: {end}"),
    }
}

/// Checks how each result begins. A leading `!` stands for an error.
#[track_caller]
pub fn assert_results(pairs: &[Pair], starts: &[&str]) {
    let texts: Vec<_> =
        pairs.iter().map(|pair| format!("{}{}", if pair.is_error { "!" } else { "" }, pair.text)).collect();
    let fits = texts.len() == starts.len() && texts.iter().zip(starts).all(|(text, start)| text.starts_with(start));
    assert!(fits, "{texts:#?} should begin with {starts:#?}");
}
