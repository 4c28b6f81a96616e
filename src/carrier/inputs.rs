//! Reads asks and answers out of messages. Modern results and tasks share `inputRequests` and `inputResponses`.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::gate::RawAsk;
use crate::policy;
use crate::text::Visible;
use crate::wire::{Frame, Kind, Message, Reason, Refusal, outline, splice};

const ROOTS: &str = "roots/list";
const LONGEST_KEY: usize = 1024;
/// What an ask counts as whose kind cannot be told, since its rate and its receipt need a kind all the same.
pub const UNKNOWN_KIND: Kind = Kind::Sampling;

/// The asks in a message, or why they cannot be taken as asks.
pub type Found = Result<Vec<RawAsk>, Unusable>;

/// Something that has the shape of asks and is refused unread. It counts as one ask of `kind`.
pub struct Unusable {
    pub kind: Kind,
    pub refusal: Refusal,
}

impl Unusable {
    pub fn of_unknown_kind(refusal: Refusal) -> Self {
        Self { kind: UNKNOWN_KIND, refusal }
    }
}

pub fn wrong_carrier(why: &str) -> Refusal {
    Reason::Malformed.because(format!("the ask came in the wrong way: {why}"))
}

/// An empty list is no ask. It costs no rate, so it must pass like any other traffic, at the reader's pace.
pub fn has_asks(message: &Message) -> bool {
    if !message.carries_asks() {
        return false;
    }
    message.ask().is_some()
        || message.input_requests().is_some_and(|requests| !outline::is_empty(requests, *b"{}"))
        || message.elicitations().is_some_and(|(list, _)| !outline::is_empty(list, *b"[]"))
}

/// The asks in a message's `inputRequests`. `roots/list` is no ask, and passes.
pub fn asks(message: &Message, most: usize) -> Found {
    read_asks(message, most).map_err(Unusable::of_unknown_kind)
}

fn read_asks(message: &Message, most: usize) -> Result<Vec<RawAsk>, Refusal> {
    let malformed = |why: String| Reason::Malformed.because(format!("`inputRequests` is malformed: {why}"));
    let requests = message.input_requests().unwrap_or(b"{}");
    if !splice::is_object(requests) {
        return Err(malformed("it is not an object".to_owned()));
    }
    let entries =
        splice::first_members(requests, most.saturating_add(1)).map_err(|why| malformed(why.to_string()))?;
    if entries.len() > most {
        return Err(Refusal::too_large("the number of asks in one result", most, "limits.asks_per_result"));
    }
    let mut asks = Vec::new();
    let mut keys = BTreeSet::new();
    for (key, json) in &entries {
        let fault = |why: &str| malformed(format!("the entry `{}` {why}", Visible::name(key)));
        if !keys.insert(key) {
            return Err(fault("appears twice"));
        }
        if key.len() > LONGEST_KEY {
            return Err(fault(&format!("has a key of more than {LONGEST_KEY} bytes")));
        }
        let entry = match Frame::parse(message.bytes().slice_ref(json)) {
            Ok(Frame::One(entry)) => entry,
            Ok(Frame::Batch(..)) => return Err(fault("is not an object")),
            Err(why) => return Err(fault(&format!("cannot be inspected: {why}"))),
        };
        match entry.ask() {
            Some(kind) if entry.is(kind.method()) => asks.push(raw_ask(key, kind, &entry)),
            _ if entry.is(ROOTS) => {}
            _ => return Err(fault("has an unknown method")),
        }
    }
    Ok(with_baggage(asks, message))
}

pub fn raw_ask(key: &str, kind: Kind, request: &Message) -> RawAsk {
    let params = params_of(request);
    RawAsk { key: key.to_owned(), kind, baggage: request.bytes().len().saturating_sub(params.len()), params }
}

/// A request's params, as a slice of its bytes. With none, they are `null`.
pub fn params_of(request: &Message) -> Bytes {
    match request.params() {
        Some(params) => request.bytes().slice_ref(params),
        None => Bytes::from_static(b"null"),
    }
}

/// Counts the rest of the message that the asks came in against each of them, since it is held or stored with them.
pub fn with_baggage(mut asks: Vec<RawAsk>, message: &Message) -> Vec<RawAsk> {
    let params: usize = asks.iter().map(|ask| ask.params.len()).sum();
    for ask in &mut asks {
        ask.baggage = message.bytes().len().saturating_sub(params);
    }
    asks
}

/// Whether this entry of `inputRequests` asks for the host's roots.
pub fn is_roots(entry: &[u8]) -> bool {
    splice::text(entry, &["method"]).is_some_and(|method| method == ROOTS)
}

/// Whether the message has `inputRequests`, and they all ask for roots.
pub fn asks_only_for_roots(message: &Message) -> bool {
    let Some(Ok(entries)) = message.input_requests().map(splice::try_members) else { return false };
    message.ask().is_none() && entries.iter().all(|(_, entry)| is_roots(entry))
}

/// A request's `inputResponses`, by key.
pub fn responses(request: &Message) -> Vec<(String, Bytes)> {
    let Some(responses) = request.input_responses() else { return Vec::new() };
    let members = splice::members(responses);
    members.into_iter().map(|(key, json)| (key.into(), request.bytes().slice_ref(json))).collect()
}

/// The kind of the first of a request's `inputResponses` that looks like the answer to an ask.
pub fn first_answer_kind(request: &Message) -> Option<Kind> {
    responses(request).iter().find_map(|(_, response)| policy::answer_kind(response))
}
