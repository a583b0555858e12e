//! The second check by the `jsonschema` crate, with its errors in our words.

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use serde_json::Value;

use super::cursor::{member_path, numbers, path_to};
use super::faults::{self, Faults};
use crate::schema::{Compiled, Decimal, children};
use crate::{json, text};

/// The most visits to values that listing the faults may take. The crate explains every branch of every union.
const MAX_VISITS: usize = 50_000;

/// Checks text that is known to be JSON. `root` is the path to it.
pub(super) fn check(schema: &Compiled, json: &str, root: &str) -> Result<(), Faults> {
    let mut faults = Faults::default();
    if let Some(number) = numbers(json).find(|number| is_inexact(number)) {
        let words = faults::mismatch("a number that a 64-bit integer or float holds exactly", number);
        faults.add(&path_to(json, text::offset(json, number), root), &words);
        return Err(faults);
    }
    let value: Value = serde_json::from_str(json).map_err(|error| Faults::syntax(&error))?;
    if schema.validator.is_valid(&value) {
        return Ok(());
    }
    if visits(&value, schema.fan_out) > MAX_VISITS {
        faults.add(root, &faults::mismatch(&format!("a value that meets {}", schema.constraints), json));
        return Err(faults);
    }
    for error in schema.validator.iter_errors(&value) {
        add(&mut faults, &path(&value, error.instance_path().as_str(), root), &error);
        if faults.is_full() {
            break;
        }
    }
    Err(faults)
}

/// How often a value and all that it holds may be visited.
fn visits(value: &Value, fan_out: usize) -> usize {
    children(value).map(|inner| visits(inner, fan_out)).fold(1, usize::saturating_add).saturating_mul(fan_out)
}

/// Whether the crate would round a number before validating it.
fn is_inexact(number: &str) -> bool {
    let survives = |float: f64| Decimal::parse(&format!("{float:e}")) == Decimal::parse(number);
    number.parse::<i64>().is_err() && number.parse::<u64>().is_err() && !number.parse().is_ok_and(survives)
}

/// A JSON pointer into `value` as a path, such as `rows[0].qty`.
fn path(mut value: &Value, pointer: &str, root: &str) -> String {
    let mut path = root.to_owned();
    for segment in pointer.split('/').skip(1) {
        let key = segment.replace("~1", "/").replace("~0", "~");
        (path, value) = match key.parse::<usize>() {
            Ok(index) if value.is_array() => (format!("{path}[{index}]"), &value[index]),
            _ => (member_path(&path, &json::quote(&key)), &value[&key]),
        };
    }
    path
}

fn add(faults: &mut Faults, path: &str, error: &ValidationError) {
    let member = |key: &str| member_path(path, &json::quote(key));
    match error.kind() {
        Kind::Required { property } => faults.add(&member(property.as_str().unwrap_or_default()), "missing"),
        Kind::AdditionalProperties { unexpected } | Kind::UnevaluatedProperties { unexpected } => {
            for key in unexpected {
                faults.add(&member(key), "this key is not allowed here");
            }
        }
        Kind::PropertyNames { error } => add(faults, &member(error.instance().as_str().unwrap_or_default()), error),
        kind => faults.add(path, &faults::mismatch(&expected(kind), &json::sorted(error.instance()))),
    }
}

/// What a keyword takes, to follow the word "expected".
fn expected(kind: &Kind) -> String {
    let shown = |value: &Value| text::excerpt(&json::sorted(value), 200).into_owned();
    let count = |words, limit: &u64, unit| format!("{words} {}", text::count(*limit as usize, unit));
    match kind {
        Kind::Not { schema } => format!("a value that does not fit {}", shown(schema)),
        Kind::AnyOf { .. } | Kind::OneOfNotValid { .. } => "a value that fits one of the alternatives".into(),
        Kind::OneOfMultipleValid { .. } => faults::ONE_ALTERNATIVE.into(),
        Kind::Constant { expected_value } => shown(expected_value),
        Kind::Enum { options } => format!("one of {}", shown(options)),
        Kind::Pattern { pattern } => format!("text matching {pattern}"),
        Kind::BacktrackLimitExceeded { .. } => "text that takes less work to match against its pattern".into(),
        Kind::Minimum { limit } => format!("at least {limit}"),
        Kind::Maximum { limit } => format!("at most {limit}"),
        Kind::ExclusiveMinimum { limit } => format!("more than {limit}"),
        Kind::ExclusiveMaximum { limit } => format!("less than {limit}"),
        Kind::MultipleOf { multiple_of } => format!("a multiple of {multiple_of}"),
        Kind::MinLength { limit } => count("at least", limit, "character"),
        Kind::MaxLength { limit } => count("at most", limit, "character"),
        Kind::MinItems { limit } => count("at least", limit, "item"),
        Kind::MaxItems { limit } => count("at most", limit, "item"),
        Kind::MinProperties { limit } => count("at least", limit, "key"),
        Kind::MaxProperties { limit } => count("at most", limit, "key"),
        Kind::Contains => "an item that fits `contains`".into(),
        Kind::MinContains { limit } => count("at least", limit, "item") + " to fit `contains`",
        Kind::MaxContains { limit } => count("at most", limit, "item") + " to fit `contains`",
        Kind::AdditionalItems { .. } | Kind::UnevaluatedItems { .. } => "only the items that the schema allows".into(),
        Kind::UniqueItems => "items that all differ".into(),
        Kind::FalseSchema => "no value".into(),
        Kind::Type { kind: TypeKind::Single(name) } => format!("a value of type {name}"),
        Kind::Type { kind: TypeKind::Multiple(names) } => {
            format!("a value of type {}", names.iter().map(|name| name.as_str()).collect::<Vec<_>>().join(" or "))
        }
        _ => format!("a value that fits `{}`", kind.keyword()),
    }
}
