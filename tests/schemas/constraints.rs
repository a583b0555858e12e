//! Every constraint is enforced, or building the tool fails. These run with and without the `jsonschema` feature.

use std::num::NonZeroI32;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tool_core::Dialect::*;
use tool_core::{Toolset, tool};

use crate::judge::items;
use crate::support::*;

const HAS_FEATURE: bool = cfg!(feature = "jsonschema");

/// The tool, if the feature is on. If it is off, asserts that the error names the feature and this constraint.
#[track_caller]
fn with_feature(schema: Value, constraint: &str) -> Option<Echo> {
    if HAS_FEATURE {
        return Some(Echo::new(schema));
    }
    let error = try_echo("take", schema).unwrap_err().to_string();
    assert!(error.contains(constraint) && error.contains("the `jsonschema` feature"), "{error}");
    None
}

/// Asserts that each valid value of the property `value` arrives as it is, and that each invalid one is refused.
#[track_caller]
fn assert_judges(tool: &Echo, valid: Value, invalid: Value) {
    for value in items(&valid) {
        assert_eq!(tool.send(json!({ "value": value })), Ok(json!({ "value": value })));
    }
    for value in items(&invalid) {
        assert!(faults(tool.send(json!({ "value": value }))).starts_with("value"), "{value}");
    }
}

fn matching(pattern: &str) -> Value {
    holding(json!({ "type": "string", "pattern": pattern }))
}

#[test]
fn keywords_that_the_model_lacks_are_enforced_or_the_tool_is_not_built() {
    let (both, any) = (json!({ "a": 1, "b": 2 }), json!({ "a": {}, "b": {} }));
    let cases = json!([
        ["`not`", { "type": "integer", "not": { "const": 3 } }, [2], [3]],
        ["`if`", { "if": { "minimum": 10 }, "then": { "multipleOf": 5 } }, [3, 15], [11]],
        ["`contains`", { "contains": { "const": 1 }, "maxContains": 1 }, [[2, 1]], [[2], [1, 1]]],
        ["`dependentRequired`", { "properties": any, "dependentRequired": { "a": ["b"] } }, [both], [{ "a": 1 }]],
        ["`dependencies`", { "properties": any, "dependencies": { "a": ["b"] } }, [both], [{ "a": 1 }]],
        ["`dependentSchemas`", { "dependentSchemas": { "a": { "maxProperties": 1 } } }, [{ "a": 1 }], [both]],
        [
            "`unevaluatedProperties`",
            { "allOf": [{ "properties": { "a": {} } }, { "unevaluatedProperties": false }] },
            [{}], [{ "a": 1 }]
        ],
        [
            "`unevaluatedProperties`",
            { "anyOf": [{ "properties": { "a": {} } }, { "properties": { "b": {} } }], "unevaluatedProperties": false },
            [both], [{ "c": 1 }]
        ],
        [
            "`unevaluatedProperties`",
            { "oneOf": [{ "properties": { "a": {} } }, { "minProperties": 1 }], "unevaluatedProperties": false },
            [{}], [{ "a": 1 }]
        ],
        ["`unevaluatedItems`", { "allOf": [{ "prefixItems": [{}] }, { "unevaluatedItems": false }] }, [[]], [[1]]],
        [
            "`patternProperties`",
            { "allOf": [{ "patternProperties": { "^a": {} } }, { "additionalProperties": { "type": "null" } }] },
            [{ "a": null }], [{ "a": 1 }]
        ],
        ["an `enum`", { "enum": [{ "a": 1 }, { "b": 2 }], "required": ["b"] }, [{ "b": 2 }], [{ "a": 1 }]],
        ["an `enum`", { "enum": [{ "a": 1 }, 7], "properties": { "a": false }, "required": ["a"] }, [7], [{ "a": 1 }]],
    ]);
    for case in items(&cases) {
        if let Some(tool) = with_feature(holding(case[1].clone()), case[0].as_str().unwrap()) {
            assert_judges(&tool, case[2].clone(), case[3].clone());
            assert_eq!(notes(&tool.0, Mcp), [""; 0]);
        }
    }
}

