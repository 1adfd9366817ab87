//! A toolbox whose outcomes reach a model through a function of the caller's.

use std::sync::Arc;

use tool_model::{Call, Error, Outcome, Tool, Toolbox, Tools};

/// `inner`, with `shorten` in place of its own [`Toolbox::for_model`].
pub(crate) struct Shortening<F> {
    pub(crate) inner: Arc<dyn Toolbox>,
    pub(crate) shorten: F,
}

#[async_trait::async_trait]
impl<F: Fn(Outcome) -> Outcome + Send + Sync> Toolbox for Shortening<F> {
    async fn list(&self) -> Result<Tools, Error> {
        self.inner.list().await
    }

    async fn call(&self, call: Call) -> Result<Outcome, Error> {
        self.inner.call(call).await
    }

    async fn describe(&self, name: &str) -> Result<Option<Tool>, Error> {
        self.inner.describe(name).await
    }

    async fn for_model(&self, _call: &Call, outcome: Outcome) -> Outcome {
        (self.shorten)(outcome)
    }
}
