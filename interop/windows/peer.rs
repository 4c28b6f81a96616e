//! The Windows programs that stand on either side of assent under Wine.
//!
//! - `peer host PROGRAM ARG…` starts a program as Claude Desktop does: with a few variables, and no `PATHEXT`.
//! - `peer variables` prints the names of its variables.
//! - `peer server` asks for sampling during a tool call, and returns the reply as the call's result.

use std::io::stdin;
use std::process::{Command, exit};

const PASSED_ON: [&str; 7] =
    ["APPDATA", "LOCALAPPDATA", "SYSTEMDRIVE", "SYSTEMROOT", "TEMP", "USERNAME", "USERPROFILE"];

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.as_slice() {
        [role, program, rest @ ..] if role == "host" => host(program, rest),
        [role] if role == "variables" => std::env::vars().for_each(|(name, _)| println!("{name}")),
        _ => server(),
    }
}

fn host(program: &str, arguments: &[String]) {
    let variables = PASSED_ON.map(|name| (name, std::env::var(name).unwrap_or_default()));
    let mut command = Command::new(program);
    command
        .args(arguments)
        .env_clear()
        .envs(variables)
        .env("PATH", r"C:\windows\system32;C:\programs\node js");
    exit(command.status().unwrap().code().unwrap());
}

fn server() {
    for line in stdin().lines().map(Result::unwrap) {
        if line.contains(r#""initialize""#) {
            let result = r#"{"protocolVersion":"2025-11-25","capabilities":{},"serverInfo":{"name":"peer","version":"1"}}"#;
            println!(r#"{{"jsonrpc":"2.0","id":1,"result":{result}}}"#);
        } else if line.contains(r#""tools/call""#) {
            let params = r#"{"messages":[{"role":"user","content":{"type":"text","text":"Name a colour."}}],"maxTokens":9}"#;
            println!(r#"{{"jsonrpc":"2.0","id":"ask","method":"sampling/createMessage","params":{params}}}"#);
        } else if line.contains(r#""ask""#) {
            println!(r#"{{"jsonrpc":"2.0","id":2,"result":{{"content":[],"structuredContent":{line}}}}}"#);
        }
    }
}
