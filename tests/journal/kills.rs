//! A process is killed at hundreds of seeded points.

#![cfg(unix)]

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{APIS, Desk, KINDS, NEWER_KINDS};
use crate::{story, team};

/// About as many as the story has.
const POINTS: usize = 68;

const STORY: &str = "kills::no_write_runs_twice_and_each_reported_one_ran_once";
const TEAM: &str = "kills::a_team_is_killed_after_each_of_its_records";

/// Makes the desk write a zero byte at the chosen point. It then waits for the kill, or runs on so that the kill
/// lands anywhere.
fn doomed(mut desk: Desk) -> Desk {
    let [lines, chosen] = ["RECORDS", "POINT"].map(|name| std::env::var(name).unwrap().parse::<usize>().unwrap());
    let (file, passed) = (desk.clone(), AtomicUsize::new(0));
    desk.point = Arc::new(move || {
        if file.text().lines().count() >= lines && passed.fetch_add(1, Ordering::Relaxed) == chosen {
            std::io::stderr().write_all(&[0]).unwrap();
            // This ends at once if the input is empty, and with the parent if it is a pipe.
            std::io::stdin().read_to_end(&mut Vec::new()).unwrap();
        }
    });
    desk
}

/// Kills a test's child at a point, counted from when the file has `lines`. Returns whether that came before its end.
fn kill(desk: &Desk, test: &str, lines: usize, point: usize, waits: bool) -> bool {
    let mut command = desk.child(test, "");
    command.env("RECORDS", lines.to_string()).env("POINT", point.to_string()).stdin(if waits {
        Stdio::piped()
    } else {
        Stdio::null()
    });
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
        return story::live(&doomed(desk)).await.unwrap();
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
            if kills < 200 && kill(&desk, STORY, 0, point, waits) {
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

#[tokio::test]
#[ignore = "slow: starts some 500 processes"]
async fn a_team_is_killed_after_each_of_its_records() {
    if let Some(desk) = Desk::inherited() {
        return team::live(&doomed(desk)).await;
    }
    let (mut written, mut met, mut kills) = (BTreeSet::new(), BTreeSet::new(), 0);
    let mut random = fastrand::Rng::with_seed(9);
    // Of each two APIs, the team pauses on one and has an approver on the other.
    for apis in [[APIS[0], APIS[2]], [APIS[1], APIS[3]]] {
        let records = team::told(apis[0]).await.nested_kinds();
        for lines in 1..=records.len() {
            let desk = Desk::new(apis[lines % 2]);
            for (point, waits) in [(0, true), (random.usize(..30), true), (random.usize(..60), false)] {
                if kill(&desk, TEAM, lines, point, waits) {
                    met.extend(desk.nested_kinds().pop());
                    kills += 1;
                }
            }
            team::finish(&desk).await;
        }
        written.extend(records);
    }
    println!("{kills} kills, by depth and kind of the last record: {met:?}");
    assert_eq!(met, written);
    let kinds = met.iter().map(|(depth, kind)| if *depth == 0 { kind } else { "nested" });
    assert_eq!(BTreeSet::from_iter(kinds), KINDS.into_iter().chain(NEWER_KINDS).collect());
}
