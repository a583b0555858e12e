//! Does what the state machine says, on the caller's task.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Waker};
use std::time::Duration;

use tokio::time::{Instant, Sleep};
use tracing::Instrument;
use tracing::field::Empty;

use super::machine::{Machine, Replied, Step};
use super::options::{BoxFuture, Options};
use super::recorder::{Happened, Recorder};
use super::turn::{NOT_STARTED, Stage};
use super::{Decision, End, Event, Model, Report, Request};
use crate::tool::job::Job;
use crate::tool::{PreparedCall, Queued};
use crate::{Context, Outcome};

enum Ended<'a> {
    Admission(Result<Box<PreparedCall<'a, 'static>>, Outcome>),
    Question(Decision),
    Call(Outcome),
}

/// Something under way for one call.
struct Task<'a> {
    index: usize,
    future: BoxFuture<'a, Ended<'a>>,
}

pub(super) struct Driver<'a, 'o> {
    // Dropped before the machine, which then stores the turn.
    tasks: Vec<Task<'a>>,
    admitted: HashMap<usize, Box<PreparedCall<'a, 'static>>>,
    contexts: HashMap<usize, Context>,
    /// The running calls to sync tools, which may still be waiting for a thread.
    queued: HashMap<usize, Queued>,
    machine: Machine<'a>,
    options: Options<'o>,
    deadline: Option<Pin<Box<Sleep>>>,
    pub recorder: Option<&'a mut dyn Recorder>,
}

