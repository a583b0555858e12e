//! What serde will do with a value, as far as the schema shows it.
//!
//! serde tries an untagged enum's variants in order, and knows none of the schema's limits. This follows the same
//! order to find the variant that the schema means, the errors on the way to it, and how much work that can take.

use std::collections::HashSet;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::DecodeError;
use super::observe::{Errors, POISON};
use crate::arguments::Tree;
use crate::json;
use crate::schema::{ArraySchema, Decimal, Kind, Node, Number, ObjectSchema, Schema, Types, Union, canonical};

/// The work that serde may do for any input, and for each value in it. Trying a type on a value counts 1.
const WORK: (usize, usize) = (20_000, 100);

/// Copying this many values to a buffer is one unit of work.
const COPIED: usize = 4;

/// What serde makes of a value as one type, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fit<'s> {
    Exact,
    /// The value is valid, but a number in it is rounded.
    Rounded,
    /// The value is not valid, and serde drops the keys that the type lacks.
    DropsKeys,
    /// The value is not valid, and serde may take it all the same, as when it is past a limit.
    Invalid,
    /// serde refuses it, for lack of this field or for another reason.
    Refused(Option<&'s str>),
}

const REFUSED: Fit<'static> = Fit::Refused(None);

/// The variant that a value is meant as.
#[derive(Clone, Copy, Default)]
pub(super) struct VariantChoice {
    index: usize,
    /// Whether serde might take an earlier variant, or a later one, and so round a number or break the schema.
    pub earlier_may_match: bool,
    pub later_may_match: bool,
    /// Whether an earlier variant fails only on an unknown name, which a `#[serde(alias)]` or `other` might accept.
    pub is_by_name: bool,
}

/// What is expected of decoding a value.
#[derive(Default)]
pub(super) struct Forecast<'s> {
    /// The errors that serde makes, if it takes each variant that is meant and every flattened `Option` is `Some`.
    pub errors: Errors<'s>,
    /// Whether those errors could also come about in another way.
    pub is_unsure: bool,
    pub earlier_may_match: bool,
    /// Whether a name is none of an enum's.
    has_unknown_name: bool,
}

pub(super) struct Prediction<'s> {
    pub schema: &'s Schema,
    pub forecast: Forecast<'s>,
    /// By the union, and where the value starts.
    choices: FxHashMap<(*const Union, *const u8), VariantChoice>,
    work_left: usize,
}

/// The fields that a struct shares with each variant of an enum flattened into it. serde decodes them only once.
type SharedFields<'s> = Vec<(*const Node, Fit<'s>, Forecast<'s>)>;

type FitResult<'s> = Result<Fit<'s>, DecodeError>;

impl<'s> Forecast<'s> {
    fn add(&mut self, other: &Self) {
        for (field, count) in &other.errors.missing {
            *self.errors.missing.entry(field).or_default() += count;
        }
        self.errors.others += other.errors.others;
        self.is_unsure |= other.is_unsure;
        self.has_unknown_name |= other.has_unknown_name;
        self.earlier_may_match |= other.earlier_may_match;
    }

    /// Counts the error with which serde rejects a variant.
    fn reject(&mut self, variant: &Node, fit: Fit<'s>) {
        match fit {
            Fit::Refused(Some(field)) => *self.errors.missing.entry(field).or_default() += 1,
            _ => self.errors.others += 1,
        }
        // In an enum with only some untagged variants, the tagged ones fail together, with a single error.
        let is_wrapper =
            matches!(&variant.kind, Kind::Object(object) if object.properties.len() == 1 && object.is_closed());
        let may_be_tagged = is_tagged(variant) || is_wrapper || matches!(variant.kind, Kind::Union(_));
        self.is_unsure |= may_be_tagged || fit == Fit::DropsKeys;
    }
}

