//! Arguments that have to be mended, and arguments that are refused.

use super::compare;
use crate::contestants::{floor, ours};
use crate::timing::{Case, block_on};
use crate::workload::order;

pub fn rows() {
    let kinds = [
        ("Valid arguments", "3", false),
        ("Rewritten arguments: a quoted number in each item", r#""3""#, false),
        ("Faulty arguments: a wrong type in each item", r#""many""#, true),
        ("Faulty arguments: an unknown key in each item", r#"3,"quantitty":3"#, true),
    ];
    for (label, quantity, is_error) in kinds {
        compare(label, [10, 100], "KB", |kilobytes| {
            let (tools, arguments) = (ours::all_tools(), order(kilobytes * 1024, quantity));
            let total = block_on(floor::text("place", &arguments.replace(&format!(":{quantity},"), ":3,")));
            let work = async move || tools.call("place", &arguments).await;
            Case::new(work, |outcome| assert_eq!((outcome.is_error(), outcome.text() == total), (is_error, !is_error)))
        });
    }
}
