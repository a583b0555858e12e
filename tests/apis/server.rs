//! An HTTP server on loopback that gives prepared responses, sound or broken, and keeps the requests.

use std::collections::{HashMap, VecDeque};
use std::fmt::Display;
use std::io;
use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tool_core::Api;
use tool_core::http::{Client, ClientBuilder};

pub const KEY: &str = "sk-test-0123456789abcdef";

#[derive(Clone)]
pub struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
    seed: u64,
    ending: Ending,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Clean,
    /// The connection closes in the middle of the body.
    Broken,
    /// The body never ends.
    Stalled,
    /// The connection closes before the status line.
    Dropped,
    /// The status line never comes.
    Silent,
}

impl Response {
    pub fn new(status: u16, media_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: String::new(), body: body.into(), seed: 0, ending: Ending::Clean }
            .header("content-type", media_type)
    }

    pub fn json(status: u16, body: impl Display) -> Self {
        Self::new(status, "application/json", body.to_string())
    }

    pub fn sse(text: impl Into<Vec<u8>>) -> Self {
        Self::new(200, "text/event-stream; charset=utf-8", text)
    }

    pub fn events(events: &[impl Display]) -> Self {
        Self::sse(events.iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { headers: format!("{}{name}: {value}\r\n", self.headers), ..self }
    }

    /// Decides where the body is cut into chunks.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }

    /// The client gets each HTTP chunk by itself, however TCP groups them.
    fn bytes(&self) -> Vec<u8> {
        let Self { status, headers, .. } = self;
        let head = format!("HTTP/1.1 {status} X\r\n{headers}connection: close\r\ntransfer-encoding: chunked\r\n\r\n");
        let (mut bytes, mut rest, mut random) = (head.into_bytes(), &*self.body, fastrand::Rng::with_seed(self.seed));
        while !rest.is_empty() {
            let longest = [1, 7, 60, 900][random.usize(..4)];
            let chunk = rest.split_off(..random.usize(1..=longest).min(rest.len())).unwrap();
            bytes.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        if self.ending == Ending::Clean {
            bytes.extend(b"0\r\n\r\n");
        }
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct Received {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub text: String,
    pub body: Value,
}

type Screen = Box<dyn Fn(&Received) -> Option<Response> + Send>;

#[derive(Default)]
struct State {
    screen: Option<Screen>,
    responses: VecDeque<Response>,
    received: Vec<Received>,
}

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Server {
    /// It lives as long as the test's runtime, and answers 418 when it has no response left.
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let state = Arc::clone(&server.state);
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(socket), Arc::clone(&state)));
            }
        });
        server
    }

    pub fn give(&self, responses: impl IntoIterator<Item = Response>) {
        self.state.lock().unwrap().responses.extend(responses);
    }

    /// Lets `screen` refuse any request, which then uses up no prepared response.
    pub fn screen(&self, screen: impl Fn(&Received) -> Option<Response> + Send + 'static) {
        self.state.lock().unwrap().screen = Some(Box::new(screen));
    }

    /// The requests since the last time that this was asked.
    pub fn take(&self) -> Vec<Received> {
        std::mem::take(&mut self.state.lock().unwrap().received)
    }

    pub fn client(&self, api: Api, model: &str) -> ClientBuilder {
        let version = if matches!(api, Api::OpenAiChat | Api::OpenAiResponses) { "/v1" } else { "" };
        Client::builder(api, model).base_url(format!("{}{version}", self.url)).key(KEY)
    }
}

async fn serve(mut socket: BufReader<TcpStream>, state: Arc<Mutex<State>>) -> io::Result<()> {
    let mut head = String::new();
    while socket.read_line(&mut head).await? > 2 {}
    let path = head.strip_prefix("POST ").unwrap().split(' ').next().unwrap().to_owned();
    let mut headers = HashMap::new();
    for (name, value) in head.lines().filter_map(|line| line.split_once(": ")) {
        assert!(headers.insert(name.to_owned(), value.to_owned()).is_none(), "{name} came twice");
    }
    let mut body = vec![0; headers["content-length"].parse().unwrap()];
    socket.read_exact(&mut body).await?;
    let text = String::from_utf8(body).unwrap();
    let response = {
        let mut state = state.lock().unwrap();
        state.received.push(Received { path, headers, body: serde_json::from_str(&text).unwrap(), text });
        let refusal = state.screen.as_ref().and_then(|screen| screen(state.received.last()?));
        refusal.or_else(|| state.responses.pop_front()).unwrap_or_else(|| Response::json(418, "no response is left"))
    };
    if !matches!(response.ending, Ending::Dropped | Ending::Silent) {
        socket.write_all(&response.bytes()).await?;
    }
    if matches!(response.ending, Ending::Stalled | Ending::Silent) {
        std::future::pending::<()>().await;
    }
    Ok(())
}