impl<'s> Prediction<'s> {
    pub fn new(schema: &'s Schema, value: &Tree) -> Result<Self, DecodeError> {
        let work_left = WORK.0 + WORK.1 * value.size;
        let mut prediction = Self { schema, forecast: Forecast::default(), choices: FxHashMap::default(), work_left };
        // The error that ends a decoding counts too.
        if let refused @ Fit::Refused(_) = prediction.value(&schema.root, value)? {
            prediction.forecast.reject(&schema.root, refused);
        }
        Ok(prediction)
    }

    /// The node that a value is meant as, and the choices among untagged variants that lead to it.
    pub fn resolve(&self, node: &'s Node, value: &Tree) -> (&'s Node, Vec<VariantChoice>) {
        let (mut node, mut choices) = (self.schema.resolve(node), Vec::new());
        while let Kind::Union(union) = &node.kind
            && let Some(choice) = self.choices.get(&(std::ptr::from_ref(union), value.text.as_ptr()))
        {
            choices.extend(union.is_untagged.then_some(*choice));
            node = self.schema.resolve(&union.branches[choice.index]);
        }
        (node, choices)
    }

    fn spend(&mut self, work: usize) -> Result<(), DecodeError> {
        self.work_left = self.work_left.checked_sub(work).ok_or(DecodeError::TooCostly)?;
        Ok(())
    }

    /// Runs `attempt`, and returns its forecast without adding it to ours.
    fn isolated(
        &mut self,
        attempt: impl FnOnce(&mut Self) -> FitResult<'s>,
    ) -> Result<(Fit<'s>, Forecast<'s>), DecodeError> {
        let outer = take(&mut self.forecast);
        let fit = attempt(self)?;
        Ok((fit, std::mem::replace(&mut self.forecast, outer)))
    }

    fn value(&mut self, node: &'s Node, value: &Tree) -> FitResult<'s> {
        self.spend(1)?;
        self.node(node, value, None)
    }

    /// `shared` is given where the node is written in place as a variant.
    fn node(&mut self, node: &'s Node, value: &Tree, shared: Option<&mut SharedFields<'s>>) -> FitResult<'s> {
        Ok(match (&node.kind, value.types()) {
            _ if value.text == POISON && !matches!(node.kind, Kind::Ref(_) | Kind::Union(_)) => REFUSED,
            (_, Types::NULL) if node.nullable => Fit::Exact,
            (Kind::Ref(index), _) => self.node(&self.schema.definitions[*index].node, value, None)?,
            (Kind::Union(union), _) if union.is_untagged => {
                self.untagged(union, value, shared.unwrap_or(&mut vec![]))?
            }
            (Kind::Union(union), _) => self.tagged(union, value, shared.unwrap_or(&mut Vec::new()))?,
            (Kind::Any, _) => self.spend(value.size).map(|()| Fit::Exact)?,
            (Kind::Boolean, Types::BOOLEAN) => Fit::Exact,
            (Kind::Number(number), Types::NUMBER) => self::number(number, value.text),
            (Kind::Text(text), Types::STRING) if text.is_free() => Fit::Exact,
            (Kind::Text(text), Types::STRING) => {
                valid_if(json::unquote(value.text).is_some_and(|content| text.fault(&content).is_none()))
            }
            // serde also takes a unit variant as `{"Name": null}`.
            (Kind::Enum(choices), Types::OBJECT) => match &*value.children {
                [only] if only.text == "null" && choices.get(&canonical(only.key)).is_some() => Fit::Invalid,
                _ => REFUSED,
            },
            (Kind::Enum(choices), _) if choices.get(&canonical(value.text)).is_some() => Fit::Exact,
            (Kind::Enum(_), Types::STRING) => self.unknown_name(),
            (Kind::Array(array), Types::ARRAY) => self.array(array, value)?,
            (Kind::Object(object), Types::OBJECT) => self.object(object, value, shared)?,
            (Kind::Object(object), Types::ARRAY) if shared.is_none() || tag(object).is_some() => {
                self.fields_in_order(object, value)?
            }
            _ => REFUSED,
        })
    }

