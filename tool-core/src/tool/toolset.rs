//! A set of tools: building it and narrowing it.

use std::fmt;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::lists::ListCache;
use super::signature::Methods;
use super::{Hook, Limits, Tool};
use crate::definitions::{self, Dialect, StrictBudget};
use crate::{Error, Note, ToolError, json};

/// Tools, ready to be listed and called. Cloning one is cheap.
///
/// Make one with [`tools!`](crate::tools), with [`new`](Self::new) and [`with`](Self::with), or by collecting tools.
#[derive(Clone, Default)]
pub struct Toolset(pub(super) Arc<ToolsetInner>);

#[derive(Clone, Default)]
pub(super) struct ToolsetInner {
    pub tools: Vec<Tool>,
    /// Each tool's index, by its own name and by the one that providers are sent.
    index: FxHashMap<String, usize>,
    pub server_tools: Vec<(Dialect, String)>,
    hooks: Vec<Arc<dyn Hook>>,
    /// A note for each tool that `collect` could not add.
    pub skipped: Vec<Note>,
    pub budget: StrictBudget,
    pub lists: Arc<ListCache>,
    pub limits: Limits,
    pub trace_content: bool,
}

/// What [`Toolset::with`] takes: a [`Tool`], a [`Toolset`], a value whose type has a `#[tool] impl`
/// block, or an `Arc` of such a value.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no tools",
    label = "cannot be added to a toolset",
    note = "put `#[tool]` on the type's `impl` block, or list functions as `tools![name]`",
    note = "the value must also be `Send + Sync + 'static`"
)]
pub trait IntoTools {
    #[doc(hidden)]
    fn add_to(self, tools: &mut Toolset) -> Result<(), Error>;
}

impl Toolset {
    /// A toolset with no tools.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds tools. Another toolset brings its hooks along, and this one's limits and budget apply.
    ///
    /// # Errors
    ///
    /// [`Error::Tool`] for a name that is taken, or a declaration that the compiler could not check.
    pub fn with(mut self, tools: impl IntoTools) -> Result<Self, Error> {
        tools.add_to(&mut self)?;
        Ok(self)
    }

    /// Adds a tool that the provider runs itself, such as web search, to that dialect's list as it is.
    ///
    /// # Errors
    ///
    /// [`ToolError::InvalidServerTool`] if it is not an object, or [`ToolError::DuplicateName`] if its name is taken.
    pub fn with_server_tool(mut self, dialect: Dialect, entry: Value) -> Result<Self, Error> {
        if !entry.is_object() {
            return Err(ToolError::InvalidServerTool.into());
        }
        self.add_server_tool(dialect, json::sorted(&entry))?;
        Ok(self)
    }

    /// Puts `prefix` before every tool's name. Server tools keep theirs.
    ///
    /// # Errors
    ///
    /// [`ToolError::DuplicateName`] if a new name is a server tool's.
    pub fn prefix(self, prefix: &str) -> Result<Self, Error> {
        self.rebuild(|tool| Tool { name: format!("{prefix}{}", tool.name), ..tool })
    }

    /// Changes one tool, as in `.configure("refund", |tool| tool.confirm(true))`.
    ///
    /// # Errors
    ///
    /// [`Error::Tool`] if there is no such tool, or the provider would refuse its fields.
    pub fn configure(self, name: &str, change: impl FnOnce(Tool) -> Tool) -> Result<Self, Error> {
        let old = self.find(name)?.clone();
        let (name, hooks) = (old.name.clone(), old.hooks.clone());
        let new = Tool { hooks, ..change(old) };
        self.rebuild(|tool| if tool.name == name { new.clone() } else { tool })
    }

    /// Keeps the tools that `keep` accepts. The others are neither listed nor callable. Server tools stay.
    #[must_use]
    pub fn filter(mut self, mut keep: impl FnMut(&Tool) -> bool) -> Self {
        let inner = self.edit();
        inner.tools.retain(|tool| keep(tool));
        inner.index =
            inner.tools.iter().enumerate().flat_map(|(index, tool)| names(tool).map(|name| (name, index))).collect();
        self
    }

    /// Keeps the tools and server tools with these names.
    ///
    /// # Errors
    ///
    /// [`ToolError::UnknownName`] for a name that no tool has.
    pub fn only(mut self, names: &[&str]) -> Result<Self, Error> {
        self.edit().server_tools.retain(|(_, entry)| names.iter().any(|name| json::object(entry).is("name", name)));
        let ours = names.iter().filter(|name| !self.has_server_tool(name, None));
        let ours = ours.map(|name| Ok(self.find(name)?.name.clone())).collect::<Result<Vec<_>, Error>>()?;
        Ok(self.filter(|tool| ours.contains(&tool.name)))
    }

    /// Keeps the tools declared `read_only`. Server tools cannot declare that, so they are removed.
    #[must_use]
    pub fn read_only(mut self) -> Self {
        self.edit().server_tools.clear();
        self.filter(Tool::is_read_only)
    }

    /// Runs `hook` around every call, also to tools added later. The hook added last is outermost.
    #[must_use]
    pub fn hook(mut self, hook: impl Hook) -> Self {
        let (hook, inner): (Arc<dyn Hook>, _) = (Arc::new(hook), self.edit());
        for tool in &mut inner.tools {
            tool.hooks.insert(0, Arc::clone(&hook));
        }
        inner.hooks.insert(0, hook);
        self
    }

    /// Changes limits, as in `.limits(|limits| limits.result_bytes = 20_000)`.
    #[must_use]
    pub fn limits(mut self, change: impl FnOnce(&mut Limits)) -> Self {
        let limits = &mut self.edit().limits;
        change(limits);
        limits.argument_depth = limits.argument_depth.min(127);
        limits.calls_at_once = limits.calls_at_once.max(1);
        self
    }

