//! Images and documents, in a user's message and in a result.

use serde_json::{Value, json};
use tool_core::{Api, Content, Error, tool, tools};

use crate::rig::{Rig, question};
use crate::shapes::{APIS, done, pick, reply, results};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n";

fn both() -> Content {
    Content::text("Look.").and(Content::media("image/png", PNG)).and(Content::media("application/pdf", "%PDF-1"))
}

fn blocks(api: Api) -> [Value; 3] {
    let (png, pdf) = ("iVBORw0KGgo=", "JVBERi0x");
    let (png_url, pdf_url) = (format!("data:image/png;base64,{png}"), format!("data:application/pdf;base64,{pdf}"));
    let source = |kind, media_type, data| json!({ "type": kind, "source": { "type": "base64", "media_type": media_type, "data": data } });
    let inline = |media_type, data| json!({ "inlineData": { "mimeType": media_type, "data": data } });
    let text = json!({ "type": "text", "text": "Look." });
    pick(
        api,
        [
            [text.clone(), source("image", "image/png", png), source("document", "application/pdf", pdf)],
            [
                text,
                json!({ "type": "image_url", "image_url": { "url": png_url } }),
                json!({ "type": "file", "file": { "filename": "document.pdf", "file_data": pdf_url } }),
            ],
            [
                json!({ "type": "input_text", "text": "Look." }),
                json!({ "type": "input_image", "image_url": png_url, "detail": "auto" }),
                json!({ "type": "input_file", "filename": "document.pdf", "file_data": pdf_url }),
            ],
            [json!({ "text": "Look." }), inline("image/png", png), inline("application/pdf", pdf)],
        ],
    )
}

fn unfit(api: Api) -> [Content; 3] {
    let too_large = [PNG, &vec![0; if api == Api::Anthropic { 3_750_000 } else { 15_000_000 }]].concat();
    [Content::media("image/tiff", "II*"), Content::media("image/jpeg", "text"), Content::media("image/png", too_large)]
}

/// Show what the run was given.
#[tool]
async fn show(context: &tool_core::Context) -> Content {
    context.get::<Content>().unwrap().clone()
}

/// The messages that answer a call whose result is this.
async fn answer(api: Api, content: Content) -> Vec<Value> {
    let mut rig = Rig::new(api, false).await.tools(tools![show]);
    rig.server.give([reply(api, "", &[("id1", "show", "{}")]), done(api)].map(|reply| rig.response(&reply)));
    rig.runner.run(&mut rig.conversation).with(content).await.into_text().unwrap();
    rig.sent().split_off(pick(api, [2, 2, 3, 2]))
}

#[tokio::test]
async fn a_user_sends_files_or_the_providers_own_blocks() {
    for api in APIS {
        let mut rig = Rig::new(api, false).await;
        rig.conversation.user(both()).unwrap();
        rig.conversation.user_blocks(blocks(api)).unwrap();
        rig.run(&[done(api)]).await.into_text().unwrap();
        let expected = json!({ "role": "user", pick(api, ["content", "content", "content", "parts"]): blocks(api) });
        assert_eq!(rig.sent()[1..], [expected.clone(), expected]);
    }
}

#[tokio::test]
async fn files_in_a_result_go_where_each_api_takes_them() {
    for api in APIS {
        let (messages, blocks) = (answer(api, both()).await, blocks(api));
        let (place, first) = pick(
            api,
            [
                ("/0/content/0/content", 0),
                ("/1/content", 1),
                ("/0/output", 0),
                ("/0/parts/0/functionResponse/parts", 1),
            ],
        );
        assert!(
            json!(messages).pointer(place).unwrap().as_array().unwrap().ends_with(&blocks[first..]),
            "{messages:?}"
        );
        assert!(results(api, &messages)[0].1.to_string().contains("Look."));
    }
}

#[tokio::test]
async fn a_file_that_would_be_refused_is_an_error_from_a_user_and_a_note_from_a_tool() {
    for api in APIS {
        for content in unfit(api) {
            let mut conversation = question(api);
            assert!(
                matches!(conversation.user(content.clone()), Err(Error::Conversation(_))) && conversation.len() == 1
            );
            let sent = json!(answer(api, content).await).to_string();
            assert!(sent.contains("was left out") && sent.len() < 500, "{sent:.500}");
        }
    }
}
