//! The workflow against a real Temporal server. With the arguments `worker FOLDER QUEUE`, this program is a worker.

mod cluster;
mod crash;
mod delegation;
mod endings;
mod world;

use std::time::{Duration, Instant};

use cluster::Cluster;

#[tokio::main]
async fn main() {
    if let [_, role, folder, queue] = &std::env::args().collect::<Vec<_>>()[..]
        && role == "worker"
    {
        let client = cluster::connect(&std::env::var("TEMPORAL_ADDRESS").unwrap()).await.unwrap();
        return temporal_agent::serve(client, queue, world::runner(folder.into(), queue)).await.unwrap();
    }
    let cluster = Cluster::start().await;
    macro_rules! run {
        ($($test:path,)*) => {$(
            let start = Instant::now();
            tokio::time::timeout(Duration::from_secs(180), $test(&cluster)).await.expect(stringify!($test));
            println!("test {} ... ok, {:.1?}", stringify!($test), start.elapsed());
        )*};
    }
    run! {
        crash::fifty_runs_outlive_a_killed_worker,
        delegation::a_sub_agent_waits_for_an_approval_and_results_across_workers,
        endings::a_cancelled_run_keeps_the_result_of_its_write,
        endings::a_cancelled_run_gives_up_a_read_and_a_question,
        endings::the_time_budget_ends_a_run,
        endings::the_payload_limit_never_leaves_a_run_stuck,
        endings::the_commands_approve_and_deny,
    }
}
