//! A choice of schemas, and what can be told of its branches without trying them.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::{Choice, Kind, Node, ObjectSchema, Property, Schema};
use crate::json;

#[derive(Clone, Debug)]
pub(crate) struct Union {
    pub branches: Vec<Node>,
    /// Whether a value that fits two branches is invalid.
    pub exclusive: bool,
    /// Whether serde takes the first branch that decodes. Only [`read_variants`](super::read_variants) sets it.
    pub is_untagged: bool,
    /// Each object's index by the JSON string that marks it. It is made on first use, when references can be followed.
    by_discriminator: OnceLock<Box<Discriminators>>,
}

type Discriminators = HashMap<String, usize>;

impl Union {
    pub(super) fn new(branches: Vec<Node>, exclusive: bool) -> Self {
        Self { branches, exclusive, is_untagged: false, by_discriminator: OnceLock::new() }
    }

    /// The branch whose tag is this JSON string, or that has no tag and requires it as its first key.
    pub fn marked(&self, schema: &Schema, string: &str) -> Option<usize> {
        let discriminator = |(index, branch)| {
            let Kind::Object(object) = &schema.resolve(branch).kind else { return None };
            let first = || object.properties.first().map(|property| json::quote(&property.name));
            Some((schema.tags(object).next().map(|(_, tag)| tag.json.clone()).or_else(first)?, index))
        };
        self.by_discriminator
            .get_or_init(|| Box::new(self.branches.iter().enumerate().filter_map(discriminator).collect()))
            .get(string)
            .copied()
    }
}

impl Schema {
    /// The required properties that take a single value, or else the first optional one.
    pub fn tags<'s>(&'s self, object: &'s ObjectSchema) -> impl Iterator<Item = (&'s Property, &'s Choice)> {
        let constants = object.properties.iter().filter_map(|property| match &self.resolve(&property.node).kind {
            Kind::Enum(choices) if choices.len() == 1 => Some((property, &choices[0])),
            _ => None,
        });
        constants.enumerate().filter(|(index, (property, _))| *index == 0 || property.required).map(|(_, tag)| tag)
    }
}
