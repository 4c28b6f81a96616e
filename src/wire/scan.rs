//! A cursor that checks JSON's structure as it skips over it. It builds nothing and never recurses.
//!
//! The inside of a string is not examined: no parser can find structure there, and skipping it with a
//! vectorised search is what makes large messages cheap.
//!
//! Small values are visited one by one. The position moves by branches, which the processor foresees, and not by
//! adding the outcome of a comparison, for which it would have to wait.

#![expect(
    clippy::inline_always,
    reason = "one call in the loop would move the position from its register to memory"
)]

use std::hint::cold_path;
use std::ops::Range;

use super::Unreadable;
use super::key::Key;

pub type Span = Range<usize>;
type Result<T> = std::result::Result<T, Unreadable>;

#[derive(Clone)]
pub struct Scanner<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Scanner<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, at: 0 }
    }

    pub fn slice(&self, span: Span) -> &'a [u8] {
        self.text.get(span).unwrap_or_default()
    }

    /// The first byte of the next token.
    #[inline(always)]
    pub fn peek(&mut self) -> Option<u8> {
        while let Some(b' ' | b'\t' | b'\n' | b'\r') = self.byte() {
            self.at += 1;
        }
        self.byte()
    }

    /// Checks that only white space is left.
    pub fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.error()))
    }

    /// Skips one value of any depth.
    pub fn value(&mut self) -> Result<Span> {
        self.peek();
        // A local copy can be kept in registers.
        let mut ahead = self.clone();
        ahead.skip_value().ok_or_else(|| ahead.error())?;
        Ok(std::mem::replace(&mut self.at, ahead.at)..ahead.at)
    }

    /// Calls `member`, which must skip the value, for each member of an object. Any other value is skipped.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, Key<'a>) -> Result<()>) -> Result<Span> {
        self.list(b'{', b'}', |scanner| {
            let span = scanner.key().ok_or_else(|| scanner.error())?;
            member(scanner, Key::new(scanner.slice(span))?)
        })
    }

    /// Calls `item`, which must skip the value, for each item of an array. Any other value is skipped.
    pub fn array(&mut self, item: impl FnMut(&mut Self) -> Result<()>) -> Result<Span> {
        self.list(b'[', b']', item)
    }

    #[inline]
    fn list(
        &mut self,
        opener: u8,
        closer: u8,
        mut each: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<Span> {
        if !self.eat(opener) {
            return self.value();
        }
        let start = self.at - 1;
        if !self.eat(closer) {
            each(self)?;
            while self.eat(b',') {
                each(self)?;
            }
            self.expect(closer).ok_or_else(|| self.error())?;
        }
        Ok(start..self.at)
    }

    fn error(&self) -> Unreadable {
        Unreadable::Syntax(self.at)
    }
}

/// The tokens. Where the text is not JSON, each of these stops at the fault and returns `None`.
impl<'a> Scanner<'a> {
    #[inline(always)]
    fn skip_value(&mut self) -> Option<()> {
        let mut outer = Vec::new();
        let mut open = Nesting::NONE;
        loop {
            match self.byte()? {
                b'"' => self.string()?,
                // One range takes one test. `number` refuses the `.` and the `/` that lie in it.
                next if (b'-'..=b'9').contains(&next) => self.number()?,
                b'{' => {
                    self.at += 1;
                    if !self.eat(b'}') {
                        open.push(true, &mut outer);
                        self.key()?;
                        continue;
                    }
                }
                b'[' => {
                    self.at += 1;
                    if !self.eat(b']') {
                        open.push(false, &mut outer);
                        continue;
                    }
                }
                b't' => self.word(b"true")?,
                b'f' => self.word(b"false")?,
                b'n' => self.word(b"null")?,
                b' ' | b'\t' | b'\n' | b'\r' => {
                    self.peek();
                    continue;
                }
                _ => return None,
            }
            loop {
                if open == Nesting::NONE {
                    return Some(());
                } else if self.eat(b',') {
                    break;
                }
                self.expect(if open.is_in_object() { b'}' } else { b']' })?;
                open.pop(&mut outer);
            }
            if open.is_in_object() {
                self.key()?;
            }
        }
    }

    /// Skips a key and its colon. The span includes the quotes.
    #[inline(always)]
    fn key(&mut self) -> Option<Span> {
        self.expect(b'"')?;
        let start = self.at - 1;
        self.rest_of_string(quote_after_key(self.rest()))?;
        let span = start..self.at;
        self.expect(b':')?;
        Some(span)
    }

    #[inline(always)]
    fn string(&mut self) -> Option<()> {
        self.at += 1;
        self.rest_of_string(quote_after_text(self.rest()))
    }

