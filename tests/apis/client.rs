//! The transport: addresses, headers, limits and errors.

use std::time::Duration;

use serde_json::json;
use tool_core::http::{Client, reqwest};
use tool_core::{Api, End, Error, Runner, Toolset};

use crate::rig::{Rig, api_error, question, refusal};
use crate::server::{Ending, KEY, Response, Server};
use crate::shapes::{APIS, done, events, pick, reply, ways};

#[tokio::test]
async fn each_api_has_its_path_and_its_header_for_the_key() {
    for (api, stream) in ways() {
        let mut rig = Rig::new(api, stream).await;
        assert_eq!(rig.run(&[done(api)]).await.into_text().unwrap(), "Done.");
        let request = &rig.server.take()[0];
        let gemini = if stream { "/v1/models/m:streamGenerateContent?alt=sse" } else { "/v1/models/m:generateContent" };
        assert_eq!(request.path, pick(api, ["/v1/messages", "/v1/chat/completions", "/v1/responses", gemini]));
        let (name, before) = pick(
            api,
            [("x-api-key", ""), ("authorization", "Bearer "), ("authorization", "Bearer "), ("x-goog-api-key", "")],
        );
        assert_eq!(request.headers[name], format!("{before}{KEY}"));
        assert_eq!(request.headers.values().filter(|value| value.contains(KEY)).count(), 1);
        assert_eq!(request.headers["content-type"], "application/json");
        let version = request.headers.get("anthropic-version").map(String::as_str);
        assert_eq!(version, (api == Api::Anthropic).then_some("2026-10-21"));
    }
}

#[tokio::test]
async fn a_base_url_keeps_its_path_and_query_and_a_model_stays_one_segment() {
    let server = Server::start().await;
    for (api, model, path) in [
        (Api::OpenAiChat, "m", "/proxy/chat/completions?v=1"),
        (Api::Gemini, "models/m", "/proxy/v1/models/m:generateContent?v=1"),
        (Api::Gemini, "../m?x", "/proxy/v1/models/..%2Fm%3Fx:generateContent?v=1"),
    ] {
        let client = server.client(api, model).base_url(format!("{}/proxy/?v=1", server.url)).build().unwrap();
        server.give([Response::json(200, done(api))]);
        Runner::new(client, Toolset::new()).run(&mut question(api)).await.into_text().unwrap();
        assert_eq!(server.take()[0].path, path);
    }
}

#[tokio::test]
async fn headers_pass_through_on_a_reqwest_client_of_ones_own() {
    let own = reqwest::Client::builder().user_agent("mine").build().unwrap();
    let mut rig = Rig::with_client(Api::Anthropic, false, |client| {
        client
            .http_client(own)
            .bearer_token("token")
            .header("anthropic-beta", "a,b")
            .header("Anthropic-Version", "2023-06-01")
    })
    .await;
    rig.run(&[done(rig.api)]).await.into_text().unwrap();
    let headers = &rig.server.take()[0].headers;
    let sent = ["user-agent", "authorization", "anthropic-beta", "anthropic-version"].map(|name| &headers[name]);
    assert_eq!(sent, ["mine", "Bearer token", "a,b", "2023-06-01"]);
    assert!(!headers.contains_key("x-api-key"));
}

#[tokio::test]
async fn an_empty_key_sends_none() {
    let mut rig = Rig::with_client(Api::OpenAiChat, false, |client| client.key("")).await;
    rig.run(&[done(rig.api)]).await.into_text().unwrap();
    assert!(!rig.server.take()[0].headers.contains_key("authorization"));
}

