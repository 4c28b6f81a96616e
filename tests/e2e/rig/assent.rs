//! The binary, and the folder with its config and ledger.

use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::database::Database;
use super::{ADMIN_TOKEN, within};

/// Objects merge key by key, and `null` removes a key.
pub fn merge(base: &mut Value, over: Value) {
    let Value::Object(over) = over else { return *base = over };
    if !base.is_object() {
        *base = json!({});
    }
    for (key, value) in over {
        if value.is_null() {
            base.as_object_mut().unwrap().shift_remove(&key);
        } else {
            merge(&mut base[key], value);
        }
    }
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

/// The config that commands are given by `ASSENT_CONFIG`, and the one that they find by themselves.
const GIVEN_CONFIG: &str = "assent.yaml";
const USERS_CONFIG: &str = ".config/assent/config.yaml";

pub struct Home {
    folder: TempDir,
    /// Where the ledger is, if the tests run on PostgreSQL.
    pub(super) postgres: Option<Database>,
    config: Value,
    config_name: &'static str,
    /// Added to the environment of each command.
    pub env: Vec<(String, String)>,
}

impl Home {
    pub fn new() -> Self {
        Self::with_config_at(GIVEN_CONFIG)
    }

    /// A home whose config is in the user's config folder, and is named to no command.
    pub fn with_users_config() -> Self {
        Self::with_config_at(USERS_CONFIG)
    }

    fn with_config_at(config_name: &'static str) -> Self {
        let postgres = Database::from_env();
        let ledger = postgres.as_ref().map_or_else(|| json!("ledger.db"), |database| json!(database.url()));
        let mut home = Self {
            folder: TempDir::new().unwrap(),
            postgres,
            config: json!({}),
            config_name,
            env: Vec::new(),
        };
        std::fs::create_dir_all(home.config_file().parent().unwrap()).unwrap();
        home.configure(json!({
            "listen": "127.0.0.1:0",
            "admin": { "listen": "127.0.0.1:0", "token": ADMIN_TOKEN },
            "ledger": { "url": ledger },
            // The developer's own desktop is not to hear of every test.
            "approvals": { "notify": "off" },
        }));
        home
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn config_file(&self) -> PathBuf {
        self.path().join(self.config_name)
    }

    /// For the config of another home that is to share this one's ledger.
    pub fn ledger_url(&self) -> String {
        match &self.postgres {
            Some(database) => database.url().to_string(),
            None => self.ledger_file().display().to_string(),
        }
    }

    pub fn ledger_file(&self) -> PathBuf {
        self.config_file().with_file_name("ledger.db")
    }

    /// Merges `config` over the config file. `null` changes nothing.
    pub fn configure(&mut self, config: Value) {
        if !config.is_null() {
            merge(&mut self.config, config);
            std::fs::write(self.config_file(), format!("{:#}\n", self.config)).unwrap();
        }
    }

    /// An `assent` command that sees this folder, and nothing of the developer's own.
    pub fn assent(&self, args: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_assent"));
        command.args(args).current_dir(self.path()).kill_on_drop(true).env_clear();
        command.envs(
            ["PATH", "LLVM_PROFILE_FILE"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        if self.config_name == GIVEN_CONFIG {
            command.env("ASSENT_CONFIG", self.config_file());
        }
        // With this `HOME` and no `XDG_CONFIG_HOME`, the user's config folder is in here too.
        command.env("HOME", self.path()).envs(self.env.clone());
        command
    }

    /// Runs a command to its end.
    pub async fn command(&self, args: &[&str]) -> Output {
        let output =
            within(&format!("assent {args:?}"), self.assent(args).stdin(Stdio::null()).output()).await;
        let (output, text) = (output.unwrap(), |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned());
        Output { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    pub fn spawn(&self, args: &[&str]) -> Process {
        Process::spawn(self.assent(args))
    }

    /// Oldest first.
    pub async fn receipts(&self) -> Vec<Value> {
        self.command(&["receipts", "list", "--json", "--limit", "100000"]).await.json_lines()
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// The stdout of a command that must have succeeded.
    pub fn ok(&self) -> &str {
        assert_eq!(self.code, Some(0), "{self:#?}");
        &self.stdout
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

/// A running `assent`, with pipes to its stdin and stdout. It is killed when dropped.
pub struct Process {
    pub child: Child,
    /// With no slash at the end.
    pub admin_url: Option<String>,
    log: watch::Receiver<String>,
}

impl Process {
    pub fn spawn(mut command: Command) -> Self {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let (mut child, (writer, log)) = (command.spawn().unwrap(), watch::channel(String::new()));
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
        tokio::spawn(async move {
            while let Ok(Some(line)) = lines.next_line().await {
                writer.send_modify(|log| log.extend([&line, "\n"]));
            }
        });
        Self { child, admin_url: None, log }
    }

    /// Its stderr so far.
    pub fn log(&self) -> String {
        self.log.borrow().clone()
    }

    /// Waits until the log has `text`, and returns that line.
    pub async fn logged(&self, text: &str) -> String {
        self.until(text, |log| log.contains(text)).await;
        self.log().lines().find(|line| line.contains(text)).unwrap().to_owned()
    }

    pub async fn until(&self, what: &str, is_there: impl Fn(&str) -> bool) {
        let (what, mut log) = (format!("`{what}` in the log"), self.log.clone());
        assert!(
            within(&what, log.wait_for(|log| is_there(log))).await.is_ok(),
            "assent ended without {what}"
        );
    }

    /// The URL that follows `words` in the log.
    pub async fn url_after(&self, words: &str) -> String {
        let line = self.logged(words).await;
        line.split_once(words).unwrap().1.split(' ').next().unwrap().trim_end_matches('/').to_owned()
    }

    /// SIGKILL.
    pub async fn kill(&mut self) {
        drop(self.child.start_kill());
        self.exit().await;
    }

    /// SIGTERM.
    pub fn terminate(&self) {
        let kill = format!("kill -TERM {}", self.child.id().expect("it has already exited"));
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// Waits for its exit, and for the last of its log.
    pub async fn exit(&mut self) -> ExitStatus {
        within("assent to exit", async {
            let status = self.child.wait().await.unwrap();
            while self.log.changed().await.is_ok() {}
            status
        })
        .await
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- assent's log\n{:.20000}", self.log());
        }
    }
}
