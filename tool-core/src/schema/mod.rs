//! One typed model of a JSON Schema: read from JSON, and written again under a table of rules.
//!
//! In this module, "the model" is that [`Schema`], and not the LLM.

mod choices;
mod decimal;
mod document;
mod enforce;
mod keywords;
mod parts;
mod pattern;
mod read;
mod rules;
mod scalar;
mod union;
#[cfg(feature = "jsonschema")]
mod validator;
mod write;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

pub(crate) use choices::{Choice, Choices, canonical};
pub(crate) use decimal::Decimal;
pub(crate) use document::{Draft, children};
pub(crate) use enforce::{Gap, SecondCheck};
pub(crate) use pattern::Pattern;
pub(crate) use read::{Origin, read, read_model, read_variants, shallow};
pub(crate) use rules::{Cost, Recursion, Rules};
pub(crate) use scalar::{Number, NumberType, Size, Text};
pub(crate) use union::Union;
#[cfg(feature = "jsonschema")]
pub(crate) use validator::Compiled;
pub(crate) use write::{Written, write};

/// The property that holds a root which is not an object, since providers take no other root.
pub(crate) const WRAPPER: &str = "input";

/// The longest list that is quicker to scan than to look up in by hash.
pub(crate) const SHORT: usize = 16;

#[derive(Debug)]
pub(crate) struct Schema {
    pub origin: Origin,
    pub root: Node,
    pub definitions: Vec<Definition>,
    pub draft: Draft,
    /// The constraints that nothing here enforces. Only an imported tool is built with any.
    pub gaps: Vec<Gap>,
    /// What a value must pass once the model has taken it.
    pub second_check: Option<SecondCheck>,
    /// Whether it has a `oneOf`, of whose branches a value must fit exactly one.
    has_one_of: bool,
}

/// What a `$ref` leads to.
#[derive(Debug, Default)]
pub(crate) struct Definition {
    pub name: String,
    pub node: Node,
    pub types: Types,
    /// Every cycle passes through a definition marked so.
    pub recursive: bool,
    /// Whether it is written where it is used, or once under `$defs`.
    pub inline: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Node {
    pub kind: Kind,
    pub nullable: bool,
    pub description: String,
    pub default: Option<Value>,
    /// Keywords that are shown to the model and never enforced, with their JSON text.
    pub hints: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Default)]
