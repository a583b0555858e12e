//! Histories damaged at random are repaired and trimmed to valid ones that say all that they said.

use fastrand::Rng;
use serde_json::{Value, json};
use tool_core::{Api, Budget};

use crate::judge::{is_paired, is_thinking, said};
use crate::shapes::{APIS, messages, of, values};

#[test]
fn generated_histories_survive_damage() {
    for seed in 0..500 {
        let (mut rng, api) = (Rng::with_seed(seed), APIS[seed as usize % APIS.len()]);
        let valid = messages(api, &notation(&mut rng, api));
        assert_eq!(of(api, &valid).check(), [], "seed {seed}");
        survives_damage(api, &valid, &mut rng, &format!("seed {seed}"));
    }
}

fn notation(rng: &mut Rng, api: Api) -> String {
    let mut notation = "U[task]".to_owned();
    for round in 0..rng.usize(1..8) {
        let think = if api != Api::OpenAiChat && rng.bool() { format!("think:{round},") } else { String::new() };
        let calls = rng.usize(0..4);
        let each = |kind: &str| (0..calls).map(|call| format!("{kind}:r{round}c{call},")).collect::<String>();
        let user = if calls == 0 || rng.u8(..4) == 0 { format!("user-{round}") } else { String::new() };
        notation += &format!(" A[{think}model-{round},{}] U[{}{user}]", each("use"), each("res"));
    }
    notation
}

pub fn survives_damage(api: Api, valid: &[Value], rng: &mut Rng, case: &str) {
    let mut damaged = valid.to_vec();
    let count = rng.usize(1..4);
    (0..count).for_each(|_| damage(&mut damaged, rng));
    let mut history = of(api, &damaged);
    let (before, had_faults) = (history.to_string(), !history.check().is_empty());
    let case = format!("{case}, {api}: {before}");

    assert_eq!(history.repair().expect(&case).is_empty(), !had_faults, "{case}");
    let mended = values(&history);
    assert_eq!(of(api, &mended).check(), [], "{case}");
    assert!(is_paired(api, &mended), "{case}\n{history}");
    assert!(had_faults || history.to_string() == before, "{case}");

    let (mut old, mut new) = (Vec::new(), Vec::new());
    said(&json!(damaged), &mut old);
    said(&json!(mended), &mut new);
    for text in old {
        let quoted = json!(text).to_string();
        assert!(
            new.iter().any(|new| new.contains(&text) || new.contains(quoted.trim_matches('"'))),
            "lost {text:?} in {case}\n{history}"
        );
    }
    if count == 1 {
        undamaged_rounds_come_back(valid, &damaged, history.messages(), &case);
    }

    for keep in [mended.len() - 1, mended.len() / 2] {
        let mut history = of(api, &damaged);
        if history.trim(&Budget::messages(keep)).is_ok() {
            let kept = values(&history);
            assert!(
                kept.len() <= keep && of(api, &kept).check().is_empty() && is_paired(api, &kept),
                "keep {keep} of {case}\n{history}"
            );
        }
    }
}

/// What lies further than one round's length from the damage keeps its bytes, apart from thinking.
fn undamaged_rounds_come_back(valid: &[Value], damaged: &[Value], mended: &[String], case: &str) {
    let same_start = valid.iter().zip(damaged).take_while(|(a, b)| a == b).count();
    let same_end = valid
        .iter()
        .rev()
        .zip(damaged.iter().rev())
        .take_while(|(a, b)| a == b)
        .count()
        .min(damaged.len() - same_start);
    let reach =
        if valid.iter().any(|message| message.get("call_id").is_some() || message["role"] == "tool") { 8 } else { 2 };
    for (message, kept) in damaged.iter().zip(mended).take(same_start.saturating_sub(reach)) {
        assert_eq!(&message.to_string(), kept, "{case}");
    }
    for (message, kept) in damaged.iter().rev().zip(mended.iter().rev()).take(same_end.saturating_sub(reach)) {
        let mut bare = message.clone();
        bare.get_mut("content")
            .and_then(Value::as_array_mut)
            .into_iter()
            .for_each(|blocks| blocks.retain(|block| !is_thinking(block)));
        assert!([message.to_string(), bare.to_string()].contains(kept), "{kept} in {case}");
    }
}

fn damage(messages: &mut Vec<Value>, rng: &mut Rng) {
    if messages.is_empty() {
        return;
    }
    let (index, other) = (rng.usize(..messages.len()), rng.usize(..messages.len()));
    let key = ["tool_calls", "parts", "content"]
        .into_iter()
        .find(|key| messages[index][key].as_array().is_some_and(|list| !list.is_empty()));
    let place = key.map(|key| (key, rng.usize(..messages[index][key].as_array().unwrap().len())));
    fn list<'a>(message: &'a mut Value, key: &str) -> &'a mut Vec<Value> {
        message[key].as_array_mut().unwrap()
    }
    match (rng.u8(..8), place) {
        (0, Some((key, block))) => drop(list(&mut messages[index], key).remove(block)),
        (1, Some((key, block))) => {
            let copy = messages[index][key][block].clone();
            list(&mut messages[index], key).push(copy);
        }
        (2, Some((key, block))) if messages[other][key].is_array() => {
            let moved = list(&mut messages[index], key).remove(block);
            list(&mut messages[other], key).push(moved);
        }
        (3, Some((key, block))) => {
            let mut second = messages[index].clone();
            second[key] = list(&mut messages[index], key).split_off(block).into();
            messages.insert(index + 1, second);
        }
        (4, _) => rename(&mut messages[index], ["", "functions.add:0", "other", &"x".repeat(70)][rng.usize(..4)]),
        (5, _) => messages.insert(other, messages[index].clone()),
        (6, _) => {
            let moved = messages.remove(index);
            messages.insert(other, moved);
        }
        _ => drop(messages.remove(index)),
    }
}

fn rename(value: &mut Value, id: &str) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| rename(item, id)),
        Value::Object(members) => {
            for (key, member) in
                members.iter_mut().filter(|(key, _)| !["input", "args", "response"].contains(&key.as_str()))
            {
                match key.as_str() {
                    "id" | "tool_use_id" | "tool_call_id" | "call_id" | "toolUseId" => *member = id.into(),
                    "functionResponse" => member["name"] = id.into(),
                    _ => rename(member, id),
                }
            }
        }
        _ => {}
    }
}
