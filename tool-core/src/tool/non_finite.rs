//! Serializing NaN and the infinities as strings, where serde_json would write `null`.

use std::fmt::Display;

use serde::ser::{self, Serialize, Serializer};

/// Wraps a value, a serializer or one of its compound states, and in turn wraps all that passes through it.
pub(super) struct NonFinite<T>(pub T);

fn name(float: f64) -> &'static str {
    match float {
        f64::INFINITY => "Infinity",
        f64::NEG_INFINITY => "-Infinity",
        _ => "NaN",
    }
}

impl<T: Serialize + ?Sized> Serialize for NonFinite<&T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(NonFinite(serializer))
    }
}

/// Methods that pass their arguments on. Those that start a compound value wrap its state.
macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*);)*) => {
        $(#[inline]
        fn $method(self, $($name: $type),*) -> Result<S::Ok, S::Error> {
            self.0.$method($($name),*)
        })*
    };
    ($($method:ident($($name:ident: $type:ty),*) -> $state:ident;)*) => {
        $(type $state = NonFinite<S::$state>;

        #[inline]
        fn $method(self, $($name: $type),*) -> Result<Self::$state, S::Error> {
            self.0.$method($($name),*).map(NonFinite)
        })*
    };
}

impl<S: Serializer> Serializer for NonFinite<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    #[inline]
    fn serialize_f32(self, float: f32) -> Result<S::Ok, S::Error> {
        if float.is_finite() { self.0.serialize_f32(float) } else { self.0.serialize_str(name(float.into())) }
    }

    #[inline]
    fn serialize_f64(self, float: f64) -> Result<S::Ok, S::Error> {
        if float.is_finite() { self.0.serialize_f64(float) } else { self.0.serialize_str(name(float)) }
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.serialize_some(&NonFinite(value))
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &'static str, value: &T) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_struct(name, &NonFinite(value))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        index: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.0.serialize_newtype_variant(name, index, variant, &NonFinite(value))
    }

    #[inline]
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.0.collect_str(value)
    }

    forward! {
        serialize_bool(value: bool);
        serialize_i8(value: i8);
        serialize_i16(value: i16);
        serialize_i32(value: i32);
        serialize_i64(value: i64);
        serialize_i128(value: i128);
        serialize_u8(value: u8);
        serialize_u16(value: u16);
        serialize_u32(value: u32);
        serialize_u64(value: u64);
        serialize_u128(value: u128);
        serialize_char(value: char);
        serialize_str(value: &str);
        serialize_bytes(value: &[u8]);
        serialize_none();
        serialize_unit();
        serialize_unit_struct(name: &'static str);
        serialize_unit_variant(name: &'static str, index: u32, variant: &'static str);
    }

    forward! {
        serialize_seq(len: Option<usize>) -> SerializeSeq;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: &'static str, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: &'static str, index: u32, variant: &'static str, len: usize) -> SerializeTupleVariant;
        serialize_map(len: Option<usize>) -> SerializeMap;
        serialize_struct(name: &'static str, len: usize) -> SerializeStruct;
        serialize_struct_variant(name: &'static str, index: u32, variant: &'static str, len: usize) -> SerializeStructVariant;
    }
}

/// The state of a compound value, whose methods each take one of its parts.
macro_rules! compound {
    ($trait:ident: $($method:ident($($key:ident)?)),*) => {
        impl<S: ser::$trait> ser::$trait for NonFinite<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(#[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> Result<(), S::Error> {
                self.0.$method($($key,)? &NonFinite(value))
            })*

            #[inline]
            fn end(self) -> Result<S::Ok, S::Error> {
                self.0.end()
            }
        }
    };
}

compound!(SerializeSeq: serialize_element());
compound!(SerializeTuple: serialize_element());
compound!(SerializeTupleStruct: serialize_field());
compound!(SerializeTupleVariant: serialize_field());
compound!(SerializeMap: serialize_key(), serialize_value());
compound!(SerializeStruct: serialize_field(key));
compound!(SerializeStructVariant: serialize_field(key));
