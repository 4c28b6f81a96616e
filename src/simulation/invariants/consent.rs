//! Guarantees 1 and 2.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::demands::{self, Demand};
use super::{Evidence, Verdict, digest, digests_as_sent, ensure, quorums, text, with_max_tokens};
use crate::config::Phase;
use crate::id::GrantId;
use crate::ledger::ReceiptEvent;
use crate::simulation::history::{Row, Seen, Submitted};

pub fn nothing_runs_or_is_delivered_without_it(all: &Evidence<'_>) -> Verdict {
    let starts = starts(all);
    for (durable, seen) in all.moments() {
        if let Some((run, _)) = run_in(all, seen) {
            let first = starts.get(&run).map(|seqs| seqs[0]);
            ensure!(first.is_some_and(|seq| seq <= durable), "it ran with no receipt of its start: {seen:?}");
        } else if let Seen::Received { prompt, answer, .. } = seen {
            ensure!(all.release_of(*prompt, answer).is_some(), "no receipt releases this: {seen:?}");
        }
    }
    let mut revoked = BTreeSet::new();
    for row in all.rows {
        let phase = match row.event {
            ReceiptEvent::Started | ReceiptEvent::Called => Phase::Request,
            ReceiptEvent::Delivered => Phase::Response,
            ReceiptEvent::SessionRevoked | ReceiptEvent::GrantRevoked => {
                revoked.extend(
                    row.detail.grant.as_ref().map(GrantId::as_str).or(row.receipt.session.as_deref()),
                );
                continue;
            }
            _ => continue,
        };
        let id = &row.receipt.id;
        ensure!(!revoked.contains(row.receipt.session.as_deref().unwrap()), "{id} is in a revoked session");
        ensure!(
            row.detail.grant.as_ref().is_none_or(|id| !revoked.contains(id.as_str())),
            "{id} uses a revoked grant"
        );
        // The consent of a tool call is the seventh guarantee.
        if row.is_of_tool_call() {
            continue;
        }
        if row.is_stray() {
            let (plan, kind) = (&all.history.plan, row.detail.kind.unwrap());
            let policy = plan.policy(row.server());
            let is_reviewed = |phase| policy.is_screened || policy.reviews(kind, phase);
            ensure!(plan.clock_error.is_some(), "{id} has forgotten its ask, though no clock was wrong");
            ensure!(
                !is_reviewed(Phase::Request) && !is_reviewed(Phase::Response),
                "{id} goes round a review"
            );
            continue;
        }
        let Some(request) = all.version_of(row) else {
            return Err(format!("{id} is about a prompt that nobody wrote"));
        };
        let answer =
            row.detail.answer_digest.and_then(|digest| all.received.get(&digest.to_string()).copied());
        let (policy, kind) = (all.policy(row.server()), row.detail.kind.unwrap());
        let demand = demands::of_ask(policy, kind, phase, request, answer.unwrap_or(&Value::Null));
        let has_consent = match row.detail.consent.as_deref() {
            Some("policy") => demand == Demand::Nothing,
            Some("rule") => demand == Demand::Waived,
            Some("approval") => is_approved(all, row, phase) == Some(true),
            Some("grant") if demand == Demand::GrantOrApproval => all
                .rows_of(ReceiptEvent::Approved)
                .any(|origin| is_granted(all, row, phase, origin) == Some(true)),
            _ => false,
        };
        ensure!(
            has_consent,
            "{id} claims consent by {:?} for the {phase}, which nobody gave",
            row.detail.consent
        );
    }
    Ok(())
}

/// Whether a reviewer saw and approved this very content, for this ask and this model.
pub fn is_approved(all: &Evidence<'_>, row: &Row, phase: Phase) -> Option<bool> {
    let approval = row.detail.approval.as_ref()?.as_str();
    let (shown, ruling) = (all.shown.get(approval)?, *all.rulings(approval).first()?);
    let (sent, policy) = (all.decision_of(ruling)?, all.policy(row.server()));
    let is_that_content = match phase {
        Phase::Request if sent.decision.get("edit").is_none() => {
            digest(sent.request()) == *row.receipt.digest.as_ref()?
        }
        Phase::Request => {
            digests_as_sent(&demands::redacted(policy, sent.request())).contains(row.receipt.digest.as_ref()?)
        }
        Phase::Response => {
            digest(&demands::redacted(policy, sent.answer())) == row.detail.answer_digest?.to_string()
        }
    };
    let is_that_stage = shown["phase"] == phase.name() || shown["answer_with"] == "approver";
    let is_that_ask = shown["ask"] == row.ask() && shown["model"].as_str() == row.detail.model.as_deref();
    Some(
        sent.decision["decision"] == "approve"
            && ruling.seq < row.seq
            && is_that_content
            && is_that_stage
            && is_that_ask,
    )
}

/// Whether the approval that `origin` records made a grant that reaches this far.
fn is_granted<'a>(all: &Evidence<'a>, row: &Row, phase: Phase, origin: &'a Row) -> Option<bool> {
    let (shown, prompt) = (granted_by(all, row, origin)?, all.prompt_of(row)?);
    let is_that_class =
        shown["kind"] == prompt.kind.name() && shown["request"]["tools"] == prompt.params["tools"];
    let has_warnings =
        all.stories[row.ask()].iter().any(|own| own.seq < row.seq && own.detail.warnings.is_some());
    let is_that_model = shown["model"].as_str() == row.detail.model.as_deref();
    Some(shown["phase"] == phase.name() && is_that_class && is_that_model && !has_warnings)
}

