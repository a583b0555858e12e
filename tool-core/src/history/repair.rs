//! Repairing a history, one kind of fault at a time, until the check finds none.

use std::collections::HashSet;

use super::changes::{Patch, first_difference};
use super::check::{Fault, Finding, Remedy, findings};
use super::pairing::{At, Pair, Pairing, at, pair};
use super::{ConversationError, read};
use crate::json::{self, Object};
use crate::wire::{Block, BlockKind, CallIds, Encoding, Layout, Message, Placement, Role, ToolResult, Wire};
use crate::{Api, Error, Outcome};

/// Each pass fixes every fault of one kind, and few kinds give rise to another.
const MAX_PASSES: usize = 64;
const NO_RESULT: &str = "No result was recorded for this call. Its outcome is unknown.";
const NOT_THE_USERS: &str = "It is not the user's words.]";

/// The repaired messages, and what was fixed with its place in the original.
type Repaired = (Vec<String>, Vec<Fault>);

/// Repairs a history. `None` if it is valid.
///
/// With `has_past`, the provider holds earlier turns, so a result may answer a call that is not here.
pub(super) fn repair(api: Api, original: &[&str], has_past: bool) -> Result<Option<Repaired>, Error> {
    let (wire, rules) = (api.wire(), api.wire().rules());
    let before = read(api, original.iter().copied())?;
    let mut current: Option<Vec<(usize, String)>> = None;
    let mut fixed = Vec::new();
    for _ in 0..MAX_PASSES {
        let reread = current.as_ref().map(|current| read(api, current.iter().map(|(_, json)| &**json))).transpose()?;
        let messages = reread.as_ref().unwrap_or(&before);
        let pairing = pair(rules, messages).with_past(has_past);
        let mut found = findings(wire, messages, &pairing);
        if found.is_empty() && rules.binds_thinking {
            found = stale_thinking(&before, messages);
        }
        let Some(remedy) = found.iter().map(|finding| finding.remedy).min() else {
            fixed.sort_by_key(|(index, _)| *index);
            let faults = fixed.into_iter().map(|(_, fault)| fault).collect();
            drop(reread);
            return Ok(current.map(|current| (current.into_iter().map(|(_, json)| json).collect(), faults)));
        };
        found.retain(|finding| finding.remedy == remedy);

        let origin = |index: usize| current.as_ref().map_or(index, |current| current[index].0);
        fixed.extend(
            found.iter().map(|finding| (origin(finding.at.0), finding.describe(rules, messages, origin(finding.at.0)))),
        );
        let mut repairer = Repairer { wire, messages, pairing: &pairing, changes: Patch::new(wire, messages) };
        repairer.apply(remedy, &found);
        let edited = repairer.changes.finish().into_iter().map(|(index, json)| (origin(index), json)).collect();
        drop(reread);
        current = Some(edited);
    }
    Err(ConversationError::Unrepairable.into())
}

/// The message that stands in for a missing first one.
pub(super) fn start(wire: &dyn Wire) -> String {
    wire.user_message(&[wire.text_block("(The start of this conversation is missing.)")])
}

/// Whether all of a message's text stands for results: those that were turned into text, or that are missing.
pub(super) fn quotes_a_tool(message: &Message) -> bool {
    let mut texts = message.of_kind(BlockKind::Text).peekable();
    texts.peek().is_some() && texts.all(|block| block.json.contains(NOT_THE_USERS) || block.json.contains(NO_RESULT))
}

/// The thinking that comes after the first difference, and so is signed over something else.
fn stale_thinking(before: &[Message], after: &[Message]) -> Vec<Finding> {
    let first = first_difference(before, after);
    let blocks = after
        .iter()
        .enumerate()
        .flat_map(|(index, message)| (0..message.blocks.len()).map(move |place| (index, place)));
    let stale = blocks.filter(|block| *block >= first && at(after, *block).kind == BlockKind::Thinking);
    let cause = "thinking is signed over messages that have changed";
    stale.map(|at| Finding { at, is_whole: false, cause, fix: "remove it", remedy: Remedy::DropThinking }).collect()
}

struct Repairer<'m, 'a> {
    wire: &'static dyn Wire,
    messages: &'m [Message<'a>],
    pairing: &'m Pairing,
    changes: Patch<'m, 'a>,
}

