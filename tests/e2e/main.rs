//! End-to-end tests. They run the real binary between a scripted host and a scripted server: see [`rig`].
//!
//! They are all one target, so that they are linked once.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

#[allow(dead_code, unused_imports)]
mod rig;

mod budgets;
mod carriers;
mod cases;
mod grants;
mod in_host;
mod inbox;
mod refusals;
mod review;
mod transports;
mod waiting;
mod webhook;
mod wrap;
