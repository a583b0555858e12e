//! What is wrong with a value, in words that a model can act on.

use std::fmt;

use super::cursor::path_to;
use crate::schema::{Kind, Node, Schema};
use crate::text;

const MAX_FAULTS: usize = 20;
const MAX_NAMES: usize = 25;

/// What `oneOf` expects.
pub(super) const ONE_ALTERNATIVE: &str = "a value that fits exactly one of the alternatives";

#[derive(Debug, Default)]
pub(crate) struct Faults(pub(super) Vec<String>);

impl Faults {
    pub fn one(fault: String) -> Self {
        Self(vec![fault])
    }

    pub(super) fn syntax(error: &serde_json::Error) -> Self {
        let advice = match error.to_string() {
            _ if error.is_eof() => ". It ends too early",
            cause if cause.starts_with("control character") => ". Write a line break as \\n and a tab as \\t",
            cause if cause.starts_with("trailing characters") => ". Send one object and nothing after it",
            _ => "",
        };
        Self::one(format!("not valid JSON: {error}{advice}"))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn is_full(&self) -> bool {
        self.0.len() > MAX_FAULTS
    }

    pub(super) fn add(&mut self, path: &str, fault: &str) {
        self.0.push(if path.is_empty() { fault.into() } else { format!("{path}: {fault}") });
    }

    /// Adds a fault in `part`, which is a slice of `json`.
    pub fn add_at(&mut self, json: &str, part: &str, fault: &str) {
        self.add(&path_to(json, text::offset(json, part), ""), fault);
    }

    /// Adds what serde found on decoding `part`, which is a slice of `json`.
    pub fn add_undecoded(&mut self, json: &str, part: &str, error: &serde_json::Error) {
        if let Err(error) = crate::json::validate(json) {
            *self = Self::syntax(&error);
            return;
        }
        let lines = part.split_inclusive('\n').take(error.line().saturating_sub(1));
        let offset = text::offset(json, part) + lines.map(str::len).sum::<usize>() + error.column().saturating_sub(1);
        let cause = error.to_string();
        let cause = cause.rsplit_once(" at line ").map_or(&*cause, |(cause, _)| cause);
        self.add(&path_to(json, offset, ""), &text::excerpt(cause, 300));
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fault in self.0.iter().take(MAX_FAULTS) {
            write!(formatter, "\n- {fault}")?;
        }
        formatter.write_str(if self.is_full() { "\n- and more" } else { "" })
    }
}

pub(super) fn mismatch(expected: &str, json: &str) -> String {
    format!("expected {expected}, got {}", text::excerpt(json, 60))
}

pub(super) fn listing<'a>(names: impl ExactSizeIterator<Item = &'a str>) -> String {
    let rest = names.len().saturating_sub(MAX_NAMES);
    let shown = names.take(MAX_NAMES).map(|name| text::excerpt(name, 64)).collect::<Vec<_>>().join(", ");
    if rest > 0 { format!("{shown} and {rest} more") } else { shown }
}

pub(super) fn unknown_key(key: &str, known: &[&str]) -> String {
    match text::by_likeness(key, known.iter().copied()).first() {
        Some((likeness, name)) if *likeness > 0.8 => format!("unknown key; did you mean `{name}`?"),
        Some(_) => format!("unknown key; the keys are {}", listing(known.iter().copied())),
        None => "unknown key; there are none".into(),
    }
}

/// What a node takes, to follow the word "expected".
pub(super) fn expected(schema: &Schema, node: &Node) -> String {
    match &schema.resolve(node).kind {
        Kind::Union(union) => {
            let mut kinds: Vec<_> =
                union.branches.iter().take(MAX_NAMES).map(|node| variant(schema, schema.resolve(node))).collect();
            kinds.dedup();
            kinds.join(" or ")
        }
        _ => kind(schema.resolve(node)),
    }
}

/// A union's branch. An object is told from the others by its tag, or else by what it requires.
fn variant(schema: &Schema, node: &Node) -> String {
    let Kind::Object(object) = &node.kind else { return kind(node) };
    let required = object.properties.iter().filter(|property| property.required);
    let required: Vec<_> = required.map(|property| &*property.name).collect();
    let tags: Vec<_> = schema.tags(object).map(|(tag, choice)| format!("`{}` is {}", tag.name, choice.json)).collect();
    match (&tags[..], &required[..]) {
        ([], []) => kind(node),
        ([], _) => format!("an object with {}", listing(required.into_iter())),
        _ => format!("an object whose {}", text::excerpt(&tags.join(" and "), 200)),
    }
}

fn kind(node: &Node) -> String {
    let words = match &node.kind {
        Kind::Enum(choices) if choices.len() == 1 => &choices[0].json,
        Kind::Enum(choices) => &format!("one of {}", listing(choices.iter().map(|choice| choice.json.as_str()))),
        Kind::Object(object) if !object.properties.is_empty() => {
            &format!("an object with {}", listing(object.properties.iter().map(|property| property.name.as_str())))
        }
        Kind::Object(_) => "an object",
        Kind::Array(_) => "an array",
        Kind::Text(_) => "a string",
        Kind::Number(number) if number.integer => "an integer",
        Kind::Number(_) => "a number",
        Kind::Boolean => "true or false",
        Kind::Never if node.nullable => "null",
        Kind::Never => "no value",
        Kind::Any | Kind::Union(_) | Kind::Ref(_) => "a value that fits the schema",
    };
    words.into()
}
