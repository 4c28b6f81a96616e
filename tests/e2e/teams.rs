//! Several teams on one admin port. `interop/test_teams.py` signs them in through a real issuer.

mod access;
mod feed;
mod scope;
mod secrets;
mod webhooks;

use serde_json::{Value, json};

use crate::rig::http::{Request, Response};
use crate::rig::{Host, Rig, Server, Setup, with};

/// The other team's server. The first team's is the rig's own, `docs`.
const CRM: &str = "crm";
const DOCS_TEAM: &str = "the-token-of-the-docs-team";
const CRM_TEAM: &str = "the-token-of-the-other-team";
const AUDITOR: &str = "the-token-of-the-auditor";

/// One assent before two servers. The rig plays one of them at a time.
struct Teams {
    rig: Rig,
    idle_host: Host,
    idle_server: Server,
}

impl Teams {
    async fn start(config: Value) -> Self {
        let idle_server = Server::on_http(None).await;
        let approvers = json!([
            { "name": "ana", "token": DOCS_TEAM, "servers": ["docs", "not-configured"] },
            { "name": "ben", "token": CRM_TEAM, "servers": [CRM] },
            { "name": "eve", "token": AUDITOR, "role": "audit" },
        ]);
        let own = json!({ "admin": { "approvers": approvers }, "servers": { CRM: idle_server.entry() } });
        let rig = Rig::start(Setup::LEGACY, with(own, config)).await;
        let idle_host = Host::on_http(rig.setup.era, &rig.assent.url_after("serving crm at ").await);
        let mut teams = Self { rig, idle_host, idle_server };
        teams.idle_host.capabilities = teams.rig.host.capabilities.clone();
        teams.switch();
        teams.rig.connect().await;
        teams.switch();
        teams
    }

    /// Goes from `docs` to `crm`, or back.
    fn switch(&mut self) {
        std::mem::swap(&mut self.rig.host, &mut self.idle_host);
        std::mem::swap(&mut self.rig.server, &mut self.idle_server);
    }
}

impl Rig {
    fn with_token(&self, token: &str, method: &str, path: &str) -> Request {
        self.admin_anonymous(method, path).header("authorization", &format!("Bearer {token}"))
    }

    async fn read_as(&self, token: &str, path: &str) -> Response {
        self.with_token(token, "GET", path).send().await
    }

    async fn decide_as(&self, token: &str, approval: &Value, decision: Value) -> u16 {
        let body = with(decision, json!({ "id": approval["id"] }));
        self.with_token(token, "POST", "/v1/decisions").json(&body).send().await.status
    }
}
