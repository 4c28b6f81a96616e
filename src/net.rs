//! Sockets, HTTP and lines. Nothing here knows what a message means.
//!
//! | files | job |
//! |---|---|
//! | `connector`, `client`, `collector` | outgoing sockets, the HTTP client, and its form for OTLP exporters |
//! | `dialer`, `forward_proxy`, `tls` | the way to an origin: through a company's proxy, and with which certificates |
//! | `listener`, `connection`, `paced`, `crowd` | incoming connections, and which of them are closed when room is short |
//! | `headers`, `cookies`, `compression` | which headers cross a proxy, a client's cookies, and a compressed body |
//! | `body`, `lines`, `stdio`, `gathering` | reading one message within a limit and a budget of memory |
//! | `inbound` | what was read: a frame, or a fault |
//! | `governed` | the mark of a call that is sent only once, and only while its caller waits |
//! | `queue`, `backlog`, `turns` | messages that wait for a slow reader, and fairness between streams |

pub mod backlog;
mod body;
mod client;
mod collector;
mod compression;
mod connection;
mod connector;
mod cookies;
mod crowd;
mod dialer;
mod environment;
mod forward_proxy;
mod gathering;
mod governed;
pub mod headers;
mod inbound;
pub mod lines;
pub mod listener;
mod paced;
pub mod queue;
pub mod stdio;
pub mod tls;
mod turns;

pub use self::body::{BodyError, HttpBody, gather_body, read_body, read_message};
pub use self::client::{Body, Client, SendError, is_redirect};
pub use self::collector::Collector;
pub use self::compression::Compression;
pub use self::connector::{Connector, Socket, host_of, tcp};
pub use self::cookies::CookieJar;
pub use self::crowd::Crowd;
pub use self::environment::withhold_secrets;
pub use self::forward_proxy::{ForwardProxy, UnusableProxy};
pub use self::gathering::{Gathering, Shortage};
pub use self::governed::GovernedCall;
pub use self::inbound::{Fault, FaultCause, Inbound, Payload, parse};
pub use self::turns::taking_turns;
