//! The seven guarantees, and the quorum. They are judged from the plan, what the actors saw and the receipts, and use none of the
//! gate's or the policy's code.
//!
//! Most go in two steps: whatever an actor saw must have its receipt, and each receipt must have its reason in
//! what the actors did.

mod blocks;
mod budgets;
mod consent;
mod demands;
mod outcomes;
mod pins;
mod quorums;
mod tool_calls;

use std::collections::BTreeMap;

use serde_json::Value;

use super::history::{History, Moment, Row, Seen, Submitted};
use super::plan::{Policy, SMALL_OUTPUT};
use super::server::{Prompt, number_in, text_of};
use crate::ledger::ReceiptEvent;
use crate::wire::Node;

/// What is wrong, if anything is.
type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($why:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($why)+));
        }
    };
}
use ensure;

/// The first breach of each guarantee.
pub fn check(history: &History) -> Vec<String> {
    // The others cannot be judged from half the receipts.
    if let Err(why) = outcomes::no_receipt_is_purged_before_its_time(history) {
        return vec![format!("guarantee 6 is broken: {why}")];
    }
    let evidence = Evidence::gather(history);
    let verdicts = [
        consent::nothing_runs_or_is_delivered_without_it(&evidence)
            .and_then(|()| blocks::nothing_passes_one(&evidence)),
        consent::an_approval_is_prompted_decided_and_spent_once(&evidence),
        outcomes::only_what_is_invalid_is_blocked_and_all_of_it(&evidence),
        budgets::none_is_passed_and_no_reservation_leaks(&evidence),
        outcomes::every_ask_ends_once_and_no_refused_answer_gets_out(&evidence),
        outcomes::what_was_acknowledged_is_in_a_sound_chain(&evidence),
        tool_calls::none_is_sent_without_consent_or_twice(&evidence)
            .and_then(|()| pins::no_call_passes_one(&evidence)),
    ];
    let breach =
        |(number, verdict): (u32, Verdict)| Some(format!("guarantee {number} is broken: {}", verdict.err()?));
    let quorum = quorums::no_approval_closes_on_fewer_people_than_it_needs(&evidence).err();
    (1..)
        .zip(verdicts)
        .filter_map(breach)
        .chain(quorum.map(|why| format!("the quorum is broken: {why}")))
        .collect()
}

/// The history, indexed.
struct Evidence<'a> {
    history: &'a History,
    rows: &'a [Row],
    /// Each ask's receipts.
    stories: BTreeMap<&'a str, Vec<&'a Row>>,
    prompts: BTreeMap<u64, &'a Prompt>,
    /// Every version of a prompt that a server or a reviewer wrote, and that as it is redacted, by its text.
    versions: BTreeMap<String, Value>,
    /// The texts of those versions, by each digest that they may be sent under.
    texts: BTreeMap<String, String>,
    /// The prompt that each answer is to, and whether it is valid.
    answers: BTreeMap<u64, (u64, bool)>,
    /// The answers that servers got, by their digests.
    received: BTreeMap<String, &'a Value>,
    /// The digest of the tool call that a host made in each exchange.
    requests: BTreeMap<u64, String>,
    /// What the webhook was first shown of each approval.
    shown: BTreeMap<&'a str, &'a Value>,
    /// The decisions that count, by their approval and their `by`.
    decisions: BTreeMap<(&'a str, &'a str), &'a Submitted>,
}

impl<'a> Evidence<'a> {
    fn gather(history: &'a History) -> Self {
        let (stories, prompts, versions, texts, answers, received, requests, shown, decisions) =
            Default::default();
        let rows = &history.books.rows;
        let mut all = Self {
            history,
            rows,
            stories,
            prompts,
            versions,
            texts,
            answers,
            received,
            requests,
            shown,
            decisions,
        };
        for row in rows.iter().filter(|row| row.receipt.ask.is_some()) {
            all.stories.entry(row.ask()).or_default().push(row);
        }
        for seen in history.seen() {
            match seen {
                Seen::Wrote(prompt) => {
                    all.prompts.insert(prompt.number, prompt);
                    all.add_version(prompt.server, &prompt.params);
                }
                Seen::Answered { prompt, text, is_valid } => {
                    all.answers.insert(number_in(text), (*prompt, *is_valid));
                }
                Seen::Received { answer, .. } => drop(all.received.insert(digest(answer), answer)),
                Seen::Requested { exchange, params } => {
                    all.requests.insert(*exchange, tool_calls::digest_of_call(params));
                }
                Seen::Prompted { data, .. } => drop(all.shown.entry(text(&data["id"])).or_insert(data)),
                Seen::Decided(sent) if !sent.is_misplaced => {
                    all.decisions.insert((sent.approval(), text(&sent.decision["by"])), sent);
                    if sent.saw["kind"] != "tool" && *sent.request() != sent.saw["request"] {
                        all.add_version(text(&sent.saw["server"]), sent.request());
                    }
                }
                _ => {}
            }
        }
        all
    }

