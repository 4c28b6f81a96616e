//! assent as a server's OAuth client. A sender needs only [`Authorizer::send`].
//!
//! ```text
//! request ─ token ─→ server ─ 401 or 403 → challenge → discovery → renewal ─ new token ─→ the request again
//!                                                                     │
//!                       another process's token, a refresh, client credentials, or a sign-in by the browser
//! ```
//!
//! | files | job |
//! |---|---|
//! | `authorizer`, `login` | the two ways in: for a server's requests, and for the user's commands |
//! | `party` | one server with its settings, which `renewal` and `refresh` give their methods |
//! | `challenge`, `scopes`, `discovery` | what the server wants, and from which issuer |
//! | `reach`, `web` | where a server may lead assent, and the requests that go nowhere else |
//! | `registration`, `exchange` | who assent is to the issuer, and the token endpoint |
//! | `sign_in`, `browser`, `callback` | one tab for all processes, how it is opened, and the port that it comes back to |
//! | `token_file`, `account` | what one user's processes share, and the locks by which they take turns |
//! | `openid`, `id_token` | apart from all that: a reviewer's sign-in to the inbox, and who the issuer says they are |

mod account;
mod authorizer;
mod browser;
mod callback;
mod challenge;
mod discovery;
mod error;
mod exchange;
mod id_token;
mod login;
mod openid;
mod party;
mod reach;
mod refresh;
mod registration;
mod renewal;
mod scopes;
mod sign_in;
mod token_file;
mod web;

pub use self::authorizer::{Authorizer, Prompting};
pub use self::error::OAuthError;
pub use self::id_token::Person;
pub use self::login::{Login, SignedIn};
pub use self::openid::{OpenId, SignInSecrets};
pub use self::refresh::finish_refreshes;
