//! The commands and the grants of `docs/backup.md`, run as they are written.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;
use url::Url;

use super::signed::*;
use crate::rig::database::{Database, execute};
use crate::rig::*;
use crate::tool_calls::{done, reviewing_writes, write};

/// The page's block that has `words`.
fn block(words: &str) -> &'static str {
    let blocks = include_str!("../../../docs/backup.md").split("```").skip(1).step_by(2);
    blocks.filter_map(|block| Some(block.split_once('\n')?.1)).find(|block| block.contains(words)).unwrap()
}

fn shell(home: &Home, script: &str, variables: &[(&str, &str)]) {
    let mut command = Command::new("sh");
    let output =
        command.args(["-ec", script]).envs(variables.to_vec()).current_dir(home.path()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

fn psql(url: &Url, script: &str) {
    let mut command = Command::new("psql");
    command.args(["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url.as_str()]);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success(), "{script}");
}

/// Backs up with a grant in force, revokes it, restores, and sees both the grant and the cut.
async fn assert_restore_rewinds(rig: &mut Rig, back_up: impl Fn(&Home), restore: impl Fn(&mut Home)) {
    reviewed(rig, "One.", "always").await;
    back_up(&rig.home);
    let grant = rig.home.lines(&["grants", "list"]).await.remove(0);
    rig.command(&["grants", "revoke", grant["id"].as_str().unwrap()]).await.ok();
    rig.home.write("head.json", rig.command(&["receipts", "checkpoint"]).await.ok());
    rig.assent.kill().await;

    restore(&mut rig.home);
    verify(&rig.home, &["--key", "a.pub", "--checkpoint", "head.json"]).await.fails(&["cut"]);
    rig.restart().await;
    rig.exchange(sampling("The grant is back."), text("Teal.")).await.unwrap();
    verify(&rig.home, &["--key", "a.pub"]).await.says(&["Every receipt is signed"]);
}

#[tokio::test]
async fn a_sqlite_ledger_is_backed_up_while_in_use_and_restored() {
    let mut rig = start_with_keys(Setup::MODERN, with(signing("a"), reviewing(&["request"]))).await;
    // The statement alone, since the `sqlite3` program is not needed for anything else.
    let back_up = |home: &Home| {
        let statement = block("VACUUM").split('"').nth(1).unwrap();
        home.sql(&statement.replace("backup.db", home.path().join("backup.db").to_str().unwrap()));
    };
    assert_restore_rewinds(&mut rig, back_up, |home| shell(home, block("cp backup.db"), &[])).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_role_can_do_its_work_and_no_more_and_a_dump_restores() {
    let mut home = home_with_keys();
    let superuser = home.postgres_url().expect("ASSENT_TEST_POSTGRES must name a PostgreSQL server");
    // Roles belong to the whole server, which other runs may share.
    let name = format!("assent{:08x}", rand::random::<u32>());
    let own = |sql: &str| sql.replace("assent", &name).replace(&format!("{name}_format"), "assent_format");
    let url_of = |role: &str, database: &str| {
        let mut url = superuser.clone();
        url.set_username(&format!("{name}_{role}")).unwrap();
        url.set_path(database);
        url
    };
    let ledger = |url: &Url| json!({ "ledger": { "url": url } });
    let [owner, replica, auditor] = ["owner", "replica", "auditor"].map(|role| url_of(role, &name));

    psql(&superuser, &own(block("CREATE ROLE")));
    home.configure(ledger(&owner));
    let first = home.spawn(&["inbox"]);
    eventually("the tables", async || execute(&owner, "SELECT FROM assent_format").ok()).await;
    drop(first);
    psql(&owner, &own(block("GRANT SELECT")));

    let config =
        with(with(signing("a"), ledger(&replica)), with(reviewing(&["request"]), reviewing_writes()));
    let mut rig = Rig::around(Setup::MODERN, home, Server::on_http(None).await, config).await;
    rig.reconfigure(json!({ "policy": { "tools": { "pin": true } } })).await;
    let tools = ["write", "work"].map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
    rig.list_tools(json!(tools)).await;
    let call = rig.approved_call(write("notes")).await;
    rig.finish(&call, done()).await;
    for command in ["erase --principal local", "block --all", "unblock --all", "receipts purge --keep 1d"] {
        rig.command(&command.split(' ').collect::<Vec<_>>()).await.ok();
    }
    assert!(!rig.assent.log().contains("ERROR"));
    for sql in ["UPDATE receipts SET event = ''", "TRUNCATE receipts", "DROP INDEX signed_receipts_by_id"] {
        assert!(execute(&replica, sql).is_err(), "{sql}");
    }

    let mut desk = Home::new();
    desk.configure(ledger(&auditor));
    let key = rig.home.path().join("a.pub");
    verify(&desk, &["--key", key.to_str().unwrap()]).await.says(&["Every receipt is signed", "1 approval"]);
    for command in
        ["receipts export", "receipts list", "receipts show 1", "receipts checkpoint", "history", "usage"]
    {
        assert!(!desk.command(&command.split(' ').collect::<Vec<_>>()).await.ok().is_empty(), "{command}");
    }
    for sql in
        ["SELECT FROM meta", "DELETE FROM receipts", "INSERT INTO servers VALUES ('x')", "CREATE TABLE t ()"]
    {
        assert!(execute(&auditor, sql).is_err(), "{sql}");
    }
    std::fs::copy(rig.home.path().join("a.pem"), desk.path().join("a.pem")).unwrap();
    desk.configure(signing("a"));
    desk.command(&["block", "--all"]).await.fails(&["permission denied"]);

    let empty = Database::from_env().unwrap();
    let back_up = |home: &Home| shell(home, block("pg_dump"), &[("OWNER_URL", owner.as_str())]);
    let restore = |home: &mut Home| {
        shell(home, block("pg_restore"), &[("EMPTY_URL", empty.url().as_str())]);
        home.configure(ledger(&url_of("replica", empty.url().path())));
    };
    assert_restore_rewinds(&mut rig, back_up, restore).await;
    drop(empty);
    psql(
        &superuser,
        &own("DROP DATABASE assent WITH (FORCE); DROP ROLE assent_owner, assent_replica, assent_auditor;"),
    );
}