impl<'a, 'o: 'a> Driver<'a, 'o> {
    pub fn new(machine: Machine<'a>, options: Options<'o>, time_budget: Option<Duration>) -> Self {
        let deadline = time_budget.map(|budget| Box::pin(tokio::time::sleep(budget)));
        Self {
            tasks: Vec::new(),
            admitted: HashMap::new(),
            contexts: HashMap::new(),
            queued: HashMap::new(),
            machine,
            options,
            deadline,
            recorder: None,
        }
    }

    /// Runs to the end. With no model, that is the end of the open turn.
    pub async fn drive(mut self, model: Option<&dyn Model>) -> Report {
        let span = tracing::info_span!(
            "invoke_agent",
            gen_ai.operation.name = "invoke_agent",
            gen_ai.provider.name = self.machine.conversation().api().wire().rules().provider,
            gen_ai.request.model = model.map(Model::name),
        );
        let steps = async {
            loop {
                poll_fn(|cx| Poll::Ready(self.poll_signals(cx))).await;
                match self.machine.next(self.options.approver.is_some()) {
                    Step::Send => match model {
                        Some(model) => self.send(model).await,
                        None => self.machine.stop(End::Done),
                    },
                    Step::Trimmed(removed) => {
                        self.record(Happened::Edit);
                        self.options.listener.emit(|| Event::Trimmed(removed));
                    }
                    Step::Admit(index) => self.start(index, Self::admit).await,
                    Step::Ask(index) => self.start(index, Self::ask).await,
                    Step::Run(index) => self.begin(index).await,
                    Step::Answered(index) => self.forget(index),
                    Step::Wait => poll_fn(|cx| self.poll_any(cx)).await,
                    Step::Stop(report) => return self.record_end(report).await,
                }
            }
        };
        steps.instrument(span).await
    }

    async fn send(&mut self, model: &dyn Model) {
        let api = self.machine.conversation().api();
        let body = self.machine.request_for(model);
        self.announce_changes();
        let Some(body) = body else { return };
        let span = tracing::info_span!(
            "chat",
            otel.name = format!("chat {}", model.name()),
            otel.kind = "client",
            gen_ai.operation.name = "chat",
            gen_ai.provider.name = api.wire().rules().provider,
            gen_ai.request.model = model.name(),
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            "error.type" = Empty,
        );
        let (listener, shown) = (self.options.listener.clone(), AtomicBool::new(false));
        let emit = |event| {
            shown.fetch_or(matches!(event, Event::Text(_)), Ordering::Relaxed);
            listener.emit(|| event);
        };
        let settings = &self.machine.plan.settings;
        let request =
            Request { body, api, is_stream: settings.stream, is_long: settings.allows_long_reply(), listener: &emit };
        let Some(reply) = self.unless_stopped(model.send(request).instrument(span.clone())).await else { return };
        if reply.is_ok() {
            self.record_edit();
        }
        let before = self.machine.conversation().len();
        match self.machine.replied(reply) {
            Replied::Read(usage, length) => {
                self.record(Happened::Reply(before));
                span.record("gen_ai.usage.input_tokens", usage.input_tokens)
                    .record("gen_ai.usage.output_tokens", usage.output_tokens);
                if length > 0 && !shown.load(Ordering::Relaxed) {
                    let text = &self.machine.progress.text;
                    listener.emit(|| Event::Text(text.get(text.len() - length..).unwrap_or(text).into()));
                }
                listener.emit(|| Event::Usage(usage));
            }
            Replied::Again => {}
            Replied::Failed => drop(span.record("error.type", "_OTHER")),
        }
        self.announce_changes();
    }

    /// Waits for something, and gives it up if a signal comes or the run's time is up.
    async fn unless_stopped<T>(&mut self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = pin!(future);
        poll_fn(|cx| match future.as_mut().poll(cx) {
            Poll::Pending if self.poll_signals(cx) => Poll::Ready(None),
            poll => poll.map(Some),
        })
        .await
    }

    /// Tells the journal and the listener what was changed to get a request accepted.
    fn announce_changes(&mut self) {
        // A guess is not recorded until it has proved right, or a crash would make it final.
        if !self.machine.is_guessing() {
            self.record_edit();
        }
        self.machine.changes.events.drain(..).for_each(|event| self.options.listener.emit(|| event));
    }

    fn record_edit(&mut self) {
        if std::mem::take(&mut self.machine.changes.is_edited) {
            self.record(Happened::Edit);
        }
    }

    /// A task is polled as soon as it is made, so a call that the machine holds to be running has begun.
    async fn start(&mut self, index: usize, make: fn(&mut Self, usize) -> Option<BoxFuture<'a, Ended<'a>>>) {
        let first = self.tasks.len();
        match make(self, index) {
            Some(future) => self.tasks.push(Task { index, future }),
            None => self.machine.answered(index, Outcome::error(NOT_STARTED)),
        }
        poll_fn(|cx| Poll::Ready(self.poll_tasks(cx, first))).await;
    }

    fn admit(&mut self, index: usize) -> Option<BoxFuture<'a, Ended<'a>>> {
        let (tools, slot) = (&self.machine.plan.tools, self.machine.slot(index)?);
        // A yes is for the arguments that were shown under this key, so they no longer change.
        let (call, approved) =
            (slot.call.clone(), slot.checked.clone().filter(|_| slot.approved || slot.needs_approval));
        let mut context = Context::of_call(call.id, call.key, self.options.values.clone());
        if let Some(listener) = self.options.listener.progress(context.key()) {
            context = context.on_progress(listener);
        }
        self.contexts.insert(index, context.clone());
        Some(Box::pin(async move {
            let admitted = tools.prepare(&call.name, &call.arguments, context, approved.as_deref()).await;
            Ended::Admission(admitted.map(|admitted| Box::new(admitted.into_owned())))
        }))
    }

    fn ask(&mut self, index: usize) -> Option<BoxFuture<'a, Ended<'a>>> {
        let decision = self.options.approver.as_mut()?(self.machine.slot(index)?.shown());
        Some(Box::pin(async { Ended::Question(decision.await) }))
    }

    fn run(&mut self, index: usize) -> Option<BoxFuture<'a, Ended<'a>>> {
        let (tools, slot, mut admitted) =
            (&self.machine.plan.tools, self.machine.slot(index)?, self.admitted.remove(&index)?);
        let writes = (!slot.call.read_only).then(|| self.machine.progress.writes.clone());
        if let Some(queued) = admitted.job.as_ref().and_then(Job::queued) {
            self.queued.insert(index, queued);
        }
        self.options.listener.emit(|| Event::CallStarted(slot.shown()));
        Some(Box::pin(async move { Ended::Call(tools.execute(&mut admitted, writes.as_ref()).await) }))
    }

    /// A write starts only once it is on record that it does, and if the run has not been stopped meanwhile.
    async fn begin(&mut self, index: usize) {
        self.record(Happened::Call(index));
        let is_write = self.machine.slot(index).is_some_and(|slot| !slot.call.read_only);
        if let Some(recorder) = self.recorder.as_mut().filter(|_| is_write) {
            let sync = recorder.sync(false);
            if let Some(Err(error)) = self.unless_stopped(sync).await {
                self.machine.stop(End::Failed(error));
            }
            poll_fn(|cx| Poll::Ready(self.poll_signals(cx))).await;
        }
        if self.machine.started(index) {
            self.start(index, Self::run).await;
        }
    }

    async fn record_end(&mut self, mut report: Report) -> Report {
        self.announce_changes();
        self.record(Happened::End(&report.end));
        let Some(recorder) = &mut self.recorder else { return report };
        if let End::Paused(pause) = &mut report.end {
            pause.leave_to_journal();
        }
        if let Err(error) = recorder.sync(matches!(report.end, End::Cancelled | End::TimeBudget)).await {
            return Report { end: End::Failed(error), ..report };
        }
        self.record(Happened::Reported);
        report
    }

    fn forget(&mut self, index: usize) {
        self.record(Happened::Call(index));
        self.tasks.retain(|task| task.index != index);
        self.admitted.remove(&index);
        self.contexts.remove(&index);
        self.queued.remove(&index);
        if let Some(slot) = self.machine.slot(index)
            && let Stage::Answered(outcome) = &slot.stage
        {
            self.options.listener.emit(|| Event::CallFinished { call: slot.shown(), outcome: outcome.clone() });
        }
    }

    /// Ready once a signal has come or a task has ended.
    fn poll_any(&mut self, cx: &mut task::Context<'_>) -> Poll<()> {
        // Signals come first, so that a cancelled approver does not take an answer that nobody will use.
        if self.poll_signals(cx) || self.poll_tasks(cx, 0) {
            return Poll::Ready(());
        }
        // The tasks share one budget of tokio's. They take turns to go first, since a busy one spends it all.
        if !self.tasks.is_empty() {
            self.tasks.rotate_left(1);
        }
        Poll::Pending
    }

    /// Passes on progress, and stops the run if a signal has come or its time is up. Returns whether it did so now.
    fn poll_signals(&mut self, cx: &mut task::Context<'_>) -> bool {
        self.options.listener.deliver(cx.waker());
        let cancelled = self.options.signals.iter_mut().any(|signal| signal.as_mut().poll(cx).is_ready());
        if cancelled {
            self.options.signals.clear();
        }
        // The clock is read too, since a timer fires only when the runtime gets a turn.
        let has_passed =
            |timer: &mut Pin<Box<Sleep>>| timer.deadline() <= Instant::now() || timer.as_mut().poll(cx).is_ready();
        let is_late = self.deadline.take_if(has_passed).is_some();
        if !cancelled && !is_late {
            return false;
        }
        self.withdraw_queued();
        self.machine.stop(if cancelled { End::Cancelled } else { End::TimeBudget });
        self.collect_finished(cx);
        self.options.listener.deliver(cx.waker());
        self.contexts.values().for_each(Context::cancel);
        for Task { index, .. } in &self.tasks {
            if let Some(slot) = self.machine.slot(*index).filter(|slot| slot.call.read_only) {
                self.machine.answered(*index, Outcome::error(slot.last_word()));
            }
        }
        true
    }
}

