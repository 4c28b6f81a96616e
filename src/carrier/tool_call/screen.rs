//! A new tool call: hidden, rate, and then the gate's pin and rules.

use std::sync::Arc;

use super::refusal::{refused, unknown_tool};
use super::{review, send};
use crate::carrier::link::{Call, Link};
use crate::carrier::result::retry;
use crate::carrier::senders::{MakeSenders, Senders};
use crate::carrier::verdict::{Job, Next};
use crate::carrier::{handle, inputs, state};
use crate::config::Terms;
use crate::flight::Carrier;
use crate::gate::{Screened, Throttled};
use crate::memory;
use crate::policy::Asker;
use crate::wire::{Kind, Reason, Refusal, rpc};

/// The job of a tool call that is governed. `None` for any other call, and in observe mode.
pub fn intercept(link: &Arc<Link>, call: &Arc<Call>, senders: MakeSenders<'_>) -> Option<Job> {
    let request = call.request();
    let own_state = state::own_in(request);
    // A call that was admitted finishes as a reviewed one, even if a reload has ended the governing.
    if let Some(handle) = own_state.as_ref().filter(|state| state::is_call_handle(state)) {
        call.mark_governed();
        let resumed = review::resume(Arc::clone(link), Arc::clone(call), handle.clone(), senders());
        return Some(Box::pin(review::while_host_stays(Arc::clone(link), resumed)));
    }
    if !link.governs_tools() || !request.is(rpc::TOOL_CALL) {
        return None;
    }
    if link.observes() {
        tokio::spawn(Arrived::new(link, call).observe());
        return None;
    }
    call.mark_governed();
    Some(match own_state.filter(|state| state::is_ask_handle(state)) {
        Some(handle) => Box::pin(govern_retry(Arc::clone(link), Arc::clone(call), handle, senders())),
        None => Box::pin(govern(Arrived::new(link, call), senders())),
    })
}

/// A host sees the handle of a server's asks only in a call that took no review. While those asks are open, a retry is
/// that call going on. Once their answers have been delivered, it would have the tool run again, and so is a new call.
async fn govern_retry(
    link: Arc<Link>,
    call: Arc<Call>,
    handle: String,
    senders: Arc<dyn Senders>,
) -> Result<Next, Refusal> {
    let ticket = match handle::find_flight(&link, &call, handle, Carrier::Result).await {
        Ok(ticket) => ticket,
        Err(refusal) => return Ok(refused(&call, &refusal)),
    };
    match retry::resume_once(&link, &call, ticket, Arc::clone(&senders)).await? {
        Some(next) => Ok(next),
        None => govern(Arrived::new(&link, &call), senders).await,
    }
}

async fn govern(arrived: Arrived, senders: Arc<dyn Senders>) -> Result<Next, Refusal> {
    let link = Arc::clone(&arrived.link);
    let call = Arc::clone(&arrived.call);
    let is_hidden = matches!(arrived.stopped_by, Some(Stop::Hidden(_)));
    match arrived.screen().await {
        Ok(Screened::Free(permit)) => send::unreviewed(&link, &call, &permit, senders).await,
        Ok(Screened::Reviewed(admission)) => {
            let admitted = Box::pin(review::admit(Arc::clone(&link), call, *admission, senders));
            review::while_host_stays(link, admitted).await
        }
        Err(_) if is_hidden => Ok(unknown_tool(&call, &call.request().subject().unwrap_or_default())),
        Err(refusal) => Ok(refused(&call, &refusal)),
    }
}

/// A call that has had the checks which must follow the order of arrival.
struct Arrived {
    link: Arc<Link>,
    call: Arc<Call>,
    asker: Asker,
    terms: Arc<Terms>,
    /// Whether it counts against the rate.
    is_counted: bool,
    stopped_by: Option<Stop>,
}

enum Stop {
    /// By this config key.
    Hidden(&'static str),
    Throttled(Throttled),
}

impl Arrived {
    fn new(link: &Arc<Link>, call: &Arc<Call>) -> Self {
        let terms = link.terms();
        let asker = link.asker(Some(call));
        // A name that is missing, or that parsers would read differently, is refused as malformed by the gate.
        let hiding_key = match (&terms.policy.tools, call.request().subject()) {
            (Some(tools), Some(name)) => tools.hiding_key(&name),
            _ => None,
        };
        let is_counted = hiding_key.is_none() && !was_told_to_repeat(link, call, &terms);
        let stopped_by = match hiding_key {
            Some(key) => Some(Stop::Hidden(key)),
            None if !is_counted => None,
            None => link.gate.throttle(&asker, &terms, &[Kind::Tool]).err().map(Stop::Throttled),
        };
        Self { link: Arc::clone(link), call: Arc::clone(call), asker, terms, is_counted, stopped_by }
    }

    /// Records what would have become of the call, and that it was sent all the same.
    async fn observe(self) {
        let link = Arc::clone(&self.link);
        let params = inputs::params_of(self.call.request());
        let (asker, terms) = (self.asker.clone(), Arc::clone(&self.terms));
        if self.screen().await.is_err() {
            let _turn = memory::turn(params.len()).await;
            link.gate.record_observed_call(asker, terms, params).await;
        }
    }

    async fn screen(self) -> Result<Screened, Refusal> {
        let Self { link, call, asker, terms, is_counted, stopped_by } = self;
        match stopped_by {
            Some(Stop::Hidden(key)) => {
                let refusal = Reason::NotAllowed.because("the tool is hidden").key(key);
                Err(Box::pin(link.gate.refuse(asker, terms, vec![(Kind::Tool, None)], refusal)).await)
            }
            Some(Stop::Throttled(throttled)) => Err(throttled.refusal().await),
            None => {
                let params = inputs::params_of(call.request());
                let _turn = memory::turn(params.len()).await;
                link.gate.screen_call(asker, terms, params, is_counted).await
            }
        }
    }
}

/// Whether the call is one that was told `pending`, made again. It has spent its rate, and if it had to spend more,
/// its approval could expire before it may.
fn was_told_to_repeat(link: &Link, call: &Call, terms: &Terms) -> bool {
    if terms.policy.rate(Kind::Tool).is_none() || link.pending_calls.is_empty() {
        return false;
    }
    let digest = call.digest();
    link.pending_calls.has(&digest) && link.pending_calls.update(digest, std::mem::take)
}
