//! Decisions, from wherever they come. The first one wins, unless it is a `vote` toward a quorum.
//!
//! `standing` says whether an approval can still be decided, `proposal` checks what an approval brings with it, and
//! `commit` records the decision.

mod commit;
mod proposal;
mod standing;
mod vote;
