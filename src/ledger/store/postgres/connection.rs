//! One connection, used by one thread that blocks on it. Every wait has an end.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::error::Error as _;
use std::io;
use std::pin::pin;
use std::time::Duration;

use futures_util::{FutureExt, TryFutureExt, TryStreamExt};
use tokio::runtime::{Builder, Runtime};
use tokio::sync::mpsc;
use tokio_postgres::config::TargetSessionAttrs;
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::dialect;
use super::locks::lock_key;
use crate::config::Database;
use crate::id::OwnerId;
use crate::ledger::store::value::{Params, Statement, ToValue};
use crate::ledger::{LedgerError, Result};
use crate::net::tls;

/// The URL's parameter that names a file of authorities.
const CA: &str = "sslrootcert";
/// How long to wait for a connection, unless the URL has a `connect_timeout`.
const CONNECT: Duration = Duration::from_secs(4);
/// How long to wait for a transaction to begin or end. It is longer than `lock_timeout`, whose error says more.
pub const BATCH: Duration = Duration::from_secs(5);
/// The same for a statement, and `statement_timeout`.
pub const STATEMENT: Duration = Duration::from_secs(32);
/// The same for a migration.
const MIGRATION: Duration = Duration::from_hours(1);
/// The last two make the server drop the locks of a replica that has frozen or whose machine has vanished.
const SETTINGS: &str = "SET lock_timeout = '4s'; SET statement_timeout = '30s'; \
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'; \
    SET idle_in_transaction_session_timeout = '15s'; \
    SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3; \
    SET tcp_user_timeout = 20000";

/// One of the requests that travel together.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    /// Statements that take no parameters, and whose rows are dropped.
    Script(&'a str),
    Now(&'a str, Params<'a>),
    Kept(&'a Statement),
}

#[derive(Default)]
pub struct Returned {
    pub rows: Vec<Row>,
    pub changed: usize,
}

pub struct Connection {
    client: Client,
    statements: RefCell<HashMap<String, tokio_postgres::Statement>>,
    /// The payloads of the notifications that have arrived.
    notices: mpsc::UnboundedReceiver<String>,
    /// Once a wait has timed out, a late reply could be taken for the next one's.
    lost: Cell<bool>,
    runtime: Runtime,
}

impl Connection {
    /// Connects, and takes the lock that shows `own` to be alive.
    pub fn open(database: &Database, own: Option<&OwnerId>) -> Result<Self> {
        let connection = Self::connect(database).map_err(|error| match error {
            LedgerError::Interrupted(cause) => LedgerError::Interrupted(format!("{database}: {cause}")),
            error => error.opening(database),
        })?;
        let hold = own.map(|own| format!("; SELECT pg_advisory_lock_shared({})", lock_key(own)));
        let settings = [SETTINGS, &hold.unwrap_or_default()].concat();
        connection.batch(&settings).map_err(|error| error.opening(database))?;
        Ok(connection)
    }

    fn connect(database: &Database) -> Result<Self> {
        let mut config = database.client.clone();
        let each = config.get_connect_timeout().copied().unwrap_or(CONNECT);
        config.connect_timeout(each).target_session_attrs(TargetSessionAttrs::ReadWrite);
        config.tcp_user_timeout(BATCH).keepalives_idle(BATCH).keepalives_interval(BATCH);
        if config.get_application_name().is_none() {
            config.application_name("assent");
        }
        let limit = each.saturating_mul(config.get_hosts().len().try_into().unwrap_or(1));
        // This reads the CA's file anew, so a rotated one is used from the next connection on.
        let tls = tls::config(&database.trust, CA).map_err(LedgerError::Store)?;
        let tls = MakeRustlsConnect::new(tls);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let (client, mut socket) = match runtime.block_on(within(limit, config.connect(tls))) {
            Ok(connected) => connected,
            Err(error) => {
                // A name may still be resolving.
                runtime.shutdown_background();
                return Err(error);
            }
        };
        let (notice, notices) = mpsc::unbounded_channel();
        runtime.spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(notification) = message {
                    drop(notice.send(notification.payload().to_owned()));
                }
            }
        });
        Ok(Self { client, statements: RefCell::default(), notices, lost: false.into(), runtime })
    }

    pub fn is_lost(&self) -> bool {
        self.lost.get() || self.client.is_closed()
    }

    /// Runs statements that take no parameters, in one round trip.
    pub fn batch(&self, sql: &str) -> Result<()> {
        self.wait(BATCH, self.client.batch_execute(sql))
    }

    /// The same, for a migration.
    pub fn long_batch(&self, sql: &str) -> Result<()> {
        self.wait(MIGRATION, self.client.batch_execute(sql))
    }

    /// The same, without waiting for the answer. That is for ending a transaction which has changed nothing.
    pub fn dismiss(&self, sql: &str) {
        // The first poll hands the request to the connection's task, and the yield lets that task write it.
        drop(self.client.batch_execute(sql).now_or_never());
        self.runtime.block_on(tokio::task::yield_now());
    }

    pub fn execute(&self, sql: &str, params: Params<'_>) -> Result<usize> {
        Ok(self.pipeline(STATEMENT, &[Request::Now(sql, params)])?.pop().unwrap_or_default().changed)
    }

    pub fn query(&self, sql: &str, params: Params<'_>) -> Result<Vec<Row>> {
        Ok(self.pipeline(STATEMENT, &[Request::Now(sql, params)])?.pop().unwrap_or_default().rows)
    }

    /// Sends all the requests, in their order, before it waits for the first reply. So they share one round trip.
    pub fn pipeline(&self, limit: Duration, requests: &[Request<'_>]) -> Result<Vec<Returned>> {
        let mut unsent = Vec::new();
        for request in requests {
            unsent.push(match *request {
                Request::Script(sql) => {
                    self.client.batch_execute(sql).map_ok(|()| Returned::default()).boxed_local()
                }
                Request::Now(sql, params) => {
                    self.run(self.prepare(sql)?, params.iter().copied()).boxed_local()
                }
                Request::Kept(Statement { sql, values }) => {
                    let params = values.iter().map(|value| value as &dyn ToValue);
                    self.run(self.prepare(sql)?, params).boxed_local()
                }
            });
        }
        self.wait(limit, async {
            let mut sent = Vec::new();
            for mut request in unsent {
                // The first poll sends it. No reply can have come yet, so one that ends here was never sent, and
                // the server would commit the rest without it.
                if let Some(Err(error)) = (&mut request).now_or_never() {
                    return Err(error);
                }
                sent.push(request);
            }
            let mut replies = Vec::new();
            for request in sent {
                replies.push(request.await?);
            }
            Ok(replies)
        })
    }

    async fn run<'a>(
        &self,
        statement: tokio_postgres::Statement,
        params: impl ExactSizeIterator<Item = &'a dyn ToValue>,
    ) -> Result<Returned, Error> {
        let mut stream = pin!(self.client.query_raw(&statement, params.map(ToValue::to_value)).await?);
        let rows = stream.as_mut().try_collect().await?;
        let changed = stream.rows_affected().unwrap_or(0).try_into().unwrap_or(usize::MAX);
        Ok(Returned { rows, changed })
    }

    /// The next notification's payload, if one comes within `limit` and the connection lasts.
    pub fn notice(&mut self, limit: Duration) -> Option<String> {
        self.runtime.block_on(async { tokio::time::timeout(limit, self.notices.recv()).await.ok()? })
    }

    fn prepare(&self, sql: &str) -> Result<tokio_postgres::Statement> {
        if let Some(statement) = self.statements.borrow().get(sql) {
            return Ok(statement.clone());
        }
        let statement = self.wait(STATEMENT, self.client.prepare(&dialect::query(sql)))?;
        self.statements.borrow_mut().insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    fn wait<T>(&self, limit: Duration, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
        if self.is_lost() {
            return Err(LedgerError::Interrupted("the connection was lost".to_owned()));
        }
        // It counts as lost until the server has answered, so that it stays lost if the wait times out.
        self.lost.set(true);
        let answered = async {
            let answer = request.await;
            self.lost.set(answer.as_ref().is_err_and(is_outage));
            answer
        };
        self.runtime.block_on(within(limit, answered))
    }
}

