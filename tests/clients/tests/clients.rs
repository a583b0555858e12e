//! Each client sends our list as it is, and has its reply answered by our toolset.

use std::sync::{Arc, Mutex};

use axum::{Json, Router};
use serde_json::{Value, from_str, from_value, json};
use tool_core::{Answer, Api, Dialect, End, Toolset, tool, tools};

/// Count an item's stock.
#[tool(read_only)]
async fn stock(#[arg(pattern = "^[a-z]+$")] item: &str, #[arg(max = 9)] shelf: Option<u8>) -> Result<u8, String> {
    if item == "tea" { Ok(shelf.unwrap_or(7)) } else { Err(format!("There is no {item}.")) }
}

/// Label an item.
#[tool(strict = false)]
async fn label(labels: std::collections::BTreeMap<String, String>) -> usize {
    labels.len()
}

/// A loopback server that calls `stock` twice, and then finishes.
struct Provider {
    url: String,
    requests: Arc<Mutex<Vec<Value>>>,
    tools: Toolset,
}

impl Provider {
    async fn start(reply: fn(bool) -> Value) -> anyhow::Result<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let (url, requests) = (format!("http://{}", listener.local_addr()?), Arc::<Mutex<Vec<Value>>>::default());
        let seen = Arc::clone(&requests);
        let app = Router::new().fallback(move |Json(request): Json<Value>| async move {
            let mut seen = seen.lock().unwrap();
            seen.push(request);
            Json(reply(seen.len() == 1))
        });
        tokio::spawn(axum::serve(listener, app).into_future());
        Ok(Self { url, requests, tools: tools![stock, label] })
    }

    /// The messages of the second request, once both are seen to have carried our list.
    fn history(&self, dialect: Dialect) -> Value {
        let requests = self.requests.lock().unwrap();
        let lists: Vec<_> = requests.iter().map(|request| &request["tools"]).collect();
        assert_eq!(lists, [&json!(self.tools.definitions(dialect)); 2]);
        requests[1]["messages"].clone()
    }

    fn assert_chat_was_answered(&self) {
        let history = self.history(Dialect::OpenAiChat);
        assert_eq!(history[1]["tool_calls"], chat_reply(true)["choices"][0]["message"]["tool_calls"]);
        assert_eq!(history[2], json!({ "role": "tool", "tool_call_id": "tea", "content": "7" }));
        assert_eq!(history[3]["tool_call_id"], "jam");
        assert!(history[3]["content"].as_str().unwrap().ends_with("There is no jam."));
    }
}

fn anthropic_reply(is_first: bool) -> Value {
    let call = |item| json!({ "type": "tool_use", "id": item, "name": "stock", "input": { "item": item } });
    let thinking = json!({ "type": "thinking", "thinking": "Count both.", "signature": "c2lnbmVk" });
    let (content, stop) = if is_first {
        (json!([thinking, call("tea"), call("jam")]), "tool_use")
    } else {
        (json!([{ "type": "text", "text": "Seven." }]), "end_turn")
    };
    json!({
        "id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": content,
        "stop_reason": stop, "stop_sequence": null, "usage": { "input_tokens": 1, "output_tokens": 1 },
    })
}

fn chat_reply(is_first: bool) -> Value {
    let call = |item| {
        let arguments = json!({ "item": item, "shelf": null }).to_string();
        json!({ "type": "function", "id": item, "function": { "name": "stock", "arguments": arguments } })
    };
    let (message, stop) = if is_first {
        (json!({ "role": "assistant", "content": null, "tool_calls": [call("tea"), call("jam")] }), "tool_calls")
    } else {
        (json!({ "role": "assistant", "content": "Seven." }), "stop")
    };
    json!({
        "id": "chat_1", "object": "chat.completion", "created": 1, "model": "m",
        "choices": [{ "index": 0, "message": message, "finish_reason": stop }],
    })
}

fn question() -> Value {
    json!([{ "role": "user", "content": "How much tea and jam?" }])
}

/// The messages to add, as one array.
fn added(answer: Answer, is_last: bool) -> Value {
    assert_eq!(matches!(answer.end, Some(End::Done)), is_last, "{answer:?}");
    answer.turn.into_iter().chain(answer.results).collect()
}

#[tokio::test]
async fn anthropic() -> anyhow::Result<()> {
    use anthropic::types::messages::{MessageCreateParams, MessageParam, Model};

    let provider = Provider::start(anthropic_reply).await?;
    let client = anthropic::Client::builder().base_url(&provider.url).api_key("unused").build()?;
    let mut request = MessageCreateParams::new(Model::ClaudeOpus5_6, from_value::<Vec<MessageParam>>(question())?, 100);
    request.tools = Some(from_str(provider.tools.definitions(Dialect::Anthropic).as_json())?);
    for is_last in [false, true] {
        let reply = client.messages().create(request.clone()).await?;
        let answer = provider.tools.answer(Api::Anthropic, &reply).await?;
        request.messages.append(&mut from_value(added(answer, is_last))?);
    }
    let history = provider.history(Dialect::Anthropic);
    assert_eq!(history[1]["content"], anthropic_reply(true)["content"]);
    assert_eq!(
        history[2]["content"],
        json!([
            { "type": "tool_result", "tool_use_id": "tea", "content": "7" },
            { "type": "tool_result", "tool_use_id": "jam", "content": "There is no jam.", "is_error": true },
        ])
    );
    Ok(())
}

#[tokio::test]
async fn async_openai() -> anyhow::Result<()> {
    use async_openai::config::OpenAIConfig;
    use async_openai::types::chat::CreateChatCompletionRequest;

    let provider = Provider::start(chat_reply).await?;
    let client =
        async_openai::Client::with_config(OpenAIConfig::new().with_api_base(&provider.url).with_api_key("unused"));
    let mut request: CreateChatCompletionRequest = from_value(json!({ "model": "m", "messages": question() }))?;
    request.tools = Some(from_str(provider.tools.definitions(Dialect::OpenAiChat).as_json())?);
    for is_last in [false, true] {
        let reply = client.chat().create(request.clone()).await?;
        let answer = provider.tools.answer(Api::OpenAiChat, &reply).await?;
        request.messages.append(&mut from_value(added(answer, is_last))?);
    }
    provider.assert_chat_was_answered();
    Ok(())
}

#[tokio::test]
async fn genai() -> anyhow::Result<()> {
    use genai::chat::{ChatOptions, ChatRequest};
    use genai::resolver::{AuthData, Endpoint};

    let (provider, client) = (Provider::start(chat_reply).await?, genai::Client::builder().build()?);
    let model = genai::ServiceTarget {
        endpoint: Endpoint::from_owned(format!("{}/", provider.url)),
        auth: AuthData::from_single("unused"),
        model: genai::ModelIden::new(genai::adapter::AdapterKind::OpenAI, "m"),
    };
    let mut messages: Vec<Value> = from_value(question())?;
    for is_last in [false, true] {
        let body = json!({ "tools": provider.tools.definitions(Dialect::OpenAiChat), "messages": messages });
        let options = ChatOptions::default().with_extra_body(body).with_capture_raw_body(true);
        let reply = client.exec_chat(model.clone(), ChatRequest::default(), Some(&options)).await?;
        let answer = provider.tools.answer(Api::OpenAiChat, &reply.captured_raw_body).await?;
        messages.append(&mut from_value(added(answer, is_last))?);
    }
    provider.assert_chat_was_answered();
    Ok(())
}
