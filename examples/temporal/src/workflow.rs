//! The workflow: one run of the loop, from a user's message to its end.

use std::collections::BTreeMap;

use futures::FutureExt;
use futures::future::select_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{ApplicationFailure, SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowResult};
use tool_core::steps::{Finished, Step, Steps};
use tool_core::{Call, Conversation, Decision, End, Error, Outcome, Report, Runner, Usage};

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

/// A person's answer about the call with this key. A misspelled `arguments` is refused, or the call would run unchanged.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ruling {
    pub key: String,
    /// It has no default, so that a misspelled field approves nothing.
    pub approve: bool,
    /// What the model reads after a denial.
    #[serde(default)]
    pub reason: String,
    /// JSON text that an approved call runs on, in place of its own arguments.
    #[serde(default)]
    pub arguments: Option<String>,
}

/// The result of the call to an external tool that has this key.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub key: String,
    pub text: String,
    #[serde(default)]
    pub is_error: bool,
}

type Refusal = Box<dyn std::error::Error + Send + Sync>;

#[workflow]
pub struct Agent {
    runner: Runner,
    /// The calls that wait, oldest first.
    asked: Vec<Call>,
    /// By key, the decisions that the run has yet to take.
    decisions: BTreeMap<String, Decision>,
}

#[workflow_methods(factory_only)]
impl Agent {
    #[run]
    pub async fn run(ctx: &mut WorkflowContext<Self>, input: Input) -> WorkflowResult<Output> {
        let runner = ctx.state(|agent| agent.runner.clone());
        let mut conversation = open(&runner, &input).map_err(ApplicationFailure::non_retryable)?;
        let steps = Steps::new(&runner, &mut conversation, ctx.uuid4());
        let Report { end, text, usage, .. } = drive(ctx, steps, &input.context).await;
        ctx.state_mut(|agent| agent.asked.clear());

        let unfinished = (!matches!(end, End::Done)).then(|| end.to_string());
        let output = Output { unfinished, text, usage, messages: Some(conversation.to_json()) };
        Ok(if payload::fits(&output) { output } else { Output { messages: None, ..output } })
    }

    /// The call that waits for an approval, with the arguments that its tool will get.
    #[query]
    pub fn waiting(&self, _ctx: &WorkflowContextView) -> Option<Call> {
        self.asked.iter().find(|call| !call.needs_result()).cloned()
    }

    /// The calls to external tools that wait for their results, oldest first.
    #[query]
    pub fn requested(&self, _ctx: &WorkflowContextView) -> Vec<Call> {
        self.asked.iter().filter(|call| call.needs_result()).cloned().collect()
    }

    /// An early ruling is refused and not kept, since nobody can have seen the arguments that it would approve.
    #[update_validator(decide)]
    fn is_awaited(&self, _ctx: &WorkflowContextView, ruling: &Ruling) -> Result<(), Refusal> {
        if self.find(&ruling.key)?.needs_result() && ruling.approve {
            return Err("this call needs a result, and not an approval".into());
        }
        Ok(())
    }

    #[update]
    pub fn decide(&mut self, _ctx: &mut SyncWorkflowContext<Self>, ruling: Ruling) {
        let decision = match ruling.approve {
            true => ruling.arguments.map_or(Decision::Approve, Decision::ApproveWith),
            false => Decision::Deny(ruling.reason),
        };
        self.settle(ruling.key, decision);
    }

    #[update_validator(answer)]
    fn is_requested(&self, _ctx: &WorkflowContextView, answer: &Answer) -> Result<(), Refusal> {
        if !self.find(&answer.key)?.needs_result() {
            return Err("this call needs an approval, and not a result".into());
        }
        Ok(())
    }

    #[update]
    pub fn answer(&mut self, _ctx: &mut SyncWorkflowContext<Self>, answer: Answer) {
        let outcome = if answer.is_error { Outcome::error(answer.text) } else { Outcome::success(answer.text) };
        self.settle(answer.key, Decision::Answer(outcome));
    }
}

impl Agent {
    pub(crate) fn new(runner: Runner) -> Self {
        Self { runner, asked: Vec::new(), decisions: BTreeMap::new() }
    }

    fn find(&self, key: &str) -> Result<&Call, Refusal> {
        self.asked.iter().find(|call| call.key() == key).ok_or_else(|| "no call with this key is waiting".into())
    }

    fn settle(&mut self, key: String, decision: Decision) {
        if let Some(place) = self.asked.iter().position(|call| call.key() == key) {
            self.asked.remove(place);
            self.decisions.insert(key, decision);
        }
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
    Decided(String, Decision),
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
            Step::Ask(call) => {
                pending.push(decided(ctx, call.key().into()).boxed_local());
                ctx.state_mut(|agent| agent.asked.push(call));
            }
            Step::Wait => {
                let event;
                (event, _, pending) = select_all(pending).await;
                match event {
                    Event::Finished(finished) => steps.finished(finished),
                    Event::Decided(key, decision) => steps.decided(&key, decision),
                    Event::Stopped(end) => {
                        steps.stop(end);
                        stop.cancel();
                        ctx.state_mut(|agent| agent.asked.clear());
                    }
                }
            }
            Step::Stop(report) => return report,
        }
    }
}

async fn decided(ctx: &WorkflowContext<Agent>, key: String) -> Event {
    // The wait fails only when the workflow is cancelled, and there is no decision then.
    let _ = ctx.wait_condition(|agent| agent.decisions.contains_key(&key)).await;
    let decision = ctx.state_mut(|agent| agent.decisions.remove(&key));
    decision.map_or(Event::Stopped(End::Cancelled), |decision| Event::Decided(key, decision))
}

async fn stopped(ctx: &WorkflowContext<Agent>, time_budget: Option<std::time::Duration>) -> End {
    match time_budget {
        // A cancellation ends the timer too.
        Some(budget) => _ = ctx.timer(budget).await,
        None => _ = ctx.cancelled().await,
    }
    if ctx.cancellation_token().is_cancelled() { End::Cancelled } else { End::TimeBudget }
}
