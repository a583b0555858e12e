//! Tools in a crate that knows `tool-core` only as `llm`.

#![cfg(test)]
#![forbid(unsafe_code)]
#![deny(warnings, clippy::pedantic)]

use std::future::ready;
use std::task::{Context, Poll, Waker};

use llm::{tool, tools};

const ABOUT: &str = "Echo.";

#[tool(description = crate::ABOUT, crate = llm)]
async fn echo(#[arg(default = "a", max_len = 1)] text: &str) -> &str {
    ready(text).await
}

struct Motto(&'static str);

#[tool(crate = "llm")]
impl Motto {
    /// Say the motto.
    #[tool]
    async fn say(&self) -> &str {
        ready(self.0).await
    }
}

#[test]
fn functions_and_methods_are_called() {
    let tools = tools![echo].with(Motto("a")).unwrap();
    for name in ["echo", "say"] {
        let call = std::pin::pin!(tools.call(name, "{}")).poll(&mut Context::from_waker(Waker::noop()));
        assert_eq!(call.map(|outcome| outcome.text() == "a"), Poll::Ready(true));
    }
}
