//! Guarantees 3, 5 and 6.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Evidence, Verdict, demands, ensure, text};
use crate::flight::Carrier;
use crate::ledger::{ReceiptEvent, Verifier};
use crate::simulation::catalog::HIDDEN;
use crate::simulation::faults::Mark;
use crate::simulation::history::{History, Row, Seen};
use crate::simulation::server::{Prompt, number_in, text_of};
use crate::wire::Reason;

const ENDINGS: [ReceiptEvent; 5] = [
    ReceiptEvent::Delivered,
    ReceiptEvent::Returned,
    ReceiptEvent::Refused,
    ReceiptEvent::Failed,
    ReceiptEvent::Cancelled,
];

pub fn only_what_is_invalid_is_blocked_and_all_of_it(all: &Evidence<'_>) -> Verdict {
    for row in all.rows_of(ReceiptEvent::Admitted) {
        ensure!(
            all.prompt_of(row).is_none_or(Prompt::is_valid),
            "{} admits {:?}",
            row.receipt.id,
            all.prompt_of(row)
        );
    }
    for seen in all.history.seen() {
        let fits = match seen {
            Seen::HostRan(params) => {
                let prompt = all.prompts[&number_in(text_of(params))];
                prompt.is_valid() && prompt.host_can
            }
            Seen::ProviderRan { text, .. } => all.prompts[&number_in(text)].is_valid(),
            // With its ask forgotten, there is nothing to check an answer against.
            Seen::Received { prompt, answer, .. } => {
                answer_in(answer).is_none_or(|answer| all.answers[&answer].1)
                    || all.release_of(*prompt, answer).is_some_and(Row::is_stray)
            }
            _ => true,
        };
        ensure!(fits && !passes_a_screen(all, seen), "this should not have got through: {seen:?}");
    }

    let badly_answered: BTreeSet<_> =
        all.answers.values().filter(|(_, is_valid)| !is_valid).map(|(to, _)| to).collect();
    for row in all.rows_of(ReceiptEvent::Refused) {
        let is_at_fault: &dyn Fn(&Prompt) -> bool = match row.detail.reason {
            Some(Reason::NotNegotiated) => &|prompt| !prompt.is_negotiated,
            Some(Reason::UnpairedTools) => &|prompt| !prompt.is_paired,
            Some(Reason::InvalidAnswer) => &|prompt| badly_answered.contains(&prompt.number),
            Some(Reason::NotAllowed) if row.detail.tool.as_deref() == Some(HIDDEN) => continue,
            Some(Reason::NotAllowed) => {
                &|prompt| demands::says(all.policy(prompt.server), &prompt.params, Mark::Banned)
            }
            Some(Reason::Filtered) => &|prompt| is_toxic(all, prompt),
            Some(Reason::Malformed | Reason::NoModel) => &|_| false,
            _ => continue,
        };
        // The asks of one result are refused together.
        let is_deserved = all.prompt_of(row).is_some_and(|own| {
            let mut batch =
                all.prompts.values().filter(|other| other.call == own.call && own.carrier == Carrier::Result);
            is_at_fault(own) || batch.any(|other| is_at_fault(other))
        });
        ensure!(is_deserved, "{} blocks what is valid: {:?}", row.receipt.id, row.detail.message);
    }
    Ok(())
}

/// Whether someone got what a rule or a filter refuses or redacts.
fn passes_a_screen(all: &Evidence<'_>, seen: &Seen) -> bool {
    let (prompt, content) = match seen {
        Seen::HostRan(params) => (number_in(text_of(params)), params.clone()),
        Seen::ProviderRan { text, .. } => (number_in(text), text.as_str().into()),
        Seen::Received { prompt, answer, .. } => (*prompt, answer.clone()),
        _ => return false,
    };
    demands::must_not_pass(all.policy(all.prompts[&prompt].server), &content)
}

/// Whether a filter refuses the prompt, or one of the answers to it.
fn is_toxic(all: &Evidence<'_>, prompt: &Prompt) -> bool {
    let is_toxic_answer = |seen: &Seen| matches!(seen, Seen::Answered { prompt: to, text, .. } if *to == prompt.number && text.contains(Mark::Toxic.word()));
    all.policy(prompt.server).is_screened
        && (Mark::Toxic.is_in(&prompt.params) || all.history.seen().any(is_toxic_answer))
}

