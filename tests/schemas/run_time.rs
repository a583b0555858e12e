//! Schemas that are handed over as JSON.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Map, Value, json};
use tool_core::Dialect::*;

use crate::closed::{self, assert_faithful};
use crate::mutation::{mutate, mutations};
use crate::spelling::spell;
use crate::support::*;

/// A schema, and a value that is valid under it unless a `oneOf` overlaps.
fn schema_and_value() -> impl Strategy<Value = (Value, Value)> {
    let leaves = json!([
        [{}, [1, { "a": null }]],
        [{ "type": "null" }, null],
        [{ "type": "boolean", "default": "wrong" }, true],
        [{ "type": "integer", "minimum": 0, "exclusiveMaximum": 256 }, 7],
        [{ "type": "integer", "format": "int32", "multipleOf": 7 }, -14],
        [{ "type": "number", "exclusiveMinimum": 0, "maximum": 5.5 }, 0.25],
        [{ "type": ["string", "null"], "minLength": 1, "maxLength": 2 }, "éé"],
        [{ "type": "string", "pattern": "^[a-z7]+$" }, "red"],
        [{ "type": ["string", "integer", "boolean"] }, "7"],
        [{ "enum": ["red", "a", 1, null, true] }, "red"],
        [{ "enum": [[1, 1], { "a": 1 }] }, { "a": 1 }],
        [{ "type": ["string", "null"], "enum": ["red", "RED", 7] }, "RED"],
        [{ "const": 5, "description": "Five." }, 5],
        [{ "const": "a" }, "a"],
        [{ "allOf": [{ "type": "integer", "minimum": 1 }, { "maximum": 7 }] }, 7],
        [{ "type": "object" }, { "a": [] }],
        [{ "$ref": "#/$defs/list" }, { "next": { "next": null } }],
        [{ "$ref": "#/$defs/word" }, "a"],
        [{ "$ref": "#/$defs/word", "minLength": 2 }, "ab"],
    ]);
    let leaves: Vec<_> = crate::judge::items(&leaves).iter().map(|pair| (pair[0].clone(), pair[1].clone())).collect();
    prop::sample::select(leaves).prop_recursive(3, 12, 3, |inner| {
        (vec(inner, 1..4), 0..10, any::<u8>()).prop_map(|(parts, shape, bits)| {
            let (schemas, values): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let (one, value, count, flag) = (&schemas[0], &values[0], schemas.len(), bits & 8 != 0);
            let named = |all: &[Value]| {
                ["a", "b", "c d"].map(String::from).into_iter().zip(all.to_vec()).collect::<Map<_, _>>()
            };
            let required: Vec<_> = ["a", "b", "c d"].into_iter().take(count.min(usize::from(bits % 4))).collect();
            let object = json!({ "type": "object", "properties": named(&schemas), "required": required });
            match shape {
                0 => (json!({ "type": "array", "items": one, "uniqueItems": flag, "maxItems": 2 }), json!([value])),
                1 => (
                    json!({ "type": "array", "prefixItems": schemas, "items": flag, "minItems": count }),
                    json!(values),
                ),
                2 => (
                    json!({ "type": "object", "additionalProperties": one, "maxProperties": 2 }),
                    json!({ "k": value }),
                ),
                3 => (
                    json!({ "type": "object", "patternProperties": { "^[a7]": one }, "additionalProperties": flag }),
                    json!({ "a": value }),
                ),
                4 => (json!({ "anyOf": schemas }), values[count - 1].clone()),
                5 => (json!({ "oneOf": schemas }), values[count - 1].clone()),
                6 => (
                    json!({ "type": "object", "additionalProperties": one, "propertyNames": { "maxLength": 1 } }),
                    json!({ "k": value }),
                ),
                _ => (object, named(&values).into()),
            }
        })
    })
}

