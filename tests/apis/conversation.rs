//! Adding to a conversation, taking from it, saving and loading it.

use serde_json::{Value, json};
use tool_core::{Api, Conversation, End, Error};

use crate::rig::{Rig, question};
use crate::shapes::{APIS, call, done, pick, thoughtful};

#[test]
fn what_a_provider_would_refuse_is_not_added() {
    for api in APIS {
        let result = pick(
            api,
            [
                json!({ "type": "tool_result", "tool_use_id": "a", "content": "5" }),
                json!({ "type": "tool_result", "tool_call_id": "a", "content": "5" }),
                json!({ "type": "function_call_output", "call_id": "a", "output": "5" }),
                json!({ "functionResponse": { "name": "add", "response": {} } }),
            ],
        );
        let mut conversation = question(api);
        assert!(conversation.user(" \n").is_err());
        for blocks in [vec![], vec![json!("text")], vec![result]] {
            assert!(matches!(conversation.user_blocks(blocks), Err(Error::Conversation(_))));
        }
        assert_eq!(conversation, question(api));
    }
}

#[tokio::test]
async fn rounds_come_off_whole() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        rig.run(&[thoughtful(api, call(api)), done(api)]).await.into_text().unwrap();
        let before = rig.bodies();
        for (removed, request) in [(1, &before[1]), (pick(api, [2, 2, 4, 2]), &before[0])] {
            assert_eq!(rig.conversation.pop_round().len(), removed, "{api}");
            rig.run(&[done(api)]).await.into_text().unwrap();
            assert_eq!(&rig.bodies()[0], request);
            if removed == 1 {
                rig.conversation.pop_round();
            }
        }
        assert_eq!([(); 3].map(|()| rig.conversation.pop_round().len()), [1, 1, 0]);
    }
}

#[tokio::test]
async fn a_saved_conversation_is_the_providers_json_and_sends_the_same_bytes() {
    for api in APIS {
        let mut rig = Rig::new(api, true).await.set(|runner| runner.max_turns(1));
        assert!(matches!(rig.run(&[thoughtful(api, call(api))]).await.end, End::TurnLimit));
        let (json, stored) = (rig.conversation.to_json(), serde_json::to_string(&rig.conversation).unwrap());
        let messages: Value = serde_json::from_str(&json).unwrap();
        assert_eq!(
            serde_json::from_str::<Value>(&stored).unwrap(),
            json!({ "api": api.to_string(), "messages": messages })
        );
        for conversation in [
            rig.conversation.clone(),
            Conversation::from_json(api, &json).unwrap(),
            serde_json::from_str(&stored).unwrap(),
        ] {
            rig.conversation = conversation;
            rig.run(&[done(api)]).await.into_text().unwrap();
            assert!(rig.server.take().pop().unwrap().text.contains(&json));
        }
        let unanswered = messages.as_array().unwrap().split_last().unwrap().1;
        assert!(Conversation::from_json(api, &json!(unanswered).to_string()).is_err());
    }
}

#[tokio::test]
async fn nothing_is_sent_for_an_empty_answered_or_foreign_conversation() {
    let mut rig = Rig::new(Api::Anthropic, false).await;
    rig.run(&[done(rig.api)]).await.into_text().unwrap();
    for mut conversation in [rig.conversation.clone(), Conversation::new(rig.api), question(Api::Gemini)] {
        assert!(matches!(rig.runner.run(&mut conversation).await.end, End::Failed(Error::Conversation(_))));
    }
    assert_eq!(rig.bodies().len(), 1);
}
