//! Short words for tests of the terminal's commands.

use serde_json::Value;

use super::{Home, Output, database, eventually};

impl Home {
    /// Writes a file, and returns the name by which commands find it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        std::fs::write(self.path().join(name), content).unwrap();
        name.to_owned()
    }

    /// What a listing prints with `--json`.
    pub async fn lines(&self, args: &[&str]) -> Vec<Value> {
        let lines = self.command(&[args, &["--json"]].concat()).await.json_lines();
        assert!(lines.iter().all(|line| line["id"].is_string()), "{lines:?}");
        lines
    }

    /// Waits for an approval to open, and returns its id.
    pub async fn awaited(&self) -> String {
        let first =
            async || Some(self.lines(&["approvals", "list"]).await.first()?["id"].as_str()?.to_owned());
        eventually("an open approval", first).await
    }

    /// Runs SQL on the ledger, whichever store it is in.
    pub fn sql(&self, sql: &str) {
        match &self.postgres {
            Some(postgres) => database::execute(&postgres.url(), sql).unwrap(),
            None => self.database().execute_batch(sql).unwrap(),
        }
    }

    /// The SQLite file, opened as any other program could open it.
    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.ledger_file()).unwrap()
    }
}

impl Output {
    /// It exited 0, with all of `words` on stdout.
    #[track_caller]
    pub fn says(&self, words: &[&str]) {
        assert!(words.iter().all(|word| self.ok().contains(word)), "expected {words:?} in:\n{}", self.stdout);
    }

    /// It exited 1, with all of `words` on stderr.
    #[track_caller]
    pub fn fails(&self, words: &[&str]) {
        let has_words = words.iter().all(|word| self.stderr.contains(word));
        assert!(self.code == Some(1) && has_words, "expected a failure with {words:?}: {self:#?}");
    }
}
