//! Why an answer does not fit its form, in plain words. The server may read them, so they quote only its own schema.

use std::fmt;

use jsonschema::ValidationError;
use jsonschema::error::{TypeKind, ValidationErrorKind as Broken};

use crate::text::{Visible, count, identifier};

pub struct Misfit {
    /// `None` if no one field is at fault.
    pub field: Option<String>,
    /// Goes on from the field's name, as in "must be at most 5".
    pub why: String,
}

impl Misfit {
    pub(super) fn of(error: &ValidationError<'_>) -> Self {
        if let Some(inner) = within_variant(error) {
            return Self::of(inner);
        }
        let mut names = field_names(error);
        if let Broken::Required { property } = error.kind() {
            names.extend(property.as_str().map(str::to_owned));
        }
        let rule = rule(error.kind());
        let why = match names.as_slice() {
            [_, .., inner] => format!("has a member {} that {rule}", identifier(inner, 80)),
            _ => rule,
        };
        Self { field: names.into_iter().next(), why }
    }
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(f, "the field {} {}", identifier(field, 80), self.why),
            None => write!(f, "its content {}", self.why),
        }
    }
}

/// An optional field is often "this, or null". Then the rule to tell of is in the one variant of the right type.
fn within_variant<'e>(error: &'e ValidationError<'_>) -> Option<&'e ValidationError<'static>> {
    let (Broken::AnyOf { context } | Broken::OneOfNotValid { context }) = error.kind() else { return None };
    let has_other_type = |inner: &ValidationError<'_>| {
        matches!(inner.kind(), Broken::Type { .. }) && inner.instance_path() == error.instance_path()
    };
    let mut of_right_type = context.iter().filter(|errors| !errors.iter().any(has_other_type));
    match (of_right_type.next(), of_right_type.next()) {
        (Some(only), None) => only.first(),
        _ => None,
    }
}

/// The fields that lead to the broken rule. They are read from the schema's path, since the answer's may have a key
/// that a person typed.
fn field_names(error: &ValidationError<'_>) -> Vec<String> {
    let mut names = Vec::new();
    let mut segments = error.schema_path().as_str().split('/');
    while segments.any(|segment| segment == "properties") {
        names.extend(segments.next().map(|name| name.replace("~1", "/").replace("~0", "~")));
    }
    names
}

fn rule(broken: &Broken) -> String {
    let counted = |limit: &u64, noun| count(usize::try_from(*limit).unwrap_or(usize::MAX), noun);
    match broken {
        Broken::Required { .. } => "is required".to_owned(),
        Broken::Minimum { limit } => format!("must be at least {limit}"),
        Broken::Maximum { limit } => format!("must be at most {limit}"),
        Broken::ExclusiveMinimum { limit } => format!("must be above {limit}"),
        Broken::ExclusiveMaximum { limit } => format!("must be below {limit}"),
        Broken::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
        Broken::MinLength { limit } => format!("must have at least {}", counted(limit, "character")),
        Broken::MaxLength { limit } => format!("must have at most {}", counted(limit, "character")),
        Broken::MinItems { limit } => format!("must have at least {}", counted(limit, "item")),
        Broken::MaxItems { limit } => format!("must have at most {}", counted(limit, "item")),
        Broken::UniqueItems => "must not have the same item twice".to_owned(),
        Broken::Type { kind: TypeKind::Single(kind) } => format!("must be of the type {kind}"),
        Broken::Type { .. } => "has the wrong type".to_owned(),
        Broken::Format { format } => format!("must be {}", format_in_words(format)),
        // A pattern's keyword is assent's own, and so are its words.
        Broken::Custom { message, .. } => message.clone(),
        Broken::Enum { .. }
        | Broken::Constant { .. }
        | Broken::AnyOf { .. }
        | Broken::OneOfNotValid { .. } => "must be one of the choices".to_owned(),
        Broken::AdditionalProperties { .. } => "has a member that the form does not ask for".to_owned(),
        other => format!("breaks the form's rule `{}`", Visible::name(other.keyword())),
    }
}

fn format_in_words(format: &str) -> &'static str {
    match format {
        "email" => "an email address, such as ada@example.com",
        "uri" => "a whole URL, such as https://example.com",
        "date" => "a date",
        _ => "a date and a time",
    }
}
