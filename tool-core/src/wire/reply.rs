//! A reply, in the form that can be stored and sent back.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::audit::{CallAudit, CallKey, leads_to_calls};
use super::duplicates::{self, CallCopy};
use super::{ApiRules, Assembly, Encoding, Turn, Wire};
use crate::json::{self, Fragment, Object};
use crate::{ApiError, Error};

/// The most blocks or calls in a reply. Each takes hundreds of bytes of memory, and as few as three to send.
const MAX_BLOCKS: usize = 100_000;

/// Tokens used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Usage {
    /// All input, cached or not.
    pub input_tokens: u64,
    /// All output, with thinking.
    pub output_tokens: u64,
    /// The part of the input that was read from the prompt cache.
    pub cached_tokens: u64,
    /// The part of the input that was written to the prompt cache.
    pub cache_write_tokens: u64,
}

impl Usage {
    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }

    /// Reads Anthropic's and Bedrock's form, whose input leaves out the cache. `names` follow our fields' order.
    pub(super) fn of_claude(usage: &Object, names: [&str; 4]) -> Self {
        let [fresh, output_tokens, cached_tokens, cache_write_tokens] = names.map(|name| usage.count(name));
        let input_tokens = fresh.saturating_add(cached_tokens).saturating_add(cache_write_tokens);
        Self { input_tokens, output_tokens, cached_tokens, cache_write_tokens }
    }

    /// Reads OpenAI's form, which differs between its APIs only in these names.
    pub(super) fn of_openai(usage: &Object, input: &str, output: &str) -> Self {
        let details = usage.object(&format!("{input}_details"));
        let (input_tokens, total) = (usage.count(input), usage.count("total_tokens"));
        Self {
            input_tokens,
            // Some servers count reasoning in the total alone.
            output_tokens: usage.count(output).max(total.saturating_sub(input_tokens)),
            cached_tokens: details.count("cached_tokens").max(usage.count("prompt_cache_hit_tokens")),
            cache_write_tokens: details.count("cache_write_tokens"),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum StopReason {
    /// The model finished its turn. Its calls run, if it made any.
    #[default]
    Finished,
    /// The server paused. The turn is stored and sent back.
    Paused,
    /// The same request is sent again, and the next reply goes on from this one.
    Partial,
    MaxTokens,
    ContextFull,
    /// With the provider's explanation. The turn is not stored.
    Refused(String),
    /// A reason that marks the turn as unusable, so it is not stored.
    Rejected(String),
    Unknown(String),
}

impl StopReason {
    /// Whether the turn is thrown away, with any calls in it.
    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Rejected(_))
    }
}

/// Why a reply stops that the library writes itself, as the scripted model does.
/// Each API has a table of its stop reasons in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "testing"), allow(dead_code))]
pub(crate) enum WrittenStop {
    Answer,
    Calls,
    MaxTokens,
}

#[derive(Default)]
pub(crate) struct ParsedReply {
    /// The assistant's turn. It is empty if the provider would take back nothing of it.
    pub(super) turn: Turn,
    /// Each call's name and arguments as the model sent them, in the order of the stored calls.
    pub calls: Vec<(String, String)>,
    pub text: String,
    pub stop: StopReason,
    pub usage: Usage,
    /// The key and JSON of a field that the next request must have, such as Gemini's `continuationToken`.
    pub carried: Option<(String, String)>,
    /// The same for a field that all later requests of the run should have, such as Anthropic's `container`.
    pub lasting: Option<(String, String)>,
    /// Whether `text` has a replacement character in place of half a surrogate pair.
    pub is_text_mended: bool,
    /// The calls that are to be answered, and those that need no answer.
    pub(super) accounted: BTreeSet<CallKey>,
}

/// Gives out ids that the provider will take back.
#[derive(Clone)]
pub(crate) struct CallIds<'a> {
    rules: &'static ApiRules,
    /// The ids in the conversation so far.
    earlier: &'a HashSet<String>,
    given: HashSet<String>,
    /// No number below this gives a free id.
    next: usize,
    is_random: bool,
}

impl<'a> CallIds<'a> {
    pub fn new(rules: &'static ApiRules, earlier: &'a HashSet<String>) -> Self {
        Self { rules, earlier, given: HashSet::new(), next: 0, is_random: false }
    }

    /// Gives random ids if `is_random`, for a turn whose conversation is not known.
    pub fn random(self, is_random: bool) -> Self {
        Self { is_random, ..self }
    }

    /// An id to use in place of this one, if it needs that.
    pub fn replacement(&mut self, id: &str) -> Option<String> {
        let repeated = self.rules.unique_ids && self.earlier.contains(id);
        if self.rules.takes_id(id) && !repeated && self.given.insert(id.into()) {
            return None;
        }
        // Nine letters and digits, which is the only form that Mistral takes.
        (self.next.max(self.earlier.len() + self.given.len())..).find_map(|number| {
            self.next = number + 1;
            let id = if self.is_random { crate::random::key().split_off(23) } else { format!("c{number:08}") };
            Some(id).filter(|id| !self.earlier.contains(id) && self.given.insert(id.clone()))
        })
    }
}

impl ParsedReply {
    /// Moves the assistant's turn out of the reply.
    pub fn take_turn(&mut self) -> Turn {
        std::mem::take(&mut self.turn)
    }

    /// Notes that a call is not lost. By itself this is for one that the provider has answered or taken back.
    pub(super) fn account_for(&mut self, call: &Object) {
        self.accounted.extend(CallCopy::of(call).keys());
    }

