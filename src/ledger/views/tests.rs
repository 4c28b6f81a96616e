use rusqlite::Connection;

use super::TABLES;
use crate::ledger::store::migration::migrations_after;

#[test]
fn every_table_that_names_a_server_has_a_view() {
    let ledger = Connection::open_in_memory().unwrap();
    for migration in migrations_after(0).unwrap() {
        ledger.execute_batch(migration.shared).unwrap();
    }
    let sql = "SELECT tables.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns \
               WHERE tables.type = 'table' AND columns.name = 'server'";
    let mut query = ledger.prepare(sql).unwrap();
    let mut tables: Vec<String> =
        query.query_map((), |row| row.get(0)).unwrap().map(Result::unwrap).collect();
    assert!(tables.contains(&"receipts".to_owned()));
    tables.retain(|table| !TABLES.iter().any(|(name, _)| name == table));
    assert!(tables.is_empty(), "every team could read all of {tables:?}");
}
