//! assent is a sidecar proxy between an MCP host and its servers. Traffic passes unchanged, except where a server
//! asks for the host's model or the host's user. Those requests are checked, metered, approved and recorded.
//!
//! The modules are listed here from the top down, and each uses only those below it.
//! `docs/architecture.md` has the map. The library serves the `assent` binary, and promises no stable API.

pub mod cli;

pub mod admin;
pub mod front;

pub mod relay;
pub mod upstream;

pub mod carrier;

pub mod gate;
pub mod history;

pub mod approval;
pub mod provider;

pub mod flight;

pub mod ledger;

pub mod oauth;

pub mod net;
pub mod policy;

pub mod config;
pub mod telemetry;

pub mod wire;

pub mod chance;
pub mod cost;
pub mod id;
pub mod memory;
pub mod offload;
pub mod private;
pub mod text;
pub mod time;

#[cfg(test)]
mod manual;

// The property tests share their properties with the fuzz targets, which know this crate by its name.
#[cfg(test)]
extern crate self as assent;
#[cfg(test)]
#[path = "../fuzz/src/lib.rs"]
mod properties;

#[cfg(test)]
mod simulation;
