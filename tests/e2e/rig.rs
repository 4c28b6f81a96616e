//! The real binary, between a host and a server that the test drives message by message.
//!
//! ```ignore
//! in_each(Setup::ERAS, async |setup| {
//!     let mut rig = Rig::start(setup, json!({ "policy": { "sampling": { "max_tokens": 10 } } })).await;
//!     let mut ask = rig.ask(sampling("Name a colour.")).await;
//!     assert_eq!(rig.asked(&mut ask).await["maxTokens"], 10);
//!     rig.answer(&mut ask, text("Teal.")).await;
//!     assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));
//! })
//! .await;
//! ```
//!
//! Every wait ends in a panic that says what it waited for. A test that fails prints assent's log.

mod ask;
mod assent;
mod commands;
pub mod database;
mod each;
mod host;
pub mod http;
mod inbox;
mod ledger;
mod messages;
mod openssl;
mod provider;
mod reviewer;
mod server;
mod terminal;
mod webhook;

use serde_json::{Value, json};

pub use self::ask::{Ask, Call};
pub use self::assent::{Home, Output, Process, merge, yaml};
pub use self::each::in_each;
pub use self::host::{Heard, Host};
pub use self::inbox::{Inbox, eventually, within};
pub use self::messages::*;
pub use self::openssl::Identity;
pub use self::provider::{API_KEY, Api, Provider, Said, TEAL, hinting, next_round, searching, teal_from};
pub use self::reviewer::{approve, decline, reviewing, with};
pub use self::server::{Received, Server, authority};
pub use self::terminal::Terminal;
pub use self::webhook::{WEBHOOK_SECRET, Webhook};

/// The name of the one server in the rig's config.
pub const SERVER: &str = "docs";
/// A host that takes this long to cancel a form is believed to have shown it to someone.
pub const A_PERSONS_TIME: std::time::Duration = std::time::Duration::from_millis(2100);
pub const ADMIN_TOKEN: &str = "rig-admin-token-0123456789abcdef";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transport {
    Stdio,
    Http,
}

/// A host on stdio means `assent run`, and a host on HTTP means `assent serve`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Setup {
    pub host: Transport,
    pub server: Transport,
    pub era: Era,
}

impl Setup {
    pub const LEGACY: Self = Self { host: Transport::Http, server: Transport::Http, era: Era::Legacy };
    pub const MODERN: Self = Self { era: Era::Modern, ..Self::LEGACY };
    /// Both eras, with HTTP on both sides.
    pub const ERAS: [Self; 2] = [Self::LEGACY, Self::MODERN];

    /// Under `assent run`.
    pub const fn stdio_host(self) -> Self {
        Self { host: Transport::Stdio, ..self }
    }

    pub const fn stdio_server(self) -> Self {
        Self { server: Transport::Stdio, ..self }
    }

    /// This era in all four pairings of transports.
    pub const fn pairings(self) -> [Self; 4] {
        [self, self.stdio_host(), self.stdio_server(), self.stdio_host().stdio_server()]
    }

    pub fn all() -> impl Iterator<Item = Self> {
        Self::ERAS.into_iter().flat_map(Self::pairings)
    }
}

pub struct Rig {
    pub setup: Setup,
    pub host: Host,
    pub server: Server,
    pub assent: Process,
    pub home: Home,
    /// The params of every ask so far. They tell legacy asks apart at the host, where the ids are assent's.
    asks: Vec<Value>,
}

impl Rig {
    /// Starts assent with `config` merged over the rig's own, and connects a host that can answer every ask.
    pub async fn start(setup: Setup, config: Value) -> Self {
        Self::start_with(setup, config, all_capabilities()).await
    }

    pub async fn start_with(setup: Setup, config: Value, capabilities: Value) -> Self {
        let mut rig = Self::unconnected(setup, config).await;
        rig.host.capabilities = capabilities;
        rig.connect().await;
        rig
    }

