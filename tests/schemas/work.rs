//! Arguments whose cost is their size times that of their schema.

use serde_json::{Value, json};

use crate::support::{Echo, faults, holding};

const TOO_COSTLY: &str = "too much work to check against this schema; send less at once";

#[test]
fn a_large_pattern_is_tried_only_on_text_that_it_can_afford() {
    let pattern = "^[a-z]{1,9000}!";
    let long = "a".repeat(1_000_000);
    let values = Echo::new(holding(json!({ "type": "string", "pattern": pattern })));
    assert!(values.send(json!({ "value": "abc!" })).is_ok());
    assert_eq!(faults(values.send(json!({ "value": long }))), TOO_COSTLY);

    let keys = Echo::new(json!({ "patternProperties": { pattern: {} }, "additionalProperties": false }));
    assert!(keys.send(json!({ "abc!": 1 })).is_ok());
    assert_eq!(faults(keys.send(json!({ long: 1 }))), TOO_COSTLY);
}

#[test]
fn a_usual_pattern_takes_long_text_beside_a_large_one() {
    let sent = json!({ "value": "a".repeat(9_000_000) });
    let mut schema = holding(json!({ "type": "string", "pattern": "^a" }));
    schema["properties"]["path"] = json!({ "type": "string", "pattern": "^.{1,4096}$" });
    assert!(Echo::new(schema).send(&sent) == Ok(sent));
}

#[test]
fn slips_deep_inside_unions_are_all_mended() {
    let tree = json!({ "anyOf": [{ "type": "integer" }, { "type": "array", "items": { "$ref": "#/$defs/tree" } }] });
    let mut schema = holding(json!({ "$ref": "#/$defs/tree" }));
    schema["$defs"] = json!({ "tree": tree });
    let nest = |item: Value| json!({ "value": (0..60).fold(json!(vec![item; 1_000]), |inner, n| json!([n, inner])) });
    assert_eq!(Echo::new(schema).send(nest(json!("1"))), Ok(nest(json!(1))));
}
