//! The tool `run`.

#[path = "../../examples/coder/shell.rs"]
mod shell;

use std::time::Duration;

use serde_json::json;
use tool_core::{Context, Toolset};

use crate::rig::{Rig, assert_each_has, expect_death, run, say};

#[tokio::test]
async fn ctrl_c_kills_a_grandchild_and_hands_in_the_output_so_far() {
    // With `set -m`, the grandchild leaves the process group.
    let command = r#"echo so far; bash -c 'trap "" INT TERM; set -m; sleep 600 & echo $! > pid; wait'; touch late"#;
    let rig = Rig::new([run(command), say("Stopped.")]).await;
    let mut coder = rig.start(&["--yes", "Go."]);
    let grandchild = rig.line_in("pid").await;
    coder.signal("INT").await;
    coder.expect("(cancelled)").await;
    expect_death(&grandchild).await;
    coder.succeed("What happened?\n").await;
    assert_each_has(&rig.last_sent("tool"), &["was killed. Its output so far:\nso far\n"]);
    assert!(!rig.path("late").exists());
}

#[tokio::test]
async fn a_cancelled_last_run_gives_exit_code_130() {
    let rig = Rig::new([run("echo $$ > pid; sleep 600")]).await;
    let coder = rig.start(&["--yes", "Go."]);
    let shell = rig.line_in("pid").await;
    coder.signal("INT").await;
    assert_eq!(coder.finish().await.0, Some(130));
    expect_death(&shell).await;
}

/// The tool by itself, since the example's own timeout is five minutes.
#[tokio::test]
async fn a_timeout_kills_the_children_and_hands_in_the_output_so_far() {
    let rig = Rig::new([]).await;
    let tools = Toolset::new().with(shell::Shell { folder: rig.path("") }).unwrap();
    let arguments = json!({ "command": "echo so far; sleep 600 & echo $! > pid; wait" }).to_string();
    let reach_timeout = async {
        let child = rig.line_in("pid").await;
        tokio::time::pause();
        tokio::time::advance(Duration::from_secs(300)).await;
        tokio::time::resume();
        child
    };
    let (outcome, child) = tokio::join!(tools.call_approved("run", &arguments, Context::new()), reach_timeout);
    assert!(outcome.is_error() && outcome.text().ends_with("Its output so far:\nso far\n"), "{outcome:?}");
    expect_death(&child).await;
}

#[tokio::test]
async fn a_command_gets_neither_the_input_nor_the_keys() {
    let rig = Rig::new([run("cat; echo read nothing"), run("env"), say("Done.")]).await;
    let mut coder = rig.start(&["--yes", "Go."]);
    coder.expect("Done.").await;
    coder.succeed("").await;
    let results = rig.last_sent("tool");
    assert_each_has(&results, &["read nothing", "PATH="]);
    assert!(!results[1].contains(crate::server::KEY), "{}", results[1]);
}

#[tokio::test]
async fn a_background_job_ends_with_its_command() {
    let rig = Rig::new([]).await;
    let results =
        rig.results_of([run("sleep 600 & echo $!"), run("trap 'kill 0' EXIT; sleep 600 & echo $! > pid")]).await;
    expect_death(results[0].trim()).await;
    expect_death(&rig.line_in("pid").await).await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_daemon_that_holds_the_output_is_not_waited_for() {
    let rig = Rig::new([]).await;
    // It lives until the test's folder is removed.
    let daemon =
        "setsid sh -c 'touch up; while [ -e up ]; do sleep 1; done' & until [ -e up ]; do sleep 0.1; done; echo up";
    assert_eq!(rig.results_of([run(daemon)]).await, ["up\n"]);
}

#[tokio::test]
async fn long_output_keeps_its_start_and_end_and_a_failure_its_status() {
    let rig = Rig::new([]).await;
    let results = rig.results_of([run(r"echo first; yes | head -c 50000000; printf 'last\377' >&2; exit 3")]).await;
    assert!(results[0].starts_with("Error: The command failed (exit status: 3).\nfirst\ny\n"));
    assert!(results[0].contains("[49968011 bytes are left out]") && results[0].ends_with("y\nlast\u{fffd}"));
}
