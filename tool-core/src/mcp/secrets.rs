//! Which parts of a server's address, headers and variables are secrets.

use std::error::Error;
use std::io;
use std::process::Command;

use reqwest::Url;

use super::child::INHERITED;
use crate::secrets::{KEY_BYTES, Secrets, is_secret_name};
use crate::text;

/// What a server must not be able to quote to the model.
#[derive(Clone, Default)]
pub(super) struct Hidden {
    /// From the address and the headers. These are masked in the application's errors too.
    pub credentials: Secrets,
    /// From a child's variables. These stay visible in an outcome's causes.
    pub variables: Secrets,
}

impl Hidden {
    /// An error that takes the place of `cause`, whose own text and sources may quote secrets.
    pub fn redact(&self, message: String, cause: &(dyn Error + 'static)) -> io::Error {
        let mut causes = std::iter::successors(Some(cause), |&cause| cause.source());
        let kind = causes.find_map(|cause| cause.downcast_ref()).map_or(io::ErrorKind::Other, io::Error::kind);
        let message = self.variables.hide(self.credentials.hide(message));
        io::Error::new(kind, text::printable(&text::excerpt(&message, 2_000)))
    }
}

/// A variable that is named like a secret is hidden from this length on. A shorter value is a switch, such as `off`.
const PIN_BYTES: usize = 4;

pub(super) fn in_variables(command: &Command) -> Secrets {
    let mut found = Vec::new();
    for (name, value) in command.get_envs() {
        let (name, value) = (name.to_string_lossy(), value.unwrap_or_default().to_string_lossy());
        let (value, is_named) = (value.trim(), is_secret_name(&name));
        let is_switch = ["true", "false"].iter().any(|switch| value.eq_ignore_ascii_case(switch));
        let is_short = value.len() < if is_named { PIN_BYTES } else { KEY_BYTES };
        if is_switch || is_short || INHERITED.split(' ').any(|usual| usual == name) {
            continue;
        }
        found.push(value.to_owned());
        // A URL's password may be quoted alone, a token without its `Bearer`, and a key line by line.
        found.extend(Url::parse(value).ok().and_then(|url| url.password().map(String::from)));
        found.extend(value.split_whitespace().filter(|word| is_named && word.len() > "Bearer".len()).map(String::from));
    }
    Secrets::new(found.iter().map(String::as_str))
}

pub(super) fn in_request(url: Option<Url>, headers: &[(String, String)]) -> Secrets {
    let (mut whole, mut parts) = (Vec::new(), Vec::new());
    let values: Vec<_> = url.iter().flat_map(Url::query_pairs).map(|(_, value)| value).collect();
    if let Some(url) = &url {
        whole.extend([url.as_str()].into_iter().chain(url.query()).chain(url.password()));
        parts.extend(url.path().split('/').chain([url.username()]).chain(values.iter().map(|value| &**value)));
    }
    for (_, value) in headers {
        // A token may be quoted without its `Bearer`, and a cookie without its name.
        whole.extend(value.split_whitespace().last());
        parts.extend(value.split([' ', ';', ',', '=', '"']));
    }
    Secrets::new(parts.into_iter().filter(|part| part.len() >= KEY_BYTES).chain(whole))
}
