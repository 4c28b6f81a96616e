//! The ledger as another program sees it, whichever store it is in, and the clock that assent writes it by.

use tokio_postgres::{NoTls, SimpleQueryMessage};
use url::Url;

use super::Home;

/// A connection that stays open.
pub enum Sql {
    Sqlite(rusqlite::Connection),
    Postgres(tokio_postgres::Client),
}

impl Sql {
    pub async fn run(&self, sql: &str) -> Result<(), String> {
        match self {
            Self::Sqlite(connection) => connection.execute_batch(sql).map_err(|error| error.to_string()),
            Self::Postgres(client) => client.batch_execute(sql).await.map_err(|error| format!("{error:?}")),
        }
    }
}

impl Home {
    pub fn postgres_url(&self) -> Option<Url> {
        self.postgres.as_ref().map(super::database::Database::url)
    }

    pub async fn connect(&self) -> Sql {
        let Some(url) = self.postgres_url() else { return Sql::Sqlite(self.database()) };
        let (client, connection) = tokio_postgres::connect(url.as_str(), NoTls).await.unwrap();
        tokio::spawn(connection);
        Sql::Postgres(client)
    }

    /// The one number that a query gives.
    pub async fn number(&self, sql: &str) -> i64 {
        match self.connect().await {
            Sql::Sqlite(connection) => connection.query_row(sql, (), |row| row.get(0)).unwrap(),
            Sql::Postgres(client) => {
                let number =
                    client.simple_query(sql).await.unwrap().into_iter().find_map(|message| match message {
                        SimpleQueryMessage::Row(row) => row.get(0)?.parse().ok(),
                        _ => None,
                    });
                number.unwrap()
            }
        }
    }

    pub async fn rows(&self, table: &str) -> i64 {
        self.number(&format!("SELECT count(*) FROM {table}")).await
    }

    /// Sets how far ahead the wall clock is, by libfaketime. It holds for the commands that start after the first
    /// call, also while they run.
    #[cfg(target_os = "linux")]
    pub fn set_clock_ahead(&mut self, hours: i64) {
        let (offset, next) = (self.path().join("clock"), self.path().join("clock.next"));
        std::fs::write(&next, format!("{hours:+}h\n")).unwrap();
        std::fs::rename(next, &offset).unwrap();
        let folders = std::fs::read_dir("/usr/lib").unwrap().map(|entry| entry.unwrap().path());
        let mut libraries = folders.map(|folder| folder.join("faketime/libfaketimeMT.so.1"));
        let library = libraries.find(|library| library.exists()).expect("install libfaketime");
        let variables = [
            ("LD_PRELOAD", library.to_str().unwrap()),
            ("FAKETIME_TIMESTAMP_FILE", offset.to_str().unwrap()),
            ("FAKETIME_NO_CACHE", "1"),
            ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ];
        self.env.extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    }

    /// Replaces words in kept content.
    pub fn change_content(&self, from: &str, to: &str) {
        self.sql(&if self.postgres.is_some() {
            format!("UPDATE contents SET body = convert_to(replace(convert_from(body, 'UTF8'), '{from}', '{to}'), 'UTF8')")
        } else {
            format!("UPDATE contents SET body = CAST(replace(CAST(body AS TEXT), '{from}', '{to}') AS BLOB)")
        });
    }

    /// Makes every write of a row to `table` fail, until [`Home::mend`].
    pub fn damage(&self, table: &str) {
        self.sql(&if self.postgres.is_some() {
            format!("ALTER TABLE {table} ADD CONSTRAINT no_room CHECK (FALSE) NOT VALID")
        } else {
            let fail = "BEGIN SELECT RAISE(FAIL, 'no_room'); END";
            format!(
                "CREATE TRIGGER no_room BEFORE INSERT ON {table} {fail}; \
                 CREATE TRIGGER no_room_to_change BEFORE UPDATE ON {table} {fail}"
            )
        });
    }

    pub fn mend(&self, table: &str) {
        if self.postgres.is_some() {
            self.sql(&format!("ALTER TABLE {table} DROP CONSTRAINT no_room"));
        } else {
            self.sql("DROP TRIGGER no_room; DROP TRIGGER no_room_to_change");
        }
    }
}
