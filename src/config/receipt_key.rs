//! The Ed25519 keys that sign receipts, and the public keys that check them.

use std::sync::Arc;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, ParsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{PrivatePkcs8KeyDer, SubjectPublicKeyInfoDer};

use super::secret::hidden;

const NO_PRIVATE_KEY: &str = "expected an Ed25519 private key in PKCS#8 PEM, with no password, such as `${file:receipts.pem}`; \
                              make one with: openssl genpkey -algorithm ed25519 -out receipts.pem";
const NO_PUBLIC_KEY: &str =
    "expected one Ed25519 public key in PEM; get it from the private key with: openssl pkey -pubout -in KEY";

/// An Ed25519 private key in PKCS#8 PEM.
#[derive(Clone, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct ReceiptKey {
    pair: Arc<Ed25519KeyPair>,
    public: PublicKey,
}

impl ReceiptKey {
    /// The signature in base64. Ed25519 gives the same one every time.
    pub fn sign(&self, message: &str) -> String {
        BASE64_STANDARD.encode(self.pair.sign(message.as_bytes()))
    }

    pub fn public(&self) -> &PublicKey {
        &self.public
    }
}

impl TryFrom<String> for ReceiptKey {
    type Error = &'static str;

    fn try_from(pem: String) -> Result<Self, Self::Error> {
        let der = PrivatePkcs8KeyDer::from_pem_slice(unindented(&pem).as_bytes()).or(Err(NO_PRIVATE_KEY))?;
        let pair = Ed25519KeyPair::from_pkcs8(der.secret_pkcs8_der()).or(Err(NO_PRIVATE_KEY))?;
        let public = PublicKey::from_bytes(pair.public_key().as_ref())?;
        Ok(Self { pair: Arc::new(pair), public })
    }
}

hidden!(ReceiptKey);

/// An Ed25519 public key in PEM.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PublicKey(Arc<ParsedPublicKey>);

impl PublicKey {
    fn from_bytes(bytes: &[u8]) -> Result<Self, &'static str> {
        Ok(Self(Arc::new(ParsedPublicKey::new(&ED25519, bytes).or(Err(NO_PUBLIC_KEY))?)))
    }

    /// `signature` is in base64.
    pub fn has_signed(&self, message: &str, signature: &str) -> bool {
        BASE64_STANDARD
            .decode(signature)
            .is_ok_and(|bytes| self.0.verify_sig(message.as_bytes(), &bytes).is_ok())
    }
}

impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        (*self.0).as_ref() == (*other.0).as_ref()
    }
}

impl TryFrom<String> for PublicKey {
    type Error = &'static str;

    fn try_from(pem: String) -> Result<Self, Self::Error> {
        let pem = unindented(&pem);
        let keys: Vec<_> = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes()).collect();
        match keys.as_slice() {
            [Ok(der)] => Self::from_bytes(der),
            _ => Err(NO_PUBLIC_KEY),
        }
    }
}

/// A key that was copied out of a manifest or a ticket has often been indented, which PEM does not allow.
fn unindented(pem: &str) -> String {
    pem.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}
