//! How each contestant is driven. The build script writes their tools.

pub mod anthropic;
pub mod floor;
pub mod llm_tool;
pub mod ours;
pub mod rig;
pub mod rmcp;

use std::hint::black_box;

/// The base URL of clients whose transport is in this process. Nothing connects to it.
const NOWHERE: &str = "http://127.0.0.1:1";

/// One call, and the text that it has to give.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub name: &'a str,
    pub arguments: &'a str,
    pub expected: &'a str,
}

impl<'a> Call<'a> {
    /// The name and the arguments, hidden from the optimiser.
    fn input(self) -> (&'a str, &'a str) {
        black_box((self.name, self.arguments))
    }
}

fn ok_response<B>(body: B) -> http::Response<B> {
    http::Response::builder().header("content-type", "application/json").body(body).unwrap()
}