/// What the reviewer was shown, if `origin` made the grant that `row` names, and each of its voters chose a scope
/// that covers `row`.
pub fn granted_by<'a>(all: &Evidence<'a>, row: &Row, origin: &'a Row) -> Option<&'a Value> {
    if origin.detail.grant != row.detail.grant || origin.seq >= row.seq {
        return None;
    }
    let approval = origin.detail.approval.as_ref()?.as_str();
    let (shown, voters) = (*all.shown.get(approval)?, quorums::agreeing(all, approval));
    let is_reached = |vote: &&Submitted| match text(&vote.decision["scope"]) {
        "always" => {
            shown["server"] == row.server() && shown["principal"].as_str() == row.receipt.principal.as_deref()
        }
        "session" => shown["session"].as_str() == row.receipt.session.as_deref(),
        _ => false,
    };
    let reaches = !voters.is_empty() && voters.iter().all(is_reached);
    reaches.then_some(shown)
}

pub fn an_approval_is_prompted_decided_and_spent_once(all: &Evidence<'_>) -> Verdict {
    let mut reviews = BTreeSet::new();
    for (id, shown) in &all.shown {
        let review = (text(&shown["ask"]), text(&shown["phase"]), shown["revision"].as_u64());
        ensure!(reviews.insert(review), "{id} is a second prompt for {review:?}");
        let rulings = all.rulings(id);
        ensure!(rulings.len() <= 1, "{id} was decided twice");
        ensure!(
            rulings.iter().all(|row| *row.receipt.time < *text(&shown["expires_at"])),
            "{id} was decided too late"
        );
    }
    let mut starts = starts(all);
    for (durable, seen) in all.moments() {
        match seen {
            Seen::Prompted { webhook_id, data } => {
                let id = text(&data["id"]);
                let is_same = data == all.shown[id] || data["votes"].get(0).is_some();
                ensure!(
                    webhook_id == id && is_same,
                    "{id} came again as another event, with no vote in between"
                );
            }
            Seen::DecisionTaken(sent) => {
                let (shown, decision) = (&sent.saw, &sent.decision);
                let stands = all.rulings(sent.approval()).first().and_then(|ruling| all.decision_of(ruling));
                // A call with no known definition makes no grant, so there every scope means once.
                let has_one_scope = shown["kind"] == "tool" && shown["tool"].is_null();
                let says_the_same = |Submitted { decision: stands, .. }: &Submitted| {
                    let scope = |of: &Value| of["scope"].as_str().unwrap_or("once").to_owned();
                    ["decision", "edit", "answer"].iter().all(|key| stands[key] == decision[key])
                        && (has_one_scope || scope(stands) == scope(decision))
                };
                ensure!(
                    stands.is_none_or(says_the_same),
                    "another decision stands, though this was taken: {seen:?}"
                );
            }
            _ => {}
        }
        if let Some((seqs, true)) =
            run_in(all, seen).and_then(|(run, counts)| Some((starts.get_mut(&run)?, counts)))
        {
            ensure!(seqs.first().is_some_and(|seq| *seq <= durable), "it ran again on one consent: {seen:?}");
            seqs.remove(0);
        }
    }
    each_decision_is_real_and_spent_once(all)
}

fn each_decision_is_real_and_spent_once(all: &Evidence<'_>) -> Verdict {
    let (mut spent, mut recorded) = (BTreeSet::new(), BTreeSet::new());
    for (ask, story) in &all.stories {
        let mut awaited = None;
        for row in story {
            match row.event {
                ReceiptEvent::ReviewRequested => awaited = row.detail.approval.as_ref(),
                ReceiptEvent::Voted | ReceiptEvent::Approved | ReceiptEvent::Declined => {
                    let id = &row.receipt.id;
                    let choice = if row.event == ReceiptEvent::Declined { "decline" } else { "approve" };
                    let is_real = all.decision_of(row).is_some_and(|sent| {
                        sent.decision["decision"] == choice
                            && row.detail.actor.as_ref() == Some(&sent.reviewer.name)
                    });
                    ensure!(is_real, "{id} records a decision that no reviewer made");
                    ensure!(
                        recorded.insert((&row.detail.approval, &row.detail.by)),
                        "{id} records a vote again"
                    );
                    ensure!(awaited == row.detail.approval.as_ref(), "{id} decides what is not open");
                    if row.event != ReceiptEvent::Voted {
                        awaited = None;
                    }
                }
                ReceiptEvent::Started
                | ReceiptEvent::Answered
                | ReceiptEvent::Delivered
                | ReceiptEvent::Called => {
                    ensure!(awaited.is_none(), "{ask} was {} while {awaited:?} was undecided", row.event);
                    let approval = row.detail.approval.as_ref();
                    ensure!(approval.is_none_or(|id| spent.insert(id)), "{approval:?} was spent twice");
                }
                _ => {}
            }
        }
    }
    Ok(())
}

/// The digest of a prompt, and the model that it goes to unless that is the host's.
type Run<'a> = (String, Option<&'a str>);

/// The `seq` of each receipt that lets a prompt run.
fn starts<'a>(all: &Evidence<'a>) -> BTreeMap<Run<'a>, Vec<u64>> {
    let mut starts = BTreeMap::<_, Vec<_>>::new();
    for row in all.rows_of(ReceiptEvent::Started) {
        starts
            .entry((row.receipt.digest.clone().unwrap(), row.detail.model.as_deref()))
            .or_default()
            .push(row.seq);
    }
    starts
}

/// With whether it counts: a request that a provider turned down may be sent again.
fn run_in<'a>(all: &Evidence<'a>, seen: &'a Seen) -> Option<(Run<'a>, bool)> {
    match seen {
        Seen::HostRan(params) => Some(((digest(params), None), true)),
        Seen::ProviderRan { text, model, max_tokens, billed } => {
            let sent = with_max_tokens(&all.versions[text], *max_tokens);
            Some(((digest(&sent), Some(model)), *billed > 0))
        }
        _ => None,
    }
}
