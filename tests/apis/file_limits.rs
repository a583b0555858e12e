//! Conversations with many or large files, against a provider that enforces its limits.

use serde_json::{Value, json};
use tool_core::{Api, Budget, Content, Context, End, Event, Retry, tool, tools};

use crate::rig::{Rig, refusal};
use crate::server::{Received, Response};
use crate::shapes::{APIS, done, list, pick, reply, word};

/// A PNG's header and padding. The provider cannot decode one whose width is 13.
pub fn png(width: u32, height: u32, bytes: usize) -> Content {
    let header = [b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", &width.to_be_bytes()[..], &height.to_be_bytes()].concat();
    Content::media("image/png", [header, vec![0; bytes + 12]].concat())
}

/// Take screenshots, and add some text.
#[tool(read_only)]
pub async fn shoot(_: &Context, sizes: Vec<Vec<u32>>, text: usize) -> Content {
    Content::text("x".repeat(text))
        .and(sizes.iter().map(|size| png(size[0], size[1], size[2] as usize)).collect::<Content>())
}

/// The width and height of each PNG in a request, in order.
fn images(value: &Value) -> Vec<(u32, u32)> {
    let text = word(value);
    let Some(base64) = text.strip_prefix("data:image/png;base64,").unwrap_or(text).strip_prefix("iVBORw0KGgoAAAANSUhE")
    else {
        return list(value)
            .iter()
            .chain(value.as_object().into_iter().flat_map(|map| map.values()))
            .flat_map(images)
            .collect();
    };
    let digit = |c| "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/".find(c).unwrap() as u128;
    let bits = base64.chars().take(12).fold(0, |bits, c| bits << 6 | digit(c));
    vec![((bits >> 32) as u32, bits as u32)]
}

/// Why the provider refuses a request. `gateway` is a limit on its size that no client knows of.
fn objection(api: Api, request: &Received, gateway: usize) -> Option<Response> {
    let images = images(&request.body);
    let side = if images.len() > 20 { 2_000 } else { 8_000 };
    assert!(request.text.len() <= pick(api, [32, 50, 50, 100]) * 1_000_000, "a documented size is passed");
    assert!(images.len() <= pick(api, [100, 500, 500, 3_000]), "a documented count is passed");
    assert!(api != Api::Anthropic || images.iter().all(|(width, height)| *width.max(height) <= side), "{images:?}");
    if request.text.len() > gateway {
        return Some(Response::new(413, "text/html", "<h1>nginx</h1>"));
    }
    images.iter().any(|(width, _)| *width == 13).then(|| refusal(400, "Could not process image"))
}

async fn rig(api: Api, gateway: usize) -> Rig {
    let rig = Rig::new(api, false).await.tools(tools![shoot]);
    rig.server.screen(move |request| objection(api, request, gateway));
    rig
}

fn shots(rig: &Rig, sizes: &[[u32; 3]], text: usize) -> Value {
    reply(rig.api, "Looking.", &[("id1", "shoot", &json!({ "sizes": sizes, "text": text }).to_string())])
}

/// The widths that the model sees in the end, after a turn for each list of screenshots.
async fn widths_after(rig: &mut Rig, turns: &[&[[u32; 3]]]) -> Vec<u32> {
    let replies: Vec<_> = turns.iter().map(|sizes| shots(rig, sizes, 1)).chain([done(rig.api)]).collect();
    rig.run(&replies).await.into_text().unwrap();
    images(&rig.bodies().pop().unwrap()).into_iter().map(|(width, _)| width).collect()
}

#[tokio::test]
async fn an_image_with_too_long_a_side_becomes_a_note() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    assert_eq!(widths_after(&mut rig, &[&[[8, 9_000, 0], [9, 8_000, 0]]]).await, [9]);
    assert!(rig.conversation.to_json().contains("limit of 8000 pixels"));
    rig.reset();
    rig.conversation
        .user_blocks([json!({ "type": "image", "source": { "data": "iVBORw0KGgoAAAANSUhEUgAAAAgAACMoAAAAAAAA" } })])
        .unwrap();
    assert_eq!(widths_after(&mut rig, &[]).await, [0; 0]);
    assert!(matches!(rig.events.take()[0], Event::FilesRemoved { count: 1, .. }));
}

