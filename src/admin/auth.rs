//! Who is at the admin port, and what they may do.
//!
//! An `identity` is a name, with the servers that it may see and decide for. The `keyring` knows whose a token is: it
//! holds the config's tokens and the `kept_token`, and limits `guesses` at them. A browser shows its token once, or
//! makes an `attempt` at the OpenID issuer, and `sign_in` then gives it `cookies`. A webhook's `callback` is known by
//! its signature. What is turned down goes to the log of `failures`.
//!
//! Handlers see none of this: they take one of the `extractors`, and do not run unless it succeeds. It gives them a
//! `scoped` port, which reaches nothing beyond that identity's servers.

mod attempt;
mod callback;
mod cookies;
mod extractors;
mod failures;
mod guesses;
mod identity;
mod kept_token;
mod keyring;
mod scoped;
mod sign_in;

pub use self::attempt::Attempt;
pub use self::cookies::CookieScope;
pub use self::extractors::{ApiReader, Entrance, Guarded, PostedDecision, Visitor};
pub use self::failures::FailureLog;
pub use self::guesses::WINDOW as GUESS_WINDOW;
pub use self::identity::{Actor, Identity};
pub use self::kept_token::kept_token;
pub use self::keyring::Keyring;
pub use self::scoped::ScopedPort;
pub use self::sign_in::{Credential, SignIns};
