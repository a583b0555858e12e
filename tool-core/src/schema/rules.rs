//! What a provider lets a schema say, and what a written schema costs.

use super::pattern::{Engine, Pattern};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Rules {
    /// Whether every value needs a type and every object a fixed list of properties.
    pub strict: bool,
    /// Whether a property that may be left out is written as required and nullable.
    pub all_required: bool,
    /// Whether property names are limited to 64 ASCII letters, digits and `_.-`.
    pub plain_names: bool,
    pub recursion: Recursion,
    /// The constraints that stay keywords, or `None` for all. The rest go into the description.
    pub keywords: Option<&'static [&'static str]>,
    /// Likewise for the values of a string's `format`.
    pub formats: Option<&'static [&'static str]>,
    /// The largest `minItems` that stays a keyword.
    pub max_min_items: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Recursion {
    Allowed,
    /// Allowed through properties that are not required.
    Optional,
    Refused,
}

/// The counts that providers put limits on.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost {
    pub optionals: usize,
    pub unions: usize,
    pub properties: usize,
    pub depth: usize,
    pub enum_values: usize,
    /// The characters of all names and enum values.
    pub characters: usize,
    /// The characters of the longest enum that has more than 250 values.
    pub large_enum: usize,
    /// Whether a name or an enum value has a character that JSON escapes.
    pub has_escapes: bool,
}

impl Rules {
    /// Any JSON Schema.
    pub const FREE: Self = Self {
        strict: false,
        all_required: false,
        plain_names: false,
        recursion: Recursion::Allowed,
        keywords: None,
        formats: None,
        max_min_items: usize::MAX,
    };

    pub(super) fn keeps(&self, keyword: &str) -> bool {
        self.keywords.is_none_or(|kept| kept.contains(&keyword))
    }

    /// Whether a pattern stays within what every provider's engine reads the same way.
    pub(super) fn keeps_pattern(&self, pattern: &Pattern) -> bool {
        let source = &pattern.source;
        let rust_only = source.split("(?").skip(1).any(|group| !group.starts_with(':'))
            || ["\\A", "\\z", "\\x{", "\\u{", "\\U", "\\<", "\\>", "[:"].iter().any(|syntax| source.contains(syntax));
        let mut counts =
            source.split('{').skip(1).filter_map(|rest| rest.split_once('}')).flat_map(|(counts, _)| counts.split(','));
        let costly = source.contains("\\b")
            || source.contains("\\B")
            || counts.any(|count| count.trim().parse::<u64>().is_ok_and(|count| count > 100));
        matches!(pattern.engine, Engine::Lite(_)) && !rust_only && !(self.strict && costly)
    }
}
