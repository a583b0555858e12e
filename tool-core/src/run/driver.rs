//! Does what the machine says, on the caller's task.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{self, Poll, Waker};

use tokio::time::{Instant, Sleep};
use tracing::Instrument;

use super::exchange::Exchange;
use super::machine::{Action, Conditions, Machine};
use super::options::Options;
use super::runner::Learned;
use super::state::{INTERRUPTED, NOT_STARTED, Transition};
use super::{BoxFuture, Decision, End, Event, Report};
use crate::tool::job::Job;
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

/// What a piece of work comes to. A number is a call's place in the open turn.
enum Completed {
    Sent(Exchange),
    Checked(usize, Result<Box<PreparedCall<'static>>, Outcome>),
    Decided(usize, Decision),
    Ran(usize, Outcome),
}

/// Work that is under way: a request, or something for one call.
struct Work<'a> {
    call: Option<usize>,
    future: BoxFuture<'a, Completed>,
}

/// What the driver holds for a call, from its check to its answer.
struct Held {
    context: Context,
    /// The decoded call, until it runs.
    prepared: Option<Box<PreparedCall<'static>>>,
    is_running: bool,
    /// For a running sync tool, which may still be waiting for a thread.
    queued: Option<Queued>,
}

pub(super) struct Driver<'a, 'o> {
    work: Vec<Work<'a>>,
    calls: HashMap<usize, Held>,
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
        Self { work: Vec::new(), calls: HashMap::new(), machine, options, deadline, learned, writes, log }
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
                let has_approver = self.options.approver.is_some();
                let conditions = Conditions { has_approver, has_background_write: self.writes.any_running() };
                let (call, future) = match self.machine.poll_action(conditions) {
                    Action::Send => (None, self.send()),
                    Action::Check(index) => (Some(index), self.check(index)),
                    Action::Ask(index) => (Some(index), self.ask(index)),
                    Action::Run(index) => (Some(index), self.run(index).await),
                    Action::Record(transition) => (None, self.record(&transition)),
                    Action::Emit(event) => {
                        self.options.listener.emit(|| event);
                        continue;
                    }
                    Action::Wait => {
                        poll_fn(|cx| self.poll_any(cx)).await;
                        continue;
                    }
                    Action::Stop(report) => return report,
                };
                // Work is polled as soon as it is made, so a call that counts as running has begun.
                if let Some(future) = future {
                    self.work.push(Work { call, future });
                    poll_fn(|cx| Poll::Ready(self.poll_work(cx, self.work.len() - 1))).await;
                }
            }
        };
        actions.instrument(span).await
    }

    fn send(&mut self) -> Option<BoxFuture<'a, Completed>> {
        let Some(model) = self.machine.plan.model.clone().filter(|_| !self.machine.is_stopping()) else {
            self.machine.stop(End::Done);
            return None;
        };
        self.learned.share_with(&mut self.machine.plan);
        let body = self.machine.request(&*model)?;
        let exchange = Exchange::send(model, body, &self.machine.plan.settings, self.options.listener.clone());
        Some(Box::pin(async { Completed::Sent(exchange.await) }))
    }

    fn check(&mut self, index: usize) -> Option<BoxFuture<'a, Completed>> {
        let (tools, call) = (self.machine.plan.tools.clone(), self.machine.open_call(index)?.clone());
        let mut context = Context::of_call(call.id, call.key, self.options.values.clone());
        if let Some(listener) = self.options.listener.progress(context.key()) {
            context = context.on_progress(listener);
        }
        self.calls.insert(index, Held { context: context.clone(), prepared: None, is_running: false, queued: None });
        Some(Box::pin(async move {
            let prepared = tools.prepare(&call.name, &call.arguments, context, call.checked.as_deref()).await;
            Completed::Checked(index, prepared.map(|prepared| Box::new(prepared.into_owned())))
        }))
    }

    fn ask(&mut self, index: usize) -> Option<BoxFuture<'a, Completed>> {
        let decision = self.options.approver.as_mut()?(self.machine.open_call(index)?.to_call(None));
        Some(Box::pin(async move { Completed::Decided(index, decision.await) }))
    }

    /// A write begins only once the log says that it has started, and if the run has not been stopped meanwhile.
    async fn run(&mut self, index: usize) -> Option<BoxFuture<'a, Completed>> {
        let call = self.machine.call(index)?;
        if let Some(log) = self.log.as_mut().filter(|_| !call.read_only) {
            let mut sync = log.sync();
            let synced = poll_fn(|cx| if self.poll_signals(cx) { Poll::Ready(Ok(())) } else { sync.as_mut().poll(cx) });
            if let Err(error) = synced.await {
                self.machine.stop(End::Failed(error));
            }
        }
        let held = self.calls.get_mut(&index).filter(|_| !self.machine.is_stopping());
        let Some((mut prepared, held)) = held.and_then(|held| Some((held.prepared.take()?, held))) else {
            self.machine.skip(index, Outcome::error(NOT_STARTED));
            return None;
        };
        (held.is_running, held.queued) = (true, prepared.job.as_ref().and_then(Job::queued));
        let (tools, writes) = (self.machine.plan.tools.clone(), self.writes.clone());
        self.options.listener.emit(|| Event::CallStarted(call));
        Some(Box::pin(async move { Completed::Ran(index, tools.execute(&mut prepared, Some(&writes)).await) }))
    }

    /// Logs a transition, and drops what is held for a call that it answers. It starts no work.
    fn record(&mut self, transition: &Transition) -> Option<BoxFuture<'a, Completed>> {
        if let Some(log) = &mut self.log {
            log.append(transition);
        }
        let (index, _) = transition.answer()?;
        self.work.retain(|work| work.call != Some(index));
        self.calls.remove(&index);
        None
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

    /// Passes on progress, and stops the run if a signal has come or its time is up. Returns whether it did so now.
    fn poll_signals(&mut self, cx: &mut task::Context<'_>) -> bool {
        self.options.listener.deliver(cx.waker());
        let is_cancelled = self.options.signals.iter_mut().any(|signal| signal.as_mut().poll(cx).is_ready());
        if is_cancelled {
            self.options.signals.clear();
        }
        // The clock is read too, since a timer fires only when the runtime gets a turn.
        let has_passed =
            |timer: &mut Pin<Box<Sleep>>| timer.deadline() <= Instant::now() || timer.as_mut().poll(cx).is_ready();
        let is_late = self.deadline.take_if(has_passed).is_some();
        if is_cancelled || is_late {
            self.stop(if is_cancelled { End::Cancelled } else { End::TimeBudget }, cx);
        }
        is_cancelled || is_late
    }

    /// Gives up all work but running writes, which are told to stop and are waited for.
    fn stop(&mut self, end: End, cx: &mut task::Context<'_>) {
        let withdrawn = self.withdraw_queued();
        self.machine.stop(end);
        for index in withdrawn {
            self.machine.skip(index, Outcome::error(NOT_STARTED));
        }
        self.collect_results(cx);
        self.options.listener.deliver(cx.waker());
        for held in self.calls.values() {
            held.context.cancel();
        }
        for index in self.work.iter().filter_map(|work| work.call) {
            if self.machine.open_call(index).is_some_and(|call| call.read_only) {
                self.machine.handle_outcome(index, Outcome::error(INTERRUPTED));
            }
        }
    }
}

