//! Sizes and shapes meant to exhaust time or the stack. A test that fails here hangs or aborts.

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::{Value, json};
use tool_core::Dialect::*;

use crate::support::*;
use crate::types::*;

const TOO_DEEP: &str = "nested deeper than the limit of 64 levels";
const TOO_LARGE: &str = "too large once `$ref`, `allOf` and unions are multiplied out";

/// Runs on the stack that tokio gives a worker, whatever the test harness is set to.
fn on_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn nest(open: &str, middle: &str, close: &str, levels: usize) -> String {
    format!("{}{middle}{}", open.repeat(levels), close.repeat(levels))
}

fn to(name: impl std::fmt::Display) -> Value {
    json!({ "$ref": format!("#/$defs/{name}") })
}

/// A schema for definition 0, where each of `count` definitions is made from a reference to the next.
fn ladder(count: usize, rung: impl Fn(Value) -> Value, last: Value) -> Value {
    let mut schema = holding(to(0));
    schema["$defs"] = (0..count).map(|index| (index.to_string(), rung(to(index + 1)))).collect();
    schema["$defs"][count.to_string()] = last;
    schema
}

#[track_caller]
fn assert_unreadable(schema: Value, cause: &str) {
    let error = try_echo("take", schema).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}

/// Lists the tool in every dialect, and returns the longest list's length.
fn longest_list(tool: &Echo) -> usize {
    DIALECTS.map(|dialect| tool.0.definitions(dialect).as_json().len()).into_iter().max().unwrap()
}

