//! Whether an ask may go on, and on whose consent.

use std::sync::Arc;

use bytes::Bytes;

use super::budget::{self, Balances};
use crate::config::{Phase, Terms};
use crate::flight::{Accounts, Ask, Consent};
use crate::gate::prepare::{Judgements, RequestCase};
use crate::id::SessionId;
use crate::ledger::{GrantKey, LedgerError, Result, Tx};
use crate::policy::routing::{Need, Routed, Standing};
use crate::policy::{Asker, Review};
use crate::time::Time;
use crate::wire::Refusal;

/// Assesses the asks of one flight, or of one that is about to be made.
pub struct Assessor<'a> {
    pub tx: &'a Tx<'a>,
    pub terms: &'a Arc<Terms>,
    pub asker: &'a Asker,
    pub session: &'a SessionId,
    pub session_budget: &'a SessionId,
    pub admitted: Time,
}

/// A request that may go on.
pub struct Assessed {
    pub consent: Consent,
    /// As they will be sent.
    pub params: Bytes,
}

/// Why a request does not go on.
pub enum Halt {
    Refused(Refusal),
    Unjudged(Box<RequestCase>),
    Ledger(LedgerError),
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<LedgerError> for Halt {
    fn from(error: LedgerError) -> Self {
        Self::Ledger(error)
    }
}

/// What a grant must cover to waive this review.
pub fn grant_key(asker: &Asker, ask: &Ask, phase: Phase, model: Option<&String>) -> GrantKey {
    let (server, principal) = (asker.server.clone(), asker.principal.clone());
    GrantKey { server, principal, phase, model: model.cloned(), class: ask.profile.class.to_string() }
}

impl Assessor<'_> {
    /// Routes the ask, and holds it to the rules and then to its budgets. `earlier` are the asks that have passed in
    /// this same step, whose ceilings are not reserved yet.
    pub fn request(
        &self,
        ask: &mut Ask,
        params: &Bytes,
        earlier: &[Ask],
        judgements: &Judgements,
    ) -> Result<Assessed, Halt> {
        let mut balances = None;
        if ask.profile.kind().is_metered() {
            let read = Balances::read(self.tx, self.terms, &self.accounts(ask), ask, earlier)?;
            self.route(ask, &read)?;
            balances = Some(read);
        }
        let case = RequestCase {
            asker: self.asker.clone(),
            terms: Arc::clone(self.terms),
            profile: ask.profile.clone(),
            params: params.clone(),
            round: ask.position.round,
        };
        let Some(judged) = judgements.find(&case) else { return Err(Halt::Unjudged(Box::new(case))) };
        let judged = judged?;
        judged.amend(&mut ask.profile);
        if let Some(balances) = balances {
            budget::check_loop(self.terms, ask)?;
            balances.check(ask.profile.ceiling())?;
        }
        let consent = self.consent(ask, Phase::Request, ask.profile.model(), judged.review)?;
        Ok(Assessed { consent, params: judged.params })
    }

    /// The consent that an ask has for `phase`, without a person being asked.
    pub fn consent(
        &self,
        ask: &Ask,
        phase: Phase,
        model: Option<&String>,
        review: Review,
    ) -> Result<Consent> {
        Ok(match review {
            Review::None => Consent::Policy,
            Review::Allowed => Consent::Rule,
            Review::Required => Consent::NEEDED,
            Review::Grantable => {
                // A rule that sets a quorum makes the review `Required`, so here only the policy's can apply.
                let key = grant_key(self.asker, ask, phase, model);
                let grant = self.tx.grant_for(&key, self.session, self.terms.policy.quorum)?;
                grant.map_or(Consent::NEEDED, Consent::Grant)
            }
        })
    }

    fn accounts(&self, ask: &Ask) -> Accounts {
        Accounts {
            tool_loop: ask.position.tool_loop.clone(),
            session_budget: self.session_budget.clone(),
            server: self.asker.server.clone(),
            principal: Some(self.asker.principal.clone()),
            admitted: self.admitted,
        }
    }

    /// Chooses the model, if a provider is to answer.
    fn route(&self, ask: &mut Ask, balances: &Balances) -> Result<(), Refusal> {
        let Some(sampling) = ask.profile.sampling_mut() else { return Ok(()) };
        let Some(need) = sampling.need.take() else { return Ok(()) };
        let need = Need {
            principal: self.asker.principal.clone(),
            room: balances.room(),
            reasoning: ask.position.reasoning_tokens(self.terms),
            ..*need
        };
        let standing =
            ask.position.standing.get_or_insert_with(|| Standing::of_session(self.terms, self.session));
        sampling.assign(Routed::new(self.terms, standing.clone(), self.asker.capabilities, need), self.terms)
    }
}
