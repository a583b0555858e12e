//! Anthropic's cache breakpoints, of which a request may have four.

use memchr::memmem;

use crate::json::{self, Fragment, Object};

const KEY: &str = "cache_control";
const MAX_BREAKPOINTS: usize = 4;

/// How many breakpoints JSON text sets. Inside a string the key's quotes would be escaped.
pub(crate) fn breakpoints(json: &str) -> usize {
    let quoted = "\"cache_control\"";
    let is_set = |at: &usize| json[at + quoted.len()..].trim_start_matches([':', ' ']).starts_with('{');
    memmem::find_iter(json.as_bytes(), quoted).filter(is_set).count()
}

/// A block that takes the place of `old`, with the breakpoint that `old` sets, if any.
pub(crate) fn keep_breakpoint(old: &str, new: String) -> String {
    match json::object(old).get(KEY) {
        Some(breakpoint) => json::object(&new).with(KEY, breakpoint).finish(),
        None => new,
    }
}

/// Makes room for the request's own breakpoint, which follows the conversation. Returns the tool list if it changed.
///
/// The first tool's breakpoint covers the least, so that one goes. If no tool has one, the request's own does.
pub(super) fn make_room(request: &mut Object, tools: &str, in_messages: usize) -> Option<String> {
    request.get(KEY)?;
    if breakpoints(tools) + request.get("system").map_or(0, breakpoints) + in_messages < MAX_BREAKPOINTS {
        return None;
    }
    let mut tools: Vec<_> = json::items(tools).into_iter().map(json::object).collect();
    let Some(first) = tools.iter_mut().find(|tool| tool.has(KEY)) else {
        request.remove(KEY);
        return None;
    };
    first.remove(KEY);
    Some(Fragment::array(tools).json.into())
}
