//! The tools, which act for the user in the call's `Context`, and a script that calls them.

use std::collections::BTreeMap;
use std::sync::Mutex;

use anyhow::bail;
use serde_json::{Value, json};
use tool_core::testing::Reply;
use tool_core::{Context, Fatal, tool};

use crate::routes::User;

struct Order {
    owner: User,
    refunded: bool,
}

pub struct Desk {
    orders: Mutex<BTreeMap<u32, Order>>,
}

#[tool]
impl Desk {
    pub fn new(owners: impl IntoIterator<Item = (u32, User)>) -> Self {
        let orders = owners.into_iter().map(|(number, owner)| (number, Order { owner, refunded: false }));
        Self { orders: Mutex::new(orders.collect()) }
    }

    /// List the numbers of the customer's orders.
    #[tool(read_only)]
    async fn list_orders(&self, context: &Context) -> Result<Vec<u32>, Fatal> {
        let (user, orders) = (context.require::<User>()?, self.orders.lock().unwrap());
        Ok(orders.iter().filter(|(_, order)| order.owner == *user).map(|(number, _)| *number).collect())
    }

    /// Pay an order back in full. Use it once the customer has asked for a refund and named the order.
    #[tool(confirm)]
    async fn refund(&self, context: &Context, number: u32) -> anyhow::Result<String> {
        let (user, mut orders) = (context.require::<User>()?, self.orders.lock().unwrap());
        match orders.get_mut(&number).filter(|order| order.owner == *user) {
            None => bail!("You have no order {number}."),
            Some(order) if order.refunded => bail!("Order {number} is already refunded."),
            Some(order) => {
                order.refunded = true;
                Ok(format!("Refunded order {number}."))
            }
        }
    }
}

/// The script: refund each number in the customer's message or else list the orders, then repeat the last result.
pub fn clerk(request: &Value) -> Reply {
    let last = request["messages"].as_array().and_then(|messages| messages.last()?["content"].as_array()?.last());
    let block = last.unwrap_or(&Value::Null);
    if let Some(result) = block["content"].as_str() {
        return Reply::new().text(format!("Our system says: {result}"));
    }
    let words = block["text"].as_str().unwrap_or_default().split(|c: char| !c.is_ascii_digit());
    let numbers: Vec<u32> = words.filter_map(|word| word.parse().ok()).collect();
    if numbers.is_empty() {
        return Reply::new().call("list_orders", json!({}));
    }
    numbers.iter().fold(Reply::new(), |reply, number| reply.call("refund", json!({ "number": number })))
}
