//! What each kind of Rust type becomes for each provider.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};
use tool_core::Dialect::{self, *};
use tool_core::{tool, tools};

use crate::judge::{items, members, subschemas};
use crate::support::*;
use crate::types::*;

/// The schema of a parameter of type `T`.
#[track_caller]
fn shape<T: Parameter>(dialect: Dialect) -> Value {
    only(&Typed::<T>::new().tools, dialect).schema["properties"]["value"].take()
}

fn record(properties: Value, required: &[&str]) -> Value {
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}

#[test]
fn numbers_have_no_format_and_refused_bounds_move_into_the_description() {
    assert_eq!(shape::<u8>(Anthropic), json!({ "type": "integer", "description": "minimum: 0, maximum: 255" }));
    for dialect in [OpenAiChat, Gemini, Mcp] {
        assert_eq!(shape::<u8>(dialect), json!({ "type": "integer", "minimum": 0, "maximum": 255 }));
        assert_eq!(shape::<usize>(dialect), json!({ "type": "integer", "minimum": 0 }));
        assert_eq!(shape::<f32>(dialect), json!({ "type": "number" }));
    }
    assert_eq!(faults(decode::<u8>("256")), "value: expected at most 255, got 256");
}

#[test]
fn a_string_format_is_kept_where_the_provider_knows_it_and_described_elsewhere() {
    fn kept<T: Parameter>() -> [bool; 4] {
        [Anthropic, OpenAiChat, Gemini, Mcp].map(|dialect| {
            let shape = shape::<T>(dialect);
            assert_ne!(shape["format"].is_string(), shape["description"].to_string().contains("format: "), "{shape}");
            shape["format"].is_string()
        })
    }
    assert_eq!([kept::<chrono::DateTime<chrono::Utc>>(), kept::<chrono::NaiveDate>()], [[true; 4]; 2]);
    assert_eq!([kept::<uuid::Uuid>(), kept::<std::net::Ipv4Addr>()], [[true, true, false, true]; 2]);
    assert_eq!(kept::<url::Url>(), [true, false, false, true]);
    let unknown = [kept::<std::net::IpAddr>(), kept::<chrono::NaiveTime>(), kept::<chrono::NaiveDateTime>()];
    assert_eq!(unknown, [[false, false, false, true]; 3]);
}

/// Search.
#[tool]
async fn search(query: Option<String>, #[arg(default = true)] exact: bool) -> String {
    format!("{query:?} {exact}")
}

