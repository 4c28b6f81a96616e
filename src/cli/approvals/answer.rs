//! A reviewer's answer to a form or a link: asked for field by field, or given whole with `--answer`.

use bytes::Bytes;
use serde_json::Value;

use super::keyboard::line;
use crate::approval::ApprovalView;
use crate::approval::edit::Spelled;
use crate::cli::outcome::Result;
use crate::cli::output::{self, say};
use crate::policy::Action;
use crate::policy::form::{Field, Form, Input};
use crate::text::Visible;
use crate::wire::{Node, splice};

/// Typed in place of a value, to leave the field without one.
const CLEAR: &str = "-";
/// The most characters of a server's description, and of a value in a prompt.
const LONGEST: usize = 2000;

/// The result that accepts a link or, with `content`, a form.
pub fn accepting(content: Option<&[u8]>) -> Bytes {
    let action = ("action", br#""accept""#.as_slice());
    splice::object(std::iter::once(action).chain(content.map(|content| ("content", content))))
}

/// What `--answer` stands for, which may be a form's bare content.
pub fn whole(view: &ApprovalView, given: Bytes) -> Bytes {
    let (Some(form), Ok(json)) = (view.form(), Node::parse(&given)) else { return given };
    let is_result = if form.fields().iter().any(|field| field.name == "action") {
        // The word could be that field's value. What is a valid result is still taken as one.
        let is_of_result = |key: &str| ["action", "content", "_meta"].contains(&key);
        action(&given).is_some() && json.members().iter().all(|(key, _)| is_of_result(&key.text()))
    } else {
        json.get("action").is_some()
    };
    if is_result { given } else { accepting(Some(json.raw())) }
}

pub fn action(result: &[u8]) -> Option<Action> {
    splice::text(result, &["action"])?.parse().ok()
}

/// Asks for the whole result.
pub async fn ask_for(view: &ApprovalView) -> Result<Bytes> {
    let Some(form) = view.form() else { return Ok(accepting(None)) };
    let content = fill_in(&form, None).await?.ok_or("nothing was decided")?;
    show(&form, &content)?;
    Ok(accepting(Some(&content)))
}

/// Asks for each field, and returns the content. Each starts from the `earlier` content, or else from its default.
/// `None` if the reviewer gives up.
pub async fn fill_in(form: &Form, earlier: Option<&[u8]>) -> Result<Option<Bytes>> {
    say(format!("Enter keeps the value in brackets, `{CLEAR}` clears it, and Ctrl-D goes back."))?;
    let mut content = Vec::new();
    for field in form.distinct_fields() {
        let start = match earlier {
            Some(earlier) => splice::get(earlier, &[field.name]).map(Bytes::copy_from_slice),
            None => field.default_value().map(|default| default.to_string().into()),
        };
        introduce(&field)?;
        let prompt = start
            .as_ref()
            .map_or_else(|| "> ".to_owned(), |start| format!("[{}] > ", in_words(&field, start)));
        let value = loop {
            let Some(typed) = line(&prompt).await? else { return Ok(None) };
            let value = match typed.trim() {
                "" if start.is_some() => Ok(start.clone()),
                "" if field.is_needed() => Err("is required".to_owned()),
                "" | CLEAR => Ok(field.blank().map(Bytes::from)),
                _ => read(&field, &typed).map(Some),
            };
            match value.and_then(|value| checked(form, &field, value)) {
                Ok(value) => break value,
                Err(why) => say(format!("  It {}.", Visible::line(&why, LONGEST)))?,
            }
        };
        content.extend(value.map(|value| (field.name, value)));
    }
    Ok(Some(splice::object(content)))
}

/// Shows what would be sent.
pub fn show(form: &Form, content: &[u8]) -> Result<()> {
    let row = |field: &Field<'_>| {
        let value = splice::get(content, &[field.name]);
        (field.title().to_owned(), value.map_or_else(|| "(none)".to_owned(), |value| in_words(field, value)))
    };
    say("\nYour answer:")?;
    Ok(output::fields(&form.distinct_fields().iter().map(row).collect::<Vec<_>>())?)
}

fn introduce(field: &Field<'_>) -> Result<()> {
    let mut traits = Vec::new();
    if field.title() != field.name {
        traits.push(field.name.to_owned());
    }
    traits.push(if field.is_needed() { "required" } else { "optional" }.to_owned());
    traits.extend(kind(field).map(str::to_owned));
    traits.extend(field.rules());
    say(format!("\n{} ({})", Visible::name(field.title()), Visible::line(&traits.join(", "), LONGEST)))?;
    if let Some(description) = field.caption("description") {
        say(format!("  │ {}", Visible::line(description, LONGEST)))?;
    }
    if field.input != Input::Boolean {
        let is_numbered = is_numbered(field);
        for (number, choice) in (1..).zip(field.choices()) {
            let number = if is_numbered { format!("{number}) ") } else { String::new() };
            say(format!("  {number}{}", choice.label()))?;
        }
    }
    Ok(())
}

