//! A process is killed at 200 seeded points.

#![cfg(unix)]

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::story;
use crate::support::{APIS, Desk, KINDS};

/// About as many as the story has.
const POINTS: usize = 56;

/// Writes a zero byte at the chosen point. It then waits for the kill, or runs on so that the kill lands anywhere.
async fn victim(mut desk: Desk) {
    let (chosen, passed) = (std::env::var("POINT").unwrap().parse::<usize>().unwrap(), AtomicUsize::new(0));
    desk.point = Arc::new(move || {
        if passed.fetch_add(1, Ordering::Relaxed) == chosen {
            std::io::stderr().write_all(&[0]).unwrap();
            // This ends at once if the input is empty, and with the parent if it is a pipe.
            std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        }
    });
    story::live(&desk).await.unwrap();
}

/// Returns whether the kill came before the story's end.
fn kill(desk: &Desk, point: usize, waits: bool) -> bool {
    let mut command = desk.child("kills::no_write_runs_twice_and_each_reported_one_ran_once", "");
    command.env("POINT", point.to_string()).stdin(if waits { Stdio::piped() } else { Stdio::null() });
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut first = [1];
    if child.stderr.as_mut().unwrap().read_exact(&mut first).is_ok() && first == [0] {
        child.kill().unwrap();
    }
    let output = child.wait_with_output().unwrap();
    let was_killed = output.status.signal() == Some(9);
    assert!(was_killed || output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    was_killed
}

#[tokio::test]
#[ignore = "slow: starts some 300 processes"]
async fn no_write_runs_twice_and_each_reported_one_ran_once() {
    if let Some(desk) = Desk::inherited() {
        return victim(desk).await;
    }
    let (mut last_records, mut kills, mut journals) = (BTreeMap::<String, usize>::new(), 0, 0);
    // Each journal's first kill is exact, and together they take every point.
    let mut points: Vec<_> = (0..POINTS).collect();
    fastrand::Rng::with_seed(9).shuffle(&mut points);
    while kills < 200 {
        let (desk, mut random) = (Desk::new(APIS[journals % 4]), fastrand::Rng::with_seed(journals as u64));
        for (point, waits) in
            [(points[journals % POINTS], true), (random.usize(..16), false), (random.usize(..8), false)]
        {
            if kills < 200 && kill(&desk, point, waits) {
                *last_records.entry(desk.kinds().pop().unwrap()).or_default() += 1;
                kills += 1;
            }
        }
        story::finish(&desk).await;
        journals += 1;
    }
    println!("{kills} kills in {journals} journals, by last record: {last_records:?}");
    // This is written after the story's last point, so only a kill that lands late finds it.
    last_records.remove("acknowledged");
    assert_eq!(last_records.keys().collect::<Vec<_>>(), KINDS);
}