#[tokio::test]
async fn bad_settings_are_errors_that_do_not_quote_the_key() {
    let server = Server::start().await;
    let client = || server.client(Api::Anthropic, "m");
    for (builder, words) in [
        (client().key(format!("{KEY}\nmore")), "x-api-key"),
        (client().header("a b", "c"), "a b"),
        (client().base_url(server.url.replace("http://", "")), "http://"),
        (Client::builder(Api::Anthropic, "m").base_url(&server.url), ".key("),
    ] {
        let Err(Error::Setting(message)) = builder.build() else { panic!("{words} was taken") };
        assert!(message.contains(words) && !message.contains(KEY), "{message}");
    }
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let (mut rig, other) = (Rig::new(Api::Anthropic, false).await, Server::start().await);
    for status in [301, 302, 307, 308] {
        let error = api_error(rig.run_on([Response::json(status, "").header("location", &other.url)]).await);
        assert!(error.status == status && error.message.contains("redirect"), "{error:?}");
    }
    assert_eq!((rig.server.take().len(), other.take().len()), (4, 0));
}

#[tokio::test]
async fn silence_times_out() {
    let short = Duration::from_millis(50);
    for (stream, ending) in
        [(false, Ending::Silent), (false, Ending::Stalled), (true, Ending::Silent), (true, Ending::Stalled)]
    {
        let is_idle = stream && ending == Ending::Stalled;
        let mut rig = Rig::with_client(Api::Anthropic, stream, |client| {
            if is_idle { client.idle_timeout(short) } else { client.timeout(short).retries(0) }
        })
        .await;
        let start =
            if stream { Response::events(&events(rig.api, &done(rig.api))[..3]) } else { Response::json(200, "{") };
        let end = rig.run_on([start.ending(ending)]).await.end;
        assert!(matches!(end, End::Failed(Error::Transport(_))) && end.to_string().contains("after 50ms"), "{end}");
        assert_eq!(rig.conversation, question(rig.api));
    }
}

#[tokio::test]
async fn a_reply_over_the_limit_fails_once_and_changes_nothing() {
    for (api, stream) in ways() {
        let mut rig = Rig::with_client(api, stream, |client| client.max_reply_bytes(2_000)).await;
        let end = rig.run(&[reply(api, &"x".repeat(2_000), &[])]).await.end;
        assert!(matches!(&end, End::Failed(Error::Reply(message)) if message.contains("2000 bytes")), "{end:?}");
        assert_eq!((rig.server.take().len(), &rig.conversation), (1, &question(api)));
        assert_eq!(rig.run(&[done(api)]).await.text, "Done.");
    }
}

