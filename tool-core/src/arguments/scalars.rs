//! Booleans, numbers, strings and enums.

use std::borrow::Cow;

use super::cursor::Halt;
use super::faults;
use super::walk::{ANY, Step, Walk};
use crate::json;
use crate::schema::{Choices, Decimal, Draft, Kind, Node, Number, Origin, Pattern, SHORT, Text, Types, canonical};

/// What a value that is not valid as it is turns out to be.
enum Reading {
    /// The same value, spelled so that the tool can decode it.
    Same(String),
    /// The one thing that a mistake can have meant.
    Slip(String),
    /// A fault, with what was expected if the node's kind does not say it all.
    Fault(Option<String>),
}

impl<'s> Walk<'s, '_> {
    /// Moves past the number that starts here, if it is valid as it is.
    #[inline(never)]
    pub(super) fn eat_number(&mut self, number: &Number) -> bool {
        let rest = self.cursor.rest();
        let length = number.plain_length(rest).or_else(|| {
            let (value, length) = Decimal::read(rest)?;
            (number.admits(&value) && !(number.integer && is_float(&rest[..length]))).then_some(length)
        });
        self.cursor.at += length.unwrap_or(0);
        length.is_some()
    }

    /// Moves past the string that starts here, if it is one of the first choices to the letter.
    pub(super) fn eat_choice(&mut self, choices: &Choices) -> bool {
        choices.iter().take(SHORT).any(|choice| self.cursor.eat_word(&choice.json))
    }

    pub(super) fn scalar(&mut self, node: &'s Node) -> Step {
        let start = self.cursor.at;
        let rest = &self.cursor.text[start..];
        if matches!(Types::of(rest), Types::ARRAY | Types::OBJECT) {
            if self.on_trial && !self.schema.types(node).meets(Types::of(rest)) {
                return Err(Halt::Faults);
            }
            // This bounds its depth before it is compared with an enum's values.
            let faults = self.faults.0.len();
            self.value(&ANY)?;
            if self.faults.0.len() > faults {
                return Ok(());
            }
        } else {
            self.cursor.scalar()?;
        }
        let json = self.cursor.since(start);
        let reading = match &node.kind {
            Kind::Any => None,
            Kind::Boolean => Some(boolean(json)),
            Kind::Number(number) => self.number(number, json),
            Kind::Text(text) => {
                self.spend(Pattern::work(&text.patterns, json.len()))?;
                string(text, json)
            }
            Kind::Enum(choices) => self.choice(choices, json),
            _ => Some(Reading::Fault(None)),
        };
        match reading {
            None => {}
            Some(Reading::Same(text)) => self.replace(start, text, false),
            Some(Reading::Slip(text)) => self.replace(start, text, true),
            Some(Reading::Fault(expected)) => {
                return self.mismatch(start, |walk| expected.unwrap_or_else(|| faults::expected(walk.schema, node)));
            }
        }
        Ok(())
    }

    fn number(&self, number: &Number, json: &str) -> Option<Reading> {
        let quoted = json.starts_with('"').then(|| json::unquote(json)).flatten();
        let digits = quoted.as_deref().unwrap_or(json);
        let Some(value) = Decimal::parse(digits) else { return Some(Reading::Fault(None)) };
        if let Some(expected) = number.fault(value) {
            return Some(Reading::Fault(Some(expected)));
        }
        let is_rounded = |plain: &String| digits.parse::<f64>().is_ok_and(|float| float.to_string() != *plain);
        let plain = (number.integer && is_float(digits.as_bytes())).then(|| value.integer_text()).flatten();
        match plain {
            _ if quoted.is_some() => Some(Reading::Slip(plain.unwrap_or_else(|| digits.into()))),
            // To Rust and to draft 4, `5.0` is no integer.
            Some(plain)
                if self.schema.origin == Origin::Rust || self.schema.draft == Draft::V4 || is_rounded(&plain) =>
            {
                Some(Reading::Same(plain))
            }
            _ => None,
        }
    }

    fn choice(&self, choices: &Choices, json: &str) -> Option<Reading> {
        if let Some(choice) = choices.get(json).or_else(|| choices.get(&canonical(json))) {
            let respell = self.schema.origin == Origin::Rust && Types::of(json) == Types::NUMBER && choice.json != json;
            return respell.then(|| Reading::Same(choice.json.clone()));
        }
        let is_word = !matches!(Types::of(json), Types::NULL | Types::ARRAY | Types::OBJECT);
        let meant = choices.alike(json).filter(|_| is_word);
        Some(meant.map_or(Reading::Fault(None), |only| Reading::Slip(only.json.clone())))
    }
}

/// serde reads `5.0` as a float. A Rust integer refuses that, and a `Value` may round it.
#[inline]
fn is_float(number: &[u8]) -> bool {
    number.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) || number == b"-0"
}

/// Reads what is not plainly `true` or `false`, which [`Walk::value`] takes by itself.
fn boolean(json: &str) -> Reading {
    let word = json::unquote(json).map(|word| word.to_ascii_lowercase());
    word.filter(|word| word == "true" || word == "false").map_or(Reading::Fault(None), Reading::Slip)
}

fn string(text: &Text, json: &str) -> Option<Reading> {
    let (content, reading) = match Types::of(json) {
        Types::STRING => (json::unquote(json), None),
        Types::NUMBER if Decimal::parse(json).is_some() => {
            (Some(Cow::Borrowed(json)), Some(Reading::Slip(json::quote(json))))
        }
        _ => return Some(Reading::Fault(None)),
    };
    let expected = content.map_or_else(|| Some("valid Unicode text".into()), |content| text.fault(&content));
    expected.map(|expected| Reading::Fault(Some(expected))).or(reading)
}
