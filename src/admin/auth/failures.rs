//! The log of sign-ins and decisions that were turned down.
//!
//! Anyone who reaches the port can cause a line, so only so many are written in a minute. Strangers and those who
//! have shown their credentials each have their own share, so that the first cannot drown out the second.

use std::time::Duration;

use http::StatusCode;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::admin::respond::HttpError;
use crate::id::ApprovalId;
use crate::text::Visible;

const MOST_LINES: u32 = 30;
const WINDOW: Duration = Duration::from_mins(1);
const LONGEST_CAUSE: usize = 400;

#[derive(Default)]
pub struct FailureLog {
    of_strangers: Mutex<Share>,
    of_known: Mutex<Share>,
}

/// The failures of the current window, which opens with the first of them.
#[derive(Default)]
struct Share {
    since: Option<Instant>,
    failures: u32,
}

impl FailureLog {
    /// `why` must hold nothing of the credential that was tried.
    pub fn sign_in(&self, why: &str) {
        if self.of_strangers.lock().has_room() {
            tracing::warn!("a sign-in failed: {}", Visible::line(why, LONGEST_CAUSE));
        }
    }

    /// `actor` is who was authenticated, if anyone was.
    pub fn decision(&self, actor: Option<&str>, approval: Option<&ApprovalId>, error: &HttpError) {
        let share = if actor.is_some() { &self.of_known } else { &self.of_strangers };
        if !share.lock().has_room() {
            return;
        }
        let why = match error.status {
            // These may quote the edit or the answer, and no prompt is ever logged.
            StatusCode::BAD_REQUEST => "it cannot be read",
            StatusCode::UNPROCESSABLE_ENTITY => "its edit or its answer is missing, or does not pass",
            _ => &error.message,
        };
        // The sender wrote the id, and may have put anything in its place.
        let approval = approval.map(ApprovalId::as_str).filter(|id| id.starts_with("apr_"));
        tracing::warn!(
            actor = actor.map(|name| tracing::field::display(Visible::name(name))),
            approval = approval.map(|id| tracing::field::display(Visible::line(id, 40))),
            status = error.status.as_u16(),
            "a decision failed: {}",
            Visible::line(why, LONGEST_CAUSE)
        );
    }
}

impl Share {
    /// Counts a failure, and says whether it gets a line.
    fn has_room(&mut self) -> bool {
        if self.since.is_some_and(|since| since.elapsed() >= WINDOW) {
            if self.failures > MOST_LINES {
                tracing::warn!("{} failures at the admin port were not logged", self.failures - MOST_LINES);
            }
            *self = Self::default();
        }
        self.since.get_or_insert_with(Instant::now);
        self.failures = self.failures.saturating_add(1);
        if self.failures == MOST_LINES + 1 {
            tracing::warn!(
                "there are many failures at the admin port, so the rest of this minute's are only counted"
            );
        }
        self.failures <= MOST_LINES
    }
}
