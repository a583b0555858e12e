//! Real tools and real requests, from the shared folder beside the project.

use serde_json::Value;
use tool_core::Dialect::*;

use crate::closed::{self, assert_faithful};
use crate::judge::{broken_rules, entries};
use crate::mutation::{mutate, mutations};
use crate::support::*;

fn rows(file: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(format!("{}/{file}", concat!(env!("CARGO_MANIFEST_DIR"), "/../shared"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn real_tools() -> Vec<Value> {
    let tools = [rows("schemas/github-mcp.jsonl"), rows("schemas/bfcl-live-simple.jsonl")].concat();
    assert_eq!(tools.len(), 369);
    tools
}

#[test]
#[ignore = "reads ../shared"]
fn real_tools_break_no_rule_and_nearly_all_are_strict() {
    let load = |row: &Value| toolset([echo(row["name"].as_str().unwrap(), row["schema"].clone())]);
    let tools: Vec<_> = real_tools().iter().map(load).collect();
    for dialect in DIALECTS {
        let strict = tools.iter().filter(|tool| only(tool, dialect).strict).count();
        let notes: Vec<_> = tools.iter().flat_map(|tool| notes(tool, dialect)).collect();
        println!("{dialect:?}: {strict} of {} strict; {notes:#?}", tools.len());
        assert!(matches!(dialect, Gemini | Mcp) || strict * 100 >= tools.len() * 95);
    }
}

#[test]
#[ignore = "reads ../shared"]
fn the_whole_github_server_makes_one_legal_list() {
    let rows = rows("schemas/github-mcp.jsonl");
    let tools = toolset(rows.iter().take(128).map(|row| echo(row["name"].as_str().unwrap(), row["schema"].clone())));
    for dialect in DIALECTS {
        assert_eq!(listed(&tools, dialect).len(), rows.len().min(128));
    }
}

#[test]
#[ignore = "reads ../shared"]
fn recorded_arguments_arrive_unchanged_and_mutated_ones_only_if_valid() {
    let rows: Vec<_> = real_tools().into_iter().filter(|row| row.get("arguments").is_some()).collect();
    println!("{} recorded arguments", rows.len());
    assert!(!rows.is_empty());
    for row in rows {
        let (tool, closed) = (Echo::new(row["schema"].clone()), closed::validator(&row["schema"]));
        assert_eq!(tool.send(&row["arguments"]).as_ref(), Ok(&row["arguments"]), "{}", row["name"]);
        for_all(20, mutations(), |mutations| {
            let sent = mutate(row["arguments"].clone(), &mutations);
            assert_faithful(&closed, &sent, &tool.send(&sent));
        });
    }
}

#[test]
#[ignore = "reads ../shared"]
fn the_judge_agrees_with_anthropic() {
    let (mut accepted, mut refused, mut hidden) = (0, 0, 0);
    for row in rows("recordings/anthropic.jsonl") {
        let list = &row["request"]["tools"];
        if !entries(Anthropic, list).iter().any(|entry| entry.strict) {
            continue;
        }
        let is_hidden = row["reply"]["error"]["message"].as_str().is_some_and(|text| text.contains("too complex"));
        let count = match row["status"].as_u64() {
            Some(200) => &mut accepted,
            _ if is_hidden => &mut hidden,
            _ => &mut refused,
        };
        *count += 1;
        let broken = broken_rules(Anthropic, list);
        assert_eq!(broken.is_empty(), row["status"] == 200 || is_hidden, "{}: {broken:?}", row["case"]);
    }
    assert_eq!((accepted, refused, hidden), (69, 13, 2));
}
