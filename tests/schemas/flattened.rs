//! serde makes a flattened `Option` `None` on any error. No key that was sent is lost to that.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::support::{decode, faults};

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Rows<T> {
    table: String,
    limit: Option<u8>,
    #[serde(flatten)]
    range: Option<T>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Range<T = u32> {
    from: T,
    to: u32,
    inclusive: Option<bool>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Only<T> {
    #[serde(flatten)]
    inner: Option<T>,
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum By {
    Id(u32),
    Host(Ipv4Addr),
}

fn range<T: crate::support::Parameter>(json: &str) -> Result<Option<Range<T>>, String> {
    decode::<Rows<Range<T>>>(json).map(|rows| rows.range)
}

#[test]
fn a_flattened_option_runs_whole_or_wholly_absent() {
    let whole = Range { from: 5, to: 9, inclusive: None };
    assert_eq!(range::<u32>(r#"{"table":"t","from":5,"to":9}"#), Ok(Some(whole)));
    assert_eq!(range::<u32>(r#"{"table":"t"}"#), Ok(None));
    assert_eq!(range::<u32>(r#"{"table":"t","limit":3}"#), Ok(None));
    // As OpenAI's strict mode spells it.
    assert_eq!(range::<u32>(r#"{"table":"t","limit":null,"from":null,"to":null,"inclusive":null}"#), Ok(None));
}

#[test]
fn a_part_of_a_flattened_option_is_refused() {
    let fault = faults(range::<u32>(r#"{"table":"t","from":5}"#));
    assert_eq!(fault, "value.from: the tool would ignore this (missing field `to`)");
    let fault = faults(range::<u32>(r#"{"table":"t","limit":3,"inclusive":true}"#));
    assert_eq!(fault, "value.inclusive: the tool would ignore this (missing field `from`)");
}

#[test]
fn one_part_is_found_among_many_that_are_whole_or_absent() {
    let rows = [r#"{"table":"t","limit":1}"#, r#"{"table":"t","from":5,"to":9}"#].repeat(5_000).join(",");
    assert_eq!(decode::<Vec<Rows<Range>>>(&format!("[{rows}]")).unwrap().len(), 10_000);
    let fault = faults(decode::<Vec<Rows<Range>>>(&format!(r#"[{rows},{{"table":"t","to":9}}]"#)));
    assert_eq!(fault, "value[10000].to: the tool would ignore this (missing field `from`)");
}

#[test]
fn a_whole_option_that_serde_cannot_read_is_refused() {
    let sent = |from: &str| format!(r#"{{"table":"t","from":{from},"to":9}}"#);
    assert_eq!(faults(range::<u128>(&sent("5"))), "value.from: the tool would ignore this (u128 is not supported)");
    assert!(faults(range::<BTreeMap<u32, bool>>(&sent(r#"{"1":true}"#))).starts_with("value.from: the tool would"));
    assert!(faults(range::<Ipv4Addr>(&sent(r#""1.2.3""#))).ends_with("(invalid IPv4 address syntax)"));
    assert!(range::<Vec<Ipv4Addr>>(&sent(r#"["1.2.3.4","1.2.3"]"#)).is_err());
    assert!(range::<Ipv4Addr>(&sent(r#""1.2.3.4""#)).unwrap().is_some());
}

#[test]
fn a_flattened_option_of_an_enum_takes_a_variant_or_nothing() {
    assert_eq!(decode::<Only<By>>(r#"{"id":1}"#), Ok(Only { inner: Some(By::Id(1)) }));
    assert_eq!(decode::<Only<By>>("{}"), Ok(Only { inner: None }));
    for sent in [r#"{"id":"x"}"#, r#"{"idd":1}"#, r#"{"host":"x"}"#, r#"{"id":1,"host":"1.2.3.4"}"#] {
        assert!(decode::<Only<By>>(sent).is_err(), "{sent}");
        assert!(decode::<Rows<By>>(&sent.replacen('{', r#"{"table":"t","#, 1)).is_err(), "{sent}");
    }
    let beside_none = decode::<Vec<Rows<By>>>(r#"[{"table":"t","limit":1},{"table":"t","id":1}]"#).unwrap();
    assert_eq!(beside_none[1].range, Some(By::Id(1)));
}

#[test]
fn a_field_that_the_schema_hides_cannot_be_set() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Options {
        #[serde(default)]
        #[schemars(skip)]
        admin: bool,
    }
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Flags {
        #[serde(flatten)]
        options: Options,
        #[serde(flatten)]
        rest: BTreeMap<String, bool>,
    }
    let hidden = "value.admin: the tool cannot take this key here";
    assert_eq!(decode::<Options>("{}"), Ok(Options { admin: false }));
    assert_eq!(faults(decode::<Options>(r#"{"admin":true}"#)), "value.admin: the tool would ignore this");
    assert_eq!(faults(decode::<Options>(r#"{"other":true}"#)), "value.other: the tool would ignore this");
    assert_eq!(faults(decode::<Flags>(r#"{"a":true,"admin":true,"b":true}"#)), hidden);
    assert_eq!(decode::<Flags>(r#"{"a":true}"#).unwrap().rest.len(), 1);
}

#[test]
fn an_alias_beside_a_flattened_map_does_not_get_past_a_limit() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Payment {
        #[serde(default, alias = "amount")]
        #[schemars(range(max = 100))]
        cents: u32,
        #[serde(flatten)]
        rest: BTreeMap<String, Value>,
    }
    assert_eq!(faults(decode::<Payment>(r#"{"amount":5000}"#)), "value.amount: the tool cannot take this key here");
    let payment = decode::<Payment>(r#"{"cents":5,"note":{"a":1}}"#).unwrap();
    assert_eq!((payment.cents, payment.rest.len()), (5, 1));
}

#[test]
fn an_object_that_is_open_by_hand_still_takes_any_key() {
    #[derive(Debug, Deserialize, JsonSchema)]
    struct Query {
        #[schemars(schema_with = "any_object")]
        filter: Value,
    }
    fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "type": "object" })
    }
    assert_eq!(decode::<Query>(r#"{"filter":{"a":1}}"#).unwrap().filter["a"], 1);
}

#[test]
fn a_long_text_beside_many_flattened_maps_is_taken() {
    #[derive(Debug, Deserialize, JsonSchema)]
    #[expect(dead_code)]
    struct Page {
        body: String,
        parts: Vec<Rows<BTreeMap<String, u8>>>,
    }
    let page = serde_json::json!({ "body": "a".repeat(100_000), "parts": vec![serde_json::json!({ "table": "t", "a": 1 }); 2_000] });
    assert_eq!(decode::<Page>(&page.to_string()).unwrap().parts.len(), 2_000);
}