#[test]
#[cfg(not(feature = "jsonschema"))]
fn the_error_names_the_tool_the_place_the_keyword_and_the_feature() {
    let schema = holding(json!({ "properties": { "n": { "not": { "const": 3 } } } }));
    assert_eq!(
        try_echo("take", schema).unwrap_err().to_string(),
        "tool `take`: `not` on `value.n` cannot be enforced without the `jsonschema` feature of tool-core"
    );
}

#[test]
fn what_the_model_holds_exactly_needs_no_feature() {
    let all_types = ["null", "boolean", "number", "string", "array", "object"];
    let cases = json!([
        [{ "unevaluatedProperties": false }, [{}], [{ "a": 1 }]],
        [{ "unevaluatedItems": { "type": "null" } }, [[null]], [[1]]],
        [{ "allOf": [{ "properties": { "a": {} } }], "unevaluatedProperties": false }, [{ "a": 1 }], [{ "b": 1 }]],
        [{ "required": ["a"], "unevaluatedProperties": { "type": "null" } }, [{ "a": null }], [{ "a": 1 }]],
        [{ "type": all_types, "minimum": 3 }, [3, "a"], [2]],
    ]);
    for case in items(&cases) {
        assert_judges(&Echo::new(holding(case[0].clone())), case[1].clone(), case[2].clone());
    }
    assert_eq!(decode::<NonZeroI32>("-1").unwrap().get(), -1);
    assert_eq!(faults(decode::<NonZeroI32>("0")), "value: expected a number other than 0, got 0");
}

#[test]
fn one_of_takes_a_value_that_not_keeps_out_of_the_other_branch() {
    let branches = json!([{ "type": "string", "not": { "const": "all" } }, { "const": "all" }, { "const": "x" }]);
    if let Some(tool) = with_feature(holding(json!({ "oneOf": branches })), "`not` on `value`") {
        assert_judges(&tool, json!(["all", "some"]), json!(["x", []]));
    }
}

#[test]
fn one_of_counts_the_branches_that_fit_to_the_letter() {
    let with = |name: &str| json!({ "type": "object", "properties": { name: { "type": "null" } } });
    let cases = json!([
        [[with("a"), { "type": "object", "required": ["b"] }], [{ "a": null }], [{ "b": 1 }]],
        [[{ "type": "string" }, { "minimum": 2 }], [2], ["a"]],
        [[{ "type": "integer", "format": "uint8" }, { "type": "integer", "minimum": 200 }], [1], [300]],
    ]);
    for case in items(&cases) {
        assert_judges(&Echo::new(holding(json!({ "oneOf": case[0] }))), case[1].clone(), case[2].clone());
    }
}

