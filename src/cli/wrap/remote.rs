//! An HTTP server's entry: whether assent can call it in the host's place, and what must stay out of arguments.

use jsonc_parser::ast::ObjectProp;
use jsonc_parser::common::Ranged;

use super::document::{properties, string};
use super::entry::{Entry, Left};
use super::inherited::Inherited;
use crate::config::{HeaderName, HttpUrl};

/// Holds a URL that may have a secret in it.
pub const URL_VARIABLE: &str = "ASSENT_URL";
/// Holds a `type` other than `http`, for `unwrap`, and as the default of `run --type`.
pub const TYPE_VARIABLE: &str = "ASSENT_WRAPPED_TYPE";
/// Holds the URL's key if that is not `url`, for `unwrap`.
pub const URL_KEY_VARIABLE: &str = "ASSENT_WRAPPED_URL_KEY";

pub struct Remote<'a> {
    url: &'a str,
    /// Each header, with the variable that will hold its value.
    pub headers: Vec<(&'a ObjectProp<'a>, String)>,
    pub inherited: Inherited<'a>,
}

impl<'a> Remote<'a> {
    pub fn read(entry: &Entry<'a>, url: &'a str) -> Result<Self, Left> {
        let dialect = entry.dialect;
        if let Some(key) = dialect.hosts_own().iter().find(|key| entry.get(key).is_some()) {
            return Err(
                format!("it has `{key}`, which only the host can use; list it in assent's config").into()
            );
        }
        if let Some(key) = ["args", dialect.env(), "env_vars"].iter().find(|key| entry.get(key).is_some()) {
            return Err(format!("`{key}` goes with `command`, not with `url`; remove it").into());
        }
        // The host fills in its variables, so a URL with one cannot be checked here.
        if !url.contains(['$', '{']) {
            url.parse::<HttpUrl>()?;
        }
        for key in [dialect.headers(), "env_http_headers"] {
            let Some(list) = entry.get(key) else { continue };
            if list.value.as_object().is_none() {
                return Err(format!("its `{key}` is not an object").into());
            }
            // Dotted keys repeat the table's name on each line, and only the first could be changed.
            if list.value.start() == list.name.start() {
                return Err(format!("its `{key}` is written as dotted keys; write it as one table").into());
            }
        }
        let given = entry.get(dialect.headers()).map(|headers| &headers.value);
        let mut headers: Vec<(_, String)> = Vec::new();
        for header in given.into_iter().flat_map(properties) {
            let name = header.name.as_str();
            // What is not a name may be a whole header, with its value.
            HeaderName::try_from(name.to_owned()).map_err(|_| "one of its headers has no valid name")?;
            string(&header.value).ok_or_else(|| format!("its header `{name}` is not a string"))?;
            let word = name.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let variable = format!("ASSENT_HEADER_{word}");
            if headers.iter().any(|(_, taken)| *taken == variable) {
                return Err(format!("it has two headers like `{name}`; remove one").into());
            }
            headers.push((header, variable));
        }
        Ok(Self { url, headers, inherited: Inherited::read(entry)? })
    }

    /// A host starts OAuth when a server answers 401, and its file need show no sign of that. Without asking the
    /// server, the only evidence against is a credential of the entry's own.
    pub fn may_use_oauth(&self) -> bool {
        let query = self.url.split_once('?').map_or("", |(_, query)| query);
        let parameters = query.split('&').filter_map(|pair| Some(pair.split_once('=')?.0));
        !self.has_authorization() && !self.header_names().chain(parameters).any(names_a_credential)
    }

    pub fn has_authorization(&self) -> bool {
        self.inherited.has_bearer()
            || self.header_names().any(|name| name.eq_ignore_ascii_case("authorization"))
    }

    fn header_names(&self) -> impl Iterator<Item = &str> {
        let written = self.headers.iter().map(|(header, _)| header.name.as_str());
        written.chain(self.inherited.headers.iter().map(|(name, _)| *name))
    }
}

fn names_a_credential(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["authorization", "key", "token", "secret"].iter().any(|ending| name.ends_with(ending))
}

/// A URL as it is safe to show.
pub fn shown_url(url: &str) -> String {
    let origin = url.parse::<HttpUrl>().ok().filter(|url| !url.to_string().contains(['$', '{']));
    origin.map_or_else(|| "…".to_owned(), |origin| format!("{origin}/…"))
}
