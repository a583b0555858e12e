//! The constraints on numbers, strings and sizes, and whether a value meets them.

use regex_lite::Regex;

use super::Decimal;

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

impl Number {
    /// What was expected, if `value` is not it.
    #[inline]
    pub fn fault(&self, value: Decimal) -> Option<String> {
        if self.integer && !value.is_integer() {
            return Some("an integer".into());
        }
        self.bounds.iter().find_map(|bound| {
            let (holds, words) = match bound.keyword {
                "minimum" => (value >= bound.value, "at least"),
                "maximum" => (value <= bound.value, "at most"),
                "exclusiveMinimum" => (value > bound.value, "more than"),
                "exclusiveMaximum" => (value < bound.value, "less than"),
                _ => (value.is_multiple_of(bound.value), "a multiple of"),
            };
            (!holds).then(|| format!("{words} {}", bound.json))
        })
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
        Some(format!("{words} {limit} {unit}{}", if limit == 1 { "" } else { "s" }))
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

#[derive(Clone, Debug)]
pub(crate) struct Pattern {
    pub source: String,
    /// `None` for syntax that we cannot run, such as lookaround.
    pub regex: Option<Regex>,
}

impl Pattern {
    pub fn admits(&self, text: &str) -> bool {
        self.regex.as_ref().is_none_or(|regex| regex.is_match(text))
    }
}
