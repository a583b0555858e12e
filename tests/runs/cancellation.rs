//! Cancelling by signal and by dropping the run.

use std::future::{pending, ready};
use std::sync::{Arc, Barrier};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;
use tool_core::{Context, Decision, End, tool, tools};

use crate::scheduling::Gate;
use crate::support::{Log, Scene, assert_results, calls, sleep};

const INTERRUPTED: &str = "!Interrupted: the run ended while this call was running. Its outcome is unknown.";

#[tokio::test(start_paused = true)]
async fn a_signal_keeps_finished_results_and_drops_reads() {
    let (mut scene, log) = Scene::logged(&["read a 9, read b 1, write c 0"]);
    assert!(matches!(scene.run().cancel_on(sleep(5)).await.end, End::Cancelled));
    sleep(10).await;
    assert_results(&scene.finish().await, &[INTERRUPTED, "did b", "!Not started"]);
    assert_eq!(log.joined(), "+a +b -b");
}

#[tokio::test(start_paused = true)]
async fn a_signal_waits_for_a_write_up_to_its_timeout() {
    for (turn, answer) in [("write a 9, write b 0", "did a"), ("write a 400, write b 0", "!The call timed out")] {
        let (mut scene, log) = Scene::logged(&[turn]);
        assert!(matches!(scene.run().cancel_on(sleep(5)).await.end, End::Cancelled));
        assert_results(&scene.finish().await, &[answer, "!Not started"]);
        sleep(400).await;
        assert_eq!(log.joined(), "+a -a!");
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_can_wait_for_the_signal_and_stop_cleanly() {
    /// Work until told to stop.
    #[tool]
    async fn migrate(context: &Context) -> Result<(), &'static str> {
        context.cancelled().await;
        Err("Rolled back.")
    }
    let mut scene = Scene::new(tools![migrate], calls("migrate"));
    assert!(matches!(scene.run().cancel_on(sleep(5)).await.end, End::Cancelled));
    assert_results(&scene.finish().await, &["!Rolled back."]);
}

#[tokio::test]
async fn a_signal_that_has_already_come_sends_nothing() {
    let (mut scene, _) = Scene::logged(&["write a 0"]);
    assert!(matches!(scene.run().cancel_on(ready(())).await.end, End::Cancelled));
    assert!(scene.model.requests().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_signal_ends_the_wait_for_an_approver() {
    let (mut scene, log) = Scene::logged(&["write a 0, pay b 0"]);
    assert!(matches!(scene.run().approver(|_| pending()).cancel_on(sleep(5)).await.end, End::Cancelled));
    assert_results(&scene.finish().await, &["did a", "!Not started"]);
    assert_eq!(log.joined(), "+a -a");
}

#[tokio::test]
async fn an_approver_takes_no_answer_once_the_signal_has_come() {
    let (mut scene, log) = Scene::logged(&["pay a 0"]);
    let ((cancel, signal), (answer, answers)) = (oneshot::channel(), oneshot::channel());
    let answers = answers.shared();
    let ask = |_| {
        answers.clone().map(|_| {
            log.push("answer taken");
            Decision::Approve
        })
    };
    let mut run = scene.run().approver(ask).cancel_on(signal).into_future();
    assert!((&mut run).now_or_never().is_none());
    cancel.send(()).and(answer.send(())).unwrap();
    assert!(matches!(run.await.end, End::Cancelled));
    assert_eq!(log.joined(), "");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_keeps_real_results_and_lets_a_write_finish() {
    for (turn, after) in
        [("write a 1, write b 9, read c 0", "+a -a +b -b!"), ("write a 1, read b 9, write c 0", "+a -a +b")]
    {
        let (mut scene, log) = Scene::logged(&[turn]);
        timeout(Duration::from_secs(5), scene.run()).await.unwrap_err();
        assert_results(&scene.finish().await, &["did a", INTERRUPTED, "!Not started"]);
        sleep(10).await;
        assert_eq!(log.joined(), after);
    }
}

#[tokio::test(start_paused = true)]
async fn a_result_that_is_ready_but_unseen_survives_a_drop() {
    let (log, gate) = (Log::default(), Arc::new(Gate(Barrier::new(2), Log::default())));
    let mut scene = Scene::new(log.tools().with(gate.clone()).unwrap(), calls("meet, write b 0"));
    let mut run = scene.run().into_future();
    assert!((&mut run).now_or_never().is_none());
    gate.0.wait();
    // The paused clock moves only once the blocking pool is idle.
    sleep(1).await;
    // Even when the task has no budget left to poll with.
    while tokio::task::consume_budget().now_or_never().is_some() {}
    drop(run);
    assert_results(&scene.finish().await, &["Done.", "!Not started"]);
    assert_eq!(log.joined(), "");
}

#[tokio::test(start_paused = true)]
async fn a_panic_in_the_approver_leaves_the_conversation_sendable() {
    let (mut scene, _) = Scene::logged(&["write a 0, pay b 0"]);
    let run = scene.run().approver(|_| async { panic!("no terminal") }).into_future();
    std::panic::AssertUnwindSafe(run).catch_unwind().await.unwrap_err();
    assert_results(&scene.finish().await, &["did a", "!Not started"]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_lets_its_write_finish() {
    let log = Log::default();
    let tools = log.tools();
    timeout(Duration::from_secs(1), tools.call("write", r#"{"tag":"a","seconds":5}"#)).await.unwrap_err();
    sleep(10).await;
    assert_eq!(log.joined(), "+a -a!");
}

#[tokio::test]
async fn no_write_starts_after_the_signal_when_a_tool_has_spent_tokios_budget() {
    /// Cancel the run, and end with no budget left.
    #[tool]
    async fn drain(context: &Context) {
        context.get::<mpsc::Sender<()>>().unwrap().try_send(()).unwrap();
        while tokio::task::consume_budget().now_or_never().is_some() {}
    }
    let (log, (cancel, mut signal)) = (Log::default(), mpsc::channel::<()>(1));
    let mut scene = Scene::new(tools![drain].with(log.clone()).unwrap(), calls("drain, write a 0"));
    let end = scene.run().with(cancel).cancel_on(async move { signal.recv().await }).await.end;
    assert_eq!(log.joined(), "");
    assert!(matches!(end, End::Cancelled));
}

#[tokio::test]
async fn no_write_starts_after_the_time_budget_when_the_timer_had_no_chance_to_fire() {
    /// Hold the runtime's only thread.
    #[tool]
    async fn hog() {
        std::thread::sleep(Duration::from_millis(100));
    }
    let log = Log::default();
    let scene = Scene::new(tools![hog].with(log.clone()).unwrap(), calls("hog, write a 0"));
    let end = scene.set(|runner| runner.time_budget(Duration::from_millis(90))).run().await.end;
    assert_eq!(log.joined(), "");
    assert!(matches!(end, End::TimeBudget));
}

#[tokio::test]
async fn any_of_several_signals_cancels() {
    let (mut scene, _) = Scene::logged(&[]);
    let (come, never) = (|| std::future::ready(()), std::future::pending::<()>);
    assert!(matches!(scene.run().cancel_on(come()).cancel_on(never()).await.end, End::Cancelled));
    assert!(matches!(scene.run().cancel_on(never()).cancel_on(come()).await.end, End::Cancelled));
}
