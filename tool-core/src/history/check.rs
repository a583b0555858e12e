//! The rules that a provider holds a history to.

use std::collections::HashSet;
use std::fmt;

use serde::Serialize;

use super::pairing::{At, Pairing, at, pair};
use crate::wire::{ApiRules, Block, BlockKind, Message, Role, Wire};
use crate::{json, text};

/// Something in a history that the provider would refuse.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// Where it is, as providers write it: `messages.3.content.1`. In a transcript it is `line 7`.
    pub place: String,
    /// The call's id, if it concerns a call or a result that has one.
    pub id: Option<String>,
    /// What is wrong.
    pub cause: &'static str,
    /// What fixes it, which is what [`History::repair`](crate::History::repair) does.
    pub fix: &'static str,
    #[serde(skip)]
    pub(super) at: Option<At>,
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id.as_ref().map(|id| format!(" (id `{}`)", text::printable(&text::excerpt(id, 100))));
        write!(formatter, "{}: {}{}. Fix: {}.", self.place, self.cause, id.unwrap_or_default(), self.fix)
    }
}

/// The kinds of repair, in the order they are applied. An earlier one often makes a later one needless.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Remedy {
    FixUnicode,
    DropExtras,
    DropBlock,
    DropMessage,
    FixArguments,
    ToText,
    MakeDirect,
    AddStart,
    JoinTurn,
    Rename,
    RenameTool,
    RebuildResult,
    PlaceResults,
    DropThinking,
    ToUser,
}

pub(super) struct Finding {
    pub at: At,
    /// Whether it concerns the message, and not one block.
    pub is_whole: bool,
    pub cause: &'static str,
    pub fix: &'static str,
    pub remedy: Remedy,
}

impl Finding {
    /// The fault, in a history where its message has this index.
    pub fn describe(&self, rules: &ApiRules, messages: &[Message], index: usize) -> Fault {
        let block = (!self.is_whole).then(|| at(messages, self.at));
        let within = block.and_then(|block| block.place).map(|(list, index)| format!(".{list}.{index}"));
        let id = block.filter(|block| !block.id.is_empty()).map(|block| block.id.to_string());
        Fault {
            place: format!("{}.{index}{}", rules.messages_key, within.unwrap_or_default()),
            id,
            cause: self.cause,
            fix: self.fix,
            at: Some((index, self.at.1)),
        }
    }
}

/// Every fault, in the order of the history.
pub(super) fn faults(wire: &dyn Wire, messages: &[Message]) -> Vec<Fault> {
    describe(wire.rules(), messages, &findings(wire, messages, &pair(wire.rules(), messages)))
}

/// The faults that keep a stored conversation from being opened.
///
/// A file that was once written has to open, so the names of tools and the calls to built-in tools are
/// not held against it: version 0.1.0 stored them unchecked.
pub(super) fn stored_faults(wire: &dyn Wire, messages: &[Message]) -> Vec<Fault> {
    let faults = |messages: &[Message]| {
        let mut found = findings(wire, messages, &pair(wire.rules(), messages));
        found.retain(|finding| finding.remedy != Remedy::RenameTool);
        describe(wire.rules(), messages, &found)
    };
    if faults(messages).is_empty() {
        return Vec::new();
    }
    let mut unpaired = messages.to_vec();
    for message in &mut unpaired {
        if let [block @ Block { kind: BlockKind::BuiltInCall | BlockKind::BuiltInResult, .. }] = &mut message.blocks[..]
        {
            (block.kind, message.role) = (BlockKind::Other, Role::Assistant);
        }
    }
    faults(&unpaired)
}

pub(super) fn describe(rules: &ApiRules, messages: &[Message], findings: &[Finding]) -> Vec<Fault> {
    findings.iter().map(|finding| finding.describe(rules, messages, finding.at.0)).collect()
}

pub(super) fn findings(wire: &dyn Wire, messages: &[Message], pairing: &Pairing) -> Vec<Finding> {
    let mut checker = Checker { wire, messages, findings: Vec::new() };
    for index in 0..messages.len() {
        checker.message(index);
    }
    checker.endings();
    checker.calls_from_code();
    checker.ids(pairing);
    checker.pairs(pairing);
    checker.server_calls(pairing);
    checker.findings.sort_by_key(|finding| finding.at);
    checker.findings
}

