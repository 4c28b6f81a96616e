//! The `admin` section: who may come to the admin port, and what each may see and do there.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{HttpUrl, Secret};
use crate::id::ServerName;
use crate::text::named_enum;

/// The length of a token that is too long to guess: 128 random bits, in base64.
pub const UNGUESSABLE: usize = 22;

/// The port for decisions, the inbox and probes.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Admin")]
pub struct AdminSettings {
    pub listen: SocketAddr,
    /// By default a random token is kept beside the ledger.
    pub token: Option<Secret>,
    /// The OpenID Connect issuer through which people sign in.
    pub oidc: Option<Oidc>,
    /// The people, groups and systems that may review. Receipts name them.
    pub approvers: Vec<Approver>,
    /// Where reviewers reach this port, if not at `listen`.
    pub public_url: Option<HttpUrl>,
}

impl Default for AdminSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 7401).into(),
            token: None,
            oidc: None,
            approvers: Vec::new(),
            public_url: None,
        }
    }
}

impl AdminSettings {
    /// Whether an approval by this entry's token counts toward a quorum. With an issuer none does, since someone with
    /// a token and a sign-in, under two names, could vote twice.
    pub fn token_votes(&self, approver: &Approver) -> bool {
        self.oidc.is_none()
            && approver.token.as_ref().is_some_and(|token| token.expose().len() >= UNGUESSABLE)
    }

    /// Each approver in words, and the issuer that vouches for them. They have nothing of a token or a secret.
    pub fn entries_in_words(&self) -> BTreeSet<String> {
        self.approvers.iter().map(Approver::in_words).chain(self.oidc.as_ref().map(Oidc::in_words)).collect()
    }
}

/// assent as a client of an OpenID Connect issuer. Its redirect URI is the admin port's `/sign-in/callback`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Oidc {
    pub issuer: HttpUrl,
    pub client_id: String,
    /// A public client has none.
    pub client_secret: Option<Secret>,
    /// The claim that names a person. If it is `email`, the address must be verified.
    #[serde(default = "Oidc::default_name_claim")]
    pub name_claim: String,
    /// The claim that lists a person's groups.
    #[serde(default = "Oidc::default_groups_claim")]
    pub groups_claim: String,
    /// Asked for beside `openid`. By default `email` and `profile`, and `groups` if the issuer lists that scope.
    pub scopes: Option<Vec<String>>,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
}

impl Oidc {
    fn in_words(&self) -> String {
        let Self { issuer: HttpUrl(url), client_id, name_claim, groups_claim, .. } = self;
        let issuer = url.origin().ascii_serialization() + url.path().trim_end_matches('/');
        format!("issuer {issuer}: client {client_id}, names in {name_claim}, groups in {groups_claim}")
    }

    fn default_name_claim() -> String {
        "email".to_owned()
    }

    fn default_groups_claim() -> String {
        "groups".to_owned()
    }
}

/// A `name` with a `token`; or, with `admin.oidc`, a `name` or a `group` that signs in through the issuer.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approver {
    pub name: Option<String>,
    pub token: Option<Secret>,
    pub group: Option<String>,
    /// The only servers that this entry is for. By default, all.
    pub servers: Option<Vec<ServerName>>,
    #[serde(default)]
    pub role: Role,
}

impl Approver {
    /// Whether receipts use this name for a decider who is no approver.
    pub fn is_reserved(name: &str) -> bool {
        ["", "admin", "webhook", "link", "host"].contains(&name.trim())
    }

    /// Whether this entry is for someone whom the issuer calls `name`, and puts in `groups`.
    ///
    /// An entry with a token is for whoever holds that, so taking its name at the issuer gains nothing. Only ASCII
    /// letters match in either case, since others, such as the Kelvin sign, fold into someone else's address.
    pub fn admits(&self, name: &str, groups: &[String]) -> bool {
        let is_named = self.name.as_ref().is_some_and(|own| own.eq_ignore_ascii_case(name));
        let is_member = self.group.as_ref().is_some_and(|group| groups.contains(group));
        self.token.is_none() && (is_named || is_member)
    }

    fn in_words(&self) -> String {
        let name = self.name.as_deref().unwrap_or_default();
        let who = match (&self.group, &self.token) {
            (Some(group), _) => format!("group {group}"),
            (None, Some(_)) => format!("token {name}"),
            (None, None) => format!("person {name}"),
        };
        let servers = match self.purview() {
            Purview::Everything => "all servers".to_owned(),
            Purview::Only(servers) => servers.iter().map(ServerName::as_str).collect::<Vec<_>>().join(", "),
        };
        format!("{who}: {} for {servers}", self.role.name())
    }

    pub fn purview(&self) -> Purview {
        match &self.servers {
            Some(servers) => Purview::Only(servers.iter().cloned().collect()),
            None => Purview::Everything,
        }
    }
}

named_enum! {
    #[derive(Default)]
    pub enum Role {
        /// May read, decide, revoke and block.
        #[default]
        Approve = "approve",
        /// May only read.
        Audit = "audit",
    }
}

/// The servers whose affairs someone may see, or decide.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purview {
    /// Every server, and also what belongs to no one server.
    Everything,
    Only(BTreeSet<ServerName>),
}

impl Purview {
    pub const NOTHING: Self = Self::Only(BTreeSet::new());

    pub fn covers(&self, server: &ServerName) -> bool {
        match self {
            Self::Everything => true,
            Self::Only(servers) => servers.contains(server),
        }
    }

    pub fn add(&mut self, more: Self) {
        match more {
            Self::Everything => *self = Self::Everything,
            Self::Only(more) => {
                if let Self::Only(servers) = self {
                    servers.extend(more);
                }
            }
        }
    }
}
