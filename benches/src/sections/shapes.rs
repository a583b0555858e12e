//! Arguments of other shapes than the order in `calls`, beside plain serde.

use std::collections::{BTreeMap, HashSet};

use std::hint::black_box;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tool_core::{Toolset, tool};

use crate::report;
use crate::timing::{Case, race};

trait Item: DeserializeOwned + JsonSchema + Send + Sync + 'static {}

impl<T: DeserializeOwned + JsonSchema + Send + Sync + 'static> Item for T {}

struct Counter<T>(std::marker::PhantomData<T>);

#[tool]
impl<T: Item> Counter<T> {
    /// Count the items.
    #[tool]
    async fn count(&self, items: Vec<T>) -> String {
        items.len().to_string()
    }
}

#[derive(Deserialize)]
struct Plain<T> {
    items: Vec<T>,
}

macro_rules! actions {
    ($($name:ident)*) => {
        #[derive(Deserialize, JsonSchema)]
        #[serde(tag = "type")]
        #[expect(dead_code)]
        enum Action {
            $($name { id: u32 }),*
        }
    };
}
actions!(A B C D E F G H I J K L M N O P Q R S T);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[expect(dead_code)]
enum Names {
    One(String),
    Many(Vec<String>),
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Rows<T> {
    table: String,
    limit: Option<u32>,
    #[serde(flatten)]
    rest: T,
}

#[derive(Deserialize, JsonSchema)]
#[expect(dead_code)]
struct Range {
    from: u32,
    to: u32,
}

pub fn run() -> Result<()> {
    report::heading("Other shapes", "A list of 100 items in one call, and the same text through `from_str` alone.");
    report::columns(&["ours", "floor", "Ratio"]);
    let letter = |index: usize| char::from(b'A' + (index % 20) as u8);
    row::<String>("Source code, 1 KB each", |_| format!("{:?}", "\tprintln!(\"{total} in all\");\n".repeat(32)));
    row::<i64>("Integers", |index| (index * 7_919).to_string());
    row::<f64>("Floats", |index| (index as f64 / 8.0).to_string());
    row::<BTreeMap<String, bool>>("Maps", |index| format!(r#"{{"draft":true,"tag{index}":false}}"#));
    row::<HashSet<u32>>("Sets", |index| format!("[{index},200,300]"));
    row::<Action>("An enum of 20, tag first", |index| format!(r#"{{"type":"{}","id":{index}}}"#, letter(index)));
    row::<Action>("An enum of 20, tag last", |index| format!(r#"{{"id":{index},"type":"{}"}}"#, letter(index)));
    row::<Names>("An untagged enum", |index| if index % 2 == 0 { r#""ana""# } else { r#"["ana","bo"]"# }.into());
    let rows = |rest: &str| format!(r#"{{"table":"orders","limit":50{rest}}}"#);
    row::<Rows<Option<Range>>>("A flattened `Option`, whole", |index| rows(&format!(r#","from":{index},"to":900"#)));
    row::<Rows<Option<Range>>>("A flattened `Option`, absent", |_| rows(""));
    row::<Rows<BTreeMap<String, bool>>>("A flattened map", |index| {
        rows(&format!(r#","draft":true,"tag{index}":false"#))
    });
    Ok(())
}

fn row<T: Item>(label: &str, item: impl Fn(usize) -> String) {
    let json = format!(r#"{{"items":[{}]}}"#, (0..100).map(item).collect::<Vec<_>>().join(","));
    let tools = Toolset::new().with(Counter::<T>(std::marker::PhantomData)).unwrap();
    let plain = async || serde_json::from_str::<Plain<T>>(black_box(&json)).unwrap().items.len().to_string();
    let [ours, floor] = race([
        Case::new(async || tools.call("count", black_box(&json)).await, |outcome| assert_eq!(outcome.text(), "100")),
        Case::new(plain, |text| assert_eq!(text, "100")),
    ]);
    report::row(label, [report::time(ours), report::time(floor), format!("{:.1}", ours / floor)]);
}
