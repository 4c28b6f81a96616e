//! An ID token, checked as section 3.1.3.7 of OpenID Connect Core has it, and the person whom it names.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::Jwk;
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Validation};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::{OAuthError, Result, quoted};
use crate::config::Oidc;
use crate::text::is_invisible;

const EMAIL: &str = "email";
const EMAIL_VERIFIED: &str = "email_verified";
/// In bytes, as for a principal.
const LONGEST_NAME: usize = 256;

/// Someone whom the issuer has vouched for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub groups: Vec<String>,
}

/// Each key is read by itself, so that one of an unknown kind spoils no other.
#[derive(Deserialize)]
pub struct KeySet {
    keys: Vec<Value>,
}

pub struct Expected<'a> {
    pub issuer: &'a str,
    pub client_id: &'a str,
    pub nonce: &'a str,
}

#[derive(Deserialize)]
pub struct Claims(Map<String, Value>);

fn refused(why: &str) -> OAuthError {
    OAuthError::failed(format!("its ID token {why}"))
}

impl KeySet {
    /// Those that a token may be signed with, if it names the key `id`.
    fn candidates(&self, id: Option<&str>) -> Vec<DecodingKey> {
        let keys = self.keys.iter().filter_map(|key| Jwk::deserialize(key).ok());
        let named = keys.filter(|key| id.is_none() || key.common.key_id.as_deref() == id);
        let usable = named.filter_map(|key| DecodingKey::from_jwk(&key).ok());
        // Anyone can read the set, so anyone could sign with a symmetric key that is in it.
        usable.filter(|key| key.family() != AlgorithmFamily::Hmac).collect()
    }
}

impl Claims {
    pub fn verify(token: &str, keys: &KeySet, expected: &Expected<'_>) -> Result<Self> {
        let claims = Self::decode(token, keys, expected)?;
        if claims.text("nonce") != Some(expected.nonce) {
            return Err(refused("has the nonce of another sign-in"));
        }
        let has_other_audiences =
            claims.0.get("aud").and_then(Value::as_array).is_some_and(|all| all.len() > 1);
        if (has_other_audiences || claims.0.contains_key("azp"))
            && claims.text("azp") != Some(expected.client_id)
        {
            return Err(refused("was given to another client"));
        }
        Ok(claims)
    }

    fn decode(token: &str, keys: &KeySet, expected: &Expected<'_>) -> Result<Self> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not a signed JWT"))?;
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[expected.issuer]);
        validation.set_audience(&[expected.client_id]);
        validation.set_required_spec_claims(&["iss", "aud", "sub", "exp"]);
        validation.validate_nbf = true;
        // The token was made a moment ago. Clocks that differ can make it look too new, but hardly too old.
        validation.reject_tokens_expiring_in_less_than = validation.leeway;

        for key in keys.candidates(header.kid.as_deref()) {
            let error = match jsonwebtoken::decode(token, &key, &validation) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(error) => error,
            };
            return Err(match error.kind() {
                ErrorKind::InvalidIssuer => refused("is from another issuer"),
                ErrorKind::InvalidAudience => refused("is meant for another audience"),
                ErrorKind::ExpiredSignature => refused("has expired"),
                ErrorKind::ImmatureSignature => refused("is not valid yet; check this machine's clock"),
                ErrorKind::MissingRequiredClaim(claim) | ErrorKind::InvalidClaimFormat(claim) => {
                    refused(&format!("has no proper `{claim}`"))
                }
                _ => continue,
            });
        }
        Err(refused("is not signed with a key that its issuer publishes"))
    }

    fn text(&self, claim: &str) -> Option<&str> {
        self.0.get(claim)?.as_str()
    }

    pub fn are_enough_for(&self, settings: &Oidc) -> bool {
        let has = |claim: &str| self.0.contains_key(claim);
        let lacks_verification = settings.name_claim == EMAIL && !has(EMAIL_VERIFIED);
        has(&settings.name_claim) && has(&settings.groups_claim) && !lacks_verification
    }

    /// Adds the claims that the token lacks.
    pub fn complete_from(&mut self, mut user_info: Self) -> Result<()> {
        if user_info.text("sub") != self.text("sub") {
            return Err(OAuthError::failed("its issuer's `userinfo_endpoint` told of someone else"));
        }
        // That an address is verified says nothing of another address.
        match self.text(EMAIL) {
            None => drop(self.0.remove(EMAIL_VERIFIED)),
            own if own != user_info.text(EMAIL) => drop(user_info.0.remove(EMAIL_VERIFIED)),
            Some(_) => {}
        }
        for (claim, value) in user_info.0 {
            self.0.entry(claim).or_insert(value);
        }
        Ok(())
    }

    pub fn person(&self, settings: &Oidc) -> Result<Person> {
        let claim = &settings.name_claim;
        let Some(name) = self.text(claim) else {
            let why =
                format!("its issuer gave no `{claim}`; check `name_claim` and `scopes` in `admin.oidc`");
            return Err(OAuthError::failed(why));
        };
        // Receipts give the name, where it must not pass for someone else's.
        if name.len() > LONGEST_NAME
            || name != name.trim()
            || name.chars().any(|c| c.is_control() || is_invisible(c))
        {
            return Err(OAuthError::failed(format!(
                "the name {} is too long, or has hidden characters",
                quoted(name)
            )));
        }
        // Amazon Cognito writes it as a string.
        let is_verified = self.0.get(EMAIL_VERIFIED) == Some(&Value::Bool(true))
            || self.text(EMAIL_VERIFIED) == Some("true");
        if claim == EMAIL && !is_verified {
            return Err(OAuthError::failed(format!(
                "its issuer has not verified the address {}",
                quoted(name)
            )));
        }
        let groups = match self.0.get(&settings.groups_claim) {
            Some(Value::Array(groups)) => {
                groups.iter().filter_map(Value::as_str).map(str::to_owned).collect()
            }
            Some(Value::String(group)) => vec![group.clone()],
            _ => Vec::new(),
        };
        Ok(Person { name: name.to_owned(), groups })
    }
}