// An explicit tag is quicker to match on than one stored in a field's niche.
#[repr(u8)]
pub(crate) enum Kind {
    #[default]
    Any,
    /// No value, or null alone when the node is nullable.
    Never,
    Boolean,
    Number(Box<Number>),
    Text(Box<Text>),
    /// Values of one JSON type.
    Enum(Box<Choices>),
    Array(Box<ArraySchema>),
    Object(Box<ObjectSchema>),
    Union(Union),
    Ref(usize),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ArraySchema {
    pub positions: Vec<Arc<Node>>,
    /// What follows the positions.
    pub items: Arc<Node>,
    pub size: Size,
    pub unique: bool,
    /// A tuple as strict mode writes it: an object with a property for each position.
    pub strict_form: Option<Node>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct ObjectSchema {
    pub properties: Vec<Property>,
    pub patterns: Vec<(Pattern, Arc<Node>)>,
    /// What any other key holds. `None` closes the object.
    pub others: Option<Arc<Node>>,
    /// Whether serde would decode it all the same with other keys, and drop them.
    pub drops_others: bool,
    pub keys: Option<Node>,
    pub size: Size,
    /// A map as strict mode writes it: a list of `{key, value}`.
    pub strict_form: Option<Node>,
    /// Each property's index by name and alias. It is made on first use, when their order is final.
    index_by_name: OnceLock<HashMap<String, usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Property {
    pub name: String,
    /// Its name for providers that refuse the real one.
    pub alias: Option<String>,
    pub node: Arc<Node>,
    pub required: bool,
    /// Whether null and absence are the same to the tool, as for a Rust `Option`.
    pub null_is_absent: bool,
}

/// A set of JSON types.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Types(u8);

impl Types {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const ARRAY: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ALL: Self = Self(127);

    /// Each type by its name in a schema. `number` comes before the `integer` that it includes.
    const NAMED: [(&str, Self); 7] = [
        ("string", Self::STRING),
        ("number", Self::NUMBER),
        ("integer", Self::INTEGER),
        ("boolean", Self::BOOLEAN),
        ("array", Self::ARRAY),
        ("object", Self::OBJECT),
        ("null", Self::NULL),
    ];

    /// The type of the value that this JSON text starts with.
    pub fn of(json: &str) -> Self {
        match json.as_bytes().first() {
            Some(b'"') => Self::STRING,
            Some(b'{') => Self::OBJECT,
            Some(b'[') => Self::ARRAY,
            Some(b't' | b'f') => Self::BOOLEAN,
            Some(b'n') => Self::NULL,
            _ => Self::NUMBER,
        }
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn meets(self, other: Self) -> bool {
        self.and(other) != Self::NONE
    }
}

impl Schema {
    /// The node itself, or the end of its chain of references.
    pub fn resolve<'a>(&'a self, mut node: &'a Node) -> &'a Node {
        while let Kind::Ref(index) = node.kind {
            node = &self.definitions[index].node;
        }
        node
    }

    /// The JSON types of the values that a node takes as they are.
    pub fn types(&self, node: &Node) -> Types {
        let types = match &node.kind {
            Kind::Any => Types::ALL,
            Kind::Never => Types::NONE,
            Kind::Boolean => Types::BOOLEAN,
            Kind::Number(_) => Types::NUMBER,
            Kind::Text(_) => Types::STRING,
            Kind::Enum(choices) => choices.first().map_or(Types::NONE, |choice| Types::of(&choice.json)),
            Kind::Array(_) => Types::ARRAY,
            Kind::Object(_) => Types::OBJECT,
            Kind::Union(union) => {
                let add = |(all, nulls): (Types, usize), one: Types| {
                    (all.or(one), nulls + usize::from(one.meets(Types::NULL)))
                };
                let (all, nulls) = union.branches.iter().map(|node| self.types(node)).fold((Types::NONE, 0), add);
                if union.exclusive && nulls > 1 { Types(all.0 & !Types::NULL.0) } else { all }
            }
            Kind::Ref(index) => self.definitions[*index].types,
        };
        if node.nullable { types.or(Types::NULL) } else { types }
    }

    /// Every node, in an order that depends only on the schema's shape.
    pub fn nodes(&self) -> Vec<&Node> {
        let mut nodes: Vec<_> =
            self.definitions.iter().map(|definition| &definition.node).chain([&self.root]).collect();
        let mut done = 0;
        while let Some(node) = nodes.get(done) {
            nodes.extend(node.children());
            done += 1;
        }
        nodes
    }

    /// Whether the root is listed under [`WRAPPER`].
    pub fn is_wrapped(&self) -> bool {
        self.root.nullable || !matches!(self.resolve(&self.root).kind, Kind::Object(_))
    }
}

impl ArraySchema {
    pub fn item(&self, index: usize) -> &Node {
        self.positions.get(index).unwrap_or(&self.items)
    }
}

impl ObjectSchema {
    /// An object that takes any key with any value.
    pub fn open() -> Self {
        Self { others: Some(Arc::default()), ..Self::default() }
    }

    /// Whether serde refuses the keys that it does not list.
    pub fn is_closed(&self) -> bool {
        !self.drops_others && !self.is_map()
    }

    /// Whether it says nothing of its keys. schemars writes a struct without fields in this way.
    pub fn is_bare(&self) -> bool {
        self.drops_others && self.others.is_some() && self.patterns.is_empty()
    }

    /// Whether it says what keys other than its properties hold.
    pub fn is_map(&self) -> bool {
        !self.is_bare() && (self.others.is_some() || !self.patterns.is_empty())
    }

    pub fn property(&self, key: &str) -> Option<&Property> {
        self.find(key).map(|index| &self.properties[index])
    }

    /// The node for the value under a key, if the key is allowed.
    pub fn member(&self, key: &str) -> Option<&Node> {
        let listed = self.property(key).map(|property| &property.node);
        listed.or_else(|| self.matching(key).next()).or(self.others.as_ref()).map(|node| &**node)
    }

    /// The nodes of the patterns that a key matches, or else of the first pattern that cannot be run.
    pub fn matching(&self, key: &str) -> impl Iterator<Item = &Arc<Node>> {
        let patterns = self.patterns.iter();
        let mut matches = patterns.clone().filter(|(pattern, _)| pattern.can_run() && pattern.accepts(key));
        let first = matches.next().or_else(|| patterns.clone().find(|(pattern, _)| !pattern.can_run()));
        first.into_iter().chain(matches).map(|(_, node)| node)
    }

    /// The most work that [`matching`](Self::matching) a key of this size may take.
    pub fn work_to_match(&self, bytes: usize) -> usize {
        Pattern::work(self.patterns.iter().map(|(pattern, _)| pattern), bytes)
    }

    /// The index of the property with this name or alias.
    pub fn find(&self, key: &str) -> Option<usize> {
        if self.properties.len() <= SHORT {
            return self
                .properties
                .iter()
                .position(|property| property.name == key || property.alias.as_deref() == Some(key));
        }
        let index_by_name = self.index_by_name.get_or_init(|| {
            let names = |property: &Property| property.alias.clone().into_iter().chain([property.name.clone()]);
            let properties = self.properties.iter().enumerate();
            properties.flat_map(|(place, property)| names(property).map(move |name| (name, place))).collect()
        });
        index_by_name.get(key).copied()
    }
}

impl From<Kind> for Node {
    fn from(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl Node {
    /// A closed object whose properties are all required.
    pub fn record(properties: impl IntoIterator<Item = (String, Arc<Node>)>) -> Self {
        let property = |(name, node)| Property { name, alias: None, node, required: true, null_is_absent: false };
        let properties = properties.into_iter().map(property).collect();
        Kind::Object(Box::new(ObjectSchema { properties, ..ObjectSchema::default() })).into()
    }

    /// The nodes directly inside it.
    fn children(&self) -> Vec<&Self> {
        match &self.kind {
            Kind::Union(union) => union.branches.iter().collect(),
            Kind::Array(array) => array.positions.iter().chain([&array.items]).map(|node| &**node).collect(),
            Kind::Object(object) => {
                let listed = object.properties.iter().map(|property| &property.node);
                let patterns = object.patterns.iter().map(|(_, node)| node);
                listed.chain(patterns).chain(&object.others).map(|node| &**node).collect()
            }
            _ => Vec::new(),
        }
    }

    fn is_impossible(&self) -> bool {
        matches!(self.kind, Kind::Never) && !self.nullable
    }
}

/// Joins two descriptions, either of which may be empty.
pub(crate) fn join(first: &str, second: &str) -> String {
    match (first, second) {
        (text, "") | ("", text) => text.into(),
        _ if first == second => first.into(),
        _ => format!("{first}\n{second}"),
    }
}
