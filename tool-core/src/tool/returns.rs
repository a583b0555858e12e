//! From what a function returns to an outcome, by its type.
//!
//! Generated code calls a method on `&Probe<T>`. Method lookup tries the implementation with the
//! fewest references first, so the most specific one whose bounds hold is chosen.

// Public only for generated code.
#![allow(missing_docs)]

use std::any::Any;
use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error;
use std::fmt::Display;
use std::marker::PhantomData;
use std::rc::Rc;
use std::sync::Arc;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema};
use serde::Serialize;

use super::non_finite::NonFinite;
use super::{Content, Outcome};

/// What a tool can return: anything `Serialize`, or a [`Content`].
#[diagnostic::on_unimplemented(
    message = "a tool cannot return `{Self}`",
    label = "cannot be sent to a model",
    note = "return text, `()`, `tool_core::Content`, a type with `#[derive(serde::Serialize)]`, or a `Result` of one",
    note = "in place of returning a future, write `async fn`"
)]
pub trait Output {
    #[doc(hidden)]
    fn into_outcome(self) -> Outcome;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> Output for T {
    fn into_outcome(self) -> Outcome {
        from_json(serde_json::to_string(&NonFinite(&self)))
    }
}

#[diagnostic::do_not_recommend]
impl Output for Content {
    fn into_outcome(self) -> Outcome {
        Outcome::success(self)
    }
}

fn from_json(json: serde_json::Result<String>) -> Outcome {
    json.map_or_else(
        |error| Outcome::error("The tool ran, but its result cannot be sent.").because(error),
        |json| Outcome { is_json: true, ..Outcome::success(json) },
    )
}

/// What is sent as it is, and not as JSON.
pub trait PlainText {
    fn into_text(self) -> String;
}

macro_rules! text {
    ($($type:ty),*) => {
        $(impl PlainText for $type {
            fn into_text(self) -> String {
                str::to_owned(&self)
            }
        })*

        /// The outcome of a run-time tool's value, whose type method lookup cannot see.
        pub(super) fn of_any<T: Output + 'static>(value: T) -> Outcome {
            let kinds = [text_of::<String>, text_of::<()>, $(text_of::<$type>),*];
            kinds.iter().find_map(|text| text(&value)).map_or_else(|| value.into_outcome(), Outcome::success)
        }
    };
}
text!(&str, &String, Box<str>, Cow<'_, str>, Arc<str>, Rc<str>, Arc<String>);

impl PlainText for String {
    fn into_text(self) -> String {
        self
    }
}

impl PlainText for () {
    fn into_text(self) -> String {
        "Done.".into()
    }
}

fn text_of<T: PlainText + Clone + 'static>(value: &dyn Any) -> Option<String> {
    value.downcast_ref::<T>().cloned().map(T::into_text)
}

/// What a tool can fail with.
#[diagnostic::on_unimplemented(
    message = "a tool's error must implement `Display`, and `{Self}` does not",
    label = "the model could not read this error",
    note = "implement `std::fmt::Display` for `{Self}`, or return `String` as the error"
)]
pub trait DisplayError {
    fn message(&self) -> String;
}

#[diagnostic::do_not_recommend]
impl<E: Display> DisplayError for E {
    fn message(&self) -> String {
        self.to_string()
    }
}

pub struct Probe<T>(PhantomData<fn() -> T>);

impl<T> Probe<T> {
    pub const NEW: Self = Self(PhantomData);
}

pub fn probe<T>(_: &T) -> Probe<T> {
    Probe(PhantomData)
}

macro_rules! choice {
    ($trait:ident, $method:ident, $tag:ident, $($header:tt)*) => {
        pub struct $tag;

        pub trait $trait {
            fn $method(&self) -> $tag {
                $tag
            }
        }

        $($header)* {}
    };
}

choice!(IsResult, __shape, AsResult, impl<T, E> IsResult for Probe<Result<T, E>>);
choice!(IsValue, __shape, AsValue, impl<T> IsValue for &Probe<T>);
choice!(IsText, __value, AsText, impl<T: PlainText> IsText for Probe<T>);
choice!(IsOutput, __value, AsOutput, impl<T> IsOutput for &Probe<T>);
choice!(IsShared, __error, AsShared, impl<'a, E: Display + Into<Box<dyn Error + Send + Sync + 'a>>> IsShared for &&Probe<E>);
// This one box converts into neither of the others.
choice!(IsSendBox, __error, AsSendBox, impl IsSendBox for &&Probe<Box<dyn Error + Send + '_>>);
choice!(IsLocal, __error, AsLocal, impl<'a, E: Display + Into<Box<dyn Error + 'a>>> IsLocal for &Probe<E>);
choice!(IsFailure, __error, AsFailure, impl<E> IsFailure for Probe<E>);

pub trait HasNoSchema {
    fn __schema(&self) -> Option<Schema> {
        None
    }
}

impl<T: PlainText> HasNoSchema for &&Probe<T> {}
impl<T> HasNoSchema for Probe<T> {}

pub trait HasSchema {
    fn __schema(&self) -> Option<Schema>;
}

impl<T: JsonSchema> HasSchema for &Probe<T> {
    fn __schema(&self) -> Option<Schema> {
        Some(SchemaSettings::default().for_serialize().into_generator().into_root_schema_for::<T>())
    }
}

impl AsResult {
    pub fn success<T, E>(self, _: Probe<Result<T, E>>) -> Probe<T> {
        Probe::NEW
    }

    pub fn split<T, E>(self, result: Result<T, E>) -> Result<T, E> {
        result
    }
}

impl AsValue {
    pub fn success<T>(self, probe: Probe<T>) -> Probe<T> {
        probe
    }

    pub fn split<T>(self, value: T) -> Result<T, Infallible> {
        Ok(value)
    }
}

impl AsText {
    #[inline(always)]
    pub fn send(self, text: impl PlainText) -> Outcome {
        Outcome::success(text.into_text())
    }
}

impl AsOutput {
    pub fn send(self, value: impl Output) -> Outcome {
        value.into_outcome()
    }
}

impl AsShared {
    pub fn send<'a>(self, error: impl Into<Box<dyn Error + Send + Sync + 'a>>) -> Outcome {
        Outcome::from_error(&*error.into())
    }
}

impl AsSendBox {
    pub fn send(self, error: Box<dyn Error + Send + '_>) -> Outcome {
        Outcome::from_error(&*error)
    }
}

impl AsLocal {
    pub fn send<'a>(self, error: impl Into<Box<dyn Error + 'a>>) -> Outcome {
        Outcome::from_error(&*error.into())
    }
}

impl AsFailure {
    pub fn send(self, error: impl DisplayError) -> Outcome {
        Outcome::error(error.message())
    }
}
