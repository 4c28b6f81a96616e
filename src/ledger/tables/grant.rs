//! Grants: consent that covers later asks or tool calls of the same class.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::config::{Phase, PublicKey, Quorum};
use crate::id::{ApprovalId, Digest, GrantId, Principal, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::signer::is_record_signed;
use crate::ledger::store::value::{Params, Row, params};
use crate::ledger::{Result, Scope, Tx};
use crate::text::{Visible, identifier};
use crate::time::Time;

/// A grant may stand for ever, and a server chooses the names of its tools. They are only for showing.
const MOST_TOOLS: usize = 256;

const SELECT: &str = "SELECT id, covers, session, record FROM grants";

/// What a grant covers.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrantKey {
    #[serde(rename = "server")]
    pub server: ServerName,
    #[serde(rename = "principal")]
    pub principal: Principal,
    #[serde(rename = "phase")]
    pub phase: Phase,
    #[serde(rename = "model")]
    pub model: Option<String>,
    #[serde(rename = "class")]
    pub class: String,
}

impl GrantKey {
    pub(in crate::ledger) fn digest(&self) -> Result<Digest> {
        Ok(Digest::of(serde_json::to_string(self)?))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grant {
    #[serde(rename = "id")]
    pub id: GrantId,
    #[serde(flatten)]
    pub key: GrantKey,
    /// The names of the tools in its class.
    #[serde(rename = "tools")]
    pub tools: Vec<String>,
    #[serde(rename = "scope")]
    pub scope: Scope,
    /// The session that it ends with, if its scope is `session`.
    #[serde(rename = "session")]
    pub session: Option<SessionId>,
    #[serde(rename = "approval")]
    pub approval: ApprovalId,
    #[serde(rename = "actor")]
    pub actor: String,
    #[serde(rename = "created_at")]
    pub created_at: Time,
    /// How many people its approval took. It waives no review that takes more.
    #[serde(rename = "quorum", default, skip_serializing_if = "Option::is_none")]
    pub quorum: Option<Quorum>,
}

impl Grant {
    /// Its class in words.
    pub fn covers(&self) -> String {
        match self.key.class.split_once(':') {
            Some(("tool", _)) => {
                let name = identifier(self.tools.first().map_or("", String::as_str), usize::MAX);
                format!("the tool {name}, with this exact definition and any arguments")
            }
            Some(("tools", _)) => format!("sampling with {}", self.tools.join(", ")),
            Some(("url", origin)) => format!("links to {origin}"),
            _ if self.key.class == "form" => "forms".to_owned(),
            _ => self.key.class.clone(),
        }
    }
}

impl Tx<'_> {
    /// Returns its id, or the id of an equal grant that stands already. So one revocation takes the consent back.
    pub fn add_grant(&self, grant: &Grant) -> Result<GrantId> {
        let covers = grant.key.digest()?;
        let equal = "covers = ?1 AND session IS NOT DISTINCT FROM ?2";
        if let Some(id) =
            first_with(grant.quorum, self.standing_grants(equal, params![covers, grant.session])?)
        {
            return Ok(id);
        }
        let tools = grant.tools.iter().take(MOST_TOOLS).map(|name| Visible::name(name).to_string()).collect();
        let record = serde_json::to_string(&Grant { tools, ..grant.clone() })?;
        let record = self.sign_grant(grant, covers, record);
        let params = params![grant.id, covers, grant.session, record];
        self.execute("INSERT INTO grants VALUES (?1, ?2, ?3, ?4)", params)?;
        Ok(grant.id.clone())
    }

    /// A grant that waives a review of this `quorum`.
    pub fn grant_for(
        &self,
        key: &GrantKey,
        session: &SessionId,
        quorum: Option<Quorum>,
    ) -> Result<Option<GrantId>> {
        static COVERING: LazyLock<Lookup<SignedRow>> = LazyLock::new(|| {
            Lookup::formatted(unrevoked("covers = ?1 AND (session IS NULL OR session = ?2)"), SignedRow::read)
        });
        let grants = self.trusted_grants(self.look_up(&COVERING, params![key.digest()?, session])?)?;
        Ok(first_with(quorum, grants))
    }

    /// The grants in force, oldest first.
    pub fn grants(&self, now: Time) -> Result<Vec<Grant>> {
        let which = "session IS NULL OR session IN (SELECT id FROM sessions WHERE ends > ?1)";
        self.standing_grants(which, params![now])
    }

    /// The grants that count, oldest first.
    fn standing_grants(&self, which: &str, params: Params<'_>) -> Result<Vec<Grant>> {
        self.trusted_grants(self.rows(&unrevoked(which), params, SignedRow::read)?)
    }

    /// A row that no trusted key has signed does not count.
    fn trusted_grants(&self, rows: Vec<SignedRow>) -> Result<Vec<Grant>> {
        let mut grants = Vec::new();
        for row in rows {
            if self.worker.signer.trusts_record(&row.place(), &row.record) {
                grants.push(serde_json::from_str(&row.record)?);
            }
        }
        Ok(grants)
    }

    fn sign_grant(&self, grant: &Grant, covers: Digest, record: String) -> String {
        let row =
            SignedRow { id: grant.id.clone(), covers: covers.into(), session: grant.session.clone(), record };
        self.worker.signer.sign_record(&row.place(), row.record.clone())
    }

    /// The grants that none of `keys` has signed.
    pub(in crate::ledger) fn unsigned_grants(&self, keys: &[PublicKey]) -> Result<Vec<GrantId>> {
        let mut rows = self.rows(SELECT, params![], SignedRow::read)?;
        rows.retain(|row| !is_record_signed(keys, &row.place(), &row.record));
        Ok(rows.into_iter().map(|row| row.id).collect())
    }

    /// How many grants for always the session's server and principal have. Revoking the session leaves those.
    pub fn count_lasting_grants(&self, session: &SessionId) -> Result<usize> {
        let Some(session) = self.session(session)? else { return Ok(0) };
        let lasting: Vec<Grant> =
            self.records("SELECT record FROM grants WHERE session IS NULL", params![])?;
        let is_its =
            |grant: &&Grant| grant.key.server == session.server && grant.key.principal == session.principal;
        Ok(lasting.iter().filter(is_its).count())
    }

    pub fn server_of_grant(&self, id: &GrantId) -> Result<Option<ServerName>> {
        let grant: Option<Grant> = self.record("SELECT record FROM grants WHERE id = ?1", params![id])?;
        Ok(grant.map(|grant| grant.key.server))
    }

    pub fn remove_grant(&self, id: &GrantId) -> Result<Option<Grant>> {
        self.record("DELETE FROM grants WHERE id = ?1 RETURNING record", params![id])
    }

    pub fn remove_session_grants(&self, session: &SessionId) -> Result<Vec<Grant>> {
        self.records("DELETE FROM grants WHERE session = ?1 RETURNING record", params![session])
    }
}

/// The first of the grants that was made by at least this quorum.
fn first_with(quorum: Option<Quorum>, grants: Vec<Grant>) -> Option<GrantId> {
    grants.into_iter().find(|grant| grant.quorum >= quorum).map(|grant| grant.id)
}

/// The query for some grants. It leaves out a row that was put back after its [revocation](GrantId::revocation).
fn unrevoked(which: &str) -> String {
    let revocation = "SELECT 1 FROM receipts WHERE receipts.id = 'rct_' || substr(grants.id, 5)";
    format!("{SELECT} WHERE ({which}) AND NOT EXISTS ({revocation}) ORDER BY id")
}

/// All that a grant's signature covers.
#[derive(Clone)]
struct SignedRow {
    id: GrantId,
    covers: String,
    session: Option<SessionId>,
    record: String,
}

impl SignedRow {
    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self { id: row.get(0)?, covers: row.get(1)?, session: row.get(2)?, record: row.get(3)? })
    }

    fn place(&self) -> [&str; 4] {
        ["grants", self.id.as_str(), &self.covers, self.session.as_ref().map_or("", SessionId::as_str)]
    }
}
