//! A reply, in the form that can be stored and sent back.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::AddAssign;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::restated::{self, Statement};
use super::signs::{CallKey, Signs};
use super::{Assembly, Kind, Message, Rules, Wire};
use crate::json::{self, Object};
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
pub(crate) enum Stop {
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

impl Stop {
    /// Whether the turn is thrown away, with any calls in it.
    pub fn is_discarded(&self) -> bool {
        matches!(self, Self::Refused(_) | Self::Rejected(_))
    }
}

#[derive(Default)]
pub(crate) struct Reply {
    /// The assistant's turn. It is empty if the provider would take back nothing of it.
    pub messages: Vec<String>,
    /// Each call's name and arguments as the model sent them, in the order of the stored calls.
    pub calls: Vec<(String, String)>,
    pub text: String,
    pub stop: Stop,
    pub usage: Usage,
    /// A field for the next request.
    pub carried: Option<(String, String)>,
    /// A field for the rest of the run, if the tools allow it.
    pub lasting: Option<(String, String)>,
    /// Whether `text` has a replacement character in place of half a surrogate pair.
    pub is_text_mended: bool,
    /// The calls that are to be answered, and those that need no answer.
    pub(super) accounted: HashSet<CallKey>,
}

/// Gives out ids that the provider will take back.
#[derive(Clone)]
pub(crate) struct CallIds<'a> {
    rules: &'static Rules,
    /// The ids in the conversation so far.
    earlier: &'a HashSet<String>,
    given: HashSet<String>,
    /// No number below this gives a free id.
    next: usize,
    is_random: bool,
}

impl<'a> CallIds<'a> {
    pub fn new(rules: &'static Rules, earlier: &'a HashSet<String>) -> Self {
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

/// How an API holds a call's arguments.
#[derive(Clone, Copy)]
pub(super) enum Arguments {
    Object(&'static str),
    /// A string of JSON.
    Text(&'static str),
}

impl Reply {
    /// Moves the assistant's turn out of the reply.
    pub fn take_turn(&mut self) -> super::Turn {
        super::Turn::new(std::mem::take(&mut self.messages))
    }

    /// Takes the calls among `blocks` as those to be answered, and leaves one block for each.
    pub(super) fn account(&mut self, blocks: &mut Vec<Object>, is_call: impl Fn(&Object) -> bool) -> Result<(), Error> {
        blocks.iter().filter(|block| is_call(block)).for_each(|call| self.account_for(call));
        match restated::merge(blocks, is_call) {
            Err(conflict) if !self.stop.is_discarded() => Err(conflict),
            _ => Ok(()),
        }
    }

    /// Notes that a call is not lost. By itself this is for one that the provider has answered or taken back.
    pub(super) fn account_for(&mut self, call: &Object) {
        self.accounted.extend(Statement::of(call).keys());
    }

    /// Records a call, and mends its name and arguments if the provider would not take them back.
    pub(super) fn take_call(&mut self, call: &mut Object, arguments: Arguments, rules: &Rules) {
        let name = call.string("name").unwrap_or_default().into_owned();
        if let Cow::Owned(legal) = rules.dialect.name(&name) {
            call.set("name", json::quote(&legal));
        }
        let (Arguments::Object(key) | Arguments::Text(key)) = arguments;
        let sent = call.get(key).unwrap_or_default();
        let text = arguments_text(sent);
        let whole = if Object::parse(&text).is_ok() { json::well_formed(&text) } else { "{}".into() };
        let stored = match arguments {
            Arguments::Object(_) => whole.into_owned(),
            Arguments::Text(_) if sent.starts_with('"') && whole == text => sent.to_owned(),
            Arguments::Text(_) => json::quote(&whole),
        };
        call.set(key, stored);
        self.calls.push((name, text));
    }
}

/// The arguments that a JSON value holds. A string that is not Unicode stays in its quotes, for the checker to refuse.
pub(super) fn arguments_text(sent: &str) -> String {
    json::unquote(sent).unwrap_or(sent.into()).into_owned()
}

impl dyn Wire {
    /// Reads the body of a reply that came with status 200. A call in it that would go unanswered is an error.
    pub fn read_reply(&self, body: &str, ids: &CallIds) -> Result<Reply, Error> {
        let read = |body: &str| self.reply(&reply_body(body)?, &mut ids.clone());
        let mended = json::well_formed(body);
        let mut reply = read(&mended)?;
        if !reply.stop.is_discarded() {
            let mut signs = Signs::default();
            signs.search(&mended);
            signs.check(&reply.accounted)?;
        }
        if let Cow::Owned(_) = mended {
            // What is stored has no half of a surrogate pair. The arguments keep theirs, so that the call is refused.
            let sent = read(body)?;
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
        [first, second].into_iter().try_for_each(|body| assembly.push(body, &mut |_| {}).map(drop))?;
        assembly.finish()
    }
}

impl Message<'_> {
    /// Whether it opens with a summary that was made on demand, which has to replace the messages before it.
    pub fn replaces_history(&self) -> bool {
        self.blocks
            .first()
            .is_some_and(|block| block.kind == Kind::Compaction && json::object(&block.json).has("signature"))
    }
}

/// The fields of a reply or of a stream's event, unless it is an error.
pub(crate) fn reply_body(body: &str) -> Result<Object<'_>, Error> {
    let body = body.trim_start_matches('\u{feff}');
    let fields = Object::parse(body).map_err(|error| unreadable(&format!("{error}, in"), body))?;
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
pub(super) fn objects<'a>(body: &'a Object, key: &str) -> Result<Vec<Object<'a>>, Error> {
    let list = body.get(key).ok_or_else(|| unreadable(&format!("there is no `{key}` in"), &body.finish()))?;
    serde_json::from_str(bounded(list)?).map_err(|_| unreadable(&format!("`{key}` is not a list of objects:"), list))
}

/// A list of blocks or calls, unless it has too many. They are counted without being kept.
pub(super) fn bounded(list: &str) -> Result<&str, Error> {
    if list.len() > 2 * MAX_BLOCKS {
        limit_blocks(serde_json::from_str::<Vec<IgnoredAny>>(list).map_or(0, |items| items.len()))?;
    }
    Ok(list)
}

pub(super) fn limit_blocks(count: usize) -> Result<(), Error> {
    if count > MAX_BLOCKS {
        return Err(Error::Reply(format!("it is over the limit of {MAX_BLOCKS} blocks or calls")));
    }
    Ok(())
}

pub(super) fn list(objects: &[Object]) -> String {
    json::array(&objects.iter().map(Object::finish).collect::<Vec<_>>())
}
