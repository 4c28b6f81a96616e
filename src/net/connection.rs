//! One accepted connection, and how it is closed without losing a request.
//!
//! A client that keeps a connection alive may be sending a request just as the connection is closed. It cannot know
//! whether that request was acted on, so it fails it. A connection that is to close therefore says so in its next
//! response, and is closed unannounced only once it has lain idle.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderValue, Request, Response, header};
use hyper::body::{Body, Frame, Incoming, SizeHint};
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use tokio_util::sync::CancellationToken;

use super::paced::Paced;

#[derive(Default)]
struct Activity {
    /// How often a request has begun or a response has ended. It is odd while a request is being served.
    steps: AtomicU64,
    is_closing: AtomicBool,
}

/// Serves the connection until its client closes it, or until `close` is cancelled and it has been idle for `linger`.
///
/// From `close` on, a request in progress is polled at least once in every `linger`.
pub fn serve<B, F, H>(
    builder: &http1::Builder,
    socket: Paced,
    close: CancellationToken,
    linger: Duration,
    handle: H,
) -> impl Future<Output = ()> + use<B, F, H>
where
    H: Fn(Request<Incoming>) -> F + Send + 'static,
    B: Body<Data = Bytes, Error: std::error::Error + Send + Sync> + Unpin + Send + 'static,
    F: Future<Output = Response<B>> + Send + 'static,
{
    let activity = Arc::<Activity>::default();
    let served = Arc::clone(&activity);
    let service = hyper::service::service_fn(move |request| {
        let serving = Serving::begin(&served);
        handle(request).map(|response| Ok::<_, Infallible>(serving.until_end_of(response)))
    });
    // Pinned inside the task, it would take its room there twice.
    let mut connection = Box::pin(builder.serve_connection(TokioIo::new(socket), service));
    async move {
        if close.run_until_cancelled(connection.as_mut()).await.is_some() {
            return;
        }
        activity.is_closing.store(true, Relaxed);
        loop {
            let steps = activity.steps.load(Relaxed);
            if Box::pin(tokio::time::timeout(linger, connection.as_mut())).await.is_ok() {
                return;
            }
            if steps.is_multiple_of(2) && activity.steps.load(Relaxed) == steps {
                break;
            }
        }
        // The last response may still be in hyper's buffer. If there has been none, there is nothing to wait for.
        if activity.steps.load(Relaxed) > 0 {
            connection.as_mut().graceful_shutdown();
            drop(connection.await);
        }
    }
}

/// Counts its connection as busy for as long as it lives.
struct Serving(Arc<Activity>);

impl Serving {
    fn begin(activity: &Arc<Activity>) -> Self {
        activity.steps.fetch_add(1, Relaxed);
        Self(Arc::clone(activity))
    }

    fn until_end_of<B>(self, mut response: Response<B>) -> Response<ServedBody<B>> {
        if self.0.is_closing.load(Relaxed) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response.map(|body| ServedBody { body, _serving: self })
    }
}

impl Drop for Serving {
    fn drop(&mut self) {
        self.0.steps.fetch_add(1, Relaxed);
    }
}

struct ServedBody<B> {
    body: B,
    _serving: Serving,
}

impl<B: Body + Unpin> Body for ServedBody<B> {
    type Data = B::Data;
    type Error = B::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<B::Data>, B::Error>>> {
        Pin::new(&mut self.body).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
