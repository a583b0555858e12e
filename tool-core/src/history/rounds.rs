//! Where a history can be cut.

use std::collections::HashMap;

use super::pairing::pair;
use crate::wire::{ApiRules, BlockKind, Message, Role};

/// The first message of each round. A round is a user or system message, or an assistant's turn
/// with every message up to the last result of its calls.
pub(super) fn starts(rules: &ApiRules, messages: &[Message]) -> Vec<usize> {
    let pairing = pair(rules, messages);
    // For each message, the last one that has to be in its round.
    let mut reach: Vec<usize> = (0..messages.len()).collect();
    let results = pairing
        .pairs
        .iter()
        .flat_map(|pair| pair.result.iter().chain(&pair.updates).map(|result| (pair.call.0, result.0)));
    let server_results = pairing.server_calls.iter().filter_map(|(call, result)| Some((call.0, (*result)?.0)));
    for (call, result) in results.chain(server_results) {
        reach[call] = reach[call].max(result);
    }
    // Other blocks stay with the one whose id they name, as an MCP call does with its request for approval.
    let mut named = HashMap::new();
    for (index, message) in messages.iter().enumerate() {
        for block in message.blocks.iter().filter(|block| !block.id.is_empty()) {
            if block.kind == BlockKind::BuiltInCall {
                named.insert(&block.id, index);
            } else if block.kind == BlockKind::Other {
                let first = *named.entry(&block.id).or_insert(index);
                reach[first] = reach[first].max(index);
            }
        }
    }

    let (mut starts, mut held) = (Vec::new(), None);
    for (index, message) in messages.iter().enumerate() {
        // A summary has to stay, and must not hold on to the turn after it.
        let is_open = |last: &Message| last.role == Role::Assistant && !last.replaces_history();
        let goes_on = index > 0 && message.role == Role::Assistant && is_open(&messages[index - 1]);
        if held < Some(index) && !goes_on && (index == 0 || message.role != Role::Tool) {
            starts.push(index);
        }
        held = held.max(Some(reach[index]));
    }
    starts
}
