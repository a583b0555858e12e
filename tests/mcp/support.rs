//! Clients and servers in this process.

use std::sync::{Arc, Mutex};

use rmcp::model::*;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, NotificationContext, RequestContext, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use serde_json::{Value, from_value, json};
use tool_core::mcp::Server;
use tool_core::{Context, Toolset, tool};

pub const OLD: ProtocolVersion = ProtocolVersion::V_2025_11_25;
pub const NEW: ProtocolVersion = ProtocolVersion::V_2026_07_28;

pub type Client = RunningService<RoleClient, Host>;

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn add(&self, line: impl Into<String>) {
        self.0.lock().unwrap().push(line.into());
    }

    pub fn lines(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub async fn wait_for(&self, line: &str) {
        eventually(|| self.lines().iter().any(|seen| seen == line)).await;
    }
}

pub async fn eventually(is_so: impl Fn() -> bool) {
    for _ in 0..3_000 {
        if is_so() {
            return;
        }
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    }
    panic!("what the test waits for did not happen");
}

/// A client's application. It logs questions and progress, and has elicitation if it has an answer.
pub struct Host {
    revision: ProtocolVersion,
    answer: Option<ElicitationAction>,
    pub log: Log,
}

impl Host {
    pub fn new(revision: &ProtocolVersion, answer: Option<ElicitationAction>) -> Self {
        Self { revision: revision.clone(), answer, log: Log::default() }
    }

    pub async fn open<E: std::error::Error + Send + Sync + 'static, A>(
        self,
        transport: impl IntoTransport<RoleClient, E, A>,
    ) -> Client {
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![NEW] };
        let lifecycle = if self.revision == NEW { discover } else { ClientLifecycleMode::Initialize };
        self.serve_with_lifecycle(transport, lifecycle).await.unwrap()
    }

    pub async fn connect(self, server: Server) -> Client {
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(async { server.serve(theirs).await.unwrap().waiting().await });
        self.open(ours).await
    }
}

impl ClientHandler for Host {
    fn get_info(&self) -> ClientConfig {
        let capabilities = if self.answer.is_some() { json!({ "elicitation": {} }) } else { json!({}) };
        ClientConfig::new(from_value(capabilities).unwrap(), Implementation::new("test", "1"))
            .with_protocol_version(self.revision.clone())
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        self.log.add(json!(question)["message"].as_str().unwrap());
        Ok(ElicitResult::new(self.answer.clone().unwrap()))
    }

    async fn on_progress(&self, progress: ProgressNotificationParam, _: NotificationContext<RoleClient>) {
        self.log.add(format!("{} {}", progress.progress, progress.message.unwrap()));
    }
}

pub async fn connect(tools: Toolset, revision: &ProtocolVersion) -> Client {
    Host::new(revision, None).connect(Server::new(tools)).await
}

pub fn request(name: &str, arguments: Value) -> CallToolRequestParams {
    from_value(json!({ "name": name, "arguments": arguments })).unwrap()
}

pub async fn call(client: &Client, name: &str, arguments: Value) -> Value {
    json!(client.call_tool(request(name, arguments)).await.unwrap())
}

#[track_caller]
pub fn assert_error(result: &Value, words: &str) {
    assert!(result["isError"] == true && result["content"].to_string().contains(words), "{result}");
    assert_eq!(result.get("structuredContent"), None);
}

/// Calls a tool under the new revision, and gives the same call with a yes to its question.
pub async fn with_yes(client: &Client, mut call: CallToolRequestParams) -> CallToolRequestParams {
    let CallToolResponse::InputRequired(asked) = client.call_tool_once(call.clone()).await.unwrap() else {
        panic!("nothing was asked");
    };
    let yes = |input| (input, json!({ "action": "accept" }));
    call.input_responses = Some(asked.input_requests.unwrap().into_keys().map(yes).collect());
    call.request_state = asked.request_state;
    call
}

/// Serves on a free port of loopback, and gives the address of `/mcp`.
pub async fn listen(app: axum::Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

pub fn mount(server: Server) -> axum::Router {
    axum::Router::new().route_service("/mcp", server.http())
}

#[derive(Clone, PartialEq)]
pub struct User(pub String);

struct Till(Log);

#[tool]
impl Till {
    /// Pay money back.
    #[tool(confirm)]
    async fn refund(&self, context: &Context, cents: u32) -> String {
        self.0.add(format!("{cents}{}", context.get::<User>().map_or("", |user| &user.0)));
        "Paid.".into()
    }
}

/// The tool `refund`, and what it has paid.
pub fn till() -> (Toolset, Log) {
    let paid = Log::default();
    (Toolset::new().with(Till(paid.clone())).unwrap(), paid)
}
