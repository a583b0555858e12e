//! The default and limits that `#[arg(...)]` adds to a parameter's schema.

// Public only for generated code.
#![allow(missing_docs)]

use std::fmt::Display;
use std::mem::discriminant;

use serde::Serialize;
use serde_json::{Value, json};

use super::decode::{Arguments, Param};
use super::non_finite::NonFinite;
use super::returns::Probe;
use crate::arguments;
use crate::schema::{Kind, Node, Schema, Types};

#[derive(Default)]
pub struct Refinement {
    pub(super) schema: Value,
    pub(super) has_default: bool,
    /// Whether there is a default, other than `None`, that the schema cannot show.
    pub(super) hides_default: bool,
    /// The default as it was serialized, or the one of `choices` that it is.
    pub(super) default_json: Option<String>,
    /// The JSON of each variant without data, if the type is an enum.
    pub(super) choices: Vec<String>,
    /// Each limit's name in `#[arg]`, and the types that it suits.
    limits: Vec<(&'static str, Types)>,
    fault: Option<String>,
}

impl Refinement {
    pub(super) fn new(schema: &Value, description: String) -> Self {
        let schema = json!({ "allOf": [schema], "description": description });
        Self { schema, ..Self::default() }
    }

    pub(super) fn has_limits(&self) -> bool {
        !self.limits.is_empty()
    }

    pub fn min(&mut self, value: &dyn Display) {
        self.bound("min", "minimum", value);
    }

    pub fn max(&mut self, value: &dyn Display) {
        self.bound("max", "maximum", value);
    }

    pub fn min_len(&mut self, count: usize) {
        self.length("min_len", ["minLength", "minItems", "minProperties"], count);
    }

    pub fn max_len(&mut self, count: usize) {
        self.length("max_len", ["maxLength", "maxItems", "maxProperties"], count);
    }

    pub fn pattern(&mut self, pattern: &str) {
        self.schema["pattern"] = pattern.into();
        self.limits.push(("pattern", Types::STRING));
    }

    fn bound(&mut self, name: &'static str, keyword: &str, value: &dyn Display) {
        match value.to_string().parse() {
            Ok(number) => self.schema[keyword] = Value::Number(number),
            Err(_) => self.fault = Some(format!("`{name}` is {value}, which is not a finite number")),
        }
        self.limits.push((name, Types::NUMBER));
    }

    fn length(&mut self, name: &'static str, keywords: [&str; 3], count: usize) {
        for keyword in keywords {
            self.schema[keyword] = count.into();
        }
        self.limits.push((name, Types::STRING.or(Types::ARRAY).or(Types::OBJECT)));
    }

    /// Finds the mistakes that the compiler could not, as it sees neither schemas nor constants.
    pub(super) fn validate(&mut self, read: impl Fn(&Value) -> Result<Schema, String>) -> Result<(), String> {
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        let bare = read(&self.schema["allOf"][0])?;
        let types = match &bare.resolve(&bare.root).kind {
            Kind::Any => Types::NONE,
            Kind::Object(object) if object.others.is_none() && object.patterns.is_empty() => Types::NONE,
            _ => bare.types(&bare.root),
        };
        if let Some((name, _)) = self.limits.iter().find(|(_, suited)| !types.meets(*suited)) {
            return Err(format!("`{name}` does not suit its type"));
        }
        if self.limits.is_empty() {
            return Ok(());
        }
        let limited = read(&self.schema)?;
        if is_impossible(&limited, &limited.root) {
            return Err("its limits cross each other, or those of its type".into());
        }
        if let Some(default) = self.schema.get("default") {
            let fits = |schema: &Schema| arguments::is_valid(schema, &default.to_string(), 127);
            // A default that serializes to something its own type refuses cannot be compared with the limits.
            if fits(&bare) && !fits(&limited) {
                return Err("its default breaks its limits".into());
            }
        }
        Ok(())
    }
}

/// Whether a node's limits leave it no value but null.
fn is_impossible(schema: &Schema, node: &Node) -> bool {
    let size = match &schema.resolve(node).kind {
        Kind::Never => return true,
        Kind::Union(union) => return union.branches.iter().all(|branch| is_impossible(schema, branch)),
        Kind::Number(number) => {
            let ends = |end| number.bounds.iter().filter(move |bound| bound.keyword.to_lowercase().ends_with(end));
            return ends("minimum").any(|low| ends("maximum").any(|high| low.value > high.value));
        }
        Kind::Text(text) => text.size,
        Kind::Array(array) => array.size,
        Kind::Object(object) => object.size,
        _ => return false,
    };
    size.max.is_some_and(|max| size.min > max)
}

/// Shows a default as JSON. Chosen, as in `returns`, when its type is `Serialize`.
pub trait ShowsValue<T> {
    fn __default(&self, refinement: &mut Refinement, value: &T, source: &str);
}

/// Shows a default as it was written.
pub trait ShowsSource<T> {
    fn __default(&self, refinement: &mut Refinement, value: &T, source: &str);
}

impl<T: Serialize> ShowsValue<T> for Probe<T> {
    fn __default(&self, refinement: &mut Refinement, value: &T, source: &str) {
        // Through text, since `to_value` would widen `0.1_f32` to 0.10000000149.
        refinement.default_json = serde_json::to_string(&NonFinite(value)).ok();
        match serde_json::to_string(value).and_then(|json| serde_json::from_str(&json)) {
            Ok(value) => (refinement.schema["default"], refinement.has_default) = (value, true),
            _ => show_source(refinement, source),
        }
    }
}

impl<T: Param> ShowsSource<T> for &Probe<T> {
    fn __default(&self, refinement: &mut Refinement, value: &T, source: &str) {
        let decode = |json: &str| T::take(&mut Arguments::new(json, &[], &[], true, &mut None));
        let is_same = |json: &&String| decode(json).is_some_and(|other| discriminant(value) == discriminant(&other));
        // Every value of a struct has the same discriminant, so only a single match among several choices counts.
        if let [only] = refinement.choices.iter().filter(is_same).collect::<Vec<_>>()[..]
            && refinement.choices.len() > 1
        {
            refinement.default_json = Some(only.clone());
        }
        show_source(refinement, source);
    }
}

fn show_source(refinement: &mut Refinement, source: &str) {
    (refinement.has_default, refinement.hides_default) = (true, source != "None");
    if refinement.hides_default && !source.is_empty() {
        let description = refinement.schema["description"].as_str().unwrap_or_default();
        refinement.schema["description"] = format!("{description} (default: {source})").into();
    }
}

/// A type whose default may be written as a string literal.
#[diagnostic::on_unimplemented(
    message = "a string literal cannot be the default of `{Self}`",
    label = "expected a value of type `{Self}`",
    note = "write an expression of the parameter's type"
)]
pub trait FromLiteral {
    fn from_literal(text: &'static str) -> Self;
}

pub fn from_literal<T: FromLiteral>(text: &'static str) -> T {
    T::from_literal(text)
}

#[diagnostic::do_not_recommend]
impl<T: From<&'static str>> FromLiteral for T {
    fn from_literal(text: &'static str) -> Self {
        text.into()
    }
}
