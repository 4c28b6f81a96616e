//! Searching kept content. It is done here and not in SQL, so both stores find the same.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

use regex::{Regex, RegexBuilder};
use unicode_normalization::UnicodeNormalization;

use crate::id::{self, Digest};
use crate::ledger::{Approval, ContentKey, Receipt, Result, ScopedLedger, Stretches, Tx};
use crate::text::fold_case;
use crate::time::Time;
use crate::wire::readable;

/// The most characters to search for.
const LONGEST: usize = 500;

/// Words to find in that order, in any letter case, and with any white space between them.
#[derive(Clone, Debug)]
pub struct SearchText(Regex);

impl FromStr for SearchText {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() || text.chars().count() > LONGEST {
            return Err(format!("give 1 to {LONGEST} characters to search for"));
        }
        // An accent may be part of its letter or follow it, and both look the same.
        let spellings = [text.to_owned(), fold_case(text).nfc().collect(), fold_case(text).nfd().collect()];
        let patterns = BTreeSet::from(spellings.map(|spelling| pattern(&spelling)));
        let regex = RegexBuilder::new(&Vec::from_iter(patterns).join("|")).case_insensitive(true).build();
        regex.map(Self).map_err(|error| error.to_string())
    }
}

/// A regular expression's own idea of case pairs one letter with one other, which leaves out `ß` and Turkish `i`.
fn pattern(text: &str) -> String {
    let word = |word: &str| regex::escape(word).replace("ss", "(?:ss|ß)").replace('i', "[iİı]");
    text.split_whitespace().map(word).collect::<Vec<_>>().join(r"\s+")
}

/// The content in which a search has found its text, by the time at which its flight came and by its digest.
#[derive(Default)]
pub struct Hits(BTreeSet<(Time, Digest)>);

impl Hits {
    /// Reads all kept content. Also returns the stretches in which the receipts of the hits are.
    pub async fn search(ledger: &ScopedLedger, text: &SearchText) -> Result<(Self, Stretches)> {
        let mut all = Self::default();
        let mut all_stretches = Stretches::new();
        let mut next = Some(ContentKey::default());
        let text = Arc::new(text.clone());
        while let Some(after) = next {
            let text = Arc::clone(&text);
            let (hits, stretches, end) = ledger
                .read_aside(move |tx| {
                    let (hits, end) = Self::search_page(tx, &text, &after)?;
                    let stretches = match (hits.0.first(), hits.0.last()) {
                        (Some((first, _)), Some((last, _))) => tx.stretches_of_asks(*first..=*last)?,
                        _ => Vec::new(),
                    };
                    Ok((hits, stretches, end))
                })
                .await?;
            all.0.extend(hits.0);
            all_stretches.extend(stretches);
            next = end;
        }
        Ok((all, all_stretches))
    }

    fn search_page(tx: &Tx<'_>, text: &SearchText, after: &ContentKey) -> Result<(Self, Option<ContentKey>)> {
        let mut hits = Self::default();
        let end = tx.visit_kept(after, |ContentKey { flight, digest }, body| {
            if readable::any(body, &|part| text.0.is_match(part))
                && let Some(time) = id::minted_at(flight.as_str())
            {
                hits.0.insert((time, digest));
            }
        })?;
        Ok((hits, end))
    }

    /// Whether the receipt with this id may be about a hit. That needs no read, and so rules out most at no cost.
    pub fn may_include(&self, receipt: &str) -> bool {
        let Some(time) = id::minted_at(receipt) else { return false };
        self.0.range((time, Digest::ZERO)..).next().is_some_and(|(next, _)| *next == time)
    }

    /// Whether the text is in what this approval's reviewers saw or wrote. `story` is the receipts of its ask.
    /// A tool's definition does not count, since it is the same for all the calls of that tool.
    pub fn include(&self, approval: &Approval, story: &[Receipt]) -> bool {
        let Some(time) = id::minted_at(approval.flight.as_str()) else { return false };
        let mut digests = vec![approval.request_digest, approval.digest];
        for detail in story.iter().map(Receipt::detail) {
            if detail.approval.as_ref() == Some(&approval.id) {
                digests.extend(detail.digest_before.into_iter().chain(detail.digest_after));
            }
        }
        digests.into_iter().any(|digest| self.0.contains(&(time, digest)))
    }
}
