//! Forms must not ask for passwords, keys, tokens or cards: the spec sends those through a URL instead.
//!
//! A label asks for what its head noun names. So `openaiApiKey` and "Password for the admin" ask for
//! secrets, and `secret_name` and "Number of tokens" do not.

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::form::{Field, Form, Input};
use crate::text::{Visible, is_invisible};
use crate::wire::{Reason, Refusal};

/// Heads that are secret whatever comes before them. Their words are run together.
const SECRETS: &[&str] = &[
    "password",
    "passwords",
    "passwd",
    "pwd",
    "passphrase",
    "passcode",
    "secret",
    "secrets",
    "dbpass",
    "userpass",
    "credential",
    "credentials",
    "apikey",
    "apikeys",
    "secretkey",
    "privatekey",
    "accesskey",
    "sshkey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "authkey",
    "adminkey",
    "accountkey",
    "subscriptionkey",
    "clientsecret",
    "accesstoken",
    "accesstokens",
    "authtoken",
    "apitoken",
    "refreshtoken",
    "jwt",
    "pat",
    "pin",
    "pincode",
    "otp",
    "totp",
    "2facode",
    "mfacode",
    "onetimecode",
    "securitycode",
    "recoverycode",
    "recoveryphrase",
    "seedphrase",
    "mnemonic",
    "cvv",
    "cvv2",
    "cvc",
    "cardnumber",
    "cardnum",
    "cardno",
    "carddetails",
    "ccnumber",
    "ccnum",
    "creditcard",
    "debitcard",
    "paymentcard",
    "motdepasse",
    "passwort",
    "contraseña",
];
/// Words that make a `token` something other than a credential.
const PLAIN_TOKENS: &[&str] = &[
    "page",
    "paging",
    "pagination",
    "next",
    "continuation",
    "cursor",
    "sync",
    "resume",
    "progress",
    "idempotency",
    "max",
    "min",
    "per",
    "stop",
    "start",
    "end",
    "eos",
    "bos",
    "pad",
    "mask",
    "design",
    "color",
    "search",
];
/// Words that make a `key` a credential.
const KEY_ISSUERS: &[&str] = &["openai", "anthropic", "aws", "stripe", "gemini", "azure", "sendgrid"];
/// Words after the head that leave it the head.
const TRAILERS: &[&str] = &[
    "value",
    "string",
    "text",
    "input",
    "field",
    "confirm",
    "confirmation",
    "again",
    "here",
    "below",
    "please",
    "base64",
    "pem",
    "new",
    "old",
    "current",
    "repeat",
    "retype",
];
/// Words at which the head has passed.
const CUTS: &[&str] =
    &["for", "of", "to", "from", "in", "on", "with", "that", "which", "used", "so", "as", "at"];
/// Words with which a sentence says what to type.
const CUES: &[&str] = &["enter", "provide", "paste", "type", "supply", "input", "your"];

pub fn check(form: &Form, message: &str, allowed: &[String]) -> Result<(), Refusal> {
    let mut fields = form.fields();
    // With one field that says nothing about itself, the message is its label.
    let message = match &*fields {
        [only] if ["value", "input", "text", "answer", "response"].contains(&only.name) => Some(message),
        _ => None,
    };
    while let Some(field) = fields.pop() {
        if allowed.iter().any(|name| name == field.name) {
            continue;
        }
        if is_secret(&field, message) {
            let why = format!(
                "the form's field `{}` asks for a secret, which a server must collect through a URL elicitation",
                Visible::name(field.name)
            );
            return Err(Reason::SecretField.because(why).key("policy.elicitation.allow_fields"));
        }
        fields.extend(field.children());
    }
    Ok(())
}

fn is_secret(field: &Field<'_>, message: Option<&str>) -> bool {
    let is_number = match field.input {
        Input::Boolean | Input::One(_) | Input::Many(_) => return false,
        Input::Number | Input::Integer => true,
        Input::Text | Input::Nested => false,
    };
    let mut labels = [Some(field.name), field.text("title")].into_iter().flatten().map(words);
    let mut sentences = [field.text("description"), message].into_iter().flatten().filter_map(|text| {
        let words = words(text.split(". ").next()?);
        Some(words.get(words.iter().position(|word| CUES.contains(&word.as_str()))?..)?.to_vec())
    });
    field.text("format") == Some("password")
        || field.keyword("writeOnly") == Some(&Value::Bool(true))
        || labels.any(|label| names_a_secret(&label, is_number))
        || sentences.any(|sentence| names_a_secret(&sentence, is_number))
}

fn names_a_secret(words: &[String], is_number: bool) -> bool {
    let mut phrase = Vec::new();
    for word in words.iter().map(String::as_str) {
        // The `in` of "sign-in password" is part of a word.
        if CUTS.contains(&word) && !matches!(phrase.last(), Some(&("sign" | "log"))) {
            break;
        }
        phrase.push(word);
    }
    while phrase
        .pop_if(|word| TRAILERS.contains(word) || word.bytes().all(|byte| byte.is_ascii_digit()))
        .is_some()
    {}
    let ends_with =
        |length| phrase.len().checked_sub(length).and_then(|start| phrase.get(start..)).map(<[_]>::concat);
    match *phrase {
        [.., before, "token"] => !is_number && !PLAIN_TOKENS.contains(&before),
        ["token"] => !is_number,
        [.., before, "key"] if KEY_ISSUERS.contains(&before) => true,
        [.., last] if last.ends_with("password") || last.ends_with("apikey") => true,
        _ => (1..=3)
            .filter_map(ends_with)
            .any(|head| SECRETS.contains(&head.trim_end_matches(char::is_numeric))),
    }
}

/// The lower-case words of a label in any naming style, without what is in brackets.
fn words(label: &str) -> Vec<String> {
    let mut is_aside = false;
    let outside_brackets = |&c: &char| {
        is_aside = c == '(' || (is_aside && c != ')');
        !is_aside
    };
    let unmasked = label.nfkc().filter(outside_brackets).filter(|&c| !is_invisible(c)).map(latin_twin);
    let visible: Vec<_> = unmasked.take(400).collect();
    let mut spaced = String::new();
    for (index, &c) in visible.iter().enumerate() {
        let before = index.checked_sub(1).and_then(|index| visible.get(index));
        let ends_capitals = before.is_some_and(|c| c.is_uppercase())
            && visible.get(index + 1).is_some_and(|c| c.is_lowercase());
        if c.is_uppercase() && (before.is_some_and(|c| c.is_lowercase()) || ends_capitals) {
            spaced.push(' ');
        }
        spaced.extend(c.to_lowercase());
    }
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_owned).collect()
}

/// The ASCII letter that `c` looks like, such as `a` for the Cyrillic one, or else `c`.
fn latin_twin(c: char) -> char {
    if c.is_ascii() {
        return c;
    }
    let mut buffer = [0; 4];
    let twin: Vec<_> = unicode_security::skeleton(c.encode_utf8(&mut buffer)).collect();
    match *twin {
        [twin] if twin.is_ascii_alphabetic() => twin,
        _ => c,
    }
}

#[cfg(test)]
mod tests;
