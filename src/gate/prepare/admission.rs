//! New asks as a carrier hands them over, and their checks.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;

use super::{Judgements, RequestCase, are_rules_quick, is_quick};
use crate::config::Terms;
use crate::flight::{Carrier, Handle, Refused};
use crate::id::{Digest, SessionId};
use crate::offload::QUICK;
use crate::policy::{self, Asker, CheckedAsk, Route, ToolDefinition};
use crate::time::Time;
use crate::wire::{Kind, Node, Refusal};

/// Asks that are admitted all or none. Each has been counted against the rate in this process already.
pub struct Admission {
    pub asker: Asker,
    pub terms: Arc<Terms>,
    pub carrier: Carrier,
    /// The digest of the originating call, where it is known.
    pub call: Option<Digest>,
    pub handle: Option<NewHandle>,
    pub asks: Vec<RawAsk>,
}

#[derive(Clone, Debug)]
pub struct RawAsk {
    pub key: String,
    pub kind: Kind,
    pub params: Bytes,
    /// The bytes that came with it and are no ask's params: its id or key, the server's state, and anything else.
    pub baggage: usize,
}

#[derive(Clone, Debug)]
pub struct NewHandle {
    pub token: String,
    /// Whatever the carrier needs when the host comes back.
    pub envelope: Bytes,
    /// How many `input_required` results the call has had so far.
    pub results: u32,
}

impl NewHandle {
    /// As a flight has it.
    pub(in crate::gate) fn stored(&self) -> Handle {
        Handle { token: self.token.clone(), envelope: Digest::of(&self.envelope), results: self.results }
    }
}

/// Asks that have passed every check that needs no ledger.
pub struct PreparedAdmission {
    pub asker: Asker,
    pub terms: Arc<Terms>,
    pub carrier: Carrier,
    pub call: Option<Digest>,
    pub handle: Option<Handle>,
    /// Empty if there is no handle.
    pub envelope: Bytes,
    /// With their keys.
    pub asks: Vec<(String, CheckedAsk)>,
    /// The definition of a called tool, which its reviewers are shown.
    pub definition: Option<Arc<ToolDefinition>>,
    /// The bytes that the ledger may have to keep for them.
    pub size: usize,
    /// The id of the session that they begin, if they begin one. The id decides a roll-out, so every try at the
    /// transaction must have the same. If each drew anew, the tries would tend to end on the more common model.
    pub new_session: OnceLock<SessionId>,
    /// When they arrived, unless the ledger has counted them against the rate already.
    pub arrived: Option<Time>,
}

impl Admission {
    pub(in crate::gate) fn is_quick(&self) -> bool {
        matches!(&*self.asks, [ask] if is_quick(ask.kind, &ask.params) && are_rules_quick(&self.terms, ask.params.len()))
            && self.envelope().len() < QUICK
    }

    pub(in crate::gate) fn prepare(
        self,
        arrived: Time,
    ) -> Result<(PreparedAdmission, Judgements), (Refusal, Vec<Refused>)> {
        let mut asks = Vec::new();
        for ask in &self.asks {
            match self.check(ask) {
                Ok(checked) => asks.push((ask.key.clone(), checked)),
                Err(refusal) => {
                    return Err((refusal, self.asks.iter().map(|ask| self.as_refused(ask)).collect()));
                }
            }
        }
        // A server may list the same asks in another order when it tries again.
        asks.sort_by_key(|(_, ask)| ask.profile.fingerprint);

        let mut judgements = Judgements::default();
        for (_, CheckedAsk { params, profile }) in &asks {
            judgements.anticipate(RequestCase {
                asker: self.asker.clone(),
                terms: Arc::clone(&self.terms),
                profile: profile.clone(),
                params: params.clone(),
                round: profile.least_round(),
            });
        }
        let envelope = self.envelope();
        let size =
            envelope.len() + self.asks.iter().map(|ask| ask.key.len() + ask.params.len()).sum::<usize>();
        let Self { asker, terms, carrier, call, handle, .. } = self;
        let handle = handle.as_ref().map(NewHandle::stored);
        let new_session = OnceLock::new();
        let prepared = PreparedAdmission {
            asker,
            terms,
            carrier,
            call,
            handle,
            envelope,
            asks,
            definition: None,
            size,
            new_session,
            arrived: Some(arrived),
        };
        Ok((prepared, judgements))
    }

    fn envelope(&self) -> Bytes {
        self.handle.as_ref().map(|handle| handle.envelope.clone()).unwrap_or_default()
    }

    fn check(&self, ask: &RawAsk) -> Result<CheckedAsk, Refusal> {
        let most = self.terms.limits.ask.0;
        if ask.params.len() + ask.baggage > most {
            let what = "the size in bytes of the ask, with its id and the server's state,";
            return Err(Refusal::too_large(what, most, "limits.ask"));
        }
        let mut checked = policy::check_ask(&self.terms, self.asker.capabilities, ask.kind, &ask.params)?;
        if !self.carrier.expects_answer() {
            // There is no answer that a reviewer or a provider could give in the host's place.
            policy::route_to_host(&mut checked.profile, self.asker.capabilities)?;
        } else if self.terms.policy.observes() {
            // Observe mode changes nothing, so the host answers as it would without assent.
            checked.profile.route = Route::Host;
            if let Some(sampling) = checked.profile.sampling_mut() {
                sampling.need = None;
            }
        }
        Ok(checked)
    }

    /// Its digest is of the canonical form, unless it cannot be read.
    fn as_refused(&self, ask: &RawAsk) -> Refused {
        if ask.params.len() <= self.terms.limits.ask.0
            && let Ok(node) = Node::parse(&ask.params)
        {
            return (ask.kind, Some(node.digest()));
        }
        (ask.kind, Some(Digest::of(&ask.params)))
    }
}
