//! An exchange as an HTTP response: whole, or as a stream of events.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode, header};
use http_body_util::Full;
use hyper::body::Frame;

use super::draft::ReplyForm;
use super::state::{Exchange, FIRST_KEEP_ALIVE};
use super::steps::Step;
use crate::front::mount::Mount;
use crate::front::session::HostSession;
use crate::memory::{self, Lane};
use crate::net::{Inbound, headers};
use crate::wire::sse::SseEvent;

const KEEP_ALIVE: Duration = Duration::from_secs(15);
/// How long an `initialize` waits for the ledger. It passes after that, as all traffic with no ask must.
const COMMIT: Duration = Duration::from_secs(2);
/// Events that are ready together go out in one write, up to about this size.
const CHUNK: usize = 64 << 10;

pub enum ResponseBody {
    Whole(Full<Bytes>),
    Stream(Box<Exchange>),
}

/// Runs an exchange until its reply is whole or has to be a stream. A stream's body runs the rest.
pub async fn run(
    mount: Arc<Mount>,
    session: Arc<HostSession>,
    head: Parts,
    body: Option<Inbound>,
    limit: usize,
) -> Response<ResponseBody> {
    let mut exchange = Exchange::begin(mount, session, head, body, limit);
    poll_fn(|cx| exchange.poll_head(cx)).await;
    // Once the host has its session, a crash must not cost it the capabilities.
    if let Some(commit) = exchange.negotiation.take() {
        drop(Box::pin(tokio::time::timeout(COMMIT, commit)).await);
    }
    exchange.into_response()
}

pub fn response(status: StatusCode, headers: HeaderMap, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

/// A response with this JSON, or with no body.
pub fn whole(status: StatusCode, mut headers: HeaderMap, json: Option<Bytes>) -> Response<ResponseBody> {
    if json.is_some() {
        headers::set_type(&mut headers, headers::JSON);
    }
    let body = memory::leaving(Lane::ToHost, json.unwrap_or_default());
    response(status, headers, ResponseBody::Whole(Full::new(body)))
}

impl Exchange {
    /// Ready when the reply is whole, or has to be a stream.
    fn poll_head(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        while !self.reply.is_stream() {
            match self.poll_step(cx) {
                Poll::Ready(Step::Taken) => {}
                Poll::Ready(Step::Done) => break,
                Poll::Pending => {
                    let Some(timer) = &mut self.keep_alive else { return Poll::Pending };
                    ready!(timer.as_mut().poll(cx));
                    // A keep-alive is due, and only a stream can carry one.
                    self.reply.form = ReplyForm::Stream;
                    self.reply.status = StatusCode::OK;
                }
            }
        }
        Poll::Ready(())
    }

    fn into_response(mut self: Box<Self>) -> Response<ResponseBody> {
        let status = self.reply.status;
        let mut headers = std::mem::take(&mut self.reply.headers);
        match self.reply.form {
            ReplyForm::Message | ReplyForm::Batch => whole(status, headers, self.reply.take_whole()),
            ReplyForm::Opaque => {
                let body = self.reply.take_whole().unwrap_or_default();
                response(status, headers, ResponseBody::Whole(Full::new(body)))
            }
            ReplyForm::Stream => {
                if !headers::has_type(&headers, &headers::EVENT_STREAM) {
                    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-cache"));
                    headers.insert("x-accel-buffering", HeaderValue::from_static("no"));
                }
                headers::set_type(&mut headers, headers::EVENT_STREAM);
                let status = if status == StatusCode::ACCEPTED { StatusCode::OK } else { status };
                response(status, headers, ResponseBody::Stream(self))
            }
        }
    }

    fn poll_chunk(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let Some(chunk) = self.reply.take_verbatim() {
            return Poll::Ready(Some(chunk));
        }
        let mut chunk = BytesMut::new();
        let has_ended = loop {
            self.reply.encode(&mut chunk, CHUNK);
            if chunk.len() >= CHUNK {
                break false;
            }
            match self.poll_step(cx) {
                Poll::Ready(Step::Taken) => {}
                Poll::Ready(Step::Done) => break true,
                Poll::Pending => break false,
            }
        };
        if !has_ended && !self.reply.is_mid_event() && self.poll_keep_alive(cx).is_ready() {
            SseEvent::keep_alive().encode(&mut chunk);
        }
        if !chunk.is_empty() {
            Poll::Ready(Some(chunk.freeze()))
        } else if has_ended {
            Poll::Ready(None)
        } else {
            Poll::Pending
        }
    }

    /// An HTTP server keeps its own streams alive. assent does it where it makes the host wait, or is the server.
    fn poll_keep_alive(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let has_side_channel = self.ends.has_side_channel();
        if self.keep_alive.is_none() && (has_side_channel || self.ends.session.upstream.is_bridged()) {
            let delays_a_call = has_side_channel && !self.calls.is_empty();
            let first = if delays_a_call { FIRST_KEEP_ALIVE } else { KEEP_ALIVE };
            self.keep_alive = Some(Box::pin(tokio::time::sleep(first)));
        }
        let Some(timer) = &mut self.keep_alive else { return Poll::Pending };
        ready!(timer.as_mut().poll(cx));
        timer.as_mut().reset(tokio::time::Instant::now() + KEEP_ALIVE);
        Poll::Ready(())
    }
}

impl hyper::body::Body for ResponseBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        match self.get_mut() {
            Self::Whole(whole) => Pin::new(whole).poll_frame(cx),
            Self::Stream(exchange) => {
                exchange.poll_chunk(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        matches!(self, Self::Whole(whole) if whole.is_end_stream())
    }

    fn size_hint(&self) -> hyper::body::SizeHint {
        if let Self::Whole(whole) = self { whole.size_hint() } else { hyper::body::SizeHint::default() }
    }
}
