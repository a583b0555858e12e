//! From a JSON Schema document to the model.

mod containers;
mod references;
mod simplify;
mod size;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::parts::{Identity, Parts};
use super::{Kind, Node, Pattern, Schema, Text, Types, join, keywords};
use crate::{json, text};
use simplify::{narrow, union, variants};

pub(crate) use size::shallow;

const MAX_DEPTH: usize = 64;

/// Constraints that the model has no place for.
const UNENFORCED: [&str; 12] = [
    "$dynamicRef",
    "$recursiveRef",
    "contains",
    "dependencies",
    "dependentRequired",
    "dependentSchemas",
    "else",
    "if",
    "maxContains",
    "minContains",
    "not",
    "then",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Made by schemars for a type that serde will decode.
    Rust,
    /// Handed to us as JSON, for a handler that takes JSON.
    RunTime,
}

/// Reads a schema, or says where and why it cannot be read.
pub(crate) fn read(document: &Value, origin: Origin) -> Result<Schema, String> {
    read_as(document, origin, false)
}

/// Reads a Rust type's schema without simplifying its unions, so that each branch is one of serde's variants.
pub(crate) fn read_variants(document: &Value) -> Result<Schema, String> {
    read_as(document, Origin::Rust, true)
}

fn read_as(document: &Value, origin: Origin, keeps_variants: bool) -> Result<Schema, String> {
    let mut reader = Reader {
        document,
        keeps_variants,
        fields: HashMap::new(),
        schema: Schema { origin, root: Node::default(), definitions: Vec::new(), unenforced: Vec::new() },
        known: HashMap::new(),
        usage: Vec::new(),
        path: Vec::new(),
        depth: 0,
        work: 0,
        weight: 0,
    };
    let root = reader.node([document]).map_err(|reason| match reader.path.join(".") {
        path if path.is_empty() => reason,
        path => format!("at `{}`, {reason}", text::excerpt(&path, 200)),
    })?;
    reader.schema.root = root;
    reader.finish()
}

struct Reader<'a> {
    document: &'a Value,
    keeps_variants: bool,
    /// Where variants are kept, each property's node by its schemas. So a field that variants share has one node.
    fields: HashMap<Vec<*const Value>, Arc<Node>>,
    schema: Schema,
    known: HashMap<Identity, usize>,
    usage: Vec<references::Usage>,
    /// The properties that lead to what is being read. An error leaves it pointing at the cause.
    path: Vec<&'a str>,
    depth: usize,
    /// What reading has cost so far, roughly in bytes.
    work: usize,
    /// Roughly the bytes that what has been read would take with every reference written out.
    weight: usize,
}

impl<'a> Reader<'a> {
    /// The node for values that meet all of `schemas`.
    fn node(&mut self, schemas: impl IntoIterator<Item = &'a Value>) -> Result<Node, String> {
        let mut parts = Parts::default();
        for schema in schemas {
            parts.add(schema, self.document, false)?;
        }
        self.read(parts)
    }

