//! The admin port's responses, and how its errors become statuses.

use axum::response::IntoResponse;
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderName, HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Full};

use super::auth::GUESS_WINDOW;
use crate::approval::DecideError;
use crate::ledger::LedgerError;
use crate::memory::Room;
use crate::net::{BodyError, headers};

/// A response whose body is whole.
pub type Response = http::Response<Full<Bytes>>;

pub fn with_type(status: StatusCode, content_type: HeaderValue, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    } else if status == StatusCode::TOO_MANY_REQUESTS {
        response.headers_mut().insert(header::RETRY_AFTER, GUESS_WINDOW.as_secs().into());
    }
    response.headers_mut().extend([
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-store")),
        (header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff")),
    ]);
    response
}

pub fn text(status: StatusCode, line: &str) -> Response {
    with_type(status, HeaderValue::from_static("text/plain; charset=utf-8"), format!("{line}\n"))
}

pub fn json(status: StatusCode, value: &impl serde::Serialize) -> Response {
    with_type(status, headers::JSON, serde_json::to_vec(value).unwrap_or_default())
}

/// The response, which keeps its room until it has been sent.
pub fn in_room(room: Room, response: Response) -> Response {
    response.map(|body| {
        // A `Full` has its bytes at once.
        let bytes = body.collect().now_or_never().and_then(Result::ok).unwrap_or_default().to_bytes();
        Full::new(room.attach(bytes))
    })
}

/// Sends the browser on with a GET. `location` may be relative.
pub fn redirect(location: &str) -> Response {
    with_header(text(StatusCode::SEE_OTHER, "see other"), header::LOCATION, location)
}

pub fn with_header(mut response: Response, name: HeaderName, value: &str) -> Response {
    if let Ok(value) = HeaderValue::from_str(value) {
        response.headers_mut().insert(name, value);
    }
    response
}

/// `prefix` is the path of `admin.public_url`.
pub fn with_next_page(response: Response, prefix: &str, path: &str) -> Response {
    with_header(response, header::LINK, &format!("<{prefix}{path}>; rel=\"next\""))
}

/// Why a request failed. The API sends it as JSON, and the inbox as a page.
#[derive(Clone, Debug)]
pub struct HttpError {
    pub status: StatusCode,
    pub message: String,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl std::fmt::Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub fn bad_request(message: impl std::fmt::Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "there is nothing at this path")
    }
}

impl IntoResponse for HttpError {
    /// The error rides along in the response's extensions, where the inbox finds it to make a page of it.
    fn into_response(self) -> axum::response::Response {
        let mut response = json(self.status, &serde_json::json!({ "error": self.message }));
        response.extensions_mut().insert(self);
        response.into_response()
    }
}

impl From<LedgerError> for HttpError {
    fn from(error: LedgerError) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, error)
    }
}

impl From<BodyError> for HttpError {
    fn from(error: BodyError) -> Self {
        let status = match error {
            BodyError::TooLong => StatusCode::PAYLOAD_TOO_LARGE,
            BodyError::Shortage(_) => StatusCode::SERVICE_UNAVAILABLE,
            BodyError::Cut(_) | BodyError::Compression(_) => StatusCode::BAD_REQUEST,
        };
        Self::new(status, error)
    }
}

impl From<DecideError> for HttpError {
    fn from(error: DecideError) -> Self {
        let status = match error {
            DecideError::Unknown => StatusCode::NOT_FOUND,
            DecideError::Closed(_)
            | DecideError::Overtaken { .. }
            | DecideError::WrongDigest
            | DecideError::Revised => StatusCode::CONFLICT,
            DecideError::Invalid { .. } | DecideError::NoAnswer => StatusCode::UNPROCESSABLE_ENTITY,
            DecideError::NoVote(_) | DecideError::OwnAsk => StatusCode::FORBIDDEN,
            DecideError::Ledger(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}
