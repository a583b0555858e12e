//! The HTTP side: one chat for each user, and one run at a time in each chat.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::{FromRequestParts, State};
use axum::http::{StatusCode, header, request::Parts};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Mutex, OwnedMutexGuard, mpsc};
use tool_core::{Call, Conversation, Decision, End, Event, Pause, Runner};

/// Who a run acts for. Tools find it in their `Context`.
#[derive(Clone, PartialEq)]
pub struct User(pub String);

struct Service {
    runner: Runner,
    /// By bearer token.
    accounts: HashMap<String, Account>,
}

#[derive(Clone)]
struct Account {
    user: User,
    chat: Arc<Mutex<Chat>>,
}

struct Chat {
    conversation: Conversation,
    pause: Option<Pause>,
}

type Refusal = (StatusCode, &'static str);

/// Serves `users`, each of whom comes with a bearer token.
pub fn router(runner: Runner, users: impl IntoIterator<Item = (String, User)>) -> Router {
    let accounts = users.into_iter().map(|(token, user)| {
        let chat = Chat { conversation: runner.conversation(), pause: None };
        (token, Account { user, chat: Arc::new(Mutex::new(chat)) })
    });
    let accounts = accounts.collect();
    Router::new()
        .route("/messages", post(say))
        .route("/decisions", post(decide))
        .route("/chat", get(read))
        .with_state(Arc::new(Service { runner, accounts }))
}

impl FromRequestParts<Arc<Service>> for Account {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, service: &Arc<Service>) -> Result<Self, Refusal> {
        let token = parts.headers.get(header::AUTHORIZATION).and_then(|v| v.to_str().ok()?.strip_prefix("Bearer "));
        let account = token.and_then(|token| service.accounts.get(token));
        account.cloned().ok_or((StatusCode::UNAUTHORIZED, "The token is missing or unknown."))
    }
}

impl Account {
    /// Of two requests at once, only one gets the chat, and with it the pause.
    fn claim(&self) -> Result<OwnedMutexGuard<Chat>, Refusal> {
        Arc::clone(&self.chat).try_lock_owned().map_err(|_| (StatusCode::CONFLICT, "The chat is busy."))
    }
}

impl Chat {
    fn waiting(&self) -> Vec<Call> {
        self.pause.as_ref().map(Pause::waiting).unwrap_or_default()
    }
}

#[derive(Deserialize)]
struct Message {
    text: String,
}

async fn say(
    State(service): State<Arc<Service>>,
    account: Account,
    Json(message): Json<Message>,
) -> Result<Response, Refusal> {
    // Checked first, so that a message that is refused does not cost the user their pause.
    if message.text.trim().is_empty() {
        return Err((StatusCode::UNPROCESSABLE_ENTITY, "The text is blank."));
    }
    let mut chat = account.claim()?;
    if let Some(pause) = chat.pause.take() {
        pause.abandon(&mut chat.conversation).map_err(internal)?;
    }
    chat.conversation.user(message.text).map_err(internal)?;
    Ok(start(service, account.user, chat))
}

#[derive(Deserialize)]
struct Choice {
    key: String,
    approve: bool,
}

async fn decide(
    State(service): State<Arc<Service>>,
    account: Account,
    Json(choice): Json<Choice>,
) -> Result<Response, Refusal> {
    let decision = if choice.approve { Decision::Approve } else { Decision::Deny("The customer said no.".into()) };
    let mut chat = account.claim()?;
    // The key is looked for in the caller's own pause, so another user's key is unknown here.
    match chat.pause.as_mut().map(|pause| pause.decide(&choice.key, decision)) {
        Some(Ok(())) => Ok(start(service, account.user, chat)),
        _ => Err((StatusCode::NOT_FOUND, "No call of yours waits under this key.")),
    }
}

/// Waits for the user's run to end, if there is one.
async fn read(account: Account) -> Json<Value> {
    let chat = account.chat.lock().await;
    Json(json!({ "conversation": chat.conversation, "waiting": chat.waiting() }))
}

/// Streams a run. It has a task of its own, because axum drops a response when its client leaves.
fn start(service: Arc<Service>, user: User, mut chat: OwnedMutexGuard<Chat>) -> Response {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    tokio::spawn(async move {
        let end = run(&service.runner, user, &mut chat, &sender).await.unwrap_or_else(|error| {
            eprintln!("a run failed: {}", tool_core::printable(&error.to_string()));
            "failed"
        });
        let last = json!({ "type": "end", "end": end, "waiting": chat.waiting() });
        // The client may answer the last event at once, so the chat has to be free by then.
        drop(chat);
        let _ = sender.send(last);
    });
    let events = futures_util::stream::poll_fn(move |context| {
        let event = |data: Value| Ok::<_, Infallible>(sse::Event::default().data(data.to_string()));
        receiver.poll_recv(context).map(|data| data.map(event))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// Runs or resumes the chat, and names the way that it ended.
async fn run(
    runner: &Runner,
    user: User,
    chat: &mut Chat,
    client: &mpsc::UnboundedSender<Value>,
) -> anyhow::Result<&'static str> {
    let run = match chat.pause.take() {
        Some(pause) => runner.resume(&mut chat.conversation, pause)?,
        None => runner.run(&mut chat.conversation),
    };
    let forward = |event| drop(public(event).map(|data| client.send(data)));
    // When the client leaves, nothing new starts. A write that is running finishes, and its result is stored.
    match run.with(user).on_event(forward).cancel_on(client.closed()).await.end {
        End::Done => Ok("done"),
        End::Cancelled => Ok("cancelled"),
        End::Paused(pause) => {
            chat.pause = Some(pause);
            Ok("paused")
        }
        end => anyhow::bail!("{end}"),
    }
}

/// What a client may see of an event. An error's causes and a provider's errors stay on the server.
fn public(event: Event) -> Option<Value> {
    Some(match event {
        Event::Text(text) => json!({ "type": "text", "text": text }),
        Event::CallStarted(call) => json!({ "type": "call", "call": call }),
        Event::CallFinished { call, outcome, .. } => {
            json!({ "type": "result", "key": call.key(), "text": outcome.text(), "is_error": outcome.is_error() })
        }
        _ => return None,
    })
}

fn internal(error: impl std::fmt::Display) -> Refusal {
    eprintln!("a request failed: {}", tool_core::printable(&error.to_string()));
    (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong.")
}
