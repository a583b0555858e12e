//! Decisions across restarts.

use tool_core::{Api, Conversation, Decision, End, Error, Runner};

use crate::support::{APIS, Desk, calls};

async fn paused(api: Api, list: &str) -> Desk {
    let desk = Desk::new(api);
    assert!(matches!(desk.go([calls(list)]).await.end, End::Paused(_)));
    desk
}

#[tokio::test]
async fn a_waiting_run_still_waits_and_writes_nothing() {
    for api in APIS {
        let desk = paused(api, "write a, pay b, pay c").await;
        let (before, waiting, (runner, model)) = (desk.bytes(), desk.open().waiting(), desk.runner([]));
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::Paused(_)));
        assert_eq!((waiting.len(), waiting[1].arguments()), (2, r#"{"tag":"c"}"#));
        assert_eq!((desk.open().waiting(), desk.bytes()), (waiting, before));
        assert_eq!((&*desk.tags(), model.requests().len()), ("a", 0));
    }
}

#[tokio::test]
async fn each_decision_reaches_its_own_call_once() {
    for api in APIS {
        let desk = paused(api, "write a, pay b, pay c, write d").await;
        let waiting = desk.open().waiting();
        desk.open().decide(waiting[1].key(), Decision::Deny("Too much.".into())).unwrap();
        assert!(matches!(desk.go([]).await.end, End::Paused(_)));
        for key in [waiting[1].key(), waiting[0].id(), "other"] {
            assert!(matches!(desk.open().decide(key, Decision::Approve), Err(Error::Conversation(_))));
        }
        desk.open().decide(waiting[0].key(), Decision::Approve).unwrap();
        assert_eq!(desk.finish().await, "did a, did b, !Denied, !Not started");
        assert_eq!((&*desk.tags(), &*desk.effects()[1].1), ("a b", waiting[0].key()));
        assert!(desk.open().conversation().to_json().contains("Too much."));
    }
}

#[tokio::test]
async fn an_approver_is_not_asked_again() {
    for (decision, kind, results, tags) in [
        (Decision::Approve, "approved", "did a, did b", "a b"),
        (Decision::Deny(String::new()), "denied", "!Denied, !Not started", ""),
    ] {
        let first = paused(Api::Anthropic, "pay a, write b").await;
        let (mut journal, (runner, _)) = (first.open(), first.runner([]));
        let run = journal.run(&runner, "Go.").unwrap().approver(|_| std::future::ready(decision.clone()));
        run.await.into_text().unwrap();
        first.rewind(kind);
        let desk = Desk::holding(first.api, first.bytes());
        assert_eq!((&*desk.finish().await, &*desk.tags()), (results, tags));
    }
}

#[tokio::test]
async fn a_call_that_may_have_run_is_never_called_denied() {
    let desk = Desk::new(Api::Anthropic);
    desk.go([calls("put a")]).await.into_text().unwrap();
    desk.rewind("started");
    let stricter = Runner::new(desk.runner([]).1, desk.tools().configure("put", |tool| tool.confirm(true)).unwrap());
    assert!(matches!(desk.open().run(&stricter, "Go.").unwrap().await.end, End::Paused(_)));

    let asked = Desk::holding(desk.api, desk.bytes());
    let deny = |_| async { Decision::Deny(String::new()) };
    asked.open().run(&stricter, "Go.").unwrap().approver(deny).await.into_text().unwrap();
    assert_eq!(asked.stored(), "!Interrupted");

    let waiting = desk.open().waiting();
    desk.open().decide(waiting[0].key(), Decision::Deny(String::new())).unwrap();
    assert_eq!((&*desk.finish().await, &*desk.tags()), ("!Interrupted", "a"));
}

#[tokio::test]
async fn the_pause_of_a_journaled_run_shows_its_calls_and_runs_none() {
    let desk = Desk::new(Api::Anthropic);
    let End::Paused(mut pause) = desk.go([calls("pay a")]).await.end else { panic!("not paused") };
    assert_eq!(pause.waiting(), desk.open().waiting());
    let key = pause.waiting()[0].key().to_owned();
    assert!(matches!(pause.decide(&key, Decision::Approve), Err(Error::Journal(_))));
    let mut conversation = desk.open().conversation().clone();
    let stale = desk.runner([]).0.resume(&mut conversation, pause).unwrap_err();
    assert!(stale.to_string().contains("`Journal::decide`"), "{stale}");
}

#[tokio::test]
async fn a_long_denial_is_cut_as_a_pause_cuts_it() {
    let deny = || Decision::Deny("No. ".repeat(100));
    let runner =
        |desk: &Desk| desk.runner([calls("pay a")]).0.tools(desk.tools().limits(|limits| limits.error_bytes = 100));
    let (plain, mut expected) = (runner(&Desk::new(Api::Anthropic)), Conversation::new(Api::Anthropic));
    expected.user("Go.").unwrap();
    let End::Paused(mut pause) = plain.run(&mut expected).await.end else { panic!("not paused") };
    pause.decide(pause.waiting()[0].key(), deny()).unwrap();
    pause.abandon(&mut expected).unwrap();
    assert!(expected.to_json().contains("Cut to fit"));

    // The second journal first paused under the default limit.
    for (desk, reopens) in [(Desk::new(Api::Anthropic), false), (paused(Api::Anthropic, "pay a").await, true)] {
        let mut journal = desk.open();
        assert!(matches!(journal.run(&runner(&desk), "Go.").unwrap().await.end, End::Paused(_)));
        if reopens {
            drop(journal);
            journal = desk.open();
        }
        journal.decide(journal.waiting()[0].key(), deny()).unwrap();
        assert_eq!(journal.conversation().to_json(), expected.to_json());
    }
}

#[tokio::test]
async fn a_write_that_failed_before_a_restart_holds_back_an_approved_one() {
    let desk = paused(Api::Anthropic, "pay a, fail error, pay b, read c").await;
    let waiting = desk.open().waiting();
    waiting.iter().for_each(|call| desk.open().decide(call.key(), Decision::Approve).unwrap());
    assert_eq!(desk.finish().await, "did a, !Down, !Not started, did c");
    let text = desk.text();
    for (last, results) in [(r#""started":{"call":1}"#, "!Interrupted"), ("Down", "!Down")] {
        let lines = text.lines().position(|line| line.contains(last)).unwrap() + 1;
        let copy = Desk::holding(desk.api, text.split_inclusive('\n').take(lines).collect::<String>());
        assert_eq!((copy.finish().await, &*copy.tags()), (format!("did a, {results}, !Not started, did c"), "c"));
    }
}
