//! The limits on what goes into a call and what comes out.

use serde_json::{Value, json};
use tool_core::testing::Reply;
use tool_core::{Api, Tool, Toolset, tool, tools};

use crate::judge::Pair;
use crate::support::{Log, Scene, assert_results, calls};

/// Repeat a text.
#[tool(read_only)]
async fn flood(text: &str, times: usize, fails: bool) -> Result<String, String> {
    if fails { Err(text.repeat(times)) } else { Ok(text.repeat(times)) }
}

async fn flooded(tools: Toolset, sizes: &[usize], fails: bool) -> Vec<Pair> {
    let call =
        |reply: Reply, size: &usize| reply.call("flood", json!({ "text": "é", "times": size / 2, "fails": fails }));
    Scene::new(tools, sizes.iter().fold(Reply::new(), call)).finish().await
}

/// Checks that a text of `whole` bytes fills `limit`, and that its notice counts what is missing.
#[track_caller]
fn assert_cut(text: &str, whole: usize, limit: usize) {
    let (notice, kept) = text.split_once('\n').unwrap();
    assert_eq!(notice, format!("[Cut to fit: the last {} bytes of this result are missing.]", whole - kept.len()));
    assert!((limit - 8..=limit).contains(&text.len()), "{} bytes", text.len());
    assert!(kept.chars().all(|c| c == 'é'));
}

#[tokio::test]
async fn a_result_has_100_kb_and_an_error_4_kb() {
    for (limit, fails) in [(100_000, false), (4_000, true)] {
        let results = flooded(tools![flood], &[limit, limit + 2], fails).await;
        assert_eq!(results[0].text, "é".repeat(limit / 2));
        assert_cut(&results[1].text, limit + 2, limit);
        assert_eq!(results[1].is_error, fails);
    }
}

#[tokio::test]
async fn a_turn_has_400_kb_and_its_longest_results_give_way() {
    let results = flooded(tools![flood], &[150_000, 90_000, 10, 90_000, 90_000, 90_000], false).await;
    assert!(results.iter().map(|pair| pair.text.len()).sum::<usize>() <= 400_000);
    assert_eq!(results[2].text, "ééééé");
    assert_cut(&results[0].text, 150_000, 80_002);
    assert_cut(&results[1].text, 90_000, 80_000);
}

#[tokio::test]
async fn each_text_limit_can_be_set() {
    let tools = tools![flood].limits(|limits| (limits.result_bytes, limits.error_bytes) = (300, 200));
    assert_cut(&flooded(tools.clone(), &[1000], false).await[0].text, 1000, 300);
    assert_cut(&flooded(tools.clone(), &[1000], true).await[0].text, 1000, 200);
    assert_cut(&flooded(tools.limits(|limits| limits.turn_bytes = 100), &[1000], false).await[0].text, 1000, 100);
}

#[tokio::test]
async fn a_cut_is_flagged_and_splits_no_character() {
    for (times, limit) in (0..90).map(|limit| (30, limit)).chain([(1, 2)]) {
        let tools = tools![flood].limits(|limits| limits.result_bytes = limit);
        let outcome = tools.call("flood", &json!({ "text": "aé", "times": times, "fails": false }).to_string()).await;
        let (notice, kept) = outcome.text().split_once('\n').unwrap();
        assert!(outcome.is_cut() && !outcome.is_error() && "aé".repeat(times).starts_with(kept));
        assert!(notice.contains(&format!(" {} bytes", 3 * times - kept.len())));
    }
}

#[tokio::test]
async fn arguments_have_10_mb_and_64_levels() {
    let log = Log::default();
    let seen = log.clone();
    let any = Tool::from_schema("any", "Take anything.", json!({}), move |_: Value| {
        seen.push("ran");
        async { Ok::<_, String>(()) }
    });
    let tools = Toolset::new().with(any.unwrap()).unwrap();
    let deep = |levels: usize| (1..levels).fold(json!({}), |inner, _| json!({ "a": inner }));
    let long = |bytes: usize| json!({ "a": "x".repeat(bytes - 8) }).to_string();

    let reply = Reply::new().call("any", deep(64)).call("any", deep(65));
    let results = Scene::on(Api::OpenAiChat, tools.clone(), [reply]).finish().await;
    assert_results(&results, &["Done.", "!Invalid arguments"]);
    assert!(results[1].text.contains("64"));
    assert_eq!(tools.call("any", &long(10_000_000)).await.text(), "Done.");
    assert!(tools.call("any", &long(10_000_001)).await.text().contains("limit of 10000000 bytes"));

    let tools = tools.limits(|limits| (limits.argument_bytes, limits.argument_depth) = (50, 2));
    assert!(tools.call("any", &long(51)).await.text().contains("limit of 50 bytes"));
    assert!(tools.call("any", &deep(3).to_string()).await.is_error());
    assert_eq!(log.lines().len(), 2);
}

#[tokio::test]
async fn a_reply_may_take_16000_tokens() {
    for (api, place) in [
        (Api::Anthropic, "/max_tokens"),
        (Api::OpenAiChat, "/max_completion_tokens"),
        (Api::OpenAiResponses, "/max_output_tokens"),
        (Api::Gemini, "/generationConfig/maxOutputTokens"),
    ] {
        let scene = || Scene::on(api, Log::default().tools(), [calls("fail")]);
        for (mut scene, tokens) in [(scene(), 16_000), (scene().set(|runner| runner.max_tokens(7)), 7)] {
            scene.finish().await;
            assert_eq!(scene.last_request().pointer(place), Some(&json!(tokens)), "{api}");
        }
    }
}

#[tokio::test]
async fn a_reply_over_64_mb_fails_and_changes_nothing() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(async || vec![b' '; 64_000_001]);
    tokio::spawn(async { axum::serve(listener, app).await });
    let direct = reqwest::Client::builder().no_proxy().build().unwrap();
    let client = tool_core::http::Client::builder(Api::Anthropic, "m").key("k").base_url(url).http_client(direct);
    let (scene, _) = Scene::logged(&[]);
    let mut scene = scene.set(|_| tool_core::Runner::new(client.build().unwrap(), Toolset::new()));
    let before = scene.conversation.clone();
    let error = scene.run().await.into_text().unwrap_err().to_string();
    assert!(error.contains("64000000"), "{error}");
    assert_eq!(scene.conversation, before);
}
