//! `${VAR}` in the config's values.

use std::collections::BTreeSet;

use crate::id;

pub type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Reads the environment, and notes which variables were read.
pub struct Variables<'a> {
    pub environment: Environment<'a>,
    pub without_secrets: bool,
    pub read: BTreeSet<String>,
}

impl Variables<'_> {
    /// `keys` lead to the value, less the places in lists.
    pub fn expand(&mut self, text: &str, keys: &[&str]) -> Result<String, String> {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            out.push_str(before);
            if before.ends_with('$') {
                out.push('{');
                rest = after;
                continue;
            }
            let (inside, after) =
                after.split_once('}').ok_or("`${` is never closed; write `$${` for a literal one")?;
            let (name, fallback) =
                inside.split_once(":-").map_or((inside, None), |(name, rest)| (name, Some(rest)));
            let value = (self.environment)(name).filter(|value| fallback.is_none() || !value.is_empty());
            let Some(value) = value.as_deref().or(fallback) else {
                return stand_in(keys).filter(|_| self.without_secrets).ok_or_else(|| {
                    format!(
                        "the environment variable {name} is not set; set it, or write `${{{name}:-default}}`"
                    )
                });
            };
            out.push_str(value);
            self.read.insert(name.to_owned());
            rest = after;
        }
        Ok(out + rest)
    }
}

/// For a key that only serves to reach a peer or to let one in: a valid value that does neither.
fn stand_in(keys: &[&str]) -> Option<String> {
    match keys {
        ["servers", _, "url"] | ["providers", _, "base_url"] | ["approvals", "webhook", "url"] => {
            Some("https://unset.invalid/".to_owned())
        }
        ["listen_token"]
        | ["admin", "token"]
        | ["admin", "approvers", "token"]
        | ["servers", _, "command" | "args" | "env" | "cwd" | "headers", ..]
        | ["providers", _, "api_key" | "headers", ..]
        | ["approvals", "webhook", "secret" | "headers", ..] => Some(format!("whsec_{}", id::random())),
        _ => None,
    }
}
