//! A run that has not started, and what can be set on it.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;

use super::listener::Listener;
use super::{BoxFuture, Event, Report, Steering};
use crate::tool::Values;
use crate::{Call, Outcome};

/// An answer to a call that waits for an approval, or for [its result](Call::needs_result).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// Run it.
    Approve,
    /// Do not run it. The model reads the reason.
    Deny(String),
    /// Run it on these arguments, given as JSON. They are checked again, and the model is told what has changed.
    ApproveWith(String),
    /// This is the result of a call to an [external](crate::Tool::external) tool.
    Answer(Outcome),
}

impl Decision {
    /// The decision where there is no approver and no way to pause.
    pub(super) fn nobody() -> Self {
        Self::Deny("Nobody could be asked.".into())
    }
}

/// A run that starts when it is awaited.
///
/// Dropping its future keeps finished results and leaves the conversation sendable. A write that
/// is running then goes on in the background, and the model is told that its outcome is unknown.
#[must_use = "a run does nothing until it is awaited"]
pub struct Run<'a, T = Report> {
    options: Options<'a>,
    start: Box<dyn FnOnce(Options<'a>) -> BoxFuture<'a, T> + Send + 'a>,
}

/// What the application has set on one run.
#[derive(Default)]
pub(crate) struct Options<'a> {
    pub values: Values,
    pub(super) listener: Listener<'a>,
    pub approver: Option<Box<dyn FnMut(Call) -> BoxFuture<'a, Decision> + Send + 'a>>,
    pub steering: Option<Steering>,
    pub signals: Vec<BoxFuture<'a, ()>>,
}

impl<'a, T> Run<'a, T> {
    pub(crate) fn new<F: Future<Output = T> + Send + 'a>(start: impl FnOnce(Options<'a>) -> F + Send + 'a) -> Self {
        Self { options: Options::default(), start: Box::new(|options| Box::pin(start(options))) }
    }

    /// Attaches a value, such as the signed-in user, for [`Context::get`](crate::Context::get) in this run's calls.
    ///
    /// It is found by its exact type. A pause does not keep it, so attach it again on resuming.
    pub fn with(mut self, value: impl Send + Sync + 'static) -> Self {
        self.options.values.push(Arc::new(value));
        self
    }

    pub(super) fn with_values(mut self, values: Values) -> Self {
        self.options.values = values;
        self
    }

    /// Calls `listener` with each event, after any listener added before it. It must not block.
    pub fn on_event(mut self, listener: impl FnMut(Event) + Send + 'a) -> Self {
        self.options.listener.add(Box::new(listener));
        self
    }

    /// Asks `approver` about each call that needs an approval or [a result](Call::needs_result), and waits.
    /// Without one, the run pauses.
    pub fn approver<F>(mut self, mut approver: impl FnMut(Call) -> F + Send + 'a) -> Self
    where
        F: Future<Output = Decision> + Send + 'a,
    {
        self.options.approver = Some(Box::new(move |call| Box::pin(approver(call))));
        self
    }

    /// Takes the user's messages from `steering` while it runs.
    pub fn steering(mut self, steering: &Steering) -> Self {
        self.options.steering = Some(steering.clone());
        self
    }

    /// Cancels the run when `signal` completes, as `tokio::signal::ctrl_c()` does. Of several, any one cancels it.
    ///
    /// A write that is running is told, and the run waits for its real result, up to its timeout.
    pub fn cancel_on(mut self, signal: impl Future + Send + 'a) -> Self {
        // Unconstrained, or a signal that has come stays unseen after a tool that spent tokio's whole budget.
        self.options.signals.push(Box::pin(tokio::task::unconstrained(async { drop(signal.await) })));
        self
    }
}

impl<'a, T> IntoFuture for Run<'a, T> {
    type Output = T;
    type IntoFuture = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

    fn into_future(self) -> Self::IntoFuture {
        (self.start)(self.options)
    }
}

impl<T> fmt::Debug for Run<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Run").finish_non_exhaustive()
    }
}
