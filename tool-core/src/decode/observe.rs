//! Decoding through an error type of our own, which shows the errors that serde swallows.
//!
//! serde buffers the input of an untagged enum or a flattened field, and tries types on the buffer. It keeps the
//! deserializer's error type, though. So each error made during a decoding that succeeds marks an attempt that failed.

use std::any::type_name;
use std::cell::RefCell;
use std::fmt::{self, Display};

use rustc_hash::FxHashMap;
use serde::de::{
    self, DeserializeOwned, DeserializeSeed, Deserializer, EnumAccess, Expected, MapAccess, SeqAccess, Unexpected,
    VariantAccess, Visitor,
};

/// A JSON value that no type takes. It reaches serde as bytes that are not text, which even `Value` refuses.
pub(super) const POISON: &str = r#""\u0000poison""#;
const POISON_TEXT: &str = "\0poison";

/// From here on, a whole number may have been rounded to a float for lack of a 64-bit integer to hold it.
const HUGE: f64 = 9e18;

/// How many errors of each kind there were.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Errors<'s> {
    /// For each field that was missing, how often.
    pub missing: FxHashMap<&'s str, usize>,
    pub others: usize,
}

/// What was seen of one decoding.
#[derive(Default)]
pub(super) struct Observations {
    pub errors: Errors<'static>,
    /// The text of each error, if it was asked for.
    pub messages: Option<Vec<String>>,
    /// Whether keys or set items may have been read as something other than the text that they are.
    pub has_unseen_keys: bool,
    pub has_huge_float: bool,
}

thread_local! {
    // serde makes errors through functions that take no state.
    static LOG: RefCell<Observations> = RefCell::default();
}

/// Runs `work`, and returns what was seen of the decoding in it.
pub(super) fn observe<T>(with_messages: bool, work: impl FnOnce() -> T) -> (T, Observations) {
    let outer = LOG.replace(Observations { messages: with_messages.then(Vec::new), ..Observations::default() });
    (work(), LOG.replace(outer))
}

/// Like `serde_json::from_str`, in a way that [`observe`] can see.
#[inline(always)]
pub(crate) fn from_str<T: DeserializeOwned>(json: &str) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_str(json);
    let value = T::deserialize(Observed(&mut reader)).map_err(|error| error.0)?;
    reader.end().map(|()| value)
}

/// Wraps a deserializer, all that it hands to a visitor, and its error.
#[derive(Debug)]
struct Observed<T>(T);

fn logged<E: de::Error>(error: E, missing: Option<&'static str>) -> Observed<E> {
    log_error(&error, missing);
    Observed(error)
}

fn log_error(error: &dyn Display, missing: Option<&'static str>) {
    LOG.with_borrow_mut(|log| {
        *missing.map_or(&mut log.errors.others, |field| log.errors.missing.entry(field).or_default()) += 1;
        if let Some(messages) = &mut log.messages {
            messages.push(error.to_string());
        }
    });
}

fn log_unseen_keys() {
    LOG.with_borrow_mut(|log| log.has_unseen_keys = true);
}

/// Whether a type's name is that of a standard map or set, whose keys are equal only when they are spelled alike.
#[inline(always)]
fn has_literal_keys(name: &str) -> bool {
    let keys = (name.strip_prefix("std::collections::hash::map::HashMap<"))
        .or_else(|| name.strip_prefix("std::collections::hash::set::HashSet<"))
        .or_else(|| name.strip_prefix("alloc::collections::btree::map::BTreeMap<"))
        .or_else(|| name.strip_prefix("alloc::collections::btree::set::BTreeSet<"))
        .or_else(|| name.strip_prefix("serde_json::map::Map<"));
    let is_unsigned = |keys: &str| matches!(keys.as_bytes(), [b'u', b'1'..=b'8', ..]);
    keys.is_some_and(|keys| keys.starts_with(type_name::<String>()) || is_unsigned(keys))
}

impl<E: de::Error> de::Error for Observed<E> {
    fn custom<T: Display>(message: T) -> Self {
        logged(E::custom(message), None)
    }

    fn invalid_type(unexpected: Unexpected<'_>, expected: &dyn Expected) -> Self {
        logged(E::invalid_type(unexpected, expected), None)
    }

