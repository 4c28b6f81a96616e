//! What the admin port's handlers work with.

use std::net::SocketAddr;
use std::sync::Arc;

use super::auth::{FailureLog, Keyring, SignIns};
use super::respond::HttpError;
use crate::approval::Links;
use crate::config::{Live, Secret};
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::net::{self, Crowd};
use crate::oauth::OpenId;
use crate::offload::Offload;
use crate::time::Clock;

pub struct AdminPort {
    pub(super) gate: Arc<Gate>,
    pub(super) ledger: Ledger,
    pub(super) clock: Clock,
    /// For work on prompts. One may be megabytes, and the admin port shares its thread with all the traffic.
    pub(super) offload: Offload,
    pub(super) config: Live,
    pub(super) keyring: Arc<Keyring>,
    pub(super) sign_ins: SignIns,
    pub(super) open_id: OpenId,
    pub(super) failures: FailureLog,
    /// The callbacks that are still being read, so that their signatures cannot be checked yet.
    pub(super) strangers: Crowd,
    address: SocketAddr,
}

/// Where a sign-in through the OpenID issuer starts.
pub struct IssuerLink {
    pub url: String,
    /// The issuer's host, for people to know it by.
    pub host: String,
}

impl AdminPort {
    /// `address` is where the port listens. `kept_token` is the admin token for as long as the config sets none.
    pub fn new(
        gate: Arc<Gate>,
        ledger: Ledger,
        clock: Clock,
        offload: Offload,
        config: Live,
        address: SocketAddr,
        kept_token: Option<Secret>,
    ) -> Arc<Self> {
        let keyring = Arc::new(Keyring::new(Arc::clone(&config), kept_token));
        Arc::new(Self {
            sign_ins: SignIns::new(Arc::clone(&keyring), Arc::clone(&config), ledger.clone(), clock),
            open_id: OpenId::new(net::tcp()),
            failures: FailureLog::default(),
            strangers: Crowd::default(),
            gate,
            ledger,
            clock,
            offload,
            config,
            keyring,
            address,
        })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A URL that signs one browser in as the admin, if it is opened within two minutes.
    pub fn sign_in_url(&self) -> String {
        // Only this process knows the code, and `public_url` may lead to another, so the URL names the port itself.
        format!("{}/sign-in?code={}", Links::direct(self.address), self.sign_ins.new_code())
    }

    /// Where reviewers reach this port, with no slash at its end.
    pub(super) fn base_url(&self) -> String {
        Links::base_of(&self.config.load().settings.admin, Some(self.address))
    }

    /// The link is absolute, unlike all others. The issuer sends the browser back to one fixed address, and the
    /// attempt's cookie gets there only if the browser started from the same host.
    pub(super) fn issuer_link(&self) -> Option<IssuerLink> {
        let host = self.config.load().settings.admin.oidc.as_ref()?.issuer.0.host_str()?.to_owned();
        Some(IssuerLink { url: format!("{}/sign-in/oidc", self.base_url()), host })
    }

    pub(super) async fn links(&self) -> Result<Links, HttpError> {
        let key = self.ledger.link_key().await?;
        Ok(Links::new(&self.config.load().settings.admin, Some(self.address), key))
    }
}