impl<'m, 'a> Repairer<'m, 'a> {
    fn apply(&mut self, remedy: Remedy, found: &[Finding]) {
        let places: HashSet<At> = found.iter().map(|finding| finding.at).collect();
        let concerned = self
            .pairing
            .pairs
            .iter()
            .filter(|pair| places.contains(&pair.call) || pair.results().any(|at| places.contains(&at)));
        match remedy {
            Remedy::Rename => self.rename(concerned),
            Remedy::RenameTool => concerned.for_each(|pair| self.rename_tool(pair)),
            Remedy::RebuildResult => concerned.for_each(|pair| self.rebuild(pair)),
            Remedy::PlaceResults => self.place(&concerned.map(|pair| pair.turn).collect()),
            Remedy::JoinTurn => self.join_turns(found),
            _ => found.iter().for_each(|finding| self.fix(finding)),
        }
    }

    /// Applies a remedy that concerns one message or block.
    fn fix(&mut self, &Finding { at: place, remedy, .. }: &Finding) {
        let (rules, index, json) = (self.wire.rules(), place.0, self.messages[place.0].json);
        match remedy {
            Remedy::FixUnicode => self.changes.replace_message(index, vec![json::well_formed(json).into()]),
            Remedy::DropExtras => {
                let mut kept = Object::new();
                kept.extend(json::object(json).members().filter(|member| !rules.is_extra(*member)));
                self.changes.replace_message(index, vec![kept.finish()]);
            }
            Remedy::DropMessage => self.changes.replace_message(index, Vec::new()),
            Remedy::AddStart => self.changes.replace_message(index, vec![start(self.wire), json.into()]),
            Remedy::MakeDirect => {
                let mut call = json::object(&self.block(place).json);
                call.remove("caller");
                self.changes.replace_block(place, Some(call.finish()), Vec::new());
            }
            Remedy::ToUser => {
                self.changes.replace_message(index, vec![json::object(json).with_string("role", "user").finish()])
            }
            Remedy::FixArguments => {
                let mut call = json::object(&self.block(place).json);
                let layout = self.wire.layout(&call);
                let object = as_object(&layout.get(&call, layout.arguments).unwrap_or("{}".into()));
                let arguments = if layout.encoding == Encoding::Object { object } else { json::quote(&object) };
                layout.set(&mut call, layout.arguments, Some(arguments.into()));
                self.changes.replace_block(place, Some(call.finish()), Vec::new());
            }
            Remedy::ToText => self.changes.replace_block(place, None, self.as_text(place)),
            _ => self.changes.replace_block(place, None, Vec::new()),
        }
    }

    fn as_text(&self, place: At) -> Vec<String> {
        let block = self.block(place);
        if block.kind == BlockKind::ServerResult {
            let note = format!("[The late result of a server tool's call. {NOT_THE_USERS}\n{}", block.json);
            return vec![self.wire.text_block(&note)];
        } else if !block.kind.is_result() {
            return vec![self.wire.text_block(&format!("[A tool call that has no result]\n{}", block.json))];
        }
        let ToolResult { mut text, mut files, is_error } = self.wire.read_result(&json::object(&block.json));
        if self.messages[place.0].role == Role::Assistant {
            text.extend(files.drain(..).map(|file| format!("\n{file}")));
        }
        let what = if is_error { "An error" } else { "A result" };
        let of = if block.name.is_empty() { &block.id } else { &block.name };
        let note = format!("[{what} from a tool, whose call `{of}` is missing. {NOT_THE_USERS}\n{text}");
        [self.wire.text_block(note.trim_end())].into_iter().chain(files).collect()
    }

    fn rename(&mut self, pairs: impl Iterator<Item = &'m Pair>) {
        let rules = self.wire.rules();
        let taken =
            self.messages.iter().flat_map(|message| &message.blocks).map(|block| block.id.to_string()).collect();
        let mut ids = CallIds::new(rules, &taken);
        for pair in pairs {
            let id = ids.replacement("").unwrap_or_default();
            for place in pair.results().chain([pair.call]) {
                self.set_field(place, |layout| layout.id, &id);
            }
        }
    }

    /// Gives a call the name that its tool would have in a list of tools, and so too the results that name it.
    fn rename_tool(&mut self, pair: &Pair) {
        let rules = self.wire.rules();
        let name = rules.dialect.name(&self.block(pair.call).name);
        for place in pair.results().chain([pair.call]) {
            let block = self.block(place);
            if place == pair.call || rules.pairs_by_name || !block.name.is_empty() {
                self.set_field(place, |_| "name", &name);
            }
        }
    }

