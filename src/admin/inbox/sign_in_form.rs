//! The page that anyone gets who is not signed in.

use http::StatusCode;
use maud::html;

use super::document::{brand, document};
use super::show::Text;
use crate::admin::port::IssuerLink;
use crate::admin::respond::Response;

#[derive(Default)]
pub struct SignInForm<'a> {
    /// From this page to the root of the admin port.
    pub root: &'a str,
    /// The page to go on to.
    pub next: &'a str,
    pub error: Option<&'a str>,
    /// Whether the script may take a browser on to a secret path that it remembers.
    pub may_resume: bool,
    pub issuer: Option<IssuerLink>,
}

/// Whoever made a link chose the page to go on to, so that may hold nothing which leads out of the inbox.
pub fn safe_page(next: &str) -> &str {
    let is_page =
        next.len() <= 200 && next.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/_-".contains(&byte));
    if is_page { next } else { "" }
}

impl SignInForm<'_> {
    pub fn show(self) -> Response {
        let Self { root, next, error, may_resume, issuer } = self;
        let next = safe_page(next);
        let has_only_tokens = issuer.is_none();
        let body = html! {
            main.alone {
                (brand(root))
                form.card #sign-in method="post" action={ (root) "sign-in" } data-resume[may_resume] {
                    h1 { "Sign in" }
                    @if let Some(error) = error { p.notice.bad.sentence role="alert" { (Text(error)) } }
                    // It is a link because a form may lead only to this origin, also by way of a redirect.
                    @if let Some(IssuerLink { url, host }) = &issuer {
                        a.button.primary href={ (url) "?next=" (next) } autofocus { "Sign in with " (host) }
                    }
                    input type="hidden" name="next" value=(next);
                    label for="token" {
                        @if has_only_tokens { "The admin token, or an approver's" } @else { "Or with a token" }
                    }
                    input #token type="password" name="token" autocomplete="current-password" required
                        autofocus[has_only_tokens];
                    button.primary[has_only_tokens] { "Sign in" }
                }
                @if has_only_tokens {
                    p.soft { "Or, on the ledger's machine, run " code { "assent inbox --open" } "." }
                }
            }
        };
        document(StatusCode::UNAUTHORIZED, root, "Sign in", &body)
    }
}
