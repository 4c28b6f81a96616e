//! End-to-end tests. They run the real binary between a scripted host and a scripted server: see [`rig`].
//!
//! They are all one target, so that they are linked once.

#![cfg(unix)]
#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::unwrap_used)]

mod rig;

mod audit;
mod blocks;
mod budgets;
mod carriers;
mod cases;
mod catalog;
mod check;
mod collector;
mod config;
mod fleet;
mod forms;
mod grants;
mod history;
mod in_host;
mod inbox;
mod lifetime;
mod loops;
#[cfg(target_os = "linux")]
mod memory;
mod notify;
mod oauth;
mod parked;
mod provider_answers;
mod provider_failures;
mod provider_quirks;
mod provider_reasoning;
mod provider_spend;
mod providers;
mod quorums;
mod refusals;
mod reload;
mod replicas;
mod review;
mod routing;
mod rust_sdk;
mod status;
mod storage;
mod teams;
mod terminal;
mod tool_calls;
mod tool_sending;
mod tool_views;
mod transports;
mod upgrades;
mod usage;
mod waiting;
mod webhook;
mod wrap;
