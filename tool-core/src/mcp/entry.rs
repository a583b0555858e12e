//! Repairing an entry of a server's tool list, where it is invalid but its meaning is plain.
//!
//! PHP writes an empty map as `[]`, Lua an empty list as `{}`, and Go either as `null`. Schemas written by hand use
//! their language's names for types. Only keywords are repaired: never a name, and never data such as a `default`.

use serde_json::{Map, Number, Value, json};

/// The keywords that hold a schema or a list of schemas.
const SUBSCHEMAS: &str = "additionalItems additionalProperties allOf anyOf contains else if items not oneOf \
    prefixItems propertyNames then unevaluatedItems unevaluatedProperties";
/// The keywords that hold schemas by name.
const MAPS: &str = "$defs definitions dependentSchemas patternProperties properties";
const LISTS: &str = "allOf anyOf oneOf prefixItems required";
const NUMBERS: &str = "exclusiveMaximum exclusiveMinimum maxItems maxLength maxProperties maximum \
    minItems minLength minProperties minimum multipleOf";

/// Each JSON Schema type, with its spellings.
const TYPES: [(&str, &str); 7] = [
    ("array", "array list set tuple"),
    ("boolean", "boolean bool"),
    ("integer", "integer int int32 int64 long"),
    ("null", "null nil none"),
    ("number", "number decimal double float float32 float64"),
    ("object", "object dict map"),
    ("string", "string str text"),
];

pub(super) fn repair(entry: &mut Value) {
    let Some(fields) = entry.as_object_mut() else { return };
    let is_hint = |key: &String, value: &mut Value| key.ends_with("Hint") && value.is_boolean();
    // Fields that we never use are dropped, so that a fault in one does not lose the tool.
    fields.retain(|key, value| match key.as_str() {
        "name" | "inputSchema" => true,
        "description" => value.is_string(),
        "annotations" => value.as_object_mut().map(|hints| hints.retain(is_hint)).is_some(),
        _ => false,
    });
    if let Some(schema) = fields.get_mut("inputSchema") {
        repair_schema(schema);
    }
}

fn repair_schema(schema: &mut Value) {
    if is_empty(schema) {
        *schema = json!({});
    } else if let Some(name) = schema.as_str().and_then(type_name) {
        *schema = json!({ "type": name });
    }
    let Some(keywords) = schema.as_object_mut() else { return };
    let flagged = flagged_as_required(keywords);
    keywords.retain(|keyword, value| repair_keyword(keyword, value));
    if !flagged.is_empty()
        && let Some(required) = keywords.entry("required").or_insert(json!([])).as_array_mut()
    {
        required.extend(flagged);
    }
}

/// The properties that say `required: true` themselves, as in draft 3.
fn flagged_as_required(keywords: &Map<String, Value>) -> Vec<Value> {
    let properties = keywords.get("properties").and_then(Value::as_object).into_iter().flatten();
    properties.filter(|(_, schema)| schema["required"] == true).map(|(name, _)| name.as_str().into()).collect()
}

/// Repairs one keyword's value, and says whether the keyword stays.
fn repair_keyword(keyword: &str, value: &mut Value) -> bool {
    match (keyword, &mut *value) {
        ("const" | "default", _) => {}
        (_, Value::Null) | ("required", Value::Bool(_)) => return false,
        ("required", Value::String(name)) => *value = json!([name]),
        ("type", Value::Array(names)) => return !names.is_empty() && names.iter_mut().all(repair_type),
        ("type", name) => return repair_type(name),
        (_, Value::Object(members)) if is_in(LISTS, keyword) && members.is_empty() => return false,
        (_, Value::Object(members)) if is_in(MAPS, keyword) => members.values_mut().for_each(repair_schema),
        (_, Value::Array(items)) if is_in(MAPS, keyword) && items.is_empty() => *value = json!({}),
        (_, Value::Array(items)) if is_in(SUBSCHEMAS, keyword) && (keyword == "items" || is_in(LISTS, keyword)) => {
            items.iter_mut().for_each(repair_schema);
        }
        (_, schema) if is_in(SUBSCHEMAS, keyword) => repair_schema(schema),
        (_, Value::String(text)) if is_in(NUMBERS, keyword) => match text.parse::<Number>() {
            Ok(number) => *value = number.into(),
            // An infinite bound is no bound.
            Err(_) => return !text.ends_with("Infinity"),
        },
        _ => {}
    }
    true
}

/// Corrects a type's name, and returns false if it means any value. An unknown name is reported later.
fn repair_type(name: &mut Value) -> bool {
    let written = if name.is_null() { "null" } else { name.as_str().unwrap_or("?") };
    let is_any = written.is_empty() || is_in("any mixed unknown", &written.to_ascii_lowercase());
    if let Some(proper) = type_name(written) {
        *name = proper.into();
    }
    !is_any
}

fn type_name(written: &str) -> Option<&'static str> {
    let written = written.to_ascii_lowercase();
    TYPES.iter().find(|(_, spellings)| is_in(spellings, &written)).map(|(name, _)| *name)
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty)
}

fn is_in(words: &str, word: &str) -> bool {
    words.split(' ').any(|known| known == word)
}
