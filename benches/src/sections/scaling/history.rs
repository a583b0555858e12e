//! Check, repair and trim on long histories, as a library and through `tool-history`.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use tool_core::{Api, Budget, History};

use super::{compare, row};
use crate::report::{self, Target};
use crate::system;
use crate::timing::{Case, race};
use crate::workload::{QUESTION, page, tool_use};

const SIZES: [usize; 2] = [10_000, 100_000];
const KEPT: usize = 1_000;
const OPERATIONS: [&str; 4] = ["Value", "check", "repair", "trim"];

pub fn rows() -> Result<()> {
    let folder = system::folder("scratch")?;
    let file = |is_damaged: bool, size: usize| format!("{}/history-{size}-{is_damaged}.json", folder.display());
    let input = |operation: &str, size| file(operation == "repair", size);
    for (is_damaged, size) in [false, true].into_iter().flat_map(|is_damaged| SIZES.map(|size| (is_damaged, size))) {
        fs::write(file(is_damaged, size), history(size, is_damaged))?;
    }

    let times = SIZES.map(|size| {
        race(OPERATIONS.map(|operation| Case::self_timed(move || in_child(operation, &input(operation, size)).0)))
    });
    for (index, operation) in OPERATIONS.into_iter().enumerate() {
        row(&label(operation), SIZES, "messages", times.map(|times| times[index]));
    }
    system::cargo(system::root(), &["build", "--release", "--package", "tool-core", "--bin", "tool-history"])?;
    let binary = system::folder("release")?.join("tool-history");
    for arguments in [&["check"][..], &["repair"], &["trim", "--keep-messages", &KEPT.to_string()]] {
        compare(&format!("`tool-history {}`", arguments[0]), SIZES, "messages", |size| {
            let command = || Command::new(&binary);
            Case::prepared(command, move |command| {
                system::output(command.args(arguments).arg(input(arguments[0], size))).unwrap()
            })
        });
    }

    println!("\nEach `History` and `Value` figure is from a fresh process. Peak memory beyond the text itself:");
    report::columns(&["Text", "Value", "check", "repair", "trim"]);
    for size in SIZES {
        let text = fs::metadata(file(false, size))?.len() as f64;
        let peaks = OPERATIONS.map(|operation| in_child(operation, &input(operation, size)).1);
        report::row(&format!("{size} messages"), [text].into_iter().chain(peaks).map(report::megabytes));
    }
    let target = |(size, [value, check, ..]): (usize, [f64; 4])| {
        Target(format!("{size} messages: check / `Value`"), check / value, 2.0)
    };
    report::targets(SIZES.into_iter().zip(times).map(target));
    Ok(())
}

/// An operation's time and memory. In one process, each would inherit the heap that the one before it left.
fn in_child(operation: &str, file: &str) -> (Duration, f64) {
    let figures = system::output(&mut system::child(&["--history", operation, file]).unwrap()).unwrap();
    serde_json::from_str(&figures).unwrap()
}

/// Prints how long one operation takes, and how far it raises this process's peak memory.
pub fn measure(operation: &str, file: &str) -> Result<()> {
    let text = fs::read_to_string(file)?;
    let (before, start) = (system::peak_memory()?, Instant::now());
    let made = std::hint::black_box(perform(operation, &text));
    println!("{}", json!([start.elapsed(), system::peak_memory()? - before]));
    // The process ends here, and freeing a million values would only delay that.
    std::mem::forget(made);
    Ok(())
}

fn label(operation: &str) -> String {
    if operation == "Value" { "`serde_json` to `Value`".into() } else { format!("`History`: parse and {operation}") }
}

/// Returns what it made, so that freeing it is timed for neither side.
fn perform(operation: &str, text: &str) -> Box<dyn std::any::Any> {
    if operation == "Value" {
        return Box::new(serde_json::from_str::<Value>(text).unwrap());
    }
    let mut history = History::parse(Api::Anthropic, text).unwrap();
    match operation {
        "repair" => assert!(!history.repair().unwrap().is_empty()),
        "trim" => assert!(!history.trim(&Budget::messages(KEPT)).unwrap().removed.is_empty()),
        _ => {}
    }
    assert!(history.check().is_empty());
    Box::new(history)
}

/// Anthropic messages with results of 200 B. Damage takes away every tenth result.
fn history(messages: usize, is_damaged: bool) -> String {
    let question = json!({ "role": "user", "content": QUESTION }).to_string();
    let round = |number: usize| {
        let call = tool_use(number, "fetch", json!({ "number": number }));
        let result = json!({ "type": "tool_result", "tool_use_id": call["id"], "content": page(1)[..200] });
        let answer = json!({ "role": "user", "content": [result] }).to_string();
        let answer = if is_damaged && number.is_multiple_of(10) { &question } else { &answer };
        format!(",{},{answer}", json!({ "role": "assistant", "content": [call] }))
    };
    format!("[{question}{}]", (0..messages / 2).map(round).collect::<String>())
}