    /// Sets a string in a call or a result.
    fn set_field(&mut self, place: At, key: fn(Layout) -> &'static str, text: &str) {
        let mut block = json::object(&self.block(place).json);
        let layout = self.wire.layout(&block);
        layout.set(&mut block, key(layout), Some(json::quote(text).into()));
        self.changes.replace_block(place, Some(block.finish()), Vec::new());
    }

    /// Writes one result that says what all of a call's results said.
    fn rebuild(&mut self, pair: &Pair) {
        let Some(first) = pair.result else { return };
        let (mut said, mut seen) = (Vec::new(), HashSet::new());
        for place in pair.results() {
            let result = self.wire.read_result(&json::object(&self.block(place).json));
            said.extend(seen.insert((result.text.clone(), result.files.clone())).then_some(result));
            self.changes.replace_block(place, None, Vec::new());
        }
        let (call, result) = (self.block(pair.call), self.block(first));
        if said.len() == 1
            && pair.updates.is_empty()
            && result.defect.or_else(|| self.wire.mismatch(call, result)).is_none()
        {
            return self.changes.replace_block(first, Some(result.json.to_string()), Vec::new());
        }
        let text =
            said.iter().map(|result| &*result.text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        let outcome =
            if said.iter().all(|result| result.is_error) { Outcome::error(text) } else { Outcome::success(text) };
        let mut after = Vec::new();
        let result = self.result(pair, &outcome, &mut after);
        after.extend(said.into_iter().flat_map(|result| result.files));
        self.changes.replace_block(first, Some(result), after);
    }

    /// Puts the results of these turns where they belong, in the order of their calls.
    fn place(&mut self, turns: &HashSet<usize>) {
        for pairs in self.pairing.pairs.chunk_by(|a, b| a.turn == b.turn).filter(|pairs| turns.contains(&pairs[0].turn))
        {
            self.place_turn(pairs);
        }
    }

    fn place_turn(&mut self, pairs: &[Pair]) {
        let rules = self.wire.rules();
        let (mut results, mut after) = (Vec::new(), Vec::new());
        for pair in pairs.iter().filter(|pair| rules.placement != Placement::Later || !pair.is_in_place) {
            if let Some(result) = pair.result {
                self.changes.replace_block(result, None, Vec::new());
                results.push(self.block(result).json.to_string());
            } else {
                results.push(self.result(pair, &Outcome::error(NO_RESULT), &mut after));
            }
        }
        // They follow the last call, or the whole turn if that is where the other results are.
        let mut last = pairs[pairs.len() - 1].call.0;
        if rules.placement == Placement::Later || (rules.joins_neighbours && pairs.iter().any(|pair| pair.is_in_place))
        {
            last += self.messages[last + 1..].iter().take_while(|next| next.role == Role::Assistant).count();
        }
        let user_is_next = self.messages.get(last + 1).is_some_and(|next| next.role == Role::User);
        if rules.placement == Placement::NextMessage && user_is_next {
            self.changes.prepend_blocks(last + 1, results);
        } else {
            self.changes.insert_after(last, self.wire.answer(results, after));
        }
    }

    fn join_turns(&mut self, found: &[Finding]) {
        // The last turn that was joined to an earlier one, and that one.
        let mut joined = None;
        for index in found.iter().map(|finding| finding.at.0) {
            let (message, before) = (&self.messages[index], index - 1);
            let target = joined.filter(|(last, _)| *last == before).map_or(before, |(_, target)| target);
            self.changes.append_blocks(target, &message.blocks);
            self.changes.replace_message(index, Vec::new());
            joined = Some((index, target));
        }
    }

    fn result(&self, pair: &Pair, outcome: &Outcome, after: &mut Vec<String>) -> String {
        self.wire.result(&json::object(&self.block(pair.call).json), outcome, after)
    }

    fn block(&self, place: At) -> &'m Block<'a> {
        at(self.messages, place)
    }
}

/// The JSON object that a call's arguments are, or hold as a string. Anything else is put inside one.
fn as_object(arguments: &str) -> String {
    match json::well_formed(json::text(arguments).trim()) {
        text if text.is_empty() => "{}".into(),
        text if Object::parse(&text).is_ok() => text.into(),
        _ => json::one("input", arguments).finish(),
    }
}