    /// Sets how much of a list may be strict.
    #[must_use]
    pub fn strict_budget(mut self, budget: StrictBudget) -> Self {
        self.edit().budget = budget;
        self
    }

    /// Sets whether `tracing` spans record arguments and results. By default they do not.
    #[must_use]
    pub fn trace_content(mut self, record: bool) -> Self {
        self.edit().trace_content = record;
        self
    }

    /// The tool with this name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Tool> {
        self.locate(name).map(|(_, tool)| tool)
    }

    /// The tool with this name, and its place.
    #[inline]
    pub(super) fn locate(&self, name: &str) -> Option<(usize, &Tool)> {
        self.0.index.get(name).map(|place| (*place, &self.0.tools[*place]))
    }

    /// The tools, in the order they were added.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Tool> {
        self.0.tools.iter()
    }

    /// Whether both are clones of one toolset.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn current_limits(&self) -> &Limits {
        &self.0.limits
    }

    pub(crate) fn current_budget(&self) -> StrictBudget {
        self.0.budget
    }

    pub(super) fn edit(&mut self) -> &mut ToolsetInner {
        let inner = Arc::make_mut(&mut self.0);
        inner.lists = Arc::default();
        inner
    }

    pub(super) fn find(&self, name: &str) -> Result<&Tool, ToolError> {
        self.get(name).ok_or_else(|| ToolError::UnknownName(name.into()))
    }

    fn rebuild(mut self, change: impl FnMut(Tool) -> Tool) -> Result<Self, Error> {
        self.edit().index.clear();
        std::mem::take(&mut self.edit().tools).into_iter().map(change).try_for_each(|tool| self.insert(tool))?;
        Ok(self)
    }

    fn insert(&mut self, tool: Tool) -> Result<(), ToolError> {
        for (dialect, fields) in &tool.fields {
            definitions::check_fields(*dialect, fields).map_err(|reason| ToolError::invalid(&tool.name, reason))?;
        }
        let names = names(&tool);
        names.iter().try_for_each(|name| self.ensure_free(name, None))?;
        let inner = self.edit();
        inner.index.extend(names.map(|name| (name, inner.tools.len())));
        inner.tools.push(tool);
        Ok(())
    }

    fn add_server_tool(&mut self, dialect: Dialect, entry: String) -> Result<(), Error> {
        if let Some(name) = json::object(&entry).string("name") {
            self.ensure_free(&name, Some(dialect))?;
        }
        self.edit().server_tools.push((dialect, entry));
        Ok(())
    }

    pub(super) fn has_server_tool(&self, name: &str, dialect: Option<Dialect>) -> bool {
        let mut servers = self.0.server_tools.iter().filter(|(theirs, _)| dialect.is_none_or(|ours| ours == *theirs));
        servers.any(|(_, entry)| json::object(entry).is("name", name))
    }

    fn ensure_free(&self, name: &str, dialect: Option<Dialect>) -> Result<(), ToolError> {
        if self.get(name).is_some() || self.has_server_tool(name, dialect) {
            return Err(ToolError::DuplicateName(name.into()));
        }
        Ok(())
    }
}

fn names(tool: &Tool) -> [String; 2] {
    [tool.name.clone(), definitions::portable_name(&tool.name).into_owned()]
}

/// Collects tools, each with its hooks, under the default limits.
///
/// A tool that [`Toolset::with`] would refuse is left out, so the first of two with one name stays. That logs a warning
/// and puts a [`Note::Skipped`] on the tool list. For an error instead, use `try_fold(Toolset::new(), Toolset::with)`.
impl FromIterator<Tool> for Toolset {
    fn from_iter<I: IntoIterator<Item = Tool>>(tools: I) -> Self {
        let mut toolset = Self::new();
        for tool in tools {
            if let Err(error) = toolset.insert(tool) {
                tracing::warn!(%error, "a tool is left out of its toolset");
                toolset.edit().skipped.push(Note::Skipped(error));
            }
        }
        toolset
    }
}

impl fmt::Debug for Toolset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.iter()).finish()
    }
}

#[diagnostic::do_not_recommend]
impl IntoTools for Tool {
    fn add_to(mut self, tools: &mut Toolset) -> Result<(), Error> {
        // Two toolsets made from one share its hooks, which must still run once.
        self.hooks.retain(|hook| !tools.0.hooks.iter().any(|ours| Arc::ptr_eq(ours, hook)));
        self.hooks.splice(0..0, tools.0.hooks.iter().cloned());
        Ok(tools.insert(self)?)
    }
}

#[diagnostic::do_not_recommend]
impl IntoTools for Toolset {
    fn add_to(self, tools: &mut Toolset) -> Result<(), Error> {
        let other = Arc::unwrap_or_clone(self.0);
        tools.edit().skipped.extend(other.skipped);
        other.tools.into_iter().try_for_each(|tool| tool.add_to(tools))?;
        other.server_tools.into_iter().try_for_each(|(dialect, entry)| tools.add_server_tool(dialect, entry))
    }
}

#[diagnostic::do_not_recommend]
impl<S: Methods> IntoTools for S {
    fn add_to(self, tools: &mut Toolset) -> Result<(), Error> {
        S::tools(Arc::new(self)).into_iter().try_for_each(|tool| tool?.add_to(tools))
    }
}

#[diagnostic::do_not_recommend]
impl<S: Methods> Methods for Arc<S> {
    fn tools(this: Arc<Self>) -> Vec<Result<Tool, Error>> {
        S::tools(Arc::unwrap_or_clone(this))
    }
}
