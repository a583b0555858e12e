//! Writing unions, whose branches must not overlap in their strict forms.

use super::{SchemaFragment, Shape, Writer};
use crate::schema::{Kind, Node, ObjectSchema, Types, Union};

/// Checking for overlap compares each branch with every other.
const MAX_COMPARED: usize = 256;
/// Hashing this many bytes takes about as long as the rest of a look-up.
const LOOK_UP: usize = 64;

impl Writer<'_> {
    pub(super) fn union(&mut self, union: &Union) -> Result<SchemaFragment, String> {
        let (mut branches, mut converted, mut filled, mut referring) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let null_values = self.null_values;
        for (index, branch) in union.branches.iter().enumerate() {
            let (strict_forms, null_fillers, references) = (self.strict_forms, self.null_fillers, self.references);
            branches.push(self.node(branch)?);
            converted.extend((self.strict_forms > strict_forms).then_some(index));
            filled.extend((self.null_fillers > null_fillers).then_some(index));
            referring.extend((self.references > references).then_some(index));
        }
        // A null that stands for absence can be mistaken only for one that is a value.
        if self.null_values > null_values {
            converted.append(&mut filled);
        }
        self.require_disjoint(union, &converted)?;
        if self.rules.strict && self.deferred_error.is_ok() {
            self.deferred_error = self.require_disjoint(union, &referring);
        }
        Ok(Shape::Union(branches).into())
    }

    /// Refuses a union unless each of these branches is disjoint from every other.
    fn require_disjoint(&self, union: &Union, indices: &[usize]) -> Result<(), String> {
        for &index in indices {
            let mut others = union.branches.iter().enumerate().filter(|(other, _)| *other != index);
            let is_few = union.branches.len() <= MAX_COMPARED;
            if is_few && others.all(|(_, other)| self.are_disjoint(&union.branches[index], other)) {
                continue;
            }
            return self.fail_if_strict(if is_few && self.spend(0) {
                "has variants that could look alike in their strict spellings"
            } else {
                "has too many variants to tell apart in their strict spellings"
            });
        }
        Ok(())
    }

    /// Whether no value fits both nodes, in any form.
    fn are_disjoint(&self, a: &Node, b: &Node) -> bool {
        match (self.as_written(self.schema.resolve(a)), self.as_written(self.schema.resolve(b))) {
            _ if !self.spellings(a).meets(self.spellings(b)) => true,
            (Some(a), Some(b)) => self.rules_out(a, b) || self.rules_out(b, a),
            _ => false,
        }
    }

    /// The object with listed properties that strict mode writes for a node.
    fn as_written<'a>(&self, node: &'a Node) -> Option<&'a ObjectSchema> {
        match &node.kind {
            Kind::Object(object) if object.strict_form.is_none() => Some(object),
            Kind::Array(array) => self.as_written(array.strict_form.as_ref()?),
            _ => None,
        }
    }

    /// The types, null aside, that a node's values have in any form.
    fn spellings(&self, node: &Node) -> Types {
        let containers = Types::ARRAY.or(Types::OBJECT);
        let types = self.schema.types(node);
        let either = match &self.schema.resolve(node).kind {
            Kind::Object(object) => object.strict_form.is_some(),
            Kind::Array(array) => array.strict_form.is_some(),
            _ => types.meets(containers),
        };
        let scalars = Types::BOOLEAN.or(Types::NUMBER).or(Types::STRING);
        types.and(scalars.or(containers)).or(if either { containers } else { Types::NONE })
    }

    /// Whether `a` requires a property that `b` lacks, or that has other values in `b`. False once work runs out.
    fn rules_out(&self, a: &ObjectSchema, b: &ObjectSchema) -> bool {
        let spend = |key: &str| self.spend(1 + key.len() / LOOK_UP);
        let properties = a.properties.iter().take_while(|property| spend(&property.name));
        properties.filter(|property| property.required).any(|property| {
            let Some(other) = b.find(&property.name).map(|place| &b.properties[place]) else { return true };
            let (ours, theirs) = (self.schema.resolve(&property.node), self.schema.resolve(&other.node));
            match (&ours.kind, &theirs.kind) {
                _ if self.schema.types(&property.node).meets(Types::NULL) => false,
                (Kind::Enum(ours), Kind::Enum(theirs)) => {
                    let fewer = if ours.len() < theirs.len() { ours } else { theirs };
                    fewer.iter().all(|choice| spend(&choice.key)) && ours.is_disjoint(theirs)
                }
                _ => !self.spellings(&property.node).meets(self.spellings(&other.node)),
            }
        })
    }
}
