//! The checks on a request that depend on the ledger: the route, the rules and the budgets.

use super::budget::{self, Balances};
use super::desk::Desk;
use super::flight::Ask;
use crate::config::Phase;
use crate::ledger::Result;
use crate::policy::routing::{Need, Routed, Standing};
use crate::policy::{self, Facts, Review};
use crate::wire::{Kind, Refusal};

const CLIPPED: &str = "the model's max_output lowers maxTokens";

impl Desk<'_> {
    /// `before` are the asks of its flight that have passed, and are not reserved yet.
    pub(super) fn vet_request(
        &self,
        ask: &mut Ask,
        params: &[u8],
        before: &[Ask],
    ) -> Result<Result<Review, Refusal>> {
        let is_sampling = ask.profile.kind == Kind::Sampling;
        let balances = is_sampling
            .then(|| Balances::read(self.tx, &self.terms, &self.flight, ask, before))
            .transpose()?;
        Ok(self.vet_within(ask, params, balances.as_ref()))
    }

    fn vet_within(
        &self,
        ask: &mut Ask,
        params: &[u8],
        balances: Option<&Balances>,
    ) -> Result<Review, Refusal> {
        if let Some((need, balances)) = ask.profile.need.take().zip(balances) {
            self.route(
                ask,
                Need { principal: self.flight.asker.principal.clone(), room: balances.room(), ..*need },
            )?;
        }
        let mut findings = ask.profile.findings.clone();
        let facts = Facts {
            asker: &self.flight.asker,
            profile: &ask.profile,
            phase: Phase::Request,
            request: params,
            response: None,
            round: ask.place.round,
            cost: ask.profile.ceiling,
            allowed_earlier: false,
        };
        let review = policy::review(&self.terms.policy, &facts, &mut findings)?;
        ask.profile.findings = findings;
        if let Some(balances) = balances {
            budget::check_loop(&self.terms, ask)?;
            balances.check(ask.profile.ceiling)?;
        }
        Ok(review)
    }

    fn route(&self, ask: &mut Ask, need: Need) -> Result<(), Refusal> {
        let standing =
            ask.place.standing.get_or_insert_with(|| Standing::of_session(&self.terms, &self.flight.session));
        let routed = Routed::new(&self.terms, standing.clone(), self.flight.asker.capabilities, need);
        let offer = routed.model.as_ref().and_then(|model| self.terms.offer(model));
        let asked = routed.need.max_tokens;
        let sent = offer.map(|offer| routed.need.output(&offer.model)).filter(|sent| *sent < asked);
        // A fall-back's model has a limit of its own.
        let changes = &mut ask.profile.findings.changes;
        changes.retain(|change| !change.starts_with(CLIPPED));
        changes.extend(sent.map(|sent| format!("{CLIPPED} from {asked} to {sent}")));
        routed.assign(&mut ask.profile, &self.terms)
    }
}
