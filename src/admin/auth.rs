//! Who is at the admin port.

use std::io::{self, Write};
use std::path::Path;

use http::{HeaderMap, StatusCode, header};

use super::Admin;
use super::guesses::{TooMany, UNGUESSABLE};
use super::respond::Failure;
use crate::config::{Location, Role, Secret};
use crate::id;
use crate::ledger::{Ledger, LedgerError, private_file};

/// The name of whoever has the admin token.
const ADMIN: &str = "admin";

#[derive(Clone, Debug)]
pub struct Identity {
    /// What receipts give as `actor`.
    pub name: String,
    pub role: Role,
}

impl Identity {
    /// The actor, if this one may decide and revoke.
    pub fn into_approver(self) -> Result<String, Failure> {
        match self.role {
            Role::Approve => Ok(self.name),
            Role::Audit => Err(Failure::new(
                StatusCode::FORBIDDEN,
                "this token has the role `audit`, which may only read",
            )),
        }
    }
}

impl Admin {
    /// Whose token passes `test`, and that token.
    pub(super) fn holder(&self, test: impl Fn(&Secret) -> bool) -> Option<(Identity, Secret)> {
        let config = self.config.load();
        let admin = &config.settings.admin;
        let own = self.admin_token();
        let own = own.as_ref().map(|token| (ADMIN, token, Role::Approve));
        let named = admin.approvers.iter().map(|approver| (&*approver.name, &approver.token, approver.role));
        let (name, token, role) = named.chain(own).find(|(_, token, _)| test(token))?;
        Some((Identity { name: name.to_owned(), role }, token.clone()))
    }

    pub(super) fn admin_token(&self) -> Option<Secret> {
        self.config.load().settings.admin.token.clone().or_else(|| self.kept_token.clone())
    }

    /// Whose token `given` is. A wrong one counts as a guess.
    pub(super) fn guess(&self, given: &[u8]) -> Result<Option<(Identity, Secret)>, Failure> {
        let holder = self.holder(|known| known.matches(given));
        self.guesses.lock().judge(given, holder).map_err(|TooMany| {
            let why = format!(
                "too many wrong tokens were tried; wait a minute, or use a token of at least {UNGUESSABLE} characters"
            );
            Failure::new(StatusCode::TOO_MANY_REQUESTS, why)
        })
    }

    /// Whose token is in `Authorization`, if anyone's is.
    pub(super) fn bearer(&self, headers: &HeaderMap) -> Result<Option<Identity>, Failure> {
        let holder = bearer_token(headers).map_or(Ok(None), |given| self.guess(given))?;
        Ok(holder.map(|(identity, _)| identity))
    }

    pub(super) fn require_bearer(&self, headers: &HeaderMap) -> Result<Identity, Failure> {
        let why = "send the admin token or an approver's as `Authorization: Bearer`";
        self.bearer(headers)?.ok_or_else(|| Failure::new(StatusCode::UNAUTHORIZED, why))
    }
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"Bearer ").then(|| token.trim_ascii())
}

/// The random admin token that is kept with the ledger, and where it is. The first caller makes it.
pub async fn kept_token(ledger: &Ledger) -> io::Result<(Secret, String)> {
    let (token, place) = match ledger.location() {
        Location::File(file) => {
            let path = file.with_added_extension("token");
            (token_in(&path, ledger).await?, path.display().to_string())
        }
        Location::Postgres(_) => {
            #[expect(
                clippy::redundant_closure_for_method_calls,
                reason = "the method is tied to one lifetime"
            )]
            let token = ledger.write(|tx| tx.admin_token()).await.map_err(io::Error::other)?;
            (token, "the ledger's table `meta`".to_owned())
        }
    };
    Ok((Secret::try_from(token).map_err(io::Error::other)?, place))
}

async fn token_in(path: &Path, ledger: &Ledger) -> io::Result<String> {
    if !path.exists() {
        // Under the ledger's lock, so that processes which start together agree on one.
        let file = path.to_owned();
        ledger.write(move |_| Ok::<_, LedgerError>(create(&file)?)).await.map_err(io::Error::other)?;
    }
    std::fs::read_to_string(path)
}

fn create(path: &Path) -> io::Result<()> {
    if path.exists() {
        return Ok(());
    }
    let draft = path.with_added_extension("new");
    writeln!(private_file().create(true).truncate(true).open(&draft)?, "{}{}", id::random(), id::random())?;
    std::fs::rename(draft, path)
}
