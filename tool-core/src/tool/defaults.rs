//! Writing a call's defaults into its arguments, so that hooks and approvers see all that the tool gets.

use serde_json::Value;

use super::Tool;
use super::refine::Refinement;
use super::signature::Parameter;
use crate::arguments::Tree;
use crate::decode::Filled;
use crate::json;
use crate::schema::{Kind, Node, Property, Schema};

impl Tool {
    /// Whether it has defaults, and someone looks at its arguments before it runs.
    #[inline]
    pub(super) fn shows_defaults(&self) -> bool {
        !self.defaulted.is_empty() && (self.confirm || !self.hooks.is_empty())
    }

    /// Checked arguments with their defaults. Those that `earlier` has are not evaluated again.
    pub(super) fn with_defaults(&self, arguments: &str, earlier: Option<&str>) -> Option<Filled> {
        let earlier = earlier.and_then(Tree::parse);
        if self.takes_whole {
            return self.decoders.first()?.with_defaults(arguments, earlier.as_ref());
        }
        let Kind::Object(root) = &self.schema.root.kind else { return None };
        let (sent, mut unseen) = (json::object(arguments), None);
        let mut all = sent.clone();
        for ((row, decoder), property) in self.defaulted.iter().zip(&*self.decoders).zip(&root.properties) {
            let earlier = earlier.as_ref().and_then(|earlier| earlier.get(row.name));
            let filled = match sent.members().find(|(name, _)| *name == row.name) {
                Some((_, json)) => decoder.with_defaults(json, earlier),
                None if row.refine.is_none() => None,
                None => match self.default(row, property, earlier) {
                    Ok(json) => json.map(|json| Filled { json, unseen: None }),
                    Err(Unseen) => {
                        unseen = Some(row.name.into());
                        None
                    }
                },
            };
            if let Some(filled) = filled {
                all.set(row.name, filled.json);
                unseen = unseen.or(filled.unseen);
            }
        }
        Some(Filled { json: all.finish(), unseen })
    }

    /// The JSON of a parameter's default, if it has one other than `None`.
    fn default(&self, row: &Parameter, property: &Property, earlier: Option<&Tree>) -> Result<Option<String>, Unseen> {
        if let Some(earlier) = earlier.filter(|_| property.node.default.is_some() || !property.null_is_absent) {
            return Ok(Some(earlier.text.into()));
        }
        let mut refinement = Refinement::new(&Value::Bool(true), String::new());
        refinement.choices = choices(&self.schema, &property.node);
        row.refine.ok_or(Unseen)?(&mut refinement);
        match refinement.default_json {
            // A type may be written in another way than it is read.
            Some(json) if crate::arguments::fits(&self.schema, &property.node, &json) => Ok(Some(json)),
            None if !refinement.hides_default => Ok(None),
            _ => Err(Unseen),
        }
    }
}

/// The JSON of each variant of an enum that has no data.
fn choices(schema: &Schema, node: &Node) -> Vec<String> {
    match &schema.resolve(node).kind {
        Kind::Enum(choices) => choices.iter().map(|choice| choice.json.clone()).collect(),
        Kind::Union(union) => union.branches.iter().flat_map(|branch| choices(schema, branch)).collect(),
        _ => Vec::new(),
    }
}

/// A default that cannot be written as JSON.
struct Unseen;
