//! The values of an enum, and finding one among them.

use std::collections::HashMap;
use std::ops::Deref;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Decimal, Types};
use crate::json;

/// What stands between the keys and values in JSON text.
const BETWEEN: [char; 6] = [',', ':', ' ', '\n', '\r', '\t'];

/// One value of an enum.
#[derive(Clone, Debug)]
pub(crate) struct Choice {
    pub json: String,
    /// The value's [`canonical`] text.
    pub key: String,
    pub description: String,
}

/// Distinct values, in the order they were declared.
#[derive(Clone, Debug, Default)]
pub(crate) struct Choices {
    list: Vec<Choice>,
    by_key: HashMap<String, usize>,
    /// `None` for a word that several values share.
    by_word: HashMap<String, Option<usize>>,
}

impl Choices {
    /// The choice with this [`canonical`] text.
    pub fn get(&self, key: &str) -> Option<&Choice> {
        self.by_key.get(key).map(|index| &self.list[*index])
    }

    /// The one choice that is this value, quotes and letter case aside.
    pub fn alike(&self, json: &str) -> Option<&Choice> {
        self.by_word.get(&word(json))?.map(|index| &self.list[index])
    }

    pub(super) fn is_disjoint(&self, other: &Self) -> bool {
        let (few, many) = if self.len() < other.len() { (self, other) } else { (other, self) };
        few.iter().all(|choice| many.get(&choice.key).is_none())
    }

    pub(super) fn describe_first(&mut self, description: &str) {
        self.list[0].description = super::join(description, &self.list[0].description);
    }
}

impl Extend<Choice> for Choices {
    fn extend<I: IntoIterator<Item = Choice>>(&mut self, choices: I) {
        for choice in choices {
            let index = self.list.len();
            self.by_key.insert(choice.key.clone(), index);
            self.by_word.entry(word(&choice.json)).and_modify(|only| *only = None).or_insert(Some(index));
            self.list.push(choice);
        }
    }
}

impl Deref for Choices {
    type Target = [Choice];

    fn deref(&self) -> &[Choice] {
        &self.list
    }
}

fn word(json: &str) -> String {
    json::unquote(json).unwrap_or(json.into()).to_lowercase()
}

/// Text that is the same for two JSON values exactly when JSON Schema calls them equal.
pub(crate) fn canonical(text: &str) -> String {
    match Types::of(text) {
        Types::STRING => json::unquote(text).map_or_else(|| text.into(), |text| json::quote(&text)),
        Types::NUMBER => Decimal::parse(text)
            .map_or_else(|| text.into(), |number| number.integer_text().unwrap_or_else(|| format!("{number:?}"))),
        Types::ARRAY | Types::OBJECT => next_canonical(&mut &*text),
        _ => text.into(),
    }
}

/// Takes the value that `rest` starts with. It reads each byte once, however deep that lies.
fn next_canonical(rest: &mut &str) -> String {
    let Some(inner) = rest.strip_prefix(['[', '{']) else {
        let scalar = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).map(RawValue::get);
        let (scalar, after) = rest.split_at(scalar.map_or(rest.len(), str::len));
        *rest = after.trim_start_matches(BETWEEN);
        return canonical(scalar);
    };
    let (is_array, mut items) = (rest.starts_with('['), Vec::new());
    *rest = inner.trim_start_matches(BETWEEN);
    while !rest.is_empty() && !rest.starts_with([']', '}']) {
        let first = next_canonical(rest);
        items.push(if is_array { first } else { format!("{first}:{}", next_canonical(rest)) });
    }
    *rest = rest.get(1..).unwrap_or_default().trim_start_matches(BETWEEN);
    if is_array {
        return json::array(&items);
    }
    items.sort();
    format!("{{{}}}", items.join(","))
}
