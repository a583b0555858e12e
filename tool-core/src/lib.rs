//! Give an LLM tools: strict schemas from plain functions, and a loop that answers every call.
//!
//! # Tools
//!
//! [`#[tool]`](tool) takes a function's signature and doc comments as the whole declaration, and
//! [`tools!`] puts such functions into a [`Toolset`]. A toolset gives the tool list in any
//! provider's [`Dialect`], and runs a call only if its arguments fit the whole schema. Whatever goes
//! wrong, be it bad arguments, an `Err`, a panic or a timeout, is an [`Outcome`] for the model to read.
//!
//! ```
//! use tool_core::{Dialect, tool, tools};
//!
//! /// Look up an order's status. Use it when the customer asks about an order.
//! #[tool(read_only)]
//! async fn lookup_order(
//!     /// The order number, such as 10231.
//!     #[arg(min = 1)]
//!     number: u32,
//! ) -> Result<String, String> {
//!     if number == 10231 { Ok("in transit".into()) } else { Err(format!("There is no order {number}.")) }
//! }
//!
//! # #[tokio::main]
//! # async fn main() {
//! let tools = tools![lookup_order];
//! assert!(tools.definitions(Dialect::Anthropic).as_json().contains(r#""strict":true"#));
//!
//! assert_eq!(tools.call("lookup_order", r#"{"number":10231}"#).await.text(), "in transit");
//! assert!(tools.call("lookup_order", r#"{"number":0}"#).await.is_error());
//! # }
//! ```
//!
//! State goes into a value with a `#[tool] impl` block, added by [`Toolset::with`]. What belongs to
//! one run, such as the signed-in user, reaches a tool through its [`Context`].
//!
//! # The loop
//!
//! A [`Runner`] joins a toolset to a [`Model`]. It sends a [`Conversation`], answers the calls in
//! each reply, and goes on until the model is done. However the run [ends](End), the conversation
//! can be sent again.
//!
//! ```
//! # #[cfg(feature = "run")] mod sample {
//! use tool_core::{Error, Event, Model, Runner, Toolset};
//!
//! async fn ask(model: impl Model + 'static, tools: Toolset) -> Result<String, Error> {
//!     let runner = Runner::new(model, tools).system("Answer briefly.");
//!     let mut conversation = runner.conversation();
//!     conversation.user("Where is my order 10231?")?;
//!
//!     let run = runner.run(&mut conversation).on_event(|event| {
//!         if let Event::CallFinished { call, outcome, .. } = event {
//!             // An error's causes are for you alone. The model reads only its message.
//!             eprintln!("{:?}: {:?} {:?}", call.name(), outcome.text(), outcome.causes());
//!         }
//!     });
//!     run.await.into_text()
//! }
//! # }
//! ```
//!
//! Calls run one at a time, except that neighbouring `read_only` ones overlap. A `confirm` tool runs
//! only after a yes, from the run's [approver](Run::approver) or through a [`Pause`].
//!
//! | To | Use |
//! |---|---|
//! | Keep your own client and loop | [`Toolset::answer`] |
//! | Get a value and no action | [`Runner::extract`] |
//! | End a run with a value | [`Runner::output`] |
//! | Change a run between turns | [`Runner::before_request`], [`Steering`] |
//! | Get a result from outside, or from another agent | [`Tool::external`], [`Runner::into_tool`] |
//! | Repair a history that a provider refuses | [`History`] |
//! | Refuse or rewrite calls | [`Hook`] |
//!
//! # Features
//!
//! Only `run` is on by default. With `default-features = false` you compile just the tools: the macros, [`Toolset`],
//! the tool lists and the argument checks. That is all you need with a client and a loop of your own.
//! `jsonschema` and `mcp` work without `run`, and the other features turn it on.
//!
//! | Feature | Adds |
//! |---|---|
//! | `run` | The loop and histories: [`Runner`], [`Conversation`], [`History`] and [`Toolset::answer`] |
//! | `http` | `http::Client`, a model for Anthropic, OpenAI Chat, OpenAI Responses and Gemini |
//! | `testing` | `testing::ScriptedModel`, a model for your own tests |
//! | `jsonschema` | Tools whose schemas have `not`, `if`, lookaround and the like, enforced by the `jsonschema` crate |
//! | `mcp` | The module `mcp`: serve a toolset, or use a server's tools |
//! | `journal` | `Journal`: runs that go on after a crash |
//! | `steps` | The module `steps`: the loop's state machine, for a workflow engine |
//! | `cli` | The `tool-history` command |