struct Checker<'c, 'a> {
    wire: &'c dyn Wire,
    messages: &'c [Message<'a>],
    findings: Vec<Finding>,
}

impl Checker<'_, '_> {
    fn message(&mut self, index: usize) {
        let message = &self.messages[index];
        if message.blocks.is_empty() {
            self.add_whole(index, "the message is empty", "remove it", Remedy::DropMessage);
        }
        if json::has_half_pair(message.json) {
            self.findings.push(Finding {
                at: (index, message.blocks.iter().position(|block| json::has_half_pair(&block.json)).unwrap_or(0)),
                is_whole: true,
                cause: "a string holds half of a surrogate pair",
                fix: "replace it with U+FFFD",
                remedy: Remedy::FixUnicode,
            });
        }
        if message.has_extras {
            let (cause, fix) = self.wire.rules().reply_only_fault;
            self.add_whole(index, cause, fix, Remedy::DropExtras);
        }
        let is_assistant = message.role == Role::Assistant;
        let follows_user = index > 0 && self.messages[index - 1].role == Role::User;
        if self.wire.rules().calls_follow_user && is_assistant && !follows_user && message.has(BlockKind::Call) {
            let (fix, remedy) = if index == 0 {
                ("put a user turn before it", Remedy::AddStart)
            } else {
                ("join it to the turn before it", Remedy::JoinTurn)
            };
            self.add_whole(index, "a turn with calls does not directly follow a user turn", fix, remedy);
        }
        for (place, block) in message.blocks.iter().enumerate() {
            let at = (index, place);
            match (block.kind, block.defect) {
                (BlockKind::Blank, _) => self.add(at, "a text block is blank", "remove it", Remedy::DropBlock),
                (BlockKind::Call, _) if !is_assistant => self.add_to_text(at, "a call is not in an assistant's turn"),
                (BlockKind::Call, Some(cause)) => {
                    self.add(at, cause, "rewrite its arguments in that form", Remedy::FixArguments)
                }
                (BlockKind::Call, None) if !self.wire.rules().takes_name(&block.name) => self.add(
                    at,
                    "a call's name is blank, too long or has characters that this API refuses",
                    "give it a name that is allowed",
                    Remedy::RenameTool,
                ),
                _ => {}
            }
        }
    }

    /// The rules about what has to follow a block or a message.
    fn endings(&mut self) {
        let rules = self.wire.rules();
        // Whether the assistant's turn goes on with more than thinking, and whether a user speaks next.
        let (mut goes_on, mut user_is_next) = (false, false);
        for (index, message) in self.messages.iter().enumerate().rev() {
            goes_on &= message.role == Role::Assistant;
            for (place, block) in message.blocks.iter().enumerate().rev().filter(|_| message.role == Role::Assistant) {
                goes_on |= !matches!(block.kind, BlockKind::Thinking | BlockKind::Blank);
                if !rules.may_end_in_thinking && !goes_on && block.kind == BlockKind::Thinking {
                    self.add(
                        (index, place),
                        "thinking is the last thing in its turn",
                        "remove it",
                        Remedy::DropThinking,
                    );
                }
            }
            if message.role != Role::System {
                user_is_next = message.role == Role::User;
            } else if rules.limits_system && (index == 0 || user_is_next) {
                let cause = "a system message comes first, or before a user message";
                self.add_whole(index, cause, "make it a user message", Remedy::ToUser);
            }
        }
    }

    /// The user's messages after a call from code execution may hold nothing but results.
    fn calls_from_code(&mut self) {
        // Whether the user writes in the messages that answer this turn.
        let (mut user_writes, mut next_role) = (false, Role::System);
        for (index, message) in self.messages.iter().enumerate().rev() {
            user_writes = match message.role {
                Role::User => message.is_users_own() || (user_writes && next_role == Role::User),
                role => user_writes && role == Role::Assistant,
            };
            next_role = message.role;
            for (place, block) in message.blocks.iter().enumerate() {
                if user_writes && message.role == Role::Assistant && block.is_from_code {
                    let cause = "the reply to a call from code execution holds more than results";
                    let fix = "remove the call's `caller`, which makes it a direct call";
                    self.add((index, place), cause, fix, Remedy::MakeDirect);
                }
            }
        }
    }

