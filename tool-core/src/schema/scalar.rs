//! The constraints on numbers, strings and sizes, and whether a value meets them.

use super::decimal::digits;
use super::{Decimal, Pattern};

/// With this many digits on each side of its point, a number is neither too large nor too small for any float.
pub(super) const FEW_DIGITS: usize = 15;

/// A numeric keyword and its value.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub keyword: &'static str,
    pub value: Decimal,
    pub json: String,
    /// False for the range of a Rust number type, which is enforced but not shown to the model.
    pub shown: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Number {
    pub integer: bool,
    pub bounds: Vec<Bound>,
    pub rust_type: NumberType,
    /// Whether a bound is exclusive.
    pub has_exclusive_bound: bool,
    /// Every number without a sign that has at most this many digits before its point is within the bounds.
    pub free_digits: usize,
}

/// The Rust type that holds a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NumberType {
    /// With its least and greatest values.
    Integer(Decimal, Decimal),
    F32,
    F64,
}

impl NumberType {
    /// Whether serde takes a number that is spelled `json`.
    pub fn holds(&self, json: &str, value: &Decimal) -> bool {
        let Self::Integer(min, max) = self else { return true };
        !json.contains(['.', 'e', 'E']) && (min..=max).contains(&value)
    }

    /// Whether it would round this number.
    pub fn rounds(&self, value: Decimal) -> bool {
        self.nearest(value) != value
    }

    /// The float nearest to a value, in its shortest digits. An integer is held as it is.
    fn nearest(&self, value: Decimal) -> Decimal {
        let digits = match self {
            Self::F32 if value.is_tiny() || value.length() > f32::DIGITS.into() => {
                format!("{:e}", value.to_f64() as f32)
            }
            Self::F64 if value.is_tiny() || value.length() > f64::DIGITS.into() => format!("{:e}", value.to_f64()),
            _ => return value,
        };
        Decimal::parse(&digits).unwrap_or_default()
    }
}

impl Bound {
    /// What this bound allows for [`Number::free_digits`].
    pub fn free_digits(&self) -> usize {
        match (self.keyword, self.value > Decimal::default()) {
            ("minimum", false) => FEW_DIGITS,
            ("maximum", true) => self.value.order.try_into().unwrap_or(0),
            _ => 0,
        }
    }

    /// The words for what it asks, if `value` breaks it.
    #[inline(always)]
    pub fn broken_by(&self, value: &Decimal) -> Option<&'static str> {
        match (self.keyword, value.cmp(&self.value)) {
            ("minimum", order) => order.is_lt().then_some("at least"),
            ("maximum", order) => order.is_gt().then_some("at most"),
            ("exclusiveMinimum", order) => order.is_le().then_some("more than"),
            ("exclusiveMaximum", order) => order.is_ge().then_some("less than"),
            ("not", order) => order.is_eq().then_some("a number other than"),
            _ => (!value.is_multiple_of(self.value)).then_some("a multiple of"),
        }
    }
}

impl Number {
    /// The length of the number that `bytes` start with, if it is so short and plain that it needs no comparing.
    #[inline]
    pub fn plain_length(&self, bytes: &[u8]) -> Option<usize> {
        let (whole, rest) = digits(bytes).filter(|(whole, _)| whole.len() <= self.free_digits)?;
        let rest = match rest {
            [b'.', rest @ ..] if !self.integer => digits(rest).filter(|(part, _)| part.len() <= FEW_DIGITS)?.1,
            _ => rest,
        };
        let is_plain = !matches!(whole, [b'0', _, ..]) && !matches!(rest, [b'.' | b'e' | b'E', ..]);
        is_plain.then_some(bytes.len() - rest.len())
    }

    #[inline]
    pub fn accepts(&self, value: &Decimal) -> bool {
        let may_round = || self.has_exclusive_bound || value.is_tiny();
        let is_of_type =
            if self.integer { value.is_integer() } else { !may_round() || self.rounded_onto(value).is_none() };
        is_of_type && self.bounds.iter().all(|bound| bound.broken_by(value).is_none())
    }

    /// What a value must not be rounded to, and would be: zero, or an exclusive bound.
    #[cold]
    fn rounded_onto(&self, value: &Decimal) -> Option<&str> {
        let exclusive = self.bounds.iter().filter(|bound| bound.keyword.starts_with('e'));
        let mut ends =
            exclusive.map(|end| (end.value, &*end.json)).chain(value.is_tiny().then_some((Decimal::default(), "0")));
        ends.find(|(end, _)| end != value && self.rust_type.nearest(*end) == self.rust_type.nearest(*value))
            .map(|end| end.1)
    }

    /// What was expected, if `value` is not it.
    pub fn fault(&self, value: Decimal) -> Option<String> {
        if self.integer && !value.is_integer() {
            return Some("an integer".into());
        }
        let broken = self.bounds.iter().find_map(|bound| Some(format!("{} {}", bound.broken_by(&value)?, bound.json)));
        broken.or_else(|| Some(format!("a number that does not round to {}", self.rounded_onto(&value)?)))
    }
}

/// Limits on a count of characters, items or properties.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Size {
    pub min: usize,
    pub max: Option<usize>,
}

impl Size {
    /// What was expected, if `count` is not it.
    #[inline(always)]
    pub fn fault(self, count: usize, unit: &str) -> Option<String> {
        let (words, limit) = match self.max {
            Some(max) if max == self.min && count != max => ("exactly", max),
            Some(max) if count > max => ("at most", max),
            _ if count < self.min => ("at least", self.min),
            _ => return None,
        };
        Some(format!("{words} {}", crate::text::count(limit, unit)))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Text {
    pub size: Size,
    pub patterns: Vec<Pattern>,
    pub format: Option<String>,
}

impl Text {
    #[inline]
    pub fn is_free(&self) -> bool {
        self.size == Size::default() && self.patterns.is_empty()
    }

    /// What was expected, if `text` is not it.
    pub fn fault(&self, text: &str) -> Option<String> {
        self.size.fault(text.chars().count(), "character").or_else(|| {
            let pattern = self.patterns.iter().find(|pattern| !pattern.accepts(text))?;
            Some(format!("text matching {}", pattern.source))
        })
    }
}
