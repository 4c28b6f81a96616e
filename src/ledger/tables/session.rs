//! Sessions: one principal's use of one server, whatever connections come and go.

use std::cmp::Reverse;
use std::sync::LazyLock;
use std::time::Duration;

use serde::Serialize;

use crate::id::{Digest, Principal, ServerName, SessionId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{Row, int, params};
use crate::ledger::sums::Addition;
use crate::ledger::{Result, Tx};
use crate::policy::Capabilities;
use crate::time::Time;

const IDLE: Duration = Duration::from_mins(30);
const LONGEST: Duration = Duration::from_hours(24);
const NEGOTIATION: Duration = Duration::from_hours(7 * 24);

#[derive(Clone, Debug, Serialize)]
pub struct Session {
    pub id: SessionId,
    pub server: ServerName,
    pub principal: Principal,
    pub started: Time,
    /// When it ends, unless an ask is admitted first.
    pub ends: Time,
    pub open_asks: u32,
    pub revoked: bool,
    /// When it last had a sampling ask admitted.
    #[serde(skip)]
    sampled: Option<Time>,
    /// The budget that this ask was under, unless that is the session's first, which has the session's own id.
    #[serde(skip)]
    budget: Option<SessionId>,
}

impl Session {
    const SELECT: &str =
        "SELECT id, server, principal, started, ends, open_asks, revoked, sampled, budget FROM sessions";

    fn read(row: &Row<'_>) -> Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            server: row.get(1)?,
            principal: row.get(2)?,
            started: row.get(3)?,
            ends: row.get(4)?,
            open_asks: row.get(5)?,
            revoked: row.get(6)?,
            sampled: row.get(7)?,
            budget: row.get(8)?,
        })
    }

    /// Names the session's budget that is in force at `now`. Forms can keep a session alive all day, so its
    /// budget has an idle time of its own, after which it starts anew under another name.
    pub fn budget_at(&self, now: Time) -> SessionId {
        match self.sampled {
            Some(sampled) if now.since(sampled) >= IDLE => format!("{}+{}", self.id, sampled.millis()).into(),
            _ => self.budget.clone().unwrap_or_else(|| self.id.clone()),
        }
    }
}

/// The sessions of a server and a principal that end after some time.
static OF_ASKER: LazyLock<Lookup<Session>> = LazyLock::new(|| {
    let sql = format!("{} WHERE server = ?1 AND principal = ?2 AND ends > ?3", Session::SELECT);
    Lookup { is_summed: true, ..Lookup::formatted(sql, Session::read) }
});

/// Adds to a session's open asks, and sets those of its times and its budget that are given.
const COUNT: &str = "UPDATE sessions SET open_asks = open_asks + ?2, ends = COALESCE(?3, ends), \
                     sampled = COALESCE(?4, sampled), budget = COALESCE(?5, budget) WHERE id = ?1";

