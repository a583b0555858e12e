//! Reading the keywords that hold no subschema.

use std::collections::HashSet;

use serde_json::Value;

use super::parts::{Parts, list};
use super::scalar::Bound;
use super::{Choice, Decimal, Number, NumberType, Size, Types, canonical};
use crate::{json, text};

/// The keywords that constrain each type.
const TYPE_KEYWORDS: [(Types, &[&str]); 4] = [
    (
        Types::OBJECT,
        &[
            "properties",
            "required",
            "additionalProperties",
            "patternProperties",
            "propertyNames",
            "minProperties",
            "maxProperties",
            "unevaluatedProperties",
        ],
    ),
    (Types::ARRAY, &["items", "prefixItems", "minItems", "maxItems", "uniqueItems", "unevaluatedItems"]),
    (Types::STRING, &["pattern", "minLength", "maxLength"]),
    (Types::NUMBER, &["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"]),
];

/// Whether the parts constrain values of any of these types.
pub(super) fn constrain(parts: &Parts, types: Types) -> bool {
    TYPE_KEYWORDS.iter().any(|(of, keywords)| of.meets(types) && keywords.iter().any(|keyword| parts.has(keyword)))
}

/// The types that the parts allow. Where none has `type`, their keywords decide if we are to `infer`.
pub(super) fn types(parts: &Parts, infer: bool) -> Result<Types, String> {
    let named = |name: &Value| {
        let found = Types::NAMED.iter().find(|(known, _)| name == known);
        found
            .map(|(_, types)| *types)
            .ok_or_else(|| format!("{} is not a JSON Schema type", text::excerpt(&name.to_string(), 200)))
    };
    let mut allowed = Types::ALL;
    for value in parts.all("type") {
        let names = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        allowed = allowed.and(names.iter().try_fold(Types::NONE, |all, name| named(name).map(|one| all.or(one)))?);
    }
    if !infer || parts.has("type") || parts.has("enum") || parts.has("const") {
        return Ok(allowed);
    }
    let implied = TYPE_KEYWORDS.iter().filter(|(types, _)| constrain(parts, *types));
    Ok(implied.map(|(types, _)| *types).reduce(Types::or).unwrap_or(Types::ALL))
}

/// The values that every `enum` and `const` allows, if there is one.
pub(super) fn choices(parts: &Parts) -> Result<Option<Vec<Choice>>, String> {
    let enums = parts.all("enum").map(|values| list("enum", values));
    let mut common: Option<Vec<Choice>> = None;
    for values in enums.chain(parts.all("const").map(|value| Ok(std::slice::from_ref(value)))) {
        let choice = |json: String| Choice { key: canonical(&json), json, description: String::new() };
        let choices: Vec<_> = values?.iter().map(json::sorted).map(choice).collect();
        let mut keys: HashSet<_> = choices.iter().map(|choice| choice.key.clone()).collect();
        common.get_or_insert(choices).retain(|choice| keys.remove(&choice.key));
    }
    Ok(common)
}

pub(super) fn size(parts: &Parts, min: &'static str, max: &'static str) -> Result<Size, String> {
    let counts = |keyword| {
        let count = |value: &Value| value.as_f64().filter(|count| *count >= 0.0 && count.fract() == 0.0);
        let counts = parts.all(keyword).map(|value| count(value).map(|count| count as usize));
        counts.collect::<Option<Vec<_>>>().ok_or_else(|| format!("`{keyword}` must be a whole number, 0 or more"))
    };
    Ok(Size { min: counts(min)?.into_iter().max().unwrap_or(0), max: counts(max)?.into_iter().min() })
}

/// Whether this is what schemars puts under `not` for `NonZeroI32` and its like.
pub(super) fn is_zero(schema: &Value) -> bool {
    *schema == serde_json::json!({ "const": 0 })
}

/// The constraints on a number. If we are to `infer`, its `format` is one.
pub(super) fn number(parts: &Parts, integer: bool, infer: bool) -> Result<Number, String> {
    let mut bounds: Vec<Bound> = Vec::new();
    let mut add = |keyword: &'static str, json: String, shown| {
        let value = Decimal::parse(&json).ok_or_else(|| format!("`{keyword}` must be a number"))?;
        let json = value.integer_text().filter(|digits| digits.len() < 20).unwrap_or(json);
        let bound = Bound { keyword, value, json, shown };
        match bounds.iter_mut().find(|old| old.keyword == keyword && keyword != "multipleOf") {
            Some(old) if keyword.ends_with("inimum") == (value > old.value) && value != old.value => {
                *old = Bound { shown: shown || old.shown, ..bound };
            }
            Some(_) => {}
            None => bounds.push(bound),
        }
        Ok::<_, String>(())
    };
    for (plain, exclusive) in [("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")] {
        for part in &parts.list {
            // Draft 4 has a flag where later drafts have a number.
            let flag = part.keywords.get(exclusive).and_then(Value::as_bool);
            if let Some(value) = part.keywords.get(plain) {
                add(if flag == Some(true) { exclusive } else { plain }, value.to_string(), true)?;
            }
            if let Some(value) = part.keywords.get(exclusive).filter(|_| flag.is_none()) {
                add(exclusive, value.to_string(), true)?;
            }
        }
    }
    for step in parts.all("multipleOf") {
        step.as_f64().filter(|step| *step > 0.0).ok_or("`multipleOf` must be a number above 0")?;
        add("multipleOf", step.to_string(), true)?;
    }
    if parts.all("not").any(is_zero) {
        add("not", "0".into(), false)?;
    }
    let format = parts.all("format").find_map(Value::as_str).filter(|_| infer).unwrap_or_default();
    let (min, max) = range(format);
    let rust_type = match Decimal::parse(&min).zip(Decimal::parse(&max)) {
        Some((min, max)) if integer => NumberType::Integer(min, max),
        _ if format == "float" => NumberType::F32,
        _ => NumberType::F64,
    };
    add("minimum", min, false)?;
    add("maximum", max, false)?;
    let has_exclusive_bound = bounds.iter().any(|bound| bound.keyword.starts_with("exclusive"));
    let free_digits = bounds.iter().map(Bound::free_digits).fold(super::scalar::FEW_DIGITS, usize::min);
    Ok(Number { integer, bounds, rust_type, has_exclusive_bound, free_digits })
}

/// The range of the Rust type that a numeric `format` names.
fn range(format: &str) -> (String, String) {
    let bits = |width: &str| match width {
        "" => Some(usize::BITS),
        _ => width.parse().ok().filter(|bits| [8, 16, 32, 64, 128].contains(bits)),
    };
    if let Some(bits) = format.strip_prefix("uint").and_then(bits) {
        ("0".into(), (u128::MAX >> (128 - bits)).to_string())
    } else if let Some(bits) = format.strip_prefix("int").and_then(bits) {
        ((i128::MIN >> (128 - bits)).to_string(), (i128::MAX >> (128 - bits)).to_string())
    } else {
        let max = if format == "float" { format!("{:e}", f32::MAX) } else { format!("{:e}", f64::MAX) };
        (format!("-{max}"), max)
    }
}
