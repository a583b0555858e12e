//! From checked JSON to a Rust value that holds all of it, or to an error.
//!
//! For an untagged enum or a flattened field, serde tries types on a buffer and swallows their errors. It can then
//! drop a key, take another variant than the schema means, or work for hours, none of which the checker can see. So:
//!
//! 1. [`predict`] works out from the schema which errors serde should swallow, and how long it may take.
//! 2. [`observe`] decodes, and counts the errors that it does swallow.
//! 3. Where those differ, or could mislead, [`probe`] decodes changed copies to see what was kept.
//!
//! A type without such attributes makes no errors, and goes through the second step alone.
//!
//! The probes depend on the wording of four serde errors: `duplicate field`, `missing field`, `no variant of enum`,
//! and what a string or a path says that it expects. The tests of untagged enums, flattened fields and keys pin each.

mod copies;
mod defaults;
mod observe;
mod predict;
mod probe;
mod shadowing;
mod spelling;

use std::cell::RefCell;
use std::collections::HashSet;

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::arguments::{Faults, TOO_COSTLY, Tree};
use crate::schema::{self, Decimal, Kind, NumberType, Schema, Types};
use crate::text;
use copies::Copies;
use observe::{Errors, Observations, observe};
use predict::{Forecast, Prediction};
use probe::{KeysToProbe, Prober};

pub(crate) use defaults::Filled;
pub(crate) use observe::from_str;

/// Decodes text as the type in question.
type Decode<'a> = &'a dyn Fn(&str) -> serde_json::Result<()>;

enum DecodeError {
    Serde(serde_json::Error),
    /// Where a value starts in the input, and what is wrong with it.
    At(usize, String),
    /// serde, or probing it, would take too long.
    TooCostly,
}

/// What is needed to decode one type. The default is for a type that needs no check beyond the checker.
#[derive(Default)]
pub(crate) struct Decoder {
    /// With each of serde's variants as a branch of its own.
    schema: Option<Schema>,
    /// `None` unless a field has a default.
    source: Option<DefaultsSource>,
    has_untagged: bool,
    /// Whether it has a set, or an object that takes keys which it does not list.
    has_keys: bool,
    has_bare_object: bool,
    optional_fields: HashSet<String>,
}

/// What is needed to evaluate the defaults of a type's fields again.
struct DefaultsSource {
    /// Its schema when the decoder was made.
    document: Value,
    /// Makes its schema anew.
    describe: fn(SchemaSettings) -> Value,
    /// The fields whose default the schema does not show.
    hidden: HashSet<String>,
    decode: fn(&str) -> serde_json::Result<()>,
}

impl Decoder {
    /// The decoder for a type, or what its programmer has to change.
    pub fn of<T: DeserializeOwned + JsonSchema>() -> Result<Self, String> {
        Self::new(
            |settings| document(settings, SchemaGenerator::subschema_for::<T>),
            |json| from_str::<T>(json).map(drop),
        )
    }

    fn new(describe: fn(SchemaSettings) -> Value, decode: fn(&str) -> serde_json::Result<()>) -> Result<Self, String> {
        let (document, mut hidden) = (describe(SchemaSettings::default()), HashSet::new());
        let (schema, mut decoder) = (schema::read_variants(&document)?, Self::default());
        defaults::find_hidden(&document, &describe(SchemaSettings::default().for_serialize()), &mut hidden);
        let mut has_defaults = false;
        for node in schema.nodes() {
            match &node.kind {
                Kind::Union(union) if union.is_untagged => {
                    decoder.has_untagged = true;
                    shadowing::check(&schema, node, union)?;
                }
                Kind::Array(array) => decoder.has_keys |= array.unique,
                Kind::Object(object) => {
                    decoder.has_keys |= object.is_map();
                    decoder.has_bare_object |= object.is_bare();
                    for field in object.properties.iter().filter(|field| !field.required) {
                        decoder.optional_fields.insert(field.name.clone());
                        has_defaults |=
                            field.node.default.is_some() || (hidden.contains(&field.name) && !field.node.nullable);
                    }
                }
                _ => {}
            }
        }
        if let Some(gap) = schema.gaps.first().filter(|_| decoder.has_untagged) {
            return Err(format!("serde picks an untagged variant without regard to {gap}; give the enum a tag"));
        }
        Ok(Self {
            schema: Some(schema),
            source: has_defaults.then_some(DefaultsSource { document, describe, hidden, decode }),
            ..decoder
        })
    }

    pub fn has_defaults(&self) -> bool {
        self.source.is_some()
    }

