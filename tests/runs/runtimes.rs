//! A runtime whose blocking pool is full, and one without timers.

use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tool_core::{Api, Context, End, tool, tools};

use crate::pool::Pool;
use crate::support::{Log, Scene, assert_results, calls};

#[test]
fn a_call_that_waits_for_a_thread_never_starts_once_its_run_is_stopped() {
    for name in ["store", "load"] {
        for how in ["signal", "time budget", "drop"] {
            Pool::with(async |pool, tools| {
                let mut scene = Scene::new(tools, calls(name)).set(|runner| runner.time_budget(Duration::from_secs(2)));
                let (cancel, signal) = oneshot::channel();
                pool.fill();
                let mut run = scene.run().cancel_on(signal).into_future();
                assert!((&mut run).now_or_never().is_none());
                match how {
                    "signal" => {
                        cancel.send(()).unwrap();
                        assert!(matches!(run.now_or_never().unwrap().end, End::Cancelled));
                    }
                    "time budget" => {
                        tokio::time::advance(Duration::from_secs(3)).await;
                        assert!(matches!(run.now_or_never().unwrap().end, End::TimeBudget));
                    }
                    _ => drop(run),
                }
                assert_eq!(pool.drain(), 0, "{name}, {how}");
                assert_results(&scene.finish().await, &["!Not started"]);
            });
        }
    }
}

#[test]
fn a_call_that_times_out_waiting_for_a_thread_never_starts_and_blocks_no_later_turn() {
    for name in ["store", "load"] {
        Pool::with(async |pool, tools| {
            let tools = tools.with(Log::default()).unwrap();
            let mut scene = Scene::on(Api::Anthropic, tools, [calls(name), calls("write a 0")]);
            pool.fill();
            let (results, ()) = tokio::join!(biased; scene.finish(), tokio::time::advance(Duration::from_secs(6)));
            assert_results(&results, &["!Not started: the call timed out after 5s", "did a"]);
            assert_eq!(pool.drain(), 0);
        });
    }
}

#[test]
fn a_cancelled_context_keeps_a_call_from_starting_whichever_side_sees_it_first() {
    for is_thread_first in [true, false] {
        Pool::with(async |pool, tools| {
            let context = Context::new();
            pool.fill();
            let mut call = Box::pin(tools.call_with("store", "{}", context.clone()));
            assert!((&mut call).now_or_never().is_none());
            context.cancel();
            if is_thread_first {
                pool.drain();
            }
            assert!(call.await.text().starts_with("Not started"));
            assert_eq!(pool.drain(), 0);
        });
    }
}

#[test]
fn a_call_that_waits_for_a_thread_starts_unless_it_is_dropped() {
    Pool::with(async |pool, tools| {
        pool.fill();
        assert!(tools.call("store", "{}").now_or_never().is_none());
        let mut kept = Box::pin(tools.call("store", "{}"));
        assert!((&mut kept).now_or_never().is_none());
        assert_eq!((pool.drain(), kept.await.text()), (1, "Done."));
    });
}

#[test]
fn tools_run_with_no_timeout_on_a_runtime_without_timers() {
    /// Yield.
    #[tool(timeout = "1ms")]
    async fn wait() {
        tokio::task::yield_now().await;
    }
    /// Block.
    #[tool(timeout = "1ms")]
    fn block() {}
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let mut scene = Scene::new(tools![wait, block], calls("wait, block, wait"));
    assert_results(&runtime.block_on(scene.finish()), &["Done."; 3]);

    let timed = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    assert_results(&timed.block_on(Scene::logged(&["read a 400"]).0.finish()), &["!The call timed out"]);
}
