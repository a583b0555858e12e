//! Who made an HTTP request, as a value of the application's own type.

use std::any::Any;
use std::sync::Arc;

use http::request::Parts;
use rmcp::model::Extensions;

pub(super) type FindCaller = fn(&Extensions) -> Option<Caller>;

#[derive(Clone)]
pub(super) struct Caller {
    pub value: Arc<dyn Any + Send + Sync>,
    is_same: fn(&dyn Any, &dyn Any) -> bool,
}

impl Caller {
    pub fn find<T: Clone + PartialEq + Send + Sync + 'static>(request: &Extensions) -> Option<Self> {
        let value = Arc::new(request.get::<Parts>()?.extensions.get::<T>()?.clone());
        Some(Self { value, is_same: |one, other| one.downcast_ref::<T>() == other.downcast_ref::<T>() })
    }
}

impl PartialEq for Caller {
    fn eq(&self, other: &Self) -> bool {
        (self.is_same)(&*self.value, &*other.value)
    }
}
