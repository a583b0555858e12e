//! Flat scalar parameters are decoded without the walk. That must never change an answer.

use fastrand::Rng;
use tool_core::{tool, tools};

/// Takes the shortcut.
#[tool]
async fn flat(
    text: String,
    count: u8,
    size: Option<i64>,
    total: Option<u64>,
    #[arg(default = true)] on: bool,
) -> String {
    format!("{text:?} {count} {size:?} {total:?} {on}")
}

/// Has a limit that no input here reaches, and so is always walked.
#[tool]
async fn walked(
    #[arg(max_len = 1_000)] text: String,
    count: u8,
    size: Option<i64>,
    total: Option<u64>,
    #[arg(default = true)] on: bool,
) -> String {
    flat(text, count, size, total, on).await
}

const VALID: [(&str, &str); 5] =
    [("text", r#""a\"é""#), ("count", "7"), ("size", "-12"), ("total", "50"), ("on", "false")];
const KEYS: [&str; 4] = ["count", "Count", r"\u0063ount", ""];
const VALUES: [&str; 17] = [
    "null",
    "256",
    "-0",
    "5.0",
    "5.5",
    "1e2",
    "1e999",
    "01",
    "9223372036854775808",
    "true",
    "tru",
    r#""7""#,
    r#""x""#,
    "[1]",
    "{}",
    r#"{"a":1}"#,
    "",
];

fn arguments(rng: &mut Rng) -> String {
    let mut members = VALID.to_vec();
    rng.shuffle(&mut members);
    let index = rng.usize(..members.len());
    match rng.u8(..6) {
        0 => members.truncate(index),
        1 => members.push(members[index]),
        2 => members[index].0 = KEYS[rng.usize(..KEYS.len())],
        3 | 4 => members[index].1 = VALUES[rng.usize(..VALUES.len())],
        _ => {}
    }
    let members: Vec<_> = members.iter().map(|(key, value)| format!(r#""{key}":{value}"#)).collect();
    let mut text: Vec<char> = format!("{{{}}}", members.join(",")).chars().collect();
    let place = rng.usize(..text.len());
    match rng.u8(..6) {
        0 => drop(text.remove(place)),
        1 | 2 => {
            text.insert(place + rng.usize(..2), rng.choice(" \n\u{c},:{}[]\"0".chars().collect::<Vec<_>>()).unwrap())
        }
        _ => {}
    }
    text.into_iter().collect()
}

#[tokio::test]
async fn the_shortcut_runs_and_refuses_what_the_walk_does() {
    let (tools, mut rng, mut ran) = (tools![flat, walked], Rng::with_seed(1), 0);
    for _ in 0..5_000 {
        let arguments = arguments(&mut rng);
        let (short, long) = (tools.call("flat", &arguments).await, tools.call("walked", &arguments).await);
        assert_eq!(short.is_error(), long.is_error(), "{arguments}");
        // The limit makes the walk look inside the string, so it may word a fault there differently.
        assert!(short.is_error() || short == long, "{arguments}");
        ran += usize::from(!short.is_error());
    }
    assert!((500..4_500).contains(&ran), "{ran}");
}

#[tokio::test]
async fn a_float_just_past_its_range_is_refused_and_not_rounded() {
    /// Takes a float.
    #[tool]
    async fn scale(x: f64) -> f64 {
        x
    }
    assert!(tools![scale].call("scale", r#"{"x":1.7976931348623158e308}"#).await.is_error());
}
