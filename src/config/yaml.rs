//! YAML as a tree that remembers its lines, with `${VAR}` expanded.
//!
//! A scalar stays text until a type asks for it. So `${N}` can be a number, `PORT: 8080` can be a string,
//! and a server's policy can be laid over the top-level one before either is typed.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, Visitor};
use serde_saphyr::Spanned;

use super::Problem;

#[derive(Clone, Debug, Default)]
pub struct Node {
    line: Option<u64>,
    path: String,
    value: Value,
}

#[derive(Clone, Debug, Default)]
enum Value {
    /// A key with nothing after it.
    #[default]
    Empty,
    /// `null` or `~`, which unsets an optional key on purpose.
    Null,
    Scalar(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

/// Reads the environment, and notes which variables were read.
pub struct Variables<'a> {
    pub lookup: &'a dyn Fn(&str) -> Option<String>,
    pub read: BTreeSet<String>,
}

impl Variables<'_> {
    fn expand(&mut self, text: &str) -> Result<String, String> {
        let (mut out, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once("${") {
            out.push_str(before);
            if before.ends_with('$') {
                out.push('{');
                rest = after;
                continue;
            }
            let (inside, after) =
                after.split_once('}').ok_or("`${` is never closed; write `$${` for a literal one")?;
            let (name, fallback) =
                inside.split_once(":-").map_or((inside, None), |(name, rest)| (name, Some(rest)));
            let value = (self.lookup)(name).filter(|value| fallback.is_none() || !value.is_empty());
            out.push_str(value.as_deref().or(fallback).ok_or_else(|| {
                format!("the environment variable {name} is not set; set it, or write `${{{name}:-default}}`")
            })?);
            self.read.insert(name.to_owned());
            rest = after;
        }
        Ok(out + rest)
    }
}

impl Node {
    pub fn parse(text: &str, variables: &mut Variables<'_>) -> Result<Self, Problem> {
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        // Text that was copied from a web page has these. They look like any other space, but YAML reads them as
        // part of a key.
        let has_odd_space =
            |line: &str| line.split(['#', '"', '\'']).next().is_some_and(|bare| bare.contains('\u{a0}'));
        if let Some((line, _)) = (1..).zip(text.lines()).find(|(_, line)| has_odd_space(line)) {
            return Err(Problem {
                line: Some(line),
                ..Problem::new("this line has a no-break space; type that space again, or quote the text")
            });
        }
        let options = serde_saphyr::options! { with_snippet: false, strict_booleans: true };
        let parsed: Option<Spanned<Parsed>> =
            serde_saphyr::from_str_with_options(text, options).map_err(|error| {
                let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
                Problem {
                    line: error.location().map(|at| at.line()),
                    ..Problem::new(format!("not valid YAML: {message}"))
                }
            })?;
        parsed.map_or_else(|| Ok(Self::default()), |parsed| Self::new(parsed, String::new(), text, variables))
    }

    fn new(
        parsed: Spanned<Parsed>,
        path: String,
        text: &str,
        variables: &mut Variables<'_>,
    ) -> Result<Self, Problem> {
        let mut node = Self { line: Some(parsed.referenced.line()), path, value: Value::Empty };
        let span = parsed.defined.span();
        let [start, length] = [span.offset(), span.len()].map(|n| usize::try_from(n).unwrap_or(0));
        let written = || text.chars().skip(start).take(length).collect::<String>();
        node.value = match parsed.value {
            Parsed::Null if matches!(&*written().to_lowercase(), "null" | "~") => Value::Null,
            Parsed::Null => Value::Empty,
            Parsed::Text(scalar) => {
                Value::Scalar(variables.expand(&scalar).map_err(|why| node.problem(why))?)
            }
            // As written, so that `1.10` and `007` keep their digits.
            Parsed::Typed => Value::Scalar(written()),
            Parsed::List(items) => {
                let item =
                    |(index, item)| Self::new(item, format!("{}[{index}]", node.path), text, variables);
                Value::List(items.into_iter().enumerate().map(item).collect::<Result<_, _>>()?)
            }
            Parsed::Map(entries) => {
                let entry = |(key, value): (Spanned<String>, _)| {
                    let path = format!("{}.{}", node.path, key.value).trim_start_matches('.').to_owned();
                    let line = Some(key.referenced.line());
                    let value = Self { line, ..Self::new(value, path.clone(), text, variables)? };
                    Ok((Self { line, path, value: Value::Scalar(key.value) }, value))
                };
                Value::Map(entries.into_iter().map(entry).collect::<Result<_, Problem>>()?)
            }
        };
        Ok(node)
    }

    pub fn get(&self, path: &[&str]) -> Option<&Self> {
        path.iter().try_fold(self, |node, name| match &node.value {
            Value::List(items) => items.get(name.parse::<usize>().ok()?),
            _ => node.entries().iter().find(|(key, _)| key.is(name)).map(|(_, value)| value),
        })
    }

    /// A problem with the key at `path`, on the line of the nearest key that the file has.
    pub fn problem_at(&self, path: &[&str], message: impl fmt::Display) -> Problem {
        let nearest = (1..=path.len()).rev().find_map(|length| self.get(path.get(..length)?));
        Problem {
            line: nearest.and_then(|node| node.line),
            key: path.join("."),
            message: message.to_string(),
        }
    }