#![cfg_attr(docsrs, feature(doc_cfg))]
// The lower layers have helpers and doc links that only the loop uses. The default build still reports unused code.
#![cfg_attr(not(feature = "run"), allow(dead_code, unused_imports, rustdoc::broken_intra_doc_links))]

mod arguments;
mod decode;
mod definitions;
mod error;
#[cfg(feature = "run")]
mod history;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "journal")]
mod journal;
mod json;
#[cfg(feature = "mcp")]
pub mod mcp;
mod random;
#[cfg(feature = "run")]
mod run;
mod schema;
mod secrets;
#[cfg(feature = "testing")]
pub mod testing;
mod text;
mod tool;
#[cfg(feature = "run")]
mod wire;

pub use async_trait::async_trait;
pub use {schemars, serde, serde_json};

pub use definitions::{Definitions, Dialect, Note, StrictBudget};
#[cfg(feature = "run")]
pub use error::JournalError;
pub use error::{ApiError, Error, ToolError};
#[cfg(feature = "run")]
pub use history::{Budget, Conversation, ConversationError, Fault, History, MessageView, Trimmed};
#[cfg(feature = "journal")]
pub use journal::Journal;
#[cfg(feature = "steps")]
pub use run::steps;
#[cfg(feature = "run")]
pub use run::{
    Answer, Decision, End, Event, ExtractError, Model, NextTurn, Pause, Report, Request, Retry, Run, Runner,
    StalePause, Steering, Stream,
};
pub use text::printable;
pub use tool::{Call, Content, Context, Fatal, Hook, IntoTools, Limits, Outcome, Output, Part, Tool, Toolset, Verdict};
pub use tool_core_macros::tool;
#[cfg(feature = "run")]
pub use wire::{Api, MessagePart, Role, ToolChoice, Usage};

/// Makes a [`Toolset`] of `#[tool]` functions, named by their paths.
///
/// Two tools with one name are a compile error. An entry may carry `#[cfg(...)]`.
///
/// # Panics
///
/// On a declaration that the compiler could not check, such as a bad pattern. The message names
/// the tool and the parameter.
#[macro_export]
macro_rules! tools {
    ($($tools:tt)*) => {
        $crate::__private::list!($crate; $($tools)*)
    };
}

/// What generated code uses. It may change in any release.
#[doc(hidden)]
pub mod __private {
    pub use std::string::String;
    pub use std::sync::Arc;
    pub use std::vec::Vec;

    pub use tool_core_macros::list;

    pub use crate::tool::decode::{Arguments, Param, lend_all, lend_some};
    pub use crate::tool::job::Job;
    pub use crate::tool::refine::{Refinement, from_literal};
    pub use crate::tool::returns::{Probe, probe};
    pub use crate::tool::signature::{
        Built, Declaration, Declared, Methods, Parameter, Shared, Signature, first_repeat, method, toolset,
    };

    /// The traits among which method lookup chooses.
    pub mod choices {
        pub use crate::tool::refine::{ShowsSource as _, ShowsValue as _};
        pub use crate::tool::returns::{
            HasNoSchema as _, HasSchema as _, IsFailure as _, IsLocal as _, IsOutput as _, IsResult as _,
            IsSendBox as _, IsShared as _, IsText as _, IsValue as _,
        };
    }
}
