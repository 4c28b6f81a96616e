//! The checks on an ask, in their order: allowed, negotiated, well formed, paired, filtered.

use std::fmt;

use bytes::Bytes;

use super::capabilities::not_negotiated;
use super::{Capabilities, Class, Profile, Route, elicitation, filter, sampling};
use crate::config::{Phase, Terms};
use crate::wire::{Kind, Node, Reason, Refusal, splice};

/// An ask that passed, as it will be sent.
#[derive(Clone, Debug)]
pub struct CheckedAsk {
    pub params: Bytes,
    pub profile: Profile,
}

pub fn check_ask(
    terms: &Terms,
    host: Capabilities,
    kind: Kind,
    params: &Bytes,
) -> Result<CheckedAsk, Refusal> {
    let policy = &terms.policy;
    if !policy.allows(kind) {
        let refusal = Reason::NotAllowed.because(format!("{kind} is not allowed for this server"));
        return Err(refusal.key(format!("policy.{kind}.allow")));
    } else if params.len() > terms.limits.ask.0 {
        return Err(Refusal::too_large("the size of the ask in bytes", terms.limits.ask.0, "limits.ask"));
    }

    let ask = Node::parse(params)?;
    if !ask.is_object() {
        return Err(malformed("its params are not an object"));
    }
    ask.spells(&["task"])?;
    let mut profile = Profile::new(kind);
    // The shape is refused before the content is.
    let lowered = match kind {
        Kind::Sampling => sampling::check(&ask, terms, host, &mut profile)?,
        Kind::Elicitation => {
            profile.route = elicitation::route(&ask, &policy.elicitation, host)?;
            elicitation::describe(&ask, &policy.elicitation, &mut profile)?;
            Vec::new()
        }
    };

    let filtered =
        filter::apply(&ask, policy, Phase::Request, filter::Credentials::Note, &mut profile.findings)?;
    profile.expect.credentials = filtered.credentials;
    let mut edited = filtered.redacted;
    for (name, value) in &lowered {
        edited = Some(splice::set(edited.as_ref().unwrap_or(params), &[name], value));
    }
    // assent strips the capability for task-augmented asks, so this one is answered like any other.
    if ask.get("task").is_some() {
        edited = Some(splice::remove(edited.as_ref().unwrap_or(params), &["task"]));
    }

    let sent = edited.as_deref().map_or(Ok(ask), Node::parse)?;
    match kind {
        Kind::Sampling => sampling::describe(&sent, policy, &mut profile)?,
        Kind::Elicitation if edited.is_some() => {
            elicitation::describe(&sent, &policy.elicitation, &mut profile)?;
        }
        Kind::Elicitation => {}
    }
    profile.digest = sent.digest();
    profile.fingerprint = sent.get("_meta").map_or(profile.digest, |_| sent.digest_without(&["_meta"]));
    Ok(CheckedAsk { params: edited.as_ref().unwrap_or(params).clone(), profile })
}

/// For an ask that only the host can take, whatever `answer_with` says.
pub fn route_to_host(profile: &mut Profile, host: Capabilities) -> Result<(), Refusal> {
    let route = std::mem::replace(&mut profile.route, Route::Host);
    match profile.class {
        _ if route == Route::Provider => Err(not_negotiated(&["sampling", "tools"])),
        Class::Url(_) if !host.url => Err(not_negotiated(&["elicitation", "url"])),
        Class::Form if !host.form => Err(not_negotiated(&["elicitation", "form"])),
        _ => Ok(()),
    }
}

pub(super) fn malformed(why: impl fmt::Display) -> Refusal {
    Reason::Malformed.because(format!("the ask is malformed: {why}"))
}

#[cfg(test)]
mod tests;
