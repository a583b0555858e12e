//! The plainest node for a set of choices or alternatives.

use crate::json;
use crate::schema::{Choice, Choices, Decimal, Kind, Node, Types, Union};

/// Limits a node of one type to the choices that it takes.
pub(super) fn narrow(node: Node, types: Types, choices: &[Choice]) -> Node {
    let fits = |choice: &&Choice| match &node.kind {
        Kind::Text(text) => json::unquote(&choice.json).is_some_and(|value| text.fault(&value).is_none()),
        Kind::Number(number) => Decimal::parse(&choice.json).is_some_and(|value| number.fault(value).is_none()),
        _ => Types::of(&choice.json) == types,
    };
    let mut fitting = Box::<Choices>::default();
    fitting.extend(choices.iter().filter(fits).cloned());
    match types {
        _ if fitting.is_empty() => Kind::Never.into(),
        Types::NULL => node,
        _ => Kind::Enum(fitting).into(),
    }
}

/// A Rust enum's variants as they are, or the `T` of an `Option<T>`, which schemars writes as `T` or null.
pub(super) fn variants(mut nodes: Vec<Node>, is_untagged: bool) -> Node {
    if is_untagged && matches!(nodes[..], [_, Node { kind: Kind::Never, nullable: true, .. }]) {
        return Node { nullable: true, ..nodes.swap_remove(0) };
    }
    let mut union = Union::new(nodes, false);
    union.is_untagged = is_untagged;
    Kind::Union(union).into()
}

/// The plainest node that takes what any of `nodes` takes.
pub(super) fn union(nodes: Vec<Node>, exclusive: bool) -> Node {
    // Whether these take null is not known yet, and `oneOf` refuses a null that two branches take.
    let may_take_null = |node: &Node| matches!(node.kind, Kind::Any | Kind::Ref(_) | Kind::Union(_));
    if exclusive && nodes.len() > 1 && nodes.iter().any(may_take_null) {
        let branches = nodes.into_iter().filter(|node| !node.is_impossible()).collect();
        return Kind::Union(Union::new(branches, exclusive)).into();
    }
    let nulls = nodes.iter().filter(|node| node.nullable).count();
    let nullable = nulls == 1 || (nulls > 1 && !exclusive);
    let merge = nodes.iter().filter(|node| matches!(node.kind, Kind::Enum(_))).count() > 1;
    let mut branches: Vec<Node> = Vec::new();
    // For each JSON type, the branch that gathers its constants.
    let mut gathering: Vec<(Types, usize)> = Vec::new();
    for mut node in nodes {
        node.nullable = false;
        match &mut node.kind {
            Kind::Never => continue,
            Kind::Any if !exclusive => return node,
            Kind::Union(inner) if !exclusive && !inner.exclusive && node.description.is_empty() => {
                branches.append(&mut inner.branches);
                continue;
            }
            // Documented constants become one enum, whose values keep their own descriptions.
            Kind::Enum(choices) if merge && (choices.len() == 1 || node.description.is_empty()) => {
                choices.describe_first(&std::mem::take(&mut node.description));
                let types = Types::of(&choices[0].json);
                match gathering.iter().find(|(known, _)| *known == types).map(|(_, index)| &mut branches[*index].kind) {
                    Some(Kind::Enum(known)) if known.is_disjoint(choices) => {
                        known.extend(choices.iter().cloned());
                        continue;
                    }
                    Some(_) => {}
                    None => gathering.push((types, branches.len())),
                }
            }
            _ => {}
        }
        branches.push(node);
    }
    let node = match <[Node; 1]>::try_from(branches) {
        Ok([only]) => only,
        Err(branches) if branches.is_empty() => Kind::Never.into(),
        Err(branches) => Kind::Union(Union::new(branches, exclusive)).into(),
    };
    Node { nullable, ..node }
}
