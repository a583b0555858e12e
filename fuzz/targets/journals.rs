//! An API, and then a journal's records. They get their checksums here, and a line that is not an object gets none.
#![no_main]

use tool_core::{Conversation, Decision, Journal};
use tool_core_fuzz::{assert_sendable, block_on, runner};

tool_core_fuzz::target!(check);

fn check(first: &str, records: &str) -> Option<()> {
    let api = serde_json::from_str(first).ok()?;
    let path = std::env::temp_dir().join(format!("tool-core-fuzz-{}.jsonl", std::process::id()));
    let text = with_sums(records);
    std::fs::write(&path, &text).unwrap();
    let open = || Journal::open(&path, Conversation::new(api));
    match open() {
        Err(_) => assert_eq!(std::fs::read_to_string(&path).unwrap(), text),
        Ok(mut journal) => {
            assert_sendable(journal.conversation());
            for call in journal.waiting() {
                journal.decide(call.key(), Decision::Approve).unwrap();
            }
            if let Ok(run) = journal.run(&runner(api, &[]), "Again.") {
                let _ = block_on(run);
            }
            journal.abandon().unwrap();
            let conversation = journal.conversation().clone();
            assert_sendable(&conversation);
            drop(journal);
            assert_eq!(open().unwrap().conversation(), &conversation);
        }
    }
    std::fs::remove_file(&path).ok()
}

fn with_sums(records: &str) -> String {
    let (mut text, mut sum) = (String::new(), String::new());
    for record in records.split_inclusive('\n') {
        if record.starts_with('{') && record.ends_with("}\n") {
            let record = record.trim_end();
            let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3);
            sum = format!("{:016x}", sum.bytes().chain(record.bytes()).fold(0xcbf2_9ce4_8422_2325, step));
            text += &format!("{{\"version\":1,\"sum\":\"{sum}\",\"record\":{record}}}\n");
        } else {
            text += record;
        }
    }
    text
}
