//! Moves an exchange on, one step at a time, by polling all that it waits for.

use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::{FutureExt, StreamExt};
use http::StatusCode;

use super::draft::Continuity;
use super::governed;
use super::state::{Exchange, Wait};
use crate::carrier::Call;
use crate::net::Payload;
use crate::relay::Released;
use crate::wire::{Era, Reason, rpc};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Step {
    /// Something happened, which may have added to the reply.
    Taken,
    /// Nothing more will come.
    Done,
}

impl Exchange {
    pub(super) fn poll_step(&mut self, cx: &mut Context<'_>) -> Poll<Step> {
        if self.waits.is_empty() {
            self.ends.release_side_channel();
        } else if self.mount.is_cut_off() {
            self.cut_off();
            return Poll::Ready(Step::Taken);
        }
        match self.ends.poll_side_channel(cx) {
            Poll::Ready(Some(message)) => {
                let accepts_stream = self.accepts_stream();
                self.reply.push_own(&message, accepts_stream);
                return Poll::Ready(Step::Taken);
            }
            Poll::Ready(None) => self.ends.close_side_channel(),
            // The host will resume, and get what is still to come on that stream.
            Poll::Pending if self.waits.is_empty() && self.reply.continuity == Continuity::Resumable => {
                self.ends.close_side_channel();
            }
            Poll::Pending => {}
        }
        for index in 0..self.waits.len() {
            if self.poll_wait(index, cx).is_ready() {
                // With the stream gone, a shutdown has nothing left to end.
                if let [Wait::Stopping(_)] = &*self.waits {
                    self.waits.clear();
                }
                return Poll::Ready(Step::Taken);
            }
        }
        if self.waits.is_empty() && !self.ends.has_side_channel() {
            Poll::Ready(self.fail_unanswered())
        } else {
            Poll::Pending
        }
    }

    fn poll_wait(&mut self, index: usize, cx: &mut Context<'_>) -> Poll<()> {
        match self.waits.get_mut(index) {
            Some(Wait::Reply(sending)) => {
                let reply = ready!(sending.poll_unpin(cx));
                self.waits.swap_remove(index);
                self.take_reply(reply);
            }
            Some(Wait::Events(events)) => {
                if let Some(event) = ready!(events.poll_next_unpin(cx)) {
                    self.take_event(event);
                } else {
                    self.waits.swap_remove(index);
                    self.reply.set_continuity(Continuity::Broken);
                }
            }
            Some(Wait::Held(call, held)) => {
                let released = ready!(held.poll_unpin(cx));
                let call = Arc::clone(call);
                self.waits.swap_remove(index);
                self.take_released(call, released);
            }
            Some(Wait::Stopping(stopping)) => {
                ready!(stopping.poll_unpin(cx));
                self.waits.clear();
            }
            None => return Poll::Pending,
        }
        Poll::Ready(())
    }

    fn take_released(&mut self, call: Arc<Call>, released: Released) {
        match released {
            Released::Forward(request) => {
                // The response is now due in the reply to this request, whatever became of earlier streams.
                self.reply.set_continuity(Continuity::Intact);
                if call.is_governed() {
                    let session = Arc::clone(&self.ends.session);
                    let sending = governed::send(session, Arc::clone(&self.ends.head), call, request);
                    self.waits.push(Wait::Reply(sending.boxed()));
                } else {
                    self.send(Some(Payload::Frame(request.into())));
                }
            }
            Released::Respond(response) => {
                if call.era() == Era::Modern && response.error_code() == Some(rpc::HEADER_MISMATCH) {
                    self.reply.status = StatusCode::BAD_REQUEST;
                }
                self.reply.push(&response);
            }
            Released::Refuse(error) => {
                // SDKs drop the body of a 403 or a 429. Only this one status is the spec's.
                let is_missing = error.error_code() == Some(rpc::MISSING_CAPABILITY);
                self.reply.status = if is_missing { StatusCode::BAD_REQUEST } else { StatusCode::OK };
                self.reply.push(&error);
            }
            Released::Ended => {}
        }
    }

    /// Some SDKs wait for ever on a stream that merely ends, so each call gets an error, unless the host can resume it.
    fn cut_off(&mut self) {
        self.waits.clear();
        self.ends.close_side_channel();
        if self.reply.continuity != Continuity::Resumable {
            let why = "assent shut down before the server had responded, so the call may have run";
            let status = if self.calls.is_empty() { StatusCode::SERVICE_UNAVAILABLE } else { StatusCode::OK };
            self.fail(status, &Reason::Unavailable.because(why).key("limits.drain"));
        }
    }

    /// The last step. It ends the calls that it fails, so the one after it is [`Step::Done`].
    fn fail_unanswered(&mut self) -> Step {
        if self.reply.continuity != Continuity::Broken || self.calls.iter().all(|call| call.is_finished()) {
            return Step::Done;
        }
        let server = self.mount.pool().name();
        let refusal =
            Reason::Unavailable.because(format!("the server {server} ended its reply without a response"));
        self.fail(self.reply.status, &refusal);
        Step::Taken
    }
}
