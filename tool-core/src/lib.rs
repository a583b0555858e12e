//! Give an LLM tools: strict schemas from plain functions, and a loop that answers every call.

mod arguments;
mod definitions;
mod error;
mod history;
#[cfg(feature = "http")]
pub mod http;
#[cfg(feature = "journal")]
mod journal;
mod json;
mod run;
mod schema;
#[cfg(feature = "testing")]
pub mod testing;
mod text;
mod tool;
mod wire;

pub use async_trait::async_trait;
pub use {schemars, serde, serde_json};

pub use definitions::{Definitions, Dialect, Note, StrictBudget};
pub use error::{ApiError, Error};
pub use history::{Budget, Conversation, Fault, History, Trimmed};
#[cfg(feature = "journal")]
pub use journal::Journal;
#[cfg(feature = "steps")]
pub use run::steps;
pub use run::{
    Answer, Decision, End, Event, ExtractError, Model, Pause, Report, Request, Retry, Run, Runner, StalePause, Stream,
};
pub use tool::{Call, Content, Context, Fatal, Hook, IntoTools, Limits, Outcome, Output, Part, Tool, Toolset, Verdict};
pub use tool_core_macros::tool;
pub use wire::{Api, ToolChoice, Usage};

/// Makes a [`Toolset`] of `#[tool]` functions, named by their paths.
///
/// Two tools with one name are a compile error. An entry may carry `#[cfg(...)]`.
///
/// # Panics
///
/// On a declaration that the compiler could not judge, such as a bad pattern. The message names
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
    pub use crate::tool::returns::probe;
    pub use crate::tool::signature::{
        Built, Declaration, Declared, Methods, Parameter, Shared, Signature, first_repeat, method, toolset,
    };

    /// The traits among which method lookup chooses.
    pub mod choices {
        pub use crate::tool::refine::{ShowsSource as _, ShowsValue as _};
        pub use crate::tool::returns::{
            IsFailure as _, IsLocal as _, IsOutput as _, IsResult as _, IsSendBox as _, IsShared as _, IsText as _,
            IsValue as _,
        };
    }
}