fn kind(field: &Field<'_>) -> Option<&'static str> {
    match (&field.input, field.text("format")) {
        (Input::Boolean, _) => Some("y or n"),
        (Input::Number, _) => Some("a number"),
        (Input::Integer, _) => Some("a whole number"),
        (Input::Many(_), _) => Some("any of these, with commas between"),
        (Input::Text, Some("email")) => Some("an email address"),
        (Input::Text, Some("uri")) => Some("a URL"),
        (Input::Text, Some("date")) => Some("as 2027-01-02"),
        (Input::Text, Some("date-time")) => Some("as 2027-01-02T10:00:00Z"),
        _ => None,
    }
}

/// Choices that are numbers themselves get no other, or `1` could mean two of them.
fn is_numbered(field: &Field<'_>) -> bool {
    field.choices().iter().all(|choice| choice.label().parse::<usize>().is_err())
}

/// The JSON of what was typed. An error goes on from "It".
fn read(field: &Field<'_>, typed: &str) -> Result<Bytes, String> {
    match field.input {
        Input::Text => Ok(Spelled::of_text("").to_json(typed).into()),
        Input::One(_) | Input::Boolean => chosen(field, typed.trim()),
        Input::Many(_) => {
            let values = typed.split(',').map(|part| chosen(field, part.trim()));
            Ok(splice::array(values.collect::<Result<Vec<_>, _>>()?))
        }
        Input::Number | Input::Integer => match serde_json::from_str::<serde_json::Number>(typed) {
            Ok(_) => Ok(typed.trim().to_owned().into()),
            Err(_) => Err("must be a number, written as 12 or 0.5".to_owned()),
        },
        Input::Nested => match Node::parse(typed.as_bytes()) {
            Ok(json) => Ok(Bytes::copy_from_slice(json.raw())),
            Err(_) => Err("must be JSON, on one line".to_owned()),
        },
    }
}

/// A choice is named by its number, by its label, or by a start that only its label has.
fn chosen(field: &Field<'_>, typed: &str) -> Result<Bytes, String> {
    let choices = field.choices();
    let lowered = typed.to_lowercase();
    let mut starting = choices.iter().filter(|choice| choice.label().to_lowercase().starts_with(&lowered));
    let choice = match typed.parse::<usize>() {
        Ok(number) if is_numbered(field) && field.input != Input::Boolean => {
            number.checked_sub(1).and_then(|place| choices.get(place))
        }
        Ok(_) => choices.iter().find(|choice| choice.label() == typed),
        Err(_) => match (starting.next(), starting.next()) {
            (Some(only), None) => Some(only),
            _ => choices.iter().find(|choice| choice.label() == typed),
        },
    };
    let wanted = if field.input == Input::Boolean { "y or n" } else { "one of the choices" };
    choice.map(|choice| choice.value.to_string().into()).ok_or_else(|| format!("must be {wanted}"))
}

/// Holds one field to the form's rules. Those that span fields are left to the decision.
fn checked(form: &Form, field: &Field<'_>, value: Option<Bytes>) -> Result<Option<Bytes>, String> {
    let content = splice::object(value.iter().map(|value| (field.name, value)));
    let content = Node::parse(&content).map_err(|why| format!("cannot be read: {why}"))?;
    match form.misfits(&content).into_iter().find(|misfit| misfit.field.as_deref() == Some(field.name)) {
        Some(misfit) => Err(misfit.why),
        None => Ok(value),
    }
}

/// A field's JSON as a person would say it, on one line that is safe to show.
fn in_words(field: &Field<'_>, json: &[u8]) -> String {
    let value = Node::parse(json).map_or(Value::Null, |node| node.to_value());
    let word = |value: &Value| match field.choices().iter().find(|choice| choice.value == value) {
        Some(choice) => choice.label(),
        None => value.as_str().map_or_else(|| value.to_string(), str::to_owned),
    };
    let words = match (&field.input, &value) {
        (Input::Many(_), Value::Array(values)) => values.iter().map(word).collect::<Vec<_>>().join(", "),
        _ => word(&value),
    };
    Visible::line(&words, LONGEST).to_string()
}
