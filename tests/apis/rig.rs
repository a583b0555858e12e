//! A runner with one tool, a conversation, and the server that they talk to.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tool_core::http::ClientBuilder;
use tool_core::{Api, ApiError, Conversation, End, Error, Event, Report, Runner, Tool, Toolset};

use crate::server::{Response, Server};
use crate::shapes;

/// Things noted from another task.
pub struct Log<T>(Arc<Mutex<Vec<T>>>);

impl<T: Send> Log<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn writer(&self) -> impl Fn(T) + Send + Sync + use<T> {
        let log = Arc::clone(&self.0);
        move |item| log.lock().unwrap().push(item)
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

/// The tool `add`, which notes each sum.
pub fn adder(sums: &Log<i64>) -> Toolset {
    let number = json!({ "type": "integer" });
    let schema = json!({ "type": "object", "properties": { "a": number, "b": number }, "required": ["a", "b"] });
    let note = sums.writer();
    let add = Tool::from_schema("add", "Add two numbers.", schema, move |arguments| {
        let sum = arguments["a"].as_i64().unwrap() + arguments["b"].as_i64().unwrap();
        note(sum);
        async move { Ok::<_, String>(sum) }
    });
    Toolset::new().with(add.unwrap()).unwrap()
}

pub struct Rig {
    pub api: Api,
    pub stream: bool,
    pub server: Server,
    pub runner: Runner,
    pub conversation: Conversation,
    pub sums: Log<i64>,
    pub events: Log<Event>,
}

impl Rig {
    pub async fn new(api: Api, stream: bool) -> Self {
        Self::with_client(api, stream, |client| client).await
    }

    pub async fn with_client(api: Api, stream: bool, change: impl FnOnce(ClientBuilder) -> ClientBuilder) -> Self {
        let (server, sums) = (Server::start().await, Log::new());
        let runner = Runner::new(change(server.client(api, "m")).build().unwrap(), adder(&sums)).stream(stream);
        Self { api, stream, server, runner, conversation: question(api), sums, events: Log::new() }
    }

    pub fn set(self, change: impl FnOnce(Runner) -> Runner) -> Self {
        Self { runner: change(self.runner), ..self }
    }

    pub fn tools(self, tools: Toolset) -> Self {
        let client = self.server.client(self.api, "m").build().unwrap();
        Self { runner: Runner::new(client, tools).stream(self.stream), ..self }
    }

    /// The reply as this rig asks for it: whole, or as a stream.
    pub fn response(&self, reply: &Value) -> Response {
        if self.stream { Response::events(&shapes::events(self.api, reply)) } else { Response::json(200, reply) }
    }

    pub async fn run(&mut self, replies: &[Value]) -> Report {
        let responses: Vec<_> = replies.iter().map(|reply| self.response(reply)).collect();
        self.run_on(responses).await
    }

    /// Runs the conversation, which must load again whatever happens.
    pub async fn run_on(&mut self, responses: impl IntoIterator<Item = Response>) -> Report {
        self.server.give(responses);
        let report = self.runner.run(&mut self.conversation).on_event(self.events.writer()).await;
        let json = self.conversation.to_json();
        Conversation::from_json(self.api, &json).unwrap_or_else(|error| panic!("{error}\n{json}"));
        report
    }

    /// Starts over with the first question.
    pub fn reset(&mut self) {
        self.conversation = question(self.api);
        drop((self.server.take(), self.sums.take(), self.events.take()));
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.server.take().into_iter().map(|request| request.body).collect()
    }

    /// The messages of the last request.
    pub fn sent(&self) -> Vec<Value> {
        shapes::messages(self.api, &self.bodies().pop().unwrap()).into()
    }

    /// What the server gets between the first question and a further one.
    pub async fn sent_back(&mut self) -> Vec<Value> {
        self.conversation.user("Go on.").unwrap();
        self.run(&[shapes::done(self.api)]).await.into_text().unwrap();
        let messages = self.sent();
        messages[1..messages.len() - 1].into()
    }
}

pub fn question(api: Api) -> Conversation {
    let mut conversation = Conversation::new(api);
    conversation.user("What is 2 + 3?").unwrap();
    conversation
}

#[track_caller]
pub fn api_error(report: Report) -> ApiError {
    match report.end {
        End::Failed(Error::Api(error)) => error,
        end => panic!("not an error from the provider: {end:?}"),
    }
}

pub fn refusal(status: u16, message: &str) -> Response {
    Response::json(status, json!({ "error": { "message": message } }))
}

/// The lines of a file of shared data.
pub fn shared(path: &str) -> Vec<Value> {
    let text = std::fs::read_to_string(format!("{}/{path}", concat!(env!("CARGO_MANIFEST_DIR"), "/../shared")));
    text.unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}
