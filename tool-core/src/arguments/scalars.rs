//! Booleans, numbers, strings and enums.

use std::borrow::Cow;

use super::cursor::Halt;
use super::faults;
use super::walk::{ANY, Walk, WalkResult};
use crate::json;
use crate::schema::{Choices, Decimal, Draft, Kind, Node, Number, Origin, Pattern, SHORT, Text, Types, canonical};

/// What to do with a value that the tool cannot take as it was sent.
enum Coercion {
    /// The same value, written so that serde can decode it.
    Normalized(String),
    /// A mistake with only one possible meaning, such as `"7"` for a number.
    Corrected(String),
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
            (number.accepts(&value) && !(number.integer && is_float(&rest[..length]))).then_some(length)
        });
        self.cursor.at += length.unwrap_or(0);
        length.is_some()
    }

    /// Moves past the string that starts here, if it is exactly one of the first few choices.
    pub(super) fn eat_choice(&mut self, choices: &Choices) -> bool {
        choices.iter().take(SHORT).any(|choice| self.cursor.eat_word(&choice.json))
    }

    pub(super) fn scalar(&mut self, node: &'s Node) -> WalkResult {
        let start = self.cursor.at;
        let rest = &self.cursor.text[start..];
        if matches!(Types::of(rest), Types::ARRAY | Types::OBJECT) {
            if self.is_speculative && !self.schema.types(node).meets(Types::of(rest)) {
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
        let coercion = match &node.kind {
            Kind::Any => None,
            Kind::Boolean => Some(boolean(json)),
            Kind::Number(number) => self.number(number, json),
            Kind::Text(text) => {
                self.spend(Pattern::work(&text.patterns, json.len()))?;
                string(text, json)
            }
            Kind::Enum(choices) => self.choice(choices, json),
            _ => Some(Coercion::Fault(None)),
        };
        match coercion {
            None => {}
            Some(Coercion::Normalized(text)) => self.replace(start, text, false),
            Some(Coercion::Corrected(text)) => self.replace(start, text, true),
            Some(Coercion::Fault(expected)) => {
                return self.mismatch(start, |walk| expected.unwrap_or_else(|| faults::expected(walk.schema, node)));
            }
        }
        Ok(())
    }

    fn number(&self, number: &Number, json: &str) -> Option<Coercion> {
        let quoted = json.starts_with('"').then(|| json::unquote(json)).flatten();
        let digits = quoted.as_deref().unwrap_or(json);
        let Some(value) = Decimal::parse(digits) else { return Some(Coercion::Fault(None)) };
        if let Some(expected) = number.fault(value) {
            return Some(Coercion::Fault(Some(expected)));
        }
        let is_rounded = |plain: &String| digits.parse::<f64>().is_ok_and(|float| float.to_string() != *plain);
        let plain = (number.integer && is_float(digits.as_bytes())).then(|| value.integer_text()).flatten();
        match plain {
            _ if quoted.is_some() => Some(Coercion::Corrected(plain.unwrap_or_else(|| digits.into()))),
            // To Rust and to draft 4, `5.0` is no integer.
            Some(plain)
                if self.schema.origin == Origin::Rust || self.schema.draft == Draft::V4 || is_rounded(&plain) =>
            {
                Some(Coercion::Normalized(plain))
            }
            _ => None,
        }
    }

    fn choice(&self, choices: &Choices, json: &str) -> Option<Coercion> {
        if let Some(choice) = choices.get(json).or_else(|| choices.get(&canonical(json))) {
            let differs = self.schema.origin == Origin::Rust && Types::of(json) == Types::NUMBER && choice.json != json;
            return differs.then(|| Coercion::Normalized(choice.json.clone()));
        }
        let is_word = !matches!(Types::of(json), Types::NULL | Types::ARRAY | Types::OBJECT);
        let meant = choices.alike(json).filter(|_| is_word);
        Some(meant.map_or(Coercion::Fault(None), |only| Coercion::Corrected(only.json.clone())))
    }
}

/// serde reads `5.0` as a float. A Rust integer refuses that, and a `Value` may round it.
#[inline]
fn is_float(number: &[u8]) -> bool {
    number.iter().any(|byte| matches!(byte, b'.' | b'e' | b'E')) || number == b"-0"
}

/// Reads what is not plainly `true` or `false`, which [`Walk::value`] takes by itself.
fn boolean(json: &str) -> Coercion {
    let word = json::unquote(json).map(|word| word.to_ascii_lowercase());
    word.filter(|word| word == "true" || word == "false").map_or(Coercion::Fault(None), Coercion::Corrected)
}

fn string(text: &Text, json: &str) -> Option<Coercion> {
    let (content, coercion) = match Types::of(json) {
        Types::STRING => (json::unquote(json), None),
        Types::NUMBER if Decimal::parse(json).is_some() => {
            (Some(Cow::Borrowed(json)), Some(Coercion::Corrected(json::quote(json))))
        }
        _ => return Some(Coercion::Fault(None)),
    };
    let expected = content.map_or_else(|| Some("valid Unicode text".into()), |content| text.fault(&content));
    expected.map(|expected| Coercion::Fault(Some(expected))).or(coercion)
}