#[test]
fn a_key_that_only_a_condition_names_is_taken() {
    let schema = |listed: Value| {
        let then = json!({ "properties": { "days": { "type": "integer" } }, "required": ["days"] });
        holding(json!({ "properties": listed, "if": { "required": ["rent"] }, "then": then }))
    };
    let Some(tool) = with_feature(schema(json!({ "rent": {} })), "`if` on `value`") else { return };
    assert_judges(&tool, json!([{ "rent": 1, "days": 2 }]), json!([{ "rent": 1 }, { "rent": 1, "days": [] }]));
    let closed = Echo::new(schema(json!({ "rent": {}, "days": {} })));
    assert_eq!(faults(closed.send(r#"{"value":{"dayz":1}}"#)), "value.dayz: unknown key; did you mean `days`?");
}

#[test]
fn a_reference_means_what_ids_and_anchors_make_it_mean() {
    let mut nested = holding(json!({ "$id": "urn:inner", "$ref": "#/$defs/n", "$defs": { "n": { "maximum": 5 } } }));
    nested["$defs"] = json!({ "n": { "type": "integer" } });
    let mut anchored = holding(json!({ "$ref": "#small" }));
    anchored["$defs"] = json!({ "n": { "$anchor": "small", "maximum": 5 } });
    for tool in [nested, anchored].into_iter().filter_map(|schema| with_feature(schema, "`$ref`")) {
        assert_judges(&tool, json!([5, 0.5]), json!([6]));
    }
}

#[test]
fn a_reference_to_the_root_means_the_root_as_it_was_given() {
    if let Some(tool) = with_feature(json!({ "properties": { "value": { "not": { "$ref": "#" } } } }), "`not`") {
        assert_judges(&tool, json!([{ "value": 5 }]), json!([5]));
    }
}

#[test]
fn a_reference_to_another_document_is_never_fetched() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = format!("http://{}/schema.json", server.local_addr().unwrap());
    assert!(try_echo("take", holding(json!({ "not": { "$ref": address } }))).is_err());
    assert!(server.accept().is_err());
}

#[test]
fn the_draft_that_a_schema_names_is_respected() {
    let under = |draft: u8, schema| {
        let mut schema = holding(schema);
        schema["$schema"] = format!("http://json-schema.org/draft-0{draft}/schema#").into();
        schema
    };
    if let Some(tool) = with_feature(under(7, json!({ "prefixItems": [{}], "items": { "type": "null" } })), "`items`") {
        assert_judges(&tool, json!([[null]]), json!([[1]]));
    }
    let four = Echo::new(under(4, json!({ "type": "integer" })));
    assert_eq!(four.send(r#"{"value":1.0}"#).unwrap().to_string(), r#"{"value":1}"#);
    let error = |schema| try_echo("take", schema).unwrap_err().to_string();
    assert!(error(under(3, json!({ "divisibleBy": 2 }))).contains("older than draft 4"));
    assert!(error(under(7, json!({ "dependentRequired": { "a": ["b"] } }))).contains("`dependentRequired`"));
    assert!(error(holding(json!({ "$recursiveRef": "#" }))).contains("`$recursiveRef`"));
}

#[test]
fn patterns_mean_what_they_do_in_ecma_262() {
    let cases = json!([
        [r"^\S+$", ["aé😀"], ["a\u{a0}", "\u{feff}", "a\u{2003}"]],
        [r"^[^\s]+$", ["a"], ["\u{3000}"]],
        [r"^[\s\S]\s$", ["\n\u{a0}", "a "], ["aa"]],
        [r"^.[.]\.$", ["é.."], ["\r..", "\u{2028}..", "aa."]],
        [r"(?s)^.$", ["\n"], [""]],
        [r"^\d\w$", ["1_"], ["٣a", "1é"]],
        [r"^[\w-.]+$", ["a-b.c"], ["a/b"]],
        [r"^[+-\s]$", ["-", " "], [","]],
        [r"^[[a]\<$", ["[<"], ["a"]],
    ]);
    for case in items(&cases) {
        assert_judges(&Echo::new(matching(case[0].as_str().unwrap())), case[1].clone(), case[2].clone());
    }
}

#[test]
fn a_pattern_that_needs_the_full_engine_is_enforced_and_described() {
    let cases = json!([
        [r"^(?!.*\.\.)[a-z./]+$", ["a/b.c"], ["../../x"]],
        [r"^\p{L}+$", ["año"], ["x1"]],
        [r"^(a|b)\1$", ["aa"], ["ab"]],
        ["^[^]$", ["\n"], ["ab"]],
    ]);
    for case in items(&cases) {
        let pattern = case[0].as_str().unwrap();
        let Some(tool) = with_feature(matching(pattern), &format!("`{pattern}` on `value`")) else { continue };
        assert_judges(&tool, case[1].clone(), case[2].clone());
        for dialect in DIALECTS {
            let shown = json!({ "type": "string", "description": format!("pattern: {pattern}") });
            assert_eq!(only(&tool.0, dialect).schema["properties"]["value"], shown);
            assert_eq!(notes(&tool.0, dialect), [""; 0]);
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct File {
    #[schemars(regex(pattern = r"^(?!.*\.\.)[a-z./]+$"))]
    path: String,
}

struct Files;

#[tool]
impl Files {
    /// Open a file.
    #[tool]
    async fn open(&self, file: File, #[arg(pattern = r"^\p{L}+$")] user: String) -> String {
        format!("{user} {}", file.path)
    }
}

#[test]
fn patterns_in_rust_source_are_enforced_or_the_tool_is_not_built() {
    let tools = Toolset::new().with(Files);
    if !HAS_FEATURE {
        return assert!(tools.unwrap_err().to_string().contains("the `jsonschema` feature"));
    }
    let tools = tools.unwrap();
    assert_eq!(call(&tools, "open", r#"{"file":{"path":"a/b"},"user":"é"}"#).unwrap(), "é a/b");
    assert_eq!(
        faults(call(&tools, "open", r#"{"file":{"path":"../../x"},"user":"1"}"#)),
        r#"file.path: expected text matching ^(?!.*\.\.)[a-z./]+$, got "../../x"
user: expected text matching ^\p{L}+$, got "1""#
    );
}

#[test]
fn a_pattern_that_nothing_can_compile_fails_the_build() {
    #[derive(Deserialize, JsonSchema)]
    struct Code(#[schemars(regex(pattern = "^[a-z+$"))] String);
    struct Codes;

    #[tool]
    impl Codes {
        /// Find a code.
        #[tool]
        async fn find(&self, code: Code) -> String {
            code.0
        }
    }
    let error = Toolset::new().with(Codes).unwrap_err().to_string();
    assert!(error.starts_with("tool `find`: the pattern `^[a-z+$` on `code` cannot be used: "), "{error}");
    assert!(try_echo("take", matching("(")).is_err());
    assert!(try_echo("take", holding(json!({ "not": { "pattern": "(" } }))).is_err());
    assert!(try_echo("take", json!({ "patternProperties": { "(": {} } })).is_err());
}

#[test]
fn a_match_that_backtracks_too_much_never_lets_a_value_through() {
    let (pattern, text) = (r"^(?:(a+)+\1b|a+)$", "a".repeat(40));
    let keys = json!({ "patternProperties": { pattern: false }, "additionalProperties": true });
    if let Some(tool) = with_feature(holding(keys), pattern) {
        assert_judges(&tool, json!([{ "c": 1 }]), json!([{ &text: 1 }]));
    }
    if let Some(tool) = with_feature(holding(json!({ "not": { "pattern": pattern } })), "`not`") {
        assert_judges(&tool, json!(["c"]), json!([text]));
    }
}

#[test]
fn the_second_check_sees_mended_text_and_reports_faults_with_paths() {
    let properties = json!({ "qty": { "type": "integer", "not": { "const": 13 } }, "a b": { "type": "boolean" } });
    let row = json!({ "properties": properties, "dependentRequired": { "qty": ["a b"] } });
    let Some(tool) = with_feature(holding(json!({ "items": row })), "`not` on `value.qty`") else { return };
    assert_eq!(tool.send(r#"{"value":[{"qty":"7","a_b":true}]}"#), Ok(json!({ "value": [{ "qty": 7, "a b": true }] })));
    assert_eq!(
        faults(tool.send(r#"{"value":[{"qty":"13","a b":true},{"qty":1,"a b":null}]}"#)),
        r#"value[0].qty: expected a value that does not fit {"const":13}, got 13
value[1]["a b"]: missing"#
    );
    let shown = only(&tool.0, Anthropic).schema["properties"]["value"]["items"]["properties"]["qty"].take();
    assert_eq!(shown["description"], r#"not: {"const":13}"#);
}

#[test]
fn the_second_check_refuses_a_number_that_it_would_round() {
    let Some(tool) = with_feature(holding(json!({ "not": { "exclusiveMaximum": 1 } })), "`not`") else { return };
    assert_judges(&tool, json!([1, 1.1, u64::MAX, 1e300]), json!([0.5, "0.99999999999999999999"]));
    assert_eq!(
        faults(tool.send(r#"{"value":0.99999999999999999999}"#)),
        "value: expected a number that a 64-bit integer or float holds exactly, got 0.99999999999999999999"
    );
}

#[test]
fn the_second_check_keeps_format_a_hint_and_knows_nullable() {
    let mut schema = holding(json!({ "type": "string", "format": "date", "nullable": true, "not": { "const": "" } }));
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    if let Some(tool) = with_feature(schema, "`not`") {
        assert_judges(&tool, json!(["soon", null]), json!([""]));
    }
}

#[test]
fn faults_that_would_take_exponential_time_to_find_are_summed_up() {
    let next = json!({ "$ref": "#/properties/value" });
    let variant =
        |tag| json!({ "properties": { "next": next, "n": { "not": { "const": 3 } }, "tag": { "const": tag } } });
    let Some(tool) = with_feature(holding(json!({ "anyOf": (["a", "b", "c"].map(variant)) })), "`not`") else { return };
    let nested = |n| json!({ "value": (0..60).fold(json!({ "n": n }), |next, _| json!({ "next": next, "tag": "c" })) });
    assert_eq!(tool.send(nested(2)), Ok(nested(2)));
    assert!(faults(tool.send(nested(3))).starts_with("expected a value that meets `not` on `value.n`"));
}

#[test]
fn a_loop_or_an_endless_chain_under_not_fails_the_build() {
    let to = |index: usize| json!({ "$ref": format!("#/$defs/{index}") });
    for (count, last) in [(0, json!({ "not": to(0) })), (10_000, json!(true))] {
        let mut schema = holding(json!({ "not": to(0) }));
        schema["$defs"] = (0..count).map(|index| (index.to_string(), json!({ "not": to(index + 1) }))).collect();
        schema["$defs"][count.to_string()] = last;
        assert!(try_echo("take", schema).unwrap_err().to_string().contains("`not` on `value` cannot be enforced"));
    }
}

fn any_schema() -> impl Strategy<Value = Value> {
    let leaves = json!([
        true, false, { "type": "integer" }, { "type": ["string", "null"] }, { "type": "object" }, { "minimum": 2 },
        { "format": "uint8" }, { "const": 1 }, { "enum": ["a", { "a": 1 }, [1]] }, { "pattern": r"^\S.$" },
        { "pattern": "^(?!a)" }, { "required": ["a"] }, { "maxItems": 1 }, { "not": { "const": 0 } },
        { "unevaluatedProperties": false }, { "unevaluatedItems": false }, { "additionalProperties": false },
        { "dependentRequired": { "a": ["b"] } },
    ]);
    select(items(&leaves).to_vec()).prop_recursive(3, 10, 3, |inner| {
        let keyword = (0..20, inner.clone(), inner).prop_map(|(shape, one, two)| match shape {
            0..3 => ("oneOf", json!([one, two])),
            3..5 => ("anyOf", json!([one, two])),
            5..8 => ("allOf", json!([one, two])),
            8 => ("properties", json!({ "a": one, "b": two })),
            9 => ("properties", json!({ "a": one })),
            10 => ("patternProperties", json!({ "^b": one })),
            11 => ("prefixItems", json!([one])),
            12 => ("additionalProperties", one),
            13 => ("unevaluatedProperties", one),
            14 => ("unevaluatedItems", one),
            15 => ("items", one),
            16 => ("not", one),
            17 => ("contains", one),
            18 => ("propertyNames", one),
            _ => ("required", json!(["b"])),
        });
        vec(keyword, 1..3).prop_map(Value::from_iter)
    })
}

#[test]
fn no_random_schema_lets_through_what_the_jsonschema_crate_refuses() {
    let values = json!([
        null, true, 0, 1, 2.5, 300, "a", "ab", "\u{a0}b", "b\r", [], [1], [1, "a"], [[1]], {}, { "a": 1 }, { "b": "a" },
        { "a": 1, "b": 300 }, { "a": { "a": 1 } }, { "c": null }, { "a": null, "b": [] },
    ]);
    for_all(600, any_schema(), |schema| {
        let schema = holding(schema);
        let tool = match try_echo("take", schema.clone()).map_err(|error| error.to_string()) {
            Ok(tool) => Echo(toolset([tool])),
            Err(error) => {
                return assert!(
                    error.contains("no JSON object") || (!HAS_FEATURE && error.contains("feature")),
                    "{error}"
                );
            }
        };
        let judge = jsonschema::validator_for(&schema).unwrap();
        for received in items(&values).iter().filter_map(|value| tool.send(json!({ "value": value })).ok()) {
            assert!(judge.is_valid(&received), "ran on {received} under {schema}");
        }
    });
}
