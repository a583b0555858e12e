//! Values that differ as JSON, and that a Rust type would take for one.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::IpAddr;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Echo, call, decode, faults, holding};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "op")]
enum Buffered<K: Ord> {
    Write { files: BTreeMap<K, u8> },
}

#[test]
fn two_spellings_of_one_key_are_refused() {
    let paths = r#"{"a/b":1,"a//b":2}"#;
    let fault = faults(decode::<BTreeMap<PathBuf, u8>>(paths));
    assert_eq!(fault, r#"value["a//b"]: another spelling of one that came before it"#);
    assert!(decode::<HashMap<PathBuf, u8>>(r#"[{"key":"a","value":1},{"key":"a/","value":2}]"#).is_err());
    assert!(decode::<Buffered<PathBuf>>(&format!(r#"{{"op":"Write","files":{paths}}}"#)).is_err());
    assert!(decode::<BTreeSet<PathBuf>>(r#"["a/b","a/./b"]"#).is_err());
    assert!(decode::<BTreeMap<IpAddr, u8>>(r#"{"::1":1,"0::1":2}"#).is_err());
    assert!(decode::<BTreeMap<url::Url, u8>>(r#"{"https://a.example":1,"https://A.example/":2}"#).is_err());
    let id = uuid::Uuid::max().to_string();
    assert!(decode::<BTreeMap<uuid::Uuid, u8>>(&json!({ &id: 1, id.to_uppercase(): 2 }).to_string()).is_err());
}

#[test]
fn keys_that_their_type_tells_apart_are_all_kept() {
    let keys = r#"{"a/b":1,"a//b":2,"1":3,"01":4}"#;
    assert_eq!(decode::<BTreeMap<String, u8>>(keys).unwrap().len(), 4);
    let Buffered::Write { files } = decode::<Buffered<String>>(&format!(r#"{{"op":"Write","files":{keys}}}"#)).unwrap();
    assert_eq!(files.len(), 4);
    assert_eq!(decode::<BTreeMap<PathBuf, u8>>(r#"{"a/b":1,"A/b":2,"1":3,"01":4}"#).unwrap().len(), 4);
}

#[test]
fn a_number_that_would_round_to_zero_or_onto_an_open_bound_is_refused() {
    #[derive(Debug, PartialEq, Deserialize, JsonSchema)]
    struct Share(#[schemars(extend("exclusiveMinimum" = 0, "exclusiveMaximum" = 1))] f32);

    assert_eq!(faults(decode::<Share>("1e-60")), "value: expected a number that does not round to 0, got 1e-60");
    assert!(faults(decode::<Share>("0.9999999999")).contains("does not round to 1"));
    assert!(decode::<f32>("-1e-60").is_err() && decode::<f64>("1e-400").is_err());
    assert_eq!(decode::<Share>("1e-45"), Ok(Share(1e-45)));
    assert_eq!(decode::<f32>("0e-60"), Ok(0.0));
    assert_eq!(decode::<f64>("1e-60"), Ok(1e-60));
}

#[test]
fn an_integer_that_a_value_cannot_hold_is_exact_or_refused() {
    let digits = "123456789012345678901";
    let refusal = "value[0]: this integer is too large for the tool to take exactly";
    let typed = decode::<Value>(&format!("[{digits}]")).map(|value| json!({ "value": value }).to_string());
    let sent = format!(r#"{{"value":[{digits}]}}"#);
    let run_time = call(&Echo::new(holding(json!({ "type": "array" }))).0, "take", &sent);
    for received in [typed, run_time] {
        if cfg!(feature = "foreign-json") {
            assert_eq!(received.as_ref(), Ok(&sent));
        } else {
            assert_eq!(faults(received), refusal);
        }
    }
    assert_eq!(decode::<u128>(digits), Ok(digits.parse().unwrap()));
    assert_eq!(decode::<Value>("[18446744073709551615,1e300]").unwrap()[0], u64::MAX);
}
