//! A form's schema: its fields, and whether an answer fits it.
//!
//! The server wrote the schema, so it is first [expanded](expand) into a copy of bounded size. Validation then
//! takes at most that size times the answer's.

mod expand;
mod filling;
mod format;
mod misfit;
mod pattern;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use self::expand::{Expanded, size};
pub use self::misfit::Misfit;
use self::pattern::FieldPattern;
use crate::policy::refusals::malformed;
use crate::wire::{Node, Refusal};

/// The most pairs of a part of the schema and a value in the answer.
const MAX_WORK: usize = 20_000_000;
const PLAIN_SIZE: usize = 2048;
const MANY_FIELDS: usize = 20;
const LONG_MESSAGE: usize = 4000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Form {
    schema: Value,
    parts: usize,
}

/// One field, as a person would fill it in.
#[derive(Clone, Debug, PartialEq)]
pub struct Field<'a> {
    pub name: &'a str,
    pub required: bool,
    pub input: Input<'a>,
    /// The field's schema, and the schemas that it is a choice of or is made of.
    variants: Vec<&'a Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input<'a> {
    Text,
    Number,
    Integer,
    Boolean,
    One(Vec<FormChoice<'a>>),
    Many(Vec<FormChoice<'a>>),
    /// An object, or a list that is not of choices. The spec allows neither, but generated schemas have them.
    Nested,
}

#[derive(Clone, Debug, PartialEq)]
pub struct FormChoice<'a> {
    pub value: &'a Value,
    pub title: Option<&'a str>,
}

impl Form {
    pub fn read(schema: &Node<'_>) -> Result<Self, Refusal> {
        schema.spells(&["properties", "required"])?;
        match expand::expand(&schema.to_value()) {
            Ok(Expanded { schema, parts }) => Ok(Self { schema, parts }),
            Err(why) => Err(malformed(format!("`requestedSchema` {why}"))),
        }
    }

    /// Whether some JSON is surely quick to check: it is small, and has no pattern to compile and no reference to
    /// expand, which an escape could hide.
    pub fn is_plain_json(json: &[u8]) -> bool {
        let has = |part: &&str| memchr::memmem::find(json, part.as_bytes()).is_some();
        json.len() < PLAIN_SIZE && !["pattern", "$ref", "$dynamicRef", "\\u"].iter().any(has)
    }

    pub fn is_plain(&self) -> bool {
        self.parts < PLAIN_SIZE && Self::is_plain_json(self.schema.to_string().as_bytes())
    }

    pub fn fields(&self) -> Vec<Field<'_>> {
        fields(&variants(&self.schema))
    }

    pub(super) fn warnings(&self, message: &str) -> Vec<String> {
        let fields = self.fields();
        let found = [
            (
                fields.iter().any(|field| field.input == Input::Nested),
                "the form has nested fields, which a host may not show",
            ),
            (fields.len() > MANY_FIELDS || message.len() > LONG_MESSAGE, "the form is very long"),
        ];
        found.into_iter().filter(|(holds, _)| *holds).map(|(_, warning)| warning.to_owned()).collect()
    }

    /// Says which rule of the schema the content breaks, without quoting the content.
    pub(super) fn validate(&self, content: Option<&Node<'_>>) -> Result<(), String> {
        let (validator, content) = self.prepare(content)?;
        validator.validate(&content).map_err(|error| Misfit::of(&error).to_string())
    }

    /// Every rule that the content breaks, for a person who is filling the form in. If it cannot be checked at all,
    /// there is none here, and the answer's own check says why.
    pub fn misfits(&self, content: &Node<'_>) -> Vec<Misfit> {
        let Ok((validator, content)) = self.prepare(Some(content)) else { return Vec::new() };
        validator.iter_errors(&content).map(|error| Misfit::of(&error)).collect()
    }

    fn prepare(&self, content: Option<&Node<'_>>) -> Result<(jsonschema::Validator, Value), &'static str> {
        let content = content.map_or(Ok(Map::new()), |content| self.filled_in(content))?.into();
        if self.parts.saturating_mul(size(&content).0) > MAX_WORK {
            return Err("it is too large to check against so large a form");
        }
        let validator =
            validator(&self.schema).ok_or("the form's schema is not one that it can be checked against")?;
        Ok((validator, content))
    }

    /// The `title` or the `description` of the form as a whole.
    pub fn caption(&self, keyword: &str) -> Option<&str> {
        caption(&variants(&self.schema), keyword)
    }

    /// The content without the optional fields that were left empty. For those, hosts send null, or an empty text
    /// in place of an address or a date.
    fn filled_in(&self, content: &Node<'_>) -> Result<Map<String, Value>, &'static str> {
        if !content.is_object() {
            return Err("`content` is not an object");
        }
        let fields = self.fields();
        let named = |test: fn(&Field<'_>) -> bool| -> BTreeSet<_> {
            fields.iter().filter(|field| test(field)).map(|field| field.name).collect()
        };
        let (required, formatted) =
            (named(|field| field.required), named(|field| field.text("format").is_some()));
        let filled =
            content.members().iter().map(|(key, value)| (key.text(), value)).filter(|(name, value)| {
                let is_blank =
                    value.raw() == b"null" || (value.raw() == b"\"\"" && formatted.contains(&**name));
                !is_blank || required.contains(&**name)
            });
        Ok(filled.map(|(name, value)| (name.into_owned(), value.to_value())).collect())
    }
}

impl<'a> Field<'a> {
    /// A keyword of the field's schema, such as `title`, `default` or `maximum`.
    pub fn keyword(&self, name: &str) -> Option<&'a Value> {
        self.variants.iter().find_map(|schema| schema.get(name))
    }

    pub fn text(&self, keyword: &str) -> Option<&'a str> {
        self.keyword(keyword)?.as_str()
    }

    /// The field's own `title` or `description`, and never that of one of its choices.
    pub fn caption(&self, keyword: &str) -> Option<&'a str> {
        caption(&self.variants, keyword)
    }

    /// The fields inside a nested one.
    pub fn children(&self) -> Vec<Self> {
        let items = self.variants.iter().filter_map(|schema| schema.get("items")).flat_map(variants);
        fields(&self.variants.iter().copied().chain(items).collect::<Vec<_>>())
    }
}

