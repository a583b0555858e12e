//! rig's `ToolSet`, and its agent on its own Anthropic provider.

use std::future::ready;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use rig::http_client::{self, HttpClientExt, LazyBody, MultipartForm, StreamingResponse};
use rig::providers::anthropic::AnthropicConfig;

use super::{Call, NOWHERE, ok_response};
use crate::replay::Replay;
use crate::timing::Case;
use crate::workload::{MAX_TOKENS, MODEL, QUESTION};

include!(concat!(env!("OUT_DIR"), "/rig.rs"));

pub fn call(call: Call<'_>) -> Case<'_> {
    let (tools, mut context) = (table(), rig::tool::ToolContext::default());
    let work = async move || {
        let (name, arguments) = call.input();
        tools.execute(name, arguments, &mut context).await
    };
    Case::new(work, |result| assert_eq!(result.output().render(), call.expected))
}

pub fn list() -> impl serde::Serialize {
    table().tool_definitions()
}

pub fn agent(replay: Arc<Replay>) -> impl AsyncFn() -> String {
    let model = AnthropicConfig::new("unused").with_base_url(NOWHERE).connect(Transport(replay)).completion(MODEL);
    let agent =
        rig::AgentBuilder::new(model).max_tokens(MAX_TOKENS.into()).default_max_turns(10_000).tool(Fetch).build();
    async move || agent.prompt(QUESTION).await.unwrap().output().to_string()
}

struct Transport(Arc<Replay>);

type Reply<U> = http_client::Result<Response<LazyBody<U>>>;

impl HttpClientExt for Transport {
    fn send<T, U>(&self, request: Request<T>) -> impl Future<Output = Reply<U>> + Send + 'static
    where
        T: Into<Bytes> + Send,
        U: From<Bytes> + Send + 'static,
    {
        let reply = Bytes::from(self.0.answer(request.into_body().into()));
        let body: LazyBody<U> = Box::pin(ready(Ok(reply.into())));
        ready(Ok(ok_response(body)))
    }

    fn send_multipart<U>(&self, _: Request<MultipartForm>) -> impl Future<Output = Reply<U>> + Send + 'static
    where
        U: From<Bytes> + Send + 'static,
    {
        std::future::poll_fn(|_| unreachable!("the loop uploads nothing"))
    }

    async fn send_streaming<T: Into<Bytes> + Send>(&self, _: Request<T>) -> http_client::Result<StreamingResponse> {
        unreachable!("the loop does not stream")
    }
}