pub fn every_ask_ends_once_and_no_refused_answer_gets_out(all: &Evidence<'_>) -> Verdict {
    for (ask, story) in &all.stories {
        let events: Vec<_> = story.iter().map(|row| row.event).collect();
        let end = story.iter().position(|row| ENDINGS.contains(&row.event) || row.is_unreviewed_call());
        ensure!(end == Some(events.len() - 1), "{ask} went {events:?}");
        ensure!(
            !events.contains(&ReceiptEvent::Declined) || events.ends_with(&[ReceiptEvent::Refused]),
            "{ask} went {events:?}"
        );
    }
    ensure!(all.history.books.left_open == 0, "the ledger still counts asks or approvals as open");

    let mut responded = BTreeSet::new();
    for seen in all.history.seen() {
        match seen {
            Seen::Starved => return Err("a caller never got its response".to_owned()),
            Seen::ShownInTask { call, prompt } => {
                ensure!(all.prompts[prompt].call == *call, "this is another task's question: {seen:?}");
            }
            Seen::Responded(id) => {
                ensure!(responded.insert(id), "the request {id} had two responses");
            }
            Seen::Refused(error) => {
                ensure!(!error.to_string().contains("answer-"), "a refusal quotes an answer: {error}");
            }
            Seen::Received { prompt, answer, .. } if let Some(number) = answer_in(answer) => {
                ensure!(all.answers[&number].0 == *prompt, "this is another prompt's answer: {seen:?}");
                ensure!(all.release_of(*prompt, answer).is_some(), "its ask did not end with this: {seen:?}");
            }
            _ => {}
        }
    }
    Ok(())
}

/// A run lasts for minutes of true time, whatever the clocks said, and receipts are kept for days.
pub fn no_receipt_is_purged_before_its_time(history: &History) -> Verdict {
    let oldest = history.books.rows.first().map_or(1, |row| row.seq);
    ensure!(oldest == 1, "the receipts before number {oldest} were purged");
    Ok(())
}

pub fn what_was_acknowledged_is_in_a_sound_chain(all: &Evidence<'_>) -> Verdict {
    let mut verifier = Verifier::ledger(crate::ledger::Evidence::default());
    let verified = all.rows.iter().try_for_each(|row| verifier.push(row.receipt.to_json().as_bytes()));
    verified.and_then(|()| verifier.finish()).map_err(|broken| broken.to_string())?;
    if let Some(why) = &all.history.books.altered {
        return Err(why.clone());
    }

    let by_id: BTreeMap<_, _> = all.rows.iter().map(|row| (&*row.receipt.id, row)).collect();
    let revokes = |row: &Row, id: &str| match row.event {
        ReceiptEvent::SessionRevoked => row.receipt.session.as_deref() == Some(id),
        ReceiptEvent::GrantRevoked => row.detail.grant.as_ref().is_some_and(|grant| grant.as_str() == id),
        _ => false,
    };
    for (durable, seen) in all.moments() {
        let receipt = match seen {
            Seen::Prompted { data, .. } => {
                let opens =
                    |row: &&Row| row.detail.approval.as_ref().is_some_and(|id| data["id"] == id.as_str());
                all.stories.get(text(&data["ask"])).and_then(|story| story.iter().copied().find(opens))
            }
            Seen::DecisionTaken(sent) => all.rulings(sent.approval()).first().copied(),
            Seen::VoteTaken(sent) => {
                let is_theirs = |row: &&Row| {
                    row.detail
                        .actor
                        .as_ref()
                        .is_some_and(|actor| actor.eq_ignore_ascii_case(&sent.reviewer.name))
                };
                all.votes(sent.approval()).into_iter().find(is_theirs)
            }
            Seen::RevocationTaken(id) => all.rows.iter().find(|row| revokes(row, id)),
            Seen::Received { prompt, answer, .. } => all.release_of(*prompt, answer),
            Seen::Refused(error) if let Some(id) = error["data"]["receipt"].as_str() => {
                by_id.get(id).copied()
            }
            _ => continue,
        };
        ensure!(
            receipt.is_some_and(|row| row.seq <= durable),
            "this was not on the disk when it was seen: {seen:?}"
        );
    }
    Ok(())
}

/// The number of the answer in a result. A reviewer's refusal of a form has none.
fn answer_in(result: &Value) -> Option<u64> {
    let content = &result["content"];
    let places = [&content["text"], &content[0]["text"], &content["name"], &content["other"]];
    places.into_iter().find_map(Value::as_str).map(number_in)
}
