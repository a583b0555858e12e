//! What a restart repeats, and what it does not.

use serde_json::{Value, json};
use tool_core::testing::Reply;
use tool_core::{Api, Budget, Content, Conversation, End, Error, Journal, Runner, tool, tools};

use crate::support::{APIS, Desk, calls};

#[tokio::test]
async fn a_started_call_runs_again_only_if_that_is_safe_and_with_its_key() {
    for api in APIS {
        for (tool, result, runs) in [("read", "did b", 2), ("put", "did b", 2), ("write", "!Interrupted", 1)] {
            let desk = Desk::new(api);
            desk.go([calls(&format!("write a, {tool} b"))]).await.into_text().unwrap();
            desk.rewind("started");
            assert_eq!(desk.finish().await, format!("did a, {result}"));
            let effects = desk.effects();
            assert_eq!(effects[1..], vec![effects[1].clone(); runs]);
            assert_ne!(effects[0].1, effects[1].1);
        }
    }
}

#[tokio::test]
async fn a_started_call_whose_tool_is_gone_has_an_unknown_outcome() {
    let desk = Desk::new(Api::Anthropic);
    desk.go([calls("put a")]).await.into_text().unwrap();
    desk.rewind("started");
    let runner = Runner::new(desk.runner([]).1, desk.tools().read_only());
    desk.open().run(&runner, "Go.").unwrap().await.into_text().unwrap();
    assert_eq!((&*desk.stored(), &*desk.tags()), ("!Interrupted", "a"));
}

#[tokio::test]
async fn other_input_is_refused_until_the_run_has_finished() {
    for api in APIS {
        let desk = Desk::new(api);
        let (runner, model) = desk.runner([Reply::error(500, "Down."), calls("write a"), Reply::new().text("One.")]);
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::Failed(_)));
        let before = desk.bytes();
        for other in [Content::text("Go!"), Content::text("Go.").and(Content::media("image/png", PNG))] {
            assert!(matches!(desk.open().run(&runner, other), Err(Error::Journal(_))));
        }
        assert_eq!(desk.bytes(), before);
        for (input, text) in [("Go.", "One."), ("Go.", "Bye."), ("More.", "Bye.")] {
            assert_eq!(desk.open().run(&runner, input).unwrap().await.into_text().unwrap(), text);
        }
        assert!(matches!(desk.open().run(&runner, " "), Err(Error::Conversation(_))));
        let last = model.requests().pop().unwrap().to_string();
        assert_eq!(["Go.", "did a", "One.", "More."].map(|text| last.matches(text).count()), [2, 1, 1, 1]);
        assert_eq!(desk.open().finished_runs(), 3);
    }
}

#[test]
fn the_starting_conversation_is_kept_and_another_is_refused() {
    let desk = Desk::new(Api::Anthropic);
    let start =
        |text| Conversation::from_json(desk.api, &format!("{:#}", json!([{ "role": "user", "content": text }])));
    let open = |start| Journal::open(desk.path(), start).map(drop).map_err(|error| error.to_string());
    for _ in 0..2 {
        open(start("Olá.").unwrap()).unwrap();
    }
    assert!(open(start("Hi.").unwrap()).unwrap_err().contains("another conversation"));
    assert!(open(Conversation::new(Api::Gemini)).unwrap_err().contains("it is for"));
    assert_eq!((desk.open().conversation(), desk.kinds().len()), (&start("Olá.").unwrap(), 1));
}

/// Checks that a run which loses every reply once, and restarts, sends what a run without a journal sends.
async fn assert_as_without_a_journal(api: Api, replies: &[Reply], set: impl Fn(Runner) -> Runner) -> Desk {
    let (plain, desk) = (Desk::new(api), Desk::new(api));
    let failing = || replies.iter().flat_map(|reply| [Reply::error(500, "Down."), reply.clone()]);
    let ((runner, expected), mut conversation) = (plain.runner(failing()), Conversation::new(api));
    let runner = set(runner);
    conversation.user("Go.").unwrap();
    while let End::Failed(Error::Api(_)) = runner.run(&mut conversation).await.end {}

    let (runner, model) = desk.runner(failing());
    let runner = set(runner);
    while desk.open().finished_runs() == 0 {
        let end = desk.open().run(&runner, "Go.").unwrap().await.end;
        assert!(matches!(end, End::Done | End::Failed(Error::Api(_))), "{api}: {end}");
    }
    assert_eq!(model.requests(), expected.requests(), "{api}");
    assert_eq!((desk.open().conversation().to_json(), desk.tags()), (conversation.to_json(), plain.tags()));
    desk
}