    fn unknown_name(&mut self) -> Fit<'s> {
        self.forecast.has_unknown_name = true;
        REFUSED
    }

    fn tagged(&mut self, union: &'s Union, value: &Tree, shared: &mut SharedFields<'s>) -> FitResult<'s> {
        let (had_unknown_name, mut refusal) = (self.forecast.has_unknown_name, REFUSED);
        for (index, variant) in union.branches.iter().enumerate() {
            let fit = self.node(variant, value, Some(shared))?;
            if fit < REFUSED {
                self.forecast.has_unknown_name = had_unknown_name;
                self.choose(union, value, VariantChoice { index, ..VariantChoice::default() });
                return Ok(fit);
            }
            refusal = refusal.max(fit);
        }
        // The key of an object may be a variant's name, too.
        self.forecast.has_unknown_name |= value.types() == Types::OBJECT;
        self.forecast.is_unsure |= value.types() == Types::OBJECT;
        Ok(refusal)
    }

    /// Every variant is tried, since the one that is meant can still fail on what only its type knows, such as a date.
    fn untagged(&mut self, union: &'s Union, value: &Tree, shared: &mut SharedFields<'s>) -> FitResult<'s> {
        self.spend(union.branches.len() + value.size / COPIED)?;
        let attempts =
            union.branches.iter().map(|variant| self.isolated(|this| this.node(variant, value, Some(shared))));
        let attempts = attempts.collect::<Result<Vec<_>, _>>()?;
        let first = |worst: Fit| attempts.iter().position(|(fit, _)| *fit <= worst);
        let meant = first(Fit::Exact).or_else(|| first(Fit::Rounded)).or_else(|| first(Fit::Invalid));

        let (earlier, rest) = attempts.split_at(meant.unwrap_or(attempts.len()));
        for (variant, (fit, forecast)) in union.branches.iter().zip(earlier) {
            self.forecast.add(forecast);
            self.forecast.reject(variant, *fit);
        }
        let Some(((fit, forecast), later)) = rest.split_first() else { return Ok(REFUSED) };
        let other_may_match =
            |attempts: &[(Fit, _)]| attempts.iter().any(|(fit, _)| matches!(fit, Fit::Rounded | Fit::Invalid));
        let choice = VariantChoice {
            index: earlier.len(),
            earlier_may_match: other_may_match(earlier),
            later_may_match: other_may_match(later),
            is_by_name: earlier.iter().any(|(_, own)| own.has_unknown_name)
                && !is_tagged(&union.branches[earlier.len()]),
        };
        self.forecast.is_unsure |= choice.is_by_name;
        self.forecast.add(forecast);
        self.forecast.earlier_may_match |= choice.earlier_may_match;
        self.choose(union, value, choice);
        Ok(*fit)
    }

    fn choose(&mut self, union: &Union, value: &Tree, choice: VariantChoice) {
        self.choices.insert((std::ptr::from_ref(union), value.text.as_ptr()), choice);
    }

    fn array(&mut self, array: &'s ArraySchema, value: &Tree) -> FitResult<'s> {
        let (count, mut seen) = (value.children.len(), HashSet::new());
        let is_unique = !array.unique || value.children.iter().all(|item| seen.insert(canonical(item.text)));
        let mut fit = match array.size.fault(count, "") {
            Some(_) if !array.positions.is_empty() => REFUSED,
            fault => valid_if(fault.is_none() && is_unique),
        };
        for (index, item) in value.children.iter().enumerate() {
            match self.value(array.item(index), item)? {
                refused @ Fit::Refused(_) => return Ok(refused),
                own => fit = fit.max(own),
            }
        }
        Ok(fit)
    }

    fn object(
        &mut self,
        object: &'s ObjectSchema,
        value: &Tree,
        mut shared: Option<&mut SharedFields<'s>>,
    ) -> FitResult<'s> {
        match tag(object).map(|(name, choice)| (name, choice, value.get(name))) {
            Some((name, _, None)) => return Ok(Fit::Refused(Some(name))),
            Some((_, choice, Some(sent))) if canonical(sent.text) != choice => return Ok(self.unknown_name()),
            _ => {}
        }
        let mut fit = valid_if(object.size.fault(value.children.len(), "").is_none());
        let mut required = object.properties.iter().filter(|property| property.required).count();
        for member in &value.children {
            let name = member.name();
            let property = object.property(&name);
            let own = match (property, object.member(&name)) {
                (Some(property), _) => self.field(&property.node, member, shared.as_deref_mut())?,
                (None, Some(node)) => self.value(node, member)?,
                (None, None) if object.is_closed() => REFUSED,
                (None, None) if object.patterns.is_empty() => Fit::DropsKeys,
                (None, None) => Fit::Invalid,
            };
            if own >= REFUSED {
                // It may be a field of a flattened `Option`, which fails without the rest.
                self.forecast.is_unsure |= property.is_some_and(|property| !property.required);
                return Ok(own);
            }
            required -= usize::from(property.is_some_and(|property| property.required) && required > 0);
            fit = fit.max(own);
        }
        let mut missing = object.properties.iter().filter(|property| required > 0 && property.required);
        Ok(missing.find(|field| value.get(&field.name).is_none()).map_or(fit, |field| Fit::Refused(Some(&field.name))))
    }

    fn field(&mut self, node: &'s Arc<Node>, value: &Tree, shared: Option<&mut SharedFields<'s>>) -> FitResult<'s> {
        let Some(shared) = shared.filter(|_| Arc::strong_count(node) > 1) else { return self.value(node, value) };
        if let Some((_, fit, forecast)) = shared.iter().find(|(known, ..)| *known == Arc::as_ptr(node)) {
            // The errors are counted again for each variant, though serde makes them once.
            self.forecast.is_unsure |= forecast.is_unsure || forecast.errors != Errors::default();
            self.forecast.earlier_may_match |= forecast.earlier_may_match;
            return Ok(*fit);
        }
        let (fit, forecast) = self.isolated(|this| this.value(node, value))?;
        self.forecast.add(&forecast);
        shared.push((Arc::as_ptr(node), fit, forecast));
        Ok(fit)
    }

    /// serde also reads a struct from an array of its fields. The schema shows their order only if all are required.
    fn fields_in_order(&mut self, object: &'s ObjectSchema, value: &Tree) -> FitResult<'s> {
        let (fields, count) = (&object.properties, value.children.len());
        let required = fields.iter().filter(|field| field.required).count();
        if object.is_map() || count < required || count > fields.len() {
            return Ok(REFUSED);
        }
        for (index, item) in value.children.iter().enumerate() {
            let mut best = REFUSED;
            for field in if required == fields.len() { &fields[index..=index] } else { fields } {
                best = best.min(self.isolated(|this| this.value(&field.node, item))?.0);
            }
            if best == REFUSED {
                return Ok(REFUSED);
            }
        }
        Ok(Fit::Invalid)
    }
}

/// Whether a variant is a name, or has a tag.
fn is_tagged(variant: &Node) -> bool {
    matches!(&variant.kind, Kind::Enum(_)) || matches!(&variant.kind, Kind::Object(object) if tag(object).is_some())
}

fn valid_if(is_valid: bool) -> Fit<'static> {
    if is_valid { Fit::Exact } else { Fit::Invalid }
}

fn number(number: &Number, json: &str) -> Fit<'static> {
    match Decimal::parse(json).filter(|value| number.rust_type.holds(json, value)) {
        None => REFUSED,
        Some(value) if !number.accepts(&value) => Fit::Invalid,
        Some(value) if number.rust_type.rounds(value) => Fit::Rounded,
        Some(_) => Fit::Exact,
    }
}

/// The name and value of a variant's tag, which serde reads before all else. schemars writes only tags in place.
fn tag(object: &ObjectSchema) -> Option<(&str, &str)> {
    object.properties.iter().find_map(|property| match &property.node.kind {
        Kind::Enum(choices) if property.required && choices.len() == 1 => Some((&*property.name, &*choices[0].key)),
        _ => None,
    })
}