    /// Most strings are short, and have no escape before their first quote. `quote` is where that is, if it is near.
    #[inline(always)]
    fn rest_of_string(&mut self, quote: Option<usize>) -> Option<()> {
        if let Some(quote) = quote
            && self.text.get(self.at + quote - 1) != Some(&b'\\')
        {
            self.at += quote + 1;
            return Some(());
        }
        cold_path();
        let end = end_of_string(self.text, self.at);
        self.at = end.unwrap_or(self.text.len());
        end.map(drop)
    }

    #[inline(always)]
    fn number(&mut self) -> Option<()> {
        self.take(b'-');
        if !self.take(b'0') {
            self.digits()?;
        }
        if self.take(b'.') {
            self.digits()?;
        }
        if let Some(b'e' | b'E') = self.byte() {
            cold_path();
            self.at += 1;
            if let Some(b'+' | b'-') = self.byte() {
                self.at += 1;
            }
            self.digits()?;
        }
        Some(())
    }

    #[inline(always)]
    fn digits(&mut self) -> Option<()> {
        let start = self.at;
        while let Some(b'0'..=b'9') = self.byte() {
            self.at += 1;
        }
        (self.at > start).then_some(())
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8]) -> Option<()> {
        self.rest().strip_prefix(word)?;
        self.at += word.len();
        Some(())
    }

    /// Takes the very next byte if it is `byte`.
    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        if self.byte() != Some(byte) {
            return false;
        }
        self.at += 1;
        true
    }

    /// Takes the next token if it is `byte`. Most JSON has no white space, so that is looked for last.
    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        if self.take(byte) {
            return true;
        } else if self.byte().is_some_and(|next| next > b' ') {
            return false;
        }
        cold_path();
        self.peek();
        self.take(byte)
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Option<()> {
        self.eat(byte).then_some(())
    }

    #[inline(always)]
    fn byte(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }
}

/// Where the first quote is, if it is near. Keys repeat, so the processor foresees where this loop ends.
#[inline(always)]
fn quote_after_key(text: &[u8]) -> Option<usize> {
    text.first_chunk::<16>()?.iter().position(|&byte| byte == b'"')
}

/// The same for a value, whose length cannot be foreseen. Eight bytes are tested as one word.
#[inline(always)]
fn quote_after_text(text: &[u8]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 0xff;
    for (index, word) in text.first_chunk::<32>()?.as_chunks().0.iter().enumerate() {
        let quotes_zeroed = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'"'));
        let zero_bytes = quotes_zeroed.wrapping_sub(ONES) & !quotes_zeroed & (ONES << 7);
        if zero_bytes != 0 {
            return Some(index * 8 + zero_bytes.trailing_zeros() as usize / 8);
        }
    }
    None
}

/// Where the string ends that has the byte `at` inside it.
#[inline(never)]
fn end_of_string(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', text.get(at..)?)?;
        let backslashes = text.get(..at)?.iter().rev().take_while(|&&byte| byte == b'\\').count();
        if backslashes % 2 == 0 {
            return Some(at + 1);
        }
        at += 1 + inside_string(text.get(at - 1..)?);
    }
}

/// How many bytes after the first two are surely still inside a string. Where one quote is escaped many are, as
/// in quoted JSON or code, so this takes whole blocks in which each quote follows exactly one backslash.
#[expect(clippy::needless_bitwise_bool, reason = "with no branch in it, the test becomes vector code")]
fn inside_string(text: &[u8]) -> usize {
    const BLOCK: usize = 64;
    let blocks = |skipped| text.get(skipped..).unwrap_or_default().as_chunks::<BLOCK>().0;
    let is_inside = |((bytes, before), earlier): &((&[u8; BLOCK], &[u8; BLOCK]), &[u8; BLOCK])| {
        let may_end = |may_end: u8, ((byte, before), earlier): ((&u8, &u8), &u8)| {
            may_end | u8::from((*byte == b'"') & ((*before != b'\\') | (*earlier == b'\\')))
        };
        bytes.iter().zip(*before).zip(*earlier).fold(0, may_end) == 0
    };
    blocks(2).iter().zip(blocks(1)).zip(blocks(0)).take_while(is_inside).count() * BLOCK
}

/// The lists that are open, one bit each below a leading 1, with the innermost last. A set bit is an object.
/// When it is full it moves to the list `outer`, so nothing is allocated up to 63 levels.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Nesting(u64);

impl Nesting {
    const NONE: Self = Self(1);

    #[inline(always)]
    fn push(&mut self, is_object: bool, outer: &mut Vec<Self>) {
        if self.0.leading_zeros() == 0 {
            cold_path();
            outer.push(std::mem::replace(self, Self::NONE));
        }
        self.0 = self.0 << 1 | u64::from(is_object);
    }

    #[inline(always)]
    fn pop(&mut self, outer: &mut Vec<Self>) {
        self.0 >>= 1;
        if *self == Self::NONE {
            *self = outer.pop().unwrap_or(Self::NONE);
        }
    }

    #[inline(always)]
    fn is_in_object(self) -> bool {
        self.0 & 1 == 1
    }
}
