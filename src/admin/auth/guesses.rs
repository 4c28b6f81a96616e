//! A limit on guesses at the tokens, wherever they are made: in the sign-in form, or as `Authorization`.
//!
//! It is one limit for all comers, since the servers that assent guards share an address with its approvers. So
//! that they cannot lock those out, a token that is too long to guess works even when the limit is reached.

use std::time::Duration;

use tokio::time::Instant;

use crate::config::UNGUESSABLE;

const MOST_WRONG: u32 = 20;
pub const WINDOW: Duration = Duration::from_mins(1);

/// The wrong guesses of the current window, which opens with the first of them.
#[derive(Default)]
pub struct Guesses {
    since: Option<Instant>,
    wrong: u32,
}

/// The token was not judged.
#[derive(Debug, PartialEq, Eq)]
pub struct TooMany;

impl Guesses {
    /// Lets `holder`, the owner of the token `given`, be known. Once the limit is reached, a right guess and a
    /// wrong one get the same reply.
    pub fn judge<T>(&mut self, given: &[u8], holder: Option<T>) -> Result<Option<T>, TooMany> {
        if self.since.is_some_and(|since| since.elapsed() >= WINDOW) {
            *self = Self::default();
        }
        if self.wrong >= MOST_WRONG && (holder.is_none() || given.len() < UNGUESSABLE) {
            return Err(TooMany);
        }
        if holder.is_none() {
            self.since.get_or_insert_with(Instant::now);
            self.wrong += 1;
            if self.wrong == MOST_WRONG {
                tracing::warn!("the admin port was sent {MOST_WRONG} wrong tokens within a minute");
            }
        }
        Ok(holder)
    }
}

#[cfg(test)]
mod tests;
