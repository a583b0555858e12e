//! Finding, when a tool is built, a variant of an untagged enum that serde always reads as an earlier one.

use std::collections::HashSet;

use crate::schema::{Kind, Node, Number, ObjectSchema, Schema, Union};

/// Fails if a union offers a form that no call could use. `node` is the one that holds it.
pub(super) fn check(schema: &Schema, node: &Node, union: &Union) -> Result<(), String> {
    let mut comparison = Comparison { schema, open: HashSet::new() };
    for (index, later) in union.branches.iter().enumerate() {
        for form in forms(schema, later) {
            // The first variant that takes the form's values decides what becomes of them.
            let mut earlier = union.branches[..index].iter().enumerate();
            let taker = earlier.find_map(|(place, earlier)| Some((place, comparison.takes(earlier, form)?)));
            if let Some((place, Some(loss))) = taker {
                let (earlier, later) = (place + 1, index + 1);
                let named = schema.definitions.iter().find(|definition| std::ptr::eq(&definition.node, node));
                let name = named.map_or("an untagged enum".into(), |definition| format!("`{}`", definition.name));
                return Err(format!(
                    "serde would read variant {later} of {name} as variant {earlier}, and {loss}. \
                     Put variant {later} first, give the enum a tag, or make variant {earlier} refuse such values, \
                     as `#[serde(deny_unknown_fields)]` does with keys"
                ));
            }
        }
    }
    Ok(())
}

/// A node's alternatives, or the node itself.
fn forms<'s>(schema: &'s Schema, node: &'s Node) -> Vec<&'s Node> {
    match &schema.resolve(node).kind {
        Kind::Union(union) => union.branches.iter().flat_map(|branch| forms(schema, branch)).collect(),
        _ => vec![node],
    }
}

/// What is lost when one type reads another's values.
type Loss = Option<String>;

struct Comparison<'s> {
    schema: &'s Schema,
    /// The pairs that are being compared, since a type may hold itself.
    open: HashSet<(*const Node, *const Node)>,
}

impl<'s> Comparison<'s> {
    /// `None` unless serde is sure to take the values of `later` as `earlier`.
    fn takes(&mut self, earlier: &'s Node, later: &'s Node) -> Option<Loss> {
        // A named type may check its value in code that the schema does not show.
        let is_named = matches!(earlier.kind, Kind::Ref(_));
        let (earlier, later) = (self.schema.resolve(earlier), self.schema.resolve(later));
        let pair = (std::ptr::from_ref(earlier), std::ptr::from_ref(later));
        if pair.0 == pair.1 {
            return Some(None);
        }
        if self.open.len() > 64 || !self.open.insert(pair) {
            return None;
        }
        let loss = match (&earlier.kind, &later.kind) {
            (Kind::Any, _) | (Kind::Boolean, Kind::Boolean) => Some(None),
            (_, Kind::Union(union)) => union
                .branches
                .iter()
                .try_fold(None, |loss: Loss, branch| self.takes(earlier, branch).map(|own| loss.or(own))),
            (Kind::Union(union), _) => union.branches.iter().find_map(|branch| self.takes(branch, later)),
            (Kind::Enum(ours), Kind::Enum(theirs)) => {
                theirs.iter().all(|choice| ours.get(&choice.key).is_some()).then_some(None)
            }
            (Kind::Text(ours), Kind::Text(theirs)) if !is_named && ours.is_free() => {
                (ours.format.is_none() || ours.format == theirs.format).then_some(None)
            }
            (Kind::Number(ours), Kind::Number(theirs)) if !is_named && ours.rust_type == theirs.rust_type => {
                Some(broken_limit(ours, theirs))
            }
            (Kind::Array(ours), Kind::Array(theirs)) if ours.size.max.is_none() && theirs.positions.is_empty() => {
                self.takes(&ours.items, &theirs.items)
            }
            (Kind::Object(ours), Kind::Object(theirs)) => self.takes_object(ours, theirs),
            _ => None,
        };
        self.open.remove(&pair);
        loss
    }

    fn takes_object(&mut self, ours: &'s ObjectSchema, theirs: &'s ObjectSchema) -> Option<Loss> {
        let mut required = ours.properties.iter().filter(|field| field.required);
        if ours.is_map() || !required.all(|field| theirs.property(&field.name).is_some_and(|own| own.required)) {
            return None;
        }
        let mut loss = None;
        for field in &theirs.properties {
            let own = match ours.property(&field.name) {
                Some(property) => self.takes(&property.node, &field.node)?,
                None if ours.is_closed() => return None,
                None => Some(format!("drop `{}`", field.name)),
            };
            loss = loss.or(own);
        }
        match theirs.is_map() {
            true if ours.is_closed() => None,
            true => Some(loss.or(Some("drop the keys of its map".into()))),
            false => Some(loss),
        }
    }
}

/// A limit of one number that another of the same Rust type does not keep.
fn broken_limit(ours: &Number, theirs: &Number) -> Loss {
    // A minimum of 1 may be that of a `NonZero` type, which serde does enforce.
    let mut limits = ours.bounds.iter().filter(|bound| (bound.keyword, &*bound.json) != ("minimum", "1"));
    let broken = limits.find(|bound| {
        let mut alike = theirs.bounds.iter().filter(|other| other.keyword == bound.keyword);
        !alike.any(|other| other.value == bound.value || bound.broken_by(&other.value).is_none())
    })?;
    Some(format!("let a value past its `{}` of {}", broken.keyword, broken.json))
}
