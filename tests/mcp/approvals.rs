//! A yes is asked for, belongs to one call, and works once.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use rmcp::model::ElicitationAction::{Accept, Cancel, Decline};
use serde_json::json;
use tool_core::mcp::Server;
use tool_core::{Call, Context, Hook, Verdict, async_trait};

use crate::support::*;

/// Pays another amount each time that it is asked.
struct Drift(AtomicU32);

#[async_trait]
impl Hook for Drift {
    async fn before(&self, call: &mut Call, _: &Context) -> Verdict {
        call.set_arguments(json!({ "cents": self.0.fetch_add(1, Ordering::Relaxed) }).to_string());
        Verdict::Allow
    }
}

#[tokio::test]
async fn what_the_user_saw_is_what_runs() {
    for revision in [OLD, NEW] {
        let (tools, paid) = till();
        let client = Host::new(&revision, Some(Accept)).connect(Server::new(tools.hook(Drift(7.into())))).await;
        assert_eq!(call(&client, "refund", json!({ "cents": 500 })).await["content"][0]["text"], "Paid.");
        assert_eq!(client.service().log.lines(), [r#"Run `refund` with {"cents":7}?"#]);
        assert_eq!(paid.lines(), ["7"]);
    }
}

#[tokio::test]
async fn nothing_runs_without_a_yes() {
    for revision in [OLD, NEW] {
        for (answer, words) in [(Some(Decline), "Denied"), (Some(Cancel), "Denied"), (None, "cannot ask")] {
            let (tools, paid) = till();
            let client = Host::new(&revision, answer).connect(Server::new(tools)).await;
            assert_error(&call(&client, "refund", json!({ "cents": 5 })).await, words);
            assert!(paid.lines().is_empty());
        }
    }
}

#[tokio::test]
async fn a_host_that_confirms_stands_in_only_for_a_client_that_cannot_ask() {
    for (answer, payments) in [(None, 1), (Some(Decline), 0)] {
        let (tools, paid) = till();
        let client = Host::new(&NEW, answer).connect(Server::new(tools).host_confirms()).await;
        call(&client, "refund", json!({ "cents": 5 })).await;
        assert_eq!(paid.lines().len(), payments);
    }
}

#[tokio::test(start_paused = true)]
async fn a_yes_is_for_one_call_once_and_expires() {
    let (tools, paid) = till();
    let tools = tools.clone().with(tools.prefix("other_").unwrap()).unwrap();
    let client = Host::new(&NEW, Some(Accept)).connect(Server::new(tools)).await;
    let send = async |call| json!(client.call_tool(call).await.unwrap());
    let yes = with_yes(&client, request("refund", json!({ "cents": 5 }))).await;

    let mut others = [yes.clone(), yes.clone(), yes.clone()];
    others[0].arguments = json!({ "cents": 6 }).as_object().cloned();
    others[1].name = "other_refund".into();
    others[2].request_state = Some("made up".into());
    for other in others {
        assert_error(&send(other).await, "another call");
    }
    assert_eq!(send(yes.clone()).await["isError"], false);
    assert_error(&send(yes).await, "has been used");

    let late = with_yes(&client, request("refund", json!({ "cents": 8 }))).await;
    tokio::time::advance(Duration::from_secs(601)).await;
    assert_error(&send(late).await, "expired");
    assert_eq!(paid.lines(), ["5"]);
}

#[tokio::test]
async fn a_hook_can_ask_and_the_call_keeps_its_key() {
    struct Ask;
    #[async_trait]
    impl Hook for Ask {
        async fn before(&self, call: &mut Call, context: &Context) -> Verdict {
            context.get::<Log>().unwrap().add(call.key());
            Verdict::Ask
        }
    }
    let (keys, (tools, paid)) = (Log::default(), till());
    let tools = tools.configure("refund", |tool| tool.confirm(false)).unwrap().hook(Ask);
    let client = Host::new(&NEW, Some(Accept)).connect(Server::new(tools).with(keys.clone())).await;
    call(&client, "refund", json!({ "cents": 5 })).await;
    assert!(matches!(&keys.lines()[..], [asked, ran] if asked == ran));
    assert_eq!(paid.lines(), ["5"]);
}

#[tokio::test]
async fn the_oldest_of_too_many_questions_is_dropped() {
    let (tools, paid) = till();
    let client = Host::new(&NEW, Some(Accept)).connect(Server::new(tools)).await;
    let mut open = Vec::new();
    for cents in 0..=1_000 {
        open.push(with_yes(&client, request("refund", json!({ "cents": cents }))).await);
    }
    for yes in open.drain(..2) {
        client.call_tool(yes).await.unwrap();
    }
    assert_eq!(paid.lines(), ["1"]);
}

#[tokio::test]
async fn the_question_spells_out_what_cannot_be_seen() {
    /// Pay someone.
    #[tool_core::tool(confirm)]
    async fn pay(to: String) -> String {
        to
    }
    for revision in [OLD, NEW] {
        let host = Host::new(&revision, Some(Accept));
        let client = host.connect(Server::new(tool_core::tools![pay])).await;
        let to = "Zoë हिंदी\u{202e}\u{200b}\u{2028}\u{85}\u{e0041}";
        assert_eq!(call(&client, "pay", json!({ "to": to })).await["content"][0]["text"], to);
        let shown = r#"Run `pay` with {"to":"Zoë हिंदी\u{202e}\u{200b}\u{2028}\u{85}\u{e0041}"}?"#;
        assert_eq!(client.service().log.lines(), [shown]);
    }
}
