//! A journal as the log of a run.

use std::time::Duration;

use super::Journal;
use super::file::{Durability, io_error};
use super::unblock::unblock;
use crate::run::BoxFuture;
use crate::run::driver::Log;
use crate::run::state::Transition;
use crate::tool::BackgroundWrites;
use crate::{End, Error, Report, Run, Runner};

/// How long a sync waits for a thread of the blocking pool.
const POOL_WAIT: Duration = Duration::from_secs(1);

impl Journal {
    /// Goes on with a copy of the last run's state. The journal's own changes only by the records that it takes.
    pub(super) fn run_last<'a>(&'a mut self, runner: &'a Runner) -> Run<'a> {
        Run::new(move |options| async move {
            self.failure = None;
            let mut report = runner.run_logged(self.runs.last.clone(), options, self).await;
            if let End::Paused(pause) = &mut report.end {
                pause.make_read_only();
            }
            let is_urgent = matches!(report.end, End::Cancelled | End::TimeBudget);
            if let Err(error) = self.sync_within(if is_urgent { Duration::ZERO } else { POOL_WAIT }).await {
                return Report { end: End::Failed(error), ..report };
            }
            self.reported_runs = self.runs.finished;
            report
        })
    }

    fn sync_within(&mut self, pool_wait: Duration) -> BoxFuture<'static, Result<(), Error>> {
        if self.failure.is_some() || self.file.is_in_memory() {
            return Box::pin(std::future::ready(self.failure.take().map_or(Ok(()), Err)));
        }
        let (sync, path) = (self.file.sync(), self.file.path.clone());
        let lost = move || Err(io_error(&path, std::io::Error::other("its sync was cut short")));
        Box::pin(async move { unblock(sync, pool_wait).await.unwrap_or_else(lost) })
    }
}

impl Log for Journal {
    fn append(&mut self, transition: &Transition) {
        if self.failure.is_none() {
            let is_end = matches!(transition, Transition::Ended { .. });
            self.failure =
                if is_end { self.commit(transition, Durability::Written) } else { self.add(transition) }.err();
        }
    }

    fn sync(&mut self) -> BoxFuture<'static, Result<(), Error>> {
        self.sync_within(POOL_WAIT)
    }

    fn background_writes(&self) -> BackgroundWrites {
        self.writes.clone()
    }
}
