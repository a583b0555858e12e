//! The loop one step at a time, for a workflow engine. Needs the feature `steps`.
//!
//! [`Steps`] decides what happens next. It does no I/O and reads no clock, so the same inputs in the
//! same order give the same steps in any process. [`Runner::perform`] does the work, anywhere.
//!
//! Call [`Steps::next_step`] until it says [`Stop`](Step::Stop), and not after that:
//!
//! | It says | Do this | Then call |
//! |---|---|---|
//! | [`Do`](Step::Do) | Start [`Runner::perform`] on a worker | [`Steps::finished`], with its result or with [`Task::lost`] |
//! | [`Ask`](Step::Ask) | Ask a person | [`Steps::decided`] |
//! | [`Wait`](Step::Wait) | Wait for any one of those | |
//!
//! Ask for the next step without waiting for the last one, or reads do not overlap. [`Steps::stop`]
//! may come at any time. A result or a decision that nothing is waiting for is ignored.

mod task;
mod worker;

use std::fmt;
use std::time::Duration;

pub use task::{Finished, Task};

use super::machine::{self, Machine, Progress};
use crate::{Call, Conversation, Decision, End, Error, Report, Runner};
use task::{Done, Ticket, Work};

/// What a run needs next. It is exhaustive, since a driver that passed over a step would wait for ever.
#[derive(Debug)]
pub enum Step {
    /// Have a worker [perform](Runner::perform) this.
    Do(Task),
    /// Get a decision on this call. Only one is asked about at a time.
    Ask(Call),
    /// Nothing, until a task has finished or a decision has come.
    Wait,
    /// The run is over. Tasks that are still under way can be given up.
    Stop(Report),
}

/// One run, driven by the caller. Dropping it leaves the conversation sendable.
pub struct Steps<'a> {
    runner: &'a Runner,
    machine: Machine<'a>,
    /// How many requests have been handed out.
    requests: u32,
    awaits_reply: bool,
}

impl<'a> Steps<'a> {
    /// Begins a run. `key` starts every call's [key](Call::key), so no other run may have it.
    ///
    /// Give each run a clone of the runner. The clone stops sharing what other runs have learned
    /// about strict tools, since a replay in another process would not know it.
    pub fn new(runner: &'a mut Runner, conversation: &'a mut Conversation, key: impl Into<String>) -> Self {
        runner.plan.learned = machine::Learned::default();
        let progress = Progress { key: key.into(), ..Progress::default() };
        Self {
            runner,
            machine: Machine::new(&runner.plan, conversation, progress, None),
            requests: 0,
            awaits_reply: false,
        }
    }

    /// The runner's [time budget](Runner::time_budget). The caller keeps the time, and [stops](Self::stop) the run.
    pub fn time_budget(&self) -> Option<Duration> {
        self.runner.time_budget
    }

    /// What to do next. Each task and each question is handed out once.
    pub fn next_step(&mut self) -> Step {
        while !self.awaits_reply {
            let step = match self.machine.next(true) {
                machine::Step::Send => self.request().map(Step::Do),
                machine::Step::Admit(index) => self.ticket(index).map(|ticket| Step::Do(Task(Work::Admit(ticket)))),
                machine::Step::Run(index) => {
                    self.machine.started(index);
                    self.ticket(index).map(|ticket| Step::Do(Task(Work::Run(ticket))))
                }
                machine::Step::Ask(index) => self.machine.slot(index).map(|slot| Step::Ask(slot.shown())),
                machine::Step::Trimmed(_) | machine::Step::Answered(_) => None,
                machine::Step::Wait => break,
                machine::Step::Stop(report) => Some(Step::Stop(report)),
            };
            if let Some(step) = step {
                return step;
            }
        }
        Step::Wait
    }

    /// Takes what came of a task.
    pub fn finished(&mut self, finished: Finished) {
        match finished.0 {
            Done::Replied { number, reply } => {
                if self.awaits_reply && number == self.requests {
                    self.awaits_reply = false;
                    self.machine.replied(reply.map_err(Error::from));
                }
            }
            Done::Admitted { key, arguments, needs_approval } => {
                if let Some(index) = self.place(&key) {
                    self.machine.admitted(index, Ok((&arguments, needs_approval)));
                }
            }
            Done::Refused { key, result } => {
                if let Some(index) = self.place(&key) {
                    self.machine.admitted(index, Err(result.into()));
                }
            }
            Done::Answered { key, result } => {
                if let Some(index) = self.place(&key) {
                    self.machine.answered(index, result.into());
                }
            }
        }
    }

    /// Takes the decision on the call with this [key](Call::key), if that call is being asked about.
    pub fn decided(&mut self, key: &str, decision: Decision) {
        if let Some(index) = self.place(key) {
            self.machine.decided(index, decision);
        }
    }

    /// Ends the run, as with [`End::Cancelled`]. Nothing more starts, and running calls are still waited for.
    pub fn stop(&mut self, end: End) {
        self.awaits_reply = false;
        self.machine.stop(end);
    }

    fn request(&mut self) -> Option<Task> {
        let body = self.machine.request_for(&*self.runner.model)?;
        (self.requests, self.awaits_reply) = (self.requests + 1, true);
        Some(Task(Work::Send { number: self.requests, body }))
    }

    fn ticket(&self, index: usize) -> Option<Ticket> {
        let slot = self.machine.slot(index)?;
        Some(Ticket {
            call: slot.call.clone(),
            checked: slot.checked.clone(),
            approved: slot.approved,
            may_repeat: slot.may_repeat(&self.runner.plan.tools),
            was_started: false,
        })
    }

    fn place(&self, key: &str) -> Option<usize> {
        self.machine.turn.as_ref()?.slots.iter().position(|slot| slot.call.key == key)
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Steps").field("key", &self.machine.progress.key).finish_non_exhaustive()
    }
}
