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
//! | [`Ask`](Step::Ask) | Get an approval or a result | [`Steps::decided`] |
//! | [`Wait`](Step::Wait) | Wait for any one of those | |
//!
//! Ask for the next step without waiting for the last one, or reads do not overlap. [`Steps::stop`]
//! may come at any time. A result or a decision that nothing is waiting for is ignored.

mod setup;
mod task;
mod worker;

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

pub use task::{Finished, Task};

use super::machine::{Action, AgentId, Conditions, Lent, Machine};
use super::state::State;
use crate::{Call, Conversation, Decision, End, Report, Runner, Steering};
use setup::{RequestSettings, ToolNames};
use task::{Level, TaskKind, TaskOutput};

/// What a run needs next. It is exhaustive, since a driver that passed over a step would wait for ever.
#[derive(Debug)]
pub enum Step {
    /// Have a worker [perform](Runner::perform) this.
    Do(Task),
    /// Get a decision on this call. One approval is asked for at a time, but several [results](Call::needs_result) can be.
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
    /// The tasks that are under way, by number.
    open: HashMap<u64, Target>,
    steering: Steering,
}

/// What a task is for.
struct Target {
    agent: AgentId,
    /// The place and the key of its call, unless it is a request.
    call: Option<(usize, String)>,
}

impl<'a> Steps<'a> {
    /// Begins a run. `key` starts every call's [key](Call::key), so no other run may have it.
    ///
    /// Requests have this runner's settings, and only its tools are listed or run. The code of the model, the tools and
    /// the hooks is that of the runner that [performs](Runner::perform) a task. Both need the same
    /// [`output`](Runner::output) type, if either has one.
    pub fn new(runner: &Runner, conversation: &'a mut Conversation, key: impl Into<String>) -> Self {
        let run = Lent::new(runner.plan.clone(), conversation, |conversation| State::new(conversation, key.into()));
        Self { run, tasks: 0, open: HashMap::new(), steering: Steering::new() }
    }

    /// Takes the user's messages from `steering`. A replay has to send them at the same points as the first time.
    #[must_use]
    pub fn steering(self, steering: &Steering) -> Self {
        Self { steering: steering.clone(), ..self }
    }

    /// The runner's [time budget](Runner::time_budget). The caller keeps the time, and [stops](Self::stop) the run.
    pub fn time_budget(&self) -> Option<Duration> {
        self.run.machine.plan.time_budget
    }

    /// What to do next. Each task and each question is handed out once.
    pub fn next_step(&mut self) -> Step {
        loop {
            // A workflow can always ask, and a worker answers a write only once it has ended.
            let conditions =
                Conditions { has_approver: true, has_steering: self.steering.has_messages(), ..Conditions::default() };
            let (agent, action) = self.run.machine.poll_action(conditions);
            let step = match action {
                Action::Wait => return Step::Wait,
                Action::Stop(report) => return Step::Stop(report),
                action => self.hand_out(agent, action),
            };
            if let Some(step) = step {
                return step;
            }
        }
    }

    fn hand_out(&mut self, agent: AgentId, action: Action) -> Option<Step> {
        let machine = self.run.machine.find(&agent)?;
        let call = |index| Some((machine.open_call(index)?.clone(), machine.call(index)?.arguments));
        let (index, kind) = match action {
            Action::RunHooks | Action::Send if machine.is_busy() => (
                None,
                TaskKind::Request(Box::new(machine.state().clone()), Box::new(RequestSettings::of(&machine.plan))),
            ),
            Action::Check(index) => (Some(index), TaskKind::Check(call(index)?.0)),
            Action::Run(index) => {
                (Some(index), call(index).map(|(call, arguments)| TaskKind::Run { call, arguments, is_repeat: false })?)
            }
            Action::Finish(index) => {
                (Some(index), call(index).map(|(call, arguments)| TaskKind::Finish { call, arguments })?)
            }
            Action::Ask(index) => return Some(Step::Ask(machine.open_call(index)?.to_call(None))),
            Action::Steer => {
                machine.handle_steering(|| self.steering.take());
                return None;
            }
            _ => return None,
        };
        let call = index.map(|index| (index, machine.state().calls[index].key.clone()));
        self.tasks += 1;
        let tools = Box::new(ToolNames::of(&self.run.machine.plan, self.run.machine.state().conversation.api()));
        let task = Task { number: self.tasks, tools, route: route(&self.run.machine, &agent), kind };
        self.open.insert(self.tasks, Target { agent, call });
        Some(Step::Do(task))
    }

    /// Takes what came of a task.
    pub fn finished(&mut self, finished: Finished) {
        let Some(Target { agent, call }) = self.open.remove(&finished.number) else { return };
        let Some(machine) = self.run.machine.find(&agent) else { return };
        match (call, finished.output) {
            // The call was answered meanwhile, and a later turn may have another in its place.
            (Some((index, key)), _) if machine.open_call(index).is_none_or(|call| call.key != key) => {}
            (None, TaskOutput::Requested { transitions, failure }) if machine.is_busy() => {
                match serde_json::from_str::<Vec<_>>(&transitions) {
                    Ok(transitions) => transitions.into_iter().for_each(|transition| machine.apply(transition)),
                    Err(error) => machine.stop(End::Failed(crate::Error::Reply(error.to_string()))),
                }
                machine.handle_request_end();
                if let Some(failure) = failure {
                    machine.stop(End::Failed(failure.into()));
                }
            }
            (Some((index, _)), TaskOutput::Checked(checked)) => {
                machine.handle_checked(index, checked.map_err(|refusal| refusal.0))
            }
            (Some((index, _)), TaskOutput::Ran(outcome)) => machine.handle_outcome(index, outcome.0),
            _ => {}
        }
    }

    /// Takes the decision on the call with this [key](Call::key), if that call is being asked about.
    pub fn decided(&mut self, key: &str, decision: Decision) {
        if let Some((machine, index)) = self.run.machine.find_call(key) {
            machine.handle_decision(index, decision);
        }
    }

    /// Ends the run, as with [`End::Cancelled`]. Nothing more starts, and running calls are still waited for.
    pub fn stop(&mut self, end: End) {
        self.run.machine.stop(end);
    }
}

/// The way from the run's own machine down to this agent's.
fn route(mut machine: &Machine, agent: &AgentId) -> Vec<Level> {
    let mut route = Vec::new();
    loop {
        let state = machine.state();
        let next = machine.toward(agent);
        route.push(Level {
            hooked: state.has_hooked_tools().then(|| state.clone()),
            agent: next.map(|(name, _)| name.into()),
        });
        let Some((_, next)) = next else { return route };
        machine = next;
    }
}

impl fmt::Debug for Steps<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Steps").field("key", &self.run.machine.state().key).finish_non_exhaustive()
    }
}
