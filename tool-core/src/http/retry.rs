//! Whether a failed request is sent again, and after how long.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

use super::Failure;
use super::providers::Row;
use crate::Error;

/// The wait before the next attempt, or `None` if another would fail in the same way.
pub(super) fn delay(row: &Row, Failure { error, headers }: &Failure, retried: u32) -> Option<Duration> {
    let is_transient = match (error, header(headers, "x-should-retry")) {
        (_, Some(verdict @ ("true" | "false"))) => verdict == "true",
        (Error::Api(error), _) => {
            (row.is_transient)(error.status) && error.code.as_deref() != Some("enforced_spend_limit_reached")
        }
        (error, _) => matches!(error, Error::Transport(_)),
    };
    let (first, longest) = row.backoff;
    let jitter = 1.0 - (crate::random::number() % 250) as f64 / 1000.0;
    let backoff = first.saturating_mul(2_u32.saturating_pow(retried)).min(longest).mul_f64(jitter);
    Some(asked(headers).unwrap_or(backoff)).filter(|delay| is_transient && *delay <= row.max_wait)
}

/// The wait that the server asks for.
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
