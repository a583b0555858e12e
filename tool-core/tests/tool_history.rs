//! The `tool-history` binary.
#![cfg(feature = "cli")]

use std::io::Write;
use std::process::{Command, Stdio};

use tool_core::serde_json::{self, Value};

const USER: &str = r#"{"role":"user","content":"go"}"#;
const CALL: &str = r#"{"role":"assistant","content":[{"type":"tool_use","id":"a\u001b","name":"f","input":{}}]}"#;
const DONE: &str = r#"{"role":"assistant","content":"done"}"#;

/// The exit code, standard output and standard error.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tool-history"));
    let mut child =
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn check_exits_with_one_and_names_each_fault_safely() {
    let (code, output, _) = run(&["check", "-"], format!("[{USER},{CALL},{USER}]"));
    assert_eq!(code, 1);
    assert!(output.contains(r"messages.1.content.0: a call has no result (id `a\u{1b}`)"), "{output}");

    let (code, output, _) = run(&["check", "-", "--json"], format!("[{USER},{CALL},{USER}]"));
    let report: Value = serde_json::from_str(&output).unwrap();
    assert_eq!(
        (code, &report["api"], &report["faults"][1]["cause"]),
        (1, &"anthropic".into(), &"a call has no result".into())
    );
}

#[test]
fn what_repair_writes_passes_check_and_is_not_changed_again() {
    let (code, mended, changes) =
        run(&["repair", "-"], format!(r#"{{"model":"m","messages":[{USER},{CALL},{USER}]}}"#));
    assert_eq!((code, changes.lines().count()), (0, 2));
    assert!(mended.starts_with(r#"{"model":"m","messages":["#));
    assert_eq!(run(&["check", "-"], &mended), (0, "No faults in 3 messages.\n".into(), String::new()));
    assert_eq!(run(&["repair", "-"], &mended), (0, mended.clone(), "nothing to change\n".into()));
}

#[test]
fn trim_reads_a_file_and_keeps_its_form() {
    let path = format!("{}/history.jsonl", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, [USER, DONE, USER, DONE, USER, ""].join("\n")).unwrap();
    let kept = [USER, USER, ""].join("\n");
    assert_eq!(run(&["trim", &path, "--keep-messages", "2"], ""), (0, kept.clone(), "removed 3 old messages\n".into()));
    assert_eq!(run(&["trim", &path, "--max-bytes", &kept.len().to_string()], "").1, kept);
    assert_eq!(run(&["trim", &path, "--keep-messages", "1"], "").0, 2);
    assert_eq!(run(&["trim", &path], "").0, 2);
}

#[test]
fn a_transcript_that_ends_inside_a_character_is_read() {
    let text = format!("{{\"type\":\"user\",\"message\":{USER}}}\n{{\"type\":\"é");
    let (code, output, _) = run(&["check", "-"], &text.as_bytes()[..text.len() - 1]);
    assert!(code == 1 && output.starts_with("line 2: the line is cut short"), "{output}");
}

#[test]
fn a_line_that_is_cut_inside_a_character_costs_no_other_line() {
    let (first, last) =
        (format!(r#"{{"type":"user","message":{USER}}}"#), format!(r#"{{"type":"assistant","message":{DONE}}}"#));
    for (rest, expected) in [("", 1), (&*last, 2)] {
        let input = [first.as_bytes(), b"\n{\"type\":\"\xc3\n", rest.as_bytes()].concat();
        let (code, output, changes) = run(&["repair", "-"], input);
        assert!(code == 0 && changes.starts_with("mended line 2: the line is cut short"), "{changes}");
        assert_eq!(serde_json::from_str::<Vec<Value>>(&output).unwrap().len(), expected);
    }
}

#[test]
fn unusable_input_exits_with_two_and_writes_nothing() {
    let blank = format!(r#"[{USER},{{"role":"assistant","content":""}}]"#);
    let cases: [(&str, &[u8], &str); 5] = [
        ("-", b"{\"role\":\"user\",\"content\":\"caf\xe9\"}", "not UTF-8 at line 1 column 30"),
        ("-", b"[\n{", "line 2 column 1"),
        ("-", b"\xff\xfe[\0]\0", "not UTF-8 at line 1 column 1"),
        ("-", blank.as_bytes(), "name one with --api"),
        ("no-such-file", b"", "no-such-file"),
    ];
    for (file, input, message) in cases {
        let (code, output, error) = run(&["repair", file], input);
        assert_eq!((code, &*output), (2, ""));
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(run(&["check", "-", "--api", "anthropic"], &blank).0, 1);
}

#[test]
fn characters_that_act_on_a_terminal_are_spelled_out() {
    let odd = "a\u{202e}\u{9b}\u{7f}\u{e0041}é";
    let history = format!("[{USER},{},{USER}]", CALL.replace(r"a\u001b", odd));
    let report = run(&["check", "-", "--json"], &history).1;
    assert_eq!(serde_json::from_str::<Value>(&report).unwrap()["faults"][0]["id"], odd);
    let messages = [run(&["repair", "-"], &history).2, run(&["check", odd], "").2, run(&["check", "-", odd], "").2];
    for shown in messages.into_iter().chain([report, run(&["check", "-"], &history).1]) {
        assert!(shown.contains("202e") && shown.replace('é', "").is_ascii() && !shown.contains('\x7f'), "{shown:?}");
    }
}
