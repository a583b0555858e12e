//! Turning what a peer wrote into messages that rmcp can parse.
//!
//! rmcp drops a message that it cannot parse, and whoever waits for it then waits until a timeout. So a server's
//! reply is repaired, or else replaced by an error. A client's request is never repaired, since a tool must run on
//! exactly what was sent: it is answered with an error.

use rmcp::model::{ClientJsonRpcMessage, ErrorCode, JsonRpcMessage, RequestId, ServerJsonRpcMessage};

use super::scan::{self, Found};
use super::{content, verbatim};
use crate::json::{self, Object};

/// Where a message goes next.
pub(super) enum Route {
    /// On to rmcp.
    Forward(String),
    /// Back to the peer.
    Answer(String),
}

/// The messages in what a server wrote. Other text, such as a log line, is left out.
///
/// `request` is what a reply without an id answers, where the transport knows that.
pub(super) fn from_server(bytes: &[u8], request: Option<&RequestId>) -> Vec<String> {
    let text = String::from_utf8_lossy(bytes);
    let text = json::well_formed(&text);
    let request = request.map(|id| id.clone().into_json_value().to_string());
    let read = |found: Found| {
        if is_reply(&found) {
            let id = found.id().filter(|id| is_valid_id(id)).or(request.as_deref());
            return Some(found.json.and_then(|json| reply(&json, id)).unwrap_or_else(|| unreadable_reply(id)));
        }
        // A request after other text is most likely one of ours, in the server's log.
        let is_logged = found.has("id") && !text.trim_start().starts_with('{');
        found.json.filter(|json| !is_logged && parses(json))
    };
    let messages: Vec<_> = scan::objects(&text).into_iter().filter_map(read).collect();
    if messages.is_empty() { single_quoted_reply(&text, request.as_deref()).into_iter().collect() } else { messages }
}

/// The error that stands in for a reply in single quotes, which is how Python prints a `dict`.
fn single_quoted_reply(text: &str, request: Option<&str>) -> Option<String> {
    let text = text.contains("'jsonrpc'").then(|| text.replace('\'', "\""))?;
    let found = scan::objects(&text).into_iter().next()?;
    let is_reply = found.has("jsonrpc") && found.has_outcome() && !found.has("method");
    is_reply.then(|| unreadable_reply(found.id().filter(|id| is_valid_id(id)).or(request)))
}

/// What to do with the text that a client wrote.
pub(super) fn from_client(bytes: &[u8]) -> Vec<Route> {
    let wrapped = verbatim::wrap(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
    let wrapped = str::from_utf8(&wrapped).map_err(|error| error.to_string());
    let reason = match wrapped.and_then(|json| check(json).map(|()| json)) {
        // In valid JSON, a line break can only be white space.
        Ok(json) => return vec![Route::Forward(json.replace(['\n', '\r'], " "))],
        Err(reason) => format!("The request cannot be read: {reason}"),
    };
    let is_json = serde_json::from_slice::<serde_json::Value>(bytes).is_ok();
    let code = if is_json { ErrorCode::INVALID_REQUEST } else { ErrorCode::PARSE_ERROR };
    let route = |found: Found| match found.id()? {
        id if is_reply(&found) && found.has_outcome() => {
            is_valid_id(id).then(|| Route::Forward(unreadable_reply(Some(id))))
        }
        id => Some(Route::Answer(error(Some(id), code, &reason))),
    };
    scan::objects(&String::from_utf8_lossy(bytes)).into_iter().filter_map(route).collect()
}

/// Says why rmcp would not take a client's message for what it is.
fn check(json: &str) -> Result<(), String> {
    match serde_json::from_str::<ClientJsonRpcMessage>(json).map_err(|error| error.to_string())? {
        JsonRpcMessage::Notification(_) if json::object(json).has("id") => Err("its id or params are invalid".into()),
        _ => Ok(()),
    }
}

/// Whether an object is meant as a reply, and is not a request or a line of a JSON log.
fn is_reply(found: &Found) -> bool {
    let has_outcome = found.has_outcome();
    let has_no_other_key = found.keys().all(|key| ["id", "result", "error"].contains(&key));
    let lacks_only_version = has_outcome && has_no_other_key && (found.has("id") || found.json.is_none());
    let may_be_request = found.has("method") || found.has("params");
    (found.has("jsonrpc") && (has_outcome || !may_be_request)) || lacks_only_version
}

/// A server's reply in the form that the protocol asks for, if rmcp can parse that.
fn reply(json: &str, id: Option<&str>) -> Option<String> {
    let fields = json::object(json);
    let Some(failure) = fields.get("error").filter(|failure| *failure != "false") else {
        if id.is_none() {
            return Some(error(None, ErrorCode::INTERNAL_ERROR, "its reply has no id"));
        }
        let message = envelope(id).with("result", content::repair(fields.get("result")?)).finish();
        return String::from_utf8(verbatim::wrap(message.as_bytes()).into()).ok().filter(|json| parses(json));
    };
    let as_sent = Some(envelope(id).with("error", failure).finish()).filter(|json| parses(json));
    as_sent.or_else(|| {
        let details = json::object(failure);
        let code = details.get("code").and_then(|code| code.trim_matches('"').parse().ok());
        let words = details.string("message").or(json::unquote(failure)).unwrap_or(failure.into());
        Some(error(id, code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode), &words))
    })
}

fn parses(json: &str) -> bool {
    serde_json::from_str::<ServerJsonRpcMessage>(json).is_ok()
}

fn is_valid_id(json: &str) -> bool {
    serde_json::from_str::<RequestId>(json).is_ok()
}

/// The error that stands in for a reply.
pub(super) fn unreadable_reply(id: Option<&str>) -> String {
    error(id, ErrorCode::PARSE_ERROR, "its reply cannot be read")
}

fn error(id: Option<&str>, code: ErrorCode, message: &str) -> String {
    let error = Object::new().with("code", code.0.to_string()).with_string("message", message);
    envelope(id).with("error", error.finish()).finish()
}

fn envelope(id: Option<&str>) -> Object<'_> {
    Object::new().with_string("jsonrpc", "2.0").with("id", id.unwrap_or("null"))
}
