//! `assent wrap`, `unwrap` and `completions`. The files in `tests/hosts` have the shapes that hosts write.

mod hosts;

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::process::Command;

use crate::rig::{Home, Output, Process, Rig, Server, Setup, Transport, form, in_each, sampling, text};

const FILE: &str = "mcp.json";
/// Stands wherever the samples have a secret.
const SECRET: &str = "hunter2";
const CLAUDE_CODE: &str = include_str!("../hosts/claude.json");
/// Each with its count of servers.
const SAMPLES: [(&str, usize); 10] = [
    (include_str!("../hosts/claude_desktop_config.json"), 2),
    (CLAUDE_CODE, 3),
    (include_str!("../hosts/cursor.json"), 3),
    (include_str!("../hosts/vscode-mcp.jsonc"), 2),
    (include_str!("../hosts/vscode-settings.jsonc"), 1),
    (include_str!("../hosts/copilot.json"), 2),
    (include_str!("../hosts/gemini.json"), 3),
    (include_str!("../hosts/opencode.jsonc"), 3),
    (include_str!("../hosts/windsurf.json"), 2),
    (include_str!("../hosts/zed.jsonc"), 2),
];

/// A home with a host's file in it.
struct Laptop(Home);

impl Laptop {
    fn with(file: impl AsRef<[u8]>) -> Self {
        let laptop = Self(Home::new());
        fs::write(laptop.path(FILE), file).unwrap();
        laptop
    }