impl Tx<'_> {
    /// The session in progress, or a new one.
    pub fn session_for(&self, server: &ServerName, principal: &Principal, now: Time) -> Result<Session> {
        self.session_or_new(server, principal, now, || SessionId::mint(now))
    }

    /// The same, where the caller names a new one.
    pub fn session_or_new(
        &self,
        server: &ServerName,
        principal: &Principal,
        now: Time,
        new_id: impl FnOnce() -> SessionId,
    ) -> Result<Session> {
        if let Some(session) = self.session_in_progress(server, principal, now)? {
            if self.store.is_remote() {
                let guess = (session.id.clone(), session.budget_at(now));
                self.worker.recent_sessions.insert((server.clone(), principal.clone()), guess);
            }
            return Ok(session);
        }
        let mut session = Session {
            id: new_id(),
            server: server.clone(),
            principal: principal.clone(),
            started: now,
            ends: now + IDLE,
            open_asks: 0,
            revoked: false,
            sampled: None,
            budget: None,
        };
        // What depends on the session can then be looked up along with the session, and not a round trip later.
        if self.is_rehearsing()
            && let Some((id, budget)) = self.worker.recent_sessions.get(&(server.clone(), principal.clone()))
        {
            session.id = id;
            session.budget = Some(budget);
        }
        self.send(
            "INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?5, 0, FALSE, NULL, NULL)",
            params![session.id, server, principal, now, session.ends],
        )?;
        self.amend(&OF_ASKER, params![server, principal], |sessions| sessions.push(session.clone()));
        Ok(session)
    }

    fn session_in_progress(
        &self,
        server: &ServerName,
        principal: &Principal,
        now: Time,
    ) -> Result<Option<Session>> {
        // The lookup names the hour and not the moment, so that the jobs of a transaction share it.
        let hour = Time::from_millis(now.millis() - now.millis().rem_euclid(3_600_000));
        let sessions = self.look_up(&OF_ASKER, params![server, principal, hour])?.into_iter();
        // One that begins far from now is left to the clock that began it, since either clock may be the wrong one.
        let live = sessions
            .filter(|session| session.ends > now && (session.revoked || session.started < now + IDLE));
        // Once the clock has been set back, the one that started last may not be the one in progress.
        // A revoked one comes first, since another may have begun just before the revocation. One that a clock
        // began while it was ahead comes last, or it would displace the true one and its spend.
        Ok(live.min_by_key(|session| (!session.revoked, session.started > now, Reverse(session.started))))
    }

    /// Counts newly admitted asks, which keep the session alive.
    pub fn asks_opened(&self, session: &Session, count: usize, has_sampling: bool, now: Time) {
        // A clock that is behind must move neither time back, or the budget would start anew once it is right.
        let ends = (now + IDLE).min(session.started + LONGEST).max(session.ends);
        let (sampled, budget) = if has_sampling {
            (session.sampled.max(Some(now)), Some(session.budget_at(now)))
        } else {
            (session.sampled, session.budget.clone())
        };
        let (key, latest) = (params![session.id], params![ends, sampled, budget]);
        self.add(&Addition { sql: COUNT, key, amounts: &[int(count)], latest });
        self.amend(&OF_ASKER, params![session.server, session.principal], |sessions| {
            for known in sessions.iter_mut().filter(|known| known.id == session.id) {
                known.open_asks = known.open_asks.saturating_add(count.try_into().unwrap_or(u32::MAX));
                known.ends = ends;
                known.sampled = sampled;
                known.budget.clone_from(&budget);
            }
        });
    }

    /// Notes a tool call that opens no ask. Most such calls would move the session's end by next to nothing, and so
    /// spare the write.
    pub fn keep_alive(&self, session: &Session, now: Time) {
        let ends = (now + IDLE).min(session.started + LONGEST);
        if ends.since(session.ends) >= Duration::from_secs(10) {
            self.asks_opened(session, 0, false, now);
        }
    }

    pub fn ask_ended(&self, session: &SessionId) {
        let unchanged = None::<i64>;
        let latest = params![unchanged, unchanged, unchanged];
        self.add(&Addition { sql: COUNT, key: params![session], amounts: &[-1], latest });
        self.amend(&OF_ASKER, params![], |sessions| {
            for known in sessions.iter_mut().filter(|known| known.id == *session) {
                known.open_asks = known.open_asks.saturating_sub(1);
            }
        });
    }

    pub fn session(&self, id: &SessionId) -> Result<Option<Session>> {
        self.row(&format!("{} WHERE id = ?1", Session::SELECT), params![id], Session::read)
    }

    /// The sessions that are in progress or still have an ask open, oldest first.
    pub fn sessions(&self, now: Time) -> Result<Vec<Session>> {
        self.rows(
            &format!("{} WHERE ends > ?1 OR open_asks > 0 ORDER BY started", Session::SELECT),
            params![now],
            Session::read,
        )
    }

    /// Returns when the revocation ends. A session that was about to end is kept on, or revoking it would do nothing.
    pub fn mark_revoked(&self, session: &Session, now: Time) -> Result<Time> {
        let ends = session.ends.max(now + IDLE);
        self.execute(
            "UPDATE sessions SET revoked = TRUE, ends = ?2 WHERE id = ?1",
            params![session.id, ends],
        )?;
        Ok(ends)
    }

    /// Keeps what a legacy host declared, since its HTTP session may outlive this process.
    pub fn remember_negotiation(&self, link: Digest, capabilities: Capabilities, now: Time) -> Result<()> {
        let sql = "INSERT INTO negotiations VALUES (?1, ?2, ?3) ON CONFLICT (link) \
                   DO UPDATE SET capabilities = ?2, keep_until = ?3";
        self.execute(sql, params![link, serde_json::to_string(&capabilities)?, now + NEGOTIATION]).map(drop)
    }

    pub fn negotiation(&self, link: Digest) -> Result<Option<Capabilities>> {
        self.record("SELECT capabilities FROM negotiations WHERE link = ?1", params![link])
    }
}
