//! A request's body, put together around messages that are already text.

use super::{ApiRules, Wire, cache};
use crate::json::{self, Object};
use crate::{Definitions, Error};

/// Whether the model has to call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It calls no tool. The tools are still listed, which keeps the prompt cache and signed thinking valid.
    None,
    /// It calls some tool, in the first turn of a run.
    Any,
    /// It calls this tool, in the first turn of a run.
    Tool(String),
}

/// What the application says about every request.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub system: Option<String>,
    pub max_tokens: u32,
    pub tool_choice: ToolChoice,
    pub cache: bool,
    pub stream: bool,
    pub fields: Object<'static>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: None,
            max_tokens: 16_000,
            tool_choice: ToolChoice::Auto,
            cache: false,
            stream: false,
            fields: Object::new(),
        }
    }
}

impl Settings {
    /// Whether a reply may take over ten minutes, at the pace that Anthropic's SDK assumes.
    pub fn allows_long_reply(&self) -> bool {
        let fields = ["max_tokens", "max_completion_tokens", "max_output_tokens"].map(|key| self.fields.count(key));
        let set = fields.into_iter().fold(self.fields.object("generationConfig").count("maxOutputTokens"), u64::max);
        (if set > 0 { set } else { self.max_tokens.into() }) > 21_333
    }
}

/// One request.
pub(crate) struct Spec<'a> {
    pub settings: &'a Settings,
    pub model: &'a str,
    /// `None` when there are no tools. A named tool has the name that the list gives it.
    pub tools: Option<(&'a Definitions, ToolChoice)>,
    /// The schema that the reply's text must fit, and whether it is strict.
    pub output: Option<&'a (String, bool)>,
    /// A field that the last reply asked to have sent back.
    pub carried: Option<&'a (String, String)>,
    /// Whether it is the first request of its run.
    pub is_first: bool,
    /// How many cache breakpoints the messages set.
    pub breakpoints: usize,
    /// Text for the model, which follows the messages in this request only.
    pub notice: Option<&'a str>,
}

impl Spec<'_> {
    /// The tool choice, unless it is the one that providers assume.
    pub(super) fn choice(&self) -> Option<&ToolChoice> {
        self.tools.as_ref().map(|(_, choice)| choice).filter(|choice| **choice != ToolChoice::Auto)
    }

    /// The fields that Anthropic and OpenAI spell alike.
    pub(super) fn common(&self, rules: &ApiRules) -> Object<'static> {
        let stream = rules.stream_fields.iter().filter(|_| self.settings.stream);
        stream.fold(Object::new().with_string("model", self.model), |request, (key, json)| request.with(key, *json))
    }
}

/// The body for `messages`, which are joined by commas.
pub(crate) fn body(wire: &dyn Wire, spec: &Spec, messages: &str) -> Result<String, Error> {
    let key = wire.rules().messages_key;
    if let Some(what) = wire.unsupported(spec) {
        return Err(Error::Setting(format!("on this API the runner does not support {what}")));
    }
    let mut request = wire.request(spec);
    for (name, value) in spec.settings.fields.members() {
        if [key, "tools", "stream"].contains(&name) {
            return Err(Error::Setting(format!("`{name}` is written by the runner, and cannot be set as a field")));
        }
        match (request.get(name).map(Object::parse), Object::parse(value)) {
            // Anthropic answers a request for a summary with nothing else, so a run asks once.
            _ if name == "compaction" && !spec.is_first => {}
            _ if value == "null" => request.remove(name),
            (Some(Ok(ours)), Ok(theirs)) => {
                let merged = ours.with_all(&theirs).finish();
                request.set(name, merged);
            }
            _ => request.set(name, value),
        }
    }
    if let Some((name, value)) = spec.carried {
        // The application's own container may list skills, which go beside the id.
        let own = request.get(name).map(json::object).filter(|own| own.members().any(|(key, _)| key != "id"));
        let value = own.map_or_else(|| value.clone(), |own| own.with("id", value).finish());
        request.set(name, value);
    }
    let list = spec.tools.as_ref().map(|(list, _)| list.as_json());
    let changed = cache::make_room(&mut request, list.unwrap_or_default(), spec.breakpoints);
    if let Some(tools) = changed.as_deref().or(list).and_then(|list| wire.tools(list)) {
        request.push("tools", tools);
    }
    let head = request.finish();
    let comma = if head.len() > 2 { "," } else { "" };
    let preamble = wire.preamble(spec.settings).map(|message| message + ",").unwrap_or_default();
    let notice =
        spec.notice.map(|text| format!(",{}", wire.user_message(&[wire.text_block(text)]))).unwrap_or_default();
    Ok([&head[..head.len() - 1], comma, &json::quote(key), ":[", &preamble, messages, &notice, "]}"].concat())
}
