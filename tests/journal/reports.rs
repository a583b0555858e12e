//! A run that finished without its caller learning of it.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use tool_core::testing::Reply;
use tool_core::{Api, End, Report};

use crate::support::{Desk, calls};

/// The file as a kill leaves it that comes straight after a run with one write.
async fn killed() -> Desk {
    let desk = Desk::new(Api::Anthropic);
    let mut journal = desk.open();
    journal.run(&desk.runner([calls("write a")]).0, "Go.").unwrap().await.into_text().unwrap();
    Desk::holding(desk.api, desk.bytes())
}

#[tokio::test(start_paused = true)]
async fn each_end_is_reported_again_after_a_kill_with_no_request_and_no_call() {
    let summary = |report: Report| (report.end.to_string(), report.text, report.usage, report.turns);
    let (write, slow, never) = (|| calls("write a").text("Hm."), || calls("write slow"), 1000);
    for (reply, turns, tokens, budget, signal, expected) in [
        (write(), 9, u64::MAX, never, never, "finished"),
        (write(), 1, u64::MAX, never, never, "limit of turns"),
        (write(), 9, 1, never, never, "token budget"),
        (slow(), 9, u64::MAX, 1, never, "time budget"),
        (slow(), 9, u64::MAX, never, 1, "cancelled"),
        (write().cut_off(), 9, u64::MAX, never, never, "max_tokens"),
        (calls("fail fatal"), 9, u64::MAX, never, never, "ended the run: Down"),
        (Reply::error(400, "prompt is too long"), 9, u64::MAX, never, never, "context window"),
    ] {
        let desk = Desk::new(Api::Anthropic);
        let runner = desk.runner([reply]).0.max_turns(turns).token_budget(tokens);
        let (mut journal, runner) = (desk.open(), runner.time_budget(Duration::from_secs(budget)));
        let signal = tokio::time::sleep(Duration::from_secs(signal));
        let first = summary(journal.run(&runner, "Go.").unwrap().cancel_on(signal).await);
        assert!(first.0.contains(expected), "{first:?}");
        for has_input in [true, false] {
            let copy = Desk::holding(desk.api, desk.bytes());
            let (mut journal, (runner, model)) = (copy.open(), copy.runner([write()]));
            let run = if has_input { journal.run(&runner, "Go.").ok() } else { journal.resume(&runner) };
            assert_eq!(summary(run.unwrap().await), first);
            assert_eq!((model.requests().len(), &*copy.tags(), journal.finished_runs()), (0, "", 1));
            assert!(journal.resume(&runner).is_none());
            drop(journal);
            assert!(copy.open().resume(&runner).is_none());
        }
    }
}

#[tokio::test]
async fn the_same_input_runs_again_once_the_report_was_handed_over() {
    let desk = Desk::new(Api::Anthropic);
    let (mut journal, (runner, model)) = (desk.open(), desk.runner([]));
    for _ in 0..2 {
        journal.run(&runner, "Yes.").unwrap().await.into_text().unwrap();
    }
    drop(journal);
    desk.open().run(&runner, "Yes.").unwrap().await.into_text().unwrap();
    assert_eq!((model.requests().len(), desk.open().finished_runs()), (3, 3));
}

#[tokio::test]
async fn looking_at_the_journal_or_dropping_the_run_does_not_count_as_learning() {
    let desk = killed().await;
    let (before, (runner, _)) = (desk.bytes(), desk.runner([]));
    let mut journal = desk.open();
    assert_eq!((journal.finished_runs(), journal.is_unfinished()), (1, false));
    drop(journal.run(&runner, "Go.").unwrap());
    drop(journal);
    assert_eq!(desk.bytes(), before);
}

#[tokio::test]
async fn a_panic_after_the_report_does_not_count_as_learning() {
    let desk = Desk::new(Api::Anthropic);
    let mut journal = desk.open();
    journal.run(&desk.runner([calls("write a")]).0, "Go.").unwrap().await.into_text().unwrap();
    let crash = AssertUnwindSafe(move || {
        let _held = journal;
        resume_unwind(Box::new(()))
    });
    catch_unwind(crash).unwrap_err();
    assert!(matches!(desk.go([calls("write a")]).await.end, End::Done));
    assert_eq!(desk.tags(), "a");
}

#[tokio::test]
async fn other_input_or_abandoning_starts_a_new_run() {
    for (abandons, input) in [(false, "More."), (true, "Go.")] {
        let desk = killed().await;
        if abandons {
            desk.open().abandon().unwrap();
        }
        desk.open().run(&desk.runner([calls("write b")]).0, input).unwrap().await.into_text().unwrap();
        assert_eq!((&*desk.tags(), desk.open().finished_runs()), ("b", 2));
    }
}
