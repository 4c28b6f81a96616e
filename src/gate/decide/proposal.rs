//! The checks on an approval and on what it brings: an edit, or an approver's answer. They hold no lock.
//!
//! The checks read one revision of the ask, and only a vote's edit changes that while the approval is open. So what
//! passes here still holds in the transaction, if the approval is still open then, and at the same revision.

use std::sync::Arc;

use bytes::Bytes;

use super::standing::{Standing, Submission};
use crate::approval::{DecideError, Decision};
use crate::config::{Phase, Terms};
use crate::flight::Ask;
use crate::gate::Gate;
use crate::gate::prepare::{JudgedCall, Judgements, RequestCase, judge_answer};
use crate::id::{AskId, FlightId};
use crate::ledger::{Approval, LedgerError, Tx};
use crate::policy::{self, Asker, Capabilities, CheckedAnswer, Route, ToolDefinition};
use crate::wire::{Kind, Reason, Refusal, splice};

#[derive(Default)]
pub(super) struct Proposal {
    /// The revision that it was checked against, if it was checked.
    pub revision: Option<u32>,
    /// The ask as it was edited, and its params. Its route and its budgets are yet to be assessed.
    pub request: Option<(Ask, Bytes)>,
    /// An edited response, or the approver's own answer to a request.
    pub answer: Option<CheckedAnswer>,
    pub judgements: Judgements,
    /// The flight and the ask that the approval is about, if it has been read.
    pub about: Option<(FlightId, AskId)>,
}

/// What the ledger has of an ask in review.
struct UnderReview {
    approval: Box<Approval>,
    terms: Arc<Terms>,
    asker: Asker,
    ask: Ask,
    /// Its params, if the checks of what the approval brings may read them.
    prompt: Bytes,
    /// The definition that the reviewer is shown, if this is a tool call.
    definition: Option<Bytes>,
}

enum Found {
    Open(Box<UnderReview>),
    Repeat,
    Rejected(DecideError),
}

impl Gate {
    pub(super) async fn check_approval(
        self: &Arc<Self>,
        submission: &Arc<Submission>,
    ) -> Result<Proposal, DecideError> {
        let (gate, wanted) = (Arc::clone(self), Arc::clone(submission));
        let id = submission.id.clone();
        let reader = self.ledger.foreseeing(move |tx| tx.foresee_approval(&id)).for_committed_reads();
        let under_review = match reader.read(move |tx| find(&gate, tx, &wanted)).await? {
            Found::Open(under_review) => under_review,
            Found::Repeat => return Ok(Proposal::default()),
            Found::Rejected(error) => return Err(error),
        };
        let submission = Arc::clone(submission);
        self.offload
            .run_unless(!brings_content(&submission.decision), move || {
                under_review.check(&submission.decision)
            })
            .await
    }
}

pub(super) fn brings_content(decision: &Decision) -> bool {
    decision.edit.is_some() || decision.answer.is_some()
}

pub(super) fn invalid(what: &'static str, refusal: &Refusal) -> DecideError {
    DecideError::Invalid { what, why: refusal.to_string() }
}

fn find(gate: &Gate, tx: &Tx<'_>, submission: &Submission) -> Result<Found, LedgerError> {
    // The transaction holds the row to its receipts, and approves none that was changed.
    let row = tx.unchecked_approval(&submission.id)?;
    let (approval, flight) = match submission.standing(tx, row, gate.clock.now())? {
        Standing::Open(approval, flight) => (approval, flight),
        Standing::Repeat(_) => return Ok(Found::Repeat),
        Standing::Rejected(error) => return Ok(Found::Rejected(error)),
    };
    let Some(ask) = flight.asks().iter().find(|ask| ask.id == approval.ask).cloned() else {
        return Ok(Found::Rejected(DecideError::Unknown));
    };
    // Content that no longer matches its digest is shown to no reviewer, so nobody can have agreed to it.
    let (prompt, definition) = match read_reviewed(tx, &approval) {
        Ok(reviewed) => reviewed,
        Err(LedgerError::Altered(why)) => {
            return Ok(Found::Rejected(DecideError::Invalid { what: "decision", why }));
        }
        Err(error) => return Err(error),
    };
    let terms = gate.terms(tx, flight.terms())?;
    let is_read = brings_content(&submission.decision)
        && (!terms.policy.rules.is_empty() || ask.profile.tool().is_some());
    let prompt = if is_read { prompt.unwrap_or_default() } else { Bytes::new() };
    let asker = flight.asker().clone();
    Ok(Found::Open(Box::new(UnderReview { approval, terms, asker, ask, prompt, definition })))
}

