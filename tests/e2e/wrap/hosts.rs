//! Codex's TOML, finding the hosts' files, and the paths that hosts strip from the environment.

use std::fs;

use serde_json::json;

use super::{FILE, Laptop, SECRET};
use crate::rig::{Home, Rig, Server, Setup, sampling};

const CODEX: &str = include_str!("../../hosts/codex.toml");

#[tokio::test]
async fn codexs_toml_keeps_its_comments_and_comes_back_byte_for_byte() {
    for file in [CODEX.to_owned(), format!("\u{feff}{}", CODEX.replace('\n', "\r\n"))] {
        let laptop = Laptop(Home::new());
        laptop.0.write("config.toml", &file);
        let output = laptop.0.command(&["wrap", "config.toml"]).await;
        output.says(&["wrapped 4 servers", "--bearer-env CRM_TOKEN"]);
        assert!(!output.ok().contains(SECRET));

        let wrapped = laptop.read("config.toml");
        assert_eq!(wrapped.matches('#').count(), file.matches('#').count());
        assert!(wrapped.contains(r#"env_vars = ["CRM_TOKEN"]"#), "{wrapped}");
        assert!(wrapped.contains("[mcp_servers.wiki.env]"), "{wrapped}");
        laptop.0.command(&["unwrap", "config.toml"]).await.ok();
        assert_eq!(laptop.read("config.toml"), file);
    }
}

#[tokio::test]
async fn headers_that_codex_reads_from_its_environment_are_passed_on_by_name() {
    let entry = "[mcp_servers.a]\nurl = \"http://localhost/\"\n";
    let inline = format!("{entry}env_http_headers = {{ \"X-Key\" = \"KEY\" }}\n");
    for file in [inline.clone(), format!("{entry}[mcp_servers.a.env_http_headers]\nX-Key = \"KEY\"\n")] {
        let laptop = Laptop(Home::new());
        laptop.0.write("config.toml", file);
        laptop.0.command(&["wrap", "config.toml"]).await.says(&["--header-env X-Key=KEY"]);
        let wrapped = laptop.read("config.toml");
        assert!(
            wrapped.contains(r#"env_vars = [ "KEY" ]"#) && !wrapped.contains("http_headers"),
            "{wrapped}"
        );
        laptop.0.command(&["unwrap", "config.toml"]).await.ok();
        assert_eq!(laptop.read("config.toml"), inline);
    }
}

#[tokio::test]
async fn a_bearer_token_is_read_from_its_variable() {
    let (mut home, server) = (Home::new(), Server::on_http(None).await);
    home.env.push(("TOKEN".to_owned(), SECRET.to_owned()));
    let assent = home.spawn(&["run", "--url", server.url(), "--bearer-env", "TOKEN"]);
    let mut rig = Rig::attach(Setup::MODERN.stdio_host(), home, server, assent).await;
    assert_eq!(rig.call().await.at_server.header("authorization"), Some("Bearer hunter2"));
}

#[tokio::test]
async fn with_no_file_each_hosts_config_is_found_and_none_is_changed() {
    let mut laptop = Laptop(Home::new());
    laptop.0.command(&["wrap"]).await.fails(&["found no config", "Zed", "assent wrap FILE"]);

    laptop.0.env.push(("CODEX_HOME".to_owned(), laptop.path("moved").display().to_string()));
    let broken = format!("[mcp_servers.a]\nkey = \"{SECRET}\n");
    let files = [
        ("moved/config.toml", CODEX),
        (".codex/config.toml", &broken),
        (".gemini/settings.json", "{}"),
        (".config/zed/settings.json", include_str!("../../hosts/zed.jsonc")),
        (".cache/Packages/Claude_1a2b/LocalCache/Roaming/Claude/claude_desktop_config.json", "{}"),
    ];
    for (name, text) in files {
        fs::create_dir_all(laptop.path(name).parent().unwrap()).unwrap();
        laptop.0.write(name, text);
    }
    let output = laptop.0.command(&["wrap", "--review"]).await;
    output.says(&[
        "Claude Desktop: ",
        "not valid TOML",
        "line 2",
        "it lists no servers",
        "Nothing was changed",
    ]);
    assert_eq!(output.ok().matches("would wrap").count(), 6, "{output:#?}");
    assert!(!output.ok().contains(SECRET));
    assert!(files.iter().all(|(name, text)| laptop.read(name) == *text));
}

#[tokio::test]
async fn a_variable_of_the_config_is_written_if_it_is_a_path_and_never_if_it_may_be_a_secret() {
    let mut laptop = Laptop(Home::new());
    let (data, key) = (laptop.path("data"), format!("/{SECRET}"));
    fs::create_dir(&data).unwrap();
    laptop.0.env = vec![("DATA".to_owned(), data.display().to_string()), ("KEY".to_owned(), key)];
    laptop.0.configure(json!({
        "ledger": { "url": "${DATA:-.}/ledger.db" },
        "listen_token": "${KEY:-unset}",
        "policy": { "sampling": { "allow": false } },
    }));
    let server = Server::on_http(None).await;
    laptop.0.write(FILE, json!({ "mcpServers": { "docs": server.entry() } }).to_string());
    laptop.wrap(&[]).await.says(&["--var DATA=", "reads ${KEY}, which is not written", "${file:PATH}"]);
    assert!(!laptop.read(FILE).contains(SECRET));

    let assent = laptop.start();
    let mut rig = Rig::attach(Setup::MODERN.stdio_host(), laptop.0, server, assent).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    assert_eq!(rig.refused(&mut ask).await, "not_allowed");
    assert_eq!(rig.count_receipts("refused").await, 1);
}

#[tokio::test]
async fn a_config_that_is_written_later_in_a_moved_folder_is_found() {
    let mut laptop = Laptop(Home::with_users_config());
    laptop.0.env.push(("XDG_CONFIG_HOME".to_owned(), laptop.path("moved").display().to_string()));
    laptop.0.write(FILE, json!({ "mcpServers": { "docs": { "command": "cat" } } }).to_string());
    laptop.wrap(&[]).await.ok();
    fs::rename(laptop.path(".config"), laptop.path("moved")).unwrap();
    laptop.start().logged("moved/assent/config.yaml").await;
}
