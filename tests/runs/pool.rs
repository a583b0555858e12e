//! A blocking pool whose only thread is taken, and sync tools that wait for it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use tool_core::{Toolset, tool};

#[derive(Default)]
pub struct Pool {
    holder: Mutex<Option<mpsc::Sender<()>>>,
    starts: AtomicUsize,
}

#[tool]
impl Pool {
    /// Write.
    #[tool(timeout = "5s")]
    fn store(&self) {
        self.starts.fetch_add(1, Ordering::SeqCst);
    }

    /// Read.
    #[tool(read_only, timeout = "5s")]
    fn load(&self) {
        self.store();
    }
}

impl Pool {
    /// Runs `test` on a paused clock, which does not move by itself while the thread is taken.
    pub fn with(test: impl AsyncFnOnce(&Self, Toolset)) {
        let mut builder = tokio::runtime::Builder::new_current_thread();
        let runtime = builder.enable_time().start_paused(true).max_blocking_threads(1).build().unwrap();
        let pool = Arc::new(Self::default());
        runtime.block_on(test(&pool, Toolset::new().with(pool.clone()).unwrap()));
    }

    /// Takes the thread.
    pub fn fill(&self) {
        let (holder, held) = mpsc::channel();
        *self.holder.lock().unwrap() = Some(holder);
        tokio::task::spawn_blocking(move || held.recv());
    }

    /// Frees the thread, waits for all that is queued, and tells how many tools have started. No task runs meanwhile.
    pub fn drain(&self) -> usize {
        let (sender, done) = mpsc::channel();
        tokio::task::spawn_blocking(move || sender.send(()));
        self.holder.lock().unwrap().take();
        done.recv().unwrap();
        self.starts.load(Ordering::SeqCst)
    }
}