impl Driver<'_, '_> {
    fn record(&mut self, happened: Happened) {
        if let Some(recorder) = &mut self.recorder {
            recorder.record(&self.machine, happened);
        }
    }

    /// Polls the tasks from number `first` on, and reports those that end. Returns whether any did.
    fn poll_tasks(&mut self, cx: &mut task::Context<'_>, first: usize) -> bool {
        let (count, mut position) = (self.tasks.len(), first);
        while let Some(task) = self.tasks.get_mut(position) {
            let Poll::Ready(ended) = task.future.as_mut().poll(cx) else {
                position += 1;
                continue;
            };
            let index = self.tasks.remove(position).index;
            match ended {
                Ended::Admission(Ok(admitted)) => {
                    let is_undecided = self.machine.admitted(index, Ok((&admitted.arguments, admitted.needs_approval)));
                    self.admitted.insert(index, admitted);
                    if let Some(slot) = self.machine.slot(index).filter(|_| is_undecided) {
                        self.options.listener.emit(|| Event::ApprovalNeeded(slot.shown()));
                        self.record(Happened::Call(index));
                    }
                }
                Ended::Admission(Err(refusal)) => drop(self.machine.admitted(index, Err(refusal))),
                Ended::Question(decision) => {
                    self.machine.decided(index, decision);
                    self.record(Happened::Call(index));
                }
                Ended::Call(outcome) => {
                    if self.queued.remove(&index).is_some_and(|queued| queued.withdraw()) {
                        self.machine.withdrawn(index);
                    }
                    self.machine.answered(index, outcome);
                }
            }
        }
        self.tasks.len() < count
    }

    /// Keeps the calls that still wait for a thread from ever starting, and returns their places.
    fn withdraw_queued(&mut self) -> Vec<usize> {
        let withdrawn: Vec<_> =
            self.queued.drain().filter(|(_, queued)| queued.withdraw()).map(|(index, _)| index).collect();
        withdrawn.iter().for_each(|index| self.machine.withdrawn(*index));
        withdrawn
    }

    /// Gives up all but running calls, and takes the results of those that have ended unnoticed.
    fn collect_finished(&mut self, cx: &mut task::Context<'_>) {
        self.tasks.retain(|task| self.machine.slot(task.index).is_some_and(|slot| slot.stage == Stage::Running));
        self.poll_tasks(cx, 0);
    }
}

impl Drop for Driver<'_, '_> {
    fn drop(&mut self) {
        for index in self.withdraw_queued() {
            // A journal has it as started. One that may repeat is left so, and runs on resuming.
            if self.machine.slot(index).is_some_and(|slot| !slot.may_repeat(&self.machine.plan.tools)) {
                self.machine.answered(index, Outcome::error(NOT_STARTED));
            }
        }
        if !self.tasks.is_empty() && !std::thread::panicking() && tokio::runtime::Handle::try_current().is_ok() {
            self.collect_finished(&mut task::Context::from_waker(Waker::noop()));
        }
        while let Some(index) = self.machine.turn.as_mut().and_then(|turn| turn.unannounced.pop_front()) {
            self.record(Happened::Call(index));
        }
    }
}
