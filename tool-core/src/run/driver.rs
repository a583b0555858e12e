//! Does what the machine says, on the caller's task.

mod start;
mod stop;

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{self, Poll};

use tokio::time::Sleep;
use tracing::Instrument;

use super::exchange::{Exchange, Received};
use super::listener::Listener;
use super::machine::{Action, AgentId, Conditions, Machine};
use super::options::Options;
use super::runner::Learned;
use super::state::Transition;
use super::{BoxFuture, Decision, Event, NextTurn, Report, Steering};
use crate::tool::{BackgroundWrites, PreparedCall, Queued};
use crate::{Context, Error, Outcome};

/// Where a run's transitions are kept.
pub(crate) trait Log: Send {
    fn append(&mut self, transition: &Transition);

    /// Completes once all that was appended would outlast a loss of power.
    fn sync(&mut self) -> BoxFuture<'static, Result<(), Error>>;

    /// The writes that runs on this log have left running.
    fn background_writes(&self) -> BackgroundWrites;
}

/// What a piece of work comes to. A number is a call's place in its agent's open turn.
enum Completed {
    Hooked(Box<Result<NextTurn, Error>>),
    Sent(Exchange),
    Checked(usize, Result<Box<PreparedCall<'static>>, Outcome>),
    Decided(usize, Decision),
    Ran(usize, Outcome),
}

/// Work that is under way: for an agent's next turn, or for one of its calls.
struct Work<'a> {
    agent: AgentId,
    /// The key of its call, or else of its agent. The keys in a sub-agent begin with that of its call.
    key: String,
    role: Role,
    future: BoxFuture<'a, Completed>,
}

/// What becomes of work when its agent is stopped.
enum Role {
    /// It is dropped.
    Preparation,
    /// It is dropped, and what has come of its reply is kept.
    Request(Arc<Mutex<Received>>),
    /// The call in this place is running. A write is waited for. A sync tool may still be `queued` for a thread.
    Call { index: usize, read_only: bool, context: Context, queued: Option<Queued> },
}

/// What the driver holds for a sub-agent.
struct SubAgent<'o> {
    listener: Listener<'o>,
    clock: stop::Clock,
}

pub(super) struct Driver<'a, 'o> {
    work: Vec<Work<'a>>,
    /// What the last action has started, until its first poll.
    new_work: Option<Work<'a>>,
    /// By key, the calls that have been checked and have not run.
    prepared: HashMap<String, Box<PreparedCall<'static>>>,
    agents: BTreeMap<Arc<str>, SubAgent<'o>>,
    machine: &'a mut Machine,
    options: Options<'o>,
    deadline: Option<Pin<Box<Sleep>>>,
    learned: Learned,
    writes: BackgroundWrites,
    log: Option<&'a mut dyn Log>,
}

