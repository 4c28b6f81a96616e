//! Makes the tables, or brings them up to date. They go in the first schema of the `search_path`.

use super::connection::Connection;
use super::dialect;
use super::locks::BEGIN_WRITE;
use crate::ledger::store::migration::{FORMAT, Migration, migrations_after};
use crate::ledger::store::value::{Row, int, params};
use crate::ledger::{LedgerError, Result};

pub const NEWEST: &str = "SELECT format FROM assent_format ORDER BY format DESC LIMIT 1";

pub fn exists(connection: &Connection) -> Result<bool> {
    let sql = "SELECT 1 FROM pg_class WHERE relname = 'assent_format' AND pg_table_is_visible(oid)";
    Ok(!connection.query(sql, params![])?.is_empty())
}

pub fn migrate(connection: &Connection) -> Result<()> {
    if pending(connection)?.is_empty() {
        return Ok(());
    }
    let encoding = "SELECT 1 WHERE getdatabaseencoding() IN ('UTF8', 'SQL_ASCII')";
    if connection.query(encoding, params![])?.is_empty() {
        return Err(LedgerError::Store("it cannot hold all text; give assent a database in UTF8".to_owned()));
    }
    // Another replica may be migrating too, so the format is read again under the lock.
    connection.batch(BEGIN_WRITE)?;
    // A large ledger may take minutes, and a migration that timed out would only do so again.
    connection.batch("SET LOCAL statement_timeout = 0")?;
    for migration in pending(connection)? {
        let sql = dialect::schema(migration.shared) + migration.postgres;
        connection.long_batch(&sql).map_err(|error| match error {
            LedgerError::Store(cause) => LedgerError::Store(format!(
                "{cause}; give assent a database of its own, in which it may create tables"
            )),
            error => error,
        })?;
    }
    connection.batch("CREATE TABLE IF NOT EXISTS assent_format (format BIGINT PRIMARY KEY)")?;
    connection
        .execute("INSERT INTO assent_format VALUES (?1) ON CONFLICT DO NOTHING", params![int(FORMAT)])?;
    let link_key = "INSERT INTO meta VALUES ('link_key', ?1) ON CONFLICT DO NOTHING";
    connection.execute(link_key, params![crate::id::random()])?;
    connection.batch("COMMIT")
}

fn pending(connection: &Connection) -> Result<&'static [Migration]> {
    let rows = if exists(connection)? { connection.query(NEWEST, params![])? } else { Vec::new() };
    pending_after(&rows)
}

/// `newest` is the answer to [`NEWEST`]. It is an error if that format is not known here.
pub fn pending_after(newest: &[tokio_postgres::Row]) -> Result<&'static [Migration]> {
    migrations_after(newest.first().map_or(Ok(0), |row| Row(row).get(0))?).map_err(LedgerError::Store)
}
