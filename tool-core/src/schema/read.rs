//! From a JSON Schema document to the model.

mod containers;
mod gaps;
mod patterns;
mod references;
mod simplify;
mod size;

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::document::SchemaDocument;
use super::parts::{Identity, Parts};
use super::{Kind, Node, Pattern, Schema, Text, Types, join, keywords};
use crate::{json, text};
use simplify::{narrow, union, variants};

pub(crate) use size::shallow;

const MAX_DEPTH: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// Made by schemars for a type that serde will decode.
    Rust,
    /// Handed to us as JSON, for a handler that takes JSON.
    RunTime,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum ReadMode {
    /// Keywords imply a type, `properties` closes an object, and a number's `format` gives its range.
    Usual,
    /// As usual, with `oneOf` read as `anyOf`.
    WithoutOneOf,
    /// As usual, with no union simplified.
    Variants,
    /// Nothing is inferred.
    Literal,
}

/// Reads a schema so that all of it is enforced, or says where and why it cannot be.
pub(crate) fn read(document: &Value, origin: Origin) -> Result<Schema, String> {
    let mut schema = read_model(document, origin)?;
    schema.enforce(document)?;
    Ok(schema)
}

/// Reads what the model can hold of a schema. [`Schema::enforce`] enforces the rest.
pub(crate) fn read_model(document: &Value, origin: Origin) -> Result<Schema, String> {
    let schema = read_as(document, origin, ReadMode::Usual)?;
    // A branch with a gap takes too much, so a valid value could seem to fit two.
    if schema.has_one_of && !schema.gaps.is_empty() {
        return read_as(document, origin, ReadMode::WithoutOneOf);
    }
    Ok(schema)
}

/// Reads a Rust type's schema so that each branch of a union is one of serde's variants.
pub(crate) fn read_variants(document: &Value) -> Result<Schema, String> {
    read_as(document, Origin::Rust, ReadMode::Variants)
}

pub(super) fn read_literally(document: &Value) -> Result<Schema, String> {
    read_as(document, Origin::RunTime, ReadMode::Literal)
}

fn read_as(root: &Value, origin: Origin, mode: ReadMode) -> Result<Schema, String> {
    let document = SchemaDocument::new(root);
    let mut reader = Reader {
        schema: Schema {
            origin,
            root: Node::default(),
            definitions: Vec::new(),
            draft: document.draft,
            gaps: Vec::new(),
            second_check: None,
            has_one_of: false,
        },
        document,
        mode,
        backtracks: false,
        has_key_patterns: false,
        fields: HashMap::new(),
        known: HashMap::new(),
        usage: Vec::new(),
        path: Vec::new(),
        depth: 0,
        work: 0,
        weight: 0,
    };
    let root = reader.node([root]).map_err(|reason| match reader.path.join(".") {
        path if path.is_empty() => reason,
        path => format!("at `{}`, {reason}", text::excerpt(&path, 200)),
    })?;
    reader.schema.root = root;
    reader.note_document_gaps()?;
    reader.finish()
}

struct Reader<'a> {
    document: SchemaDocument<'a>,
    mode: ReadMode,
    /// Whether a pattern so far needs an engine that backtracks.
    backtracks: bool,
    /// Whether there has been a `patternProperties`.
    has_key_patterns: bool,
    /// Where variants are kept, each property's node by its schemas. So a field that variants share has one node.
    fields: HashMap<Vec<*const Value>, Arc<Node>>,
    schema: Schema,
    known: HashMap<Identity, usize>,
    usage: Vec<references::DefinitionUse>,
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
            parts.add(schema, &self.document, None, false)?;
        }
        self.read(parts)
    }

    fn read(&mut self, mut parts: Parts<'a>) -> Result<Node, String> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(format!("the schema is nested more than {MAX_DEPTH} deep"));
        }
        // What a reference leads to is counted once, as a definition.
        self.spend_on_node(&parts, |part| !part.referred || parts.reference.is_none())?;
        self.note_draft_gaps(&parts)?;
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

    /// Adds descriptions, defaults and examples, from the parts behind a reference or from the others.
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
        let Some((place, keyword, schemas)) = shared.take_union()? else {
            return self.plain(parts);
        };
        for part in &mut shared.list {
            part.annotates = false;
        }
        let mut branches = Vec::new();
        for schema in schemas {
            let mut parts = shared.clone();
            parts.add(schema, &self.document, Some(place), false)?;
            branches.push(self.read(parts)?);
        }
        if self.mode == ReadMode::Variants {
            return Ok(variants(branches, keyword == "anyOf"));
        }
        // For a Rust type, serde settles which variant a value is.
        let exclusive = keyword == "oneOf" && self.schema.origin != Origin::Rust && self.mode != ReadMode::WithoutOneOf;
        self.schema.has_one_of |= exclusive && branches.len() > 1;
        Ok(union(branches, exclusive))
    }

    /// Reads parts that have no union left to choose from.
    fn plain(&mut self, parts: &Parts<'a>) -> Result<Node, String> {
        let infer = self.mode != ReadMode::Literal;
        let types = keywords::types(parts, infer)?;
        let choices = keywords::choices(parts)?;
        let is_any = types == Types::ALL && choices.is_none() && !keywords::constrain(parts, types);
        let mut branches = Vec::new();
        for (_, one) in Types::NAMED {
            if types.and(one) != one || (one == Types::INTEGER && types.and(Types::NUMBER) == Types::NUMBER) {
                continue;
            }
            let kind = match one {
                _ if is_any => Kind::Any,
                Types::NULL => Kind::Never,
                Types::BOOLEAN => Kind::Boolean,
                Types::STRING => Kind::Text(Box::new(self.text(parts)?)),
                Types::ARRAY => self.array(parts)?,
                Types::OBJECT => self.object(parts)?,
                _ => Kind::Number(Box::new(keywords::number(parts, one == Types::INTEGER, infer)?)),
            };
            if let (Kind::Text(text), Some(choices)) = (&kind, &choices) {
                self.spend(Pattern::work(&text.patterns, choices.iter().map(|choice| choice.json.len()).sum()))?;
            }
            if one.meets(Types::ARRAY.or(Types::OBJECT))
                && choices.iter().flatten().any(|choice| Types::of(&choice.json) == one)
                && keywords::constrain(parts, one)
            {
                self.gap("what stands beside an `enum` or `const` of arrays or objects", None)?;
            }
            let node = Node { nullable: one == Types::NULL, ..kind.into() };
            branches.push(match &choices {
                Some(choices) => narrow(node, one, choices),
                None => node,
            });
        }
        let mut node = union(branches, false);
        self.note_unmodelled(&mut node, parts, types)?;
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
}
