//! Identifiers and digests.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::time::Time;

/// 128 unguessable bits, in hex.
pub fn random() -> String {
    const_hex::encode(crate::chance::random::<[u8; 16]>())
}

/// An id as tables print it: its start, with the number that ends the id of an ask's receipt. Every command takes that.
///
/// An approval's id is all noise, so a few digits tell it from the others. Every other id starts with 11 digits of
/// time, which all the ids of one millisecond share, so its short form goes on into the noise.
pub fn short(id: &str) -> String {
    let length = if id.starts_with("apr_") { "apr_".len() + 8 } else { "ask_".len() + 11 + 4 };
    let (name, number) = id.split_at(id.find('-').unwrap_or(id.len()));
    format!("{}{number}", name.get(..length).unwrap_or(name))
}

/// The time that an id starts with. A flight, its asks and all their receipts share theirs.
pub fn minted_at(id: &str) -> Option<Time> {
    let digits = id.split_once('_')?.1.get(..11)?;
    i64::from_str_radix(digits, 16).ok().map(Time::from_millis)
}

/// A SHA-256 digest. As text it is `sha256:` and 64 hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub const ZERO: Self = Self([0; 32]);

    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of a list. Each part is prefixed with its length, so no two lists share one.
    pub fn of_parts<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_be_bytes());
            hasher.update(part);
        }
        Self(hasher.finalize().into())
    }

    /// The first `digits` hex digits.
    pub fn short(&self, digits: usize) -> String {
        let mut text = const_hex::encode(self.0);
        text.truncate(digits);
        text
    }
}

/// Makes the digest of a text that comes in pieces. SHA-256 is much faster on long runs, so short pieces are joined.
pub struct Digester {
    hasher: Sha256,
    joined: Vec<u8>,
}

impl Default for Digester {
    fn default() -> Self {
        Self { hasher: Sha256::new(), joined: Vec::with_capacity(Self::RUN) }
    }
}

impl Digester {
    const RUN: usize = 2048;

    #[inline]
    pub fn add(&mut self, piece: impl AsRef<[u8]>) {
        let piece = piece.as_ref();
        if self.joined.len() + piece.len() <= Self::RUN {
            self.joined.extend_from_slice(piece);
        } else {
            self.hasher.update(&self.joined);
            self.hasher.update(piece);
            self.joined.clear();
        }
    }

    pub fn finish(self) -> Digest {
        Digest(self.hasher.chain_update(self.joined).finalize().into())
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", const_hex::Buffer::<32>::new().format(&self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        text.strip_prefix("sha256:")
            .and_then(|digits| const_hex::decode_to_slice(digits, &mut bytes).ok())
            .ok_or("a digest is `sha256:` and 64 hex digits")?;
        Ok(Self(bytes))
    }
}

crate::text::as_string!(Digest);

macro_rules! identifiers {
    ($($(#[$doc:meta])* $type:ident $(= $prefix:literal)?;)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, schemars::JsonSchema)]
        #[serde(transparent)]
        pub struct $type(Arc<str>);

        impl $type {
            pub fn as_str(&self) -> &str {
                &self.0
            }

            $(
            /// A new id. It starts with the time, so that the ledger's indexes grow at one end.
            pub fn mint(now: Time) -> Self {
                let noise = const_hex::encode(crate::chance::random::<[u8; 10]>());
                format!("{}{}{noise}", $prefix, now.as_in_ids()).into()
            }
            )?
        }

        impl<T: AsRef<str>> From<T> for $type {
            fn from(text: T) -> Self {
                Self(text.as_ref().into())
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )+};
}

identifiers! {
    /// A server's name in the config.
    ServerName;
    /// Whom the host acts for.
    Principal;
    /// One request for the host's model or user.
    AskId = "ask_";
    /// The asks that were admitted together.
    FlightId = "flt_";
    /// One principal's use of one server.
    SessionId = "ses_";
    /// Standing consent.
    GrantId = "grt_";
    /// A process that holds the ledger open.
    OwnerId = "own_";
    /// One review of one revision of an ask or its answer.
    ApprovalId;
    /// One record in the ledger's chain.
    ReceiptId = "rct_";
}

impl ServerName {
    pub fn shared(&self) -> Arc<str> {
        Arc::clone(&self.0)
    }
}

impl Principal {
    /// The principal when no header names one.
    pub fn local() -> Self {
        "local".into()
    }
}

impl GrantId {
    /// When it was made, which its id starts with.
    pub fn minted(&self) -> Option<Time> {
        i64::from_str_radix(self.0.get(4..15)?, 16).ok().map(Time::from_millis)
    }

    /// The id of the receipt that takes it back. So one look in an index shows whether there is one.
    pub fn revocation(&self) -> ReceiptId {
        self.0.replacen("grt_", "rct_", 1).into()
    }
}

impl AskId {
    /// What the ids of this ask's receipts start with, so that one index finds both.
    pub fn receipt_prefix(&self) -> String {
        format!("{}-", self.0.replacen("ask_", "rct_", 1))
    }

    /// The id of this ask's `nth` receipt.
    pub fn receipt(&self, nth: u32) -> ReceiptId {
        format!("{}{nth}", self.receipt_prefix()).into()
    }
}
