//! The closed form of a schema, which is what a tool's arguments must be valid under.
//!
//! Every object that lists properties and is silent on others forbids them, and numbers have their type's bounds.

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::judge::members;

pub fn validator(schema: &Value) -> Validator {
    let mut root = schema.clone();
    close(&mut root, false);
    for (name, definition) in members(&schema["$defs"]) {
        for (name, is_part) in [(name.clone(), false), (format!("{name}-part"), true)] {
            root["$defs"][&name] = definition.clone();
            close(&mut root["$defs"][&name], is_part);
        }
    }
    jsonschema::options().should_validate_formats(false).build(&root).unwrap()
}

/// A schema that `is_part` of an object's description is closed by the schema that joins the parts.
fn close(node: &mut Value, is_part: bool) {
    let Some(node) = node.as_object_mut() else { return };
    let joins =
        node.contains_key("properties") || node.get("allOf").is_some_and(|all| all.to_string().contains("propert"));
    if joins && !is_part && !node.contains_key("additionalProperties") {
        node.entry("unevaluatedProperties").or_insert(false.into());
    }
    if let Some((min, max)) = node.get("format").and_then(Value::as_str).and_then(range) {
        node.entry("minimum").or_insert(min);
        node.entry("maximum").or_insert(max);
    }
    for (keyword, value) in node {
        match (keyword.as_str(), value) {
            ("$ref", Value::String(target)) if is_part || joins => target.push_str("-part"),
            ("allOf" | "anyOf" | "oneOf", Value::Array(all)) => {
                all.iter_mut().for_each(|one| close(one, is_part || joins))
            }
            ("prefixItems", Value::Array(all)) => all.iter_mut().for_each(|one| close(one, false)),
            ("properties" | "patternProperties", Value::Object(all)) => {
                all.values_mut().for_each(|one| close(one, false))
            }
            ("items" | "additionalProperties", one) => close(one, false),
            _ => {}
        }
    }
}

fn range(format: &str) -> Option<(Value, Value)> {
    Some(match format {
        "int32" => (json!(i32::MIN), json!(i32::MAX)),
        "uint32" => (json!(0), json!(u32::MAX)),
        "int64" | "int" => (json!(i64::MIN), json!(i64::MAX)),
        "uint64" | "uint" => (json!(0), json!(u64::MAX)),
        "float" => (json!(-3.402_823_5e38), json!(3.402_823_5e38)),
        _ => return None,
    })
}

/// One spelling for numbers that are equal as JSON values, such as `5` and `5.0`.
pub fn normal(value: &Value) -> Value {
    match value {
        Value::Array(items) => items.iter().map(normal).collect(),
        Value::Object(members) => members.iter().map(|(key, value)| (key.clone(), normal(value))).collect(),
        Value::Number(number) if number.is_f64() => match number.as_f64().unwrap() {
            float if float.fract() == 0.0 && float.abs() < 1e15 => json!(float as i64),
            float => json!(float),
        },
        _ => value.clone(),
    }
}

/// Asserts that a tool ran only on valid arguments, and that valid ones reached it as they were.
#[track_caller]
pub fn assert_faithful(closed: &Validator, sent: &Value, received: &Result<Value, String>) {
    if let Ok(received) = received {
        assert!(closed.is_valid(received), "ran on {received}, given {sent}");
    }
    if closed.is_valid(sent) {
        assert_eq!(received.as_ref().map(normal), Ok(normal(sent)), "given {sent}");
    }
}
