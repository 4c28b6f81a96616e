//! Text from a server, host or user, made safe to show.

mod ordinary;

use std::borrow::Cow;
use std::error::Error;
use std::fmt::{self, Write};

/// Whether `c` would be unseen, or would move or restyle the text around it.
pub fn is_invisible(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Whether `c`, which is at the byte `at` of `text`, is invisible and no part of an emoji or of a word.
pub fn is_hidden(text: &str, at: usize, c: char) -> bool {
    is_invisible(c) && !ordinary::is_ordinary(text, at)
}

/// Displays text with each hidden character spelled out, as `<U+202E>`.
pub struct Visible<'a> {
    text: &'a str,
    one_line: bool,
    most: usize,
}

impl<'a> Visible<'a> {
    /// All of the text, with its line breaks.
    pub fn block(text: &'a str) -> Self {
        Self { text, one_line: false, most: usize::MAX }
    }

    /// One line, cut after `most` characters.
    pub fn line(text: &'a str, most: usize) -> Self {
        Self { text, one_line: true, most }
    }

    /// A name that a peer chose, such as a tool's or a field's.
    pub fn name(text: &'a str) -> Self {
        Self::line(text, 80)
    }
}

impl fmt::Display for Visible<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.text.len() <= self.most && self.text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return f.write_str(self.text);
        }
        for (count, (at, c)) in self.text.char_indices().enumerate() {
            if count == self.most {
                return f.write_char('…');
            } else if is_hidden(self.text, at, c) || (self.one_line && c.is_control()) {
                write!(f, "<U+{:04X}>", u32::from(c))?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// A name that a model chose, for use among assent's own words. Unless it is one plain word, it is quoted.
pub fn identifier(name: &str, most: usize) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.' | '/');
    if !name.is_empty() && name.chars().all(is_plain) {
        return Visible::line(name, most).to_string();
    }
    serde_json::Value::from(Visible::line(name, most).to_string()).to_string()
}

/// Each JSON text on one line. Its value stays the same, with all escaped that a terminal would obey, or that a reader
/// could take for the end of a line.
pub fn to_json_lines(lines: impl IntoIterator<Item = String>) -> String {
    let mut out = String::new();
    for line in lines {
        for c in line.chars() {
            match c {
                ' '..='~' => out.push(c),
                // In valid JSON, these three can only be white space, and the rest only inside strings.
                '\n' | '\r' | '\t' => out.push(' '),
                _ if is_invisible(c) => {
                    for unit in c.encode_utf16(&mut [0; 2]) {
                        let _ = write!(out, "\\u{unit:04x}");
                    }
                }
                _ => out.push(c),
            }
        }
        out.push('\n');
    }
    out
}

/// An error with its causes, on one line.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// `1 tool`, `2 tools`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// One spelling for all the texts that differ only in letter case. Go takes `ſ` for `s` and the Kelvin sign for `k`,
/// and Java takes `İ` and `ı` for `i`. Lowering alone would miss some of those, so each letter is raised as well.
pub fn fold_case(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Cow::Borrowed(text);
    }
    let lowered = text.chars().map(|c| if c == 'İ' { 'i' } else { c }).flat_map(char::to_lowercase);
    lowered.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

/// Derives the conversions behind `#[serde(try_from = "String", into = "String")]` from `FromStr` and `Display`.
macro_rules! as_string {
    ($type:ty) => {
        impl TryFrom<String> for $type {
            type Error = <Self as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }
    };
}
pub(crate) use as_string;

/// Defines an enum whose variants have fixed names in JSON, in the ledger and on screen.
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $type:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub enum $type {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)+
        }

        impl $type {
            pub const ALL: [Self; [$($name),+].len()] = [$(Self::$variant),+];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $type {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                match text {
                    $($name => Ok(Self::$variant),)+
                    _ => Err(format!("expected one of: {}", Self::ALL.map(Self::name).join(", "))),
                }
            }
        }
    };
}
pub(crate) use named_enum;