    fn with_server(entry: &Value) -> Self {
        Self::with(json!({ "mcpServers": { "docs": entry } }).to_string())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn json(&self) -> Value {
        serde_json::from_str(&self.read(FILE)).unwrap()
    }

    fn files(&self) -> usize {
        fs::read_dir(self.0.path()).unwrap().count()
    }

    async fn wrap(&self, flags: &[&str]) -> Output {
        self.0.command(&[&["wrap", FILE], flags].concat()).await
    }

    async fn unwrap(&self, flags: &[&str]) -> Output {
        self.0.command(&[&["unwrap", FILE], flags].concat()).await
    }

    /// Starts the entry as a host does: in another folder, with a bare environment, and with `${TOKEN}` expanded.
    fn start(&self) -> Process {
        let entry = &self.json()["mcpServers"]["docs"];
        let expand = |value: &Value| value.as_str().unwrap().replace("${TOKEN}", SECRET);
        let args: Vec<_> = entry["args"].as_array().unwrap().iter().map(expand).collect();
        assert!(!args.concat().contains(SECRET), "{args:?}");
        let mut command = Command::new(expand(&entry["command"]));
        command.args(args).current_dir("/").kill_on_drop(true).env_clear();
        command.env("HOME", self.0.path()).env("PATH", std::env::var_os("PATH").unwrap());
        command
            .envs(entry["env"].as_object().into_iter().flatten().map(|(name, value)| (name, expand(value))));
        Process::spawn(command)
    }
}

#[tokio::test]
async fn every_hosts_file_is_wrapped_once_and_unwrapped_to_its_own_bytes() {
    for (sample, servers) in SAMPLES {
        for file in [sample.to_owned(), format!("\u{feff}{}", sample.replace('\n', "\r\n"))] {
            let laptop = Laptop::with(&file);
            laptop.wrap(&[]).await.ok();
            let (wrapped, files) = (laptop.read(FILE), laptop.files());
            assert_eq!(wrapped.matches(r#""run", "--name""#).count(), servers, "{wrapped}");
            assert_eq!(wrapped.starts_with('\u{feff}'), file.starts_with('\u{feff}'));
            assert_eq!(wrapped.split("\r\n").any(|line| line.contains('\n')), !file.contains('\r'));
            assert_eq!(laptop.wrap(&[]).await.ok().matches("already wrapped\n").count(), servers);
            assert_eq!((laptop.read(FILE), laptop.files()), (wrapped, files));

            fs::remove_file(laptop.path("mcp.json.assent-1.bak")).unwrap();
            for _ in 0..2 {
                laptop.unwrap(&[]).await.ok();
                assert_eq!((&laptop.read(FILE), laptop.files()), (&file, files));
            }
        }
    }
}

#[tokio::test]
async fn a_wrapped_server_started_as_a_host_would_is_governed() {
    in_each(Setup::all().filter(|setup| setup.host == Transport::Stdio), async |setup| {
        let mut laptop = Laptop(Home::new());
        laptop.0.configure(json!({ "policy": { "elicitation": { "allow": false } } }));
        let server = Server::start(setup.server, laptop.0.path()).await;
        fs::write(laptop.path(FILE), json!({ "mcpServers": { "docs": server.entry() } }).to_string())
            .unwrap();
        laptop.wrap(&["--config", "assent.yaml"]).await.ok();

        let assent = laptop.start();
        let mut rig = Rig::attach(setup, laptop.0, server, assent).await;
        assert_eq!(rig.exchange(sampling("Name a colour."), text("Teal.")).await, Ok(text("Teal.")));
        let mut ask = rig.ask(form("Who?")).await;
        assert_eq!(rig.refused(&mut ask).await, "not_allowed");
        assert!(rig.receipts().await[0]["server"].as_str().unwrap().starts_with("docs-"));
    })
    .await;
}

#[tokio::test]
async fn a_host_that_strips_the_environment_still_gets_the_users_config_and_ledger() {
    for is_moved in [false, true] {
        let mut laptop = Laptop(Home::with_users_config());
        laptop.0.configure(json!({ "ledger": null, "policy": { "sampling": { "allow": false } } }));
        if is_moved {
            fs::rename(laptop.path(".config"), laptop.path("config")).unwrap();
            for (variable, folder) in [("XDG_CONFIG_HOME", "config"), ("XDG_STATE_HOME", "state")] {
                let folder = laptop.path(folder).display().to_string();
                laptop.0.env.push((variable.to_owned(), folder));
            }
        }
        let server = Server::on_http(None).await;
        laptop.0.write(FILE, json!({ "mcpServers": { "docs": server.entry() } }).to_string());
        laptop.wrap(&[]).await.says(&["the config is", "assent/config.yaml"]);
        assert_eq!(laptop.read(FILE).contains("--config"), is_moved);

        let assent = laptop.start();
        let mut rig = Rig::attach(Setup::MODERN.stdio_host(), laptop.0, server, assent).await;
        let mut ask = rig.ask(sampling("Name a colour.")).await;
        assert_eq!(rig.refused(&mut ask).await, "not_allowed");
        assert_eq!(rig.count_receipts("refused").await, 1);
    }
}

#[tokio::test]
async fn wrap_takes_every_flag_of_run_but_those_that_name_the_server() {
    let flags_of = async |command| -> BTreeSet<String> {
        let help = Home::new().command(&[command, "-h"]).await;
        let firsts = help.ok().lines().filter_map(|line| line.split_whitespace().next());
        firsts.filter(|word| word.starts_with("--")).map(str::to_owned).collect()
    };
    let (run, wrap) = (flags_of("run").await, flags_of("wrap").await);
    let others = run.difference(&wrap).filter(|flag| !flag.starts_with("--oauth"));
    let expected = ["--bearer-env", "--header-env", "--name", "--type", "--url", "--url-env", "--var"];
    assert_eq!(others.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn every_flag_is_passed_on_and_taken_out_again() {
    let model = ["--model=-m", "--base-url", "http://localhost/v1", "--provider", "anthropic"];
    let others = ["--review", "--observe", "--log", "debug", "--log-format", "json"];
    let tools = ["--review-writes", "--review-tools", "read_secret*", "--review-tools", "fetch"];
    for flags in [[&["--no-review", "--headless"][..], &model].concat(), others.to_vec(), tools.to_vec()] {
        for entry in [json!({ "command": "cat" }), json!({ "url": "http://localhost/mcp" })] {
            let mut laptop = Laptop::with_server(&entry);
            laptop.0.env.push(("ASSENT_API_KEY".to_owned(), SECRET.to_owned()));
            let before = laptop.read(FILE);
            laptop.wrap(&flags).await.ok();
            let args = laptop.json()["mcpServers"]["docs"]["args"].take();
            assert_eq!(args.as_array().unwrap()[5..5 + flags.len()], flags[..]);
            assert!(!laptop.read(FILE).contains(SECRET));
            laptop.start().logged("the config is").await;
            laptop.unwrap(&[]).await.ok();
            assert_eq!(laptop.read(FILE), before);
        }
    }
}

#[tokio::test]
async fn secrets_in_headers_and_the_url_reach_the_server_but_no_argument() {
    in_each(Setup::ERAS, async |setup| {
        let server = Server::on_http(None).await;
        let headers = json!({ "Authorization": "Bearer ${TOKEN}", "X-Team": SECRET });
        let url = format!("{}?key=${{TOKEN}}", server.url());
        let laptop = Laptop::with_server(&json!({ "type": "http", "url": url, "headers": headers }));
        laptop.wrap(&[]).await.ok();
        assert_eq!(laptop.json()["mcpServers"]["docs"]["type"], "stdio");

        let assent = laptop.start();
        let mut rig = Rig::attach(setup.stdio_host(), laptop.0, server, assent).await;
        let call = rig.call().await.at_server;
        assert_eq!(call.header("authorization"), Some("Bearer hunter2"));
        assert_eq!(call.header("x-team"), Some(SECRET));
        assert_eq!(call.head.unwrap().uri.query(), Some("key=hunter2"));
        assert!(!rig.assent.log().contains(SECRET));
    })
    .await;
}

#[tokio::test]
async fn run_names_the_variable_that_a_header_lacks() {
    let args = ["run", "--url", "http://127.0.0.1:9/", "--header-env", "X-Key=THE_KEY"];
    let output = Home::new().command(&args).await;
    assert_eq!((output.code, &*output.stderr), (Some(1), "assent: the variable THE_KEY is not set\n"));
}

#[tokio::test]
async fn run_says_where_the_dashes_go() {
    for args in [&["run", "npx", "-y", "server"][..], &["serve", "npx"]] {
        let output = Home::new().command(args).await;
        assert!(output.code == Some(2) && output.stderr.contains("goes after `--`"), "{output:#?}");
    }
}

#[tokio::test]
async fn a_dry_run_names_each_change_and_no_secret_and_writes_nothing() {
    for (sample, servers) in SAMPLES {
        let laptop = Laptop::with(sample);
        let files = laptop.files();
        let wrap = laptop.wrap(&["--dry-run", "--observe"]).await;
        assert_eq!(wrap.ok().matches("--observe").count(), servers);
        assert_eq!((&*laptop.read(FILE), laptop.files()), (sample, files));

        let (done, wrapped) = (laptop.wrap(&[]).await, laptop.read(FILE));
        let unwrap = laptop.unwrap(&["--dry-run"]).await;
        assert_eq!(unwrap.ok().matches("would unwrap").count(), servers);
        assert_eq!(laptop.read(FILE), wrapped);
        assert!(!format!("{wrap:?}{done:?}{unwrap:?}").contains(SECRET));
    }
}

#[tokio::test]
async fn servers_of_one_name_in_other_projects_and_files_get_names_of_their_own() {
    let mut names = BTreeSet::new();
    for laptop in [Laptop::with(CLAUDE_CODE), Laptop::with(CLAUDE_CODE)] {
        laptop.wrap(&[]).await.ok();
        let wrapped = laptop.json();
        for project in ["/home/ada/shop", "/home/ada/blog"] {
            names.insert(wrapped["projects"][project]["mcpServers"]["db"]["args"][2].to_string());
        }
        // The same entry gets the same name again, and so keeps its grants.
        laptop.unwrap(&[]).await.ok();
        laptop.wrap(&[]).await.ok();
        assert_eq!(laptop.json(), wrapped);
    }
    assert_eq!(names.len(), 4, "{names:?}");
}

#[tokio::test]
async fn an_entry_that_wrapping_might_break_is_skipped_with_its_reason() {
    let (url, key) = ("https://a.example/mcp", json!({ "Authorization": "x" }));
    for (entry, reason) in [
        (json!({ "url": url, "headers": key, "oauth": { "clientId": "a" } }), "`Authorization` header too"),
        (json!({ "url": url, "oauth": { "authServerMetadataUrl": url } }), "`oauth.authServerMetadataUrl`"),
        (json!({ "url": url, "headersHelper": "get-token" }), "`headersHelper`"),
        (json!({ "url": url, "headers": key, "type": "ws" }), "type `ws`"),
        (json!({ "url": "unix:///tmp/a.sock" }), "http://"),
        (json!({ "command": "npx -y server" }), "move the arguments to `args`"),
        (json!({ "command": "" }), "empty"),
        (json!({ "command": "npx", "args": "-y" }), "not a list"),
        (json!({ "command": "npx", "sandboxEnabled": true }), "sandbox"),
        (json!(null), "no `command` or `url`"),
    ] {
        let laptop = Laptop::with_server(&entry);
        let output = laptop.wrap(&[]).await;
        assert!(output.ok().starts_with("skipped docs: ") && output.ok().contains(reason), "{output:#?}");
        assert_eq!(laptop.json()["mcpServers"]["docs"], entry);
    }
}

#[tokio::test]
async fn a_server_that_may_sign_in_is_wrapped_with_oauth_and_the_hosts_own_client() {
    let (url, claude) =
        ("http://localhost/mcp", json!({ "clientId": "-a", "callbackPort": 8080, "scopes": "b c" }));
    let cursor = json!({ "CLIENT_ID": "a", "CLIENT_SECRET": "${TOKEN}", "scopes": ["b"] });
    for (entry, flags) in [
        (json!({ "url": "https://a.example/mcp" }), "--oauth"),
        (
            json!({ "url": url, "headers": { "X-Region": "eu" } }),
            "--header-env X-Region=ASSENT_HEADER_X_REGION --oauth",
        ),
        (json!({ "url": url, "headers": { "X-Key": "k" } }), "--header-env X-Key=ASSENT_HEADER_X_KEY"),
        (
            json!({ "url": url, "oauth": claude }),
            "--oauth --oauth-client-id=-a --oauth-redirect-uri http://localhost:8080/callback --oauth-scope b --oauth-scope c",
        ),
        (
            json!({ "url": url, "auth": cursor }),
            "--oauth --oauth-client-id a --oauth-client-secret-env ASSENT_OAUTH_CLIENT_SECRET --oauth-scope b",
        ),
    ] {
        let laptop = Laptop::with_server(&entry);
        laptop.wrap(&[]).await.ok();
        let args: Vec<String> =
            serde_json::from_value(laptop.json()["mcpServers"]["docs"]["args"].take()).unwrap();
        assert_eq!(args[5..args.len() - 2].join(" "), flags);
        laptop.start().logged("the config is").await;
        laptop.unwrap(&[]).await.ok();
        assert_eq!(laptop.json()["mcpServers"]["docs"], entry);
    }
}

#[tokio::test]
async fn a_clients_secret_without_its_id_is_not_made_into_a_command_that_cannot_start() {
    let entry = json!({ "url": "https://docs.example/mcp", "oauth": { "clientSecret": SECRET } });
    let laptop = Laptop::with_server(&entry);
    laptop.wrap(&[]).await.says(&["no client's id"]);
    assert_eq!(laptop.json()["mcpServers"]["docs"], entry);
}

#[tokio::test]
async fn a_server_that_is_named_with_no_oauth_is_wrapped_without_it() {
    let laptop = Laptop::with_server(&json!({ "url": "https://a.example/mcp" }));
    assert_eq!(laptop.wrap(&["--no-oauth", "dcos"]).await.stderr, "assent: mcp.json has no server `dcos`\n");
    assert!(laptop.wrap(&["--no-oauth", "docs"]).await.ok().starts_with("wrapped docs: "));
    assert!(laptop.read(FILE).contains(r#""--url", "https://a.example/mcp""#));
    assert!(!laptop.read(FILE).contains("--oauth"));
}

#[tokio::test]
async fn wrapping_again_keeps_the_flags_and_says_when_they_differ() {
    let laptop = Laptop::with_server(&json!({ "command": "server" }));
    laptop.wrap(&["--review"]).await.ok();
    laptop.wrap(&[]).await.ok();
    assert!(laptop.wrap(&["--observe"]).await.ok().contains("with other flags"));
    assert!(laptop.read(FILE).contains(r#""--review", "--", "server""#));
}

#[tokio::test]
async fn an_entry_that_was_wrapped_by_hand_is_unwrapped_only_with_all() {
    let entry = json!({ "command": "assent", "args": ["run", "--name", "docs", "--review", "--", "server"] });
    let laptop = Laptop::with_server(&entry);
    laptop.unwrap(&[]).await.says(&["kept docs: wrapped by hand", "--all"]);
    assert_eq!(laptop.json()["mcpServers"]["docs"], entry);
    laptop.unwrap(&["--all"]).await.says(&["unwrapped 1 server"]);
    assert_eq!(laptop.json()["mcpServers"]["docs"]["command"], "server");
}

#[tokio::test]
async fn unwrap_drops_the_variables_by_which_assent_reached_an_http_server_and_says_so() {
    let url = "https://docs.example/mcp";
    for entry in [json!({ "url": url }), json!({ "url": url, "headers": { "X-Team": "a" } })] {
        let laptop = Laptop::with_server(&entry);
        laptop.wrap(&[]).await.ok();
        let mut file = laptop.json();
        file["mcpServers"]["docs"]["env"]["HTTPS_PROXY"] =
            json!(format!("http://ada:{SECRET}@proxy.example"));
        file["mcpServers"]["docs"]["env"]["SSL_CERT_FILE"] = json!("/etc/roots.pem");
        fs::write(laptop.path(FILE), file.to_string()).unwrap();

        let output = laptop.unwrap(&[]).await;
        output.says(&["without HTTPS_PROXY, SSL_CERT_FILE", "unwrapped 1 server"]);
        assert!(!output.ok().contains(SECRET), "{output:#?}");
        assert_eq!(laptop.json()["mcpServers"]["docs"], entry);
    }
}

#[tokio::test]
async fn a_link_the_mode_and_older_backups_are_kept() {
    let laptop = Laptop(Home::new());
    fs::write(laptop.path("real.json"), CLAUDE_CODE).unwrap();
    fs::set_permissions(laptop.path("real.json"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.json", laptop.path(FILE)).unwrap();
    laptop.wrap(&[]).await.ok();
    let wrapped = laptop.read("real.json");
    laptop.unwrap(&[]).await.ok();

    assert!(laptop.path(FILE).is_symlink() && wrapped != CLAUDE_CODE);
    let backups = [("mcp.json.assent-1.bak", CLAUDE_CODE), ("mcp.json.assent-2.bak", &wrapped)];
    for (name, text) in backups.into_iter().chain([("real.json", CLAUDE_CODE)]) {
        let mode = fs::metadata(laptop.path(name)).unwrap().permissions().mode() & 0o777;
        assert_eq!((&*laptop.read(name), mode), (text, 0o640));
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_wrapped_is_left_alone_with_the_cause() {
    let good = CLAUDE_CODE.as_bytes();
    for (file, mode, flags, cause) in [
        (&b"{\n  \"mcpServers\": {\n    \"a\": {} \"b\": {}\n}}"[..], 0o600, &[][..], "line 3"),
        (b"", 0o600, &[], "no list of servers"),
        (b"{ \"servers\": [] }", 0o600, &[], "no list of servers"),
        (b"\xff\xfe{\0}\0", 0o600, &[], "save it as UTF-8"),
        (good, 0o400, &[], "read-only"),
        (good, 0o600, &["--config", "missing.yaml"], "missing.yaml"),
    ] {
        let laptop = Laptop::with(file);
        fs::set_permissions(laptop.path(FILE), fs::Permissions::from_mode(mode)).unwrap();
        let (files, output) = (laptop.files(), laptop.wrap(flags).await);
        assert!(output.code == Some(1) && output.stderr.contains(cause), "{output:#?}");
        assert_eq!((&*fs::read(laptop.path(FILE)).unwrap(), laptop.files()), (file, files));
    }
}

#[tokio::test]
async fn completions_cover_the_commands_and_flags_in_each_shell() {
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let output = Home::new().command(&["completions", shell]).await;
        assert!(output.ok().contains("unwrap") && output.ok().contains("dry-run"), "{shell}");
    }
}