    fn read(&mut self, mut parts: Parts<'a>) -> Result<Node, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the schema is nested more than {MAX_DEPTH} deep"));
        }
        // What a reference leads to is paid for once, as a definition.
        self.pay_for(&parts, |part| !part.referred || parts.reference.is_none())?;
        let mut node = match parts.reference.take() {
            _ if parts.impossible => Kind::Never.into(),
            Some(reference) => Kind::Ref(self.definition(reference, &parts)?).into(),
            None => self.shape(&parts)?,
        };
        self.annotate(&mut node, &parts, false);
        // OpenAPI's way to allow null.
        node.nullable |= parts.all("nullable").any(|flag| flag == true);
        self.depth -= 1;
        Ok(node)
    }

    /// Adds what the parts say about a value: those behind a reference, or the others.
    fn annotate(&mut self, node: &mut Node, parts: &Parts, referred: bool) {
        for part in parts.list.iter().rev().filter(|part| part.annotates && part.referred == referred) {
            let words = |keyword| part.keywords.get(keyword).and_then(Value::as_str).unwrap_or_default().trim();
            // Generators fill in titles. Only a Rust doc heading or a constant's label says anything.
            let title = words("title");
            let echoes = |name: &&str| name.len() == title.len() && name.replace('_', " ").eq_ignore_ascii_case(title);
            let titled = self.schema.origin == Origin::Rust
                || (part.keywords.contains_key("const") && !self.path.last().is_some_and(echoes));
            let title = if titled { title } else { "" };
            node.description = join(&join(title, words("description")), &node.description);
            node.default = part.keywords.get("default").cloned().or(node.default.take());
            node.hints.extend(part.keywords.get("examples").map(|examples| ("examples", json::sorted(examples))));
        }
    }

    fn shape(&mut self, parts: &Parts<'a>) -> Result<Node, String> {
        let mut shared = parts.clone();
        let Some((keyword, schemas)) = shared.take_union()? else {
            return self.plain(parts);
        };
        shared.list.iter_mut().for_each(|part| part.annotates = false);
        let mut branches = Vec::new();
        for schema in schemas {
            let mut parts = shared.clone();
            parts.add(schema, self.document, false)?;
            branches.push(self.read(parts)?);
        }
        if self.keeps_variants {
            return Ok(variants(branches, keyword == "anyOf"));
        }
        // For a Rust type, serde settles which variant a value is.
        Ok(union(branches, keyword == "oneOf" && self.schema.origin != Origin::Rust))
    }

    /// Reads parts that have no union left to choose from.
    fn plain(&mut self, parts: &Parts<'a>) -> Result<Node, String> {
        let types = keywords::types(parts)?;
        let choices = keywords::choices(parts)?;
        let mut branches = Vec::new();
        for (_, one) in Types::NAMED {
            if types.and(one) != one || (one == Types::INTEGER && types.and(Types::NUMBER) == Types::NUMBER) {
                continue;
            }
            let kind = match one {
                _ if types == Types::ALL && choices.is_none() => Kind::Any,
                Types::NULL => Kind::Never,
                Types::BOOLEAN => Kind::Boolean,
                Types::STRING => Kind::Text(Box::new(self.text(parts)?)),
                Types::ARRAY => self.array(parts)?,
                Types::OBJECT => self.object(parts)?,
                _ => Kind::Number(Box::new(keywords::number(parts, one == Types::INTEGER)?)),
            };
            if let (Kind::Text(text), Some(choices)) = (&kind, &choices) {
                self.pay(Pattern::work(&text.patterns, choices.iter().map(|choice| choice.json.len()).sum()))?;
            }
            if matches!(kind, Kind::Array(_) | Kind::Object(_))
                && choices.iter().flatten().any(|choice| Types::of(&choice.json) == one)
                && keywords::constrain(parts, one)
            {
                self.note_unenforced("what stands beside an `enum` or `const` of arrays or objects")?;
            }
            let node = Node { nullable: one == Types::NULL, ..kind.into() };
            branches.push(match &choices {
                Some(choices) => narrow(node, one, choices),
                None => node,
            });
        }
        let mut node = union(branches, false);
        for keyword in UNENFORCED {
            for value in parts.all(keyword) {
                node.hints.push((keyword, json::sorted(value)));
                self.note_unenforced(&format!("`{keyword}`"))?;
            }
        }
        Ok(node)
    }

    fn text(&mut self, parts: &Parts) -> Result<Text, String> {
        let sources = parts.all("pattern").map(|source| source.as_str().ok_or("`pattern` must be a string"));
        Ok(Text {
            size: keywords::size(parts, "minLength", "maxLength")?,
            patterns: sources.map(|source| self.pattern(source?)).collect::<Result<_, String>>()?,
            format: parts.all("format").find_map(Value::as_str).map(String::from),
        })
    }

    fn pattern(&mut self, source: &str) -> Result<Pattern, String> {
        let pattern = self.compile(source)?;
        if pattern.regex.is_none() {
            self.note_unenforced(&format!("the pattern `{source}`"))?;
        }
        Ok(pattern)
    }

    fn note_unenforced(&mut self, what: &str) -> Result<(), String> {
        let place = if self.path.is_empty() { String::new() } else { format!(" on `{}`", self.path.join(".")) };
        self.schema.unenforced.push(format!("{what}{place}"));
        self.pay(place.len())
    }
}
