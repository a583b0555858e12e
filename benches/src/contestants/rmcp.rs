//! rmcp's router, stored and called without a transport.

use rmcp::handler::server::tool::ToolCallContext;
use rmcp::model::{CallToolRequestParams, CallToolResponse, RequestId};
use rmcp::service::{RequestContext, serve_directly};

use super::Call;
use crate::timing::{Case, block_on};

include!(concat!(env!("OUT_DIR"), "/rmcp.rs"));

pub fn call(call: Call<'_>) -> Case<'_> {
    // A call needs a context, and only a running service has the peer that goes into one.
    let peer = block_on(async { serve_directly(table(), tokio::io::duplex(64).0, None).peer().clone() });
    let (server, context) = (table(), RequestContext::new(RequestId::Number(1), peer));
    let work = async move || {
        let (name, arguments) = call.input();
        let request =
            CallToolRequestParams::new(name.to_owned()).with_arguments(serde_json::from_str(arguments).unwrap());
        server.router.call(ToolCallContext::new(&server, request, context.clone())).await
    };
    Case::new(work, |response| match response {
        Ok(CallToolResponse::Complete(result)) => assert_eq!(result.content[0].as_text().unwrap().text, call.expected),
        other => panic!("rmcp gave {other:?}"),
    })
}

pub fn list() -> impl serde::Serialize {
    table().router.list_all()
}
