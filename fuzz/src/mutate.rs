//! Mutations that keep a line valid JSON, which changing bytes seldom does.

use std::sync::OnceLock;

use fastrand::Rng;
use serde_json::{Value, json};

/// Changes one value or line of the input. One time in four it leaves the work to libFuzzer.
pub fn mutate(target: &str, data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    static WORDS: OnceLock<Vec<Value>> = OnceLock::new();
    let words = WORDS.get_or_init(|| {
        let dictionary = std::fs::read_to_string(format!("{}/corpus/{target}.dict", env!("CARGO_MANIFEST_DIR")));
        dictionary.expect("run seed.py first").lines().flat_map(serde_json::from_str).collect()
    });
    let mut rng = Rng::with_seed(seed.into());
    let text = std::str::from_utf8(&data[..size]).ok().filter(|_| rng.u8(..4) > 0);
    match text.and_then(|text| change_line(text, words, &mut rng)).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
}

fn change_line(text: &str, words: &[Value], rng: &mut Rng) -> Option<String> {
    let mut lines: Vec<String> = text.split('\n').map(String::from).collect();
    let (here, there) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
    match rng.u8(..16) {
        0 => drop(lines.remove(here)),
        1 => lines.insert(here, lines[there].clone()),
        2 => lines.swap(here, there),
        _ => {
            let mut value = serde_json::from_str(&lines[here]).ok()?;
            let word = rng.choice(words)?;
            let new = match rng.u8(..4) {
                0 => word.clone(),
                1 => rng.choice([json!(null), json!(true), json!(false), json!(""), json!([]), json!({})])?,
                2 if rng.bool() => {
                    rng.choice([json!(0), json!(1), json!(2), json!(-1), json!(1.5), json!(u64::MAX)])?
                }
                _ => pick(&mut serde_json::from_str(&lines[there]).ok()?, rng).take(),
            };
            change(pick(&mut value, rng), word.as_str()?, new, rng);
            lines[here] = value.to_string();
        }
    }
    Some(lines.join("\n"))
}

fn change(value: &mut Value, word: &str, new: Value, rng: &mut Rng) {
    match (rng.u8(..10), value) {
        (0..5, Value::Object(members)) => drop(members.insert(word.into(), new)),
        (5..8, Value::Object(members)) => members.retain(|_, _| rng.u8(..4) > 0),
        (0..3, Value::Array(items)) => items.insert(rng.usize(..=items.len()), new),
        (3..6, Value::Array(items)) => items.extend(rng.choice(items.clone())),
        (6, Value::Array(items)) => items.retain(|_| rng.u8(..4) > 0),
        (7, Value::Array(items)) => rng.shuffle(items),
        (0, value) => *value = value.to_string().into(),
        (8, value) => *value = if rng.bool() { json!([value]) } else { json!({ word: value }) },
        (_, value) => *value = new,
    }
}

/// The value itself or one inside it.
fn pick<'a>(value: &'a mut Value, rng: &mut Rng) -> &'a mut Value {
    let count = value.as_array().map(Vec::len).or(value.as_object().map(|members| members.len())).unwrap_or(0);
    if count == 0 || rng.u8(..5) == 0 {
        return value;
    }
    let inner = match value {
        Value::Array(items) => &mut items[rng.usize(..count)],
        value => value.as_object_mut().unwrap().values_mut().nth(rng.usize(..count)).unwrap(),
    };
    pick(inner, rng)
}
