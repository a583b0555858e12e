//! Mending a history, one kind of fault at a time, until the check finds none.

use std::collections::HashSet;

use super::check::{Fault, Finding, Remedy, findings};
use super::edit::Edits;
use super::pairing::{At, Pair, Pairing, at, pair};
use super::read;
use crate::json::{self, Object};
use crate::wire::{Block, CallIds, Kind, Message, Placement, Role, Unpacked, Wire};
use crate::{Api, Error, Outcome};

/// Each pass mends every fault of one kind, and few kinds give rise to another.
const MAX_PASSES: usize = 64;
const NO_RESULT: &str = "No result was recorded for this call. Its outcome is unknown.";
const NOT_THE_USERS: &str = "It is not the user's words.]";

/// The mended messages, and what was mended with its place in the original.
type Mended = (Vec<String>, Vec<Fault>);

/// Mends a history. `None` if it is valid.
///
/// With `has_past`, the provider holds earlier turns, so a result may answer a call that is not here.
pub(super) fn repair(api: Api, original: &[&str], has_past: bool) -> Result<Option<Mended>, Error> {
    let (wire, rules) = (api.wire(), api.wire().rules());
    let before = read(api, original.iter().copied())?;
    let mut current: Option<Vec<(usize, String)>> = None;
    let mut mended = Vec::new();
    for _ in 0..MAX_PASSES {
        let reread = current.as_ref().map(|current| read(api, current.iter().map(|(_, json)| &**json))).transpose()?;
        let messages = reread.as_ref().unwrap_or(&before);
        let pairing = pair(rules, messages).with_past(has_past);
        let mut found = findings(wire, messages, &pairing);
        if found.is_empty() && rules.binds_thinking {
            found = stale_thinking(&before, messages);
        }
        let Some(remedy) = found.iter().map(|finding| finding.remedy).min() else {
            mended.sort_by_key(|(index, _)| *index);
            let faults = mended.into_iter().map(|(_, fault)| fault).collect();
            drop(reread);
            return Ok(current.map(|current| (current.into_iter().map(|(_, json)| json).collect(), faults)));
        };
        found.retain(|finding| finding.remedy == remedy);

        let origin = |index: usize| current.as_ref().map_or(index, |current| current[index].0);
        mended.extend(
            found.iter().map(|finding| (origin(finding.at.0), finding.describe(rules, messages, origin(finding.at.0)))),
        );
        let mut mender = Mender { wire, messages, pairing: &pairing, edits: Edits::new(wire, messages) };
        mender.apply(remedy, &found);
        let edited = mender.edits.finish().into_iter().map(|(index, json)| (origin(index), json)).collect();
        drop(reread);
        current = Some(edited);
    }
    Err(Error::Conversation("the history is too damaged to repair".into()))
}

/// The message that stands in for a missing first one.
pub(super) fn start(wire: &dyn Wire) -> String {
    wire.user_message(&[wire.text_block("(The start of this conversation is missing.)")])
}

/// Whether all of a message's text stands for results: those that were turned into text, or that are missing.
pub(super) fn quotes_a_tool(message: &Message) -> bool {
    let mut texts = message.blocks.iter().filter(|block| block.kind == Kind::Text).peekable();
    texts.peek().is_some() && texts.all(|block| block.json.contains(NOT_THE_USERS) || block.json.contains(NO_RESULT))
}

/// The thinking that comes after the first difference, and so is signed over something else.
fn stale_thinking(before: &[Message], after: &[Message]) -> Vec<Finding> {
    let index = before.iter().zip(after).take_while(|(old, new)| old.json == new.json).count();
    let changed = before.get(index).zip(after.get(index)).filter(|(old, new)| old.role == new.role);
    let place = changed.map_or(0, |(old, new)| {
        old.blocks.iter().zip(&new.blocks).take_while(|(old, new)| old.json == new.json).count()
    });
    let blocks = after
        .iter()
        .enumerate()
        .flat_map(|(index, message)| (0..message.blocks.len()).map(move |place| (index, place)));
    let stale = blocks.filter(|block| *block >= (index, place) && at(after, *block).kind == Kind::Thinking);
    let cause = "thinking is signed over messages that have changed";
    stale.map(|at| Finding { at, is_whole: false, cause, fix: "remove it", remedy: Remedy::DropThinking }).collect()
}

struct Mender<'m, 'a> {
    wire: &'static dyn Wire,
    messages: &'m [Message<'a>],
    pairing: &'m Pairing,
    edits: Edits<'m, 'a>,
}

