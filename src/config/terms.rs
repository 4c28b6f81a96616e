//! The part of the config that an ask is admitted under.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Ceiling, DisabledProvider, Limits, Model, Offer, Period, Policy, Sampler};
use crate::id::Digest;

/// Everything in the config that decides the fate of one server's asks. It holds no secret.
///
/// The ledger keeps a copy under its digest, so an ask finishes under the terms that admitted it, whichever
/// process takes its next step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    pub policy: Policy,
    pub models: Vec<Offer>,
    pub ceiling: Ceiling,
    pub limits: Limits,
    pub review_timeout: Period,
    pub keep_content: Period,
    /// Names the webhook by the digest of its URL, which may itself be a secret.
    pub webhook: Option<Digest>,
    /// The keys that the server's own entry or a flag sets, each with that place.
    pub overrides: BTreeMap<String, String>,
    /// The providers whose models are not among `models`, since this process could not read their values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disabled_providers: Vec<DisabledProvider>,
    #[serde(skip)]
    pub(super) digest: OnceLock<Digest>,
}

impl Terms {
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn digest(&self) -> Digest {
        *self.digest.get_or_init(|| Digest::of(self.to_json()))
    }

    pub fn offer(&self, model: &str) -> Option<&Offer> {
        self.models.iter().find(|offer| offer.model.name == model)
    }

    /// The models that could answer this server's sampling, under either of its routing policies.
    pub fn usable_models(&self) -> impl Iterator<Item = &Model> {
        let sampling = &self.policy.sampling;
        let lists = |names: Option<&Vec<String>>, model: &Model| {
            names.is_none_or(|names| names.contains(&model.name))
        };
        let rolled_out = sampling.rollout.as_ref().and_then(|rollout| rollout.routing.models.as_ref());
        let may_use_provider = sampling.allow && sampling.answer_with != Sampler::Host;
        let offers = if may_use_provider { &self.models[..] } else { &[] };
        let models = offers.iter().map(|offer| &offer.model);
        models.filter(move |model| {
            lists(sampling.models.as_ref(), model) || (rolled_out.is_some() && lists(rolled_out, model))
        })
    }

    pub fn enforces_pins(&self) -> bool {
        self.policy.tools.as_ref().is_some_and(|tools| tools.pin) && !self.policy.observes()
    }

    /// Where `key` is set for this server.
    pub fn locate<'a>(&'a self, key: &'a str) -> &'a str {
        self.overrides.get(key).map_or(key, String::as_str)
    }
}
