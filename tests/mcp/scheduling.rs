//! Calls at once, and cancellation.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::CallToolRequest;
use rmcp::service::RequestHandle;
use serde_json::json;
use tokio::sync::Semaphore;
use tool_core::{Context, Toolset, tool};

use crate::pool::Pool;
use crate::support::*;

/// Tools that wait until they are let through.
pub struct Gate {
    pub log: Log,
    pub open: Semaphore,
}

#[tool]
impl Gate {
    /// Write.
    #[tool]
    async fn write(&self, context: &Context, n: u8) {
        self.log.add(format!("start {n}"));
        context.progress("waiting");
        let (context, log) = (context.clone(), self.log.clone());
        tokio::spawn(async move {
            context.cancelled().await;
            log.add(format!("told {n}"));
        });
        self.open.acquire().await.unwrap().forget();
        self.log.add(format!("end {n}"));
    }

    /// Read.
    #[tool(read_only)]
    async fn read(&self, context: &Context, n: u8) {
        self.write(context, n).await;
    }
}

pub fn gate(at_once: usize) -> (Toolset, Arc<Gate>) {
    let gate = Arc::new(Gate { log: Log::default(), open: Semaphore::new(0) });
    (Toolset::new().with(Arc::clone(&gate)).unwrap().limits(|limits| limits.calls_at_once = at_once), gate)
}

/// Sends a call, and lets everything that can happen do so.
async fn start(client: &Client, name: &str, n: u8) -> RequestHandle<rmcp::RoleClient> {
    let call = CallToolRequest::new(request(name, json!({ "n": n })));
    let handle = client.send_cancellable_request(call.into(), Default::default()).await.unwrap();
    tokio::time::sleep(Duration::from_secs(1)).await;
    handle
}

#[tokio::test(start_paused = true)]
async fn calls_past_the_limit_wait_and_a_cancelled_one_never_starts() {
    let (tools, gate) = gate(2);
    let client = connect(tools, &NEW).await;
    let _running = (start(&client, "write", 1).await, start(&client, "write", 2).await);
    start(&client, "write", 3).await.cancel(None).await.unwrap();
    let last = start(&client, "write", 4).await;
    assert_eq!(gate.log.lines(), ["start 1", "start 2"]);
    gate.open.add_permits(9);
    assert_eq!(json!(last.await_response().await.unwrap())["isError"], false);
    assert!(!gate.log.lines().contains(&"start 3".into()));
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_read_is_dropped_and_a_cancelled_write_finishes() {
    for revision in [OLD, NEW] {
        let (tools, gate) = gate(1);
        let client = connect(tools, &revision).await;
        for (name, n) in [("read", 1), ("write", 2)] {
            start(&client, name, n).await.cancel(None).await.unwrap();
            gate.log.wait_for(&format!("told {n}")).await;
        }
        gate.open.add_permits(2);
        gate.log.wait_for("end 2").await;
        assert_eq!(gate.log.lines(), ["start 1", "told 1", "start 2", "told 2", "end 2"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_timed_out_keeps_its_place_until_it_ends() {
    let (tools, gate) = gate(1);
    let client = connect(tools, &NEW).await;
    assert_error(&call(&client, "write", json!({ "n": 1 })).await, "timed out");
    assert_error(&call(&client, "write", json!({ "n": 2 })).await, "Not started");
    gate.open.add_permits(2);
    assert_eq!(call(&client, "write", json!({ "n": 3 })).await["isError"], false);
    assert_eq!(gate.log.lines(), ["start 1", "told 1", "end 1", "start 3", "end 3"]);
}

#[test]
fn a_cancelled_call_that_waits_for_a_thread_never_starts() {
    Pool::with(async |pool, tools| {
        let (more, gate) = gate(1);
        gate.open.add_permits(2);
        let client = connect(more.with(tools).unwrap(), &NEW).await;
        pool.fill();
        for name in ["store", "load"] {
            let request = CallToolRequest::new(request(name, json!({})));
            let handle = client.send_cancellable_request(request.into(), Default::default()).await.unwrap();
            // A later request has been answered, so the server has taken up this one.
            client.list_all_tools().await.unwrap();
            handle.cancel(None).await.unwrap();
            // This needs the server's only place, which the cancelled call must have given up.
            assert_eq!(call(&client, "write", json!({ "n": 1 })).await["isError"], false);
        }
        assert_eq!(pool.drain(), 0);
    });
}