async fn within<T>(limit: Duration, request: impl Future<Output = Result<T, Error>>) -> Result<T> {
    match tokio::time::timeout(limit, request).await {
        Ok(answer) => Ok(answer?),
        Err(_) => Err(LedgerError::Interrupted(format!("no answer came within {limit:?}"))),
    }
}

/// Whether the server is away, as opposed to refusing this request, this user or this certificate.
fn is_outage(error: &Error) -> bool {
    // Class 08 is the connection's, and 57P an operator's doing. A primary that was demoted gives 25006.
    let codes = ["08", "57P", "53300", "25P03", "25006"];
    let io = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    error.is_closed()
        || error.code().is_some_and(|state| codes.iter().any(|code| state.code().starts_with(code)))
        || io.is_some_and(|io| io.kind() != io::ErrorKind::InvalidData)
}

impl From<Error> for LedgerError {
    fn from(error: Error) -> Self {
        let cause = match (error.as_db_error(), error.source()) {
            // Its detail is left out, since that may quote a row.
            (Some(refusal), _) => refusal.message().to_owned(),
            (None, Some(source)) => format!("{error}: {}", tls::explain(source, CA)),
            (None, None) => error.to_string(),
        };
        if error.code() == Some(&SqlState::LOCK_NOT_AVAILABLE) {
            Self::Interrupted(format!("{cause}; another program is holding it for writing"))
        } else if is_outage(&error) {
            Self::Interrupted(cause)
        } else {
            Self::Store(cause)
        }
    }
}

impl LedgerError {
    /// Names the database in an error that trying again will not mend.
    pub(super) fn opening(self, database: &Database) -> Self {
        match self {
            Self::Store(cause) => Self::Open { place: database.to_string(), cause },
            error => error,
        }
    }
}
