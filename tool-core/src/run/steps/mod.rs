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

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

pub use task::{Finished, Task};

use super::machine::{Action, Conditions, Lent};
use super::state::State;
use crate::{Call, Conversation, Decision, End, Report, Runner};
use task::{Output, Work};

/// A workflow can always ask, and a worker answers a write only once it has ended.
const CONDITIONS: Conditions = Conditions { has_approver: true, has_background_write: false };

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
    run: Lent<'a>,
    /// How many tasks have been handed out.
    tasks: u64,
    /// The tasks that are under way, by number, each with the place of its call if it is for one.
    open: HashMap<u64, Option<usize>>,
}

impl<'a> Steps<'a> {
    /// Begins a run. `key` starts every call's [key](Call::key), so no other run may have it.
    pub fn new(runner: &Runner, conversation: &'a mut Conversation, key: impl Into<String>) -> Self {
        let run = Lent::new(runner.plan.clone(), conversation, |conversation| State::new(conversation, key.into()));
        Self { run, tasks: 0, open: HashMap::new() }
    }

    /// The runner's [time budget](Runner::time_budget). The caller keeps the time, and [stops](Self::stop) the run.
    pub fn time_budget(&self) -> Option<Duration> {
        self.run.machine.plan.time_budget
    }

    /// What to do next. Each task and each question is handed out once.
    pub fn next_step(&mut self) -> Step {
        let machine = &mut self.run.machine;
        let (call, work) = loop {
            match machine.poll_action(CONDITIONS) {
                Action::Send => break (None, Work::Request(Box::new(machine.state().clone()))),
                Action::Check(index) => break (Some(index), Work::Check(machine.state().calls[index].clone())),
                Action::Run(index) => {
                    let call = machine.state().calls[index].clone();
                    let (arguments, may_repeat) =
                        (machine.call(index).map(|call| call.arguments), machine.may_repeat(&call));
                    break (Some(index), Work::Run { call, arguments, may_repeat, is_repeat: false });
                }
                Action::Ask(index) => return Step::Ask(machine.state().calls[index].to_call(None)),
                Action::Wait => return Step::Wait,
                Action::Stop(report) => return Step::Stop(report),
                Action::Record(_) | Action::Emit(_) => {}
            }
        };
        self.tasks += 1;
        self.open.insert(self.tasks, call);
        Step::Do(Task { number: self.tasks, work })
    }

    /// Takes what came of a task.
    pub fn finished(&mut self, finished: Finished) {
        let machine = &mut self.run.machine;
        match (self.open.remove(&finished.number), finished.output) {
            (Some(None), Output::Requested { transitions, failure }) if !machine.is_stopping() => {
                match serde_json::from_str::<Vec<_>>(&transitions) {
                    Ok(transitions) => transitions.into_iter().for_each(|transition| machine.apply(transition)),
                    Err(error) => machine.stop(End::Failed(crate::Error::Reply(error.to_string()))),
                }
                machine.handle_request_end();
                if let Some(failure) = failure {
                    machine.stop(End::Failed(failure.into()));
                }
            }
            (Some(Some(index)), Output::Checked(checked)) => {
                machine.handle_checked(index, checked.map_err(|refusal| refusal.0))
            }
            (Some(Some(index)), Output::Ran(outcome)) => machine.handle_outcome(index, outcome.0),
            _ => {}
        }
    }

    /// Takes the decision on the call with this [key](Call::key), if that call is being asked about.
    pub fn decided(&mut self, key: &str, decision: Decision) {
        if let Some(index) = self.run.machine.state().calls.iter().position(|call| call.key == key) {
            self.run.machine.handle_decision(index, decision);
        }
    }

    /// Ends the run, as with [`End::Cancelled`]. Nothing more starts, and running calls are still waited for.
    pub fn stop(&mut self, end: End) {
        self.run.machine.stop(end);
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Steps").field("key", &self.run.machine.state().key).finish_non_exhaustive()
    }
}
