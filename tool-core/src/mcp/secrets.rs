//! Which parts of a server's address and headers are secrets.

use reqwest::Url;

use crate::secrets::{KEY_BYTES, Secrets};

pub(super) fn find(url: Option<Url>, headers: &[(String, String)]) -> Secrets {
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
