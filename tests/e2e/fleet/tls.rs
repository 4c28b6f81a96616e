//! TLS to the database.

use rcgen::{CertificateParams, KeyPair};
use serde_json::json;

use super::cluster::{Cluster, PASSWORD};
use super::{PROMPT, replicas};
use crate::rig::*;

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_databases_certificate_is_checked_as_sslmode_says() {
    let (issuer, key, mut home) = (authority(), KeyPair::generate().unwrap(), Home::new());
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, &issuer);
    let cluster = Cluster::start(Some((certificate.unwrap().pem(), key.serialize_pem()))).await;
    std::fs::write(home.path().join("ca.pem"), issuer.pem()).unwrap();
    std::fs::write(home.path().join("other.pem"), authority().pem()).unwrap();

    let trusting = format!("{}?sslrootcert={}/ca.pem", cluster.url(), home.path().display());
    let [mut rig] = replicas(Setup::LEGACY, &trusting, json!({})).await;
    assert_eq!(rig.exchange(sampling(PROMPT), text("Teal.")).await, Ok(text("Teal.")));

    for (host, query, fault) in [
        ("127.0.0.1", "sslmode=verify-full&sslrootcert=ca.pem&channel_binding=require", None),
        ("localhost", "sslmode=verify-ca&sslrootcert=ca.pem", None),
        ("localhost", "sslmode=require", None),
        ("localhost", "hostaddr=127.0.0.1&sslrootcert=ca.pem", Some("not valid for name")),
        ("127.0.0.1", "sslmode=verify-full", Some("certificate")),
        ("127.0.0.1", "sslrootcert=other.pem", Some("certificate")),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert=other.pem", Some("certificate")),
        ("127.0.0.1", "sslmode=require&sslrootcert=other.pem", Some("certificate")),
        ("127.0.0.1", "sslrootcert=absent.pem", Some("`sslrootcert` file")),
        ("127.0.0.1", "sslmode=disable", Some("no encryption")),
        ("127.0.0.1", "sslmode=require&password=wrong", Some("password authentication failed")),
    ] {
        let url = format!("{}?{query}", cluster.url().replace("127.0.0.1", host));
        home.configure(json!({ "ledger": { "url": url } }));
        let output = home.command(&["receipts", "verify"]).await;
        assert_eq!(output.code, Some(fault.is_some().into()), "{query}: {output:?}");
        assert!(output.stderr.contains(fault.unwrap_or_default()), "{query}: {output:?}");
        assert!(!output.stderr.contains(PASSWORD));
    }
}
