//! The model, tools and settings that a run goes by.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use crate::wire::Settings;
use crate::{Budget, Model, Toolset};

/// The model, tools and settings that a run goes by. Each run has its own copy, and none of it is stored.
#[derive(Clone)]
pub(super) struct Plan {
    /// `None` if the application sends the requests itself.
    pub model: Option<Arc<dyn Model>>,
    pub tools: Toolset,
    pub settings: Settings,
    pub max_turns: u32,
    pub token_budget: Option<u64>,
    pub time_budget: Option<Duration>,
    pub trim: Option<Budget>,
    /// The schema that the reply must fit, and whether it is strict.
    pub output: Option<(String, bool)>,
    /// The hashes of the tool lists that the provider could not compile as strict.
    pub too_complex: HashSet<u64>,
}

impl Plan {
    pub fn new(model: Option<Arc<dyn Model>>, tools: Toolset) -> Self {
        Self {
            model,
            tools,
            settings: Settings::default(),
            max_turns: 50,
            token_budget: None,
            time_budget: None,
            trim: None,
            output: None,
            too_complex: HashSet::new(),
        }
    }
}