#[tokio::test]
async fn an_error_has_its_status_message_and_id_whatever_the_body() {
    let mut rig = Rig::new(Api::OpenAiChat, false).await;
    let bodies: [(&[u8], _, _); 10] = [
        (br#"{"type":"error","error":{"type":"billing_error","message":"No."}}"#, "No.", Some("billing_error")),
        (br#"{"error":{"message":"No.","type":"t","details":{"error_code":"e"}}}"#, "No.", Some("e")),
        (br#"[{"error":{"code":400,"message":"No.","status":"INVALID"}}]"#, "No.", Some("INVALID")),
        (br#"{"error":"No.","code":"c"}"#, "No.", Some("c")),
        (br#"{"object":"error","message":"No.","type":"t","code":null}"#, "No.", Some("t")),
        (br#"{"detail":[1]}"#, r#"{"detail":[1]}"#, None),
        (br#"{"message":"\ud83d"}"#, "\u{fffd}", None),
        (b"<h1>No.</h1>\n", "<h1>No.</h1>", None),
        (b"\xff", "\u{fffd}", None),
        (b"", "(no message)", None),
    ];
    for (header, (body, message, code)) in ["request-id", "x-request-id"].into_iter().cycle().zip(bodies) {
        let error = api_error(rig.run_on([Response::new(402, "text/html", body).header(header, "req_1")]).await);
        assert_eq!((error.status, &*error.message, error.code.as_deref()), (402, message, code));
        assert!(Error::Api(error).to_string().ends_with("(request req_1)"));
    }
    let endless = Response::json(400, "é".repeat(100_000)).ending(Ending::Stalled);
    assert!((1_000..10_000).contains(&api_error(rig.run_on([endless]).await).message.len()));
}

#[tokio::test]
async fn an_error_inside_a_choice_has_the_request_id_too() {
    for stream in [false, true] {
        let mut rig = Rig::new(Api::OpenAiChat, stream).await;
        let body =
            json!({ "choices": [{ "message": {}, "error": { "message": "Upstream." }, "finish_reason": "error" }] });
        let error = api_error(rig.run_on([rig.response(&body).header("x-request-id", "req_1")]).await);
        assert_eq!((error.status, &*error.message, error.request_id.as_deref()), (200, "Upstream.", Some("req_1")));
    }
}

#[tokio::test]
async fn a_key_that_a_server_echoes_is_in_no_error_event_or_debug_text() {
    for api in APIS {
        let mut rig = Rig::with_client(api, false, |client| client.retries(1)).await;
        let (inside, at_the_cut) =
            (json!({ "error": { "message": KEY, "code": KEY } }), format!("{}{KEY}", "x".repeat(185)));
        for responses in [
            vec![refusal(503, KEY).header("retry-after-ms", "1"), refusal(401, KEY)],
            vec![Response::json(200, &inside)],
            vec![Response::events(&[&inside])],
            vec![Response::events(&[json!({ "choices": [inside] })])],
            vec![Response::json(200, json!({ "choices": [inside] }))],
            vec![Response::json(200, json!({ "echo": KEY }))],
            vec![Response::json(200, &at_the_cut)],
            vec![Response::events(&[&at_the_cut])],
        ] {
            let end = rig.run_on(responses).await.end;
            let builder = rig.server.client(api, "m");
            let mut all = format!("{end} {end:?} {:?} {:?} {builder:?}", rig.events.take(), rig.runner);
            all += &format!("{:?}", builder.build().unwrap());
            assert!(matches!(end, End::Failed(_)) && !all.contains(&KEY[..10]), "{all}");
        }
        assert_eq!(rig.run(&[reply(api, KEY, &[])]).await.text, KEY, "a model's own words are never changed");
    }
}

#[tokio::test]
async fn a_server_may_stream_unasked_or_answer_whole_when_asked_to_stream() {
    for (api, stream) in ways() {
        let mut rig = Rig::new(api, stream).await;
        rig.stream = !stream;
        assert_eq!(rig.run(&[done(api)]).await.into_text().unwrap(), "Done.");
    }
}

#[tokio::test]
async fn a_key_is_hidden_with_its_slashes_escaped() {
    let mut rig = Rig::with_client(Api::OpenAiChat, false, |client| client.key("abcd/efgh/ijkl")).await;
    for status in [200, 401] {
        let end = rig.run_on([Response::json(status, r#"{"echo":"abcd\/efgh\/ijkl"}"#)]).await.end.to_string();
        assert!(end.contains("[hidden]") && !end.contains("efgh"), "{end}");
    }
}

#[tokio::test]
async fn each_error_inside_a_200_has_the_request_id() {
    for (api, body) in [
        (Api::Anthropic, json!({ "type": "error" })),
        (Api::Gemini, json!({ "a": { "error": null }, "error": "No." })),
        (Api::OpenAiChat, json!({ "choices": [{ "finish_reason": "error" }] })),
        (Api::OpenAiResponses, json!({ "error": null, "status": "failed", "output": [] })),
    ] {
        let response = Response::json(200, format!("{body:#}")).header("x-request-id", "req_1");
        let error = api_error(Rig::new(api, false).await.run_on([response]).await);
        assert_eq!(error.request_id.as_deref(), Some("req_1"), "{api}");
    }
}

#[tokio::test]
async fn a_media_type_may_be_in_any_case() {
    let mut rig = Rig::new(Api::Gemini, true).await;
    let response = Response::new(200, "Application/JSON", done(rig.api).to_string());
    assert_eq!(rig.run_on([response]).await.into_text().unwrap(), "Done.");
}
