//! Model APIs, for answering sampling in the host's place, and the cache of their answers.
//!
//! A provider gets only what is translated field by field, so a server's `metadata` never reaches one. Its
//! error bodies go nowhere, since they may quote a key or a prompt.

mod anthropic;
mod cache;
mod completion;
mod endpoint;
mod openai;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::cache::CacheKey;
pub use self::completion::{Completion, Prompt};
use self::endpoint::Endpoint;
use crate::config::{Offer, Settings};
use crate::id::Digest;

/// Why there is no answer. The server may read the text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// It cost nothing, so another model may be tried.
    #[error("the model's provider {0}")]
    Unbilled(String),
    /// The model may have run.
    #[error("the model's provider {0}")]
    Unknown(String),
    #[error("the model's provider did not answer within {0}")]
    TimedOut(crate::config::Period),
}

/// The providers of every config that has been in force, so that an ask can finish on the route that it has.
#[derive(Default)]
pub struct Providers {
    endpoints: Mutex<HashMap<Digest, Arc<Endpoint>>>,
    pub cache: cache::Cache,
}

impl Providers {
    pub fn update(&self, settings: &Settings) {
        let known = settings
            .providers
            .iter()
            .map(|(name, provider)| (provider.endpoint(name), Arc::new(Endpoint::new(name, provider))));
        self.endpoints.lock().extend(known);
        self.cache.set_capacity(settings.limits.cache.0);
    }

    /// Dropping the future closes the connection, which is how these APIs cancel. `pause` waits before a retry,
    /// and says whether to make it.
    pub async fn complete<F: Future<Output = bool>>(
        &self,
        offer: &Offer,
        prompt: &Prompt<'_>,
        limit: usize,
        pause: impl Fn(Duration) -> F,
    ) -> Result<Completion, Failure> {
        let endpoint = self.endpoints.lock().get(&offer.endpoint).cloned();
        let endpoint = endpoint.ok_or_else(|| Failure::Unbilled("is no longer in the config".to_owned()))?;
        endpoint.complete(&offer.model, prompt, limit, pause).await
    }
}

#[cfg(test)]
mod tests;