    /// Whether the type is or holds a struct or an enum, which may be written in another way than it is read.
    pub fn has_named_types(&self) -> bool {
        self.schema.as_ref().is_some_and(|schema| !schema.definitions.is_empty())
    }

    /// Decodes `json`, which is part of the checked text `whole`, or adds a fault that says why not.
    #[inline(never)]
    pub fn decode<T: DeserializeOwned>(&self, json: &str, whole: &str, faults: &mut Faults) -> Option<T> {
        // The first value to be decoded is the real one. Any other is a probe's.
        let real = RefCell::new(None);
        let decode = |json: &str| from_str(json).map(|value: T| _ = real.borrow_mut().get_or_insert(value));
        let is_faithful =
            self.decode_lossless(json, &decode).map_err(|refusal| refusal.report(json, whole, faults)).is_ok();
        real.into_inner().filter(|_| is_faithful)
    }

    /// Decodes `json`, and checks that all of it was kept.
    fn decode_lossless(&self, json: &str, decode: Decode) -> Result<(), DecodeError> {
        let parse = || Tree::parse(json).ok_or_else(|| DecodeError::At(0, "not valid JSON".into()));
        let predict = |schema| parse().and_then(|tree| Ok((Prediction::new(schema, &tree)?, tree)));
        // Only an untagged enum can keep serde busy for long, so any other type is predicted only if need be.
        let early = self.schema.as_ref().filter(|_| self.has_untagged).map(predict).transpose()?;
        let (result, log) = observe(false, || decode(json));
        result.map_err(DecodeError::Serde)?;
        if log.has_huge_float {
            exact_integers(json, &parse()?)?;
        }

        let plain = Forecast::default();
        let forecast = early.as_ref().map_or(&plain, |(prediction, _)| &prediction.forecast);
        let keys_to_probe = self.keys_to_probe(forecast, &log);
        let has_keys = self.has_bare_object || (self.has_keys && log.has_unseen_keys);
        let is_proven = matches!(keys_to_probe, KeysToProbe::None) && !has_keys && !forecast.earlier_may_match;
        let Some(schema) = self.schema.as_ref().filter(|_| !is_proven) else { return Ok(()) };
        let (prediction, tree) = early.map_or_else(|| predict(schema), Ok)?;
        Prober::new(Copies::new(&prediction, &tree, decode), keys_to_probe).visit(None, &schema.root, &tree, false)
    }

    fn keys_to_probe(&self, forecast: &Forecast, log: &Observations) -> KeysToProbe {
        let (Errors { missing: predicted, others }, seen) = (&forecast.errors, &log.errors);
        let is_short = predicted.iter().any(|(field, count)| seen.missing.get(field).is_none_or(|seen| seen < count));
        let extra = seen.missing.iter().filter(|(field, count)| predicted.get(*field) != Some(count));
        let extra: Vec<_> = extra.map(|(field, _)| *field).collect();
        if forecast.is_unsure || is_short || seen.others != *others {
            KeysToProbe::All
        } else if extra.is_empty() {
            KeysToProbe::None
        } else if extra.iter().all(|field| self.optional_fields.contains(*field)) {
            KeysToProbe::NextToMissing(extra)
        } else {
            KeysToProbe::All
        }
    }
}

/// A type's schema, with the definitions that it refers to.
pub(crate) fn document(settings: SchemaSettings, describe: fn(&mut SchemaGenerator) -> schemars::Schema) -> Value {
    let mut generator = settings.into_generator();
    let root = describe(&mut generator);
    json!({ "allOf": [root], "$defs": generator.take_definitions(false) })
}

/// Refuses an integer beyond 64 bits that would be rounded, since `Value` and serde's buffer hold it as a float.
fn exact_integers(json: &str, value: &Tree) -> Result<(), DecodeError> {
    let is_integer = value.types() == Types::NUMBER && !value.text.contains(['.', 'e', 'E']);
    let is_huge = is_integer && value.text.parse::<u64>().is_err() && value.text.parse::<i64>().is_err();
    if is_huge && Decimal::parse(value.text).is_some_and(|number| NumberType::F64.rounds(number)) {
        return Err(DecodeError::At(
            text::offset(json, value.text),
            "this integer is too large for the tool to take exactly".into(),
        ));
    }
    value.children.iter().try_for_each(|child| exact_integers(json, child))
}

impl DecodeError {
    #[cold]
    fn report(self, json: &str, whole: &str, faults: &mut Faults) {
        match self {
            Self::Serde(error) => faults.add_undecoded(whole, json, &error),
            Self::At(offset, words) => faults.add_at(whole, &json[offset..], &words),
            Self::TooCostly => faults.add_at(whole, json, TOO_COSTLY),
        }
    }
}
