//! From checked arguments to a function's parameters.

use std::any::type_name;
use std::borrow::Borrow;
use std::ops::Range;

use schemars::{JsonSchema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};
use serde_json::Value;

use super::Context;
use crate::arguments::Faults;
use crate::decode::{self, Decoder};

/// Hands out a call's arguments, in the order of the parameters.
pub struct Arguments<'a> {
    text: &'a str,
    values: &'a [Range<usize>],
    /// One for each parameter, or none where all are scalars.
    decoders: &'a [Decoder],
    /// Whether one parameter takes the whole object.
    whole: bool,
    context: &'a mut Option<Context>,
    pub(super) faults: Faults,
}

impl<'a> Arguments<'a> {
    pub(super) fn new(
        text: &'a str,
        values: &'a [Range<usize>],
        decoders: &'a [Decoder],
        whole: bool,
        context: &'a mut Option<Context>,
    ) -> Self {
        Self { text, values, decoders, whole, context, faults: Faults::default() }
    }

    /// Moves past the next argument if it was left out.
    pub fn skip_absent(&mut self) -> bool {
        self.values.first().is_some_and(Range::is_empty) && self.next().0.is_empty()
    }

    /// The next argument's text, and its decoder.
    #[inline]
    fn next(&mut self) -> (&'a str, Option<&'a Decoder>) {
        let json = match self.values.split_off_first() {
            Some(range) if !self.whole => self.text.get(range.clone()).unwrap_or_default(),
            _ => self.text,
        };
        (json, self.decoders.split_off_first())
    }

    #[inline(always)]
    pub(crate) fn decode<T: DeserializeOwned>(&mut self) -> Option<T> {
        let (json, value) = match self.next() {
            (json @ "", _) => (json, T::deserialize(Absent)),
            (json, None) => (json, decode::from_str(json)),
            (json, Some(decoder)) => return decoder.decode(json, self.text, &mut self.faults),
        };
        value.map_err(|error| self.faults.add_undecoded(self.text, json, &error)).ok()
    }
}

/// A parameter's schema, and whether it may be left out.
pub struct Described {
    pub(super) schema: Value,
    pub(super) optional: bool,
    /// Whether decoding it refuses all that its schema does.
    pub(super) is_scalar: bool,
    pub(super) decoder: fn() -> Result<Decoder, String>,
}

/// A type that a tool can take.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a tool's parameter",
    label = "needs `Deserialize` and `JsonSchema`",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to the type",
    note = "for a value that the model should not supply, use `&self` or `&tool_core::Context`"
)]
pub trait Param: Sized {
    /// `None` for a parameter that the model does not see.
    fn describe(generator: &mut SchemaGenerator) -> Option<Described>;

    /// `None` once the fault has been recorded.
    fn take(arguments: &mut Arguments<'_>) -> Option<Self>;
}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Param for T {
    fn describe(generator: &mut SchemaGenerator) -> Option<Described> {
        Some(Described {
            schema: generator.subschema_for::<T>().to_value(),
            optional: T::deserialize(Absent).is_ok(),
            is_scalar: is_scalar(type_name::<T>()),
            decoder: Decoder::of::<T>,
        })
    }

    fn take(arguments: &mut Arguments<'_>) -> Option<Self> {
        arguments.decode()
    }
}

#[diagnostic::do_not_recommend]
impl Param for Context {
    fn describe(_: &mut SchemaGenerator) -> Option<Described> {
        None
    }

    fn take(arguments: &mut Arguments<'_>) -> Option<Self> {
        Some(arguments.context.get_or_insert_default().clone())
    }
}

/// Floats are not among these, since serde may round a number that is too large for them.
fn is_scalar(name: &str) -> bool {
    macro_rules! names {
        ($($type:ty),*) => { [$(type_name::<$type>(), type_name::<Option<$type>>()),*] };
    }
    names![bool, String, i8, i16, i32, i64, isize, u8, u16, u32, u64, usize].contains(&name)
}

/// Borrows a decoded list for a parameter such as `&[&str]`.
pub fn lend_all<T: Borrow<B>, B: ?Sized>(items: &[T]) -> Vec<&B> {
    items.iter().map(T::borrow).collect()
}

/// Borrows a decoded option for a parameter such as `Option<&str>`.
pub fn lend_some<T: Borrow<B>, B: ?Sized>(item: &Option<T>) -> Option<&B> {
    item.as_ref().map(T::borrow)
}

/// An argument that was left out, which only an `Option` can be decoded from.
struct Absent;

impl<'de> Deserializer<'de> for Absent {
    type Error = serde_json::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("an argument is missing"))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