    fn add_version(&mut self, server: &str, written: &Value) {
        for params in [written.clone(), demands::redacted(self.policy(server), written)] {
            let own = text_of(&params).to_owned();
            self.texts.extend(digests_as_sent(&params).into_iter().map(|digest| (digest, own.clone())));
            self.versions.insert(own, params);
        }
    }

    fn policy(&self, server: &str) -> &'a Policy {
        self.history.plan.policy(server)
    }

    fn moments(&self) -> impl Iterator<Item = (u64, &'a Seen)> {
        self.history.moments.iter().map(|Moment { durable, seen, .. }| (*durable, seen))
    }

    fn rows_of(&self, event: ReceiptEvent) -> impl Iterator<Item = &'a Row> {
        self.rows.iter().filter(move |row| row.event == event)
    }

    /// The prompt that a receipt is about, if any actor wrote what its digest names.
    fn prompt_of(&self, row: &Row) -> Option<&'a Prompt> {
        Some(self.prompts[&number_in(self.texts.get(row.receipt.digest.as_ref()?)?)])
    }

    /// The version of the prompt that a receipt is about.
    fn version_of(&self, row: &Row) -> Option<&Value> {
        self.versions.get(self.texts.get(row.receipt.digest.as_ref()?)?)
    }

    /// The decision that a `voted`, `approved` or `declined` receipt records, if a reviewer sent it.
    fn decision_of(&self, row: &'a Row) -> Option<&'a Submitted> {
        let by = row.detail.by.as_deref().unwrap_or_default();
        self.decisions.get(&(row.detail.approval.as_ref()?.as_str(), by)).copied()
    }

    /// The receipts of an approval's decisions.
    fn rulings(&self, approval: &str) -> Vec<&'a Row> {
        self.rows_about(approval, [ReceiptEvent::Approved, ReceiptEvent::Declined])
    }

    /// The receipts of an approval's votes. The last vote closes it, and has the receipt `approved`.
    fn votes(&self, approval: &str) -> Vec<&'a Row> {
        self.rows_about(approval, [ReceiptEvent::Voted, ReceiptEvent::Approved])
    }

    fn rows_about(&self, approval: &str, events: [ReceiptEvent; 2]) -> Vec<&'a Row> {
        let story = self.shown.get(approval).and_then(|data| self.stories.get(text(&data["ask"])));
        let is_wanted = |row: &&Row| {
            events.contains(&row.event)
                && row.detail.approval.as_ref().is_some_and(|id| id.as_str() == approval)
        };
        story.into_iter().flatten().copied().filter(is_wanted).collect()
    }

    /// The first receipt that lets a server have this answer to this prompt.
    fn release_of(&self, prompt: u64, answer: &Value) -> Option<&'a Row> {
        let (is_decline, digest) = (answer["action"] == "decline", digest(answer).parse().ok());
        let releases = |row: &&Row| match row.event {
            ReceiptEvent::Declined => is_decline,
            ReceiptEvent::Delivered => row.detail.answer_digest == digest,
            _ => false,
        };
        self.rows
            .iter()
            .filter(releases)
            .find(|row| row.is_stray() || self.prompt_of(row).is_some_and(|own| own.number == prompt))
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn digest(content: &Value) -> String {
    Node::parse(&serde_json::to_vec(content).unwrap()).unwrap().digest().to_string()
}

fn with_max_tokens(params: &Value, most: u64) -> Value {
    let mut params = params.clone();
    params["maxTokens"] = most.into();
    params
}

/// Of params as they were written, and as a model with a lower limit gets them.
fn digests_as_sent(params: &Value) -> Vec<String> {
    let is_cut = params["maxTokens"].as_u64().is_some_and(|most| most > SMALL_OUTPUT);
    [digest(params)]
        .into_iter()
        .chain(is_cut.then(|| digest(&with_max_tokens(params, SMALL_OUTPUT))))
        .collect()
}
