//! Each dialect's row of rules, and the shape of its tool entry.

use std::borrow::Cow;

use crate::json::{self, Object};
use crate::schema::{Cost, Recursion, Rules};
use crate::text;

/// The form of a tool list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// `tools` in Anthropic Messages.
    Anthropic,
    /// `tools` in OpenAI Chat Completions and the servers compatible with it.
    OpenAiChat,
    /// `tools` in OpenAI Responses.
    OpenAiResponses,
    /// `tools` in Gemini's `generateContent`.
    Gemini,
    /// `toolConfig.tools` in Bedrock Converse.
    Bedrock,
    /// `tools` in the result of MCP's `tools/list`.
    Mcp,
}

pub(crate) struct DialectRules {
    /// The rules for a tool marked strict, where there is such a mark.
    pub strict: Option<Rules>,
    pub plain: Rules,
    /// The limit that one strict schema breaks, if any.
    pub too_large: fn(&Cost) -> Option<&'static str>,
    /// Whether the strict tools of one request share a budget.
    pub budgeted: bool,
    pub max_tools: usize,
    /// What a tool's name may hold besides ASCII letters and digits, and its greatest length.
    pub name: (&'static str, usize),
    pub schema_key: &'static str,
}

const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri"];

const ANTHROPIC: DialectRules = DialectRules {
    strict: Some(Rules {
        strict: true,
        all_required: false,
        plain_names: true,
        recursion: Recursion::Refused,
        keywords: Some(&["default", "format", "minItems", "pattern"]),
        formats: Some(&FORMATS),
        max_min_items: 1,
    }),
    plain: Rules { plain_names: true, ..Rules::FREE },
    budgeted: true,
    name: ("_-", 64),
    schema_key: "input_schema",
    ..MCP
};

const OPENAI: DialectRules = DialectRules {
    strict: Some(Rules {
        strict: true,
        all_required: true,
        keywords: Some(&[
            "exclusiveMaximum",
            "exclusiveMinimum",
            "format",
            "maxItems",
            "maxLength",
            "maximum",
            "minItems",
            "minLength",
            "minimum",
            "multipleOf",
            "pattern",
        ]),
        // All but `uri`.
        formats: Some(FORMATS.split_at(9).0),
        ..Rules::FREE
    }),
    too_large: |cost| {
        let limits = [
            (cost.properties > 5_000, "more than 5,000 properties"),
            (cost.depth > 10, "more than 10 levels of nesting"),
            (cost.enum_values > 1_000, "more than 1,000 enum values"),
            (cost.characters > 120_000, "more than 120,000 characters of names and enum values"),
            (cost.large_enum > 15_000, "an enum of more than 250 values and 15,000 characters"),
            (cost.has_escapes, "a quote, a backslash or a control character in an enum value or a property's name"),
        ];
        limits.into_iter().find_map(|(broken, limit)| broken.then_some(limit))
    },
    name: ("_-", 64),
    schema_key: "parameters",
    ..MCP
};

const GEMINI: DialectRules = DialectRules {
    plain: Rules {
        recursion: Recursion::Optional,
        keywords: Some(&["format", "maxItems", "maximum", "minItems", "minimum"]),
        formats: Some(FORMATS.split_at(3).0),
        ..Rules::FREE
    },
    max_tools: 512,
    name: ("_-.:", 128),
    schema_key: "parametersJsonSchema",
    ..MCP
};

const MCP: DialectRules = DialectRules {
    strict: None,
    plain: Rules::FREE,
    too_large: |_| None,
    budgeted: false,
    max_tools: usize::MAX,
    name: ("_-.", 128),
    schema_key: "inputSchema",
};

impl Dialect {
    pub(crate) const COUNT: usize = 6;

    pub(crate) fn row(self) -> DialectRules {
        match self {
            Self::Anthropic => ANTHROPIC,
            Self::OpenAiChat => DialectRules { max_tools: 128, ..OPENAI },
            Self::OpenAiResponses => OPENAI,
            Self::Gemini => GEMINI,
            Self::Bedrock => DialectRules { schema_key: "inputSchema", ..ANTHROPIC },
            Self::Mcp => MCP,
        }
    }

    /// The name under which this dialect lists a tool.
    pub(crate) fn name(self, name: &str) -> Cow<'_, str> {
        let (extra, max) = self.row().name;
        if is_legal(name, extra, max) { name.into() } else { portable_name(name) }
    }

    /// One tool's entry. `fields` already holds its name and description.
    pub(super) fn entry(
        self,
        mut fields: Object,
        schema: String,
        strict: bool,
        tool: &super::ToolEntry,
    ) -> Object<'static> {
        let schema = if self == Self::Bedrock { Object::new().with("json", schema).finish() } else { schema };
        fields.push(self.row().schema_key, schema);
        // Responses takes a missing `strict` to mean true.
        if strict || self == Self::OpenAiResponses {
            fields.push("strict", strict.to_string());
        }
        if self == Self::Mcp && (tool.read_only || tool.idempotent) {
            let mut hints = Object::new();
            let flags = [("readOnlyHint", tool.read_only), ("idempotentHint", tool.idempotent)];
            for (hint, _) in flags.into_iter().filter(|(_, set)| *set) {
                hints.push(hint, "true");
            }
            fields.push("annotations", hints.finish());
        }
        fields.into_owned()
    }

    /// Puts an entry in its envelope.
    pub(super) fn wrap(self, entry: Object) -> String {
        let function = Object::new().with_string("type", "function");
        match self {
            Self::OpenAiChat => function.with("function", entry.finish()).finish(),
            Self::OpenAiResponses => function.with_all(&entry).finish(),
            Self::Bedrock => Object::new().with("toolSpec", entry.finish()).finish(),
            Self::Anthropic | Self::Gemini | Self::Mcp => entry.finish(),
        }
    }

    /// The whole list: our entries, then the provider's own tools.
    pub(super) fn list(self, mut entries: Vec<String>, server_tools: &[&str]) -> String {
        if self == Self::Gemini && !entries.is_empty() {
            entries = vec![Object::new().with("functionDeclarations", json::array(&entries)).finish()];
        }
        entries.extend(server_tools.iter().map(|json| (*json).to_owned()));
        json::array(&entries)
    }
}

fn is_legal(name: &str, extra: &str, max: usize) -> bool {
    text::is_name(name, extra, max) && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
}

/// A name that every provider takes.
///
/// It depends on no other tool, so a stored call never comes to mean a different one.
pub(crate) fn portable_name(name: &str) -> Cow<'_, str> {
    if is_legal(name, "_-", 64) {
        return name.into();
    }
    let stem = text::to_name(name, 54);
    let hash = text::hash(name);
    format!("{}{stem}_{:08x}", if is_legal(&stem, "_-", 64) { "" } else { "_" }, (hash ^ (hash >> 32)) as u32).into()
}