    /// Records the calls among `blocks`. It leaves one block for each, in a form that the provider takes back.
    pub(super) fn take_calls(
        &mut self,
        wire: &dyn Wire,
        blocks: &mut Vec<Object>,
        is_call: fn(&Object) -> bool,
        ids: &mut CallIds,
    ) -> Result<(), Error> {
        for call in blocks.iter().filter(|block| is_call(block)) {
            self.account_for(call);
        }
        let merged = duplicates::merge(blocks, is_call);
        for call in blocks.iter_mut().filter(|block| is_call(block)) {
            self.calls.push(normalize_call(wire, call, ids));
        }
        if self.stop.is_discarded() { Ok(()) } else { merged }
    }
}

/// Replaces an id, a name or arguments that the provider would refuse. Returns the name and arguments as sent.
fn normalize_call(wire: &dyn Wire, call: &mut Object, ids: &mut CallIds) -> (String, String) {
    let layout = wire.layout(call);
    let [id, name, sent] = [layout.id, "name", layout.arguments].map(|key| layout.get(call, key).unwrap_or_default());
    let [id, name] = [&id, &name].map(|json| json::unquote(json).unwrap_or_default());
    if wire.rules().pairs_by_name && id.trim().is_empty() {
        layout.set(call, layout.id, None);
    } else if let Some(id) = ids.replacement(&id) {
        layout.set(call, layout.id, Some(json::quote(&id).into()));
    }
    // A string that is not Unicode stays in its quotes, for the checker to refuse.
    let text = json::text(&sent).into_owned();
    if layout.encoding != Encoding::FreeText {
        if let Cow::Owned(legal) = wire.rules().dialect.name(&name) {
            layout.set(call, "name", Some(json::quote(&legal).into()));
        }
        let is_object = sent.starts_with('{') || Object::parse(&text).is_ok();
        let object = if is_object { json::well_formed(&text) } else { "{}".into() };
        let is_encoded = sent.starts_with(if layout.encoding == Encoding::Object { '{' } else { '"' });
        let stored = if is_encoded && object == text { sent } else { layout.encode(&object).into_owned().into() };
        layout.set(call, layout.arguments, Some(stored));
    }
    (name.into(), text)
}

impl dyn Wire {
    /// Reads the body of a reply that came with status 200. A call in it that would go unanswered is an error.
    pub fn read_reply(&self, body: &str, ids: &CallIds) -> Result<ParsedReply, Error> {
        let well_formed = json::well_formed(body);
        let fields = reply_body(&well_formed)?;
        let mut reply = self.reply(&fields, &mut ids.clone())?;
        if !reply.stop.is_discarded() {
            let mut audit = CallAudit::default();
            audit.search(&fields);
            audit.check(&reply.accounted)?;
        }
        if let Cow::Owned(_) = well_formed {
            // What is stored has no half of a surrogate pair. The arguments keep theirs, so that the call is refused.
            let sent = self.reply(&reply_body(body)?, &mut ids.clone())?;
            if sent.calls.len() != reply.calls.len() {
                return Err(Error::Reply("its calls are not valid Unicode".into()));
            }
            reply.is_text_mended = sent.text != reply.text;
            for ((_, arguments), (_, sent)) in reply.calls.iter_mut().zip(sent.calls) {
                *arguments = sent;
            }
        }
        Ok(reply)
    }

    /// One reply from two, where the second goes on from the first as a stream's events do.
    pub fn join_replies(&self, first: &str, second: &str) -> Result<String, Error> {
        let mut assembly = Assembly::new(self);
        assembly.push(first, &mut |_| {})?;
        assembly.push(second, &mut |_| {})?;
        assembly.finish()
    }
}

/// The fields of a reply or of a stream's event, unless it is an error.
pub(crate) fn reply_body(body: &str) -> Result<Object<'_>, Error> {
    let body = body.trim_start_matches('\u{feff}');
    let fields =
        Object::parse_nested(body, leads_to_calls).map_err(|error| unreadable(&format!("{error}, in"), body))?;
    if fields.has("error") || fields.is("type", "error") {
        Err(Error::Api(ApiError::from_body(200, body)))
    } else {
        Ok(fields)
    }
}

pub(super) fn unreadable(cause: &str, json: &str) -> Error {
    Error::Reply(format!("{cause} `{}`", crate::text::excerpt(json, 200)))
}

/// The objects in a reply's list.
pub(super) fn objects<'a>(body: &Object<'a>, key: &str) -> Result<Vec<Object<'a>>, Error> {
    let list = body.fragment(key).ok_or_else(|| unreadable(&format!("there is no `{key}` in"), &body.finish()))?;
    let objects: Option<_> = bounded(list)?.items().iter().map(Fragment::object).collect();
    let objects = objects.filter(|_| list.starts_with('['));
    objects.ok_or_else(|| unreadable(&format!("`{key}` is not a list of objects:"), list))
}

/// The same for a stream's event, where a missing list is empty, and so is an item that is not an object.
pub(super) fn lenient_objects<'a>(event: &Object<'a>, key: &str) -> Result<Vec<Object<'a>>, Error> {
    event.fragment(key).map(bounded).transpose()?;
    Ok(event.objects(key))
}

/// A list of blocks or calls, unless it has too many.
pub(super) fn bounded<'l, 'a>(list: &'l Fragment<'a>) -> Result<&'l Fragment<'a>, Error> {
    if list.len() > 2 * MAX_BLOCKS {
        limit_blocks(list.count())?;
    }
    Ok(list)
}

pub(super) fn limit_blocks(count: usize) -> Result<(), Error> {
    if count > MAX_BLOCKS {
        return Err(Error::Reply(format!("it is over the limit of {MAX_BLOCKS} blocks or calls")));
    }
    Ok(())
}
