//! Running a sync tool on tokio's blocking pool, where it may have to wait for a thread.

use std::future::{pending, poll_fn};
use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use tokio::runtime::Handle;
use tokio::task::unconstrained;
use tracing::Span;

use super::panics::{PANICKED, catch_panic};
use super::{Context, Outcome};

const CANCELLED: &str = "Not started: the call was cancelled while it waited for a thread.";

/// A decoded call to a sync tool.
pub(super) struct Blocking {
    pub function: Box<dyn FnOnce() -> Outcome + Send>,
    pub queued: Queued,
}

/// Decides the race between a queued call getting a thread and being withdrawn. The first to happen wins.
#[derive(Clone, Default)]
pub(crate) struct Queued(Arc<OnceLock<bool>>);

impl Queued {
    /// Returns whether the call may start.
    fn start(&self) -> bool {
        *self.0.get_or_init(|| true)
    }

    /// Returns true if the call has not started. It then never will.
    pub fn withdraw(&self) -> bool {
        !*self.0.get_or_init(|| false)
    }
}

impl Blocking {
    /// Runs the function, unless the call is withdrawn or its context is cancelled before it gets a thread.
    pub async fn run(self, context: Option<Context>) -> Outcome {
        let Ok(runtime) = Handle::try_current() else {
            return Outcome::error("The tool did not run: a tool that is not async needs a tokio runtime.");
        };
        let (queued, on_thread, span) = (self.queued.clone(), context.clone(), Span::current());
        // Unconstrained, since a run that is being dropped polls only once more, and must get a result that is there.
        let mut task = unconstrained(runtime.spawn_blocking(move || span.in_scope(|| self.call(on_thread))));
        let mut withdrawn = pin!(async {
            if let Some(context) = context {
                context.cancellation().wait().await;
                if queued.withdraw() {
                    return Outcome::error(CANCELLED);
                }
            }
            pending().await
        });
        poll_fn(|cx| match Pin::new(&mut task).poll(cx) {
            Poll::Ready(ended) => Poll::Ready(ended.unwrap_or_else(|error| Outcome::error(PANICKED).because(error))),
            Poll::Pending => withdrawn.as_mut().poll(cx),
        })
        .await
    }

    fn call(self, context: Option<Context>) -> Outcome {
        // The task that waits for this call may not have been polled since the cancellation.
        if context.is_some_and(|context| context.cancellation().initialized()) {
            self.queued.withdraw();
        }
        if !self.queued.start() {
            return Outcome::error(CANCELLED);
        }
        catch_panic(PANICKED, self.function).unwrap_or_else(|panic| panic)
    }
}
