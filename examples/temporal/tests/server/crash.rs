//! A worker dies while runs are in every state.

use std::os::unix::process::ExitStatusExt;

use futures::future::join_all;
use serde_json::json;

use crate::cluster::{Cluster, results};
use crate::world::{entries, open_gate, reached};

const QUEUE: &str = "crash";
const HOLDS: [&str; 5] = ["look", "charge", "save", "request 2", "approval"];

pub async fn fifty_runs_outlive_a_killed_worker(cluster: &Cluster) {
    let folder = cluster.folder.path();
    let runs: Vec<_> = (0..50).map(|number| (format!("run-{number}"), HOLDS[number % HOLDS.len()])).collect();
    let begin = async |(id, hold): &(String, &str)| {
        cluster.begin(QUEUE, id, hold, json!([["look", "look", "charge", "save"], ["refund"]])).await;
        if *hold == "approval" { drop(cluster.waiting(id).await) } else { drop(reached(folder, id, hold).await) }
    };

    // The victim is alone at first, so that it is certain to hold runs in each state.
    let mut victim = cluster.worker(QUEUE);
    join_all(runs[..20].iter().map(begin)).await;
    let _survivor = cluster.worker(QUEUE);
    join_all(runs[20..].iter().map(begin)).await;

    // The key of a refund that the model has yet to ask for. Only its start differs from another run's.
    let (charge, refund) = (reached(folder, "run-1", "charge").await, cluster.waiting("run-4").await);
    let (run, content) = (charge.key.rsplit_once("-1-2-").unwrap().0, refund.key().rsplit_once('-').unwrap().1);
    let early = format!("{run}-2-0-{content}");
    assert!(cluster.approve("run-1", &early).await.is_err());

    let dead = victim.id().unwrap();
    victim.kill().await.unwrap();
    assert_eq!(victim.wait().await.unwrap().signal(), Some(9));
    runs.iter().for_each(|(id, _)| open_gate(folder, id));

    let lost = join_all(runs.iter().map(async |(id, hold)| {
        let call = cluster.waiting(id).await;
        assert!(id != "run-1" || call.key() == early);
        assert!(entries(folder, id, "refund").is_empty(), "{id} did not wait");
        cluster.approve(id, call.key()).await.unwrap();
        assert!(cluster.approve(id, call.key()).await.is_err(), "{id} took a second approval");

        let output = cluster.output(id).await;
        assert_eq!((output.unfinished.as_deref(), &*output.text), (None, "Over."), "{id}");
        let ran = |step| entries(folder, id, step);
        let was_lost = |step| *hold == step && ran(step)[0].process == dead;
        let unknown = "Interrupted: its worker was lost. The call's outcome is unknown.";
        let held = "Not started: `charge`, call 3 of this turn, ended in an error.";
        let (charged, saved) = if was_lost("charge") { (unknown, held) } else { ("charge done", "save done") };
        assert_eq!(results(&output), ["look done", "look done", charged, saved, "refund done"], "{id}");

        assert_eq!((ran("charge").len(), ran("refund").len()), (1, 1), "{id}");
        assert_eq!(ran("refund")[0].key, call.key());
        for step in ["request 1", "save", "request 2", "request 3"] {
            let attempts = ran(step);
            let expected = if step == "save" && saved == held { 0 } else { 1 + usize::from(was_lost(step)) };
            assert_eq!(attempts.len(), expected, "{id}, {step}");
            assert!(attempts.iter().all(|attempt| attempt.key == attempts[0].key));
        }
        was_lost("charge")
    }));
    assert!(lost.await.into_iter().filter(|lost| *lost).count() >= 4);
}
