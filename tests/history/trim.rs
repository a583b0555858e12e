//! Which rounds a trim removes.

use serde_json::{Value, json};
use tool_core::{Api, Budget, Content, Conversation, History};

use crate::shapes::{APIS, history, messages, values};

fn trimmed(api: Api, notation: &str, keep: usize) -> Vec<Value> {
    let mut history = history(api, notation);
    history.trim(&Budget::messages(keep)).unwrap();
    values(&history)
}

/// These messages, with the marker of a trim at `index`.
fn marked(api: Api, notation: &str, index: usize) -> Vec<Value> {
    let (mut marker, mut messages) = (Conversation::new(api), messages(api, notation));
    marker.user("[Some earlier rounds of this conversation were removed to save space.]").unwrap();
    messages.insert(index, serde_json::from_str(marker.messages().next().unwrap()).unwrap());
    messages
}

#[test]
fn middle_rounds_go_and_are_handed_back() {
    for api in APIS {
        let mut history = history(api, "U[task] A[use:a] U[res:a] A[use:b] U[res:b]");
        let removed = history.trim(&Budget::messages(3)).unwrap().removed;
        assert_eq!(values(&history), messages(api, "U[task] A[use:b] U[res:b]"));
        assert_eq!(removed, messages(api, "A[use:a] U[res:a]").iter().map(Value::to_string).collect::<Vec<_>>());
    }
}

#[test]
fn a_budget_that_cannot_be_met_is_an_error_that_changes_nothing() {
    let mut history = history(Api::Anthropic, "U[go] A[use:a] U[res:a,also] A[done]");
    let before = history.to_string();
    let error = history.trim(&Budget::messages(2)).unwrap_err().to_string();
    assert!(error.contains("cannot be trimmed to 2 messages") && error.ends_with("take 4 messages"), "{error}");
    assert_eq!(history.to_string(), before);
}

#[test]
fn system_messages_a_compaction_and_the_first_and_latest_user_text_stay() {
    let chat = trimmed(Api::OpenAiChat, "S[rules] U[one] A[1] U[two] A[2] U[three] A[use:a] U[res:a] A[3]", 4);
    assert_eq!(chat, messages(Api::OpenAiChat, "S[rules] U[one] U[three] A[3]"));
    let compacted = trimmed(Api::Anthropic, "U[one] A[1] U[two] A[compaction] U[three] A[3] U[four]", 3);
    assert_eq!(compacted, messages(Api::Anthropic, "U[one] A[compaction] U[four]"));
}

#[test]
fn the_turn_after_a_signed_summary_can_go() {
    let summary =
        json!({ "role": "assistant", "content": [{ "type": "compaction", "content": "x", "signature": "s" }] });
    let turns = messages(Api::Anthropic, "A[use:a] U[res:a] A[use:b] U[res:b]");
    let mut history = History::detect(&json!([vec![summary], turns].concat()).to_string()).unwrap();
    assert_eq!(history.trim(&Budget::messages(4)).unwrap().removed.len(), 2);
}

#[test]
fn thinking_after_the_cut_is_removed_and_thinking_before_it_stays() {
    let mut history =
        history(Api::Anthropic, "U[go] A[think:1,use:a] U[res:a,also] A[think:2,use:b] U[res:b] A[think:3,done]");
    assert_eq!(history.trim(&Budget::messages(5)).unwrap().thinking_removed, 1);
    assert_eq!(values(&history), marked(Api::Anthropic, "U[go] A[think:1,use:a] U[res:a,also] A[done]", 3));
}

#[test]
fn reasoning_a_call_and_its_output_are_one_round() {
    let kept = trimmed(Api::OpenAiResponses, "U[go] A[think:1,use:a] U[res:a] A[think:2,use:b] U[res:b]", 6);
    assert_eq!(kept, marked(Api::OpenAiResponses, "U[go] A[think:2,use:b] U[res:b]", 1));
}

