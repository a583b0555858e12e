//! Who may open the file, what stays out of it, and how it grows.

use serde_json::json;
use tool_core::{Api, Budget, End, Runner, http::Client};

use crate::support::{APIS, Desk, SECRET, calls};

#[cfg(unix)]
#[tokio::test]
async fn only_the_owner_can_read_it() {
    use std::os::unix::fs::PermissionsExt;
    let desk = Desk::new(Api::Anthropic);
    let mode = || std::fs::metadata(desk.path()).unwrap().permissions().mode() & 0o777;
    drop(desk.open());
    assert_eq!(mode(), 0o600);
    std::fs::set_permissions(desk.path(), PermissionsExt::from_mode(0o644)).unwrap();
    desk.finish().await;
    assert_eq!(mode(), 0o600);
}

#[cfg(unix)]
#[tokio::test]
async fn a_second_process_is_refused() {
    if let Some(desk) = Desk::inherited() {
        return println!("{}", desk.refusal());
    }
    let desk = Desk::new(Api::Anthropic);
    let mut journal = desk.open();
    assert!(desk.refusal().contains("in another `Journal`"));
    let output = desk.child("file::a_second_process_is_refused", "").output().unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("it is open in another process"));
    journal.run(&desk.runner([]).0, "Go.").unwrap().await.into_text().unwrap();
    drop(journal);
    assert_eq!(desk.open().finished_runs(), 1);
}

#[cfg(unix)]
#[test]
fn a_process_that_is_being_started_does_not_keep_the_lock() {
    let desk = Desk::new(Api::Anthropic);
    let start = || std::process::Command::new("true").status().unwrap().success();
    let starter = std::thread::spawn(move || (0..100).all(|_| start()));
    while !starter.is_finished() {
        assert!(!desk.open().is_unfinished());
    }
    assert!(starter.join().unwrap());
}

#[tokio::test]
async fn causes_and_panics_stay_out() {
    for api in APIS {
        let desk = Desk::new(api);
        let End::Fatal(outcome) = desk.go(["fail error", "fail panic", "fail fatal"].map(calls)).await.end else {
            panic!()
        };
        assert!(outcome.causes().concat().contains(SECRET));
        assert_eq!(desk.count("result"), 3);
        assert!(!desk.text().contains(SECRET), "{}", desk.text());
    }
}

#[tokio::test]
async fn the_api_key_stays_out_even_if_an_error_quotes_it() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let refusal = json!({ "error": { "message": format!("bad key {SECRET}") } }).to_string();
    let reply =
        json!({ "role": "assistant", "content": [{ "type": "text", "text": "Hi." }], "stop_reason": "end_turn" });
    let app = axum::Router::new().fallback(async move |body: String| match body.contains("Again.") {
        true => (axum::http::StatusCode::UNAUTHORIZED, refusal),
        false => (axum::http::StatusCode::OK, reply.to_string()),
    });
    tokio::spawn(axum::serve(listener, app).into_future());
    let desk = Desk::new(Api::Anthropic);
    let client = Client::builder(desk.api, "m").key(SECRET).base_url(url);
    let client = client.http_client(reqwest::Client::builder().no_proxy().build().unwrap()).build().unwrap();
    let (runner, mut journal) = (Runner::new(client, desk.tools()), desk.open());
    assert_eq!(journal.run(&runner, "Go.").unwrap().await.into_text().unwrap(), "Hi.");
    assert!(matches!(journal.run(&runner, "Again.").unwrap().await.end, End::Failed(_)));
    journal.abandon().unwrap();
    assert!(!desk.text().contains(SECRET));
}

#[tokio::test]
async fn it_grows_linearly_with_and_without_trims() {
    for limit in [usize::MAX, 20] {
        let mut sizes = Vec::new();
        for turns in [40, 80, 120] {
            let desk = Desk::new(Api::OpenAiChat);
            let runner =
                desk.runner(vec![calls("read a"); turns]).0.max_repeats(0).max_turns(200).trim(Budget::messages(limit));
            desk.open().run(&runner, "Go.").unwrap().await.into_text().unwrap();
            assert_eq!(desk.count("edit") > 0, limit == 20);
            sizes.push(desk.bytes().len());
        }
        println!("at most {limit} messages: {sizes:?} bytes");
        assert!((sizes[2] - sizes[1]) * 10 < (sizes[1] - sizes[0]) * 11, "{sizes:?}");
    }
}
