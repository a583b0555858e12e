//! Which result answers which call, and whether it stands where the provider wants it.

use std::collections::{HashMap, VecDeque};

use crate::wire::{ApiRules, Block, BlockKind, Message, Placement, Role};

/// A message's place in the history, and a block's place among that message's blocks.
pub(super) type At = (usize, usize);

#[derive(Default)]
pub(super) struct Pair {
    pub call: At,
    /// The first message of the assistant's turn that made the call.
    pub turn: usize,
    /// Its first result, wherever that stands.
    pub result: Option<At>,
    pub is_in_place: bool,
    /// Results after the first that the provider refuses.
    pub repeats: Vec<At>,
    /// Results after the first that it takes, as the call was still running.
    pub updates: Vec<At>,
    is_running: bool,
}

#[derive(Default)]
pub(super) struct Pairing {
    pub pairs: Vec<Pair>,
    /// Results that answer no call.
    pub orphans: Vec<At>,
    /// Each call to a server's own tool, and its result.
    pub server_calls: Vec<(At, Option<At>)>,
}

/// The calls with one id or name: those of the latest turn that may be unanswered, and the latest of all.
#[derive(Default)]
struct Candidates {
    waiting: VecDeque<usize>,
    latest: usize,
}

impl Candidates {
    fn add(&mut self, pairs: &[Pair]) {
        let new = pairs.len() - 1;
        if pairs[self.latest].turn != pairs[new].turn {
            self.waiting.clear();
        }
        self.waiting.push_back(new);
        self.latest = new;
    }

    fn next_unanswered(&mut self, pairs: &[Pair]) -> Option<usize> {
        std::iter::from_fn(|| self.waiting.pop_front()).find(|call| pairs[*call].result.is_none())
    }
}

pub(super) fn pair(rules: &ApiRules, messages: &[Message]) -> Pairing {
    let mut pairing = Pairing::default();
    let mut calls: HashMap<&str, Candidates> = HashMap::new();
    // Where calls pair by name, an id tells apart those of one turn that share a name.
    let mut by_name_and_id: HashMap<(usize, &str, &str), Candidates> = HashMap::new();
    let mut server_calls: HashMap<&str, Vec<usize>> = HashMap::new();
    // The latest message that is not a result alone, and the first of the latest assistant turn.
    let (mut last_non_result, mut turn) = (0, 0);
    // Whether nothing but results has come since that turn, and whether it has an item that may be a call.
    let (mut is_answering, mut has_reference) = (false, false);
    for (index, message) in messages.iter().enumerate() {
        let joins = rules.joins_turns() && index > 0 && messages[index - 1].role == Role::Assistant;
        if message.role == Role::Assistant && !joins {
            (turn, has_reference) = (index, false);
        }
        let leading = message.blocks.iter().take_while(|block| block.kind.is_result()).count();
        for (place, block) in message.blocks.iter().enumerate() {
            match block.kind {
                BlockKind::Reference => has_reference = true,
                BlockKind::Call | BlockKind::BuiltInCall if message.role == Role::Assistant => {
                    pairing.pairs.push(Pair { call: (index, place), turn, ..Pair::default() });
                    calls.entry(key(rules, block)).or_default().add(&pairing.pairs);
                    if rules.pairs_by_name && !block.id.is_empty() {
                        by_name_and_id.entry((turn, &block.name, &block.id)).or_default().add(&pairing.pairs);
                    }
                }
                BlockKind::Result | BlockKind::RunningResult | BlockKind::BuiltInResult => {
                    let Some(candidates) = calls.get_mut(key(rules, block)) else {
                        pairing.orphans.extend((!has_reference).then_some((index, place)));
                        continue;
                    };
                    let call = by_name_and_id
                        .get_mut(&(pairing.pairs[candidates.latest].turn, &*block.name, &*block.id))
                        .and_then(|same_id| same_id.next_unanswered(&pairing.pairs))
                        .or_else(|| candidates.next_unanswered(&pairing.pairs));
                    let pair = &mut pairing.pairs[call.unwrap_or(candidates.latest)];
                    let is_in_place = match rules.placement {
                        Placement::NextMessage => {
                            let is_joined = rules.joins_neighbours && is_answering && pair.turn == turn;
                            (index == pair.call.0 + 1 || is_joined)
                                && message.role == Role::User
                                && (place < leading || rules.pairs_by_name)
                        }
                        Placement::Following => last_non_result == pair.call.0,
                        Placement::Later => true,
                    };
                    pair.answer((index, place), is_in_place, block.kind);
                }
                BlockKind::ServerCall => {
                    server_calls.entry(&block.id).or_default().push(pairing.server_calls.len());
                    pairing.server_calls.push(((index, place), None));
                }
                BlockKind::ServerResult => {
                    if let Some(call) = server_calls.get_mut(&*block.id).and_then(Vec::pop) {
                        pairing.server_calls[call].1 = Some((index, place));
                    }
                }
                _ => {}
            }
        }
        if message.role != Role::Tool {
            last_non_result = index;
        }
        is_answering = match message.role {
            Role::Assistant => true,
            Role::User => is_answering && leading == message.blocks.len(),
            Role::System | Role::Tool => false,
        };
    }
    pairing.pair_early_results(rules, messages);
    pairing
}

impl Pair {
    pub fn results(&self) -> impl Iterator<Item = At> {
        self.result.iter().chain(&self.updates).chain(&self.repeats).copied()
    }

    fn answer(&mut self, result: At, is_in_place: bool, kind: BlockKind) {
        match self.result {
            None => (self.result, self.is_in_place) = (Some(result), is_in_place),
            Some(_) if self.is_running => self.updates.push(result),
            Some(_) => return self.repeats.push(result),
        }
        self.is_running = kind == BlockKind::RunningResult;
    }
}

impl Pairing {
    /// Where the provider holds earlier turns, a result may answer a call that is not here.
    pub fn with_past(mut self, has_past: bool) -> Self {
        self.orphans.retain(|_| !has_past);
        self
    }

    /// Gives calls without a result the results that came before any call with their id.
    fn pair_early_results(&mut self, rules: &ApiRules, messages: &[Message]) {
        let mut early: HashMap<&str, VecDeque<At>> = HashMap::new();
        for orphan in self.orphans.drain(..) {
            early.entry(key(rules, at(messages, orphan))).or_default().push_back(orphan);
        }
        for pair in self.pairs.iter_mut().filter(|pair| pair.result.is_none()) {
            pair.result = early.get_mut(key(rules, at(messages, pair.call))).and_then(VecDeque::pop_front);
        }
        self.orphans = early.into_values().flatten().collect();
        self.orphans.sort_unstable();
    }
}

pub(super) fn at<'m, 'a>(messages: &'m [Message<'a>], (message, block): At) -> &'m Block<'a> {
    &messages[message].blocks[block]
}

fn key<'b>(rules: &ApiRules, block: &'b Block) -> &'b str {
    if rules.pairs_by_name { &block.name } else { &block.id }
}
