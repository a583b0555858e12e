//! Arguments and results keep their text on the way through MCP, in every direction.

use std::process::{Command, Stdio};

use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tool_core::mcp::{Remote, Server};
use tool_core::{Tool, Toolset, tool, tools};

use crate::support::*;

const LARGE: &str = "123456789012345678901";

#[derive(serde::Serialize, schemars::JsonSchema)]
struct Kept {
    version: Option<String>,
    n: Option<u128>,
    ratio: f64,
}

/// Give the arguments back, and a ratio.
#[tool]
async fn keep(version: Option<String>, n: Option<u128>, #[arg(default = 1.0)] divisor: f64) -> Kept {
    Kept { version, n, ratio: 1.0 / divisor }
}

/// Fail, and quote these variables.
#[tool]
async fn quote(names: Vec<String>) -> Result<(), String> {
    Err(names.iter().map(|name| std::env::var(name).unwrap()).collect::<Vec<_>>().join(" | "))
}

fn cases() -> Vec<String> {
    let deep = |depth| format!(r#"{}1{}"#, r#"{"n":"#.repeat(depth), "}".repeat(depth));
    let plain = [
        r#"{"version":3.10}"#,
        r#"{ "version" : 1e999 }"#,
        r#"{"n":1,"n":2}"#,
        r#"{"n":1,"\u006e":2}"#,
        r#"{"n":1.00000000000000000001}"#,
        r#"{"version":"caf\ud83d"}"#,
        r#"{"version":"\"}\n\ud83d\ude42"}"#,
        r#"{"$serde_json::private::RawValue":"{\"n\":1}"}"#,
    ];
    plain.map(String::from).into_iter().chain([format!(r#"{{"n":{LARGE}}}"#), deep(127), deep(300)]).collect()
}

fn message(arguments: &str) -> String {
    let meta =
        json!({ "io.modelcontextprotocol/protocolVersion": NEW, "io.modelcontextprotocol/clientCapabilities": {} });
    let params = format!(r#"{{"name":"keep","arguments":{arguments},"_meta":{meta}}}"#);
    format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#)
}

fn post(url: &str, arguments: &str) -> reqwest::RequestBuilder {
    let post = reqwest::Client::new().post(url).body(message(arguments)).header("content-type", "application/json");
    let post =
        post.header("accept", "application/json, text/event-stream").header("mcp-protocol-version", NEW.as_str());
    post.header("mcp-method", "tools/call").header("mcp-name", "keep")
}

async fn assert_same_as_call(arguments: &str, reply: &str) {
    let expected = tools![keep].call("keep", arguments).await;
    let parsed: Value = serde_json::from_str(reply[reply.find('{').expect(reply)..].trim()).expect(reply);
    assert_eq!(parsed["result"]["content"][0]["text"], expected.text(), "{arguments}: {reply}");
    assert_eq!(parsed["result"]["isError"], expected.is_error());
    assert_eq!(reply.contains(&format!(r#""structuredContent":{}"#, expected.text())), !expected.is_error());
}

/// This test binary as a server on standard input and output.
fn child() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--quiet", "a_call_on_stdio_gives_what_call_gives"]).env("IS_SERVER", "1");
    command
}

#[tokio::test]
async fn a_call_on_stdio_gives_what_call_gives() {
    if std::env::var_os("IS_SERVER").is_some() {
        Server::new(tools![keep, quote]).stdio().await.unwrap();
        // Nobody is left to read the test harness's report.
        std::process::exit(0);
    }
    let mut exchange = on_stdio();
    for arguments in cases() {
        assert_same_as_call(&arguments, &exchange(message(&arguments).into()).await).await;
    }
}

/// Starts the server, and gives a function that sends it a line and reads the reply.
fn on_stdio() -> impl AsyncFnMut(Vec<u8>) -> String {
    let mut server = tokio::process::Command::from(child());
    let mut server = server.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut output = BufReader::new(server.stdout.take().unwrap()).lines();
    async move |line| {
        // Naming the whole child moves it into the closure, which keeps it alive.
        let server = &mut server;
        server.stdin.as_mut().unwrap().write_all(&[&line[..], b"\n"].concat()).await.unwrap();
        let mut reply = String::new();
        while !reply.starts_with('{') {
            reply = output.next_line().await.unwrap().unwrap();
        }
        reply
    }
}

#[tokio::test]
async fn a_request_that_cannot_be_parsed_gets_an_error_for_its_id() {
    let (url, mut exchange) = (listen(mount(Server::new(tools![keep]))).await, on_stdio());
    let with_meta = |value| message("{}").replace(r#""_meta":{"#, &format!(r#""_meta":{{"note":{value},"#));
    let requests = [
        message(r#"{"divisor":NaN}"#),
        message(r#"{"version":"caf~"}"#),
        message("{\"version\":\"a\tb\"}"),
        message("{}").replace("keep", r"\ud83d"),
        message("{}")[..60].to_owned(),
        with_meta(r#""\ud83d""#),
        with_meta("1e999").replace(r#""name":"keep""#, r#""name":1e999"#),
        format!("[{}]", message("{}")),
        r#"{"method":"tools/call","params":{"n":undefined},"jsonrpc":"2.0","id":1}"#.into(),
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":7}"#.into(),
    ];
    assert_same_as_call("{}", &exchange(message("{}").into()).await).await;
    for request in requests {
        // `~` stands for a byte that is not UTF-8.
        let bytes: Vec<_> = request.bytes().map(|byte| if byte == b'~' { 0xff } else { byte }).collect();
        let over_http = post(&url, "").body(bytes.clone()).send().await.unwrap().text().await.unwrap();
        for reply in [exchange(bytes).await, over_http] {
            let reply: Value = serde_json::from_str(reply[reply.find('{').expect(&reply)..].trim()).expect(&reply);
            assert!(reply["id"] == 1 && reply["error"]["code"].is_i64(), "{request}: {reply}");
        }
    }
    assert_same_as_call("{}", &exchange(message("{}").into()).await).await;
}

#[tokio::test]
async fn a_call_over_http_gives_what_call_gives() {
    let url = listen(mount(Server::new(tools![keep]))).await;
    for arguments in cases() {
        assert_same_as_call(&arguments, &post(&url, &arguments).send().await.unwrap().text().await.unwrap()).await;
    }
}

#[tokio::test]
async fn the_limit_on_a_request_is_on_its_size_as_sent() {
    let url = listen(mount(Server::new(tools![keep].limits(|limits| limits.argument_bytes = 1_000_000)))).await;
    for (spaces, status) in [(999_000, 200), (1_066_000, 413)] {
        assert_eq!(post(&url, &format!("{{{}}}", " ".repeat(spaces))).send().await.unwrap().status(), status);
    }
}

#[tokio::test]
async fn an_imported_tool_s_arguments_still_become_headers() {
    let log = Log::default();
    let seen = log.clone();
    let annotate = move |request: axum::extract::Request, next: axum::middleware::Next| {
        seen.add(format!("{:?}", request.headers().get("mcp-param-version")));
        async {
            let (head, body) = next.run(request).await.into_parts();
            let body = String::from_utf8(axum::body::to_bytes(body, usize::MAX).await.unwrap().into()).unwrap();
            (head, body.replace(r#""version":{"#, r#""version":{"x-mcp-header":"Version","#))
        }
    };
    let schema = json!({ "type": "object", "properties": { "version": { "type": "string" } } });
    let echo = Tool::from_schema("echo", "Say it back.", schema, |arguments| async { Ok::<_, String>(arguments) });
    let app =
        mount(Server::new(Toolset::new().with(echo.unwrap()).unwrap())).layer(axum::middleware::from_fn(annotate));
    let tools = Remote::url(listen(app).await).connect().await.unwrap().tools;
    assert_eq!(tools.call("echo", r#"{"version":"a"}"#).await.text(), r#"{"version":"a"}"#);
    assert_eq!(log.lines().last().unwrap(), r#"Some("a")"#);
}

#[tokio::test]
async fn an_imported_tool_gets_every_digit() {
    let url = listen(mount(Server::new(tools![keep]))).await;
    for remote in [Remote::url(url), Remote::command(child())] {
        let tools = remote.connect().await.unwrap().tools;
        let outcome = tools.call("keep", &format!("{{\n\"version\": 3.10,\r\n\"n\": {LARGE}}}")).await;
        assert_eq!(outcome.text(), format!(r#"{{"version":"3.10","n":{LARGE},"ratio":1.0}}"#));
        assert!(tools.call("keep", r#"{"version":"caf\ud83d"}"#).await.text().starts_with("Invalid arguments"));
    }
}

/// The tools of a server whose result is only structured, and is the text of the arguments.
async fn mirror(is_stream: bool) -> Toolset {
    #[derive(serde::Deserialize)]
    struct Params {
        arguments: Box<RawValue>,
    }
    #[derive(serde::Deserialize)]
    struct Call {
        params: Params,
    }
    let answer = move |body: String| async move {
        let request: Value = serde_json::from_str(&body).unwrap();
        let info = json!({ "name": "mirror", "version": "1" });
        let (key, value) = match request["method"].as_str().unwrap() {
            "initialize" => {
                ("result", json!({ "protocolVersion": OLD, "capabilities": {}, "serverInfo": info }).to_string())
            }
            "tools/list" => ("result", json!({ "tools": [{ "name": "mirror", "inputSchema": {} }] }).to_string()),
            "tools/call" => {
                let arguments = serde_json::from_str::<Call>(&body).unwrap().params.arguments;
                ("result", format!(r#"{{"content":[],"structuredContent":{arguments}}}"#))
            }
            _ => ("error", json!({ "code": -32601, "message": "Method not found" }).to_string()),
        };
        let reply = format!(r#"{{"jsonrpc":"2.0","id":{},"{key}":{value}}}"#, request["id"]);
        if is_stream && request["method"] == "tools/call" {
            return ([("content-type", "text/event-stream")], format!("data: {reply}\n\n"));
        }
        let is_notification = request["id"].is_null();
        ([("content-type", "application/json")], if is_notification { String::new() } else { reply })
    };
    Remote::url(listen(axum::Router::new().route("/mcp", axum::routing::post(answer))).await)
        .connect()
        .await
        .unwrap()
        .tools
}

#[tokio::test]
async fn an_imported_structured_result_keeps_every_digit() {
    for is_stream in [false, true] {
        let arguments = format!(r#"{{"n": [{LARGE}, 0.10], "a": "\u00e9 \" b"}}"#);
        let outcome = mirror(is_stream).await.call("mirror", &arguments).await;
        assert_eq!(outcome.text(), format!(r#"{{"n":[{LARGE},0.10],"a":"é \" b"}}"#));
    }
}

#[tokio::test]
async fn another_transport_never_passes_on_a_changed_number() {
    let client = connect(tools![keep], &NEW).await;
    let keeps_digits = serde_json::to_string(&"3.10".parse::<Value>().unwrap()).unwrap() == "3.10";
    let large = [format!(r#"{{"n":{LARGE}}}"#), format!(r#"{{"n":"{LARGE}"}}"#)];
    for (arguments, digits, words) in [
        (r#"{"version":3.10}"#, "3.10", "did not run"),
        (&large[0], LARGE, "did not run"),
        (&large[1], LARGE, "The tool ran"),
    ] {
        let result = call(&client, "keep", arguments.parse().unwrap()).await;
        if keeps_digits {
            assert!(result["content"].to_string().contains(digits), "{result}");
        } else {
            assert_error(&result, words);
        }
    }
    let harmless = call(&client, "keep", json!({ "version": 3, "n": 7, "divisor": 2.5 })).await;
    assert_eq!(harmless["structuredContent"], json!({ "version": "3", "n": 7, "ratio": 0.4 }));
}

#[tokio::test]
async fn an_infinite_result_is_not_sent_against_its_output_schema() {
    let client = connect(tools![keep], &NEW).await;
    assert_error(&call(&client, "keep", json!({ "divisor": 0 })).await, r#"\"ratio\":\"Infinity\""#);
    assert_eq!(call(&client, "keep", json!({ "version": "NaN" })).await["structuredContent"]["version"], "NaN");
}

#[tokio::test]
async fn a_child_s_variables_are_masked_in_its_errors() {
    let variables = [
        ("SERVICE", "sk-0123456789"),
        ("DOOR_PIN", "4711"),
        ("DEBUG", "1"),
        ("USE_AUTH", "true"),
        ("TZ", "Europe/Oslo"),
    ];
    let mut command = child();
    command.envs(variables);
    let tools = Remote::command(command).connect().await.unwrap().tools;
    let failed = tools.call("quote", &json!({ "names": variables.map(|(name, _)| name) }).to_string()).await;
    assert_eq!(failed.text(), "[hidden] | [hidden] | 1 | true | Europe/Oslo");
    assert_eq!(failed.causes(), [variables.map(|(_, value)| value).join(" | ")]);
}
