//! Whether a failed request is sent again, and after how long.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::FailedAttempt;
use super::providers::Provider;
use crate::{ApiError, Error, json};

/// The codes for an account that is out of money, which waiting does not cure.
const OUT_OF_CREDIT: [&str; 3] = ["enforced_spend_limit_reached", "insufficient_quota", "billing_hard_limit_reached"];

/// Parts of the codes for transient errors, for those that come in a stream and so have no status.
const TRANSIENT: [&str; 9] = [
    "overloaded",
    "api_error",
    "server_error",
    "rate_limit",
    "timeout",
    "slow_down",
    "unavailable",
    "internal",
    "resource_exhausted",
];

/// The wait before the next attempt, or `None` if another would fail in the same way.
pub(super) fn delay(
    provider: &Provider,
    FailedAttempt { error, headers, retry_delay }: &FailedAttempt,
    retried: u32,
) -> Option<Duration> {
    let is_transient = match (error, header(headers, "x-should-retry")) {
        (_, Some(verdict @ ("true" | "false"))) => verdict == "true",
        (Error::Api(error), _) => is_transient_error(provider, error),
        (error, _) => matches!(error, Error::Transport(_)),
    };
    let (first, longest) = provider.backoff;
    let jitter = 1.0 - (crate::random::number() % 250) as f64 / 1000.0;
    let backoff = first.saturating_mul(2_u32.saturating_pow(retried)).min(longest).mul_f64(jitter);
    Some(asked(headers).or(*retry_delay).unwrap_or(backoff)).filter(|delay| is_transient && *delay <= provider.max_wait)
}

fn is_transient_error(provider: &Provider, error: &ApiError) -> bool {
    let code = error.code.as_deref().unwrap_or_default().to_lowercase();
    match error.status {
        _ if OUT_OF_CREDIT.contains(&&*code) => false,
        200 => code.parse().is_ok_and(provider.is_transient) || TRANSIENT.iter().any(|part| code.contains(part)),
        status => (provider.is_transient)(status),
    }
}

/// The wait that Google asks for in an error's body, as the `retryDelay` of a `RetryInfo`.
pub(super) fn asked_in_body(body: &str) -> Option<Duration> {
    let top = json::object(json::items(body).first().unwrap_or(&body));
    let seconds = |detail| json::object(detail).word("retryDelay").strip_suffix('s')?.parse::<f64>().ok();
    let seconds = top.object("error").items("details").into_iter().find_map(seconds)?;
    (seconds > 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// The wait that the server asks for in a header.
fn asked(headers: &HeaderMap) -> Option<Duration> {
    let seconds =
        |name, unit: f64| Duration::try_from_secs_f64(header(headers, name)?.parse::<f64>().ok()? * unit).ok();
    let until =
        || httpdate::parse_http_date(header(headers, "retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
    seconds("retry-after-ms", 0.001)
        .or_else(|| seconds("retry-after", 1.0))
        .or_else(until)
        .filter(|delay| !delay.is_zero())
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}
