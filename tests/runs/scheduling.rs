//! Which calls run when, and what a timeout does.

use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;

use tool_core::{Context, Event, Toolset, tool, tools};

use crate::support::{Log, Scene, assert_results, calls, sleep};

#[tokio::test(start_paused = true)]
async fn only_neighbouring_reads_overlap_and_results_keep_call_order() {
    let (mut scene, log) = Scene::logged(&["read a 2, read b 1, write c 2, write d 1, read e 2, read f 1"]);
    assert_results(&scene.finish().await, &["did a", "did b", "did c", "did d", "did e", "did f"]);
    assert_eq!(log.joined(), "+a +b -b -a +c -c +d -d +e +f -f -e");
}

#[tokio::test(start_paused = true)]
async fn two_appends_lose_nothing() {
    struct File(Mutex<String>);
    #[tool]
    impl File {
        /// Read, wait and write back.
        #[tool]
        async fn append(&self, tag: &str, seconds: u32) {
            let old = self.0.lock().unwrap().clone();
            sleep(seconds).await;
            *self.0.lock().unwrap() = old + tag;
        }
    }
    let file = Arc::new(File(Mutex::default()));
    Scene::new(Toolset::new().with(file.clone()).unwrap(), calls("append a 2, append b 1")).finish().await;
    assert_eq!(*file.0.lock().unwrap(), "ab");
}

#[tokio::test(start_paused = true)]
async fn sixteen_calls_run_at_once_unless_set_otherwise() {
    for (limit, most) in [(None, 16), (Some(3), 3), (Some(0), 1)] {
        let log = Log::default();
        let tools = log.tools().limits(|limits| limits.calls_at_once = limit.unwrap_or(limits.calls_at_once));
        assert_results(&Scene::new(tools, calls(&["read a 1"; 40].join(", "))).finish().await, &["did a"; 40]);
        let alive = log.lines().into_iter().scan(0, |alive, line| {
            *alive += if line == "+a" { 1 } else { -1 };
            Some(*alive)
        });
        assert_eq!(alive.max(), Some(most));
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_has_300_seconds_and_a_late_read_is_dropped() {
    let (mut scene, log) = Scene::logged(&["read a 299, read b 301, write c 0"]);
    let timed_out = "!The call timed out after 300s. Its outcome is unknown";
    assert_results(&scene.finish().await, &["did a", timed_out, "did c"]);
    sleep(10).await;
    assert_eq!(log.joined(), "+a +b -a +c -c");
}

#[tokio::test(start_paused = true)]
async fn a_tools_own_timeout_beats_the_toolsets() {
    let tools = Log::default().tools().limits(|limits| limits.timeout = Duration::from_secs(2));
    let tools = tools.configure("write", |tool| tool.timeout(Duration::MAX)).unwrap();
    let results = Scene::new(tools, calls("read a 3, write b 1000")).finish().await;
    assert_results(&results, &["!The call timed out after 2s", "did b"]);
}

#[tokio::test(start_paused = true)]
async fn no_write_starts_while_one_that_timed_out_lives() {
    let (mut scene, log) = Scene::logged(&["write a 400, write b 0", "write c 0, read d 200", "write e 0"]);
    let held = "!Not started: an earlier call that makes changes timed out and is still running.";
    assert_results(&scene.finish().await, &["!The call timed out", held, held, "did d", "did e"]);
    assert_eq!(log.joined(), "+a +d -a! -d +e -e");
}

/// Blocks until the test, or another call, meets it.
pub struct Gate(pub Barrier, pub Log);

#[tool]
impl Gate {
    /// Block in a read.
    #[tool(read_only)]
    fn meet(&self) {
        self.0.wait();
    }

    /// Block in a write, and once more when that is logged.
    #[tool(timeout = "10s")]
    fn stall(&self, context: &Context) {
        context.progress("started");
        self.0.wait();
        self.1.push(format!("told: {}", context.is_cancelled()));
        self.0.wait();
    }
}

#[tokio::test]
async fn blocking_reads_overlap_on_a_runtime_of_one_thread() {
    let tools = Toolset::new().with(Gate(Barrier::new(2), Log::default())).unwrap();
    assert_results(&Scene::new(tools, calls("meet, meet")).finish().await, &["Done."; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_blocking_write_times_out_and_is_told() {
    let log = Log::default();
    let gate = Arc::new(Gate(Barrier::new(2), log.clone()));
    let mut scene = Scene::new(log.tools().with(gate.clone()).unwrap(), calls("stall, write a 0, read b 0"));
    // The time runs out only once the tool has its thread.
    let run = scene.run().on_event(|event| {
        if matches!(event, Event::Progress { .. }) {
            tokio::spawn(tokio::time::advance(Duration::from_secs(11)));
        }
    });
    run.await.into_text().unwrap();
    let results = scene.sent();
    gate.0.wait();
    gate.0.wait();
    assert_results(&results, &["!The call timed out", "!Not started", "did b"]);
    assert_eq!(log.joined(), "+b -b told: true");
}

/// Use up tokio's budget at every poll, as reading from an endless source does.
#[tool(read_only)]
async fn spin(context: &Context) {
    for _ in 0..100_000 {
        tokio::task::consume_budget().await;
    }
    context.progress("spun to the end");
}

#[tokio::test(start_paused = true)]
async fn a_busy_tool_starves_neither_its_neighbour_nor_a_timer() {
    for (timeout, signal, answer) in [(5, 1000, "!The call timed out"), (1000, 5, "!Interrupted")] {
        let tools = tools![spin].with(Log::default()).unwrap();
        let tools = tools.limits(|limits| limits.timeout = Duration::from_secs(timeout));
        let mut scene = Scene::new(tools, calls("spin, read a 1"));
        // The paused clock does not move by itself while a task is busy.
        let clock = tokio::spawn(async {
            for _ in 0..100 {
                tokio::time::advance(Duration::from_millis(100)).await;
            }
        });
        let run = scene.run().on_event(|event| assert!(!matches!(event, Event::Progress { .. })));
        if run.cancel_on(sleep(signal)).await.into_text().is_err() {
            scene.finish().await;
        }
        assert_results(&scene.sent(), &[answer, "did a"]);
        clock.await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_while_a_late_read_is_dropped_does_not_end_the_run() {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("dropped halfway");
        }
    }
    /// Hang.
    #[tool(read_only)]
    async fn hang() {
        let _bomb = Bomb;
        std::future::pending::<()>().await;
    }
    assert_results(&Scene::new(tools![hang], calls("hang")).finish().await, &["!The call timed out"]);
}
