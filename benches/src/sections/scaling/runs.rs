//! A turn on each API, loading a conversation, and the journal.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Api, Conversation, Journal, Runner};

use super::{compare, row};
use crate::contestants::ours;
use crate::replay::{self, Replay};
use crate::system;
use crate::timing::{Case, block_on, race};
use crate::workload::{ANSWER, QUESTION, order, replies, reply, tool_use};

pub const TURNS: [usize; 2] = [20, 200];

pub fn rows() -> Result<()> {
    for api in [Api::Anthropic, Api::OpenAiChat, Api::OpenAiResponses, Api::Gemini] {
        let runners = TURNS.map(|turns| replaying(api, record(api, turns)));
        let times = race(runners.each_ref().map(|runner| {
            Case::new(async || ours::converse(runner).await.unwrap().0, |answer| assert_eq!(answer, ANSWER))
        }));
        turn_row(&format!("A turn, {api}"), times);
        let loads = runners.map(|runner| {
            let saved = block_on(ours::converse(&runner)).unwrap().1;
            let json = saved.to_json();
            let load = async move || Conversation::from_json(api, &json).unwrap();
            Case::new(load, |loaded| assert!(loaded.messages().eq(saved.messages())))
        });
        row(&format!("Loading a conversation, {api}"), TURNS, "turns", race(loads));
    }
    compare("A run with one call of this size, anthropic", [10, 100], "KB", |kilobytes| {
        let call = tool_use(1, "place", serde_json::from_str(&order(kilobytes * 1024, "3")).unwrap());
        let runner = Runner::new(Replay::new(Api::Anthropic, vec![reply(&[call]), reply(&[])]), ours::all_tools());
        let has_no_error = |(_, messages): (_, Conversation)| assert!(!messages.to_json().contains("is_error"));
        Case::new(async move || ours::converse(&runner).await.unwrap(), has_no_error)
    });
    journal_rows(&system::folder("scratch")?);
    Ok(())
}

/// A request holds the whole conversation, so a turn's input grows with the run.
pub fn turn_row(label: &str, runs: [f64; 2]) {
    row(label, TURNS, "turns", [0, 1].map(|index| runs[index] / TURNS[index] as f64));
}

pub fn replaying(api: Api, replies: Vec<String>) -> Runner {
    ours::runner(Replay::new(api, replies), ours::all_tools())
}

fn journal_rows(folder: &Path) {
    let file = |turns| folder.join(format!("journal-{turns}.jsonl"));
    let open = |turns| Journal::open(file(turns), Conversation::new(Api::Anthropic)).unwrap();
    let runs = TURNS.map(|turns| {
        let runner = replaying(Api::Anthropic, replies(turns));
        let fresh = move || {
            std::fs::write(file(turns), "").unwrap();
            open(turns)
        };
        Case::prepared(fresh, move |journal| {
            let report = block_on(journal.run(&runner, QUESTION).unwrap().into_future());
            assert_eq!(report.into_text().unwrap(), ANSWER);
        })
    });
    turn_row("A turn with the journal, syncing included", race(runs));
    compare("Opening the journal", TURNS, "turns", |turns| {
        Case::new(async move || open(turns), |journal| assert_eq!(journal.conversation().len(), 2 * turns))
    });
}

fn record(api: Api, turns: usize) -> Vec<String> {
    replay::record(api, (1..turns).map(|turn| Reply::new().call("fetch", json!({ "number": turn }))))
}
