//! Which rounds a trim removes.

use serde_json::{Value, json};
use tool_core::{Api, Budget, History};

use crate::shapes::{APIS, history, messages, values};

fn trimmed(api: Api, notation: &str, keep: usize) -> Vec<Value> {
    let mut history = history(api, notation);
    history.trim(&Budget::messages(keep)).unwrap();
    values(&history)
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
fn thinking_after_the_cut_is_removed_and_thinking_before_it_stays() {
    let mut history =
        history(Api::Anthropic, "U[go] A[think:1,use:a] U[res:a,also] A[think:2,use:b] U[res:b] A[think:3,done]");
    assert_eq!(history.trim(&Budget::messages(5)).unwrap().thinking_removed, 1);
    assert_eq!(values(&history), messages(Api::Anthropic, "U[go] A[think:1,use:a] U[res:a,also] A[done]"));
}

#[test]
fn reasoning_a_call_and_its_output_are_one_round() {
    let kept = trimmed(Api::OpenAiResponses, "U[go] A[think:1,use:a] U[res:a] A[think:2,use:b] U[res:b]", 6);
    assert_eq!(kept, messages(Api::OpenAiResponses, "U[go] A[think:2,use:b] U[res:b]"));
}

#[test]
fn a_server_call_and_its_later_result_are_one_round() {
    let kept = trimmed(Api::Anthropic, "U[go] A[server:s,use:a] U[res:a] A[found:s,use:b] U[res:b] A[done]", 5);
    assert_eq!(kept, messages(Api::Anthropic, "U[go] A[done]"));
}

#[test]
fn bytes_and_a_measure_of_ones_own_remove_no_more_than_needed() {
    let notation = "U[go] A[use:a] U[res:a] A[use:b] U[res:b] A[done]";
    let one_less = history(Api::Anthropic, "U[go] A[use:b] U[res:b] A[done]").to_string();
    let after = |budget: Budget| {
        let mut conversation = history(Api::Anthropic, notation).to_conversation().unwrap();
        conversation.trim(&budget).unwrap();
        conversation.to_json()
    };
    assert_eq!(after(Budget::bytes(one_less.len())), one_less);
    assert_eq!(after(Budget::bytes(one_less.len() - 1)), history(Api::Anthropic, "U[go] A[done]").to_string());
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
