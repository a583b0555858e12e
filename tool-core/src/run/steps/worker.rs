//! Doing a task, in whichever process it reaches.

use super::task::{Finished, Level, Task, TaskKind, TaskOutput, unknown};
use crate::run::exchange::Exchange;
use crate::run::machine::{Action, Conditions, Machine};
use crate::run::plan::Plan;
use crate::run::state::stored::StoredOutcome;
use crate::run::state::{CallState, State};
use crate::tool::BackgroundWrites;
use crate::tool::job::Job;
use crate::{Context, End, Error, Outcome, Report, Runner, ToolError, Toolset};

impl Runner {
    /// Does one task of a run that is driven by [`Steps`](super::Steps).
    ///
    /// Hooks and the tool get `context`, with the call's id and key put in. Make a new one for each task,
    /// and keep a clone to [cancel](Context::cancel) it. A write that has timed out is waited for, so
    /// that the run's next write cannot overlap it.
    pub async fn perform(&self, task: &Task, context: Context) -> Finished {
        let mut plan = match self.plan_for(task, &context).await {
            Ok(plan) => plan,
            Err(error) => {
                tracing::warn!(%error, "a task's tools cannot be found");
                return task.lost("the worker could not find its tools");
            }
        };
        let for_call = |call: &CallState| context.clone().with_id(&call.id).with_key(&call.key);
        let output = match &task.kind {
            TaskKind::Request(state, settings) => {
                settings.clone().apply(&mut plan);
                self.request(Machine::new(plan, State::clone(state)), &context).await
            }
            TaskKind::Check(call) => {
                let prepared = plan
                    .tools_for(call)
                    .prepare(&call.name, &call.arguments, for_call(call), call.checked.as_deref())
                    .await;
                TaskOutput::Checked(
                    prepared.map(|call| (call.arguments.into(), call.needs_approval)).map_err(StoredOutcome),
                )
            }
            TaskKind::Run { call, arguments, is_repeat } => {
                let outcome = run_call(plan.tools_for(call), call, arguments, *is_repeat, for_call(call)).await;
                TaskOutput::Ran(StoredOutcome(context.mark(outcome)))
            }
            TaskKind::Finish { call, arguments } => {
                let result = call.result.clone().map_or_else(not_run_again, |result| result.0);
                TaskOutput::Ran(StoredOutcome(
                    context.mark(plan.tools.finish(&call.name, arguments, for_call(call), result).await),
                ))
            }
        };
        Finished { number: task.number, output }
    }

    /// The plan of the agent that a task is for, with the tools of its open turn.
    async fn plan_for(&self, task: &Task, context: &Context) -> Result<Plan, Error> {
        let (mut plan, mut model) = (self.plan.clone(), self.model.clone());
        task.tools.apply(&mut plan, model.api());
        for Level { hooked, agent } in &task.route {
            if let Some(state) = hooked {
                plan.tools = plan.run_hooks(model.clone(), state, context.values().clone()).await?.tools;
            }
            if let Some(name) = agent {
                let runner =
                    plan.tools.get(name).and_then(Self::of_tool).ok_or_else(|| ToolError::UnknownName(name.clone()))?;
                (plan, model) = (runner.plan.clone(), runner.model.clone());
            }
        }
        Ok(plan)
    }

    /// Takes a copy of the run through its hooks and one request, with any remedies. Returns the transitions.
    async fn request(&self, mut machine: Machine, context: &Context) -> TaskOutput {
        let (mut transitions, mut failure, turns) = (Vec::new(), None, machine.state().turns);
        // What follows a reply is for the workflow to decide, since only it knows of steering and of other agents.
        while machine.state().turns == turns || machine.is_retrying() {
            match machine.poll_action(Conditions::default()).1 {
                Action::RunHooks => {
                    let Some(hooks) = machine.run_hooks(context.values().clone()) else { break };
                    machine.handle_next_turn(hooks.await);
                }
                Action::Send => {
                    self.learned.share_with(&mut machine.plan);
                    let Some(model) = machine.plan.model.clone() else { break };
                    let Some(body) = machine.request(&*model) else { continue };
                    let exchange =
                        Exchange::send(model, body, &machine.plan.settings, Default::default(), Default::default());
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
        transitions.extend(machine.drain_transitions());
        TaskOutput::Requested { transitions: serde_json::to_string(&transitions).unwrap_or_default(), failure }
    }
}

/// A decoded call cannot cross between processes, so it is prepared again here.
async fn run_call(tools: &Toolset, call: &CallState, arguments: &str, is_repeat: bool, context: Context) -> Outcome {
    if is_repeat && !call.traits.may_repeat {
        return not_run_again();
    }
    let writes = BackgroundWrites::default();
    let outcome = match tools.prepare(&call.name, &call.arguments, context, Some(arguments)).await {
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

fn not_run_again() -> Outcome {
    unknown("an earlier attempt was lost, and the call was not run again")
}
