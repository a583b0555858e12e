//! A server on loopback, and its workers. Each process is killed when its handle is dropped.

use std::ffi::OsStr;
use std::net::TcpListener;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use temporal_agent::{Agent, Input, Output, Ruling};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, Url, WorkflowStartOptions};
use tokio::process::{Child, Command};
use tool_core::{Api, Call, Conversation};

pub struct Cluster {
    _server: Child,
    address: String,
    pub client: Client,
    pub folder: TempDir,
}

pub async fn connect(address: &str) -> anyhow::Result<Client> {
    let options = ConnectionOptions::new(Url::parse(&format!("http://{address}"))?).build();
    Ok(Client::new(Connection::connect(options).await?, ClientOptions::new("default").build())?)
}

pub async fn until<T>(mut found: impl AsyncFnMut() -> Option<T>) -> T {
    loop {
        if let Some(value) = found().await {
            return value;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

/// A command that sees none of the user's Temporal settings.
fn isolated(program: impl AsRef<OsStr>, folder: &TempDir) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", folder.path()).kill_on_drop(true);
    command
}

impl Cluster {
    pub async fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut server = isolated("temporal", &folder)
            .args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &port.to_string()])
            .args(["--log-level", "never"])
            .env("TEMPORAL_VERSION_CHECK_DISABLED", "1")
            .stdout(Stdio::null())
            .spawn()
            .expect("`temporal` must be on the PATH");
        let address = format!("127.0.0.1:{port}");
        let ready = until(async || {
            assert!(server.try_wait().unwrap().is_none(), "the server has exited");
            let mut describe = isolated("temporal", &folder);
            describe.args(["operator", "namespace", "describe", "--namespace", "default", "--address", &address]);
            describe.output().await.unwrap().status.success().then_some(())
        });
        tokio::time::timeout(Duration::from_secs(90), ready).await.expect("the server must start");
        Self { _server: server, client: connect(&address).await.unwrap(), address, folder }
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = isolated(program, &self.folder);
        command.env("TEMPORAL_ADDRESS", &self.address);
        command
    }

    pub fn worker(&self, queue: &str) -> Child {
        self.command(std::env::current_exe().unwrap()).arg("worker").arg(self.folder.path()).arg(queue).spawn().unwrap()
    }

    /// Starts a run whose model makes these calls, a list for each turn, and which stalls in the step named `hold`.
    pub async fn begin(&self, queue: &str, id: &str, hold: &str, turns: Value) {
        let text = json!({ "run": id, "hold": hold, "turns": turns }).to_string();
        self.submit(queue, id, Input { text, context: json!({ "run": id, "hold": hold }), messages: None })
            .await
            .unwrap();
    }

    pub async fn submit(&self, queue: &str, id: &str, input: Input) -> anyhow::Result<()> {
        self.client.start_workflow(Agent::run, input, WorkflowStartOptions::new(queue, id).build()).await?;
        Ok(())
    }

    pub async fn waiting(&self, id: &str) -> Call {
        let run = self.client.get_workflow_handle::<Agent>(id);
        until(async || run.query(Agent::waiting, (), Default::default()).await.ok()?).await
    }

    pub async fn approve(&self, id: &str, key: &str) -> anyhow::Result<()> {
        let ruling = Ruling { key: key.into(), approve: true, ..Ruling::default() };
        Ok(self
            .client
            .get_workflow_handle::<Agent>(id)
            .execute_update(Agent::decide, ruling, Default::default())
            .await?)
    }

    pub async fn cancel(&self, id: &str) {
        self.client.get_workflow_handle::<Agent>(id).cancel(Default::default()).await.unwrap();
    }

    pub async fn output(&self, id: &str) -> Output {
        self.client.get_workflow_handle::<Agent>(id).get_result(Default::default()).await.unwrap()
    }
}

/// The text of each result in a run's conversation, which must be sendable.
pub fn results(output: &Output) -> Vec<String> {
    let conversation = Conversation::from_json(Api::Anthropic, output.messages.as_ref().unwrap()).unwrap();
    let messages = conversation.messages().map(|json| serde_json::from_str::<Value>(json).unwrap());
    let blocks = messages.flat_map(|message| message["content"].as_array().unwrap().clone());
    blocks.filter_map(|block| block["content"].as_str().map(String::from)).collect()
}
