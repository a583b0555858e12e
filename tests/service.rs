//! The `service` example's routes and tools, over loopback HTTP.

#[path = "../examples/service/desk.rs"]
mod desk;
#[path = "../examples/service/routes.rs"]
mod routes;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use desk::Desk;
use futures_util::future::join_all;
use reqwest::{Client, Response, StatusCode};
use routes::User;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::{Barrier, Notify, Semaphore};
use tool_core::testing::{Reply, ScriptedModel};
use tool_core::{Api, Call, Context, Hook, Runner, Toolset, Verdict, async_trait, tool};

const USERS: u32 = 32;

fn user(number: u32) -> User {
    User(format!("user-{number}"))
}

/// The example's tools. User `n` owns order `100 + n`.
fn desk() -> Toolset {
    Toolset::new().with(Desk::new((0..USERS).map(|number| (100 + number, user(number))))).unwrap()
}

/// Unlike the example's desk it pays as often as it is asked, and it answers only when the test lets it.
struct Bank {
    payments: Mutex<Vec<(String, u32)>>,
    paid: Notify,
    cancelled: Notify,
    answers: Semaphore,
}

#[tool]
impl Bank {
    fn new() -> Arc<Self> {
        let answers = Semaphore::new(0);
        Arc::new(Self { payments: Mutex::default(), paid: Notify::new(), cancelled: Notify::new(), answers })
    }

    fn tools(self: &Arc<Self>) -> Toolset {
        Toolset::new().with(Arc::clone(self)).unwrap()
    }

    fn payments(&self) -> Value {
        json!(*self.payments.lock().unwrap())
    }

    fn answer(&self) {
        self.answers.add_permits(1);
    }

    /// Pay an order back.
    #[tool(confirm)]
    async fn refund(&self, context: &Context, number: u32) -> String {
        self.payments.lock().unwrap().push((context.get::<User>().unwrap().0.clone(), number));
        self.paid.notify_one();
        tokio::select! {
            _ = self.answers.acquire() => {}
            () = context.cancelled() => {
                self.cancelled.notify_one();
                drop(self.answers.acquire().await);
            }
        }
        format!("Paid back {number}.")
    }
}

struct Server {
    url: String,
    client: Client,
    model: ScriptedModel,
}

impl Server {
    async fn start(tools: Toolset) -> Self {
        Self::with_model(tools, ScriptedModel::new(Api::Anthropic).otherwise(desk::clerk)).await
    }

    async fn with_model(tools: Toolset, model: ScriptedModel) -> Self {
        let users = (0..USERS).map(|number| (format!("token-{number}"), user(number)));
        let router = routes::router(Runner::new(model.clone(), tools).stream(true), users);
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, client: Client::builder().no_proxy().timeout(PATIENCE).build().unwrap(), model }
    }

    async fn post(&self, user: u32, path: &str, body: Value) -> Response {
        let request = self.client.post(format!("{}{path}", self.url)).bearer_auth(format!("token-{user}"));
        request.header("content-type", "application/json").body(body.to_string()).send().await.unwrap()
    }

    async fn say(&self, user: u32, text: &str) -> Response {
        self.post(user, "/messages", json!({ "text": text })).await
    }

    async fn decide(&self, user: u32, key: &Value, approve: bool) -> Response {
        self.post(user, "/decisions", json!({ "key": key, "approve": approve })).await
    }

    /// Asks for a refund, and gives the key of the call that waits.
    async fn ask_refund(&self, user: u32, order: u32) -> Value {
        let end = events(self.say(user, &format!("Refund {order}")).await).await.pop().unwrap();
        assert_eq!(end["end"], "paused");
        end["waiting"][0]["key"].clone()
    }

    async fn chat(&self, user: u32) -> Value {
        let request = self.client.get(format!("{}/chat", self.url)).bearer_auth(format!("token-{user}"));
        serde_json::from_str(&request.send().await.unwrap().text().await.unwrap()).unwrap()
    }

    /// The text of each result in the user's saved conversation.
    async fn results(&self, user: u32) -> Vec<String> {
        let chat = self.chat(user).await;
        let messages = chat["conversation"]["messages"].as_array().unwrap();
        let blocks = messages.iter().flat_map(|message| message["content"].as_array().unwrap());
        blocks.filter_map(|block| block["content"].as_str().map(String::from)).collect()
    }
}

/// Only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(60);

async fn wait_for(notify: &Notify) {
    tokio::time::timeout(PATIENCE, notify.notified()).await.unwrap();
}

async fn events(response: Response) -> Vec<Value> {
    assert_eq!(response.status(), StatusCode::OK);
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let body = response.text().await.unwrap();
    body.lines().filter_map(|line| line.strip_prefix("data: ")).map(|data| data.parse().unwrap()).collect()
}

async fn text(response: Response) -> String {
    let events = events(response).await;
    events.iter().filter(|event| event["type"] == "text").map(|event| event["text"].as_str().unwrap()).collect()
}

/// Holds each call until every user has one open.
struct Together(Barrier);

