//! Enforcing what the model of a schema does not, by a second check of each value that the model takes.

use std::fmt;

use serde_json::Value;

use super::Schema;
use super::read::read_literally;

/// A constraint that the model does not enforce exactly. The model accepts too much here, never too little.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Gap {
    pub(super) constraint: Constraint,
    /// The properties that lead to it, joined by dots.
    pub(super) path: String,
    /// Why no second check can enforce it either, if none can.
    pub(super) error: Option<String>,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Constraint {
    Keyword(&'static str),
    /// Anything else, in words.
    Other(String),
}

impl From<&str> for Constraint {
    fn from(words: &str) -> Self {
        Self::Other(words.into())
    }
}

#[derive(Debug)]
pub(crate) enum SecondCheck {
    /// The schema read literally. The model reads the branches of a `oneOf` more narrowly than that, so it can
    /// miss that a value fits two.
    Literal(Box<Schema>),
    #[cfg(feature = "jsonschema")]
    Validator(Box<super::Compiled>),
}

impl Schema {
    /// Closes the gaps with a second check against `document`, or keeps them and says why it cannot.
    pub fn enforce(&mut self, document: &Value) -> Result<(), String> {
        if self.has_one_of && self.gaps.is_empty() {
            match read_literally(document) {
                Ok(schema) if schema.gaps.is_empty() => {
                    self.second_check = Some(SecondCheck::Literal(Box::new(schema)));
                }
                Ok(schema) => self.gaps = schema.gaps,
                Err(_) => self.gaps.push(Gap {
                    constraint: "`oneOf` in so large a schema".into(),
                    path: String::new(),
                    error: None,
                }),
            }
        }
        if let Some((gap, error)) = self.gaps.iter().find_map(|gap| Some((gap, gap.error.as_ref()?))) {
            return Err(format!("{gap} cannot be used: {error}"));
        }
        if let Some(first) = self.gaps.first() {
            let check = validator(document, &self.gaps);
            self.second_check = Some(check.map_err(|reason| format!("{first} cannot be enforced{reason}"))?);
            self.gaps.clear();
        }
        Ok(())
    }
}

#[cfg(feature = "jsonschema")]
fn validator(document: &Value, gaps: &[Gap]) -> Result<SecondCheck, String> {
    let compiled = super::validator::for_document(document, gaps).map_err(|reason| format!(": {reason}"))?;
    Ok(SecondCheck::Validator(Box::new(compiled)))
}

#[cfg(not(feature = "jsonschema"))]
fn validator(_: &Value, _: &[Gap]) -> Result<SecondCheck, String> {
    Err(" without the `jsonschema` feature of tool-core".into())
}

impl fmt::Display for Gap {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.constraint {
            Constraint::Keyword(keyword) => write!(formatter, "`{keyword}`")?,
            Constraint::Other(words) => formatter.write_str(words)?,
        }
        if self.path.is_empty() { Ok(()) } else { write!(formatter, " on `{}`", self.path) }
    }
}
