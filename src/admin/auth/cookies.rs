//! The inbox's cookies, as they are set and as they come back.

use std::time::Duration;

use cookie::{Cookie, SameSite};
use http::{HeaderMap, header};

/// How a browser reaches the port, which decides where it is to send its cookies.
#[derive(Default)]
pub struct CookieScope {
    /// What stands before the port's own paths in the browser's address bar.
    pub prefix: String,
    pub is_https: bool,
}

impl CookieScope {
    pub(super) fn cookie(&self, name: &str, value: String, path: &str, lasts: Duration) -> Cookie<'static> {
        Cookie::build((name.to_owned(), value))
            .path(format!("{}{path}", self.prefix))
            .max_age(lasts.try_into().unwrap_or_default())
            .http_only(true)
            .same_site(SameSite::Lax)
            .secure(self.is_https)
            .build()
    }

    pub(super) fn removal(&self, name: &str, path: &str) -> Cookie<'static> {
        self.cookie(name, String::new(), path, Duration::ZERO)
    }
}

/// The value of each cookie that has this name.
///
/// Any port of this host can set cookies, of any bytes and under the same name. Those must not hide the real one, so
/// bytes that are not UTF-8 spoil only their own cookie, and the caller tries each value.
pub fn values_of(name: &str, headers: &HeaderMap) -> Vec<String> {
    let mut values = Vec::new();
    for line in headers.get_all(header::COOKIE) {
        for cookie in Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())).flatten() {
            if cookie.name() == name {
                values.push(cookie.value().to_owned());
            }
        }
    }
    values
}
