use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::document::Syntax;
use super::*;
use crate::wire::arbitrary::seeded;

fn changed(text: &str, change: impl Fn(&Entry) -> std::result::Result<Change, Left>) -> String {
    let syntax = if text.starts_with('{') { Syntax::Json } else { Syntax::Toml };
    let document = Document::parse(text, syntax).unwrap();
    let entries = Entry::all(&document).unwrap();
    let edits = entries.iter().filter_map(|entry| change(entry).ok()).flat_map(|change| change.edits);
    document.edited(edits.collect())
}

fn wrapped(text: &str) -> String {
    let flags = vec!["--review".to_owned()];
    let wrapper = Wrapper { program: "/bin/assent".to_owned(), flags, file: Path::new("/f"), no_oauth: &[] };
    changed(text, |entry| wrapper.wrap(entry))
}

fn unwrapped(text: &str) -> String {
    changed(text, |entry| restore::unwrap(entry, true))
}

/// An entry's properties, in any order. `~` is a gap, and `^` is where a trailing comma may go.
fn entry() -> impl Strategy<Value = String> {
    let one_of = |choices: &'static [&'static str]| select(choices);
    let command = vec![
        one_of(&[r#""command"~:~"npx""#, r#""command":~"C:\\My Tools\/d\u00e9mo.exe""#]),
        one_of(&["", r#""args":~[~]"#, r#""args":~[~"é"^~]"#, r#""args"~:[~"--"~,~"--url",~1^~]"#]),
        one_of(&["", r#""type":~"stdio""#]),
        one_of(&["", r#""env":~{~"A":~"b"^~}"#]),
    ];
    let remote = vec![
        one_of(&[r#""url"~:~"http:\/\/localhost/mcp""#, r#""url":~"https://a.example/?key=${K}""#]),
        one_of(&["", r#""headers":~{~}"#, r#""headers"~:{~"X-Key"~:~"${K}"~,~"b":"c"^~}"#]),
        one_of(&["", r#""type":~"http""#, r#""type":~"sse""#]),
        one_of(&["", r#""timeout":~5"#, r#""auth":~{~"CLIENT_ID":~"a",~"CLIENT_SECRET":~"b"^~}"#]),
    ];
    prop_oneof![command, remote].prop_shuffle().prop_map(|mut properties| {
        properties.retain(|property| !property.is_empty());
        format!(r#"{{~"mcpServers":~{{~"a":~{{~{}^~}}^~}}~}}~"#, properties.join("~,~"))
    })
}

/// Any layout of such an entry.
fn file() -> impl Strategy<Value = String> {
    let gap = select(&["", " ", "\n  ", "\r\n\t", " // a, \"b\"\n ", "/* ], */"][..]);
    (entry(), prop::collection::vec(gap, 40), select(&["", ","][..])).prop_map(|(entry, gaps, comma)| {
        entry.replace('^', comma).split('~').zip(gaps).flat_map(<[&str; 2]>::from).collect()
    })
}

/// Any layout of an entry of Codex's. `~` is a gap within a line, and `|` one between lines.
fn toml_file() -> impl Strategy<Value = String> {
    let one_of = |choices: &'static [&'static str]| select(choices);
    let command = vec![
        one_of(&[r#"command~=~"npx""#, r"'command'~=~'C:\My Tools\démo.exe'"]),
        one_of(&["", "args~=~[~]", r#"args = [~"--",~'a,#b'~]"#]),
        one_of(&["", r#"env~=~{~A = "b"~}"#, "tool_timeout_sec = 1.5"]),
    ];
    let remote = vec![
        one_of(&[r#"url~=~"http://localhost/mcp""#, r#""url" = 'https://a.example/?key=1'"#]),
        one_of(&["", "http_headers~=~{~}", r#"http_headers = {~"X-Key" = "k",~b = 'c'~}"#]),
        one_of(&["", "bearer_token_env_var~=~'TOKEN'", "enabled = true"]),
    ];
    let members = prop_oneof![command, remote].prop_shuffle();
    let gaps = prop::collection::vec(select(&["", " ", "\t "][..]), 30);
    let between = select(&["\n", "\n\n  ", " # a, \"b\"\n", "\r\n"][..]);
    (members, 0..3, gaps, between, any::<bool>()).prop_map(|(mut members, style, gaps, between, is_ended)| {
        members.retain(|member| !member.is_empty());
        let text = match style {
            0 => format!("[mcp_servers.a]|{}", members.join("|")),
            1 => format!("[mcp_servers]|a.{}", members.join("|a.")),
            _ => format!("[mcp_servers]|a = {{~{}~}}", members.join(",~")),
        };
        let text = format!("{text}{}", if is_ended { "|[other]|" } else { "" }).replace('|', between);
        text.split('~').zip(gaps).flat_map(<[&str; 2]>::from).collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..seeded() })]

    #[test]
    fn unwrap_undoes_wrap_byte_for_byte_in_any_layout(text in prop_oneof![file(), toml_file()]) {
        let once = wrapped(&text);
        prop_assert_ne!(&once, &text);
        prop_assert_eq!(&wrapped(&once), &once);
        prop_assert_eq!(changed(&once, |entry| restore::unwrap(entry, false)), text);
    }

    #[test]
    fn unwrap_restores_the_server_after_a_host_has_rewritten_the_file(entry in entry()) {
        let meaning = |text: &str| {
            let mut entry = serde_json::from_str::<Value>(text).unwrap()["mcpServers"]["a"].take();
            entry.as_object_mut().unwrap().retain(|_, value| *value != json!([]) && *value != json!({}));
            entry
        };
        let text = entry.replace(['~', '^'], "");
        let mut rewritten: Value = serde_json::from_str(&wrapped(&text)).unwrap();
        rewritten.sort_all_objects();
        prop_assert_eq!(meaning(&unwrapped(&format!("{rewritten:#}"))), meaning(&text));
    }
}

#[test]
fn unwrap_keeps_comments_that_were_written_among_the_added_arguments() {
    let text = r#"{"servers": {"a": {"command": "assent", "args": ["run", // why
        "--", /* how */ "npx",]}}}"#;
    assert_eq!(
        unwrapped(text),
        "{\"servers\": {\"a\": {\"command\": \"npx\", \"args\": [ // why\n /* how */]}}}"
    );
}

#[test]
fn unwrap_never_turns_another_variable_into_a_header() {
    let args = ["run", "--url", "http://localhost/"];
    let text = json!({ "servers": { "a": { "command": "assent", "args": args, "env": { "MINE": "x" } } } });
    assert_eq!(unwrapped(&text.to_string()), text.to_string());
}
