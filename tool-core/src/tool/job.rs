//! Running a decoded call: its time limit, and writes that must not be cut off.

use std::cell::Cell;
use std::future::{Future, poll_fn};
use std::panic::catch_unwind;
use std::pin::{Pin, pin};
use std::task::{self, Poll};
use std::time::Duration;

use tokio::runtime::{self, Handle};
use tokio::sync::{OwnedSemaphorePermit, watch};
use tokio::task::unconstrained;
use tokio::time::Sleep;
use tracing::{Instrument, Span};

use super::blocking::{Blocking, Queued};
use super::panics::{PANICKED, catch_panic};
use super::{Context, Outcome};

/// A call whose arguments are decoded. It has not started.
pub struct Job(JobKind);

enum JobKind {
    Async(ToolFuture),
    Blocking(Box<Blocking>),
}

type ToolFuture = Pin<Box<dyn Future<Output = Outcome> + Send>>;

/// Tracks the writes that still run after their calls were answered, as after a timeout. Clones track the same writes.
///
/// Each running write holds a receiver of this channel. Nothing is ever sent on it.
#[derive(Clone, Debug, Default)]
pub(crate) struct BackgroundWrites(watch::Sender<Option<OwnedSemaphorePermit>>);

impl BackgroundWrites {
    /// Holds `permit` until this is dropped and all its writes have ended.
    #[cfg(feature = "mcp")]
    pub fn holding(permit: OwnedSemaphorePermit) -> Self {
        Self(watch::Sender::new(Some(permit)))
    }

    pub fn any_running(&self) -> bool {
        !self.0.is_closed()
    }

    /// Waits until no write is running.
    #[cfg_attr(not(feature = "steps"), allow(dead_code))]
    pub async fn wait(&self) {
        self.0.closed().await;
    }
}

/// How to run a job.
#[derive(Clone, Copy)]
pub(super) struct JobOptions<'a> {
    pub timeout: Duration,
    pub grace: Duration,
    pub is_write: bool,
    pub writes: Option<&'a BackgroundWrites>,
    pub context: Option<&'a Context>,
    pub span: &'a Span,
}

/// A job that is being waited for. Dropping it early cancels its context, and moves a write to the background.
struct RunningJob<'a> {
    future: Option<ToolFuture>,
    queued: Option<Queued>,
    runtime: Option<Handle>,
    options: JobOptions<'a>,
}

impl Job {
    /// The job of an async function.
    pub fn future(future: impl Future<Output = Outcome> + Send + 'static) -> Self {
        Self(JobKind::Async(Box::pin(future)))
    }

    /// The job of a function that may block.
    pub fn blocking(function: impl FnOnce() -> Outcome + Send + 'static) -> Self {
        Self(JobKind::Blocking(Box::new(Blocking { function: Box::new(function), queued: Queued::default() })))
    }

    /// For a sync tool, a handle that withdraws the call while it waits for a thread.
    pub(crate) fn queued(&self) -> Option<Queued> {
        match &self.0 {
            JobKind::Async(_) => None,
            JobKind::Blocking(call) => Some(call.queued.clone()),
        }
    }

    /// Gives an async tool its first poll. A sync tool is left to [`wait`](Self::wait).
    #[inline(always)]
    pub(super) fn poll(&mut self, cx: &mut task::Context<'_>, span: &Span) -> Poll<Outcome> {
        match &mut self.0 {
            JobKind::Async(future) => poll_tool(future, cx, span),
            JobKind::Blocking(_) => Poll::Pending,
        }
    }

    /// Waits for a job that its first poll left pending. Most are done at once, so the timer is set only now.
    pub(super) async fn wait(self, options: JobOptions<'_>) -> Outcome {
        let (JobOptions { timeout, grace, context, is_write, .. }, queued) = (options, self.queued());
        let future = match self.0 {
            JobKind::Async(future) => future,
            JobKind::Blocking(call) => Box::pin(call.run(options.context.cloned())),
        };
        let mut job = RunningJob { future: Some(future), queued, runtime: Handle::try_current().ok(), options };
        if let Some(outcome) = job.wait_for(timeout).await {
            return outcome;
        } else if job.withdraw() {
            return Outcome::error(format!(
                "Not started: the call timed out after {timeout:?} while it waited for a thread."
            ));
        }
        if let Some(context) = context.filter(|context| context.is_watched() && !grace.is_zero()) {
            context.cancel();
            if let Some(outcome) = job.wait_for(grace).await {
                return outcome;
            }
        }
        let effect = if is_write { ": it may still take effect" } else { "" };
        Outcome::error(format!("The call timed out after {timeout:?}. Its outcome is unknown{effect}."))
    }
}

/// Polls a tool in its span. A panic is its outcome.
#[inline(always)]
fn poll_tool(future: &mut ToolFuture, cx: &mut task::Context<'_>, span: &Span) -> Poll<Outcome> {
    let _entered = span.enter();
    catch_panic(PANICKED, || future.as_mut().poll(cx)).unwrap_or_else(Poll::Ready)
}

impl RunningJob<'_> {
    /// The tool's outcome, if it comes within `limit`.
    async fn wait_for(&mut self, limit: Duration) -> Option<Outcome> {
        // Unconstrained, or it would never fire for a tool that spends tokio's whole budget at each poll.
        let mut timer = pin!(timer(limit).map(unconstrained));
        poll_fn(|cx| {
            if let Some(Poll::Ready(outcome)) =
                self.future.as_mut().map(|future| poll_tool(future, cx, self.options.span))
            {
                self.future = None;
                return Poll::Ready(Some(outcome));
            }
            timer.as_mut().as_pin_mut().map_or(Poll::Pending, |timer| timer.poll(cx)).map(|()| None)
        })
        .await
    }

    /// Returns true for a sync tool that has no thread yet. It then never starts.
    fn withdraw(&self) -> bool {
        self.queued.as_ref().is_some_and(Queued::withdraw)
    }
}

impl Drop for RunningJob<'_> {
    fn drop(&mut self) {
        let Some(future) = self.future.take() else { return };
        let is_running = !self.withdraw();
        if let Some(context) = self.options.context {
            context.cancel();
        }
        if self.options.is_write
            && is_running
            && let Some(runtime) = &self.runtime
        {
            let running = self.options.writes.map(|writes| writes.0.subscribe());
            let finish = async move {
                let failed = future.await.is_error();
                tracing::warn!(failed, "a write ended after its call was answered with an unknown outcome");
                drop(running);
            };
            runtime.spawn(finish.instrument(self.options.span.clone()));
        } else if catch_panic(PANICKED, || drop(future)).is_err() {
            tracing::warn!("a tool panicked as it was dropped");
        }
    }
}

/// A timer on this runtime, or none if it was built without timers.
pub(crate) fn timer(duration: Duration) -> Option<Sleep> {
    let runtime = Handle::try_current().ok()?;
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