#[test]
fn random_schemas_break_no_rule_and_their_tools_run_on_valid_arguments_and_no_others() {
    for_all(400, (schema_and_value(), vec(mutations(), 12)), |((schema, value), rounds)| {
        let mut schema = holding(schema);
        schema["$defs"] = json!({
            "list": { "type": ["object", "null"], "properties": { "next": { "$ref": "#/$defs/list" } } },
            "word": { "type": "string", "maxLength": 3 },
        });
        let (closed, plain) = (closed::validator(&schema), json!({ "value": value }));
        let Ok(tool) = try_echo("take", schema.clone()) else { return assert!(!closed.is_valid(&plain), "{schema}") };
        let tool = Echo(toolset([tool]));
        // Closing the branches of a `oneOf` can hide that a value fits two of them.
        let as_given = jsonschema::validator_for(&schema).unwrap();
        let spellings = DIALECTS.map(|dialect| {
            let listed = only(&tool.0, dialect).schema;
            let spelt = spell(&plain, &listed).filter(|spelt| jsonschema::is_valid(&listed, spelt));
            if let Some(spelt) = spelt.as_ref().filter(|_| closed.is_valid(&plain) && as_given.is_valid(&plain)) {
                assert_eq!(tool.send(spelt).as_ref(), Ok(&plain), "{dialect:?}: {spelt} under {schema}");
            }
            spelt.unwrap_or(plain.clone())
        });
        for (mutations, spelt) in rounds.iter().zip(spellings.iter().chain([&plain; 6])) {
            let sent = mutate(spelt.clone(), mutations);
            let received = tool.send(&sent);
            assert!(received.iter().all(|received| as_given.is_valid(received)), "{sent} under {schema}");
            if received.is_ok() || as_given.is_valid(&sent) {
                assert_faithful(&closed, &sent, &received);
            }
        }
    });
}