#[test]
fn oversized_arguments_are_refused_naming_the_limit() {
    let text = format!(r#""{}""#, "a".repeat(10_000_000));
    assert_eq!(faults(decode::<String>(&text)), "10000012 bytes is over the limit of 10000000 bytes");
}

#[test]
fn depth_is_limited_wherever_it_hides() {
    on_small_stack(|| {
        let deep = nest("[", "", "]", 100_000);
        assert!(decode::<Value>(&nest("[", "", "]", 63)).is_ok());
        assert_eq!(faults(decode::<Value>(&nest("[", "", "]", 64))), TOO_DEEP);
        assert_eq!(faults(decode::<Nest>(&deep)), TOO_DEEP);
        assert_eq!(faults(decode::<Colour>(&deep)), TOO_DEEP);
        assert_eq!(faults(decode::<Vec<Value>>(&format!(r#""{deep}""#))), TOO_DEEP);
        assert_eq!(faults(decode::<Node>(&r#"{"kids":["#.repeat(100_000))), TOO_DEEP);
        assert_eq!(faults(decode::<Folder>(&nest(r#"{"entries":[{"key":"a","value":"#, "0", "}]}", 10_000))), TOO_DEEP);

        let skipped = format!(r#"{{"a":1,"a":{deep}}}"#);
        let set = Echo::new(holding(json!({ "uniqueItems": true })));
        assert_eq!(faults(set.send(format!(r#"{{"value":[{skipped}]}}"#))), "value[0].a: repeated key");
        assert_eq!(faults(decode::<Colour>(&skipped)), "value.a: repeated key");
    });
}

#[test]
fn a_string_that_holds_deep_json_is_still_a_string() {
    let tool = Echo::new(holding(json!({ "anyOf": [{ "type": "array" }, { "type": "string" }] })));
    let sent = json!({ "value": nest("[", "", "]", 100) });
    assert_eq!(tool.send(&sent), Ok(sent));
}

#[test]
fn nested_unions_with_the_tag_last_are_not_exponential() {
    on_small_stack(|| {
        for keyword in ["anyOf", "oneOf"] {
            let variant = |tag| {
                let properties = json!({ "next": to(0), "n": { "type": "integer" }, "tag": { "const": tag } });
                json!({ "properties": properties, "required": ["tag"] })
            };
            let mut tool = Echo::new(ladder(0, |next| next, json!({ keyword: (["a", "b", "c", "d"].map(variant)) })));
            tool.0 = tool.0.limits(|limits| limits.argument_depth = 127);
            let send = |core| tool.send(format!(r#"{{"value":{}}}"#, nest(r#"{"next":"#, core, r#","tag":"d"}"#, 120)));
            assert!(send(r#"{"n":1,"tag":"d"}"#).is_ok());
            assert_eq!(send(r#"{"n":"1","tag":"D"}"#), send(r#"{"n":1,"tag":"d"}"#));
            assert!(faults(send(r#"{"n":true,"tag":"d"}"#)).ends_with("next.n: expected an integer, got true"));
        }
    });
}

#[test]
fn many_unions_on_each_level_do_not_overflow_the_stack() {
    on_small_stack(|| {
        let items = (0..55).fold(to(0), |inner, _| json!({ "oneOf": [inner, { "type": "boolean" }] }));
        let tool = Echo::new(ladder(0, |next| next, json!({ "items": items })));
        let send = |levels| tool.send(format!(r#"{{"value":{}}}"#, nest("[", "", "]", levels)));
        assert!(send(3).is_ok());
        assert_eq!(faults(send(60)), "nested deeper than the limit of 400 unions");
    });
}

#[test]
fn reference_loops_are_errors() {
    on_small_stack(|| {
        assert_unreadable(json!({ "$ref": "#" }), "form a loop");
        assert_unreadable(ladder(2, |next| next, to(0)), "form a loop");
        assert_unreadable(ladder(2, |next| json!({ "allOf": [next] }), to(0)), "form a loop");
        assert_unreadable(ladder(2, |next| json!({ "anyOf": [next, { "type": "string" }] }), to(0)), "form a loop");
    });
}

#[test]
fn a_type_that_doubles_at_each_step_is_written_once_a_step() {
    on_small_stack(|| {
        let tool = Echo::new(ladder(
            50,
            |next| json!({ "properties": { "a": next, "b": next } }),
            json!({ "type": "string" }),
        ));
        assert!(longest_list(&tool) < 20_000);
        let large = json!({ "type": "string", "default": "a".repeat(100_000) });
        let uses = |next: Value| json!({ "prefixItems": vec![next; 1000] });
        assert!(longest_list(&Echo::new(ladder(1, uses, large))) < 200_000);
    });
}

#[test]
fn schemas_that_multiply_out_are_errors() {
    on_small_stack(|| {
        let text = json!({ "type": "string" });
        assert_unreadable(
            ladder(50, |next| json!({ "allOf": [next, next] }), text.clone()),
            "join more than 100 schemas",
        );
        assert_unreadable(ladder(30, |next| json!({ "anyOf": [next, next] }), text), "a chain of more than 12 steps");
        let forks = vec![json!({ "anyOf": [{ "minLength": 1 }, { "maxLength": 9 }] }); 30];
        let burdens =
            [json!({}), json!({ "enum": (0..10_000).collect::<Vec<_>>() }), json!({ "pattern": "(a{100}){100}" })];
        for mut schema in burdens {
            schema["allOf"] = forks.clone().into();
            assert_unreadable(holding(schema), TOO_LARGE);
        }
    });
}

#[test]
fn the_deepest_schema_is_listed_and_a_deeper_one_is_an_error() {
    on_small_stack(|| {
        let deep = |levels, key: &str| {
            (0..levels).fold(json!({ "type": "string" }), |inner, _| Value::from_iter([(key, inner)]))
        };
        let objects = |count| ladder(count, holding, json!({ "type": "string" }));
        assert!(longest_list(&Echo::new(objects(62))) > 62 * 50);
        assert!(longest_list(&Echo::new(holding(deep(62, "additionalProperties")))) > 62 * 100);
        assert_unreadable(objects(63), "nested more than 64 deep");
        assert_unreadable(objects(10_000), "nested more than 64 deep");
        assert_unreadable(deep(100_000, "items"), "JSON nested more than 256 deep");
        assert_unreadable(deep(100_000, "default"), "JSON nested more than 256 deep");
    });
}

#[test]
fn wide_schemas_and_long_arguments_are_read_listed_and_checked() {
    let count = 10_000;
    let words: Vec<_> = (0..count).map(|index| format!("w{index}")).collect();
    let backwards = || words.iter().rev();
    let flag = json!({ "type": "boolean" });
    let flags: Value = backwards().map(|word| (word, true)).collect();
    let properties: Value = words.iter().map(|word| (word, flag.clone())).collect();
    let constants: Value = words.iter().map(|word| json!({ "const": word, "description": "A word." })).collect();
    let pairs: Value = words.iter().map(|word| json!({ "key": word, "value": true })).collect();
    let positions: Value = (0..count).map(|index| (index.to_string(), true)).collect();
    let cases = [
        (
            json!({ "items": { "enum": words } }),
            backwards().map(|word| word.to_uppercase()).collect(),
            backwards().cloned().collect(),
        ),
        (json!({ "items": { "oneOf": constants }, "uniqueItems": true }), json!(words), json!(words)),
        (
            json!({ "properties": properties, "required": backwards().collect::<Vec<_>>() }),
            flags.clone(),
            flags.clone(),
        ),
        (json!({ "additionalProperties": flag }), pairs, flags),
        (
            json!({ "prefixItems": vec![&flag; count], "items": false, "minItems": count }),
            positions,
            json!(vec![true; count]),
        ),
    ];
    for (schema, sent, received) in cases {
        let tool = Echo::new(holding(schema));
        assert!(!tool.0.definitions(Anthropic).is_empty());
        assert!(tool.send(json!({ "value": sent })).unwrap()["value"] == received);
    }
    assert_unreadable(holding(json!({ "prefixItems": vec![true; 100_000] })), TOO_LARGE);
}

type Everything = (Vec<Profile>, BTreeMap<u32, Adjacent>, BTreeSet<(u8, String)>, Settings, Foreign, Untagged, Value);

#[test]
fn damaged_text_never_panics_and_runs_a_tool_only_if_it_is_json() {
    const SEED: &str = r#"{"value":{"0":[{"name":"é\n\u00e9","age":"7",
        "home":"{\"x\":1.0,\"y\":-2e1}","colour":"RED"}],
        "1":[{"key":7,"value":{"c":{"0":1,"1":true},"t":"Pair"}}],"2":[[1,"a"],{"0":1,"1":2}],
        "3":{"retries":null, "tags":null},"4":{"a_o":1,"a b":null},"5":[true,"false"],"6":{"k":[null,1.5,{}]}}}"#;
    let tool = Typed::<Everything>::new();
    assert_eq!(tool.send(SEED).err(), None);
    let seeds =
        [SEED.to_owned(), json!(SEED).to_string(), r#"{"value":[[],{},[],{},{"año":1},1,["\n",{"a":0}]]}"#.into()];
    let pieces =
        ["", "{", "}", "[", "]", "\"", "\\", ",", ":", " ", "null", "é", "\\ud800", "\\u", "0", "-", "1e999", "\n"];
    let piece = prop_oneof![
        4 => select(pieces.to_vec()).prop_map(Vec::from),
        1 => any::<[u8; 1]>().prop_map(Vec::from),
    ];
    let edits = prop::collection::vec((any::<Index>(), 0..4_usize, piece), 1..4);
    for_all(3000, (select(seeds.to_vec()), edits), |(seed, edits)| {
        let mut bytes = seed.into_bytes();
        for (place, length, piece) in edits {
            let start = place.index(bytes.len());
            bytes.splice(start..(start + length).min(bytes.len()), piece);
        }
        let text = String::from_utf8_lossy(&bytes);
        match tool.send(&text) {
            Ok(_) => assert!(serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{text}"),
            Err(error) => assert!(error.starts_with("Invalid arguments; the tool did not run.\n- "), "{error}"),
        }
    });
}

#[test]
fn a_long_list_of_types_counts_in_each_branch() {
    assert_unreadable(holding(json!({ "type": vec!["string"; 100_000], "anyOf": vec![json!({}); 1_000] })), TOO_LARGE);
}

#[test]
fn a_large_pattern_is_not_run_over_a_schemas_long_text() {
    let (pattern, long) = ("[a-z]{1,9000}!", "a".repeat(1_000_000) + "!");
    assert_unreadable(holding(json!({ "pattern": pattern, "enum": [long] })), TOO_LARGE);
    assert_unreadable(json!({ "patternProperties": { pattern: {} }, "properties": { &long: {} } }), TOO_LARGE);

    let listed = |default: &str| {
        let tool = Echo::new(holding(json!({ "pattern": pattern, "default": default })));
        only(&tool.0, Anthropic).schema["properties"]["value"].take()
    };
    assert_eq!(listed("a!")["default"], "a!");
    assert!(listed(&long)["description"].as_str().unwrap().contains("default: \"aaa"));
}

#[test]
fn variants_that_take_too_long_to_tell_apart_are_not_strict() {
    let variant = |index: usize| {
        let map = json!({ "additionalProperties": { "type": "string" } });
        let properties = json!({ "side": to(index % 2), "tag": { "const": index }, "map": map });
        json!({ "properties": properties, "required": ["side", "tag", "map"] })
    };
    let notes = |values: usize| {
        let side = |side| json!({ "enum": (0..values).map(|index| format!("{side}{index}")).collect::<Vec<_>>() });
        let mut schema = holding(json!({ "anyOf": (0..256).map(variant).collect::<Vec<_>>() }));
        schema["$defs"] = json!({ "0": side("a"), "1": side("b") });
        Echo::new(schema).0.definitions(Anthropic).notes().iter().map(ToString::to_string).collect::<String>()
    };
    assert_eq!(notes(2), "");
    assert!(notes(5_000).contains("`value` has too many variants to tell apart"));
}

#[test]
fn names_that_share_an_alias_pass_over_the_numbers_that_are_taken() {
    let taken = (40_000..60_000).map(|number| format!("__{number}"));
    let refused = ('\u{20000}'..).take(20_000).map(String::from);
    let properties: Value = taken.chain(refused).map(|name| (name, json!({}))).collect();
    let tool = Echo::new(json!({ "properties": properties }));
    assert_eq!(tool.send(json!({ "__60000": 1, "__60001": 2 })), Ok(json!({ "\u{20001}": 1, "\u{20002}": 2 })));
}

#[test]
fn an_error_quotes_only_the_start_of_a_long_keyword() {
    for keyword in ["type", "$ref"] {
        let error = try_echo("take", holding(json!({ keyword: "x".repeat(100_000) }))).unwrap_err().to_string();
        assert!(error.len() < 300 && error.contains("xxx…"), "{error}");
    }
}

#[test]
fn deep_items_are_equal_whatever_their_layout() {
    let tool = Echo::new(holding(json!({ "uniqueItems": true })));
    let send = |inner: &str| {
        let (first, second) = (nest("[", r#"{"a":[10,"],"],"b":{}}"#, "]", 50), nest("[ ", inner, "\n]", 50));
        tool.send(format!(r#"{{"value":[{first},{second}]}}"#))
    };
    assert!(faults(send(r#"{ "b" : { } , "\u0061" : [ 1e1 , "]," ] }"#)).contains("not already in the array"));
    for other in [r#"{"a":[10,"]"],"b":{}}"#, r#"{"a":["10","],"],"b":{}}"#, r#"{"a":[10,"],"],"b":[]}"#] {
        assert_eq!(send(other).unwrap()["value"].as_array().unwrap().len(), 2);
    }
}
