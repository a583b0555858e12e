//! Replies that are odd or broken give what they hold, or an error. None costs a timeout.

use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures_util::future::join_all;
use serde_json::json;
use tool_core::Outcome;
use tool_core::mcp::Remote;

use crate::fakes::*;

const OK: &str = r#"{"jsonrpc":"2.0","id":ID,"result":{"content":[{"type":"text","text":"ok"}]}}"#;
const NOTE: &str = "[A part of this result cannot be read.]";

async fn assert_gives(message: &str, expected: Outcome) {
    assert_eq!(act_everywhere(message).await, [expected.clone(), expected.clone(), expected], "{message}");
}

async fn assert_result_gives(result: &str, expected: Outcome) {
    assert_gives(&format!(r#"{{"result":{result},"jsonrpc":"2.0","id":ID}}"#), expected).await;
}

#[tokio::test]
async fn text_that_is_not_unicode_is_replaced() {
    assert_gives(&OK.replace("ok", r"cut \ud83d"), Outcome::success("cut \u{fffd}")).await;
    assert_gives(&OK.replace("ok", "a\tb"), Outcome::success("a\tb")).await;
    let [on_stdio, as_body, as_event] = act_everywhere(&OK.replace("ok", "caf~")).await;
    assert_eq!([on_stdio.text(), as_body.text()], ["caf\u{fffd}"; 2]);
    assert!(as_event.text().contains("outcome is unknown"), "{as_event:?}");
}

#[tokio::test]
async fn numbers_that_json_lacks_become_strings() {
    let result = r#"{"structuredContent":{"NaN":[NaN, -Infinity,1e999,"a \" NaN \\"]},"_meta":{"took":Infinity}}"#;
    assert_result_gives(result, Outcome::success(r#"{"NaN":["NaN","-Infinity",1e999,"a \" NaN \\"]}"#)).await;
}

#[tokio::test]
async fn a_reply_is_found_among_stray_prints() {
    for (before, after) in [
        ("Working...", ""),
        ("\u{feff}", "done {}"),
        (r#"[1/2] {'a': 1} 5" {"#, ""),
        (r#"{"level":30,"id":ID,"error":"slow"}"#, ""),
        (r#"{"note":"unfinished"#, ""),
        (r#"got {"jsonrpc":"2.0","id":ID,"method":"tools/call"} "#, ""),
        ("[", "]"),
    ] {
        assert_gives(&format!("{before}{OK}{after}"), Outcome::success("ok")).await;
    }
}

#[tokio::test]
async fn a_sloppy_envelope_is_read() {
    let pretty = "{\n  \"jsonrpc\": \"2.0\",\n  \"id\": ID,\n  \"result\": {\n    \"content\": \"ok\"\n  }\n}";
    assert_gives(&format!("Working...{pretty}"), Outcome::success("ok")).await;
    for message in [pretty, &OK.replace(r#""jsonrpc":"2.0","#, ""), &OK.replace("ID", r#""ID","error":null"#)] {
        assert_gives(message, Outcome::success("ok")).await;
    }
    for error in [r#""No.""#, r#"{"message":"No."}"#, r#"{"code":"E_NO","message":"No."},"result":null"#] {
        let expected = Outcome::error("The tool's server failed, and the call's outcome is unknown: No.");
        assert_gives(&format!(r#"{{"jsonrpc":"2.0","id":ID,"error":{error}}}"#), expected).await;
    }
}

#[tokio::test]
async fn a_reply_beyond_repair_is_an_error() {
    let deep = format!(r#"{{"jsonrpc":"2.0","id":ID,"result":{{"a":{}{}}}}}"#, "[".repeat(200), "]".repeat(200));
    let messages = [
        &OK[..50],
        &OK.replace("ok", r"C:\dir"),
        &deep,
        r#"{"result":{"content":[{"type":"text","text":"say "hi"}]},"jsonrpc":"2.0","id":ID}"#,
        r#"{"result":{"content":[{"type":"te"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"#,
        r#"{"jsonrpc":"2.0","id":ID}"#,
        r#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}"#,
        r#"{"jsonrpc":"2.0","id":ID,"result":{"a":oops,"b":{"jsonrpc":"2.0","id":ID,"result":{"content":[]}}}}"#,
    ];
    for (outcomes, message) in join_all(messages.map(act_everywhere)).await.iter().zip(messages) {
        assert!(
            outcomes.iter().all(|outcome| outcome.text().contains("outcome is unknown")),
            "{message}: {outcomes:?}"
        );
    }
}

#[tokio::test]
async fn a_raw_line_break_in_a_string_is_an_error_only_on_stdio() {
    let [on_stdio, as_body, as_event] = act_everywhere(&OK.replace("ok", "two\nlines")).await;
    assert!(on_stdio.text().contains("outcome is unknown"), "{on_stdio:?}");
    assert_eq!([as_body.text(), as_event.text()], ["two\nlines"; 2]);
}

#[tokio::test]
async fn a_broken_reply_costs_no_other_call() {
    let on_call = r#"if [ "$seen" ]; then say ok; else seen=1; send '"result":oops'; fi"#;
    let tools = tools_of(script(on_call, "refuse")).await;
    let (first, second) = tokio::join!(act(&tools), act(&tools));
    assert_ne!(first.is_error(), second.is_error());
    assert_eq!(act(&tools).await.text(), "ok");
}

#[tokio::test]
async fn a_shortened_log_of_the_reply_is_not_taken_for_it() {
    let on_call = r#"echo 'sending {"jsonrpc":"2.0","id":'$id',"result":{"con...'; say ok"#;
    assert_eq!(act(&tools_of(script(on_call, "refuse")).await).await.text(), "ok");
}

#[tokio::test]
async fn a_printed_python_dict_is_an_error_only_if_it_is_a_reply() {
    let reply = r#"echo "{'jsonrpc': '2.0', 'id': $id, 'result': {'content': [], 'isError': False}}""#;
    let outcome = act(&tools_of(script(reply, "refuse")).await).await;
    assert!(outcome.text().ends_with("outcome is unknown: its reply cannot be read"), "{outcome:?}");

    let request = "{'jsonrpc': '2.0', 'id': $id, 'method': 'tools/call', 'params': {'jsonrpc': '2.0', 'result': None}}";
    let on_call = format!(r#"echo "{request}"; echo "got {request}"; echo 'starting {{'; sleep 2; say ok"#);
    assert_eq!(act(&tools_of(script(&on_call, "refuse")).await).await.text(), "ok");
}

#[tokio::test]
async fn an_error_without_an_id_fails_a_call_that_follows_a_cancellation() {
    let on_call = r#"if [ "$seen" ]; then id=null; send '"error":{"code":-32603,"message":"No."}'; fi; seen=1"#;
    let tools = tools_of(script(on_call, "refuse")).await;
    let pause = std::time::Duration::from_millis(300);
    tokio::time::timeout(pause, act(&tools)).await.unwrap_err();
    tokio::time::sleep(pause).await;
    assert_eq!(act(&tools).await.text(), "The tool's server failed, and the call's outcome is unknown: No.");
}

#[tokio::test]
async fn an_answer_to_the_initialized_notification_does_not_fail_a_slow_listing() {
    let mut command = script("say ok", "refuse");
    command.env("ON_INITIALIZED", "sleep 1; id=null; refuse; sleep 2");
    assert_eq!(act(&tools_of(command).await).await.text(), "ok");
}

#[tokio::test]
async fn a_body_that_answers_another_request_is_an_error() {
    let outcome = act_over_http(|_| OK.replace("ID", "999").into_response()).await;
    assert!(outcome.text().contains("outcome is unknown"), "{outcome:?}");
}

#[tokio::test]
async fn a_line_over_16_mib_is_an_error_and_the_next_call_works() {
    let grow = "x=x; while [ ${#x} -lt 16000000 ]; do x=$x$x; done";
    let on_call = format!(r#"if [ "$x" ]; then say ok; else {grow}; printf 'Working...'; say "$x"; fi"#);
    let tools = tools_of(script(&on_call, "refuse")).await;
    assert!(act(&tools).await.text().contains("outcome is unknown"));
    assert_eq!(act(&tools).await.text(), "ok");
}

#[tokio::test]
async fn an_odd_block_costs_only_itself() {
    for (block, text) in [
        (r#"{"type":"video","data":"AA=="}"#, NOTE),
        (r#"{"type":"image","data":"AA=="}"#, NOTE),
        ("null", NOTE),
        (r#"{"type":"text","text":"b","annotations":{"audience":["model"],"priority":"high"},"_meta":[]}"#, "b"),
        (r#"{"type":"text","text":{"n":1}}"#, r#"{"n":1}"#),
        (r#"{"type":"resource","resource":{"text":"b"}}"#, "b"),
        (r#""b""#, "b"),
    ] {
        let result = format!(r#"{{"resultType":"complete","content":[{{"type":"text","text":"a"}},{block}]}}"#);
        assert_result_gives(&result, Outcome::success(format!("a\n{text}"))).await;
    }
}

#[tokio::test]
async fn an_error_that_is_only_an_image_says_so() {
    let result = r#"{"isError":true,"content":[{"type":"image","mimeType":"image/png","data":"AA=="}]}"#;
    assert_result_gives(result, Outcome::error("[A file of type image/png is left out.]")).await;
}

#[tokio::test]
async fn structured_content_is_added_unless_the_text_repeats_it() {
    for (texts, structured, is_added) in [
        (&["Found 2 rows."][..], r#"{"rows":[1,2]}"#, true),
        (&[r#"{"n":9007199254740992}"#], r#"{"n":9007199254740993}"#, true),
        (&["1"], r#"{"result":[1,2]}"#, true),
        (&["Rows:", "{\n \"b\": 1.0, \"a\": 2\n}"], r#"{"a":2,"b":1}"#, false),
        (&["plain"], r#"{"result":"plain"}"#, false),
        (&["1", "two"], r#"{"result":[1,"two"]}"#, false),
        (&["Done."], "null", false),
    ] {
        let blocks = json!(texts.iter().map(|text| json!({ "type": "text", "text": text })).collect::<Vec<_>>());
        let expected = texts.iter().copied().chain(is_added.then_some(structured)).collect::<Vec<_>>().join("\n");
        let result = format!(r#"{{"content":{blocks},"structuredContent":{structured}}}"#);
        assert_result_gives(&result, Outcome::success(expected)).await;
    }
}

#[tokio::test]
async fn a_status_that_turns_the_call_away_says_that_it_did_not_run() {
    let error = r#"{"jsonrpc":"2.0","id":ID,"error":{"code":-32000,"message":"Slow down."}}"#;
    let answered = |status, body: String| {
        let status = StatusCode::from_u16(status).unwrap();
        act_over_http(move |id| (status, [("retry-after", "20")], body.replace("ID", id)).into_response())
    };
    for status in [307, 400, 401, 403, 404, 413, 429] {
        let outcome = answered(status, "<html>".into()).await;
        assert!(outcome.text().starts_with(&format!("The tool did not run: its server answered HTTP {status}")));
    }
    assert_eq!(
        answered(429, error.into()).await.text(),
        "The tool did not run: its server answered HTTP 429 Too Many Requests (Retry-After: 20). Slow down."
    );
    assert!(answered(400, error.replace("ID", "null")).await.text().contains("did not run"));
    for (status, body) in [(400, error), (408, ""), (500, error), (504, "")] {
        assert!(answered(status, body.into()).await.text().contains("outcome is unknown"), "{status}");
    }
}

#[tokio::test]
async fn a_call_to_a_server_that_has_gone_did_not_run() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    let app = crate::support::mount(tool_core::mcp::Server::new(crate::serve::all()));
    let server = tokio::spawn(axum::serve(listener, app).into_future());
    let tools = Remote::url(url).connect().await.unwrap().tools;
    server.abort();
    server.await.unwrap_err();
    assert_eq!(tools.call("draw", "{}").await.text(), "The tool did not run: its server cannot be reached.");
}
