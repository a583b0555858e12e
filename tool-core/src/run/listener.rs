//! How events reach the application.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Waker;

use crate::{Call, Event};

/// How much progress waits for slow listeners. Delivering more would keep a run from its timers and signals.
const BACKLOG: usize = 256;

type Callback<'a> = Box<dyn FnMut(Event) + Send + 'a>;

/// A run's listeners. They may borrow from the caller, so a tool cannot call them itself.
#[derive(Clone, Default)]
pub(super) struct Listener<'a> {
    shared: Option<Arc<Listeners<'a>>>,
    /// For a sub-agent's events, the calls that led to it, outermost first.
    callers: Vec<Call>,
}

#[derive(Default)]
struct Listeners<'a> {
    callbacks: Mutex<Vec<Callback<'a>>>,
    inbox: Arc<Mutex<Inbox>>,
}

/// Where tools leave their progress, from any thread.
#[derive(Default)]
struct Inbox {
    events: VecDeque<Event>,
    waker: Option<Waker>,
}

impl<'a> Listener<'a> {
    pub fn add(&mut self, callback: Callback<'a>) {
        lock(&self.shared.get_or_insert_default().callbacks).push(callback);
    }

    /// The listener for the sub-agent that this call starts.
    pub fn within(&self, call: Call) -> Self {
        let mut listener = self.clone();
        listener.callers.push(call);
        listener
    }

    /// The event is made only if someone listens.
    pub fn emit(&self, event: impl FnOnce() -> Event) {
        if let Some(shared) = &self.shared {
            shared.emit(nest(&self.callers, event()));
        }
    }

    /// A function that queues the progress of the call with this key. It does nothing once the run has ended.
    pub fn progress(&self, key: &str) -> Option<impl Fn(String) + Send + Sync + use<>> {
        let (inbox, key, callers) =
            (Arc::downgrade(&self.shared.as_ref()?.inbox), key.to_owned(), self.callers.clone());
        Some(move |message| {
            let waker = inbox.upgrade().and_then(|inbox| {
                let mut inbox = lock(&inbox);
                if inbox.events.len() == BACKLOG {
                    inbox.events.pop_front();
                }
                inbox.events.push_back(nest(&callers, Event::Progress { key: key.clone(), message }));
                inbox.waker.take()
            });
            if let Some(waker) = waker {
                waker.wake();
            }
        })
    }

    /// Emits the progress that has come. `waker` is woken by the next.
    pub fn deliver(&self, waker: &Waker) {
        let Some(shared) = &self.shared else { return };
        let next = Inbox { events: VecDeque::new(), waker: Some(waker.clone()) };
        let Inbox { events, .. } = std::mem::replace(&mut *lock(&shared.inbox), next);
        for event in events {
            shared.emit(event);
        }
    }
}

impl Listeners<'_> {
    fn emit(&self, event: Event) {
        let mut callbacks = lock(&self.callbacks);
        let copies = std::iter::repeat_n(event, callbacks.len());
        for (callback, event) in callbacks.iter_mut().zip(copies) {
            callback(event);
        }
    }
}

fn nest(callers: &[Call], event: Event) -> Event {
    callers.iter().rev().fold(event, |event, call| Event::SubAgent { call: call.clone(), event: Box::new(event) })
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
