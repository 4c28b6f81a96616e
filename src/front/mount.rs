//! One server at its path under `assent serve`, and the opening and ending of its sessions.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use http::HeaderValue;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::session::{HostSession, SessionKey};
use super::session_table::SessionTable;
use crate::carrier::{Link, LinkServices, Side};
use crate::id::{self, Digest, Principal};
use crate::net::Fault;
use crate::upstream::{ServerPool, ServerSession, SessionOwner};

pub struct Mount {
    services: LinkServices,
    pool: Arc<ServerPool>,
    sessions: Mutex<SessionTable>,
    is_cut_off: AtomicBool,
}

impl Mount {
    pub fn new(services: LinkServices, pool: Arc<ServerPool>) -> Arc<Self> {
        Arc::new(Self {
            services,
            pool,
            sessions: Mutex::new(SessionTable::new()),
            is_cut_off: AtomicBool::new(false),
        })
    }

    pub fn pool(&self) -> &ServerPool {
        &self.pool
    }

    pub fn stopping(&self) -> &CancellationToken {
        self.services.gate.stopping()
    }

    /// Notes that a shutdown waits no longer. No exchange is woken for it, since to register each would slow
    /// pass-through. They see it when the listener next polls their connections, as it keeps doing while it stops.
    pub fn cut_off(&self) {
        self.is_cut_off.store(true, Relaxed);
    }

    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off.load(Relaxed)
    }

    /// An HTTP server judges its own sessions. For a stdio server, `None` is a session that has ended.
    pub fn session(
        self: &Arc<Self>,
        principal: Option<Principal>,
        id: Option<&HeaderValue>,
    ) -> Option<Arc<HostSession>> {
        let key = SessionKey { principal, id: id.cloned() };
        if let Some(known) = self.sessions.lock().get(&key) {
            return Some(known);
        }
        if id.is_some() && self.pool.http().is_none() {
            return None;
        }
        Some(self.open_session(key.principal, id))
    }

    /// Opens the session, unless it is open already.
    pub fn open_session(
        self: &Arc<Self>,
        principal: Option<Principal>,
        id: Option<&HeaderValue>,
    ) -> Arc<HostSession> {
        // A copy, so that the session does not keep a connection's read buffer alive.
        let id = id.and_then(|id| HeaderValue::from_bytes(id.as_bytes()).ok());
        self.sessions.lock().open(SessionKey { principal, id }, |key| self.new_session(key))
    }

    pub fn end_session(&self, session: &HostSession) {
        self.sessions.lock().remove(&session.key);
        session.close();
    }

    /// Ends every session.
    pub fn close(&self) {
        let sessions = self.sessions.lock().take_all();
        for session in sessions {
            session.close();
        }
    }

    fn new_session(self: &Arc<Self>, key: SessionKey) -> Arc<HostSession> {
        let side = key.id.as_ref().map_or(Side::Sessionless, |id| Side::Session(Digest::of(id)));
        let link = Link::new(
            self.services.clone(),
            Arc::clone(self.pool.server()),
            key.principal.clone().unwrap_or_else(Principal::local),
            side,
        );
        let owner = MountedSession { mount: Arc::clone(self), key: key.clone(), link: Arc::clone(&link) };
        let upstream = ServerSession::new(Arc::clone(&self.pool), key.id.clone(), Box::new(owner));
        HostSession::new(key, link, upstream)
    }
}

/// A session, as its server's side sees it.
struct MountedSession {
    mount: Arc<Mount>,
    key: SessionKey,
    link: Arc<Link>,
}

impl SessionOwner for MountedSession {
    fn open_another(&self) -> Arc<ServerSession> {
        let id = id::random().parse().ok();
        Arc::clone(&self.mount.open_session(self.key.principal.clone(), id.as_ref()).upstream)
    }

    fn end(&self) {
        let session = self.mount.sessions.lock().remove(&self.key);
        if let Some(session) = session {
            session.close();
        }
    }

    fn log_fault(&self, fault: &Fault) {
        self.link.log_fault(fault);
    }
}
