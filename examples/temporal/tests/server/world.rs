//! The test's model and tools. Each step leaves a line in a ledger, and can stall there until a gate opens.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Context, Error, Model, Request, Runner, Tool, Toolset, async_trait, tool};

use crate::cluster::until;

#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    run: String,
    step: String,
    pub key: String,
    pub process: u32,
}

/// What the ledger has on this step of this run.
pub fn entries(folder: &Path, run: &str, step: &str) -> Vec<Entry> {
    let ledger = fs::read_to_string(folder.join("ledger")).unwrap_or_default();
    let entries = ledger.lines().filter_map(|line| serde_json::from_str::<Entry>(line).ok());
    entries.filter(|entry| entry.run == run && entry.step == step).collect()
}

pub async fn reached(folder: &Path, run: &str, step: &str) -> Entry {
    until(async || entries(folder, run, step).pop()).await
}

pub fn open_gate(folder: &Path, run: &str) {
    File::create(folder.join(run)).unwrap();
}

pub fn runner(folder: PathBuf, queue: &str) -> Runner {
    let tools = Toolset::new().with(World(folder.clone())).unwrap();
    let tools = tools.limits(|limits| (limits.result_bytes, limits.turn_bytes) = (9_000_000, 9_000_000));
    let tools =
        tools.with(Tool::external("fetch", "Have someone fetch it.", json!({ "type": "object" })).unwrap()).unwrap();
    let helper = Runner::new(World(folder.clone()), tools.clone()).into_tool("helper", "Delegate.").unwrap();
    let runner = Runner::new(World(folder), tools.with(helper).unwrap());
    if queue == "hurried" { runner.time_budget(Duration::from_secs(3)) } else { runner }
}

struct World(PathBuf);

impl World {
    async fn step(&self, step: &str, key: &str, plan: &Value) {
        let run = plan["run"].as_str().unwrap();
        let entry = Entry { run: run.into(), step: step.into(), key: key.into(), process: std::process::id() };
        let mut ledger = File::options().append(true).create(true).open(self.0.join("ledger")).unwrap();
        ledger.write_all(format!("{}\n", json!(entry)).as_bytes()).unwrap();
        while plan["hold"] == step && !self.0.join(run).exists() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn call(&self, step: &str, context: &Context) -> String {
        self.step(step, context.key(), context.get().unwrap()).await;
        format!("{step} done")
    }
}

#[tool]
impl World {
    /// A read.
    #[tool(read_only)]
    async fn look(&self, context: &Context) -> String {
        self.call("look", context).await
    }

    /// A write that must not happen twice.
    #[tool]
    async fn charge(&self, context: &Context) -> String {
        self.call("charge", context).await
    }

    /// A write that may.
    #[tool(idempotent)]
    async fn save(&self, context: &Context) -> String {
        self.call("save", context).await
    }

    /// A write that needs an approval.
    #[tool(confirm)]
    async fn refund(&self, context: &Context) -> String {
        self.call("refund", context).await
    }

    /// A write that needs an approval, and says what it was given.
    #[tool(confirm)]
    async fn transfer(&self, context: &Context, cents: u32) -> String {
        format!("{} with {cents}", self.call("transfer", context).await)
    }

    /// A write that goes on until it is told to stop.
    #[tool]
    async fn pump(&self, context: &Context) -> String {
        let result = self.call("pump", context).await;
        context.cancelled().await;
        result
    }

    /// A result of 1.1 MB.
    #[tool(read_only)]
    async fn large(&self) -> String {
        "x".repeat(1_100_000)
    }

    /// A result of 2.2 MB.
    #[tool(read_only)]
    async fn huge(&self) -> String {
        "x".repeat(2_200_000)
    }
}

/// Makes the calls that the first message lists, each a name or a name with arguments. With `echo` it ends by
/// repeating its results.
#[async_trait]
impl Model for World {
    fn api(&self) -> Api {
        Api::Anthropic
    }

    fn name(&self) -> &str {
        "planned"
    }

    async fn send(&self, request: Request<'_>) -> Result<String, Error> {
        let messages = serde_json::from_str::<Value>(&request.body).unwrap()["messages"].take();
        let plan: Value = serde_json::from_str(messages[0]["content"][0]["text"].as_str().unwrap()).unwrap();
        let turn = messages.as_array().unwrap().len() / 2;
        self.step(&format!("request {}", turn + 1), "", &plan).await;
        let reply = match plan["turns"][turn].as_array() {
            Some(calls) => calls.iter().fold(Reply::new(), |reply, call| match call.as_str() {
                Some(name) => reply.call(name, json!({})),
                None => reply.call(call[0].as_str().unwrap(), call[1].clone()),
            }),
            None if plan["echo"] == true => {
                let blocks =
                    messages.as_array().unwrap().iter().flat_map(|message| message["content"].as_array().unwrap());
                Reply::new().text(blocks.filter_map(|block| block["content"].as_str()).collect::<Vec<_>>().join(" | "))
            }
            None => Reply::new().text("Over."),
        };
        ScriptedModel::new(self.api()).then(reply).send(request).await
    }
}
