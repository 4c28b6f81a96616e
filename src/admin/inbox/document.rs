//! The HTML document and the headers around every page, and the page of an error.

use http::{HeaderName, HeaderValue, StatusCode};
use maud::{DOCTYPE, Markup, html};

use super::show::Text;
use crate::admin::respond::{HttpError, Response, with_type};

const GUARDS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; \
         media-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    // The paths are secrets. `no-referrer` would also blank the `Origin` of these pages' own forms.
    ("referrer-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-frame-options", "DENY"),
];

pub fn error(root: &str, error: &HttpError) -> Response {
    let title = error.status.canonical_reason().unwrap_or("Error");
    let body = html! {
        main.alone {
            (brand(root))
            div.card {
                h1 { (title) }
                p.sentence role="alert" { (Text(&error.message)) }
                a href=(root) { "Go to the inbox" }
            }
        }
    };
    document(error.status, root, title, &body)
}

pub fn brand(root: &str) -> Markup {
    html! { span.brand { img src={ (root) "assets/icon.svg" } alt="" width="24" height="24"; "assent" } }
}

pub fn document(status: StatusCode, root: &str, title: &str, body: &Markup) -> Response {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta name="color-scheme" content="light dark";
                title { (title) " · assent" }
                link rel="icon" href={ (root) "assets/icon.svg" };
                link rel="stylesheet" href={ (root) "assets/inbox.css" };
                script type="module" src={ (root) "assets/inbox.js" } {}
            }
            body { (body) }
        }
    };
    let mut response = with_type(status, HeaderValue::from_static("text/html; charset=utf-8"), page.0);
    let guards = GUARDS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(guards);
    response
}
