//! What a tool may know about its call, beyond the arguments.

use std::any::{Any, type_name};
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::SetOnce;

use super::{Fatal, Outcome};

pub(crate) type Values = Vec<Arc<dyn Any + Send + Sync>>;

/// What a tool may know about its call. A `&Context` parameter is not in the tool's schema.
///
/// One context is one call, and its clones share its key and its cancellation signal. A run makes
/// them for you. Make your own for [`Toolset::call_with`](crate::Toolset::call_with), or to call
/// the function in a test.
#[derive(Clone)]
pub struct Context(Arc<ContextInner>);

#[derive(Clone)]
struct ContextInner {
    id: String,
    key: String,
    values: Values,
    progress: Option<Arc<dyn Fn(String) + Send + Sync>>,
    signals: Arc<Signals>,
}

/// What a tool and its caller tell each other.
#[derive(Default)]
struct Signals {
    cancelled: SetOnce<()>,
    /// Whether the tool has looked or waited for a cancellation.
    is_watched: AtomicBool,
    ends_run: AtomicBool,
}

impl Context {
    /// A context with a new key, which is also its id.
    pub fn new() -> Self {
        let key = crate::random::key();
        Self::of_call(key.clone(), key, Values::new())
    }

    pub(crate) fn of_call(id: String, key: String, values: Values) -> Self {
        Self(Arc::new(ContextInner { id, key, values, progress: None, signals: Arc::default() }))
    }

    /// Attaches a value for [`get`](Self::get), in place of any other of its type.
    #[must_use]
    pub fn with<T: Send + Sync + 'static>(mut self, value: T) -> Self {
        Arc::make_mut(&mut self.0).values.push(Arc::new(value));
        self
    }

    /// Sets the provider's id for the call.
    #[must_use]
    pub fn with_id(mut self, id: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).id = id.into();
        self
    }

    /// Sets the key, for a call that you are making again.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).key = key.into();
        self
    }

    /// Sets where [`progress`](Self::progress) goes.
    #[must_use]
    pub fn on_progress(mut self, listener: impl Fn(String) + Send + Sync + 'static) -> Self {
        Arc::make_mut(&mut self.0).progress = Some(Arc::new(listener));
        self
    }

    /// The provider's id for the call. Providers repeat ids, so use [`key`](Self::key) to tell calls apart.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// An idempotency key: unique across runs, and the same when a run is resumed.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// The value of exactly this type that the application attached. The model can neither see nor set it.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        self.0.values.iter().rev().find_map(|value| value.downcast_ref())
    }

    /// Like [`get`](Self::get), for a value that the tool cannot do without.
    ///
    /// # Errors
    ///
    /// [`Fatal`], naming the type, since a value that the application left out is nothing the model can fix.
    pub fn require<T: 'static>(&self) -> Result<&T, Fatal> {
        self.get()
            .ok_or_else(|| Fatal::new(format!("The application attached no `{}` to this call.", type_name::<T>())))
    }

    /// Tells the application how the call is going.
    pub fn progress(&self, message: impl Into<String>) {
        if let Some(listener) = &self.0.progress {
            listener(message.into());
        }
    }

    /// Asks the tool to stop. A sync tool that has no thread yet does not start.
    pub fn cancel(&self) {
        // It fails if the call is already cancelled.
        let _ = self.0.signals.cancelled.set(());
    }

    /// Whether the call has timed out or been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.watch().initialized()
    }

    /// Waits until the call times out or is cancelled.
    ///
    /// A tool that watches for this, here or with [`is_cancelled`](Self::is_cancelled), has a
    /// [grace](crate::Limits::grace) after its timeout in which to return its own result.
    pub async fn cancelled(&self) {
        self.watch().wait().await;
    }

    /// Ends the run as done if this call succeeds, with its result as the run's text. No later call starts.
    pub fn end_run(&self) {
        self.0.signals.ends_run.store(true, Ordering::Relaxed);
    }

    /// Marks the outcome of this call if it ends the run.
    pub(crate) fn mark(&self, outcome: Outcome) -> Outcome {
        Outcome { ends_run: !outcome.is_error && self.0.signals.ends_run.load(Ordering::Relaxed), ..outcome }
    }

    fn watch(&self) -> &SetOnce<()> {
        self.0.signals.is_watched.store(true, Ordering::Relaxed);
        self.cancellation()
    }

    /// The cancellation signal, for the library's own use, which does not count as the tool watching it.
    pub(super) fn cancellation(&self) -> &SetOnce<()> {
        &self.0.signals.cancelled
    }

    pub(super) fn is_watched(&self) -> bool {
        self.0.signals.is_watched.load(Ordering::Relaxed)
    }

    pub(crate) fn values(&self) -> &Values {
        &self.0.values
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Context").field("id", &self.0.id).field("key", &self.0.key).finish_non_exhaustive()
    }
}
