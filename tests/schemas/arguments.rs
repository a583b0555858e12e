//! What has exactly one meaning is accepted, and the rest is refused in words that a model can act on.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tool_core::{Toolset, tool, tools};

use crate::support::*;
use crate::types::*;

/// Post.
#[tool]
async fn post(ids: Vec<u32>, body: String) -> String {
    format!("{ids:?} {body:?}")
}

/// Count.
#[tool]
async fn count(n: Option<u64>, dry_run: Option<bool>) -> String {
    format!("{n:?} {dry_run:?}")
}

fn counted(arguments: &str) -> Result<String, String> {
    call(&tools![count], "count", arguments)
}

#[test]
fn json_in_a_string_is_decoded_only_where_a_string_does_not_fit() {
    assert_eq!(call(&tools![post], "post", r#"{"ids":"[1,2]","body":"[1,2]"}"#).unwrap(), r#"[1, 2] "[1,2]""#);
    assert_eq!(decode(r#""[true]""#), Ok(Untagged::Text("[true]".into())));
    assert_eq!(faults(decode::<Vec<u8>>(r#""[1,-2]""#)), "value[1]: expected at least 0, got -2");
}

#[test]
fn quoted_numbers_and_booleans_and_whole_floats_are_accepted() {
    assert_eq!([r#""7""#, "5.0", "5e1", "-0"].map(decode::<u32>), [Ok(7), Ok(5), Ok(50), Ok(0)]);
    assert_eq!(decode(r#""0.5""#), Ok(0.5));
    assert_eq!([r#""false""#, r#""True""#].map(decode), [Ok(false), Ok(true)]);
}

#[test]
fn a_number_for_a_string_becomes_its_exact_text() {
    for number in ["10231", "1.10", "1e3"] {
        assert_eq!(decode::<String>(number).unwrap(), number);
    }
}

#[test]
fn numbers_are_never_rounded_or_clamped() {
    let cases =
        [("5.5", "an integer"), ("1e30", "at most 4294967295"), ("-1", "at least 0"), (r#""7 days""#, "an integer")];
    for (sent, expected) in cases {
        assert_eq!(faults(decode::<u32>(sent)), format!("value: expected {expected}, got {sent}"));
    }
    assert_eq!(faults(decode::<f32>("1e300")), "value: expected at most 3.4028235e38, got 1e300");
}

#[test]
fn large_integers_are_exact_also_beside_a_rewritten_argument() {
    for (sent, exact) in [("18446744073709551615", u64::MAX), ("9007199254740993.0", 9_007_199_254_740_993)] {
        assert_eq!(decode(sent), Ok(exact));
        assert_eq!(
            counted(&format!(r#"{{"n":{sent},"dry_run":"true"}}"#)).unwrap(),
            format!("Some({exact}) Some(true)")
        );
        let run_time = Echo::new(holding(json!({ "type": "integer" })));
        assert_eq!(run_time.send(format!(r#"{{"value":{sent}}}"#)), Ok(json!({ "value": exact })));
    }
    assert_eq!(decode(&u128::MAX.to_string()), Ok(u128::MAX));
    assert_eq!(decode(&i128::MIN.to_string()), Ok(i128::MIN));
}

#[test]
fn letter_case_is_mended_when_one_variant_matches() {
    assert_eq!(decode(r#""RED""#), Ok(Colour::Red));
    assert_eq!(decode(r#"{"op":"CLEAR"}"#), Ok(Op::Clear));
    assert_eq!(faults(decode::<Colour>(r#""pink""#)), r#"value: expected one of "red", "green", "blue", got "pink""#);
    let twins = Echo::new(holding(json!({ "enum": ["mb", "Mb"] })));
    assert_eq!(faults(twins.send(r#"{"value":"MB"}"#)), r#"value: expected one of "mb", "Mb", got "MB""#);
}

#[test]
fn null_is_as_if_left_out_at_any_depth_unless_the_type_takes_it() {
    let defaults = Settings { retries: 3, tags: Vec::new() };
    assert_eq!(decode(r#"[{ "retries": null , "tags": null }]"#), Ok(vec![defaults.clone()]));
    assert_eq!(decode(r#"{"tags":[],"retries":null}"#), Ok(defaults));
    assert_eq!(decode(r#"[{"limit":null},{}]"#), Ok([Clearable { limit: None }, Clearable { limit: Some(3) }]));
    assert_eq!(faults(decode::<Point>(r#"{"x":null,"y":1}"#)), "value.x: expected an integer, got null");
}

#[test]
fn empty_blank_and_null_arguments_are_an_empty_object() {
    for arguments in ["", " \n", "null", "{}"] {
        assert_eq!(counted(arguments).unwrap(), "None None");
        assert_eq!(faults(Typed::<bool>::new().send(arguments)), "value: missing; expected true or false");
    }
}

#[test]
fn the_whole_object_may_be_encoded_once_more_and_not_twice() {
    for object in [r#"{"n":1}"#, "\n {\"n\":1} "] {
        let once = json!(object).to_string();
        assert_eq!(counted(&once).unwrap(), "Some(1) None");
        assert!(faults(counted(&json!(once).to_string())).starts_with("expected an object with n, dry_run, got "));
    }
}

#[test]
fn a_misspelt_key_is_refused_at_any_depth_with_the_right_one() {
    assert_eq!(faults(counted(r#"{"dryRun":true}"#)), "dryRun: unknown key; did you mean `dry_run`?");
    assert_eq!(
        faults(decode::<Vec<Settings>>(r#"[{"Retries":1}]"#)),
        "value[0].Retries: unknown key; did you mean `retries`?"
    );
    assert_eq!(faults(counted(r#"{"zzz":1}"#)), "zzz: unknown key; the keys are n, dry_run");
}

#[test]
fn a_repeated_key_is_refused_in_every_spelling() {
    assert_eq!(faults(counted(r#"{"n":1,"n":2}"#)), "n: repeated key");
    assert_eq!(faults(counted(r#"{"n":1,"\u006e":2}"#)), "n: repeated key");
    assert_eq!(faults(decode::<Value>(r#"[{"n":1,"n":2}]"#)), "value[0].n: repeated key");
    let pairs = r#"[{"key":"n","value":1},{"key":"n","value":2}]"#;
    assert_eq!(faults(decode::<BTreeMap<String, u8>>(pairs)), r#"value: repeated key "n""#);
}

#[test]
fn broken_json_is_refused_with_its_cause_and_never_completed() {
    let cases = [
        (r#"{"value":"a"}{"value":"b"}"#, "Send one object and nothing after it"),
        (r#"{"value": "#, "It ends too early"),
        ("{\"value\":\"a\nb\"}", r"Write a line break as \n"),
        (r#"{"value":"a",}"#, "line 1 column 14"),
        ("\x0c{\"value\":\"a\"}", "line 1 column 1"),
    ];
    for (sent, cause) in cases {
        let faults = faults(Typed::<String>::new().send(sent));
        assert!(faults.starts_with("not valid JSON: ") && faults.contains(cause), "{faults}");
    }
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Row {
    qty: u32,
}

/// Order.
#[tool]
async fn order(rows: Vec<Row>, #[arg(max = 100)] limit: u32) -> u32 {
    rows.iter().map(|row| row.qty).sum::<u32>().min(limit)
}

#[test]
fn one_error_lists_every_fault_with_its_path() {
    assert_eq!(
        call(&tools![order], "order", r#"{"rows":[{"qty":"many"}],"limit":5000}"#).unwrap_err(),
        "Invalid arguments; the tool did not run.\n\
         - rows[0].qty: expected an integer, got \"many\"\n\
         - limit: expected at most 100, got 5000"
    );
}

#[test]
fn the_list_of_faults_stops_at_twenty() {
    let faults = faults(decode::<Vec<bool>>(&json!(vec![0; 1000]).to_string()));
    assert_eq!(faults.lines().skip(19).collect::<Vec<_>>(), ["value[19]: expected true or false, got 0", "and more"]);
}

#[test]
fn limits_that_were_moved_into_the_description_are_enforced() {
    assert_eq!(
        faults(decode::<Bounded>(r#"{"count":0,"code":"AB","flags":[true]}"#)),
        "value.count: expected at least 1, got 0\n\
         value.code: expected text matching ^[a-z]+$, got \"AB\"\n\
         value.flags: expected at least 2 items, got 1"
    );
}

#[test]
fn faults_in_a_union_are_those_of_the_variant_that_was_meant() {
    assert_eq!(faults(decode::<Op>(r#"{"amount":300,"op":"Add"}"#)), "value.amount: expected at most 255, got 300");
    assert_eq!(
        faults(decode::<Op>(r#"{"op":"Sub"}"#)),
        r#"value: expected `op` to be one of "Clear", "Add", "Jump", got "Sub""#
    );
}

#[test]
fn a_slip_with_two_meanings_is_refused() {
    let tool = Echo::new(holding(json!({ "anyOf": [{ "const": "mb" }, { "const": "Mb" }, { "const": true }] })));
    assert!(faults(tool.send(r#"{"value":"MB"}"#)).starts_with("value: expected "));
    let pair = |a: &str, b: &str| json!({ "prefixItems": [{ "type": a }, { "type": b }] });
    let tool = Echo::new(holding(json!({ "anyOf": [pair("string", "string"), pair("integer", "integer")] })));
    assert_eq!(
        faults(tool.send(r#"{"value":[1,"2"]}"#)),
        r#"value: expected a value that fits exactly one of the alternatives, got [1,"2"]"#
    );
}

#[test]
fn what_only_the_type_can_judge_is_reported_with_its_path() {
    let faults = faults(decode::<Vec<chrono::NaiveDate>>(r#"["2024-02-29","2023-02-29"]"#));
    assert_eq!(faults, "value[1]: input is out of range");
}

#[test]
fn a_key_that_serde_json_would_decode_as_another_value_is_refused() {
    let tool = Echo::new(holding(json!({ "additionalProperties": { "type": "string" } })));
    let sent = r#"{"value":{"$serde_json::private::RawValue":"[1]"}}"#;
    assert_eq!(faults(tool.send(sent)), r#"value["$serde_json::private::RawValue"]: reserved key"#);
}

#[test]
fn an_unknown_name_gets_the_nearest_real_ones_and_runs_nothing() {
    let tools = toolset(["subtract", "add"].map(|name| echo(name, json!({}))));
    assert_eq!(
        call(&tools, "functions.add", "{}").unwrap_err(),
        "Unknown tool `functions.add`. The nearest are `add`, `subtract`."
    );
    let text = call(&tools, "multi_tool_use.parallel", "{}").unwrap_err();
    assert!(text.starts_with("Unknown tool `multi_tool_use.parallel`. The nearest are `"), "{text}");
}

#[test]
fn short_plain_numbers_are_held_to_their_bounds_like_any_other() {
    for (min, max) in [(-1.0, 100.0), (0.0, 99.5), (0.0, 0.5), (0.5, 1000.0), (-5.0, 0.0)] {
        let schema =
            json!({ "type": "object", "properties": { "n": { "type": "number", "minimum": min, "maximum": max } } });
        let tools = Toolset::new().with(echo("t", schema)).unwrap();
        for text in
            ["0", "0.25", "0.75", "9", "99", "99.75", "100", "100.5", "999", "1e3", "9.5E2", "-3", "01", "1.", "1.2.3"]
        {
            let is_valid = serde_json::from_str(text).is_ok_and(|number: f64| (min..=max).contains(&number));
            let result = call(&tools, "t", &format!(r#"{{"n":{text}}}"#));
            assert_eq!(result.is_ok(), is_valid, "{text} in {min} to {max}");
        }
    }
}
