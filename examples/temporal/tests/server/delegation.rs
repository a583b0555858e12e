//! A sub-agent, and results that come from outside.

use serde_json::json;
use tool_core::Call;

use crate::cluster::{Cluster, results, until};
use crate::world::entries;

const QUEUE: &str = "team";
const ID: &str = "lead";

pub async fn a_sub_agent_waits_for_an_approval_and_results_across_workers(cluster: &Cluster) {
    let command = async |arguments: &[&str]| {
        let output = cluster.command(env!("CARGO_BIN_EXE_temporal-agent")).args(arguments).output().await.unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    };
    let requested = async |count: usize| {
        let calls = async || serde_json::from_str::<Vec<Call>>(&command(&["requested", ID]).await.ok()?).ok();
        until(async || calls().await.filter(|calls| calls.len() == count)).await
    };
    let folder = cluster.folder.path();
    let mut first = cluster.worker(QUEUE);
    let turns = json!([["charge", ["transfer", { "cents": 900 }]], ["fetch", "fetch", "fetch"]]);
    let task = json!({ "run": "helper", "echo": true, "turns": turns }).to_string();
    cluster.begin(QUEUE, ID, "", json!([[["helper", { "task": task }]], ["fetch"]])).await;

    let transfer = cluster.waiting(ID).await;
    assert_eq!((transfer.name(), transfer.argument("cents")), ("transfer", Some(900)));
    assert!(command(&["answer", ID, transfer.key(), "Done."]).await.unwrap_err().contains("needs an approval"));
    assert!(entries(folder, ID, "transfer").is_empty());
    command(&["approve", ID, transfer.key(), "--arguments", r#"{"cents":500}"#]).await.unwrap();

    let calls = requested(3).await;
    assert_eq!(command(&["waiting", ID]).await.unwrap(), "null\n");
    assert!(command(&["approve", ID, calls[0].key()]).await.unwrap_err().contains("needs a result"));
    command(&["deny", ID, calls[2].key(), "Too far."]).await.unwrap();
    assert!(command(&["answer", ID, calls[2].key(), "Found."]).await.unwrap_err().contains("no call with this key"));

    // Another worker replays the run as far as here. The calls are answered against the model's order.
    first.kill().await.unwrap();
    let _second = cluster.worker(QUEUE);
    assert_eq!(requested(2).await, calls[..2]);
    command(&["answer", ID, calls[1].key(), "Lost.", "--error"]).await.unwrap();
    command(&["answer", ID, calls[0].key(), "Here."]).await.unwrap();
    command(&["answer", ID, requested(1).await[0].key(), "There."]).await.unwrap();

    let output = cluster.output(ID).await;
    let helped = [
        "charge done",
        "transfer done with 500\n\n[The approver changed these arguments: {\"cents\":500}]",
        "Here.",
        "Lost.",
        "Denied: this call was not approved, and did not run. Too far.",
    ];
    assert_eq!((results(&output), output.unfinished), (vec![helped.join(" | "), "There.".into()], None));
    for (run, step) in [(ID, "charge"), (ID, "transfer"), ("helper", "request 1"), ("helper", "request 2")] {
        assert_eq!(entries(folder, run, step).len(), 1, "{run}, {step}");
    }
}