    /// Starts assent, and leaves any handshake to the test.
    pub async fn unconnected(setup: Setup, config: Value) -> Self {
        let home = Home::new();
        let server = Server::start(setup.server, home.path()).await;
        Self::around(setup, home, server, config).await
    }

    /// The same, for a home and a server that the test has prepared.
    pub async fn around(setup: Setup, mut home: Home, server: Server, config: Value) -> Self {
        eprintln!("--- {setup:?}");
        home.configure(json!({ "servers": { SERVER: server.entry() } }));
        home.configure(config);
        let (assent, host) = launch(setup, &home).await;
        Self { setup, host, server, assent, home, asks: Vec::new() }
    }

    /// Connects a host to an `assent run` that the test has started in its own way.
    pub async fn attach(setup: Setup, home: Home, server: Server, assent: Process) -> Self {
        Self::attach_with(setup, home, server, assent, all_capabilities()).await
    }

    pub async fn attach_with(
        setup: Setup,
        home: Home,
        server: Server,
        mut assent: Process,
        capabilities: Value,
    ) -> Self {
        let mut host = Host::on_stdio(setup.era, &mut assent);
        host.capabilities = capabilities;
        let mut rig = Self { setup, host, server, assent, home, asks: Vec::new() };
        rig.connect().await;
        rig
    }

    /// Makes the legacy handshake. The modern era has none.
    pub async fn connect(&mut self) {
        if self.setup.era == Era::Legacy {
            self.handshake().await;
        }
    }

    /// Returns the `initialize` as the server got it.
    pub async fn handshake(&mut self) -> Value {
        let info = json!({ "name": "rig", "version": "1" });
        let params =
            json!({ "protocolVersion": LEGACY, "capabilities": self.host.capabilities, "clientInfo": info });
        self.host.forget_session();
        let call = self.open("initialize", params).await;
        let result =
            json!({ "protocolVersion": LEGACY, "capabilities": { "tools": {} }, "serverInfo": info });
        assert_eq!(self.finish(&call, result.clone()).await["result"], result);
        self.host.send(&notification("notifications/initialized", json!({}))).await;
        self.server.next_of("notifications/initialized").await;
        call.at_server.json.clone()
    }

    /// Starts a new assent on the same config and ledger, and connects again. An old one that still runs is killed.
    pub async fn restart(&mut self) {
        self.assent.kill().await;
        let (assent, host) = launch(self.setup, &self.home).await;
        self.assent = assent;
        self.host.move_to(host);
        self.connect().await;
    }

    /// Merges `config` over the config, and waits until assent has reloaded it.
    pub async fn reconfigure(&mut self, config: Value) {
        let before = self.assent.log().matches("reloaded the config").count();
        self.home.configure(config);
        self.assent.until("the reload", |log| log.matches("reloaded the config").count() > before).await;
    }

    /// Runs another `assent` command on the same config.
    pub async fn command(&self, args: &[&str]) -> Output {
        self.home.command(args).await
    }

    pub async fn receipts(&self) -> Vec<Value> {
        self.home.receipts().await
    }

    /// A request to the admin port, with the admin's token.
    pub fn admin(&self, method: &str, path: &str) -> http::Request {
        self.admin_anonymous(method, path).header("authorization", &format!("Bearer {ADMIN_TOKEN}"))
    }

    pub fn admin_anonymous(&self, method: &str, path: &str) -> http::Request {
        let base = self.assent.admin_url.as_ref().expect("only `assent serve` has an admin port");
        http::Request::new(method, &format!("{base}{path}"))
    }
}

async fn launch(setup: Setup, home: &Home) -> (Process, Host) {
    match setup.host {
        Transport::Stdio => {
            let mut assent = home.spawn(&["run", SERVER]);
            let host = Host::on_stdio(setup.era, &mut assent);
            (assent, host)
        }
        Transport::Http => {
            let mut assent = home.spawn(&["serve"]);
            assent.admin_url = Some(assent.url_after("admin port at ").await);
            let url = assent.url_after(&format!("serving {SERVER} at ")).await;
            (assent, Host::on_http(setup.era, &url))
        }
    }
}
