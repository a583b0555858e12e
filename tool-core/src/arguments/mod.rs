//! Checking JSON text against the schema model, converting strict forms back and coercing harmless mistakes.

mod containers;
mod cursor;
mod edit;
mod faults;
mod flat;
mod scalars;
mod tree;
mod unions;
#[cfg(feature = "jsonschema")]
mod validator;
mod walk;

use std::borrow::Cow;
use std::ops::Range;

use crate::json;
use crate::schema::{Node, Schema, SecondCheck, WRAPPER};
use cursor::Halt;
use walk::{MAX_UNIONS, Walk};

#[cfg(feature = "mcp")]
pub(crate) use cursor::numbers;
pub(crate) use faults::Faults;
pub(crate) use flat::locate;
pub(crate) use tree::Tree;

pub(crate) const TOO_COSTLY: &str = "too much work to check against this schema; send less at once";

/// Arguments that are valid under their schema.
pub(crate) struct Checked<'a> {
    /// What was sent if that was valid, and otherwise the coerced text.
    pub text: Cow<'a, str>,
    /// Where in `text` each of the root's properties has its value. Empty for one left out.
    pub values: Vec<Range<usize>>,
}

/// Checks a call's arguments, which may be nested `max_depth` deep.
pub(crate) fn check<'a>(schema: &Schema, text: &'a str, max_depth: usize) -> Result<Checked<'a>, Faults> {
    let text = match text.trim_matches([' ', '\n', '\t', '\r']) {
        "" | "null" => "{}",
        text => text,
    };
    if schema.is_wrapped() {
        let inner = json::unquote(text).unwrap_or(text.into());
        // The wrapper is what the model was shown, so it wins over an open object that would take it as a key.
        if let [(WRAPPER, value)] = json::object(&inner).members().collect::<Vec<_>>()[..] {
            match check_value(schema, value, WRAPPER, max_depth) {
                Ok(Checked { text, values }) => return Ok(Checked { text: text.into_owned().into(), values }),
                Err(faults) if !is_valid(schema, text, max_depth) => return Err(faults),
                Err(_) => {}
            }
        }
    }
    check_value(schema, text, "", max_depth)
}

/// Whether `text` is valid exactly as it is.
pub(crate) fn is_valid(schema: &Schema, text: &str, max_depth: usize) -> bool {
    let mut walk = Walk::new(schema, text, "", max_depth);
    walk.document(&schema.root).is_ok() && walk.is_clean() && second_check(schema, text, "", max_depth).is_ok()
}

/// Checks the constraints that the walk does not enforce, on text that has passed the walk.
#[inline]
fn second_check(schema: &Schema, text: &str, path: &str, max_depth: usize) -> Result<(), Faults> {
    match &schema.second_check {
        None => Ok(()),
        Some(SecondCheck::Literal(schema)) => match check_value(schema, text, path, max_depth)?.text {
            Cow::Borrowed(_) => Ok(()),
            Cow::Owned(_) => Err(Faults::one(faults::mismatch(faults::ONE_ALTERNATIVE, text))),
        },
        #[cfg(feature = "jsonschema")]
        Some(SecondCheck::Validator(validator)) => validator::check(validator, text, path),
    }
}

/// Whether `text` is valid exactly as it is, as the value of one node.
pub(crate) fn fits(schema: &Schema, node: &Node, text: &str) -> bool {
    let mut walk = Walk::new(schema, text, "", 127);
    walk.document(node).is_ok() && walk.is_clean()
}

fn check_value<'a>(schema: &Schema, text: &'a str, path: &str, max_depth: usize) -> Result<Checked<'a>, Faults> {
    let mut text = Cow::Borrowed(text);
    // Rewritten text is walked again, so that only text found valid as it is reaches a tool.
    for _ in 0..3 {
        let mut walk = Walk::new(schema, &text, path, max_depth);
        let end = walk.document(&schema.root);
        if end.is_ok() && walk.is_clean() {
            let values = walk.values;
            second_check(schema, &text, path, max_depth)?;
            return Ok(Checked { text, values });
        }
        let limit = match end {
            Err(Halt::TooDeep) => Some(format!("nested deeper than the limit of {max_depth} levels")),
            Err(Halt::TooManyUnions) => Some(format!("nested deeper than the limit of {MAX_UNIONS} unions")),
            Err(Halt::TooCostly) => Some(TOO_COSTLY.into()),
            _ => None,
        };
        if let Some(limit) = limit {
            return Err(Faults::one(limit));
        }
        json::validate(&text).map_err(|error| Faults::syntax(&error))?;
        if !walk.faults.is_empty() {
            return Err(walk.faults);
        }
        end.map_err(|_| Faults::one("a key is not valid Unicode".into()))?;
        text = walk.rewritten(0..text.len(), 0).into();
    }
    Err(Faults::one("the value can be read in more than one way".into()))
}
