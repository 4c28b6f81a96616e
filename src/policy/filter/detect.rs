//! The built-in detectors. Each is a linear-time pattern, and a test that weeds out look-alikes.
//!
//! Credentials are found by the prefixes and shapes that their issuers gave them, never by entropy or by a
//! word such as `password` alone: a filter that redacts by default must leave ordinary text and code alone.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::config::Builtin;

// A pattern that can run far without matching stands alone. Beside others, it would be run again from each
// of their matches, in quadratic time.
const PRIVATE_KEY: &str = r"(?x-u)
    -----BEGIN\ (?:[A-Z0-9]+\ )*PRIVATE\ KEY(?:\ BLOCK)?-----
    (?:\s | \\[rn] | [A-Za-z][A-Za-z-]*:\ (?:-?[\ -,.-~])*\r?\n)*
    [A-Za-z0-9+/]{40}[A-Za-z0-9+/=\s\\]*(?:-----END\ [A-Z0-9\ ]+-----)?
";
const WEB_TOKEN: &str = r"eyJ[A-Za-z0-9_-]{10,}\.eyJ[A-Za-z0-9_-]{10,}\.[A-Za-z0-9_-]{20,}";
const AWS_KEY_ID: &str = r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}";
const AWS_SECRET: &str = r"(?i:secret_?access_?key)[\x22']?\s{0,3}[:=]\s{0,3}[\x22']?[A-Za-z0-9+/]{40}";
const OTHER_KEYS: &str = r"
        sk-[A-Za-z0-9_-]{20,}                                   # OpenAI, Anthropic and those who copy them
      | AIza[A-Za-z0-9_-]{35} | ya29\.[A-Za-z0-9_-]{30,} | GOCSPX-[A-Za-z0-9_-]{24,}    # Google
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_[A-Za-z0-9_]{40,} | gl(?:pat|rt|dt)-[A-Za-z0-9_.-]{20,}
      | xox[abeprs]-[0-9][A-Za-z0-9-]{10,} | xapp-[0-9]-[A-Za-z0-9-]{20,}                # Slack
      | hooks\.slack\.com/services/T[A-Z0-9]+/B[A-Z0-9]+/[A-Za-z0-9]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9+/]{24,}={0,2}           # Stripe, webhooks
      | (?:hf|npm|gsk|r8|shpat|shpss|dop_v1)_[A-Za-z0-9]{30,} | (?:xai|pplx)-[A-Za-z0-9]{40,}
      | pypi-AgE[A-Za-z0-9_-]{50,} | hv[sb]\.[A-Za-z0-9_-]{24,} | dckr_pat_[A-Za-z0-9_-]{24,}
      | SG\.[A-Za-z0-9_-]{22}\.[A-Za-z0-9_-]{43} | AGE-SECRET-KEY-1[A-Z0-9]{58}
      | AccountKey=[A-Za-z0-9+/]{86}==                          # Azure storage
";
const EMAIL: &str = r"[\p{L}\p{N}._%+-]+@(?:[\p{L}\p{N}-]+\.)+\p{L}{2,}";
const PHONE: &str = r"(?x-u)
    \B\+[1-9][0-9]{0,2}(?:[\ .-]?\(?[0-9]{1,4}\)?){2,6}\b       # with a country code
  | (?:\([2-9][0-9]{2}\)\ ?|\b[2-9][0-9]{2}[.-])[0-9]{3}[.-][0-9]{4}\b    # North American
  | \b0[1-9][0-9]{0,3}(?:[\ -][0-9]{2,6}){2,4}\b                # national, in groups
";
const CARD: &str =
    r"(?x-u) \b[2-6][0-9]{3}(?:[0-9]{9,15} | (?:[\ -][0-9]{4}){3} | [\ -][0-9]{6}[\ -][0-9]{4,5})\b";
const BANK: &str =
    r"(?x-u) \b[A-Z]{2}[0-9]{2}(?:[A-Z0-9]{11,30} | (?:\ [A-Z0-9]{4}){2,7}(?:\ [A-Z0-9]{1,3})?)\b";

/// A key starts a word, which in quoted JSON or a URL may follow an escape.
fn issued_key() -> String {
    format!(
        r"(?x-u) (?:\b | _ | \\[nrt] | %[0-9A-Fa-f]{{2}}) (?:({AWS_KEY_ID}) (?:\b|_) | ({OTHER_KEYS})) | {AWS_SECRET}"
    )
}

/// The same anywhere in a word. Each of its matches starts with a prefix, so it is searched for many times faster.
fn key_shape() -> String {
    format!("(?x-u) {AWS_KEY_ID} | {OTHER_KEYS} | {AWS_SECRET}")
}

