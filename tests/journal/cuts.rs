//! A file that ends anywhere is resumed.

use crate::story;
use crate::support::{APIS, Desk};

/// Resumes the start of `whole`'s file, in a world where every call on record as started has had its effect.
async fn resume(whole: &Desk, start: &[u8]) {
    let desk = Desk::holding(whole.api, start);
    whole.effects().iter().take(desk.count("started")).for_each(|(tag, key)| desk.add_effect(tag, key));
    story::finish(&desk).await;
}

#[tokio::test]
async fn the_file_is_cut_around_each_line_break() {
    for api in APIS {
        let whole = story::told(api).await;
        let bytes = whole.bytes();
        for end in (0..bytes.len()).filter(|index| bytes[*index] == b'\n').flat_map(|end| end - 1..=end + 1) {
            resume(&whole, &bytes[..end]).await;
        }
    }
}

#[tokio::test]
#[ignore = "slow: thousands of resumed runs"]
async fn the_file_is_cut_at_every_byte() {
    let whole = story::told(APIS[0]).await;
    let bytes = whole.bytes();
    for end in 0..=bytes.len() {
        resume(&whole, &bytes[..end]).await;
    }
    println!("{} cuts", bytes.len() + 1);
}

#[tokio::test]
async fn zeros_that_a_loss_of_power_leaves_at_the_end_are_dropped() {
    let whole = story::told(APIS[0]).await;
    whole.rewind("started");
    for torn in ["", r#"{"version":1,"su"#] {
        resume(&whole, &[&whole.bytes(), torn.as_bytes(), &[0; 4096]].concat()).await;
    }
}

#[tokio::test]
async fn a_byte_order_mark_and_crlf_change_nothing() {
    let whole = story::told(APIS[0]).await;
    whole.rewind("approved");
    let text = format!("\u{feff}{}", whole.text().replace('\n', "\r\n"));
    for missing in 0..4 {
        resume(&whole, &text.as_bytes()[..text.len() - missing]).await;
    }
}
