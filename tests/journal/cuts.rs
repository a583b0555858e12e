//! A file that ends anywhere is resumed.

use crate::support::{APIS, Desk};
use crate::{story, team};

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
async fn the_file_of_a_team_is_cut_at_each_line() {
    // The team pauses on the first two of these and has an approver on the others. Each takes every other line.
    for (first, api) in [(0, APIS[0]), (1, APIS[2]), (0, APIS[1]), (1, APIS[3])] {
        let whole = team::told(api).await;
        let text = whole.text();
        for (number, (end, _)) in text.match_indices('\n').skip(first).step_by(2).enumerate() {
            // Every other cut leaves the start of the next line too.
            let desk = Desk::holding(api, &text.as_bytes()[..text.len().min(end + 1 + number % 2 * 50)]);
            let started = desk.nested_kinds().iter().filter(|(_, kind)| kind == "started").count();
            whole.effects().iter().take(started).for_each(|(tag, key)| desk.add_effect(tag, key));
            team::finish(&desk).await;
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