impl Driver<'_, '_> {
    /// Polls the work from number `first` on, and reports what completes. Returns whether any did.
    fn poll_work(&mut self, cx: &mut task::Context<'_>, first: usize) -> bool {
        let (count, mut position) = (self.work.len(), first);
        while let Some(work) = self.work.get_mut(position) {
            match work.future.as_mut().poll(cx) {
                Poll::Pending => position += 1,
                Poll::Ready(completed) => {
                    self.work.remove(position);
                    self.report(completed);
                }
            }
        }
        self.work.len() < count
    }

    fn report(&mut self, completed: Completed) {
        match completed {
            Completed::Sent(exchange) => exchange.report_to(self.machine),
            Completed::Checked(index, Ok(prepared)) => {
                self.machine.handle_checked(index, Ok((prepared.arguments.to_string(), prepared.needs_approval)));
                if let Some(held) = self.calls.get_mut(&index) {
                    held.prepared = Some(prepared);
                }
            }
            Completed::Checked(index, Err(refusal)) => self.machine.handle_checked(index, Err(refusal)),
            Completed::Decided(index, decision) => self.machine.handle_decision(index, decision),
            Completed::Ran(index, outcome) => match self.calls.get_mut(&index).is_some_and(Held::withdraw) {
                true => self.machine.skip(index, outcome),
                false => self.machine.handle_outcome(index, outcome),
            },
        }
    }

    /// Keeps the calls that still wait for a thread from ever starting, and returns their places in order.
    fn withdraw_queued(&mut self) -> Vec<usize> {
        let withdrawn = self.calls.iter_mut().filter_map(|(index, held)| held.withdraw().then_some(*index));
        let mut withdrawn: Vec<_> = withdrawn.collect();
        withdrawn.sort_unstable();
        withdrawn
    }

    /// Drops all work but running calls, and takes the results of those that have ended unnoticed.
    fn collect_results(&mut self, cx: &mut task::Context<'_>) {
        let is_running = |index| self.calls.get(&index).is_some_and(|held| held.is_running);
        self.work.retain(|work| work.call.is_some_and(is_running));
        self.poll_work(cx, 0);
    }
}

impl Held {
    /// Returns true for a sync call that has no thread yet. It then never starts.
    fn withdraw(&mut self) -> bool {
        let is_withdrawn = self.queued.take().is_some_and(|queued| queued.withdraw());
        self.is_running &= !is_withdrawn;
        is_withdrawn
    }
}

impl Drop for Driver<'_, '_> {
    fn drop(&mut self) {
        for index in self.withdraw_queued() {
            // In a log, a call that may repeat is left as started, so that it runs when the run is resumed.
            if self.log.is_none() || self.machine.open_call(index).is_some_and(|call| !self.machine.may_repeat(call)) {
                self.machine.skip(index, Outcome::error(NOT_STARTED));
            }
        }
        if !self.work.is_empty() && !std::thread::panicking() && tokio::runtime::Handle::try_current().is_ok() {
            self.collect_results(&mut task::Context::from_waker(Waker::noop()));
        }
        if let Some(log) = &mut self.log {
            for transition in self.machine.drain_transitions() {
                log.append(&transition);
            }
        }
    }
}
