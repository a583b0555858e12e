//! Telling from a history's shapes which API it is for.

use super::document::HistoryFile;
use super::{check, formats, read_unless};
use crate::json::{self, Object};
use crate::{Api, Error};

/// The API, or any of those between which it makes no difference.
pub(super) fn detect(document: &HistoryFile) -> Result<Api, Error> {
    let mut seen = Vec::new();
    let mut note = |what: &str, word: &str| {
        let has_shape = |api: &Api| {
            api.wire().rules().unique_shapes.iter().any(|shape| shape.split_once(' ') == Some((what, word)))
        };
        let found = Api::ALL.into_iter().map(|(api, _)| api).find(has_shape);
        seen.extend(found.filter(|api| !seen.contains(api)));
    };
    let mut look = |what: &str, object: &Object| {
        for (key, _) in object.members().filter(|(_, json)| *json != "null") {
            note(what, key);
        }
        note("type", &object.word("type"));
        if !object.has("type") {
            note(what, "untyped");
        }
    };
    look("body", &document.body);
    for message in document.messages.iter().map(|json| json::object(json)) {
        look("message", &message);
        for block in message.objects("content") {
            look("block", &block);
        }
    }
    match seen[..] {
        [api] => Ok(api),
        [] => plain(document),
        _ => Err(undecided(&seen, "it has shapes of")),
    }
}

/// For messages that are text alone, which several APIs share.
fn plain(document: &HistoryFile) -> Result<Api, Error> {
    let tools = document.body.items("tools");
    let is_anthropic = document.body.has("system") || tools.iter().any(|tool| json::object(tool).has("input_schema"));
    let opens_with_system = document.messages.first().is_some_and(|first| json::object(first).is("role", "system"));
    let faults = |api: Api| {
        read_unless(api, document.messages.iter().copied(), formats::by_calls)
            .map(|messages| check::faults(api.wire(), &messages))
    };
    match (faults(Api::Anthropic), faults(Api::OpenAiChat)) {
        _ if is_anthropic => Ok(Api::Anthropic),
        (Ok(ours), Ok(theirs)) if !opens_with_system && tools.is_empty() && ours != theirs => {
            Err(undecided(&[Api::Anthropic, Api::OpenAiChat], "it has different faults for"))
        }
        _ => Ok(Api::OpenAiChat),
    }
}

fn undecided(apis: &[Api], reason: &str) -> Error {
    let names: Vec<_> = apis.iter().map(Api::to_string).collect();
    Error::Setting(format!("cannot tell which API this history is for: {reason} {}", names.join(" and ")))
}