#[test]
fn a_schema_that_cannot_be_read_is_an_error_naming_tool_place_and_cause() {
    let cases = [
        (json!(true), "its schema must be a JSON object"),
        (json!({ "type": "string" }), "no JSON object fits its schema"),
        (json!({ "properties": [] }), "`properties` must be an object"),
        (json!({ "required": [1] }), "`required` must list strings"),
        (holding(json!(false)), "no JSON object fits its schema"),
        (holding(json!(7)), "at `value`, a schema must be an object or a boolean"),
        (holding(json!({ "type": "dict" })), r#"at `value`, "dict" is not a JSON Schema type"#),
        (holding(json!({ "enum": "a" })), "at `value`, `enum` must be a list"),
        (holding(json!({ "minimum": "1" })), "at `value`, `minimum` must be a number"),
        (holding(json!({ "multipleOf": 0 })), "at `value`, `multipleOf` must be a number above 0"),
        (holding(json!({ "maxItems": -1 })), "at `value`, `maxItems` must be a whole number, 0 or more"),
        (holding(json!({ "pattern": 1 })), "at `value`, `pattern` must be a string"),
        (holding(json!({ "$ref": "#/none" })), r##"at `value`, `$ref` "#/none" names nothing in this schema"##),
        (holding(json!({ "$ref": "other.json" })), r#"at `value`, `$ref` "other.json" names nothing in this schema"#),
    ];
    for (schema, cause) in cases {
        assert_eq!(try_echo("odd", schema).unwrap_err().to_string(), format!("tool `odd`: {cause}"));
    }
}

#[test]
fn a_default_is_never_checked_or_filled_in() {
    let tool = Echo::new(json!({ "properties": { "n": { "type": "integer", "default": "many" } } }));
    assert_eq!(tool.send("{}"), Ok(json!({})));
    assert_eq!(tool.send(r#"{"n":null}"#), Ok(json!({})));
    let shown = json!({ "type": "integer", "description": r#"default: "many""# });
    assert_eq!(only(&tool.0, Anthropic).schema["properties"]["n"], shown);
}

#[test]
fn null_and_absence_stay_different_where_the_schema_allows_both() {
    let tool = Echo::new(json!({ "properties": { "due": { "type": ["string", "null"] } } }));
    assert_eq!(tool.send(r#"{"due":null}"#), Ok(json!({ "due": null })));
    assert_eq!(tool.send("{}"), Ok(json!({})));
    for dialect in DIALECTS {
        let entry = only(&tool.0, dialect);
        assert!([json!({}), json!({ "due": null })].iter().all(|sent| jsonschema::is_valid(&entry.schema, sent)));
        assert_eq!(entry.strict, matches!(dialect, Anthropic | Bedrock));
    }
    assert_eq!(notes(&tool.0, OpenAiChat), ["`take` is not strict: `due` gives null and absence different meanings"]);
}

#[test]
fn a_root_that_is_a_union_is_listed_under_input_and_unwrapped() {
    let open = |name: &str| json!({ "properties": { name: { "type": "integer" } }, "additionalProperties": true });
    let tool = Echo::new(json!({ "anyOf": [open("a"), open("b")] }));
    for dialect in DIALECTS {
        assert_eq!(only(&tool.0, dialect).schema["required"], json!(["input"]));
    }
    assert_eq!(tool.send(r#"{"input":{"a":1}}"#), Ok(json!({ "a": 1 })));
    assert_eq!(tool.send(r#"{"a":1}"#), Ok(json!({ "a": 1 })));
    assert_eq!(tool.send(r#"{"input":7}"#), Ok(json!({ "input": 7 })));
}

#[test]
fn older_drafts_and_openapi_are_understood() {
    let tool = Echo::new(json!({
        "definitions": { "a/b": { "type": "number", "minimum": 0, "exclusiveMinimum": true } },
        "properties": {
            "pair": { "items": [{ "$ref": "#/definitions/a~1b" }], "additionalItems": false },
            "note": { "type": "string", "nullable": true },
        },
    }));
    assert_eq!(tool.send(r#"{"pair":[1],"note":null}"#), Ok(json!({ "pair": [1], "note": null })));
    assert_eq!(
        faults(tool.send(r#"{"pair":[0,1]}"#)),
        "pair[0]: expected more than 0, got 0\npair: expected at most 1 item, got 2"
    );
}

#[test]
fn keywords_without_a_type_imply_it() {
    let tool = Echo::new(holding(json!({ "minimum": 1 })));
    assert_eq!(faults(tool.send(r#"{"value":true}"#)), "value: expected a number, got true");
}

#[test]
fn a_key_is_checked_against_every_pattern_that_it_matches() {
    let tool = Echo::new(json!({
        "properties": { "id": {} },
        "patternProperties": { "z$": { "maximum": 5 }, "^a": { "type": "integer" } },
    }));
    assert_eq!(tool.send(r#"{"az":"3","a":9}"#), Ok(json!({ "az": 3, "a": 9 })));
    assert_eq!(faults(tool.send(r#"{"az":9}"#)), "az: expected at most 5, got 9");
    assert_eq!(faults(tool.send(r#"{"az":"9"}"#)), "az: expected at most 5, got 9");
    assert_eq!(faults(tool.send(r#"{"b":9}"#)), "b: expected one of the keys id, or one matching ^a or z$");
    assert_eq!(notes(&tool.0, Mcp), [""; 0]);
}

#[test]
fn nested_keys_that_match_two_patterns_do_not_take_exponential_time() {
    let tool = Echo::new(json!({ "patternProperties": { "^a": { "$ref": "#" }, "z$": { "$ref": "#" } } }));
    let nested = |leaf| (0..60).fold(leaf, |inner, _| json!({ "az": inner }));
    assert_eq!(tool.send(nested(json!({}))), Ok(nested(json!({}))));
    assert_eq!(tool.send(nested(json!("{}"))), Ok(nested(json!({}))));
    assert!(faults(tool.send(nested(json!(1)))).ends_with("expected an object, got 1"));
}

#[test]
fn one_of_refuses_a_null_that_two_branches_take() {
    let tool = Echo::new(holding(json!({ "oneOf": [{}, { "type": "null" }] })));
    assert_eq!(
        faults(tool.send(r#"{"value":null}"#)),
        "value: expected a value that fits exactly one of the alternatives, got null"
    );
}

#[test]
fn variants_that_differ_only_in_null_and_absence_are_not_strict_for_openai() {
    let absent = json!({ "properties": { "value": { "type": "integer" } } });
    let tool = Echo::new(holding(json!({ "anyOf": [absent, holding(json!({ "type": "null" }))] })));
    let note = "`take` is not strict: `value` has variants that could look alike in their strict spellings";
    assert_eq!(notes(&tool.0, OpenAiChat), [note]);
    assert_eq!(notes(&tool.0, Anthropic), [""; 0]);
}

#[test]
fn variants_that_differ_only_in_null_and_absence_are_found_under_defs() {
    let absent = json!({ "properties": { "value": { "type": "integer" } } });
    let null = holding(json!({ "type": "null" }));
    for (mut named, other) in [(absent.clone(), &null), (null.clone(), &absent)] {
        named["description"] = "Large enough to be written once. ".repeat(20).into();
        let reference = json!({ "$ref": "#/$defs/named" });
        let tool = Echo::new(json!({
            "$defs": { "named": named },
            "properties": { "a": { "anyOf": [reference, other] }, "b": reference },
            "required": ["a", "b"],
        }));
        let note = "`take` is not strict: `a` has variants that could look alike in their strict spellings";
        assert_eq!(notes(&tool.0, OpenAiChat), [note]);
        assert_eq!(notes(&tool.0, Anthropic), [""; 0]);
    }
}

#[test]
fn a_number_out_of_range_is_not_mended_into_a_string_variant() {
    let tool = Echo::new(holding(json!({ "anyOf": [{ "type": "integer", "maximum": 100 }, { "type": "string" }] })));
    assert_eq!(faults(tool.send(r#"{"value":5000}"#)), "value: expected at most 100, got 5000");
    assert_eq!(tool.send(r#"{"value":"5000"}"#), Ok(json!({ "value": "5000" })));
}

#[test]
fn a_tag_with_a_default_chooses_the_variant_whose_faults_are_reported() {
    let pet =
        |kind| json!({ "properties": { "kind": { "const": kind, "default": kind }, "age": { "type": "integer" } } });
    let tool = Echo::new(holding(json!({ "oneOf": [pet("cat"), pet("dog")] })));
    let refusal = |value| faults(tool.send(json!({ "value": value })));
    assert_eq!(refusal(json!({ "kind": "dog", "age": "old" })), r#"value.age: expected an integer, got "old""#);
    assert_eq!(refusal(json!({ "kind": "cow" })), r#"value: expected `kind` to be one of "cat", "dog", got "cow""#);
    assert_eq!(
        refusal(json!("dog")),
        r#"value: expected an object whose `kind` is "cat" or an object whose `kind` is "dog", got "dog""#
    );
}

#[test]
fn variants_that_share_their_properties_are_named_by_what_they_require() {
    let either = [json!({ "required": ["id"] }), json!({ "required": ["name"] })];
    let tool = Echo::new(json!({ "properties": { "id": {}, "name": {} }, "oneOf": either }));
    assert_eq!(faults(tool.send("{}")), "expected an object with id or an object with name, got {}");
}

#[test]
fn what_zod_and_pydantic_add_costs_no_strictness_and_no_tokens() {
    let tool = Echo::new(json!({ "properties": {
        "note": { "anyOf": [{ "not": {} }, { "type": "string" }] },
        "pet_type": { "const": "cat", "title": "Pet Type" },
        "scores": { "propertyNames": { "type": "string" }, "additionalProperties": { "type": "number" } },
    } }));
    let lean = json!({
        "note": { "type": "string" },
        "pet_type": { "type": "string", "enum": ["cat"] },
        "scores": { "type": "object", "additionalProperties": { "type": "number" } },
    });
    assert_eq!(only(&tool.0, Mcp).schema["properties"], lean);
    assert_eq!(notes(&tool.0, OpenAiChat), [""; 0]);
    assert_eq!(faults(tool.send(r#"{"note":[]}"#)), "note: expected a string, got []");
}

#[test]
fn a_struct_with_no_fields_is_strict_once_it_denies_unknown_ones() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[serde(deny_unknown_fields)]
    struct Nothing {}

    let tool = Typed::<Nothing>::new();
    assert!(only(&tool.tools, Anthropic).strict && only(&tool.tools, OpenAiChat).strict);
    assert!(tool.send(r#"{"value":{}}"#).is_ok());
}

#[test]
fn an_optional_constant_beside_a_required_tag_is_no_tag() {
    let op = |op| json!({ "properties": { "op": { "const": op }, "as": { "const": "json" } }, "required": ["op"] });
    let tool = Echo::new(holding(json!({ "oneOf": [op("get"), op("put")] })));
    assert_eq!(faults(tool.send(r#"{"value":{"op":"put","as":"xml"}}"#)), r#"value.as: expected "json", got "xml""#);
}