#[async_trait]
impl Hook for Together {
    async fn before(&self, _: &mut Call, _: &Context) -> Verdict {
        self.0.wait().await;
        Verdict::Allow
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_that_overlap_each_act_for_their_own_user() {
    let server = &Server::start(desk().hook(Together(Barrier::new(USERS as usize)))).await;
    let answers = join_all((0..USERS).map(|user| async move { text(server.say(user, "My orders?").await).await }));
    for (user, answer) in (0..).zip(answers.await) {
        assert_eq!(answer, format!("Our system says: [{}]", 100 + user));
        assert_eq!(server.results(user).await, [format!("[{}]", 100 + user)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn two_approvals_at_once_pay_once() {
    let bank = Bank::new();
    let server = Server::start(bank.tools()).await;
    let key = server.ask_refund(1, 101).await;

    // The bank has not answered, so the first run is still open when the second request gets its status.
    let mut responses = join_all([server.decide(1, &key, true), server.decide(1, &key, true)]).await;
    responses.sort_by_key(Response::status);
    assert_eq!(responses[1].status(), StatusCode::CONFLICT);
    bank.answer();
    assert_eq!(text(responses.remove(0)).await, "Our system says: Paid back 101.");

    assert_eq!(server.decide(1, &key, true).await.status(), StatusCode::NOT_FOUND);
    assert_eq!(bank.payments(), json!([["user-1", 101]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_user_cannot_decide_the_call_of_another() {
    let bank = Bank::new();
    bank.answer();
    let server = Server::start(bank.tools()).await;
    let key = server.ask_refund(1, 101).await;
    // User 2 has the very same conversation and call, and user 3 has none.
    server.ask_refund(2, 101).await;
    for (user, approve) in [(2, true), (2, false), (3, true)] {
        assert_eq!(server.decide(user, &key, approve).await.status(), StatusCode::NOT_FOUND);
    }
    assert_eq!(server.decide(USERS, &key, true).await.status(), StatusCode::UNAUTHORIZED);
    assert_eq!(bank.payments(), json!([]));

    assert_eq!(text(server.decide(1, &key, true).await).await, "Our system says: Paid back 101.");
    assert_eq!(bank.payments(), json!([["user-1", 101]]));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_disconnect_during_a_refund_leaves_one_refund_and_its_result() {
    let bank = Bank::new();
    let server = Server::start(bank.tools()).await;
    let key = server.ask_refund(1, 101).await;

    let response = server.decide(1, &key, true).await;
    wait_for(&bank.paid).await;
    drop(response);
    wait_for(&bank.cancelled).await;
    assert_eq!(server.decide(1, &key, true).await.status(), StatusCode::CONFLICT);
    bank.answer();

    assert_eq!(server.results(1).await, ["Paid back 101."]);
    assert_eq!(server.decide(1, &key, true).await.status(), StatusCode::NOT_FOUND);
    assert_eq!(bank.payments(), json!([["user-1", 101]]));
    assert_eq!(server.model.requests().len(), 1, "the model was asked again after the client had left");
}

#[tokio::test]
async fn the_desk_refunds_only_ones_own_order_and_only_once() {
    let server = Server::start(desk()).await;
    for order in [102, 101, 101] {
        let key = server.ask_refund(1, order).await;
        events(server.decide(1, &key, true).await).await;
    }
    let expected = ["You have no order 102.", "Refunded order 101.", "Order 101 is already refunded."];
    assert_eq!(server.results(1).await, expected);
}

#[tokio::test]
async fn the_calls_of_one_turn_are_decided_one_by_one() {
    let bank = Bank::new();
    bank.answer();
    let server = Server::start(bank.tools()).await;
    let waiting = events(server.say(1, "Refund 7 and 8").await).await.pop().unwrap()["waiting"].take();

    let end = events(server.decide(1, &waiting[0]["key"], true).await).await.pop().unwrap();
    assert_eq!(end, json!({ "type": "end", "end": "paused", "waiting": [waiting[1]] }));
    assert_eq!(server.decide(1, &waiting[0]["key"], true).await.status(), StatusCode::NOT_FOUND);
    assert!(text(server.decide(1, &waiting[1]["key"], false).await).await.contains("The customer said no."));
    assert_eq!(bank.payments(), json!([["user-1", 7]]));
}

#[tokio::test]
async fn a_new_message_withdraws_the_waiting_call_and_a_blank_one_does_not() {
    let server = Server::start(desk()).await;
    let key = server.ask_refund(1, 101).await;
    assert_eq!(server.say(1, " ").await.status(), StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(server.chat(1).await["waiting"][0]["key"], key);

    assert_eq!(text(server.say(1, "My orders?").await).await, "Our system says: [101]");
    assert_eq!(server.decide(1, &key, true).await.status(), StatusCode::NOT_FOUND);
    assert!(server.results(1).await[0].starts_with("Not started"));
}

#[tokio::test]
async fn a_providers_error_stays_on_the_server_and_frees_the_chat() {
    let model = ScriptedModel::new(Api::Anthropic).then(Reply::error(500, "a detail")).otherwise(desk::clerk);
    let server = Server::with_model(desk(), model).await;
    assert_eq!(events(server.say(1, "Hello").await).await, [json!({ "type": "end", "end": "failed", "waiting": [] })]);
    assert_eq!(text(server.say(1, "My orders?").await).await, "Our system says: [101]");
}
