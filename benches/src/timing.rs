//! The best of short batches, interleaved so that a noisy moment falls on all contestants alike.

use std::hint::black_box;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Runtime};

const BATCH: Duration = Duration::from_millis(4);
const ENOUGH: Duration = Duration::from_millis(300);
const FEWEST_ROUNDS: usize = 3;

/// Runs a future on this thread, so that wall time is CPU time unless something waits.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().expect("a runtime"));
    RUNTIME.block_on(future)
}

/// Does its work so many times, and says how long that took.
pub struct Case<'a>(Box<dyn FnMut(u32) -> Duration + 'a>);

impl<'a> Case<'a> {
    /// `check` judges one result, outside the timing. Dropping a result is timed.
    pub fn new<T>(mut work: impl AsyncFnMut() -> T + 'a, check: impl FnOnce(T)) -> Self {
        check(block_on(work()));
        Self(Box::new(move |times| {
            block_on(async {
                let start = Instant::now();
                for _ in 0..times {
                    black_box(work().await);
                }
                start.elapsed()
            })
        }))
    }

    /// For work that needs a fresh input each time. Making and dropping the input is not timed.
    pub fn prepared<I, T>(prepare: impl Fn() -> I + 'a, work: impl Fn(&mut I) -> T + 'a) -> Self {
        Self::self_timed(move || {
            let mut input = prepare();
            let start = Instant::now();
            black_box(work(&mut input));
            start.elapsed()
        })
    }

    /// For work that reads the clock itself.
    pub fn self_timed(once: impl Fn() -> Duration + 'a) -> Self {
        Self(Box::new(move |times| (0..times).map(|_| once()).sum()))
    }
}

/// Each case's seconds for doing its work once.
pub fn race<const N: usize>(mut cases: [Case; N]) -> [f64; N] {
    let (mut best, mut times) = ([f64::INFINITY; N], [1; N]);
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds < FEWEST_ROUNDS || start.elapsed() < ENOUGH {
        for (index, case) in cases.iter_mut().enumerate() {
            let batch = Instant::now();
            best[index] = best[index].min(case.0(times[index]).as_secs_f64() / f64::from(times[index]));
            times[index] = (BATCH.div_duration_f64(batch.elapsed()) * f64::from(times[index])).max(1.0) as u32;
        }
        rounds += 1;
    }
    best
}
