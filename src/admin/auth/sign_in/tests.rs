use arc_swap::ArcSwap;
use http::header;
use tempfile::TempDir;
use tokio::time::{Instant, advance};

use super::*;
use crate::config::{Config, Location, Source};

const TOKEN: &str = "the-first-admin-token";

fn config(token: &str) -> Arc<Config> {
    let text = format!("{{ admin: {{ token: {token} }}, ledger: {{ url: /unused }} }}");
    Arc::new(Source::default().parse(&text, &|_| None).unwrap())
}

/// The sign-ins of a process that has just started, with this admin token.
fn process(folder: &TempDir, token: &str) -> SignIns {
    let ledger = Ledger::start(&Location::File(folder.path().join("ledger.db"))).unwrap();
    let config = Arc::new(ArcSwap::new(config(token)));
    let keyring = Keyring::new(Arc::clone(&config), None);
    SignIns::new(
        Arc::new(keyring),
        config,
        ledger,
        Clock::Virtual { origin: Time::EPOCH, started: Instant::now() },
    )
}

/// A secret path, and the cookie that a browser would send to it.
async fn sign_in(admin: &SignIns) -> (String, String) {
    let token = Credential::Token(admin.keyring.admin_token().unwrap());
    let new = admin.start(token, &HeaderMap::new(), &CookieScope::default()).await.unwrap();
    (new.path, new.cookies[0].stripped().to_string())
}

async fn is_signed_in(admin: &SignIns, path: &str, cookie: &str) -> bool {
    let headers = HeaderMap::from_iter([(header::COOKIE, cookie.parse().unwrap())]);
    admin.identify(&headers, path).await.unwrap().is_some()
}

#[tokio::test(start_paused = true)]
async fn a_cookie_fits_its_own_path_and_ends_on_time() {
    let folder = TempDir::new().unwrap();
    let admin = process(&folder, TOKEN);
    let ((path, cookie), (other_path, _)) = (sign_in(&admin).await, sign_in(&admin).await);
    assert!(is_signed_in(&admin, &path, &format!("assent=1.planted; {cookie}")).await);
    assert!(!is_signed_in(&admin, &other_path, &cookie).await);
    advance(SIGNED_IN_FOR).await;
    assert!(!is_signed_in(&admin, &path, &cookie).await);
    assert!(!is_signed_in(&admin, &path, &cookie.replace('=', "=9")).await);
}

#[tokio::test]
async fn a_sign_in_outlives_its_process_but_not_its_token() {
    let folder = TempDir::new().unwrap();
    let (path, cookie) = sign_in(&process(&folder, TOKEN)).await;
    let restarted = process(&folder, TOKEN);
    assert!(is_signed_in(&restarted, &path, &cookie).await);
    let with_another_token = process(&folder, "the-second-admin-token");
    assert!(!is_signed_in(&with_another_token, &path, &cookie).await);
}

#[tokio::test(start_paused = true)]
async fn a_code_works_once_and_not_for_long() {
    let folder = TempDir::new().unwrap();
    let admin = process(&folder, TOKEN);
    let code = admin.new_code();
    assert_eq!(["a guess", &code, &code].map(|code| admin.redeem(code).is_some()), [false, true, false]);
    let code = admin.new_code();
    advance(CODE_LASTS).await;
    assert!(admin.redeem(&code).is_none());
}
