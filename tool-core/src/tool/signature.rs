//! The table that `#[tool]` emits, and how it becomes a tool.

// Public only for generated code.
#![allow(missing_docs)]

use std::sync::Arc;
use std::time::Duration;

use schemars::SchemaGenerator;
use serde_json::{Map, Value, json};

use super::decode::{Arguments, Described};
use super::job::Job;
use super::refine::Refinement;
use super::{StartFn, Tool, Toolset};
use crate::decode::Decoder;
use crate::schema::{self, Kind, Origin};
use crate::{Error, ToolError, text};

pub struct Signature {
    pub name: &'static str,
    pub docs: &'static [&'static str],
    pub parameters: &'static [Parameter],
    pub read_only: bool,
    pub idempotent: bool,
    pub polled: bool,
    pub confirm: bool,
    pub timeout: Option<Duration>,
    pub strict: Option<bool>,
    pub output: Option<fn() -> Option<schemars::Schema>>,
}

pub struct Parameter {
    pub name: &'static str,
    pub docs: &'static [&'static str],
    pub flatten: bool,
    pub describe: fn(&mut SchemaGenerator) -> Option<Described>,
    pub refine: Option<fn(&mut Refinement)>,
}

pub struct Declaration {
    pub signature: Signature,
    pub start: fn(&mut Arguments<'_>) -> Option<Job>,
}

/// The struct that shares its name with a `#[tool]` function.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `#[tool]` function",
    label = "not a tool",
    note = "`tools![]` lists functions; add a value that has a `#[tool] impl` by `.with(value)`"
)]
pub trait Declared {
    const TOOL: &'static Declaration;
}

/// The tools of a `#[tool] impl` block, or why each cannot be built.
pub type Built = Vec<Result<Tool, Error>>;

/// A type with a `#[tool] impl` block.
pub trait Methods {
    fn tools(this: Arc<Self>) -> Built;

    /// What generated code's `tools` calls. The bound is here so that the compiler reports it only once.
    fn table(this: &Arc<Self>) -> Built
    where
        Self: Shared,
    {
        Self::tools(Arc::clone(this))
    }
}

/// State that calls on any thread can share.
#[diagnostic::on_unimplemented(
    message = "`{Self}` must be `Send + Sync + 'static` to hold a tool's state",
    label = "cannot be shared between threads",
    note = "use `Arc` for `Rc`, and `Mutex` for `RefCell`, `Cell` or a connection"
)]
pub trait Shared: Send + Sync + 'static {}

#[diagnostic::do_not_recommend]
impl<S: Send + Sync + 'static> Shared for S {}

