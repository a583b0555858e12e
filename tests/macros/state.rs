//! `#[tool]` on an `impl` block.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::json;
use tool_core::{Toolset, async_trait, tool};

use crate::{answer, names, schema};

#[derive(Default)]
struct Counter(AtomicU32);

#[tool]
impl Counter {
    const STEP: u32 = 5;

    /// Count up.
    #[tool]
    async fn bump(&self, #[arg(default = Self::STEP, max = Self::STEP)] by: u32) -> u32 {
        tokio::task::yield_now().await;
        self.0.fetch_add(by, Ordering::SeqCst) + by
    }

    /// Read the count.
    #[tool_core::tool(name = "read", read_only)]
    fn get(self: Arc<Self>) -> u32 {
        self.hidden()
    }

    /// Name the unit.
    #[tool]
    fn unit() -> &'static str {
        "clicks"
    }

    fn hidden(&self) -> u32 {
        self.0.load(Ordering::SeqCst)
    }
}

#[tokio::test]
async fn marked_methods_share_one_value() {
    let tools = Toolset::new().with(Counter::default()).unwrap();
    assert_eq!(names(&tools), ["bump", "read", "unit"]);
    assert_eq!(answer(&tools, "bump", json!({})).await, "5");
    assert_eq!(answer(&tools.clone(), "read", json!({})).await, "5");
    assert_eq!(answer(&tools, "unit", json!({})).await, "clicks");
}

#[tokio::test]
async fn the_application_may_keep_an_arc_of_the_value() {
    let counter = Arc::new(Counter::default());
    let tools = Toolset::new().with(Arc::clone(&counter)).unwrap();
    answer(&tools, "bump", json!({ "by": 2 })).await;
    assert_eq!(counter.bump(1).await, 3);
}

trait Store {
    type Key;
    fn load(&self, key: Self::Key) -> String;
}

struct Memory;

impl Store for Memory {
    type Key = bool;
    fn load(&self, key: bool) -> String {
        format!("row {key}")
    }
}

#[tokio::test]
async fn a_generic_impl_needs_no_send_or_sync_bound_of_its_own() {
    struct Api<S, const N: usize>(S);
    #[tool]
    impl<S: Store<Key = bool>, const N: usize> Api<S, N> {
        /// Load.
        #[tool]
        async fn load(&self, #[arg(max_len = N)] keys: &[bool]) -> String {
            tokio::task::yield_now().await;
            self.0.load(keys[0])
        }
    }
    let tools = Toolset::new().with(Api::<_, 2>(Memory)).unwrap();
    assert_eq!(schema(&tools)["properties"]["keys"]["maxItems"], 2);
    assert_eq!(answer(&tools, "load", json!({ "keys": [true] })).await, "row true");
}

#[tokio::test]
async fn a_parameter_may_have_a_type_from_the_impls_generics() {
    struct Api<S>(S);
    #[tool]
    impl<S> Api<S>
    where
        S: Store,
        S::Key: serde::de::DeserializeOwned + schemars::JsonSchema + Send,
    {
        /// Load.
        #[tool]
        fn load(&self, key: S::Key) -> String {
            self.0.load(key)
        }
    }
    let tools = Toolset::new().with(Api(Memory)).unwrap();
    assert_eq!(schema(&tools)["properties"]["key"]["type"], "boolean");
    assert_eq!(answer(&tools, "load", json!({ "key": false })).await, "row false");
}

#[tokio::test]
async fn a_method_may_return_a_borrow_of_state_with_a_lifetime() {
    struct Motto<'a>(&'a str);
    #[tool]
    impl Motto<'_> {
        /// Say it.
        #[tool]
        fn say(&self) -> &str {
            self.0
        }
    }
    assert_eq!(answer(&Toolset::new().with(Motto("hi")).unwrap(), "say", json!({})).await, "hi");
}

#[tokio::test]
async fn a_trait_impl_may_hold_tools_also_under_async_trait() {
    #[async_trait]
    trait Greet {
        async fn greet(&self, name: &str) -> String;
    }
    struct English;
    #[tool]
    #[async_trait]
    impl Greet for English {
        /// Greet.
        #[tool]
        async fn greet(&self, name: &str) -> String {
            format!("Hello, {name}")
        }
    }
    assert_eq!(answer(&Toolset::new().with(English).unwrap(), "greet", json!({ "name": "Ana" })).await, "Hello, Ana");
}

#[test]
fn a_methods_docs_may_be_conditional() {
    struct Disk;
    #[tool]
    impl Disk {
        /// List files.
        #[cfg_attr(test, inline, doc = concat!(" In", " tests."))]
        #[cfg_attr(not(test), doc = " Elsewhere.")]
        #[tool]
        fn list(&self) {}
    }
    let tools = Toolset::new().with(Disk).unwrap();
    assert_eq!(tools.get("list").unwrap().description(), "List files.\nIn tests.");
}
