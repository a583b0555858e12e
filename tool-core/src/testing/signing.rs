//! Signatures on thinking that become invalid when Anthropic's would.

use serde_json::Value;

use crate::json::{self, Object};
use crate::text;

/// Signs over the system prompt, the tools and the messages so far, and names the thinking before.
#[derive(Default)]
pub(super) struct Signer {
    prefix: u64,
    previous: Option<String>,
}

impl Signer {
    pub fn sign(&mut self, thinking: &str) -> String {
        let own = format!("{:016x}", text::hash(&format!("{} {thinking}", self.prefix)));
        format!("{own}.{}", self.previous.replace(own.clone()).unwrap_or_default())
    }

    /// Key order, layout and cache marks do not count.
    fn absorb(&mut self, json: &str) {
        let mut value: Value = serde_json::from_str(json).unwrap_or_default();
        value.as_object_mut().map(|object| object.remove("cache_control"));
        value.sort_all_objects();
        self.prefix = text::hash(&format!("{} {value}", self.prefix));
    }
}

/// The signer for the next reply, or the provider's message for the first signature that does not hold.
pub(super) fn verify(request: &Object) -> Result<Signer, String> {
    let mut signer = Signer::default();
    let system = request.get("system").unwrap_or("null");
    let system = if system.starts_with('[') { json::items(system) } else { vec![system] };
    let is_loaded = |tool: &&str| json::object(tool).get("defer_loading") != Some("true");
    for json in system.into_iter().chain(request.items("tools").into_iter().filter(is_loaded)) {
        signer.absorb(json);
    }
    for (index, message) in request.objects("messages").iter().enumerate() {
        let blocks = message.items("content");
        let is_thinking = |block: &&str| json::object(block).is("type", "thinking");
        for (place, block) in blocks.iter().enumerate().filter(|(_, block)| is_thinking(block)) {
            let block = json::object(block);
            let is_first = signer.previous.is_none();
            let (expected, given) = (signer.sign(&block.word("thinking")), block.word("signature"));
            // Thinking may be removed from the start, so the first may name one that is gone.
            if !(given == expected || (is_first && given.starts_with(&expected))) {
                return Err(format!(
                    "messages.{index}.content.{place}: Invalid `signature` in `thinking` block. The block is bound to a different conversation."
                ));
            }
        }
        let text = message.get("content").filter(|content| content.starts_with('"'));
        for json in text.into_iter().chain(blocks.into_iter().filter(|block| !is_thinking(block))) {
            signer.absorb(json);
        }
    }
    Ok(signer)
}
