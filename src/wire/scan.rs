//! A cursor that checks JSON's structure as it skips over it. It builds nothing and never recurses.
//!
//! The inside of a string is not examined: no parser can find structure there, and skipping it with a
//! vectorised search is what makes large messages cheap.

use std::ops::Range;

use super::Unreadable;
use super::key::Key;

pub type Span = Range<usize>;
type Result<T> = std::result::Result<T, Unreadable>;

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
    #[inline]
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match self.text.get(self.at) {
                Some(b' ' | b'\t' | b'\n' | b'\r') => self.at += 1,
                next => return next.copied(),
            }
        }
    }

    /// Checks that only white space is left.
    pub fn finish(&mut self) -> Result<()> {
        self.peek().map_or(Ok(()), |_| Err(self.error()))
    }

    /// Skips one value of any depth.
    pub fn value(&mut self) -> Result<Span> {
        self.peek();
        let start = self.at;
        let mut open = Nesting::default();
        loop {
            match self.peek() {
                Some(b'"') => self.string()?,
                Some(b'{') => {
                    self.at += 1;
                    if !self.eat(b'}') {
                        open.push(b'}');
                        self.key()?;
                        continue;
                    }
                }
                Some(b'[') => {
                    self.at += 1;
                    if !self.eat(b']') {
                        open.push(b']');
                        continue;
                    }
                }
                Some(b't') => self.word(b"true")?,
                Some(b'f') => self.word(b"false")?,
                Some(b'n') => self.word(b"null")?,
                _ => self.number()?,
            }
            loop {
                let Some(closer) = open.last() else { return Ok(start..self.at) };
                if self.eat(b',') {
                    if closer == b'}' {
                        self.key()?;
                    }
                    break;
                }
                self.expect(closer)?;
                open.pop();
            }
        }
    }

    /// Calls `member`, which must skip the value, for each member of an object. Any other value is skipped.
    #[inline]
    pub fn object(&mut self, mut member: impl FnMut(&mut Self, Key<'a>) -> Result<()>) -> Result<Span> {
        self.list(b'{', b'}', |scanner| {
            let span = scanner.key()?;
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
            self.expect(closer)?;
        }
        Ok(start..self.at)
    }

    /// Skips a key and its colon. The span includes the quotes.
    #[inline]
    fn key(&mut self) -> Result<Span> {
        if self.peek() != Some(b'"') {
            return Err(self.error());
        }
        let start = self.at;
        self.string()?;
        let span = start..self.at;
        self.expect(b':')?;
        Ok(span)
    }

    #[inline]
    fn string(&mut self) -> Result<()> {
        loop {
            self.at += 1;
            self.at += find_quote(self.rest()).ok_or(Unreadable::Syntax(self.text.len()))?;
            let backslashes = self.slice(0..self.at).iter().rev().take_while(|&&byte| byte == b'\\').count();
            if backslashes % 2 == 0 {
                self.at += 1;
                return Ok(());
            }
            self.at += inside_string(self.text.get(self.at - 1..).unwrap_or_default());
        }
    }

    fn number(&mut self) -> Result<()> {
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    fn digits(&mut self) -> Result<()> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.error()) } else { Ok(()) }
    }

    fn word(&mut self, word: &[u8]) -> Result<()> {
        if !self.rest().starts_with(word) {
            return Err(self.error());
        }
        self.at += word.len();
        Ok(())
    }

    /// Takes the very next byte if it is one of `choices`.
    #[inline]
    fn take(&mut self, choices: &[u8]) -> bool {
        let found = self.text.get(self.at).is_some_and(|next| choices.iter().any(|choice| choice == next));
        self.at += usize::from(found);
        found
    }

    /// Takes the next token if it is `byte`.
    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { Err(self.error()) }
    }

    #[inline]
    fn rest(&self) -> &'a [u8] {
        self.text.get(self.at..).unwrap_or_default()
    }

    fn error(&self) -> Unreadable {
        Unreadable::Syntax(self.at)
    }
}

/// Most strings are short, so the first 16 bytes are tested as one word before memchr is set up.
#[inline]
fn find_quote(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    if let Some(word) = text.first_chunk() {
        let quotes_zeroed = u128::from_le_bytes(*word) ^ (ONES * u128::from(b'"'));
        let zero_bytes = quotes_zeroed.wrapping_sub(ONES) & !quotes_zeroed & (ONES << 7);
        if zero_bytes != 0 {
            return Some(zero_bytes.trailing_zeros() as usize / 8);
        }
    }
    memchr::memchr(b'"', text)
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

/// The brackets that are open, one bit each. It allocates only past 64 levels.
#[derive(Default)]
struct Nesting {
    depth: usize,
    objects: u64,
    outer: Vec<u64>,
}

impl Nesting {
    #[inline]
    fn push(&mut self, closer: u8) {
        if self.depth > 0 && self.depth.is_multiple_of(64) {
            self.outer.push(self.objects);
        }
        self.objects = self.objects << 1 | u64::from(closer == b'}');
        self.depth += 1;
    }

    #[inline]
    fn pop(&mut self) {
        self.depth -= 1;
        self.objects >>= 1;
        if self.depth.is_multiple_of(64) {
            self.objects = self.outer.pop().unwrap_or(0);
        }
    }

    #[inline]
    fn last(&self) -> Option<u8> {
        (self.depth > 0).then_some(if self.objects & 1 == 1 { b'}' } else { b']' })
    }
}