impl<'m, 'a> Mender<'m, 'a> {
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
            _ => found.iter().for_each(|finding| self.mend(finding)),
        }
    }

    /// Applies a remedy that concerns one message or block.
    fn mend(&mut self, &Finding { at: place, remedy, .. }: &Finding) {
        let (rules, index, json) = (self.wire.rules(), place.0, self.messages[place.0].json);
        match remedy {
            Remedy::MendUnicode => self.edits.replace_message(index, vec![json::well_formed(json).into()]),
            Remedy::DropExtras => {
                let (old, mut new) = (json::object(json), Object::new());
                old.members().filter(|member| !rules.is_extra(*member)).for_each(|(key, json)| new.push(key, json));
                self.edits.replace_message(index, vec![new.finish()]);
            }
            Remedy::DropMessage => self.edits.replace_message(index, Vec::new()),
            Remedy::AddStart => self.edits.replace_message(index, vec![start(self.wire), json.into()]),
            Remedy::MakeDirect => {
                let mut call = json::object(&self.block(place).json);
                call.remove("caller");
                self.edits.replace_block(place, Some(call.finish()), Vec::new());
            }
            Remedy::ToUser => {
                self.edits.replace_message(index, vec![json::object(json).with_string("role", "user").finish()])
            }
            Remedy::MendCall => {
                let call =
                    json::update(&self.block(place).json, rules.arguments, &|old| arguments(old, rules.placement));
                self.edits.replace_block(place, Some(call), Vec::new());
            }
            Remedy::ToText => self.edits.replace_block(place, None, self.as_text(place)),
            _ => self.edits.replace_block(place, None, Vec::new()),
        }
    }

    fn as_text(&self, place: At) -> Vec<String> {
        let block = self.block(place);
        if block.kind == Kind::ServerResult {
            let note = format!("[The late result of a server tool's call. {NOT_THE_USERS}\n{}", block.json);
            return vec![self.wire.text_block(&note)];
        } else if !block.kind.is_result() {
            return vec![self.wire.text_block(&format!("[A tool call that has no result]\n{}", block.json))];
        }
        let Unpacked { mut text, mut files, is_error } = self.wire.unpack(&json::object(&block.json));
        if self.messages[place.0].role == Role::Assistant {
            files.drain(..).for_each(|file| text.extend(["\n", &file]));
        }
        let (what, of) = (
            if is_error { "An error" } else { "A result" },
            if block.name.is_empty() { &block.id } else { &block.name },
        );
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
                self.edits.replace_block(place, Some(self.wire.with_id(self.block(place), &id)), Vec::new());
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
                self.edits.replace_block(place, Some(self.wire.with_name(block, &name)), Vec::new());
            }
        }
    }

    /// Writes one result that says what all of a call's results said.
    fn rebuild(&mut self, pair: &Pair) {
        let Some(first) = pair.result else { return };
        let (mut said, mut seen) = (Vec::new(), HashSet::new());
        for place in pair.results() {
            let result = self.wire.unpack(&json::object(&self.block(place).json));
            said.extend(seen.insert((result.text.clone(), result.files.clone())).then_some(result));
            self.edits.replace_block(place, None, Vec::new());
        }
        let (call, result) = (self.block(pair.call), self.block(first));
        if said.len() == 1
            && pair.updates.is_empty()
            && result.defect.or_else(|| self.wire.mismatch(call, result)).is_none()
        {
            return self.edits.replace_block(first, Some(result.json.to_string()), Vec::new());
        }
        let text =
            said.iter().map(|result| &*result.text).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n");
        let outcome =
            if said.iter().all(|result| result.is_error) { Outcome::error(text) } else { Outcome::success(text) };
        let mut after = Vec::new();
        let result = self.result(pair, &outcome, &mut after);
        after.extend(said.into_iter().flat_map(|result| result.files));
        self.edits.replace_block(first, Some(result), after);
    }

    /// Puts the results of these turns where they belong, in the order of their calls.
    fn place(&mut self, turns: &HashSet<usize>) {
        let pairs = self.pairing.pairs.chunk_by(|a, b| a.turn == b.turn);
        pairs.filter(|pairs| turns.contains(&pairs[0].turn)).for_each(|pairs| self.place_turn(pairs));
    }

    fn place_turn(&mut self, pairs: &[Pair]) {
        let rules = self.wire.rules();
        let (mut results, mut after) = (Vec::new(), Vec::new());
        for pair in pairs.iter().filter(|pair| rules.placement != Placement::Later || !pair.is_in_place) {
            let real = pair.result.inspect(|result| self.edits.replace_block(*result, None, Vec::new()));
            results.push(real.map_or_else(
                || self.result(pair, &Outcome::error(NO_RESULT), &mut after),
                |result| self.block(result).json.to_string(),
            ));
        }
        // They follow the last call, or the whole turn if that is where the other results are.
        let mut last = pairs[pairs.len() - 1].call.0;
        if rules.placement == Placement::Later || (rules.joins_neighbours && pairs.iter().any(|pair| pair.is_in_place))
        {
            last += self.messages[last + 1..].iter().take_while(|next| next.role == Role::Assistant).count();
        }
        let user_is_next = self.messages.get(last + 1).is_some_and(|next| next.role == Role::User);
        if rules.placement == Placement::NextMessage && user_is_next {
            self.edits.prepend_blocks(last + 1, results);
        } else {
            self.edits.insert_after(last, self.wire.answer(results, after));
        }
    }

    fn join_turns(&mut self, found: &[Finding]) {
        // The last turn that was joined to an earlier one, and that one.
        let mut joined = None;
        for index in found.iter().map(|finding| finding.at.0) {
            let (message, before) = (&self.messages[index], index - 1);
            let target = joined.filter(|(last, _)| *last == before).map_or(before, |(_, target)| target);
            self.edits.append_blocks(target, &message.blocks);
            self.edits.replace_message(index, Vec::new());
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

/// A call's arguments as its API holds them: an object in a block, and a string of one elsewhere.
fn arguments(old: Option<&str>, placement: Placement) -> String {
    let old = old.unwrap_or("{}");
    let inner = json::unquote(old).unwrap_or(old.into());
    let object = match json::well_formed(inner.trim()) {
        text if text.is_empty() => "{}".into(),
        text if Object::parse(&text).is_ok() => text.into(),
        _ => Object::new().with("input", old).finish(),
    };
    if placement == Placement::NextMessage { object } else { json::quote(&object) }
}