#[tokio::test]
async fn trims_are_kept() {
    for api in APIS {
        let replies = vec![Reply::new().thinking("Hm.").call("write", json!({ "tag": "a" })); 8];
        let desk =
            assert_as_without_a_journal(api, &replies, |runner| runner.max_repeats(0).trim(Budget::messages(8))).await;
        assert!(desk.count("edit") > 0);
    }
}

#[tokio::test]
async fn removed_thinking_stays_removed() {
    let desk = Desk::new(Api::Anthropic);
    let thinking = Reply::new().thinking("Hm.").call("write", json!({ "tag": "a" }));
    let (runner, model) = desk.runner([thinking, Reply::error(500, "Down."), Reply::error(500, "Down.")]);
    for prompt in ["Old.", "New.", "New."] {
        drop(desk.open().run(&runner.clone().system(prompt), "Go.").unwrap().await);
    }
    let thinks: Vec<_> = model.requests().iter().map(|request| request.to_string().contains("Hm.")).collect();
    assert_eq!((thinks, desk.open().finished_runs()), (vec![false, true, true, false, false], 1));
}

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

#[tokio::test]
async fn images_cut_results_and_refused_calls_come_back_as_they_were() {
    /// Take a photo.
    #[tool(read_only)]
    async fn photo() -> Content {
        Content::text("é\n".repeat(500)).and(Content::media("image/png", PNG))
    }
    for api in APIS.into_iter().chain([Api::Bedrock]) {
        let desk = Desk::new(api);
        let reply = calls("missing a").call("photo", json!({})).call("photo", json!({ "other": 1.5e300 }));
        let (_, model) = desk.runner([reply, Reply::error(500, "Down.")]);
        let runner = Runner::new(model.clone(), tools![photo].limits(|limits| limits.turn_bytes = 900));
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::Failed(_)));
        desk.open().run(&Runner::new(model.clone(), tools![photo]), "Go.").unwrap().await.into_text().unwrap();
        assert_eq!(model.requests()[1], model.requests()[2], "{api}");
        assert!(model.requests()[2].to_string().contains("Cut to fit"));
    }
}

#[tokio::test]
async fn a_server_tool_s_paused_turn_and_empty_replies_are_kept() {
    let reply = |content: Value, stop: &str| {
        Reply::raw(&json!({ "role": "assistant", "content": content, "stop_reason": stop }))
    };
    let call = json!([{ "type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {} }]);
    let result = json!([
        { "type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [] },
        { "type": "text", "text": "Found." },
    ]);
    let replies = [reply(call, "pause_turn"), reply(result, "end_turn")];
    assert_as_without_a_journal(Api::Anthropic, &replies, |runner| runner).await;
    for api in APIS {
        assert_as_without_a_journal(api, &[calls("write a"), Reply::new().text(" ")], |runner| runner).await;
    }
}

#[tokio::test]
async fn resuming_needs_no_input_and_never_starts_a_run() {
    for api in APIS {
        let desk = Desk::new(api);
        let (runner, _) = desk.runner([]);
        assert!(desk.open().resume(&runner).is_none());
        desk.go([calls("write a")]).await.into_text().unwrap();
        desk.rewind("result");
        assert_eq!(desk.open().resume(&runner).unwrap().await.into_text().unwrap(), "Bye.");
        let mut journal = desk.open();
        assert!(journal.resume(&runner).is_none());
        assert_eq!((&*journal.conversation().last_text(), &*desk.tags()), ("Bye.", "a"));
    }
}

#[tokio::test]
async fn new_input_is_taken_after_a_run_that_left_only_the_model_to_go_on() {
    let search = json!({ "type": "server_tool_use", "id": "s", "name": "web_search", "input": {} });
    let mut write = json!({ "type": "tool_use", "id": "w", "name": "write", "input": { "tag": "a" } });
    let beside_a_search = json!([search, write]);
    write["caller"] = json!({ "type": "code_execution_20250825", "tool_id": "s" });
    for content in [beside_a_search, json!([write])] {
        let desk = Desk::new(Api::Anthropic);
        let (runner, model) = desk.runner([Reply::raw(&json!({ "content": content, "stop_reason": "tool_use" }))]);
        let runner = runner.max_turns(1);
        assert!(matches!(desk.open().run(&runner, "Go.").unwrap().await.end, End::TurnLimit));
        let before = desk.bytes();
        assert!(desk.open().run(&runner, " ").is_err() && desk.bytes() == before);

        assert_eq!(desk.open().run(&runner, "Next.").unwrap().await.into_text().unwrap(), "Bye.");
        let sent = model.requests()[1]["messages"].to_string();
        assert_eq!(["did a", "Next.", "is missing"].map(|text| sent.matches(text).count()), [1, 1, 0], "{sent}");
        desk.rewind("edit");
        assert_eq!((desk.open().finished_runs(), &*desk.tags()), (1, "a"));
    }
}
