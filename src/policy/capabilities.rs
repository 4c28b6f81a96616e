//! What the host declared, and what the server is told.

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::config::{Answerer, Context, Sampler, Terms};
use crate::wire::{Reason, Refusal, splice};

/// The client capabilities that asks depend on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent flags of the protocol")]
pub struct Capabilities {
    pub sampling: bool,
    pub tools: bool,
    pub context: bool,
    pub form: bool,
    pub url: bool,
}

impl Capabilities {
    pub const ALL: Self = Self { sampling: true, tools: true, context: true, form: true, url: true };

    pub fn parse(json: &[u8]) -> Self {
        let is_declared = |value: Option<&[u8]>| value.is_some_and(|value| value != b"false");
        let [sampling, elicitation] = splice::get_each(json, ["sampling", "elicitation"]);
        let [tools, context] =
            splice::get_each(sampling.unwrap_or(b"{}"), ["tools", "context"]).map(is_declared);
        let [form, url] = splice::get_each(elicitation.unwrap_or(b"{}"), ["form", "url"]).map(is_declared);
        // The spec reads an `elicitation` that names no mode as form.
        let form = form || (is_declared(elicitation) && !url);
        Self { sampling: is_declared(sampling), tools, context, form, url }
    }

    /// The host's capabilities, less the sampling that policy forbids, plus what assent can answer itself.
    fn offered(self, terms: &Terms) -> Self {
        let policy = &terms.policy;
        let by_host =
            self.sampling && policy.sampling.allow && policy.sampling.answer_with != Sampler::Provider;
        // Forbidden elicitation is declared all the same, and its asks are refused. Real servers take a host that
        // cannot be asked for a yes, and skip their confirmation.
        let elicits = |declared| declared || policy.elicitation.answer_with != Answerer::Host;
        Self {
            sampling: by_host || terms.usable_models().next().is_some(),
            tools: policy.sampling.tools
                && ((by_host && self.tools) || terms.usable_models().any(|model| model.tools)),
            context: by_host && self.context && policy.sampling.context != Context::None,
            form: elicits(self.form),
            url: elicits(self.url),
        }
    }

    /// The JSON that the server should see in place of the host's, if it differs.
    pub fn rewrite(json: &[u8], terms: &Terms) -> Option<Bytes> {
        // A task-augmented ask is answered through `tasks/result`, which would pass the gate by.
        const TASKS: [&[&str]; 2] =
            [&["tasks", "requests", "sampling"], &["tasks", "requests", "elicitation"]];
        let host = Self::parse(json);
        let offered = host.offered(terms);
        let has_tasks = splice::get(json, &["tasks", "requests"]).is_some();
        if offered == host && !has_tasks {
            return None;
        }
        let forbidden: [(bool, &[&str]); 3] = [
            (!offered.sampling, &["sampling"]),
            (!offered.tools, &["sampling", "tools"]),
            (!offered.context, &["sampling", "context"]),
        ];
        let removed =
            forbidden.into_iter().filter_map(|(forbidden, path)| forbidden.then_some(path)).chain(TASKS);
        let mut view = removed.fold(Bytes::copy_from_slice(json), |view, path| splice::remove(&view, path));
        // Naming one mode of elicitation turns off the reading of `{}` as form, so both are named.
        let adds_mode = (offered.form && !host.form) || (offered.url && !host.url);
        let added: [(bool, &[&str]); 4] = [
            (offered.sampling && !host.sampling, &["sampling"]),
            (offered.tools && !host.tools, &["sampling", "tools"]),
            (adds_mode, &["elicitation", "form"]),
            (adds_mode, &["elicitation", "url"]),
        ];
        for (_, path) in added.into_iter().filter(|(is_added, _)| *is_added) {
            if !splice::get(&view, path).is_some_and(splice::is_object) {
                view = splice::set(&view, path, "{}");
            }
        }
        (view != json).then_some(view)
    }
}

/// The refusal of an ask that needs the capability at `path`.
pub fn not_negotiated(path: &[&str]) -> Refusal {
    let required = path.iter().rev().fold(json!({}), |inner, name| json!({ *name: inner }));
    let refusal = Reason::NotNegotiated
        .because(format!(
            "the host did not declare the capability `{}`, which this ask needs",
            path.join(".")
        ))
        .with(Refusal::REQUIRED_CAPABILITIES, required);
    refusal.key(if path.first() == Some(&"elicitation") {
        "policy.elicitation.answer_with"
    } else {
        "providers"
    })
}
