//! The credentials that Codex takes from its own environment for an HTTP server.
//!
//! Its entry names their variables under two keys, which it refuses beside a `command`. There it passes on the
//! variables that `env_vars` lists, and no others. So the names move to that list, and no value is ever written.

use jsonc_parser::ast::{ObjectProp, Value};

use super::document::{Edit, properties, string};
use super::entry::{Entry, Left, values_of};
use crate::wire::splice::quote;

const BEARER: &str = "bearer_token_env_var";
const HEADERS: &str = "env_http_headers";
const PASSED_ON: &str = "env_vars";

pub struct Inherited<'a> {
    bearer: Option<(&'a ObjectProp<'a>, &'a str)>,
    /// Each header, with the variable that holds its value.
    pub headers: Vec<(&'a str, &'a str)>,
}

impl<'a> Inherited<'a> {
    pub fn read(entry: &Entry<'a>) -> Result<Self, Left> {
        let mut headers = Vec::new();
        for header in entry.get(HEADERS).iter().flat_map(|list| properties(&list.value)) {
            let variable =
                string(&header.value).ok_or_else(|| format!("its `{HEADERS}` must name variables"))?;
            headers.push((header.name.as_str(), variable));
        }
        Ok(Self { bearer: entry.text(BEARER)?, headers })
    }

    pub fn has_bearer(&self) -> bool {
        self.bearer.is_some()
    }

    /// The flags of `assent run` that read the same variables.
    pub fn words(&self) -> Vec<String> {
        let bearer = self.bearer.map(|(_, variable)| ["--bearer-env".to_owned(), variable.to_owned()]);
        let headers = self
            .headers
            .iter()
            .map(|(name, variable)| ["--header-env".to_owned(), format!("{name}={variable}")]);
        bearer.into_iter().chain(headers).flatten().collect()
    }

    pub fn wrap(&self, entry: &Entry, url: &ObjectProp) -> Vec<Edit> {
        let document = entry.document;
        let mut names: Vec<_> = self.headers.iter().map(|(_, variable)| quote(variable)).collect();
        let mut edits = entry.remove_keys(entry.value, &[HEADERS]);
        if let Some((bearer, _)) = self.bearer {
            names.insert(0, document.source(&bearer.value).to_owned());
            edits.push(document.rename(bearer, PASSED_ON));
            edits.push(Edit::replace(&bearer.value, format!("[{}]", names.join(", "))));
        } else if !names.is_empty() {
            edits.push(entry.add_list(url, PASSED_ON, &names));
        }
        edits
    }
}

/// The variables that a wrapped entry has the host pass on.
pub fn passed_on<'a>(entry: &Entry<'a>) -> &'a [Value<'a>] {
    entry.get(PASSED_ON).and_then(|list| list.value.as_array()).map_or(&[], |list| &list.elements)
}

/// Undoes [`Inherited::wrap`], for the `headers` whose variables are passed on. Keys to take out are added to `spare`.
pub fn restore(
    entry: &Entry,
    command: &ObjectProp,
    args: &[Value],
    headers: &[(&str, &str)],
    spare: &mut Vec<&str>,
) -> Result<Vec<Edit>, Left> {
    let document = entry.document;
    let mut edits = Vec::new();
    if let Some(variable) = values_of(args, "--bearer-env").find_map(string) {
        let listed = passed_on(entry).iter().find(|name| string(name) == Some(variable));
        let (Some(list), Some(name)) = (entry.get(PASSED_ON), listed) else {
            return Err(format!("it has no `{PASSED_ON}` with `{variable}` to take its token from").into());
        };
        edits.extend([document.rename(list, BEARER), Edit::replace(&list.value, document.source(name))]);
    } else {
        spare.push(PASSED_ON);
    }
    if !headers.is_empty() {
        let members: Vec<_> =
            headers.iter().map(|(name, variable)| document.member(name, &quote(variable))).collect();
        edits.push(entry.add_object(command, HEADERS, &members));
    }
    Ok(edits)
}
