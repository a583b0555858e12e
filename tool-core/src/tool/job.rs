//! Running a decoded call: panics, the time limit, and writes that must not be cut off.

use std::future::{Future, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::unconstrained;
use tracing::{Instrument, Span};

use super::{Context, Outcome};

const PANICKED: &str = "The tool failed unexpectedly. It may have done part of its work.";

/// A call whose arguments are decoded. It starts when it is first polled.
pub struct Job(Pin<Box<dyn Future<Output = Outcome> + Send>>);

/// The writes that go on after their calls were answered. A clone sees the same ones, and adds none.
#[derive(Clone, Debug, Default)]
pub(crate) struct Writes(Arc<Token>);

/// Each such write holds a clone of what is inside.
#[derive(Debug, Default)]
struct Token(Arc<Option<OwnedSemaphorePermit>>);

impl Writes {
    /// Keeps a place among the calls at once until the write has ended.
    #[cfg(feature = "mcp")]
    pub fn holding(place: OwnedSemaphorePermit) -> Self {
        Self(Arc::new(Token(Arc::new(Some(place)))))
    }

    pub fn any_running(&self) -> bool {
        Arc::strong_count(&self.0.0) > 1
    }
}

/// What a job needs besides itself.
pub(super) struct Terms<'a> {
    pub timeout: Duration,
    pub is_write: bool,
    pub writes: Option<&'a Writes>,
    pub context: Option<&'a Context>,
    pub span: &'a Span,
}

/// A job that was not done at once. Dropping it early tells the tool, and leaves a write to finish by itself.
struct Started<'a> {
    job: Option<Job>,
    runtime: Option<Handle>,
    terms: Terms<'a>,
}

impl Job {
    /// The job of an async function.
    pub fn future(future: impl Future<Output = Outcome> + Send + 'static) -> Self {
        Self(Box::pin(future))
    }

    /// The job of a function that may block.
    pub fn blocking(function: impl FnOnce() -> Outcome + Send + 'static) -> Self {
        on_blocking_pool(Box::new(function))
    }

    /// Polls the tool in its span. A panic is its outcome.
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut task::Context<'_>, span: &Span) -> Poll<Outcome> {
        let _entered = span.enter();
        guard(PANICKED, || self.0.as_mut().poll(cx)).unwrap_or_else(Poll::Ready)
    }

    /// Waits for a job that its first poll left pending. Most are done at once, so the timer is set only now.
    pub(super) async fn finish(self, terms: Terms<'_>) -> Outcome {
        let (limit, span) = (terms.timeout, terms.span);
        let mut started = Started { job: Some(self), runtime: Handle::try_current().ok(), terms };
        // Unconstrained, or it would never fire for a tool that spends tokio's whole budget at each poll.
        let mut timer = pin!(started.runtime.as_ref().map(|_| unconstrained(tokio::time::sleep(limit))));
        poll_fn(|cx| {
            if let Some(Poll::Ready(outcome)) = started.job.as_mut().map(|job| job.poll(cx, span)) {
                started.job = None;
                return Poll::Ready(outcome);
            }
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx)));
            let effect = if started.terms.is_write { ": it may still take effect" } else { "" };
            Poll::Ready(Outcome::error(format!("The call timed out after {limit:?}. Its outcome is unknown{effect}.")))
        })
        .await
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let Some(Job(future)) = self.job.take() else { return };
        self.terms.context.inspect(|context| context.cancel());
        if let Some(runtime) = self.runtime.as_ref().filter(|_| self.terms.is_write) {
            let running = self.terms.writes.map(|writes| Arc::clone(&writes.0.0));
            let finish = async move {
                let failed = future.await.is_error();
                tracing::warn!(failed, "a write ended after its call was answered with an unknown outcome");
                drop(running);
            };
            runtime.spawn(finish.instrument(self.terms.span.clone()));
        } else if guard(PANICKED, || drop(future)).is_err() {
            tracing::warn!("a tool panicked as it was dropped");
        }
    }
}

fn on_blocking_pool(function: Box<dyn FnOnce() -> Outcome + Send>) -> Job {
    Job::future(async move {
        let Ok(runtime) = Handle::try_current() else {
            return Outcome::error("The tool did not run: a tool that is not async needs a tokio runtime.");
        };
        let span = Span::current();
        let task =
            runtime.spawn_blocking(move || guard(PANICKED, || span.in_scope(function)).unwrap_or_else(|panic| panic));
        // A run that is being dropped polls only once more, and must get a result that is there.
        unconstrained(task).await.unwrap_or_else(|error| Outcome::error(PANICKED).because(error))
    })
}

/// Runs the application's code. A panic becomes an error with this message.
#[inline(always)]
pub(crate) fn guard<T>(message: &str, code: impl FnOnce() -> T) -> Result<T, Outcome> {
    catch_unwind(AssertUnwindSafe(code)).map_err(|panic| Outcome::from_panic(message, &*panic))
}

pub(crate) async fn guard_async<T>(message: &str, future: impl Future<Output = T>) -> Result<T, Outcome> {
    let mut future = pin!(future);
    poll_fn(|cx| {
        guard(message, || future.as_mut().poll(cx)).map_or_else(|panic| Poll::Ready(Err(panic)), |poll| poll.map(Ok))
    })
    .await
}
