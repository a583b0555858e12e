//! Turning a panic in the application's code into an error outcome.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use super::Outcome;

pub(super) const PANICKED: &str = "The tool failed unexpectedly. It may have done part of its work.";

/// Runs `code`. If it panics, the model reads `message`, and the panic's text becomes the outcome's cause.
#[inline(always)]
pub(super) fn catch_panic<T>(message: &str, code: impl FnOnce() -> T) -> Result<T, Outcome> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| Outcome::from_panic(message, &*panic))
}

pub(super) async fn catch_panic_async<T>(message: &str, future: impl Future<Output = T>) -> Result<T, Outcome> {
    let mut future = pin!(future);
    poll_fn(|cx| match catch_panic(message, || future.as_mut().poll(cx)) {
        Ok(poll) => poll.map(Ok),
        Err(panic) => Poll::Ready(Err(panic)),
    })
    .await
}
