//! tool-core's loop as a Temporal workflow, for any `Runner`.

mod activity;
mod payload;
mod workflow;

use std::time::Duration;

use temporalio_client::Client;
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tool_core::Runner;

pub use workflow::{Agent, Answer, Input, Output, Ruling};

/// Works on the queue's runs until Ctrl-C, and then lets the tasks that it holds finish.
pub async fn serve(client: Client, queue: &str, runner: Runner) -> anyhow::Result<()> {
    let options = WorkerOptions::new(queue)
        .register_activities(activity::Tasks(runner.clone()))
        .register_workflow_with_factory(move || Agent::new(runner.clone()))?
        // By default most heartbeats are held back, and one that is a little late loses a healthy task.
        .max_heartbeat_throttle_interval(activity::HEARTBEAT)
        // How long a run waits for the worker that had it last, before another replays it.
        .sticky_queue_schedule_to_start_timeout(Duration::from_secs(2))
        .build();
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = Worker::new(&runtime, client, options)?;
    let shut_down = worker.shutdown_handle();
    tokio::spawn(async move { tokio::signal::ctrl_c().await.map(|()| shut_down()) });
    Ok(worker.run().await?)
}
