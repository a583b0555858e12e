//! Reading what a `$ref` leads to once, and deciding how it is written.

use super::Reader;
use crate::schema::parts::Parts;
use crate::schema::{Definition, Kind, Node, Schema};
use crate::text;

/// The weight above which a type that is used twice is written once.
const LARGE: usize = 600;
/// How many references and unions may follow each other with no array or object between them.
const MAX_CHAIN: usize = 12;

#[derive(Default)]
pub(super) struct DefinitionUse {
    count: usize,
    /// `None` while the definition is being read.
    weight: Option<usize>,
}

impl<'a> Reader<'a> {
    /// The index of the definition for these parts.
    pub(super) fn definition(&mut self, reference: &str, parts: &Parts<'a>) -> Result<usize, String> {
        let fresh = self.usage.len();
        let index = *self.known.entry(parts.identity()).or_insert(fresh);
        if index == fresh {
            let name = text::to_name(reference.rsplit('/').next().unwrap_or_default(), 48);
            self.schema.definitions.push(Definition { name, ..Definition::default() });
            self.usage.push(DefinitionUse::default());
            let outer = std::mem::take(&mut self.weight);
            self.spend_on_node(parts, |part| part.referred)?;
            let mut node = self.shape(parts)?;
            self.annotate(&mut node, parts, true);
            self.schema.definitions[index].node = node;
            self.usage[index].weight = Some(std::mem::replace(&mut self.weight, outer));
        }
        self.usage[index].count += 1;
        match self.usage[index].weight {
            Some(weight) => self.weight = self.weight.saturating_add(weight),
            None => self.schema.definitions[index].recursive = true,
        }
        Ok(index)
    }

    pub(super) fn finish(self) -> Result<Schema, String> {
        let mut schema = self.schema;
        let mut names = std::collections::HashSet::new();
        let mut chains = vec![None; self.usage.len()];
        for (index, usage) in self.usage.iter().enumerate() {
            resolve_types(&mut schema, &mut chains, index, 0)?;
            let definition = &mut schema.definitions[index];
            definition.inline = !definition.recursive && (usage.count == 1 || usage.weight <= Some(LARGE));
            while !definition.inline && !names.insert(definition.name.clone()) {
                definition.name = format!("{}{index}", definition.name);
            }
        }
        schema.gaps.dedup();
        Ok(schema)
    }
}

/// Works out a definition's types, and returns the length of the chain that starts at it.
fn resolve_types(
    schema: &mut Schema,
    chains: &mut [Option<usize>],
    index: usize,
    above: usize,
) -> Result<usize, String> {
    if above + chains[index].unwrap_or(0) > MAX_CHAIN {
        return Err(format!("`$ref` and unions form a loop, or a chain of more than {MAX_CHAIN} steps"));
    }
    if let Some(length) = chains[index] {
        return Ok(length);
    }
    let mut next = Vec::new();
    references(&schema.definitions[index].node, 1, &mut next);
    let mut length = 0;
    for (target, steps) in next {
        length = length.max(steps + resolve_types(schema, chains, target, above + steps)?);
    }
    schema.definitions[index].types = schema.types(&schema.definitions[index].node);
    chains[index] = Some(length);
    Ok(length)
}

/// The references that apply to the same value as `node`, each with the steps that lead to it.
fn references(node: &Node, steps: usize, found: &mut Vec<(usize, usize)>) {
    match &node.kind {
        Kind::Ref(index) => found.push((*index, steps)),
        Kind::Union(union) => union.branches.iter().for_each(|branch| references(branch, steps + 1, found)),
        _ => {}
    }
}
