//! Requests that real providers accepted.

use fastrand::Rng;
use serde_json::Value;
use tool_core::{Api, History, MessagePart, Outcome};

use crate::damage::survives_damage;
use crate::shapes::{APIS, values};

/// The case and body of each request that the API's own provider answered with 200.
fn accepted(api: Api) -> Vec<(String, Value)> {
    let path = format!("{}/../shared/recordings/{api}.jsonl", env!("CARGO_MANIFEST_DIR"));
    let rows: Vec<Value> =
        std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let provider = api.to_string().split('-').next().unwrap().to_owned() + "/";
    let rows =
        rows.into_iter().filter(|row| row["status"] == 200 && row["case"].as_str().unwrap().starts_with(&provider));
    rows.map(|row| (row["case"].as_str().unwrap().into(), row["request"].clone())).collect()
}

#[test]
#[ignore = "reads ../shared/recordings"]
fn no_accepted_request_is_flagged_or_changed() {
    let (mut flagged, mut count) = (Vec::new(), 0);
    for api in APIS {
        for (case, request) in accepted(api) {
            let text = request.to_string();
            let mut history = History::parse(api, &text).expect(&case);
            assert_eq!(History::detect(&text).expect(&case).check(), history.check(), "{case}");
            let mended = history.repair().unwrap();
            assert_eq!(mended.is_empty(), history.to_string() == text);
            flagged.extend(mended.first().inspect(|fault| println!("{case}: {fault}")).map(|_| case));
            count += 1;
        }
    }
    flagged.dedup();
    println!("{count} requests");
    assert!(count > 600);
    // Not even the redaction of ids in these recordings makes a fault.
    assert_eq!(flagged, [""; 0]);
}

#[test]
#[ignore = "reads ../shared/recordings"]
fn recorded_histories_survive_damage() {
    for api in APIS {
        for (index, (case, request)) in accepted(api).into_iter().enumerate() {
            let history = History::parse(api, &request.to_string()).unwrap();
            for seed in (0..8).filter(|_| history.messages().len() > 1 && history.check().is_empty()) {
                survives_damage(api, &values(&history), &mut Rng::with_seed(index as u64 * 8 + seed), &case);
            }
        }
    }
}

#[test]
#[ignore = "reads ../shared/recordings"]
fn recorded_histories_are_viewed_and_edited() {
    let mut results = 0;
    for api in APIS {
        for (case, request) in accepted(api) {
            let Ok(original) = History::parse(api, &request.to_string()).unwrap().to_conversation() else { continue };
            assert_eq!(original.view().len(), original.len());
            let mut calls = Vec::new();
            for (_, (message, place), part) in crate::view::parts(&original) {
                let mut edited = original.clone();
                match part {
                    MessagePart::Call { id, name, .. } if !name.is_empty() => calls.push(id),
                    MessagePart::Result { call_id, .. } if calls.contains(&call_id) => {
                        edited.replace_result(message, place, &Outcome::success("edited")).expect(&case);
                        results += 1;
                    }
                    MessagePart::Text(_) => edited.replace_text(message, place, "edited").expect(&case),
                    // Its call is one that the provider holds.
                    MessagePart::Result { .. } => assert!(original.to_json().contains("item_reference"), "{case}"),
                    MessagePart::Call { .. } => panic!("{case}: a call has no name"),
                    _ => {}
                }
                assert_eq!(History::parse(api, &edited.to_json()).unwrap().check(), [], "{case}");
            }
        }
    }
    println!("{results} results");
    assert!(results > 200);
}
