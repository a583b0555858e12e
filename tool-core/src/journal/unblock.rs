//! Blocking work that a full thread pool cannot hold up.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use tokio::sync::oneshot;

/// Does `work` on tokio's blocking pool, or on a spare thread if the pool has not begun it within `pool_wait`.
///
/// The pool comes first, since a paused clock waits only for the pool. Returns `None` if the work was lost.
pub(super) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
    pool_wait: Duration,
) -> Option<T> {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return Some(work()) };
    let (sender, result) = oneshot::channel();
    let job = Arc::new(Mutex::new(Some((work, sender))));
    let run = move || {
        let mut job = job.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((work, sender)) = job.take() {
            let _ = sender.send(work());
        }
    };
    let (run_on_spare, (done, pool_done)) = (run.clone(), mpsc::channel());
    runtime.spawn_blocking(move || {
        run();
        done.send(())
    });
    // If no thread can be had, the pool still does the work.
    let _ = std::thread::Builder::new().spawn(move || {
        if pool_done.recv_timeout(pool_wait).is_err() {
            run_on_spare();
        }
    });
    result.await.ok()
}
