//! The workflow: one run of the loop, from a user's message to its end.

use futures::FutureExt;
use futures::future::select_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};
use tool_core::steps::{Finished, Step, Steps};
use tool_core::{Call, Conversation, Decision, End, Error, Report, Runner, Usage};

use crate::activity::{self, Job};
use crate::payload;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Input {
    /// The user's message.
    pub text: String,
    /// The [`Output::messages`] of an earlier run, to go on from.
    #[serde(default)]
    pub messages: Option<String>,
    /// What tools and hooks get from `context.get::<serde_json::Value>()`.
    #[serde(default)]
    pub context: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Output {
    /// Why the run ended, unless the model finished.
    pub unfinished: Option<String>,
    pub text: String,
    pub usage: Usage,
    /// The conversation's JSON, as a string so that nothing reorders it. It is left out if it is too large.
    pub messages: Option<String>,
}

/// A person's answer about the call with this key.
#[derive(Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub key: String,
    /// It has no default, so that a misspelled field approves nothing.
    pub approve: bool,
    /// What the model reads after a denial.
    #[serde(default)]
    pub reason: String,
}

#[workflow]
pub struct Agent {
    runner: Runner,
    asked: Option<Call>,
    ruling: Option<Ruling>,
}

#[workflow_methods(factory_only)]
impl Agent {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: Input) -> WorkflowResult<Output> {
        let runner = ctx.state(|agent| agent.runner.clone());
        let mut conversation = open(&runner, &input).map_err(ApplicationFailure::non_retryable)?;
        let steps = Steps::new(&runner, &mut conversation, ctx.uuid4());
        let Report { end, text, usage, .. } = drive(ctx, steps, &input.context).await;
        ctx.state_mut(|agent| agent.asked = None);

        let unfinished = (!matches!(end, End::Done)).then(|| end.to_string());
        let output = Output { unfinished, text, usage, messages: Some(conversation.to_json()) };
        Ok(if payload::fits(&output) { output } else { Output { messages: None, ..output } })
    }

    /// The call that waits for a ruling, with the arguments that its tool will get.
    #[query]
    pub fn waiting(&self, _ctx: &WorkflowContextView) -> Option<Call> {
        self.asked.clone()
    }

    /// An early ruling is refused and not kept, since nobody can have seen the arguments that it would approve.
    #[update_validator(decide)]
    fn is_awaited(
        &self,
        _ctx: &WorkflowContextView,
        ruling: &Ruling,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        match &self.asked {
            Some(call) if call.key() == ruling.key => Ok(()),
            _ => Err("no call with this key is waiting".into()),
        }
    }

    #[update]
    pub fn decide(&mut self, _ctx: &mut SyncWorkflowContext<Self>, ruling: Ruling) {
        if self.asked.take_if(|call| call.key() == ruling.key).is_some() {
            self.ruling = Some(ruling);
        }
    }
}

impl Agent {
    pub(crate) fn new(runner: Runner) -> Self {
        Self { runner, asked: None, ruling: None }
    }
}

fn open(runner: &Runner, input: &Input) -> Result<Conversation, Error> {
    let mut conversation =
        Conversation::from_json(runner.conversation().api(), input.messages.as_deref().unwrap_or("[]"))?;
    conversation.user(&input.text)?;
    Ok(conversation)
}

enum Event {
    Finished(Finished),
    Ruled(Ruling),
    Stopped(End),
}

async fn drive(ctx: &WorkflowContext<Agent>, mut steps: Steps<'_>, context: &Value) -> Report {
    let stop = ctx.cancellation_token().child_token();
    // `select_all` polls in order, as a replay needs. The stop comes first, before the tasks that it cancels.
    let mut pending = vec![stopped(ctx, steps.time_budget()).map(Event::Stopped).boxed_local()];
    loop {
        match steps.next_step() {
            Step::Do(task) => {
                let job = Job { task, context: context.clone() };
                pending.push(activity::schedule(ctx, job, stop.clone()).map(Event::Finished).boxed_local());
            }
            Step::Ask(call) => pending.push(ask(ctx, call).boxed_local()),
            Step::Wait => {
                let event;
                (event, _, pending) = select_all(pending).await;
                match event {
                    Event::Finished(finished) => steps.finished(finished),
                    Event::Ruled(Ruling { key, approve: true, .. }) => steps.decided(&key, Decision::Approve),
                    Event::Ruled(Ruling { key, reason, .. }) => steps.decided(&key, Decision::Deny(reason)),
                    Event::Stopped(end) => {
                        steps.stop(end);
                        stop.cancel();
                    }
                }
            }
            Step::Stop(report) => return report,
        }
    }
}

async fn ask(ctx: &WorkflowContext<Agent>, call: Call) -> Event {
    ctx.state_mut(|agent| agent.asked = Some(call));
    // The wait fails only when the workflow is cancelled, and there is no ruling then.
    let _ = ctx.wait_condition(|agent| agent.ruling.is_some()).await;
    ctx.state_mut(|agent| agent.ruling.take()).map_or(Event::Stopped(End::Cancelled), Event::Ruled)
}

async fn stopped(ctx: &WorkflowContext<Agent>, time_budget: Option<std::time::Duration>) -> End {
    match time_budget {
        // A cancellation ends the timer too.
        Some(budget) => _ = ctx.timer(budget).await,
        None => _ = ctx.cancelled().await,
    }
    if ctx.cancellation_token().is_cancelled() { End::Cancelled } else { End::TimeBudget }
}