#[test]
fn options_and_defaults_are_optional_except_for_openai_where_they_are_nullable() {
    let tools = tools![search];
    for dialect in [Anthropic, Bedrock, Gemini, Mcp] {
        let schema = only(&tools, dialect).schema;
        assert_eq!(schema.get("required"), None);
        assert_eq!(schema["properties"]["query"], json!({ "type": "string" }));
        assert_eq!(schema["properties"]["exact"]["type"], "boolean");
    }
    let nullable = json!({
        "query": { "type": ["string", "null"] },
        "exact": { "type": ["boolean", "null"], "description": "default: true" },
    });
    assert_eq!(only(&tools, OpenAiChat).schema, record(nullable, &["query", "exact"]));
    assert_eq!(call(&tools, "search", r#"{"query":null,"exact":null}"#).unwrap(), "None true");
}

/// List.
#[tool]
async fn list(#[arg(default = Some(10))] limit: Option<i32>) -> String {
    format!("{limit:?}")
}

#[test]
fn an_option_whose_default_is_not_none_can_be_null_or_left_out() {
    let tools = tools![list];
    assert_eq!(call(&tools, "list", "{}").unwrap(), "Some(10)");
    assert_eq!(call(&tools, "list", r#"{"limit":null}"#).unwrap(), "None");
    for dialect in DIALECTS {
        let schema = only(&tools, dialect).schema;
        assert!([json!({}), json!({ "limit": null })].iter().all(|sent| jsonschema::is_valid(&schema, sent)));
    }
    assert_eq!(notes(&tools, Anthropic), [""; 0]);
    assert_eq!(notes(&tools, OpenAiChat), ["`list` is not strict: `limit` gives null and absence different meanings"]);
}

#[test]
fn an_optional_enum_has_no_type_list() {
    let colour = json!({ "type": "string", "enum": ["red", "green", "blue"] });
    assert_eq!(shape::<Option<Colour>>(Anthropic), colour);
    assert_eq!(shape::<Vec<Option<Colour>>>(Anthropic)["items"], json!({ "anyOf": [colour, { "type": "null" }] }));
}

#[test]
fn documented_variants_are_one_enum_with_their_docs_in_the_description() {
    for dialect in DIALECTS {
        assert_eq!(
            shape::<Size>(dialect),
            json!({ "type": "string", "description": r#""S": small"#, "enum": ["L", "S"] })
        );
    }
}

#[test]
fn enums_with_data_are_any_of_in_all_four_taggings() {
    for dialect in DIALECTS {
        let shapes =
            [shape::<External>(dialect), shape::<Op>(dialect), shape::<Adjacent>(dialect), shape::<Untagged>(dialect)];
        assert_eq!(shapes.each_ref().map(|shape| items(&shape["anyOf"]).len()), [4, 3, 4, 4]);
        assert!(shapes.iter().flat_map(subschemas).all(|node| node.get("oneOf").is_none()));
    }
}

#[test]
fn a_parents_fields_are_copied_into_each_branch_of_a_flattened_enum() {
    let shape = shape::<Parent>(Anthropic);
    let required: Value = items(&shape["anyOf"]).iter().map(|branch| branch["required"].clone()).collect();
    assert_eq!(required, json!([["id", "op"], ["id", "op", "amount"], ["id", "op", "x", "y"]]));
}

#[test]
fn a_documented_field_of_a_named_type_is_inlined_with_both_descriptions() {
    let home = &shape::<Profile>(Anthropic)["properties"]["home"];
    assert_eq!((&home["type"], &home["description"]), (&json!("object"), &json!("Where they live.\nA place.")));
}

#[test]
fn a_large_type_used_twice_is_written_once_and_its_ref_has_no_siblings() {
    for dialect in DIALECTS {
        let schema = only(&Typed::<Journey>::new().tools, dialect).schema;
        let (fields, address) = (&schema["properties"]["value"]["properties"], json!({ "$ref": "#/$defs/Address" }));
        assert_eq!(fields["from"], json!({ "description": "Where it starts.", "anyOf": [address] }));
        assert_eq!(fields["to"], address);
        assert_eq!(members(&schema["$defs"]).count(), 1);
    }
}

#[test]
fn a_map_is_a_list_of_pairs_when_strict() {
    let text = json!({ "type": "string" });
    let pairs = |key: &Value| {
        let pair = record(json!({ "key": key, "value": text }), &["key", "value"]);
        json!({ "type": "array", "items": pair })
    };
    for dialect in [Anthropic, OpenAiChat] {
        assert_eq!(shape::<HashMap<String, String>>(dialect), pairs(&text));
        assert_eq!(shape::<BTreeMap<u32, String>>(dialect), pairs(&json!({ "type": "string", "pattern": r"^\d+$" })));
    }
    assert_eq!(shape::<HashMap<String, String>>(Mcp), json!({ "type": "object", "additionalProperties": text }));
    assert_eq!(members(&shape::<BTreeMap<Colour, bool>>(Anthropic)["properties"]).count(), 3);
    assert_eq!(decode(r#"[{"value":true,"key":7}]"#), Ok(BTreeMap::from([(7_u32, true)])));
}

#[test]
fn a_tuple_is_an_object_with_a_property_for_each_position_when_strict() {
    let positions = json!({ "0": { "type": "integer" }, "1": { "type": "string" } });
    assert_eq!(shape::<(i32, String)>(Anthropic), record(positions, &["0", "1"]));
    assert_eq!(shape::<(i32, String)>(Gemini)["prefixItems"], json!([{ "type": "integer" }, { "type": "string" }]));
    assert_eq!(decode(r#"{"1":"a","0":7}"#), Ok((7, "a".to_owned())));
}

#[test]
fn length_and_uniqueness_are_described_and_checked_locally() {
    assert_eq!(shape::<[u8; 3]>(Anthropic)["description"], "minItems: 3, maxItems: 3");
    assert_eq!(faults(decode::<[u8; 3]>("[1,2]")), "value: expected exactly 3 items, got 2");
    assert_eq!(shape::<HashSet<u8>>(OpenAiChat)["description"], "uniqueItems: true");
    assert_eq!(
        faults(decode::<HashSet<u8>>("[1,1.0]")),
        "value[1]: expected an item that is not already in the array, got 1.0"
    );
}

#[test]
fn what_takes_any_value_or_key_stays_open_and_is_not_strict() {
    let open = json!({ "type": "object", "additionalProperties": {} });
    let cases = [
        (Typed::<Value>::new().tools, "", json!({}), "takes any JSON value"),
        (Typed::<Vec<Value>>::new().tools, "/items", json!({}), "takes any JSON value"),
        (
            Typed::<Extensible>::new().tools,
            "/additionalProperties",
            json!({ "type": "boolean" }),
            "takes keys that it does not list",
        ),
        (Echo::new(holding(json!({ "type": "object" }))).0, "", open, "takes keys that it does not list"),
    ];
    for (tools, place, expected, reason) in cases {
        for dialect in [Anthropic, OpenAiChat] {
            assert_eq!(only(&tools, dialect).schema["properties"]["value"].pointer(place), Some(&expected));
            assert_eq!(notes(&tools, dialect), [format!("`take` is not strict: `value` {reason}")]);
        }
    }
}

#[test]
fn a_recursive_type_is_strict_for_openai_and_noted_for_anthropic() {
    let tools = Typed::<Node>::new().tools;
    let entry = only(&tools, OpenAiChat);
    assert!(entry.strict);
    assert_eq!(entry.schema["$defs"]["Node"]["properties"]["kids"]["items"], json!({ "$ref": "#/$defs/Node" }));
    assert_eq!(notes(&tools, Anthropic), ["`take` is not strict: `value` is a recursive type"]);
}

/// Ping.
#[tool]
async fn ping() {}

#[test]
fn no_parameters_is_an_object_with_empty_properties() {
    for tools in [tools![ping], Echo::new(json!({ "type": "object", "properties": {} })).0] {
        for dialect in DIALECTS {
            let schema = only(&tools, dialect).schema;
            assert_eq!((&schema["type"], &schema["properties"]), (&json!("object"), &json!({})));
            assert_eq!(notes(&tools, dialect), [""; 0]);
        }
    }
}

/// Render.
#[tool]
async fn render(title: bool, r#type: bool, pattern: bool, format: bool, properties: bool) -> Vec<bool> {
    vec![title, r#type, pattern, format, properties]
}

#[test]
fn names_and_values_that_look_like_keywords_are_kept() {
    let names = ["title", "type", "pattern", "format", "properties"];
    let properties = names.into_iter().map(|name| (name, json!({ "type": "boolean" }))).collect::<Value>();
    for dialect in DIALECTS {
        assert_eq!(only(&tools![render], dialect).schema, record(properties.clone(), &names));
    }
    let data = json!({ "title": "a", "oneOf": [], "format": "uint8", "$ref": "#/none" });
    let tool = Echo::new(holding(json!({ "const": data, "default": data })));
    assert_eq!(
        only(&tool.0, Mcp).schema["properties"]["value"],
        json!({ "type": "object", "enum": [data], "default": data })
    );
}

#[test]
fn a_property_name_is_changed_only_where_it_is_refused_and_mapped_back() {
    let required = |dialect| shape::<Vec<Foreign>>(dialect)["items"]["required"].take();
    assert_eq!((required(Anthropic), required(OpenAiChat)), (json!(["a_o"]), json!(["año", "a b"])));
    assert_eq!(decode(r#"[{"a_o":1,"a_b":true}]"#), Ok(vec![Foreign { año: 1, spaced: Some(true) }]));
    assert_eq!(faults(decode::<Foreign>(r#"{"a_o":1,"año":2}"#)), r#"value["año"]: repeated key"#);
}

#[test]
fn a_changed_property_name_never_takes_another() {
    let number = json!({ "type": "integer" });
    let tool = Echo::new(record(json!({ "a b": number, "a_b": number, "a/b": number }), &["a b", "a_b", "a/b"]));
    let names = only(&tool.0, Anthropic).schema["required"].take();
    let sent: Value = items(&names).iter().map(|name| name.as_str().unwrap()).zip(1..).collect();
    assert_eq!(tool.send(sent), Ok(json!({ "a b": 1, "a_b": 2, "a/b": 3 })));
}

/// Apply.
#[tool]
async fn apply(#[arg(flatten)] op: Op) -> String {
    format!("{op:?}")
}

#[test]
fn a_whole_argument_object_that_is_an_enum_is_listed_under_input() {
    let tools = tools![apply];
    assert_eq!(only(&tools, Anthropic).schema, record(json!({ "input": shape::<Op>(Anthropic) }), &["input"]));
    assert_eq!(call(&tools, "apply", r#"{"input":{"op":"Add","amount":"2"}}"#).unwrap(), "Add { amount: 2 }");
    assert_eq!(
        faults(call(&tools, "apply", r#"{"input":{"op":"Add"}}"#)),
        "input.amount: missing; expected an integer"
    );
}
