//! The admin port: probes for anyone, and the inbox and decisions for those with credentials.
//!
//! Loopback is no credential here, because the servers that assent guards run on the same loopback.
//!
//! A request enters at `routes`, where `site` says whether it came by a name of this port. `auth` finds out who
//! sent it, and `probes`, `api` or `inbox` answers it, with as much of the `port` as that sender may use. `fields` reads
//! its query or its form, `memory` bounds what it may hold, and `respond` writes the response.

mod api;
mod auth;
mod fields;
mod inbox;
mod memory;
mod port;
mod probes;
mod respond;
mod routes;
mod site;

pub use self::auth::kept_token;
pub use self::port::AdminPort;
pub use self::routes::serve;