#[test]
fn a_server_call_and_its_later_result_are_one_round() {
    let kept = trimmed(Api::Anthropic, "U[go] A[server:s,use:a] U[res:a] A[found:s,use:b] U[res:b] A[done]", 5);
    assert_eq!(kept, marked(Api::Anthropic, "U[go] A[done]", 1));
}

#[test]
fn bytes_and_a_measure_of_ones_own_remove_no_more_than_needed() {
    let notation = "U[go] A[use:a] U[res:a] A[use:b] U[res:b] A[done]";
    let one_less = marked(Api::Anthropic, "U[go] A[use:b] U[res:b] A[done]", 1);
    let bytes = json!(one_less).to_string().len();
    let after = |budget: Budget| {
        let mut conversation = history(Api::Anthropic, notation).to_conversation().unwrap();
        conversation.trim(&budget).unwrap();
        serde_json::from_str::<Vec<Value>>(&conversation.to_json()).unwrap()
    };
    assert_eq!(after(Budget::bytes(bytes)), one_less);
    assert_eq!(after(Budget::bytes(bytes - 1)), marked(Api::Anthropic, "U[go] A[done]", 1));
    assert_eq!(after(Budget::measured(1, |json| json.matches("tool_result").count())), one_less);
}

#[test]
fn a_result_that_became_text_does_not_pass_for_what_the_user_wrote() {
    for api in APIS {
        let kept = trimmed(api, "U[res:x] A[1] U[task] A[2] U[latest] A[3] U[res:y] A[4]", 4);
        assert_eq!(kept[1..], messages(api, "U[task] U[latest] A[4]"), "{api}");
    }
}

#[test]
fn an_output_for_a_call_that_the_provider_holds_stays() {
    let input = messages(Api::OpenAiResponses, "U[res:held] A[use:a] U[res:a] A[done] U[next]");
    let mut history = History::detect(&json!({ "previous_response_id": "r", "input": input }).to_string()).unwrap();
    history.trim(&Budget::messages(2)).unwrap();
    assert_eq!(values(&history), messages(Api::OpenAiResponses, "U[res:held] U[next]"));
}

#[test]
fn a_budget_of_one_message_is_named_in_the_singular() {
    let error = history(Api::Anthropic, "U[go] A[done]").trim(&Budget::messages(1)).unwrap_err().to_string();
    assert!(error.contains("trimmed to 1 message: ") && error.ends_with("take 2 messages"), "{error}");
}

#[test]
fn what_the_user_wrote_goes_last_and_before_that_the_marker() {
    let notation = "U[hi] A[1] U[task] A[2] U[tabs] A[3] U[latest] A[4]";
    for api in APIS {
        assert_eq!(trimmed(api, notation, 7), marked(api, "U[hi] U[task] U[tabs] A[3] U[latest] A[4]", 1));
        assert_eq!(trimmed(api, notation, 5), messages(api, "U[hi] U[task] U[tabs] U[latest] A[4]"));
        assert_eq!(trimmed(api, notation, 4), marked(api, "U[hi] U[latest] A[4]", 1));
    }
}

#[test]
fn a_file_is_measured_by_its_pixels_or_pages() {
    let png = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\x04\0\0\0\x03\0".as_slice(), &[7; 500_000]].concat();
    let pdf = [b"%PDF-1.4 /Type /Pages /Type /Page /Type/Page ".as_slice(), &[7; 500_000]].concat();
    for (file, tokens) in [
        (Content::media("image/png", png), [1049, 768, 768, 1120, 1049]),
        (Content::media("application/pdf", pdf), [4600, 4600, 4600, 1120, 4600]),
    ] {
        for (api, tokens) in APIS.into_iter().zip(tokens) {
            let mut conversation = Conversation::new(api);
            conversation.user(file.clone()).unwrap();
            let mut fits = |limit| conversation.trim(&Budget::measured(limit, |message| message.len() / 4)).is_ok();
            assert!(fits(tokens + 50) && !fits(tokens), "{api}");
        }
    }
}