#[tokio::test]
async fn past_twenty_images_the_large_ones_go_unless_most_are_large() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    assert_eq!(widths_after(&mut rig, &[&[[5, 5, 0]; 20], &[[2_001, 5, 0]]]).await, [5; 20]);
    rig.reset();
    let widths = widths_after(&mut rig, &[&[[2_001, 5, 0]; 20], &[[2_002, 5, 0]]]).await;
    assert_eq!((widths.len(), widths[9]), (10, 2_002));
    rig.reset();
    assert_eq!(widths_after(&mut rig, &[&[[5, 5, 0]; 100], &[[6, 5, 0]]]).await.len(), 50);
}

#[tokio::test]
async fn a_result_over_the_request_size_loses_only_the_files_that_must_go() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    let nine: Vec<_> = (1..=9).map(|width| [width, 1, 3_000_000]).collect();
    assert_eq!(widths_after(&mut rig, &[&nine]).await, [3, 4, 5, 6, 7, 8, 9]);
}

#[tokio::test]
async fn after_a_413_the_oldest_files_become_notes() {
    for api in APIS {
        let mut rig = rig(api, 50_000).await;
        let widths = widths_after(&mut rig, &[&[[1, 1, 15_000]], &[[2, 1, 15_000]], &[[3, 1, 15_000]]]).await;
        assert_eq!(widths, [3], "{api}");
        assert!(rig.events.take().contains(&Event::Retry(Retry::TooLarge)));
    }
}

#[tokio::test]
async fn only_the_refused_file_becomes_a_note() {
    for api in APIS {
        let mut rig = rig(api, usize::MAX).await;
        assert_eq!(widths_after(&mut rig, &[&[[1, 1, 0]], &[[2, 1, 0], [13, 1, 0], [3, 1, 0]]]).await, [1, 2, 3]);
        assert!(rig.conversation.to_json().contains("the provider refused it"), "{api}");
    }
}

#[tokio::test]
async fn a_file_that_the_error_names_goes_first() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    rig.conversation.user(png(1, 1, 0).and(png(2, 1, 0))).unwrap();
    rig.server.give([refusal(400, "messages.1.content.0.image.source.base64.data: bad")]);
    assert_eq!(widths_after(&mut rig, &[]).await, [2]);
}

#[tokio::test]
async fn files_come_back_if_leaving_them_out_does_not_help() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    rig.conversation.user(png(1, 1, 0).and(png(2, 1, 0))).unwrap();
    let before = rig.conversation.clone();
    assert!(matches!(rig.run_on(vec![refusal(400, "Your file quota is spent."); 4]).await.end, End::Failed(_)));
    assert_eq!((rig.bodies().len(), &rig.conversation), (4, &before));
}

#[tokio::test]
async fn a_mislabelled_file_is_sent_as_what_it_is() {
    let mut rig = rig(Api::Anthropic, usize::MAX).await;
    rig.conversation.user(Content::media("image/jpeg", b"\x89PNG\r\n\x1a\n")).unwrap();
    assert!(rig.conversation.to_json().contains("image/png"));
    assert!(rig.conversation.user(Content::media("audio/wav", b"RIFF\0\0\0\0WAVEfmt ")).is_err());
}

#[tokio::test]
async fn after_any_ending_the_conversation_goes_on() {
    for seed in 0..12 {
        let (mut random, api) = (fastrand::Rng::with_seed(seed), APIS[(seed as usize % 6).saturating_sub(2)]);
        let gateway = random.usize(100_000..300_000);
        let mut rig = rig(api, gateway).await.set(|runner| runner.trim(Budget::bytes(1_000_000)));
        for _ in 0..3 {
            let turns = random.u32(1..4);
            let mut turn = |_| {
                let count = random.usize(..14);
                let mut size = |_| {
                    let width = if random.u8(..40) == 0 { 13 } else { 100 };
                    [width, [50, 50, 2_500, 9_000][random.usize(..4)], random.u32(..9_000)]
                };
                let sizes: Vec<_> = (0..count).map(&mut size).collect();
                shots(&rig, &sizes, random.usize(..30_000))
            };
            let mut replies: Vec<_> = (0..turns).map(&mut turn).map(|reply| Response::json(200, reply)).collect();
            let ending = [Some(rig.response(&done(api))), Some(refusal(401, "No.")), None][random.usize(..3)].clone();
            rig = rig.set(|runner| runner.max_turns(turns + u32::from(ending.is_some())));
            replies.extend(ending);
            let end = rig.run_on(replies).await.end;
            assert!(matches!(end, End::Done | End::TurnLimit) || end.to_string().contains("401"), "{seed}: {end}");

            rig.conversation.user("Go on.").unwrap();
            assert_eq!(rig.run(&[done(api)]).await.text, "Done.", "{seed}");
            rig.conversation.user("Look again.").unwrap();
            rig.server.take();
        }
    }
}