fn caption<'a>(variants: &[&'a Value], keyword: &str) -> Option<&'a str> {
    let (own, nested) = variants.split_first()?;
    let is_choice = |schema: &Value| schema.get("const").is_some() || list(schema, "enum").len() == 1;
    let schemas = std::iter::once(own).chain(nested.iter().filter(|schema| !is_choice(schema)));
    schemas.copied().filter_map(|schema| schema.get(keyword)?.as_str()).find(|text| !text.trim().is_empty())
}

fn validator(schema: &Value) -> Option<jsonschema::Validator> {
    let options = jsonschema::draft202012::options()
        .with_keyword("pattern", FieldPattern::keyword)
        .should_validate_formats(true);
    let options =
        format::FORMATS.into_iter().fold(options, |options, (name, fits)| options.with_format(name, fits));
    options.build(schema).ok()
}

fn list<'a>(schema: &'a Value, keyword: &str) -> &'a [Value] {
    schema.get(keyword).and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
}

fn variants(schema: &Value) -> Vec<&Value> {
    let nested =
        ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| list(schema, keyword)).flat_map(variants);
    std::iter::once(schema).chain(nested).collect()
}

fn fields<'a>(objects: &[&'a Value]) -> Vec<Field<'a>> {
    let required: BTreeSet<_> =
        objects.iter().flat_map(|object| list(object, "required")).filter_map(Value::as_str).collect();
    let properties = objects.iter().filter_map(|object| object.get("properties")?.as_object()).flatten();
    let field = |(name, schema): (&'a String, &'a Value)| {
        let variants = variants(schema);
        Field { name, required: required.contains(name.as_str()), input: input(&variants), variants }
    };
    properties.map(field).collect()
}

fn input<'a>(schemas: &[&'a Value]) -> Input<'a> {
    let names = |schema: &Value, name: &str| {
        schema.get("type").is_some_and(|own| own == name)
            || list(schema, "type").iter().any(|own| own == name)
    };
    let is = |name| schemas.iter().any(|schema| names(schema, name));
    let is_closed = |schema: &Value| {
        ["enum", "const", "oneOf", "anyOf", "allOf"].iter().any(|key| schema.get(key).is_some())
    };
    let takes_any_text = schemas.iter().any(|schema| names(schema, "string") && !is_closed(schema));
    match choices(schemas) {
        _ if is("array") => {
            let items: Vec<_> =
                schemas.iter().filter_map(|schema| schema.get("items")).flat_map(variants).collect();
            Some(choices(&items)).filter(|choices| !choices.is_empty()).map_or(Input::Nested, Input::Many)
        }
        _ if is("object") || schemas.iter().any(|schema| schema.get("properties").is_some()) => Input::Nested,
        _ if takes_any_text => Input::Text,
        choices if !choices.is_empty() => Input::One(choices),
        _ if is("number") => Input::Number,
        _ if is("integer") => Input::Integer,
        _ if is("boolean") => Input::Boolean,
        _ => Input::Text,
    }
}

fn choices<'a>(schemas: &[&'a Value]) -> Vec<FormChoice<'a>> {
    let mut choices = Vec::new();
    for &schema in schemas {
        let titles = list(schema, "enumNames");
        let listed = list(schema, "enum").iter().enumerate();
        choices.extend(
            listed
                .map(|(index, value)| FormChoice { value, title: titles.get(index).and_then(Value::as_str) }),
        );
        choices.extend(
            schema
                .get("const")
                .map(|value| FormChoice { value, title: schema.get("title").and_then(Value::as_str) }),
        );
    }
    choices
}

#[cfg(test)]
mod tests;