    /// Of the calls that share an id, the first whose result is in place keeps it.
    fn ids(&mut self, pairing: &Pairing) {
        let (rules, mut ids) = (self.wire.rules(), HashSet::with_capacity(pairing.pairs.len()));
        let pairs = |is_in_place| pairing.pairs.iter().filter(move |pair| pair.is_in_place == is_in_place);
        for pair in pairs(true).chain(pairs(false)).filter(|_| !rules.pairs_by_name) {
            let id = &at(self.messages, pair.call).id;
            let cause = if !rules.takes_id(id) {
                "a call's id is blank, too long or has characters that this API refuses"
            } else if !ids.insert((id, if rules.unique_ids { 0 } else { pair.turn })) {
                "another call has the same id"
            } else {
                continue;
            };
            self.add(pair.call, cause, "rename it here and in its result", Remedy::Rename);
        }
    }

    fn pairs(&mut self, pairing: &Pairing) {
        for pair in &pairing.pairs {
            let call = at(self.messages, pair.call);
            match pair.result {
                None if !self.wire.can_answer(call) => self.add_to_text(pair.call, "a call has no result"),
                None => {
                    let fix = "add an error result directly after its turn";
                    self.add(pair.call, "a call has no result", fix, Remedy::PlaceResults);
                }
                Some(result) if !pair.is_in_place => {
                    let cause = "a result is not directly after its call";
                    self.add(result, cause, "move it there, before anything else", Remedy::PlaceResults);
                }
                Some(_) => {}
            }
            for place in pair.result.iter().chain(&pair.updates) {
                let result = at(self.messages, *place);
                if let Some(cause) = result.defect.or_else(|| self.wire.mismatch(call, result)) {
                    let fix = "rewrite it as a result that holds text, with any files after it";
                    self.rebuild(call, *place, cause, fix);
                }
            }
            for repeat in &pair.repeats {
                self.rebuild(call, *repeat, "a call has more than one result", "join them into one");
            }
        }
        for orphan in &pairing.orphans {
            self.add_to_text(*orphan, "a result answers no call");
        }
    }

    /// While a server call is open, the user's messages may hold nothing but results.
    fn server_calls(&mut self, pairing: &Pairing) {
        let by_user: Vec<_> = (0..self.messages.len()).filter(|index| self.messages[*index].is_users_own()).collect();
        for &(call, result) in &pairing.server_calls {
            let Some(&next) = by_user.get(by_user.partition_point(|index| *index <= call.0)) else { continue };
            match result {
                None => self.add_to_text(call, "a server tool's call has no result, and the user goes on"),
                Some(result) if next < result.0 => {
                    self.add_to_text(call, "the user goes on before a server tool's call has its result");
                    self.add_to_text(result, "a server tool's result comes after the user went on");
                }
                Some(_) => {}
            }
        }
    }

    /// Adds a result that has to be written again. Where none can be written for its call, it becomes text.
    fn rebuild(&mut self, call: &Block, at: At, cause: &'static str, fix: &'static str) {
        if self.wire.can_answer(call) {
            self.add(at, cause, fix, Remedy::RebuildResult);
        } else {
            self.add_to_text(at, cause);
        }
    }

    fn add_to_text(&mut self, at: At, cause: &'static str) {
        self.add(at, cause, "turn it into text", Remedy::ToText);
    }

    fn add(&mut self, at: At, cause: &'static str, fix: &'static str, remedy: Remedy) {
        self.findings.push(Finding { at, is_whole: false, cause, fix, remedy });
    }

    fn add_whole(&mut self, index: usize, cause: &'static str, fix: &'static str, remedy: Remedy) {
        self.findings.push(Finding { at: (index, 0), is_whole: true, cause, fix, remedy });
    }
}
