//! Running a decoded call: panics, the time limit, and writes that must not be cut off.

use std::cell::Cell;
use std::future::{Future, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{self, Poll, ready};
use std::time::Duration;

use tokio::runtime::{self, Handle};
use tokio::sync::OwnedSemaphorePermit;
use tokio::task::unconstrained;
use tokio::time::Sleep;
use tracing::{Instrument, Span};

use super::blocking::{Blocking, Queued};
use super::{Context, Outcome};

pub(super) const PANICKED: &str = "The tool failed unexpectedly. It may have done part of its work.";

/// A call whose arguments are decoded. It has not started.
pub struct Job(Work);

enum Work {
    Async(ToolFuture),
    Blocking(Box<Blocking>),
}

type ToolFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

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
    future: Option<ToolFuture>,
    queued: Option<Queued>,
    runtime: Option<Handle>,
    terms: Terms<'a>,
}

impl Job {
    /// The job of an async function.
    pub fn future(future: impl Future<Output = Outcome> + Send + 'static) -> Self {
        Self(Work::Async(Box::pin(future)))
    }

    /// The job of a function that may block.
    pub fn blocking(function: impl FnOnce() -> Outcome + Send + 'static) -> Self {
        Self(Work::Blocking(Box::new(Blocking::new(Box::new(function)))))
    }

    /// For a sync tool, the means to withdraw the call while it waits for a thread.
    pub(crate) fn queued(&self) -> Option<Queued> {
        match &self.0 {
            Work::Async(_) => None,
            Work::Blocking(call) => Some(call.queued.clone()),
        }
    }

    /// Gives an async tool its first poll. A sync tool is left to [`finish`](Self::finish).
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut task::Context<'_>, span: &Span) -> Poll<Outcome> {
        match &mut self.0 {
            Work::Async(future) => poll_tool(future, cx, span),
            Work::Blocking(_) => Poll::Pending,
        }
    }

    /// Waits for a job that its first poll left pending. Most are done at once, so the timer is set only now.
    pub(super) async fn finish(self, terms: Terms<'_>) -> Outcome {
        let (limit, span, queued) = (terms.timeout, terms.span, self.queued());
        let future = match self.0 {
            Work::Async(future) => future,
            Work::Blocking(call) => Box::pin(call.run(terms.context.cloned())),
        };
        let mut started = Started { future: Some(future), queued, runtime: Handle::try_current().ok(), terms };
        // Unconstrained, or it would never fire for a tool that spends tokio's whole budget at each poll.
        let mut timer = pin!(started.runtime.as_ref().and_then(|runtime| timer(runtime, limit)).map(unconstrained));
        poll_fn(|cx| {
            if let Some(Poll::Ready(outcome)) = started.future.as_mut().map(|future| poll_tool(future, cx, span)) {
                started.future = None;
                return Poll::Ready(outcome);
            }
            ready!(timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx)));
            Poll::Ready(Outcome::error(if started.withdraw() {
                format!("Not started: the call timed out after {limit:?} while it waited for a thread.")
            } else {
                let effect = if started.terms.is_write { ": it may still take effect" } else { "" };
                format!("The call timed out after {limit:?}. Its outcome is unknown{effect}.")
            }))
        })
        .await
    }
}

/// Polls a tool in its span. A panic is its outcome.
#[inline(always)]
fn poll_tool(future: &mut ToolFuture, cx: &mut task::Context<'_>, span: &Span) -> Poll<Outcome> {
    let _entered = span.enter();
    guard(PANICKED, || future.as_mut().poll(cx)).unwrap_or_else(Poll::Ready)
}

impl Started<'_> {
    /// Returns true for a sync tool that has no thread yet. It then never starts.
    fn withdraw(&self) -> bool {
        self.queued.as_ref().is_some_and(Queued::withdraw)
    }
}

impl Drop for Started<'_> {
    fn drop(&mut self) {
        let Some(future) = self.future.take() else { return };
        let is_running = !self.withdraw();
        self.terms.context.inspect(|context| context.cancel());
        if let Some(runtime) = self.runtime.as_ref().filter(|_| self.terms.is_write && is_running) {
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

/// A timer on this runtime, or none if it was built without timers.
fn timer(runtime: &Handle, duration: Duration) -> Option<Sleep> {
    thread_local! {
        static WITHOUT_TIMERS: Cell<Option<runtime::Id>> = const { Cell::new(None) };
    }
    if WITHOUT_TIMERS.get() == Some(runtime.id()) {
        return None;
    }
    // Tokio says so only by panicking. The panic hook prints that, so the answer is kept for the next call.
    let timer = catch_unwind(|| tokio::time::sleep(duration)).ok();
    if timer.is_none() {
        WITHOUT_TIMERS.set(Some(runtime.id()));
        tracing::warn!("the tokio runtime has no timers, so calls have no timeout");
    }
    timer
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
