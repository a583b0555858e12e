//! Each way that a run stops, and what a restart makes of it.

use std::time::Duration;

use tool_core::testing::Reply;
use tool_core::{Api, Decision, End, Event, Journal, Runner};

use crate::pool::Pool;
use crate::support::{APIS, Desk, calls};

#[tokio::test]
async fn the_calls_of_a_cut_reply_never_run() {
    for api in APIS {
        let desk = Desk::new(api);
        assert!(matches!(desk.go([calls("read a, write b").cut_off()]).await.end, End::MaxTokens));
        for kind in ["result", "reply"] {
            desk.rewind(kind);
            assert!(matches!(desk.go([]).await.end, End::MaxTokens), "{api}");
            assert_eq!((&*desk.tags(), desk.count("reply"), desk.open().finished_runs()), ("", 1, 1));
            assert_eq!(desk.stored().matches("!Not ").count(), 2, "{api}");
        }
    }
}

#[tokio::test]
async fn a_fatal_result_still_ends_the_run() {
    let whole = Desk::new(Api::Anthropic);
    assert!(matches!(whole.go([calls("fail fatal, write a")]).await.end, End::Fatal(_)));
    for lines in [5, 6] {
        let desk = Desk::holding(whole.api, whole.text().split_inclusive('\n').take(lines).collect::<String>());
        assert!(matches!(desk.go([]).await.end, End::Fatal(outcome) if outcome.text() == "Down"));
        assert_eq!((&*desk.stored(), &*desk.tags(), desk.count("reply")), ("!Down, !Not started", "", 1));
    }
}

#[tokio::test]
async fn a_failed_request_is_sent_again_as_it_was() {
    for api in APIS {
        let desk = Desk::new(api);
        let (runner, model) = desk.runner([calls("write a").thinking("Hm."), Reply::error(500, "Down.")]);
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::Failed(_)));
        let report = desk.open().run(&runner, "Go.").unwrap().await;
        assert_eq!((report.turns, &*report.text, &*desk.tags()), (2, "Bye.", "a"));
        assert_eq!(model.requests()[1], model.requests()[2]);
    }
}

#[tokio::test]
async fn the_turn_limit_counts_replies_from_before_the_crash() {
    let desk = Desk::new(Api::Anthropic);
    let (runner, model) = desk.runner(vec![calls("write a"); 3]);
    let runner = runner.max_turns(2);
    let first = desk.open().run(&runner, "Go.").unwrap().await;
    desk.rewind("result");
    let second = desk.open().run(&runner, "Go.").unwrap().await;
    assert!(matches!(second.end, End::TurnLimit) && !desk.open().is_unfinished());
    assert_eq!((second.usage, model.requests().len()), (first.usage, 2));
}

async fn drop_midway(journal: &mut Journal, runner: &Runner) {
    assert!(tokio::time::timeout(Duration::from_secs(1), journal.run(runner, "Go.").unwrap()).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_dropped_run_is_resumed_and_no_write_overlaps_the_one_it_left() {
    for (wait, last, tags) in [(0, "!Not started", "a slow"), (60, "did b", "a slow b")] {
        let desk = Desk::new(Api::Anthropic);
        let (mut journal, (runner, _)) = (desk.open(), desk.runner([calls("write a, write slow"), calls("write b")]));
        drop_midway(&mut journal, &runner).await;
        tokio::time::sleep(Duration::from_secs(wait)).await;
        journal.run(&runner, "Go.").unwrap().await.into_text().unwrap();
        drop(journal);
        assert_eq!((desk.stored(), &*desk.tags()), (format!("did a, !Interrupted, {last}"), tags));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_is_finished() {
    let desk = Desk::new(Api::Anthropic);
    let (runner, signal) = (desk.runner([calls("write slow, write b")]).0, tokio::time::sleep(Duration::from_secs(1)));
    assert!(matches!(desk.open().run(&runner, "Go.").unwrap().cancel_on(signal).await.end, End::Cancelled));
    assert_eq!((&*desk.stored(), desk.open().finished_runs()), ("did slow, !Not started", 1));
}

#[tokio::test(start_paused = true)]
async fn abandoning_tells_denied_unknown_and_never_started_apart() {
    for api in APIS {
        let desk = Desk::new(api);
        let (runner, _) = desk.runner([calls("write a, pay b"), calls("write slow, write c")]);
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::Paused(_)));
        let mut journal = desk.open();
        journal.decide(journal.waiting()[0].key(), Decision::Deny(String::new())).unwrap();
        drop_midway(&mut journal, &runner).await;
        journal.abandon().unwrap();
        journal.abandon().unwrap();
        assert_eq!(journal.finished_runs(), 1);
        assert!(journal.conversation().to_json().contains("Its outcome is unknown."));
        drop(journal);
        assert_eq!((&*desk.finish().await, &*desk.tags()), ("did a, !Denied, !Interrupted, !Not started", "a slow"));
    }
}

#[tokio::test(start_paused = true)]
async fn no_write_overlaps_one_that_an_abandoned_run_left() {
    for (wait, results, tags) in [(0, "!Interrupted, !Not started", "slow"), (60, "!Interrupted, did b", "slow b")] {
        let desk = Desk::new(Api::Anthropic);
        let (mut journal, (runner, _)) = (desk.open(), desk.runner([calls("write slow"), calls("write b")]));
        drop_midway(&mut journal, &runner).await;
        journal.abandon().unwrap();
        tokio::time::sleep(Duration::from_secs(wait)).await;
        journal.run(&runner, "Again.").unwrap().await.into_text().unwrap();
        drop(journal);
        assert_eq!((&*desk.stored(), &*desk.tags()), (results, tags));
    }
}

#[test]
fn a_call_that_never_got_its_thread_is_called_not_started_unless_it_ran_before() {
    for (is_idempotent, expected) in [(false, "!Not started"), (true, "!Interrupted")] {
        Pool::with(async |pool, tools| {
            let desk = Desk::new(Api::Anthropic);
            let tools = tools.configure("store", |tool| tool.idempotent(is_idempotent)).unwrap();
            let runner = desk.runner([Reply::new().call("store", serde_json::json!({}))]).0.tools(tools);
            if is_idempotent {
                desk.open().run(&runner, "Go.").unwrap().await.into_text().unwrap();
                desk.rewind("started");
            }
            let (mut journal, before, started) = (desk.open(), pool.drain(), tokio::sync::Notify::new());
            let fill = |event| {
                if matches!(event, Event::CallStarted(_)) {
                    pool.fill();
                    started.notify_one();
                }
            };
            tokio::select! {
                report = journal.run(&runner, "Go.").unwrap().on_event(fill) => panic!("{report:?}"),
                () = started.notified() => {}
            }
            journal.abandon().unwrap();
            drop(journal);
            assert_eq!((pool.drain(), &*desk.stored()), (before, expected));
        });
    }
}

#[test]
fn a_signal_stops_a_run_whose_sync_waits_for_the_blocking_pool() {
    Pool::with(async |pool, _| {
        let desk = Desk::new(Api::Anthropic);
        let (mut journal, runner) = (desk.open(), desk.runner([calls("write a")]).0);
        pool.fill();
        let report = journal.run(&runner, "Go.").unwrap().cancel_on(async {
            while desk.count("started") == 0 {
                tokio::task::yield_now().await;
            }
        });
        assert!(matches!(report.await.end, End::Cancelled));
        assert_eq!((pool.drain(), &*desk.tags(), journal.finished_runs()), (0, "", 1));
    });
}
