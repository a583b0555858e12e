//! Doing a task, in whichever process it reaches.

use super::CONDITIONS;
use super::task::{Finished, Output, Task, Work, unknown};
use crate::run::exchange::Exchange;
use crate::run::machine::{Action, Machine};
use crate::run::state::stored::StoredOutcome;
use crate::run::state::{CallState, State};
use crate::tool::job::Job;
use crate::tool::{BackgroundWrites, PreparedCall};
use crate::{Context, End, Outcome, Report, Runner};

impl Runner {
    /// Does one task of a run that is driven by [`Steps`](super::Steps).
    ///
    /// Hooks and the tool get `context`, with the call's id and key put in. Make a new one for each task,
    /// and keep a clone to [cancel](Context::cancel) it. A write that has timed out is waited for, so
    /// that the run's next write cannot overlap it.
    pub async fn perform(&self, task: &Task, context: Context) -> Finished {
        let output = match &task.work {
            Work::Request(state) => self.request(State::clone(state)).await,
            Work::Check(call) => {
                let prepared = self.prepare(call, call.checked.as_deref(), context).await;
                Output::Checked(
                    prepared.map(|call| (call.arguments.into(), call.needs_approval)).map_err(StoredOutcome),
                )
            }
            Work::Run { may_repeat: false, is_repeat: true, .. } => Output::Ran(StoredOutcome(not_run_again())),
            Work::Run { call, arguments, is_repeat, .. } => {
                Output::Ran(StoredOutcome(self.run_call(call, arguments.as_deref(), *is_repeat, context).await))
            }
        };
        Finished { number: task.number, output }
    }

    /// Takes a copy of the run through one request, with any remedies, and returns the transitions that it made.
    async fn request(&self, state: State) -> Output {
        let mut machine = Machine::new(self.plan.clone(), state);
        let (mut transitions, mut failure, mut is_first) = (Vec::new(), None, true);
        loop {
            match machine.poll_action(CONDITIONS) {
                Action::Send if std::mem::take(&mut is_first) || machine.is_retrying() => {
                    self.learned.share_with(&mut machine.plan);
                    let Some(body) = machine.request(&*self.model) else { continue };
                    let exchange = Exchange::send(self.model.clone(), body, &machine.plan.settings, Default::default());
                    exchange.await.report_to(&mut machine);
                }
                Action::Record(transition) => transitions.push(transition),
                Action::Emit(_) => {}
                Action::Stop(Report { end: End::Failed(error), .. }) => {
                    tracing::warn!(%error, "a request failed");
                    failure = Some(error.into());
                    break;
                }
                _ => break,
            }
        }
        Output::Requested { transitions: serde_json::to_string(&transitions).unwrap_or_default(), failure }
    }

    async fn prepare<'a>(
        &self,
        call: &'a CallState,
        checked: Option<&str>,
        context: Context,
    ) -> Result<PreparedCall<'a>, Outcome> {
        self.plan
            .tools
            .prepare(&call.name, &call.arguments, context.with_id(&call.id).with_key(&call.key), checked)
            .await
    }

    /// A decoded call cannot cross between processes, so it is prepared again here.
    async fn run_call(&self, call: &CallState, checked: Option<&str>, is_repeat: bool, context: Context) -> Outcome {
        let (tools, writes) = (&self.plan.tools, BackgroundWrites::default());
        let outcome = match self.prepare(call, checked, context).await {
            Ok(mut prepared) if call.is_approved() || !prepared.needs_approval => {
                let queued = prepared.job.as_ref().and_then(Job::queued);
                let outcome = tools.execute(&mut prepared, Some(&writes)).await;
                if is_repeat && queued.is_some_and(|queued| queued.withdraw()) { not_run_again() } else { outcome }
            }
            _ if is_repeat => not_run_again(),
            Ok(prepared) => tools.unapproved(&prepared),
            Err(refusal) => refusal,
        };
        writes.wait().await;
        outcome
    }
}

fn not_run_again() -> Outcome {
    unknown("an earlier attempt was lost, and the call was not run again")
}
