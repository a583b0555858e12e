//! The schema objects that apply to one value at once, through `$ref`, `allOf` and unions.
//!
//! Reading them together is what copies a parent's fields into each branch of a union.

use serde_json::{Map, Value};

use super::document::SchemaDocument;

/// Keywords that say nothing about which values are valid, or that only lead to other parts.
const NON_CONSTRAINING: [&str; 14] = [
    "$comment",
    "$defs",
    "$id",
    "$ref",
    "$schema",
    "allOf",
    "default",
    "definitions",
    "deprecated",
    "description",
    "examples",
    "readOnly",
    "title",
    "writeOnly",
];
const UNIONS: [&str; 2] = ["anyOf", "oneOf"];
const MAX_PARTS: usize = 100;

#[derive(Clone, Copy)]
pub(super) struct Subschema<'a> {
    pub keywords: &'a Map<String, Value>,
    /// For each of [`UNIONS`], whether a branch of it is already among the parts.
    chosen: [bool; 2],
    /// Whether its description and default belong to the node being read, and to no outer one.
    pub annotates: bool,
    /// Whether it was reached through a `$ref`.
    pub referred: bool,
    /// Whether it has a `$ref` that we cannot follow.
    pub is_unfollowed: bool,
    /// The place of the part whose `$ref`, `allOf` or union led to it.
    parent: Option<usize>,
}

impl Subschema<'_> {
    /// Whether it limits values by itself, and not only through other parts.
    pub fn constrains(&self) -> bool {
        let settled = |key: &str| UNIONS.iter().zip(self.chosen).any(|(union, chosen)| chosen && *union == key);
        self.is_unfollowed || self.keywords.keys().any(|key| !NON_CONSTRAINING.contains(&key.as_str()) && !settled(key))
    }
}

#[derive(Clone, Default)]
pub(super) struct Parts<'a> {
    pub list: Vec<Subschema<'a>>,
    /// Whether one of them is the schema `false`.
    pub impossible: bool,
    /// The first `$ref` that was followed.
    pub reference: Option<&'a str>,
    /// The bytes of each `$ref` and the members of each `allOf` that were followed.
    pub followed: usize,
}

/// The same for two sets of parts that constrain a value in the same way.
pub(super) type Identity = Vec<(*const Map<String, Value>, [bool; 2])>;

/// A union: the place of the part that has it, its keyword and its branches.
type Branches<'a> = (usize, &'static str, &'a [Value]);

impl<'a> Parts<'a> {
    /// Adds a schema, with all that it refers to in `document`.
    pub fn add(
        &mut self,
        schema: &'a Value,
        document: &SchemaDocument<'a>,
        parent: Option<usize>,
        referred: bool,
    ) -> Result<(), String> {
        let keywords = match schema {
            Value::Object(keywords) => keywords,
            Value::Bool(possible) => {
                self.impossible |= !possible;
                return Ok(());
            }
            _ => return Err("a schema must be an object or a boolean".into()),
        };
        // zod writes `undefined` and `never` in this way.
        self.impossible |=
            keywords.get("not").is_some_and(|not| not == true || not.as_object().is_some_and(Map::is_empty));
        if self.list.len() == MAX_PARTS {
            return Err(format!("`$ref` and `allOf` form a loop, or join more than {MAX_PARTS} schemas"));
        }
        let (place, reference) = (self.list.len(), keywords.get("$ref"));
        let target = reference.map(|reference| document.target(keywords, reference)).transpose()?.flatten();
        let is_unfollowed = reference.is_some() && target.is_none();
        self.list.push(Subschema { keywords, chosen: [false; 2], annotates: true, referred, is_unfollowed, parent });
        if let Some((reference, target)) = reference.and_then(Value::as_str).zip(target) {
            self.reference = self.reference.or(Some(reference));
            self.followed += reference.len();
            self.add(target, document, Some(place), true)?;
        }
        for member in keywords.get("allOf").map(|all| list("allOf", all)).transpose()?.unwrap_or_default() {
            self.followed += 1;
            self.add(member, document, Some(place), referred)?;
        }
        Ok(())
    }

    /// Takes out the first union that has no branch chosen.
    pub fn take_union(&mut self) -> Result<Option<Branches<'a>>, String> {
        for (place, part) in self.list.iter_mut().enumerate() {
            for (keyword, chosen) in UNIONS.into_iter().zip(&mut part.chosen) {
                if let Some(branches) = part.keywords.get(keyword).filter(|_| !*chosen) {
                    *chosen = true;
                    return Ok(Some((place, keyword, list(keyword, branches)?)));
                }
            }
        }
        Ok(None)
    }

    pub fn identity(&self) -> Identity {
        let constraining = self.list.iter().filter(|part| part.constrains());
        constraining.map(|part| (std::ptr::from_ref(part.keywords), part.chosen)).collect()
    }

    /// Whether the part at `place` is the one at `outer`, or was reached through it.
    pub fn is_within(&self, place: usize, outer: usize) -> bool {
        std::iter::successors(Some(place), |place| self.list[*place].parent).any(|place| place == outer)
    }

    /// Each part's value for a keyword.
    pub fn all(&self, keyword: &'static str) -> impl Iterator<Item = &'a Value> {
        self.list.iter().filter_map(move |part| part.keywords.get(keyword))
    }

    pub fn has(&self, keyword: &'static str) -> bool {
        self.all(keyword).next().is_some()
    }
}

pub(super) fn list<'a>(keyword: &str, value: &'a Value) -> Result<&'a [Value], String> {
    value.as_array().map(Vec::as_slice).ok_or_else(|| format!("`{keyword}` must be a list"))
}
