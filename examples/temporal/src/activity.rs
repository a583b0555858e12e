//! One task as an activity: how a workflow schedules it, and how a worker does it.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use temporalio_client::RetryPolicy;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityCancellationType, ActivityExecutionError, ActivityOptions};
use temporalio_sdk::{WorkflowCancellationToken, WorkflowContext};
use tool_core::steps::{Finished, Task};
use tool_core::{Context, Runner};

use crate::{Agent, payload};

pub const HEARTBEAT: Duration = Duration::from_secs(1);
/// A worker that is silent for this long is taken for dead.
const SILENCE: Duration = Duration::from_secs(10);
/// A backstop: tools and requests have shorter timeouts of their own.
const LONGEST: Duration = Duration::from_secs(60 * 60);
const ATTEMPTS: u32 = 5;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub task: Task,
    pub context: Value,
}

/// Has some worker do a job. Whatever becomes of that worker, there is a result.
pub async fn schedule(workflow: &WorkflowContext<Agent>, job: Job, stop: WorkflowCancellationToken) -> Finished {
    let task = &job.task;
    if !payload::fits(&job) {
        return task.lost("it is over Temporal's payload limit");
    }
    let on_cancel = if task.is_write() {
        ActivityCancellationType::WaitCancellationCompleted
    } else {
        ActivityCancellationType::TryCancel
    };
    let options = ActivityOptions::with_start_to_close_timeout(LONGEST)
        .heartbeat_timeout(SILENCE)
        .retry_policy(RetryPolicy::builder().maximum_attempts(if task.may_repeat() { ATTEMPTS } else { 1 }).build())
        .cancellation_type(on_cancel)
        .cancellation_token(stop)
        .summary(task.summary())
        .build();
    match workflow.execute_activity(Tasks::perform, job.clone(), options).await {
        Ok(finished) => finished,
        Err(ActivityExecutionError::Cancelled(_)) => task.lost("the run was stopped"),
        Err(_) => task.lost("its worker was lost"),
    }
}

pub struct Tasks(pub Runner);

#[activities]
impl Tasks {
    #[activity]
    pub async fn perform(self: Arc<Self>, activity: ActivityContext, job: Job) -> Result<Finished, ActivityError> {
        let (mut task, context) = (job.task, Context::new().with(job.context));
        if activity.info().attempt > 1 {
            task.mark_repeated();
        }
        let mut work = pin!(self.0.perform(&task, context.clone()));
        let mut pulse = tokio::time::interval(HEARTBEAT);
        let finished = loop {
            tokio::select! {
                biased;
                finished = &mut work => break finished,
                () = activity.cancelled(), if !context.is_cancelled() => {
                    context.cancel();
                    // A write is told, but never cut off halfway.
                    if !task.is_write() {
                        return Err(ActivityError::cancelled());
                    }
                }
                _ = pulse.tick() => activity.record_heartbeat(()).await?,
            }
        };
        Ok(if payload::fits(&finished) { finished } else { task.lost("its result is over Temporal's payload limit") })
    }
}
