//! Damage is an error that changes nothing.

use std::fs;

use tool_core::{Api, Conversation, Error, Journal, JournalError};

use crate::story;
use crate::support::{Desk, calls};

#[tokio::test]
async fn any_flipped_byte_is_refused() {
    let desk = Desk::new(Api::Anthropic);
    desk.go([calls("write a")]).await.into_text().unwrap();
    // To lose this last line would run the write again.
    desk.rewind("started");
    let whole = desk.bytes();
    for (index, mask) in (0..whole.len()).flat_map(|index| [(index, 0x02), (index, 0x20), (index, 0x80)]) {
        let mut bytes = whole.clone();
        bytes[index] ^= mask;
        fs::write(desk.path(), bytes).unwrap();
        let line = whole[..index].iter().filter(|byte| **byte == b'\n').count() + 1;
        assert!(desk.refusal().contains(&format!("line {line} ")), "byte {index}");
    }
}

#[tokio::test]
async fn a_dropped_repeated_or_moved_line_is_refused() {
    let text = story::told(Api::Anthropic).await.text();
    let changes: [fn(&mut Vec<&str>, usize); 3] = [
        |lines, index| drop(lines.drain(index..=index)),
        |lines, index| lines.insert(index, lines[index]),
        |lines, index| lines.swap(index, index + 1),
    ];
    for (index, change) in (0..text.lines().count() - 1).flat_map(|index| changes.map(|change| (index, change))) {
        let mut lines = text.split_inclusive('\n').collect();
        change(&mut lines, index);
        assert!(Desk::holding(Api::Anthropic, lines.concat()).refusal().contains("checksum"));
    }
}

#[tokio::test]
async fn a_newer_format_is_named() {
    let text = story::told(Api::Anthropic).await.text();
    for text in [text.replace(r#""version":3"#, r#""version":4"#), text + r#"{"version":4,"other":[]}"#] {
        let error = Desk::holding(Api::Anthropic, text).refusal();
        assert!(error.contains("has format version 4, and this release reads versions 1 to 3"), "{error}");
    }
}

#[test]
fn a_file_that_is_not_a_journal_is_left_alone() {
    let deep = "[".repeat(100_000);
    let texts = ["notes", "notes\n", "\nnotes", "\r\n\r\nnotes", "{}", "[1]\n", r#"{"version":1}"#, &deep];
    let others: [&[u8]; 3] = [b"\x89PNG\r\n", &[0; 64], br#"{"version":"1.0", // a comment"#];
    for bytes in texts.map(str::as_bytes).into_iter().chain(others) {
        let desk = Desk::holding(Api::Anthropic, bytes);
        let mode = || fs::metadata(desk.path()).unwrap().permissions();
        let before = mode();
        assert!(desk.refusal().contains("is not a journal's"));
        assert_eq!(mode(), before);
    }
}

#[test]
fn a_folder_or_a_missing_one_is_an_error_that_names_the_path() {
    let desk = Desk::new(Api::Anthropic);
    for path in [desk.folder.clone(), desk.folder.join("missing/journal")] {
        let error = Journal::open(&path, Conversation::new(desk.api)).unwrap_err().to_string();
        assert!(error.contains(path.to_str().unwrap()), "{error}");
    }
}

/// The format as the manual gives it.
fn with_sums<'a>(records: impl Iterator<Item = &'a str>) -> String {
    let mut sum = String::new();
    let line = |record: &str| {
        let step = |hash: u64, byte: u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
        sum = format!("{:016x}", format!("{sum}3{record}").bytes().fold(0xcbf2_9ce4_8422_2325, step));
        format!("{{\"version\":3,\"sum\":\"{sum}\",\"record\":{record}}}\n")
    };
    records.map(line).collect()
}

#[tokio::test]
async fn records_in_a_wrong_order_under_right_checksums_never_break_the_conversation() {
    let text = story::told(Api::Anthropic).await.text();
    let records: Vec<_> =
        text.lines().map(|line| line[..line.len() - 1].split_once("\"record\":").unwrap().1).collect();
    assert_eq!(with_sums(records.iter().copied()), text);
    let (mut random, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..300 {
        let mut changed = records[..random.usize(1..records.len())].to_vec();
        let place = random.usize(..changed.len());
        changed[place] = records[random.usize(..records.len())];
        let desk = Desk::holding(Api::Anthropic, with_sums(changed.into_iter()));
        let Ok(mut journal) = Journal::open(desk.path(), Conversation::new(desk.api)) else {
            refused += usize::from(desk.refusal().contains("is damaged"));
            continue;
        };
        journal.abandon().unwrap();
        crate::judge::pairs(&serde_json::from_str(&journal.conversation().to_json()).unwrap());
    }
    assert!((100..300).contains(&refused), "{refused}");
}

#[tokio::test]
async fn a_turn_that_is_on_record_twice_is_refused_whether_open_or_closed() {
    let desk = Desk::new(Api::Anthropic);
    desk.go([calls("write a")]).await.into_text().unwrap();
    let text = desk.text();
    let records: Vec<_> =
        text.lines().map(|line| line[..line.len() - 1].split_once("\"record\":").unwrap().1).collect();
    // Records 2 to 4 are the reply, its call's start and the result.
    for again in [&records[2..3], &records[2..5]] {
        let error = Desk::holding(Api::Anthropic, with_sums(records[..5].iter().chain(again).copied())).refusal();
        assert!(error.contains("is damaged") && error.contains("another call has the same id"), "{error}");
    }
}

#[test]
fn each_reason_not_to_open_has_its_own_error() {
    let refusal = |path, api| match Journal::open(path, Conversation::new(api)) {
        Err(Error::Journal(error)) => error,
        other => panic!("{other:?}"),
    };
    let desk = Desk::new(Api::Anthropic);
    let open = desk.open();
    assert!(matches!(refusal(desk.path(), desk.api), JournalError::Locked { path } if path == desk.path()));
    drop(open);
    assert!(matches!(refusal(desk.path(), Api::Gemini), JournalError::OtherApi { found: Api::Anthropic, .. }));
    let damaged = Desk::holding(desk.api, desk.text() + "notes\n");
    assert!(matches!(refusal(damaged.path(), desk.api), JournalError::Damaged { line: Some(2), .. }));
    let newer = Desk::holding(desk.api, r#"{"version":99}"#);
    assert!(matches!(refusal(newer.path(), desk.api), JournalError::NewerFormat { version: 99, .. }));

    let missing = Journal::open(desk.folder.join("missing/journal"), Conversation::new(desk.api)).unwrap_err();
    let cause = std::error::Error::source(&missing).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    assert_eq!(cause.map(std::io::Error::kind), Some(std::io::ErrorKind::NotFound));
}