pub fn method<S: Shared>(
    this: &Arc<S>,
    signature: &Signature,
    start: fn(&Arc<S>, &mut Arguments<'_>) -> Option<Job>,
) -> Result<Tool, Error> {
    let this = Arc::clone(this);
    signature.build(Arc::new(move |arguments| start(&this, arguments)))
}

#[track_caller]
pub fn toolset(entries: &[(usize, &'static Declaration)]) -> Toolset {
    let add = |tools: Toolset, (_, tool): &(_, &Declaration)| tools.with(tool.signature.build(Arc::new(tool.start))?);
    match entries.iter().try_fold(Toolset::new(), add) {
        Ok(tools) => tools,
        Err(error) => panic!("{error}"),
    }
}

/// The number of the first entry whose name an earlier one has. `SLOTS` is more than there are entries.
pub const fn first_repeat<const SLOTS: usize>(entries: &[(usize, &Declaration)]) -> usize {
    let (mut seen, mut index) = ([0; SLOTS], 0);
    while index < entries.len() {
        let hash = text::hash(entries[index].1.signature.name);
        let mut slot = (hash % SLOTS as u64) as usize;
        while seen[slot] != 0 {
            if seen[slot] == hash {
                return entries[index].0;
            }
            slot = (slot + 1) % SLOTS;
        }
        seen[slot] = hash;
        index += 1;
    }
    usize::MAX
}

impl Signature {
    fn build(&self, start: StartFn) -> Result<Tool, Error> {
        Ok(self.try_build(start).map_err(|reason| ToolError::invalid(self.name, reason))?)
    }

    fn try_build(&self, start: StartFn) -> Result<Tool, String> {
        let description = dedent(self.docs);
        if description.is_empty() {
            return Err("its description is blank".into());
        }
        let fail = |row: &Parameter, reason: &str| format!("parameter `{}`: {reason}", row.name);
        let mut generator = SchemaGenerator::default();
        let mut described: Vec<(&Parameter, _)> = Vec::new();
        for row in self.parameters {
            match (row.describe)(&mut generator) {
                Some(_) if described.iter().any(|(earlier, _)| earlier.name == row.name) => {
                    return Err(format!("two parameters are named `{}`", row.name));
                }
                Some(schema) => described.push((row, schema)),
                None if row.flatten || row.refine.is_some() => {
                    return Err(fail(row, "the context is not in the schema, so it takes no `#[arg]`"));
                }
                None => {}
            }
        }
        let definitions = Value::Object(generator.take_definitions(false));
        let read = |mut root: Value| {
            root["$defs"] = definitions.clone();
            schema::read(&root, Origin::Rust)
        };
        let alone = |schema: &Value| read(json!({ "allOf": [schema] }));

        let (mut properties, mut required, mut rows) = (Map::new(), Vec::new(), Vec::new());
        let finish = |schema, is_flat, has_defaults: bool| {
            let decoder = |(row, described): &(&Parameter, Described)| match described.is_scalar {
                true => Ok(Decoder::default()),
                false => (described.decoder)().map_err(|reason| fail(row, &reason)),
            };
            let decoders = described.iter().map(decoder).collect::<Result<Vec<_>, _>>()?;
            let has_defaults = has_defaults || decoders.iter().any(Decoder::has_defaults);
            Ok(Tool {
                decoders: decoders.into(),
                defaulted: if has_defaults { described.iter().map(|(row, _)| *row).collect() } else { Vec::new() },
                is_flat,
                takes_whole: self.parameters.iter().any(|parameter| parameter.flatten),
                read_only: self.read_only,
                idempotent: self.idempotent,
                polled: self.polled,
                confirm: self.confirm,
                timeout: self.timeout,
                strict: self.strict,
                output: self.output,
                ..Tool::new(self.name.into(), description, schema, start)
            })
        };
        let (mut is_flat, mut has_defaults) = (true, false);
        for (row, Described { schema, optional, is_scalar, .. }) in &described {
            if row.flatten && described.len() > 1 {
                return Err(format!("parameter `{}` is the whole argument object, so there can be no other", row.name));
            } else if row.flatten {
                let mut whole = alone(schema)?;
                whole.root.description = dedent(row.docs);
                return finish(whole, false, false);
            }
            let mut refinement = Refinement::new(schema, dedent(row.docs));
            if let Some(refine) = row.refine {
                refine(&mut refinement);
                refinement.validate(alone).map_err(|reason| fail(row, &reason))?;
            }
            has_defaults |= refinement.has_default;
            is_flat &= *is_scalar && !refinement.has_limits();
            if !optional && !refinement.has_default {
                required.push(row.name);
            }
            rows.push((row.name, refinement.hides_default));
            properties.insert(row.name.into(), refinement.schema);
        }
        let mut schema = read(
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false }),
        )?;
        let Kind::Object(root) = &mut schema.root.kind else { return Err("no value fits a required parameter".into()) };
        root.properties.sort_by_key(|property| rows.iter().position(|(name, _)| *name == property.name));
        for (property, (_, hidden)) in root.properties.iter_mut().zip(rows) {
            property.null_is_absent &= !hidden;
        }
        finish(schema, is_flat, has_defaults)
    }
}

/// The text of doc attributes, without the indentation that its lines share.
fn dedent(docs: &[&str]) -> String {
    let text = docs.join("\n");
    let mut lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().map(str::trim_end).collect();
    // The gutter of a `/** */` comment.
    if docs.len() == 1
        && lines
            .iter()
            .skip(1)
            .all(|line| line.is_empty() || line.starts_with(' ') && line.trim_start().starts_with('*'))
    {
        for line in lines.iter_mut().skip(1) {
            *line = line.trim_start().strip_prefix('*').unwrap_or(line);
        }
    }
    let indent = |line: &&str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let shared = lines.iter().filter(|line| !line.is_empty()).map(indent).min().unwrap_or(0);
    lines.iter().map(|line| line.get(shared..).unwrap_or_default()).collect::<Vec<_>>().join("\n").trim().into()
}
