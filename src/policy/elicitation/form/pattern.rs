//! A field's `pattern`, which servers read in two ways.
//!
//! JSON Schema says that it is JavaScript's, where `\w`, `\d` and `\b` know only ASCII. Pydantic and the Rust SDK
//! give it to the `regex` crate, where they know every script. assent cannot tell which a server means, and a refusal
//! throws away what a person typed. So an answer passes if either reading takes it. Both match in linear time.

use std::sync::OnceLock;

use jsonschema::paths::Location;
use jsonschema::{Keyword, PatternOptions, ValidationError, Validator};
use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use crate::text::Visible;

/// The most bytes of one compiled reading.
const MAX_SIZE: usize = 1 << 20;
/// The Unicode reading can be far slower than the other, so it is not tried on a text longer than this.
const MAX_UNICODE_TEXT: usize = 64 << 10;

pub struct FieldPattern {
    source: String,
    javascript: Validator,
    /// Compiled only for an answer that JavaScript's reading refuses, since each `\w` in it takes some 50 KiB.
    unicode: OnceLock<Result<Regex, regex::Error>>,
}

impl FieldPattern {
    /// `None` if it is no pattern, is too large, or needs backtracking.
    pub fn new(pattern: &Value) -> Option<Self> {
        let source = pattern.as_str()?.to_owned();
        let linear = PatternOptions::regex().size_limit(MAX_SIZE);
        let options = jsonschema::draft202012::options().with_pattern_options(linear);
        let javascript = options.build(&json!({ "pattern": pattern })).ok()?;
        Some(Self { source, javascript, unicode: OnceLock::new() })
    }

    /// The readings differ only in escapes, classes, flags and the dot.
    pub fn may_have_two_readings(pattern: &Value) -> bool {
        pattern.as_str().is_some_and(|pattern| pattern.contains(['\\', '[', '(', '.']))
    }

    /// Takes the place of the validator's own keyword.
    pub fn keyword<'a>(
        _: &'a Map<String, Value>,
        pattern: &'a Value,
        _: Location,
    ) -> Result<Box<dyn for<'i> Keyword<'i>>, ValidationError<'a>> {
        match Self::new(pattern) {
            Some(pattern) => Ok(Box::new(pattern)),
            None => Err(ValidationError::custom("the pattern cannot be compiled")),
        }
    }

    fn unicode_reading_takes(&self, text: &str) -> bool {
        match self.unicode.get_or_init(|| RegexBuilder::new(&self.source).size_limit(MAX_SIZE).build()) {
            Ok(regex) if text.len() <= MAX_UNICODE_TEXT => regex.is_match(text),
            // It would cost too much to find out, as for `\w{1,255}`. Other scripts are then left to the server,
            // and for ASCII the verdict of JavaScript's reading stands.
            Ok(_) | Err(regex::Error::CompiledTooBig(_)) => !text.is_ascii(),
            Err(_) => false,
        }
    }
}

impl<'i> Keyword<'i> for FieldPattern {
    fn validate(&self, answer: &'i Value) -> Result<(), ValidationError<'i>> {
        if self.is_valid(answer) {
            Ok(())
        } else {
            Err(ValidationError::custom(format!(
                "must match the pattern {}",
                Visible::line(&self.source, 200)
            )))
        }
    }

    fn is_valid(&self, answer: &'i Value) -> bool {
        self.javascript.is_valid(answer)
            || answer.as_str().is_some_and(|text| self.unicode_reading_takes(text))
    }
}
