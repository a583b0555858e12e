//! Numbers that a `Value` may have changed, on a transport that does not carry the text as it was written.

use std::collections::HashSet;

use serde_json::{Number, Value};

use crate::arguments::numbers;

/// From here on, an `f64` does not hold every whole number.
const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// Whether the `checked` arguments rest on digits that were lost in `parsed`, which is a `Value` as text.
///
/// That is so for a float that may be a rounded whole number, and for one that the checker made a string.
pub(super) fn affects_arguments(parsed: &str, checked: &str) -> bool {
    // Another crate may have switched on serde_json's `arbitrary_precision`.
    let keeps_digits = "1.10".parse::<Number>().is_ok_and(|number| number.to_string() == "1.10");
    let floats: HashSet<_> = numbers(parsed).filter(|number| number.contains(['.', 'e'])).collect();
    let is_large = |float: &&str| float.parse::<f64>().is_ok_and(|float| float.abs() >= INEXACT);
    let is_quoted = |piece| floats.contains(piece);
    !keeps_digits && (floats.iter().any(is_large) || (parsed != checked && checked.split('"').any(is_quoted)))
}

/// A result as a `Value`, unless that would round a whole number in it.
pub(super) fn exact_value(json: &str) -> Option<Value> {
    let is_kept = |number: &str| number.parse::<Number>().is_ok_and(|parsed| parsed.to_string() == number);
    let is_exact = numbers(json).all(|number| number.contains(['.', 'e', 'E']) || is_kept(number));
    serde_json::from_str(json).ok().filter(|_| is_exact)
}
