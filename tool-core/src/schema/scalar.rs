//! The constraints on numbers, strings and sizes, and whether a value meets them.

use super::{Decimal, Pattern};

/// A numeric keyword and its value.
#[derive(Clone, Debug)]
pub(crate) struct Bound {
    pub keyword: &'static str,
    pub value: Decimal,
    pub json: String,
    /// False for the range of a machine type, which is enforced and not worth its tokens.
    pub shown: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Number {
    pub integer: bool,
    pub bounds: Vec<Bound>,
}

impl Bound {
    /// The words for what it asks, if `value` breaks it.
    #[inline(always)]
    fn broken_by(&self, value: &Decimal) -> Option<&'static str> {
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
    #[inline]
    pub fn admits(&self, value: &Decimal) -> bool {
        (!self.integer || value.is_integer()) && self.bounds.iter().all(|bound| bound.broken_by(value).is_none())
    }

    /// What was expected, if `value` is not it.
    pub fn fault(&self, value: Decimal) -> Option<String> {
        if self.integer && !value.is_integer() {
            return Some("an integer".into());
        }
        let (words, bound) = self.bounds.iter().find_map(|bound| Some((bound.broken_by(&value)?, bound)))?;
        Some(format!("{words} {}", bound.json))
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
    #[inline]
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
            let pattern = self.patterns.iter().find(|pattern| !pattern.admits(text))?;
            Some(format!("text matching {}", pattern.source))
        })
    }
}
