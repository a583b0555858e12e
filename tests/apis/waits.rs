//! Streams that are retried, given up, or used unasked.

use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tool_core::{Api, Event, Runner, Toolset, http::Client};

use crate::rig::{Rig, question};
use crate::server::Response;
use crate::shapes::{APIS, done, events};

#[tokio::test]
async fn an_overload_before_anything_was_shown_is_retried() {
    let mut rig = Rig::new(Api::Anthropic, true).await;
    let error = json!({ "type": "error", "error": { "type": "overloaded_error", "message": "Overloaded" } });
    assert_eq!(rig.run_on([Response::events(&[error]), rig.response(&done(rig.api))]).await.text, "Done.");
}

#[tokio::test]
async fn a_long_reply_is_streamed_and_shown_in_one_piece() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await.set(|runner| runner.max_tokens(64_000));
        rig.run_on([Response::events(&events(api, &done(api)))]).await.into_text().unwrap();
        let request = rig.server.take().remove(0);
        assert!(request.body["stream"] == true || request.path.contains("streamGenerateContent"));
        assert!(matches!(&rig.events.take()[..], [Event::Text(text), Event::Usage(_)] if text == "Done."));
    }
}

/// How a run ends whose stream repeats one event for ever. The clock is paused once the stream has begun.
async fn end_of_endless(event: &'static str) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::builder(Api::Anthropic, "m").base_url(format!("http://{}", listener.local_addr().unwrap()));
    let server = tokio::spawn(async move {
        let (mut socket, _) = listener.accept().await.unwrap();
        tokio::io::AsyncReadExt::read_u8(&mut socket).await.unwrap();
        let start =
            json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "A" } });
        let head = format!("HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n\r\ndata: {start}\n\n");
        socket.write_all(head.as_bytes()).await.unwrap();
        while socket.write_all(event.as_bytes()).await.is_ok() {
            tokio::time::sleep(Duration::from_secs(10)).await;
        }
    });
    let runner = Runner::new(client.key("").build().unwrap(), Toolset::new()).stream(true);
    let end = runner.run(&mut question(Api::Anthropic)).on_event(|_| tokio::time::pause()).await.end;
    server.abort();
    tokio::time::resume();
    end.to_string()
}

#[tokio::test]
async fn an_endless_stream_fails_at_its_limit() {
    for (event, limit) in [
        ("data: {\"type\": \"ping\"}\n\n", "only pings for 600s"),
        (": waiting\n\n", "only pings for 600s"),
        ("data: {\"type\":\"novel\"}\n\n", "after 7200s"),
    ] {
        let end = end_of_endless(event).await;
        assert!(end.contains(limit), "{end}");
    }
}
