//! Takes `assent run` out of one entry. Each step undoes one of the wrapper's.

use jsonc_parser::ast::{ObjectProp, Value};

use super::document::{Edit, properties, property, string};
use super::entry::{Change, Entry, Launch, Left, is_assent, shown_command, values_of};
use super::hosts::Dialect;
use super::inherited;
use super::oauth::SECRET_VARIABLE;
use super::remote::{TYPE_VARIABLE, URL_KEY_VARIABLE, URL_VARIABLE, shown_url};
use crate::id::ServerName;
use crate::wire::splice::quote;

/// What a user adds to an HTTP server's entry so that assent can reach the server, or open a browser. A host that
/// calls the server itself has no place for them. Proxy variables are read in either case.
const FOR_REACHING: [&str; 10] = [
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "NO_PROXY",
    "https_proxy",
    "http_proxy",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "BROWSER",
    "DISPLAY",
];

/// What a person wrote may have flags that no later `wrap` would bring back, so it goes only with `all`.
pub fn unwrap(entry: &Entry, all: bool) -> Result<Change, Left> {
    let Some(Launch { command, args, .. }) = entry.launch()?.filter(|launch| is_assent(launch.program))
    else {
        return Err(Left::AsItIs("not wrapped".to_owned()));
    };
    if !all && !is_from_wrap(args) {
        return Err(Left::AsItIs("wrapped by hand; give --all to unwrap it too".to_owned()));
    }
    entry.check_keys()?;
    match args.iter().position(|arg| string(arg) == Some("--")) {
        Some(dashes) => restore_command(entry, command, args, dashes + 1),
        None => restore_remote(entry, command, args),
    }
}

fn is_from_wrap(args: &[Value]) -> bool {
    let own = args.iter().map_while(string).take_while(|arg| *arg != "--");
    own.skip_while(|arg| *arg != "--name").nth(1).is_some_and(ServerName::is_derived)
}

/// The server's own command starts at `args[start]`.
fn restore_command(
    entry: &Entry,
    command: &ObjectProp,
    args: &[Value],
    start: usize,
) -> Result<Change, Left> {
    let Some([program, rest @ ..]) = args.get(start..) else {
        return Err("it has no command after `--`".into());
    };
    let document = entry.document;
    let edits = match entry.get("args") {
        Some(list) if entry.dialect != Dialect::Opencode => {
            let mut edits = if rest.is_empty() && document.was_added(&list.value) {
                entry.remove_keys(entry.value, &["args"])
            } else {
                document.remove(&list.value, |place| place <= start)
            };
            edits.push(Edit::replace(&command.value, document.source(program)));
            edits
        }
        // The list starts with assent itself, so the server's program is one place further on, and stays.
        _ => document.remove(&command.value, |place| place <= start),
    };
    Ok(Change { edits, shown: shown_command(string(program).unwrap_or_default(), rest.len()) })
}

fn restore_remote(entry: &Entry, command: &ObjectProp, args: &[Value]) -> Result<Change, Left> {
    let (document, dialect) = (entry.document, entry.dialect);
    let env = entry.get(dialect.env());
    let variable = |name| Some(&property(&env?.value, name)?.value);
    let url_variable = values_of(args, "--url-env").find_map(string);
    let url = values_of(args, "--url").next().or_else(|| variable(url_variable?));
    let url = url.ok_or("it has no `--` or `--url` to take its server from")?;
    let url_key = variable(URL_KEY_VARIABLE).and_then(string).unwrap_or("url");
    let mut edits =
        vec![document.rename(command, url_key), Edit::replace(&command.value, document.source(url))];
    if let Some(kind) = entry.get("type") {
        let was = variable(TYPE_VARIABLE).map(|was| document.source(was).to_owned());
        edits.push(Edit::replace(&kind.value, was.unwrap_or_else(|| quote(dialect.http_type()))));
    }

    let is_passed_on = |name| inherited::passed_on(entry).iter().any(|listed| string(listed) == Some(name));
    let (from_host, headers): (Vec<_>, Vec<_>) = values_of(args, "--header-env")
        .filter_map(|pair| string(pair)?.split_once('='))
        .partition(|(_, name)| is_passed_on(*name));
    if let Some((_, name)) = headers.iter().find(|(_, name)| variable(name).is_none()) {
        return Err(format!("its `env` has no `{name}` to take a header from").into());
    }
    let mut spare = vec!["args"];
    edits.extend(inherited::restore(entry, command, args, &from_host, &mut spare)?);

    let own = [TYPE_VARIABLE, URL_KEY_VARIABLE, SECRET_VARIABLE, url_variable.unwrap_or(URL_VARIABLE)];
    let mut dropped = Vec::new();
    for each in env.iter().flat_map(|env| properties(&env.value)) {
        let name = each.name.as_str();
        match headers.iter().find(|(_, variable)| *variable == name) {
            Some((header, _)) => edits.push(document.rename(each, header)),
            None if own.contains(&name) => {}
            None if FOR_REACHING.contains(&name) => dropped.push(name),
            // It would be sent to the server as a header.
            None => return Err(format!("`{name}` in its `env` is not a header; remove it").into()),
        }
    }
    // With no header, `headers` comes back only if the entry had an empty one before `wrap`.
    let had_headers = |env: &&ObjectProp| dropped.is_empty() && !document.was_added(&env.value);
    match env.filter(|env| !headers.is_empty() || had_headers(env)) {
        Some(env) => {
            edits.push(document.rename(env, dialect.headers()));
            edits.extend(entry.remove_keys(&env.value, &[&own, dropped.as_slice()].concat()));
        }
        None => spare.push(dialect.env()),
    }
    edits.extend(entry.remove_keys(entry.value, &spare));
    let mut shown = shown_url(string(url).unwrap_or_default());
    if !dropped.is_empty() {
        shown = format!("{shown} (without {}, which only assent read)", dropped.join(", "));
    }
    Ok(Change { edits, shown })
}