    /// This tree with `other` laid over it, key by key. Lists are replaced whole.
    pub fn overlaid(&self, other: &Self) -> Self {
        match (&self.value, &other.value) {
            (Value::Map(_), Value::Empty | Value::Null) => self.clone(),
            (Value::Map(own), Value::Map(theirs)) => {
                let mut entries = own.clone();
                for (key, value) in theirs {
                    match entries.iter_mut().find(|(own, _)| own.scalar().is_ok_and(|name| key.is(name))) {
                        Some((_, own)) => *own = own.overlaid(value),
                        None => entries.push((key.clone(), value.clone())),
                    }
                }
                Self { value: Value::Map(entries), ..other.clone() }
            }
            _ => other.clone(),
        }
    }

    /// The paths of the values that this tree sets.
    pub fn leaves(&self) -> Vec<&str> {
        match &self.value {
            Value::Map(entries) => entries.iter().flat_map(|(_, value)| value.leaves()).collect(),
            _ => vec![&self.path],
        }
    }

    fn entries(&self) -> &[(Self, Self)] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    fn is(&self, name: &str) -> bool {
        matches!(&self.value, Value::Scalar(text) if text == name)
    }

    fn scalar(&self) -> Result<&str, Problem> {
        match &self.value {
            Value::Scalar(text) => Ok(text),
            Value::Empty | Value::Null => Err(self.missing()),
            _ => Err(self.problem("expected one value here, not a list or a group of keys")),
        }
    }

    fn number<T: std::str::FromStr>(&self, what: &str) -> Result<T, Problem> {
        self.scalar()?.trim().replace('_', "").parse().map_err(|_| self.problem(format!("expected {what}")))
    }

    fn missing(&self) -> Problem {
        self.problem("the value is missing; give one, or remove the key")
    }

    fn problem(&self, message: impl fmt::Display) -> Problem {
        Problem { line: self.line, key: self.path.clone(), message: message.to_string() }
    }

    /// Gives a problem that has no place yet the place of this node.
    fn placed<T>(&self, result: Result<T, Problem>) -> Result<T, Problem> {
        result.map_err(|problem| if problem.line.is_none() { self.problem(problem.message) } else { problem })
    }
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_str(self.scalar()?))
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.scalar()?.to_lowercase().as_str() {
            "true" | "yes" | "on" => visitor.visit_bool(true),
            "false" | "no" | "off" => visitor.visit_bool(false),
            _ => Err(self.problem("expected true or false")),
        }
    }

    fn deserialize_u32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_u64(visitor)
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_u64(self.number("a whole number that is not negative, such as 5000")?))
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_f64(self.number("a number, such as 2.5")?))
    }

    /// A key that was left empty is an error, since it was probably meant to restrict something.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.value {
            Value::Null => visitor.visit_none(),
            Value::Empty => Err(self.missing()),
            _ => self.placed(visitor.visit_some(self)),
        }
    }

    /// One value stands for a list of one.
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let items = match &self.value {
            Value::Empty | Value::Null => &[],
            Value::List(items) => items.as_slice(),
            Value::Scalar(_) => std::slice::from_ref(self),
            Value::Map(_) => return Err(self.problem("expected a list; start each item with `- `")),
        };
        visitor.visit_seq(Placed(SeqDeserializer::new(items.iter()), items.iter()))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if !matches!(self.value, Value::Map(_) | Value::Empty | Value::Null) {
            return Err(self.problem(
                "expected a group of keys here, each as `key: value` with a space after the colon",
            ));
        }
        let entries = MapDeserializer::new(self.entries().iter().map(|(key, value)| (key, value)));
        self.placed(visitor.visit_map(Placed(entries, self.entries().iter().map(|(_, value)| value))))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        _: &[&str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Problem> {
        self.placed(visitor.visit_enum(self.scalar()?.into_deserializer()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 i32 i64 u8 u16 f32 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

impl<'de> IntoDeserializer<'de, Problem> for &'de Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Places the problems that a type finds after it has read its value, as `try_from` does.
struct Placed<Access, Nodes>(Access, Nodes);

impl<'de, A, N: Iterator<Item = &'de Node>> Placed<A, N> {
    fn next<T>(&mut self, result: Result<T, Problem>) -> Result<T, Problem> {
        match self.1.next() {
            Some(node) => node.placed(result),
            None => result,
        }
    }
}

impl<'de, A, N> de::SeqAccess<'de> for Placed<A, N>
where
    A: de::SeqAccess<'de, Error = Problem>,
    N: Iterator<Item = &'de Node>,
{
    type Error = Problem;

    fn next_element_seed<T: de::DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        let item = self.0.next_element_seed(seed);
        self.next(item)
    }
}

impl<'de, A, N> de::MapAccess<'de> for Placed<A, N>
where
    A: de::MapAccess<'de, Error = Problem>,
    N: Iterator<Item = &'de Node>,
{
    type Error = Problem;

    fn next_key_seed<T: de::DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>, Problem> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<T: de::DeserializeSeed<'de>>(&mut self, seed: T) -> Result<T::Value, Problem> {
        let value = self.0.next_value_seed(seed);
        self.next(value)
    }
}

/// The parser's own view of a value.
enum Parsed {
    Null,
    Text(String),
    /// A number or a boolean.
    Typed,
    List(Vec<Spanned<Parsed>>),
    Map(Vec<(Spanned<String>, Spanned<Parsed>)>),
}

impl<'de> Deserialize<'de> for Parsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Null)
    }
}

macro_rules! typed {
    ($($visit:ident: $type:ty),+) => {$(
        fn $visit<E>(self, _: $type) -> Result<Self, E> {
            Ok(Self::Typed)
        }
    )+};
}

impl<'de> Visitor<'de> for Parsed {
    type Value = Self;

    typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(Self::Null)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self, E> {
        Ok(Self::Text(text.to_owned()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Self::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Self::Map)
    }
}
