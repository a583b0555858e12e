//! The other ways for a run to end.

use serde_json::json;
use temporal_agent::Input;

use crate::cluster::{Cluster, results, until};
use crate::world::reached;

pub async fn a_cancelled_run_keeps_the_result_of_its_write(cluster: &Cluster) {
    let _worker = cluster.worker("writes");
    cluster.begin("writes", "writing", "", json!([["pump", "charge"]])).await;
    reached(cluster.folder.path(), "writing", "pump").await;
    cluster.cancel("writing").await;
    let output = cluster.output("writing").await;
    assert_eq!(output.unfinished.as_deref(), Some("the run was cancelled"));
    assert_eq!(results(&output), ["pump done", "Not started: the run ended before this call's turn came."]);
}

pub async fn a_cancelled_run_gives_up_a_read_and_a_question(cluster: &Cluster) {
    let _worker = cluster.worker("reads");
    cluster.begin("reads", "reading", "look", json!([["look"]])).await;
    cluster.begin("reads", "asking", "", json!([["refund"]])).await;
    reached(cluster.folder.path(), "reading", "look").await;
    cluster.waiting("asking").await;
    for (id, start) in [("reading", "Interrupted: the run was stopped"), ("asking", "Not started")] {
        cluster.cancel(id).await;
        let results = results(&cluster.output(id).await);
        assert!(results[0].starts_with(start), "{results:?}");
    }
}

pub async fn the_time_budget_ends_a_run(cluster: &Cluster) {
    let _worker = cluster.worker("hurried");
    cluster.begin("hurried", "late", "look", json!([["look"]])).await;
    assert_eq!(cluster.output("late").await.unfinished.as_deref(), Some("the run spent its time budget"));
}

pub async fn the_payload_limit_never_leaves_a_run_stuck(cluster: &Cluster) {
    let _worker = cluster.worker("sizes");
    let input = |bytes| Input { text: "x".repeat(bytes), ..Input::default() };
    cluster.submit("nobody", "under", input(2_097_000)).await.unwrap();
    let refusal = cluster.submit("nobody", "over", input(2_097_153)).await.unwrap_err();
    assert!(format!("{refusal:#}").contains("exceeds limit"), "{refusal:#}");

    cluster.begin("sizes", "result", "", json!([["huge", "large"]])).await;
    let output = cluster.output("result").await;
    assert!(results(&output)[0].starts_with("Interrupted: its result is over Temporal's payload limit"));
    assert_eq!((results(&output)[1].len(), output.unfinished), (1_100_000, None));

    cluster.begin("sizes", "request", "", json!([["large"], ["large"]])).await;
    let output = cluster.output("request").await;
    assert_eq!(output.unfinished.as_deref(), Some("the request failed: it is over Temporal's payload limit"));
    assert_eq!(output.messages, None);
}

pub async fn the_commands_approve_and_deny(cluster: &Cluster) {
    let command = || cluster.command(env!("CARGO_BIN_EXE_temporal-agent"));
    let say = async |arguments: &[&str]| {
        let output = command().args(arguments).output().await.unwrap();
        assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let _worker = command().arg("worker").spawn().unwrap();
    for (ruling, reason, text) in [
        ("approve", &[][..], "Paid 2500 cents back to Ana for order 10231.\n"),
        ("deny", &["Too late."][..], "Denied: this call was not approved, and did not run. Too late.\n"),
    ] {
        say(&["start", ruling, "Refund 10231.", "--context", r#"{"customer":"Ana"}"#]).await;
        let waiting = async || serde_json::from_str(&say(&["waiting", ruling]).await).unwrap();
        let call: tool_core::Call = until(waiting).await;
        say(&[&[ruling, ruling, call.key()], reason].concat()).await;
        assert_eq!(say(&["result", ruling]).await, text);
        let again = command().args(["start", ruling, "Refund 10231."]).output().await.unwrap();
        assert!(!again.status.success(), "{ruling} was started twice");
    }
}
