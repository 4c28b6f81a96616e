//! What a person needs to fill a form in, whether in the inbox or at the terminal.

use std::collections::HashSet;

use serde_json::Value;

use super::{Field, Form, FormChoice, Input};
use crate::text::Visible;

const YES_OR_NO: [FormChoice<'static>; 2] = [
    FormChoice { value: &Value::Bool(true), title: Some("Yes") },
    FormChoice { value: &Value::Bool(false), title: Some("No") },
];
const BOUNDS: [(&str, &str, &str); 10] = [
    ("minimum", "at least ", ""),
    ("exclusiveMinimum", "above ", ""),
    ("maximum", "at most ", ""),
    ("exclusiveMaximum", "below ", ""),
    ("multipleOf", "a multiple of ", ""),
    ("minLength", "length at least ", ""),
    ("maxLength", "length at most ", ""),
    ("minItems", "at least ", " chosen"),
    ("maxItems", "at most ", " chosen"),
    ("pattern", "matching ", ""),
];

impl Form {
    /// Each field once. A schema that is made of several may name one twice.
    pub fn distinct_fields(&self) -> Vec<Field<'_>> {
        let mut seen = HashSet::new();
        self.fields().into_iter().filter(|field| seen.insert(field.name)).collect()
    }
}

impl<'a> Field<'a> {
    pub fn title(&self) -> &'a str {
        self.caption("title").unwrap_or(self.name)
    }

    /// What there is to choose from, which for a boolean is yes and no.
    pub fn choices(&self) -> &[FormChoice<'a>] {
        match &self.input {
            Input::One(choices) | Input::Many(choices) => choices,
            Input::Boolean => &YES_OR_NO,
            _ => &[],
        }
    }

    pub fn default_value(&self) -> Option<&'a Value> {
        self.keyword("default").filter(|default| !default.is_null())
    }

    /// Whether it cannot be left blank.
    pub fn is_needed(&self) -> bool {
        self.required && !self.is_nullable()
    }

    /// Its bounds in words, such as `at most 5`. They quote the server.
    pub fn rules(&self) -> Vec<String> {
        let bound = |&(key, before, after): &(&str, &str, &str)| {
            let limit = self.keyword(key)?;
            let limit = limit.as_str().map_or_else(|| limit.to_string(), str::to_owned);
            Some(format!("{before}{limit}{after}"))
        };
        let mut rules: Vec<_> = BOUNDS.iter().filter_map(bound).collect();
        if self.input == Input::Nested {
            let inner: Vec<_> = self.children().iter().map(|child| child.name).collect();
            rules.push(if inner.is_empty() {
                "as JSON".to_owned()
            } else {
                format!("as JSON, with {}", inner.join(", "))
            });
        }
        rules
    }

    /// The JSON that a blank stands for, or `None` to leave the field out. To leave out a field whose default was
    /// cleared would bring the default back, so it is sent empty where its schema has room for that.
    pub fn blank(&self) -> Option<&'static str> {
        let bounds = ["minLength", "minItems", "format", "pattern"];
        let is_bounded = bounds.iter().any(|key| self.keyword(key).is_some_and(|bound| bound != 0));
        match self.input {
            _ if !self.required && self.default_value().is_none() => None,
            _ if self.is_nullable() => Some("null"),
            Input::Text if !is_bounded => Some(r#""""#),
            Input::Many(_) if !is_bounded => Some("[]"),
            _ => None,
        }
    }

    fn is_nullable(&self) -> bool {
        let is_null =
            |name: &Value| name == "null" || name.as_array().is_some_and(|all| all.contains(&"null".into()));
        self.variants.iter().filter_map(|variant| variant.get("type")).any(is_null)
    }
}

impl FormChoice<'_> {
    /// On one line that is safe to show.
    pub fn label(&self) -> String {
        let text = self.title.or(self.value.as_str()).map_or_else(|| self.value.to_string(), str::to_owned);
        Visible::line(&text, usize::MAX).to_string()
    }
}