impl<'a, 'o: 'a> Driver<'a, 'o> {
    pub fn new(machine: &'a mut Machine, options: Options<'o>, learned: Learned, log: Option<&'a mut dyn Log>) -> Self {
        let deadline = machine.plan.time_budget.map(|budget| Box::pin(tokio::time::sleep(budget)));
        let writes = log.as_ref().map(|log| log.background_writes()).unwrap_or_default();
        let (work, prepared, agents) = Default::default();
        Self { work, new_work: None, prepared, agents, machine, options, deadline, learned, writes, log }
    }

    /// Runs to the end. With no model, that is the end of the open turn.
    pub async fn drive(mut self) -> Report {
        let span = tracing::info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.provider.name = self.machine.state().conversation.api().wire().rules().provider,
            gen_ai.request.model = self.machine.plan.model.as_ref().map(|model| model.name()),
        );
        let actions = async {
            loop {
                poll_fn(|cx| Poll::Ready(self.poll_signals(cx))).await;
                let (agent, action) = self.machine.poll_action(self.conditions());
                match action {
                    Action::Record(transition) => self.record(&transition),
                    Action::Emit(event) => self.emit(&agent, event),
                    Action::Steer => self.steer(),
                    Action::RunHooks => self.run_hooks(agent),
                    Action::Send => self.send(agent),
                    Action::Check(index) => self.check(agent, index),
                    Action::Ask(index) => self.ask(agent, index).await,
                    Action::Run(index) => self.run(agent, index).await,
                    Action::Delegate(index) => self.delegate(agent, index),
                    Action::Finish(index) => self.finish(agent, index),
                    Action::Wait => poll_fn(|cx| self.poll_any(cx)).await,
                    Action::Stop(report) => return report,
                }
                // Work is polled as soon as it is made, so a call that counts as running has begun.
                if let Some(work) = self.new_work.take() {
                    self.work.push(work);
                    poll_fn(|cx| Poll::Ready(self.poll_work(cx, self.work.len() - 1))).await;
                }
            }
        };
        actions.instrument(span).await
    }

    fn conditions(&self) -> Conditions {
        Conditions {
            has_approver: self.options.approver.is_some(),
            has_background_write: self.writes.any_running(),
            has_steering: self.options.steering.as_ref().is_some_and(Steering::has_messages),
            ..Conditions::default()
        }
    }

    fn steer(&mut self) {
        if let Some(steering) = &self.options.steering {
            self.machine.handle_steering(|| steering.take());
        }
    }

    /// Tells the listener of an event. If a call has its answer, all that is held for it is dropped first.
    fn emit(&mut self, agent: &AgentId, event: Event) {
        if let Event::CallFinished { call, .. } = &event {
            self.work.retain(|work| !work.key.starts_with(&call.key));
            self.prepared.remove(&call.key);
            self.agents.remove(&*call.key);
        }
        self.listener(agent).emit(|| event);
    }

    fn listener(&self, agent: &AgentId) -> &Listener<'o> {
        agent.as_ref().and_then(|key| self.agents.get(key)).map_or(&self.options.listener, |agent| &agent.listener)
    }

    /// Ready once a signal has come or some work has completed.
    fn poll_any(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        // Signals come first, so that a cancelled approver does not take an answer that nobody will use.
        if self.poll_signals(cx) || self.poll_work(cx, 0) {
            return Poll::Ready(());
        }
        // All work shares one budget of tokio's. It takes turns to go first, since a busy tool spends it all.
        if !self.work.is_empty() {
            self.work.rotate_left(1);
        }
        Poll::Pending
    }
}

impl Driver<'_, '_> {
    fn record(&mut self, transition: &Transition) {
        if let Some(log) = &mut self.log {
            log.append(transition);
        }
    }

    /// Polls the work from number `first` on, and reports what completes. Returns whether any did.
    fn poll_work(&mut self, cx: &mut task::Context<'_>, first: usize) -> bool {
        let (count, mut position) = (self.work.len(), first);
        while let Some(work) = self.work.get_mut(position) {
            match work.future.as_mut().poll(cx) {
                Poll::Pending => position += 1,
                Poll::Ready(completed) => {
                    let work = self.work.remove(position);
                    self.report(work, completed);
                }
            }
        }
        self.work.len() < count
    }

    fn report(&mut self, work: Work, completed: Completed) {
        let Some(machine) = self.machine.find(&work.agent) else { return };
        match completed {
            Completed::Hooked(next) => machine.handle_next_turn(*next),
            Completed::Sent(exchange) => exchange.report_to(machine),
            Completed::Checked(index, Ok(prepared)) => {
                machine.handle_checked(index, Ok((prepared.arguments.to_string(), prepared.needs_approval)));
                self.prepared.insert(work.key, prepared);
            }
            Completed::Checked(index, Err(refusal)) => machine.handle_checked(index, Err(refusal)),
            Completed::Decided(index, decision) => machine.handle_decision(index, decision),
            Completed::Ran(index, outcome) if work.withdraw().is_some() => machine.skip(index, outcome),
            Completed::Ran(index, outcome) => machine.handle_outcome(index, outcome),
        }
    }
}

impl Work<'_> {
    /// For a sync call that has no thread yet, returns its place. It then never starts.
    fn withdraw(&self) -> Option<usize> {
        match &self.role {
            Role::Call { index, queued: Some(queued), .. } if queued.withdraw() => Some(*index),
            _ => None,
        }
    }
}
