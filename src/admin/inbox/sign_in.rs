//! Signing a browser in, with a token, a one-time code or through the OpenID issuer, and out again.
//!
//! These come before anyone is known, so they are the only handlers that are given the port itself.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{OriginalUri, State};
use cookie::Cookie;
use http::{HeaderMap, StatusCode, Uri, header};
use url::Url;

use super::address::PageAddress;
use super::sign_in_form::{SignInForm, safe_page};
use super::visit::PageResult;
use crate::admin::auth::{Attempt, CookieScope, Credential, Entrance};
use crate::admin::fields::{Fields, SmallForm};
use crate::admin::port::AdminPort;
use crate::admin::respond::{HttpError, Response, redirect};
use crate::admin::site;
use crate::oauth::Person;
use crate::text::Visible;

/// The sign-in form is posted here.
pub async fn with_token(
    State(port): State<Arc<AdminPort>>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
    SmallForm(form): SmallForm,
) -> PageResult {
    let next = safe_page(form.get("next").unwrap_or_default());
    let given = form.get("token").unwrap_or_default().trim();
    let holder =
        port.keyring.guess(given.as_bytes()).inspect_err(|error| port.failures.sign_in(&error.message))?;
    let Some(holder) = holder else {
        return Ok(failed(&port, "./", next, "That is not the admin token or an approver's."));
    };
    let scope = cookie_scope(&port, &uri, &headers);
    let sign_in = port.sign_ins.start(Credential::Token(holder.token), &headers, &scope).await?;
    Ok(with_cookies(redirect(&format!("s/{}/{next}", sign_in.path)), sign_in.cookies))
}

/// The link of `assent inbox --open` leads here. With no code, it is the form.
pub async fn with_code(
    State(port): State<Arc<AdminPort>>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
) -> PageResult {
    let query = Fields::in_query(&uri);
    let Some(code) = query.get("code") else {
        let next = query.get("next").unwrap_or_default();
        return Ok(
            SignInForm { root: "./", next, issuer: port.issuer_link(), ..SignInForm::default() }.show()
        );
    };
    let Some(token) = port.sign_ins.redeem(code) else {
        return Ok(failed(&port, "./", "", "That sign-in link is used up or has expired."));
    };
    let scope = cookie_scope(&port, &uri, &headers);
    let sign_in = port.sign_ins.start(Credential::Token(token), &headers, &scope).await?;
    Ok(with_cookies(redirect(&format!("s/{}/", sign_in.path)), sign_in.cookies))
}

/// Sends the browser to the issuer.
pub async fn to_issuer(State(port): State<Arc<AdminPort>>, uri: Uri) -> PageResult {
    let config = port.config.load_full();
    let oidc = config.settings.admin.oidc.as_ref().ok_or_else(HttpError::not_found)?;
    let query = Fields::in_query(&uri);
    let next = safe_page(query.get("next").unwrap_or_default());
    let attempt = Attempt::new(port.ledger.link_key().await?, next, port.clock.now());
    let (callback, scope) = callback_of(&port)?;
    match port.open_id.link(oidc, &attempt.secrets(callback)).await {
        Ok(link) => Ok(with_cookies(redirect(link.as_str()), [attempt.cookie(&scope)])),
        Err(error) => {
            let why = format!("the sign-in cannot start: {error}");
            port.failures.sign_in(&why);
            Err(HttpError::new(StatusCode::BAD_GATEWAY, why))
        }
    }
}

/// The issuer sends the browser back here.
pub async fn from_issuer(State(port): State<Arc<AdminPort>>, uri: Uri, headers: HeaderMap) -> PageResult {
    let query = Fields::in_query(&uri);
    let state = query.get("state").unwrap_or_default();
    let Some(attempt) = Attempt::resume(&port.ledger.link_key().await?, state, &headers, port.clock.now())
    else {
        let why = "This browser began no sign-in with that state, or it took too long. Please try again.";
        return Ok(failed(&port, "../", "", why));
    };
    let (_, scope) = callback_of(&port)?;
    let next = attempt.next_page();
    let signing_in = async {
        let person = person_at_callback(&port, &attempt, &query).await?;
        port.sign_ins.start(Credential::Issuers(person), &headers, &scope).await
    };
    let response = match signing_in.await {
        Ok(sign_in) => with_cookies(redirect(&format!("../s/{}/{next}", sign_in.path)), sign_in.cookies),
        Err(error) => {
            let mut form = failed(&port, "../", next, &error.message);
            *form.status_mut() = error.status;
            form
        }
    };
    Ok(with_cookies(response, [attempt.removal(&scope)]))
}

async fn person_at_callback(
    port: &AdminPort,
    attempt: &Attempt,
    query: &Fields,
) -> Result<Person, HttpError> {
    let config = port.config.load_full();
    let oidc = config.settings.admin.oidc.as_ref().ok_or_else(HttpError::not_found)?;
    let refused = |why: String| HttpError::new(StatusCode::UNAUTHORIZED, why);
    let Some(code) = query.get("code") else {
        let error = Visible::name(query.get("error").unwrap_or("no code"));
        return Err(refused(format!("the issuer did not sign you in: {error}")));
    };
    let secrets = attempt.secrets(callback_of(port)?.0);
    let person = port.open_id.identify(oidc, &secrets, code, query.get("iss")).await;
    person.map_err(|error| refused(format!("the sign-in is not accepted: {error}")))
}

pub async fn sign_out(
    State(port): State<Arc<AdminPort>>,
    Extension(address): Extension<PageAddress>,
    OriginalUri(uri): OriginalUri,
    headers: HeaderMap,
) -> PageResult {
    let Entrance::SignedIn { path } = address.entrance else { return Err(HttpError::not_found()) };
    let removals = port.sign_ins.end(&headers, &path, &cookie_scope(&port, &uri, &headers)).await?;
    Ok(with_cookies(redirect("./"), removals))
}

/// Logs why, and shows the form again.
fn failed(port: &AdminPort, root: &str, next: &str, why: &str) -> Response {
    port.failures.sign_in(why);
    SignInForm { root, next, error: Some(why), may_resume: false, issuer: port.issuer_link() }.show()
}

fn with_cookies(mut response: Response, cookies: impl IntoIterator<Item = Cookie<'static>>) -> Response {
    for cookie in cookies {
        if let Ok(value) = cookie.to_string().parse() {
            response.headers_mut().append(header::SET_COOKIE, value);
        }
    }
    response
}

fn cookie_scope(port: &AdminPort, original: &Uri, headers: &HeaderMap) -> CookieScope {
    let prefix = site::browsers_prefix(original, headers, &port.config.load()).to_owned();
    CookieScope { prefix, is_https: site::is_from_https_page(headers) }
}

/// The redirect URI, and the scope of the cookies for a browser that is sent there.
fn callback_of(port: &AdminPort) -> Result<(Url, CookieScope), HttpError> {
    let url = Url::parse(&(port.base_url() + Attempt::CALLBACK));
    let url = url.map_err(|error| HttpError::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
    let prefix = site::public_prefix(&port.config.load()).to_owned();
    let is_https = url.scheme() == "https";
    Ok((url, CookieScope { prefix, is_https }))
}