/// Where in `text` the detector finds something.
pub fn find_builtin(builtin: Builtin, text: &str) -> Vec<Range<usize>> {
    // Each pattern is compiled when it is first needed.
    macro_rules! compiled {
        ($pattern:expr) => {{
            // The pattern is a constant, and tests compile it.
            static REGEX: LazyLock<Regex> = LazyLock::new(|| Regex::new($pattern).expect("a valid pattern"));
            &*REGEX
        }};
    }
    const SHORTEST_CREDENTIAL: usize = 16;
    match builtin {
        Builtin::Credentials if text.len() < SHORTEST_CREDENTIAL => Vec::new(),
        Builtin::Credentials => {
            let mut found = find(compiled!(PRIVATE_KEY), text, is_credential);
            found.extend(find(compiled!(WEB_TOKEN), text, is_credential));
            if compiled!(&key_shape()).is_match(text) {
                found.extend(find(compiled!(&issued_key()), text, is_credential));
            }
            found
        }
        // These patterns have no prefix to search for, and most text has too few digits to be worth reading.
        Builtin::Phone | Builtin::Card if !has_digits(text, 9) => Vec::new(),
        Builtin::Bank if !has_digits(text, 2) => Vec::new(),
        Builtin::Email => find(compiled!(EMAIL), text, |_| true),
        Builtin::Phone => {
            find_grouped(compiled!(PHONE), text, |found| (9..=15).contains(&digits(found).count()))
        }
        Builtin::Card => {
            find_grouped(compiled!(CARD), text, |found| digits(found).count() >= 13 && passes_luhn(found))
        }
        Builtin::Bank => {
            find_grouped(compiled!(BANK), text, |found| found.len() >= 15 && passes_mod_97(found))
        }
    }
}

/// What is found is the pattern's group, if it has one.
fn find(regex: &Regex, text: &str, is_real: fn(&str) -> bool) -> Vec<Range<usize>> {
    // Most text has no match, and this way of finding that out allocates nothing.
    if !regex.is_match(text) {
        return Vec::new();
    }
    let found = regex.captures_iter(text).filter_map(|groups| groups.iter().flatten().last());
    found.filter(|found| is_real(found.as_str())).map(|found| found.range()).collect()
}

/// For a short number in groups, which has no mark at either end. A match may have run on into the next words, as
/// in `… 7034 BIC`, so they are dropped one by one until what is left is real. It may also hold the start of
/// another number, so the search goes on from its second group.
fn find_grouped(regex: &Regex, text: &str, is_real: fn(&str) -> bool) -> Vec<Range<usize>> {
    let (mut ranges, mut from) = (Vec::<Range<usize>>::new(), 0);
    while let Some(found) = regex.find_at(text, from) {
        from = found.as_str().find([' ', '-']).map_or(found.end(), |gap| found.start() + gap + 1);
        let mut parts = std::iter::successors(Some(found.as_str()), |part| Some(part.rsplit_once(' ')?.0));
        let Some(end) = parts.find(|part| is_real(part)).map(|real| found.start() + real.len()) else {
            continue;
        };
        match ranges.last_mut().filter(|last| found.start() < last.end) {
            Some(last) => last.end = last.end.max(end),
            None => ranges.push(found.start()..end),
        }
    }
    ranges
}

/// `sk-` also starts ordinary hyphenated names, and placeholders such as `sk-xxxxxxxx…`.
fn is_credential(found: &str) -> bool {
    let Some(rest) = found.strip_prefix("sk-") else { return true };
    let is_random = |part: &str| part.len() >= 16 && part.bytes().collect::<BTreeSet<_>>().len() > 6;
    rest.starts_with("ant-api") || rest.len() >= 80 || rest.split('-').any(is_random)
}

fn has_digits(text: &str, least: usize) -> bool {
    // A count that fits in a byte becomes vector code.
    let count = |run: &[u8]| run.iter().map(|byte| u8::from(byte.is_ascii_digit())).sum::<u8>();
    text.as_bytes().chunks(128).map(count).map(usize::from).sum::<usize>() >= least
}

fn digits(text: &str) -> impl DoubleEndedIterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

fn passes_luhn(number: &str) -> bool {
    let weigh =
        |(place, digit): (usize, u32)| if place % 2 == 1 { digit * 2 % 10 + digit / 5 } else { digit };
    digits(number).rev().enumerate().map(weigh).sum::<u32>() % 10 == 0
}

/// ISO 13616: with its first four characters moved to the end, an IBAN leaves 1 when divided by 97.
fn passes_mod_97(iban: &str) -> bool {
    let values = iban.chars().skip(4).chain(iban.chars().take(4)).filter_map(|c| c.to_digit(36));
    values.fold(0, |rest, value| (rest * if value < 10 { 10 } else { 100 } + value) % 97) == 1
}

#[cfg(test)]
mod tests;