    fn missing_field(field: &'static str) -> Self {
        logged(E::missing_field(field), Some(field))
    }
}

impl<E: Display> Display for Observed<E> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

impl<E: de::Error> std::error::Error for Observed<E> {}

/// Passes methods on to the inner value, with the visitor wrapped or as it is.
macro_rules! forward {
    ($wrap:path: $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Self::Error> {
            self.0.$method($($argument,)* $wrap(visitor)).map_err(Observed)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Observed<D> {
    type Error = Observed<D::Error>;

    forward! {
        std::convert::identity:
        deserialize_bool() deserialize_char() deserialize_f32() deserialize_f64() deserialize_unit()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_bytes() deserialize_byte_buf() deserialize_ignored_any() deserialize_unit_struct(name: &'static str)
    }

    forward! {
        Observed:
        deserialize_str() deserialize_string() deserialize_identifier() deserialize_option()
        deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(length: usize)
        deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }

    /// serde fills its buffers through this.
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if type_name::<V::Value>() != type_name::<serde_json::Value>() {
            log_unseen_keys();
        }
        self.0.deserialize_any(Observed(visitor)).map_err(Observed)
    }

    /// A struct with a flattened field is read as a map, too.
    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        if !has_literal_keys(type_name::<V::Value>()) {
            log_unseen_keys();
        }
        self.0.deserialize_map(Observed(visitor)).map_err(Observed)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        let name = type_name::<V::Value>();
        if !name.starts_with("alloc::vec::") && !has_literal_keys(name) {
            log_unseen_keys();
        }
        self.0.deserialize_seq(Observed(visitor)).map_err(Observed)
    }
}

/// Passes methods on to the inner visitor: those that take a value, and those that take a way to read more.
macro_rules! visit {
    ($($method:ident($($value:ident: $type:ty)?))*; $($container:ident($access:ident))*) => {
        $(#[inline]
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<V::Value, E> {
            self.0.$method($($value)?)
        })*
        $(#[inline]
        fn $container<A: $access<'de>>(self, access: A) -> Result<V::Value, A::Error> {
            self.0.$container(Observed(access)).map_err(|error| error.0)
        })*
    };
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Observed<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.expecting(formatter)
    }

    visit! {
        visit_bool(value: bool) visit_i64(value: i64) visit_u64(value: u64) visit_i128(value: i128)
        visit_u128(value: u128) visit_borrowed_str(value: &'de str) visit_string(value: String)
        visit_none() visit_unit();
        visit_some(Deserializer) visit_newtype_struct(Deserializer) visit_seq(SeqAccess) visit_map(MapAccess)
        visit_enum(EnumAccess)
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<V::Value, E> {
        if value.abs() >= HUGE {
            LOG.with_borrow_mut(|log| log.has_huge_float = true);
        }
        self.0.visit_f64(value)
    }

    #[inline]
    fn visit_str<E: de::Error>(self, value: &str) -> Result<V::Value, E> {
        if value == POISON_TEXT { self.0.visit_bytes(&[0xFF]) } else { self.0.visit_str(value) }
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Observed<S> {
    type Value = S::Value;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Observed(deserializer)).map_err(|error| error.0)
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Observed<A> {
    type Error = Observed<A::Error>;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_element_seed(Observed(seed)).map_err(Observed)
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Observed<A> {
    type Error = Observed<A::Error>;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, Self::Error> {
        self.0.next_key_seed(Observed(seed)).map_err(Observed)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Self::Error> {
        self.0.next_value_seed(Observed(seed)).map_err(Observed)
    }
}

impl<'de, A: EnumAccess<'de>> EnumAccess<'de> for Observed<A> {
    type Error = Observed<A::Error>;
    type Variant = Observed<A::Variant>;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), Self::Error> {
        self.0.variant_seed(seed).map(|(name, variant)| (name, Observed(variant))).map_err(Observed)
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Observed<A> {
    type Error = Observed<A::Error>;

    forward! { Observed: tuple_variant(length: usize) struct_variant(fields: &'static [&'static str]) }

    #[inline]
    fn unit_variant(self) -> Result<(), Self::Error> {
        self.0.unit_variant().map_err(Observed)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Self::Error> {
        self.0.newtype_variant_seed(Observed(seed)).map_err(Observed)
    }
}
