//! Model APIs, for answering sampling in the host's place, and the cache of their answers.
//!
//! A provider gets only what is translated field by field, so a server's `metadata` never reaches one. Its
//! error bodies go nowhere, since they may quote a key or a prompt.

mod anthropic;
mod cache;
mod completion;
mod endpoint;
mod openai;
mod prompt;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

pub use self::cache::CacheKey;
pub use self::completion::Completion;
pub use self::endpoint::Call;
use self::endpoint::Endpoint;
use crate::config::{Offer, Settings};
use crate::cost::Tokens;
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

    /// It reads and copies the whole prompt, so a large one is no work for the thread that moves traffic.
    pub fn translate(&self, offer: &Offer, params: &[u8], max_tokens: Tokens) -> Result<Call, Failure> {
        let endpoint = self.endpoints.lock().get(&offer.endpoint).cloned();
        let call = endpoint
            .ok_or("is no longer in the config")
            .and_then(|endpoint| endpoint.translate(&offer.model, params, max_tokens));
        call.map_err(|why| Failure::Unbilled(why.to_owned()))
    }
}

#[cfg(test)]
mod tests;
