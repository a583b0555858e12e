//! Which requests are sent again, and after how long.

use std::time::Duration;

use serde_json::json;
use tokio::sync::Notify;
use tool_core::{Api, End, Event, Retry};

use crate::rig::{Rig, api_error, refusal};
use crate::server::{Ending, Response};
use crate::shapes::{APIS, call, done, pick, ways};

fn briefly(status: u16) -> Response {
    refusal(status, "Busy.").header("retry-after-ms", "1")
}

/// The wait that the client announces after the last of these responses, without sitting it out.
async fn delay(rig: &mut Rig, responses: &[Response]) -> Option<Duration> {
    rig.server.give(responses.to_vec());
    let (note, stop) = (rig.events.writer(), std::sync::Arc::new(Notify::new()));
    let signal = stop.clone();
    let listener = move |event| {
        if matches!(event, Event::Retry(Retry::Failed { delay, .. }) if delay > Duration::from_millis(1)) {
            note(event);
            signal.notify_one();
        }
    };
    drop(rig.runner.run(&mut rig.conversation).on_event(listener).cancel_on(stop.notified()).await);
    rig.events
        .take()
        .pop()
        .map(|event| if let Event::Retry(Retry::Failed { delay, .. }) = event { delay } else { unreachable!() })
}

#[tokio::test]
async fn the_status_decides() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        for status in [400, 401, 403, 404, 408, 409, 413, 422, 429, 500, 501, 502, 503, 504, 529] {
            let is_retried =
                matches!(status, 408 | 409 | 429 | 500..) && !(api == Api::Gemini && matches!(status, 409 | 501));
            let attempts = if is_retried { pick(api, [3, 3, 3, 5]) } else { 1 };
            assert_eq!(api_error(rig.run_on(vec![briefly(status); attempts]).await).status, status);
            assert_eq!((rig.server.take().len(), rig.events.take().len()), (attempts, attempts - 1), "{api} {status}");
        }
    }
}

#[tokio::test]
async fn a_header_or_a_spent_limit_overrides_the_status_and_a_type_does_not() {
    let mut rig = Rig::new(Api::Anthropic, false).await;
    let spent =
        json!({ "error": { "message": "Spent.", "details": { "error_code": "enforced_spend_limit_reached" } } });
    let gateway = json!({ "type": "error", "error": { "type": "api_error", "message": "Internal error" } });
    for (response, is_retried) in [
        (refusal(400, "").header("x-should-retry", "true"), true),
        (refusal(503, "").header("x-should-retry", "false"), false),
        (Response::json(429, spent), false),
        (Response::json(400, gateway), false),
        (refusal(200, "").ending(Ending::Dropped), true),
        (refusal(200, "").ending(Ending::Broken), true),
    ] {
        assert_eq!(delay(&mut rig, &[response]).await.is_some(), is_retried);
        assert_eq!(rig.server.take().len(), 1);
    }
}

#[tokio::test]
async fn the_wait_doubles_up_to_a_cap() {
    for (api, first, cap) in [(Api::Anthropic, 0.5, 8.0), (Api::OpenAiChat, 0.5, 8.0), (Api::Gemini, 1.0, 60.0)] {
        let mut rig = Rig::with_client(api, false, |client| client.retries(40)).await;
        for (before, full) in [(0, first), (1, first * 2.0), (2, first * 4.0), (35, cap)] {
            let responses = [vec![briefly(500); before], vec![refusal(500, "")]].concat();
            let wait = delay(&mut rig, &responses).await.unwrap().as_secs_f64();
            assert!((full * 0.75..=full).contains(&wait), "{api}: {wait} after {before}");
        }
    }
}

#[tokio::test]
async fn the_server_may_name_the_wait() {
    let asking = |value| [refusal(429, "").header("retry-after", value)];
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        assert_eq!(delay(&mut rig, &asking("2.5")).await, Some(Duration::from_millis(2_500)));
        let both = asking("9").map(|response| response.header("retry-after-ms", "250"));
        assert_eq!(delay(&mut rig, &both).await, Some(Duration::from_millis(250)));
        for long in ["121", "601", "31536000", "1e18", "Fri, 01 Jan 9999 00:00:00 GMT"] {
            let wait = delay(&mut rig, &asking(long)).await;
            assert_eq!(
                wait.map(|wait| wait.as_secs() > 120),
                (api == Api::Anthropic && long == "121").then_some(true),
                "{api} {long}"
            );
        }
        for useless in ["0", "-1", "NaN", "soon", "Thu, 01 Jan 1970 00:00:00 GMT"] {
            assert!((375..=1_000).contains(&delay(&mut rig, &asking(useless)).await.unwrap().as_millis()));
        }
    }
}

#[tokio::test]
async fn a_timeout_is_retried() {
    let mut rig = Rig::with_client(Api::Anthropic, false, |client| client.timeout(Duration::from_millis(20))).await;
    assert!(delay(&mut rig, &[briefly(200).ending(Ending::Silent)]).await.is_some());
}

#[tokio::test]
async fn a_retry_sends_the_same_bytes_and_runs_no_tool_again() {
    for (api, stream) in ways() {
        let mut rig = Rig::new(api, stream).await;
        let report = rig.run_on([rig.response(&call(api)), briefly(529), rig.response(&done(api))]).await;
        assert!(matches!(report.end, End::Done) && report.turns == 2, "{report:?}");
        let requests = rig.server.take();
        assert_eq!((&requests[1].text, rig.sums.take()), (&requests[2].text, vec![5]));
    }
}

#[tokio::test]
async fn the_body_may_name_the_wait_or_say_that_the_quota_is_spent() {
    let mut rig = Rig::new(Api::Gemini, false).await;
    let details = json!([{}, { "@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "20s" }]);
    let asking = Response::json(429, json!({ "error": { "message": "Later.", "details": details } }));
    assert_eq!(delay(&mut rig, &[asking]).await, Some(Duration::from_secs(20)));
    let spent = Response::json(429, json!({ "error": { "message": "Pay.", "code": "insufficient_quota" } }));
    assert_eq!(delay(&mut Rig::new(Api::OpenAiChat, false).await, &[spent]).await, None);
}

#[tokio::test]
async fn an_error_whose_body_stalls_keeps_its_status() {
    let mut rig = Rig::with_client(Api::Anthropic, false, |client| client.timeout(Duration::from_secs(2))).await;
    assert_eq!(api_error(rig.run_on([refusal(401, "No.").ending(Ending::Stalled)]).await).status, 401);
}
