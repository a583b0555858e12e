//! What a tool returns, as the model gets it.

use serde_json::json;
use tool_core::testing::Reply;
use tool_core::{Api, Content, tool, tools};

use crate::support::{APIS, Log, Scene, assert_results, calls};

/// Give a file of this many bytes that begins as a PNG does.
#[tool(read_only)]
async fn chart(media_type: &str, bytes: usize) -> Content {
    let mut png = b"\x89PNG\r\n\x1a\n".to_vec();
    png.resize(bytes, 0);
    Content::text("Sales:").and(Content::media(media_type, png))
}

fn charts(files: &[(&str, usize)]) -> Reply {
    files.iter().fold(Reply::new(), |reply, file| reply.call("chart", json!({ "media_type": file.0, "bytes": file.1 })))
}

#[tokio::test]
async fn nothing_is_sent_as_a_short_text() {
    /// Return nothing.
    #[tool]
    async fn unit() {}
    /// Return no text.
    #[tool]
    async fn blank() -> &'static str {
        ""
    }
    /// Fail without a word.
    #[tool]
    async fn mute() -> Result<(), String> {
        Err(String::new())
    }
    for api in APIS {
        let results = Scene::on(api, tools![unit, blank, mute], [calls("unit, blank, mute")]).finish().await;
        assert_results(&results, &["Done.", "(no output)", "!The tool failed without a message."]);
    }
}

#[tokio::test]
async fn an_error_says_so_where_the_api_has_no_flag() {
    for (api, place) in [(Api::OpenAiChat, "/messages/2/content"), (Api::OpenAiResponses, "/input/2/output")] {
        let mut scene = Scene::on(api, Log::default().tools(), [calls("fail")]);
        scene.finish().await;
        assert_eq!(scene.last_request().pointer(place).unwrap(), "Error: The database is down.");
    }
}

#[tokio::test]
async fn an_image_is_a_real_block() {
    let (data, url) = ("iVBORw0KGgoA", "data:image/png;base64,iVBORw0KGgoA");
    for (api, place, expected) in [
        (Api::Anthropic, "/messages/2/content/1/content/1/source/data", data),
        // After both tool messages.
        (Api::OpenAiChat, "/messages/4/content/3/image_url/url", url),
        (Api::OpenAiResponses, "/input/4/output/1/image_url", url),
        (Api::Gemini, "/contents/2/parts/1/functionResponse/parts/0/inlineData/data", data),
    ] {
        let mut scene = Scene::on(api, tools![chart], [charts(&[("image/png", 9); 2])]);
        assert_results(&scene.finish().await, &["Sales:"; 2]);
        let request = scene.last_request();
        assert_eq!(request.pointer(place), Some(&json!(expected)), "{request}");
    }
}

#[tokio::test]
async fn a_file_that_the_provider_refuses_is_stored_as_a_note_and_a_mislabelled_one_is_kept() {
    let files = [("image/png", 3_750_001), ("image/tiff", 9), ("image/jpeg", 9)];
    let mut scene = Scene::new(tools![chart], charts(&files));
    let results = scene.finish().await;
    assert_results(&results, &["Sales:A file of type image/", "Sales:", "Sales:"]);
    assert!(results[0].text.contains("limit of 3750000 bytes"));
    let stored = scene.conversation.to_json();
    assert_eq!(["iVBOR", r#""media_type":"image/png","data""#].map(|text| stored.matches(text).count()), [2; 2]);
}
