//! A schema, or `"typed"` for a `#[tool]` function, and then a call's arguments on each line.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tool_core::{Dialect, Toolset, tool, tools};
use tool_core_fuzz::{block_on, echo};

tool_core_fuzz::target!(check);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Shape {
    Dot {
        at: (i8, u64),
    },
    Label {
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        letter: Option<char>,
    },
    Group {
        shapes: Vec<Shape>,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
enum Key {
    Number(u16),
    Name(String),
    Path(Vec<Key>),
}

/// Say it back.
#[tool]
async fn nested(shape: Shape, keys: Option<BTreeMap<String, Key>>, set: Option<BTreeSet<i32>>) -> String {
    let mut value = json!({ "shape": shape, "keys": keys, "set": set });
    value.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    value.to_string()
}

/// Say it back.
#[tool]
async fn flat(#[arg(min = 1, max = 100)] count: u32, name: &str, flag: bool, large: i64) -> String {
    json!({ "count": count, "name": name, "flag": flag, "large": large }).to_string()
}

/// Keywords that docs/arguments.md says are read in a way of our own, or that the judge computes in floats.
const OWN_READING: &str =
    "$id $schema nullable oneOf pattern multipleOf unevaluated additionalItems format propertyNames";

fn check(first: &str, rest: &str) -> Option<()> {
    let schema: Value = serde_json::from_str(first).ok()?;
    let is_typed = schema == "typed";
    let tools =
        if is_typed { tools![nested, flat] } else { Toolset::new().with(echo("echo", schema.clone())?).ok()? };
    let tools = tools.limits(|limits| limits.result_bytes = usize::MAX);
    let list = tools.definitions(Dialect::Mcp);
    let entries: Value = serde_json::from_str(list.as_json()).ok()?;
    let text = schema.to_string();
    let is_standard = list.notes().is_empty() && !OWN_READING.split(' ').any(|keyword| text.contains(keyword));
    let declared = (is_standard && !is_typed).then(|| jsonschema::validator_for(&schema).ok()).flatten();

    for entry in entries.as_array()? {
        let call = |arguments: &str| {
            let outcome = block_on(tools.call(entry["name"].as_str().unwrap(), arguments));
            (!outcome.is_error()).then(|| serde_json::from_str::<Value>(outcome.text()).unwrap())
        };
        let is_wrapped = entry["inputSchema"]["required"] == json!(["input"]);
        let listed = (is_standard && !is_wrapped).then(|| jsonschema::validator_for(&entry["inputSchema"]).unwrap());
        for arguments in rest.lines() {
            if let Some(got) = call(arguments) {
                for judge in declared.iter().chain(&listed) {
                    assert!(judge.is_valid(&got), "{arguments} reached the tool as {got}, which is invalid");
                }
                assert!(is_wrapped || call(&got.to_string()).as_ref() == Some(&got), "{got} is not taken as it is");
            }
            let sent = serde_json::from_str(arguments).ok().filter(|_| !is_typed);
            if let Some(sent) = sent.filter(|sent| listed.as_ref().is_some_and(|judge| judge.is_valid(sent))) {
                // Valid arguments are refused only for their depth or for a reserved key.
                let is_exempt = arguments.matches(['[', '{']).count() > 64 || arguments.contains("$serde_json");
                let same = jsonschema::validator_for(&json!({ "const": sent })).unwrap();
                let got = call(&sent.to_string());
                assert!(is_exempt || got.as_ref().is_some_and(|got| same.is_valid(got)), "{sent} became {got:?}");
            }
        }
    }
    Some(())
}