/// Reads all that a reviewer is shown, which holds it to its digests. Returns the ask's params and, for a tool
/// call, the tool's definition.
fn read_reviewed(tx: &Tx<'_>, approval: &Approval) -> Result<(Option<Bytes>, Option<Bytes>), LedgerError> {
    if approval.phase == Phase::Response {
        tx.content(&approval.flight, approval.digest)?;
    }
    if let Some(answer) = approval.answer {
        tx.content(&approval.flight, answer)?;
    }
    let definition = match approval.class.tool_definition() {
        Some(digest) => tx.content(&approval.flight, digest)?,
        None => None,
    };
    Ok((tx.content(&approval.flight, approval.request_digest)?, definition))
}

impl UnderReview {
    fn check(mut self, decision: &Decision) -> Result<Proposal, DecideError> {
        let about = Some((self.approval.flight.clone(), self.approval.ask.clone()));
        let mut proposal = Proposal { revision: Some(self.approval.revision), about, ..Proposal::default() };
        match (&decision.edit, self.approval.phase) {
            (Some(edit), Phase::Request) => {
                let edited = match self.approval.kind {
                    Kind::Sampling | Kind::Elicitation => self.edit_request(edit, &mut proposal),
                    Kind::Tool => self.edit_call(edit, &mut proposal),
                };
                edited.map_err(|refusal| invalid("edit", &refusal))?;
            }
            (Some(edit), Phase::Response) => {
                proposal.answer = Some(self.check_answer(edit).map_err(|refusal| invalid("edit", &refusal))?);
            }
            (None, _) => {}
        }
        // The answer that others have voted for serves, unless this vote edits the request that it answers.
        let takes_standing_answer = self.approval.answer.is_some() && !brings_content(decision);
        if self.approval.needs_answer() && !takes_standing_answer {
            let answer = decision.answer.as_ref().ok_or(DecideError::NoAnswer)?;
            proposal.answer = Some(self.check_answer(answer).map_err(|refusal| invalid("answer", &refusal))?);
        }
        Ok(proposal)
    }

    /// An edit changes neither who answers nor, where a provider does, the model that the reviewer saw.
    fn edit_request(&mut self, edit: &Bytes, proposal: &mut Proposal) -> Result<(), Refusal> {
        let Self { terms, asker, ask, .. } = self;
        let route = ask.profile.route;
        let host = if route == Route::Provider { Capabilities::default() } else { asker.capabilities };
        let mut checked = policy::check_ask(terms, host, ask.profile.kind(), edit)?;
        if let Some(need) = checked.profile.sampling_mut().and_then(|sampling| sampling.need.as_mut()) {
            need.approved = ask.profile.model().cloned();
        }
        ask.revise(checked.profile);
        if route == Route::Host {
            policy::route_to_host(&mut ask.profile, asker.capabilities)?;
        }
        ask.profile.route = route;
        proposal.request = Some((ask.clone(), checked.params.clone()));

        // A provider's ask is judged once the transaction has routed it. Any other can be judged now, and an
        // approver's answer is then checked against the ask as it was edited and judged.
        if route != Route::Provider {
            let judged = proposal.judgements.add(RequestCase {
                asker: asker.clone(),
                terms: Arc::clone(terms),
                profile: ask.profile.clone(),
                params: checked.params,
                round: ask.position.round,
            })?;
            judged.amend(&mut ask.profile);
            self.prompt = judged.params;
        }
        Ok(())
    }

    /// An edit may change a tool call's arguments, which a rule may then refuse, and not its tool.
    fn edit_call(&mut self, edit: &Bytes, proposal: &mut Proposal) -> Result<(), Refusal> {
        let call = policy::read_call(&self.terms, edit)?;
        if splice::text(&self.prompt, &["name"]).is_none_or(|name| name != call.name) {
            return Err(
                Reason::Malformed.because("an edit may change a call's `arguments`, and not its `name`")
            );
        }
        let definition = self.definition.take().map(ToolDefinition::read).map(Arc::new);
        let checked = JudgedCall::new(&self.terms, &self.asker, call, definition).into_ask()?;
        self.ask.revise(checked.profile);
        proposal.request = Some((self.ask.clone(), checked.params));
        Ok(())
    }

    fn check_answer(&self, answer: &Bytes) -> Result<CheckedAnswer, Refusal> {
        let Self { terms, asker, ask, prompt, .. } = self;
        let checked = policy::check_answer(terms, &ask.profile, answer)?;
        let judged = judge_answer(terms, asker, ask, prompt, checked, ask.charged);
        // A rule may refuse it. Any review that a rule asks for is the one that is being decided, and the
        // findings carry its quorum.
        judged.review?;
        Ok(judged.checked)
    }
}
