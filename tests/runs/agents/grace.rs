//! A tool's own result after its timeout.

use std::time::Duration;

use tokio::time::Instant;
use tool_core::{Context, tool, tools};

use crate::support::sleep;

/// Stop when told, which takes some seconds.
#[tool(timeout = "10s")]
async fn watch(context: &Context, seconds: u32) -> Result<(), String> {
    context.cancelled().await;
    sleep(seconds).await;
    Err("Killed. The output so far: 1 2 3".into())
}

/// Never look at the context.
#[tool(timeout = "10s")]
async fn ignore(_context: &Context, seconds: u32) {
    sleep(10 + seconds).await;
}

#[tokio::test(start_paused = true)]
async fn only_a_tool_that_watches_gets_a_grace_and_no_longer_than_the_limit() {
    let default = tools![watch, ignore];
    let none = default.clone().limits(|limits| limits.grace = Duration::ZERO);
    for (tools, name, seconds, start, elapsed) in [
        (&default, "watch", 1, "Killed.", 11),
        (&default, "watch", 5, "The call timed out after 10s", 12),
        (&default, "ignore", 1, "The call timed out after 10s", 10),
        (&none, "watch", 1, "The call timed out after 10s", 10),
    ] {
        let began = Instant::now();
        let outcome = tools.call(name, &format!(r#"{{"seconds":{seconds}}}"#)).await;
        assert!(
            outcome.text().starts_with(start) && began.elapsed().as_secs() == elapsed,
            "{name} {seconds}: {outcome:?}"
        );
    }
}

#[tokio::test]
async fn a_sync_tool_that_looks_for_cancellation_gets_it_too() {
    /// Work until told to stop.
    #[tool(read_only, timeout = "200ms")]
    fn count(context: &Context) -> &'static str {
        while !context.is_cancelled() {
            std::thread::yield_now();
        }
        "Got this far."
    }
    let tools = tools![count].limits(|limits| limits.grace = Duration::from_secs(60));
    assert_eq!(tools.call("count", "{}").await.text(), "Got this far.");
}
