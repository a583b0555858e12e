//! Writing a call's defaults into its arguments, so that hooks and approvers see all that the tool gets.

use serde_json::Value;

use super::Tool;
use super::refine::Refinement;
use super::signature::Parameter;
use crate::arguments::{self, Tree};
use crate::decode::{Decoder, Filled};
use crate::json;
use crate::schema::{Kind, Node, Property, Schema, canonical};

impl Tool {
    /// Whether it has defaults, and a hook or an approver sees its arguments before it runs.
    #[inline]
    pub(super) fn shows_defaults(&self) -> bool {
        !self.defaulted.is_empty() && (self.confirm || !self.hooks.is_empty())
    }

    /// Checked arguments with their defaults. One that `earlier` has keeps its value.
    pub(super) fn with_defaults(&self, arguments: &str, earlier: Option<&str>) -> Option<Filled> {
        let earlier = earlier.and_then(Tree::parse);
        if self.takes_whole {
            return self.decoders.first()?.with_defaults(arguments, earlier.as_ref());
        }
        let Kind::Object(root) = &self.schema.root.kind else { return None };
        let (sent, mut unknown_default) = (json::object(arguments), None);
        let (mut shown, mut decoded) = (sent.clone(), sent.clone());
        for ((row, decoder), property) in self.defaulted.iter().zip(&*self.decoders).zip(&root.properties) {
            let earlier = earlier.as_ref().and_then(|earlier| earlier.get(row.name));
            let filled = match sent.members().find(|(name, _)| *name == row.name) {
                Some((_, json)) => decoder.with_defaults(json, earlier),
                None => self.default(row, property, decoder, earlier),
            };
            let Some(filled) = filled else { continue };
            for (object, json) in [(&mut shown, filled.shown), (&mut decoded, filled.decoded)] {
                if !json.is_empty() {
                    object.set(row.name, json);
                }
            }
            unknown_default = unknown_default.or(filled.unknown_default);
        }
        Some(Filled { shown: shown.finish(), decoded: decoded.finish(), unknown_default })
    }

    /// A parameter's default, if it has one. An empty text in the result means that the parameter is not added there.
    fn default(
        &self,
        row: &Parameter,
        property: &Property,
        decoder: &Decoder,
        earlier: Option<&Tree>,
    ) -> Option<Filled> {
        let (refine, node) = (row.refine?, &*property.node);
        let filled = |json: &str, is_decoded: bool| {
            Some(Filled {
                shown: json.into(),
                decoded: if is_decoded { json.into() } else { String::new() },
                unknown_default: None,
            })
        };
        // A standard type survives a round trip through JSON, so its default is evaluated once and kept as text.
        let (is_standard, has_default) =
            (!decoder.has_named_types(), node.default.is_some() || !property.null_is_absent);
        if let Some(earlier) =
            earlier.filter(|old| is_standard && has_default && arguments::fits(&self.schema, node, old.text))
        {
            return filled(earlier.text, true);
        }
        let mut refinement = Refinement::new(&Value::Bool(true), String::new());
        refinement.choices = choices(&self.schema, node);
        refine(&mut refinement);
        let Some(now) = refinement.default_json else {
            return refinement
                .hides_default
                .then(|| Filled { unknown_default: Some(row.name.into()), ..Filled::default() });
        };
        let json = earlier.map_or(&*now, |earlier| earlier.text);
        let is_constant = json == now && node.default.as_ref() == refinement.schema.get("default");
        match arguments::fits(&self.schema, node, json) {
            true => filled(json, is_standard || !is_constant),
            false if is_constant => filled(json, false),
            false => Some(Filled { unknown_default: Some(row.name.into()), ..Filled::default() }),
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

/// Arguments that a hook has changed, without the defaults that were only shown to it and that it left as they were.
pub(super) fn without_defaults(changed: &str, shown: &str, decoded: &str) -> Option<String> {
    fn strip(changed: &Tree, shown: Option<&Tree>, decoded: Option<&Tree>) -> String {
        let Some((shown, decoded)) = shown.zip(decoded).filter(|_| !changed.children.is_empty()) else {
            return changed.text.into();
        };
        let entry = |(index, child): (usize, &Tree)| match [shown, decoded].map(|old| old.counterpart(index, child)) {
            [Some(default), None] if canonical(default.text) == canonical(child.text) => None,
            [shown, decoded] => Some(child.entry(&strip(child, shown, decoded))),
        };
        changed.with_entries(&changed.children.iter().enumerate().filter_map(entry).collect::<Vec<_>>())
    }
    json::validate(changed).ok()?;
    Some(strip(&Tree::parse(changed)?, Tree::parse(shown).as_ref(), Tree::parse(decoded).as_ref()))
}
