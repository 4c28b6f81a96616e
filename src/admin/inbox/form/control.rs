//! One field of a form as an HTML control, and what a person left in it as JSON.
//!
//! Controls are named by their field's place, and choices by theirs, so the server's own names and values
//! never pass through the browser, and come back with their types.

use std::collections::HashSet;

use bytes::Bytes;
use maud::{Markup, html};
use serde_json::Value;

use crate::admin::fields::Fields;
use crate::admin::inbox::show::Text;
use crate::approval::edit::{Spelled, for_editor};
use crate::policy::form::{Field, Input};
use crate::wire::{Node, splice};

pub struct Control<'a> {
    pub id: String,
    pub field: Field<'a>,
    /// The JSON that it holds before anyone touches it.
    pub start: Option<Bytes>,
    /// Whether that is from an answer that has votes, and not the server's default.
    pub is_standing: bool,
}

/// What all the kinds of control say of their state.
#[derive(Clone, Copy)]
struct State {
    invalid: Option<&'static str>,
    has_focus: bool,
}

impl Control<'_> {
    fn is_instant(&self) -> bool {
        self.field.input == Input::Text && self.field.text("format") == Some("date-time")
    }

    fn start_as_text(&self) -> Spelled {
        self.start.as_deref().and_then(Spelled::of_json).unwrap_or_else(|| Spelled::of_text(""))
    }

    /// What a browser posts if nobody touches it.
    fn start_as_posted(&self) -> Vec<String> {
        let Some(json) = self.start.as_deref().filter(|json| *json != b"null") else { return Vec::new() };
        let start = Node::parse(json).map_or(Value::Null, |node| node.to_value());
        let places = |wanted: &[Value]| {
            let wanted: HashSet<_> = wanted.iter().collect();
            let chosen =
                self.field.choices().iter().enumerate().filter(|(_, choice)| wanted.contains(choice.value));
            chosen.map(|(place, _)| place.to_string()).collect()
        };
        match (&self.field.input, &start) {
            (Input::Many(_), Value::Array(wanted)) => places(wanted),
            (Input::Many(_) | Input::One(_) | Input::Boolean, _) => places(std::slice::from_ref(&start)),
            (Input::Text, Value::String(text)) if self.is_instant() => {
                let Ok(time) = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}Z").parse()) else {
                    return Vec::new();
                };
                // A browser leaves out seconds that are zero.
                let time = time.strftime("%FT%T").to_string();
                vec![time.strip_suffix(":00").unwrap_or(&time).to_owned()]
            }
            (Input::Text, Value::String(_)) => vec![self.start_as_text().shown],
            _ => vec![for_editor(json)],
        }
    }

    /// `fault` goes on from the field's name. With `has_focus`, the browser scrolls to the control.
    pub fn render(&self, posted: Option<&Fields>, fault: Option<&str>, has_focus: bool) -> Markup {
        let Self { id, field, .. } = self;
        let values = match posted {
            Some(posted) => posted.all(id).map(str::to_owned).collect(),
            None => self.start_as_posted(),
        };
        let state = State { invalid: fault.map(|_| "true"), has_focus };
        let caption = html! {
            (Text(field.title()))
            @if !field.title().eq_ignore_ascii_case(field.name) { " " code.soft { (Text(field.name)) } }
            @if field.is_needed() { " " span.pill { "required" } }
        };
        html! {
            @if matches!(field.input, Input::Many(_) | Input::Boolean) {
                fieldset.field id=(id) aria-describedby={ (id) "-help" } {
                    legend { (caption) }
                    div.choices { (self.boxes(&values, state)) }
                    (self.help(fault))
                }
            } @else {
                div.field {
                    label for=(id) { (caption) }
                    (self.entry(values.first().map_or("", String::as_str), state))
                    (self.help(fault))
                }
            }
        }
    }

    fn boxes(&self, values: &[String], state: State) -> Markup {
        let Self { id, field, .. } = self;
        let is_one = field.input == Input::Boolean;
        let chosen: HashSet<usize> = values.iter().filter_map(|place| place.parse().ok()).collect();
        html! {
            @for (place, choice) in field.choices().iter().enumerate() {
                label {
                    input type=(if is_one { "radio" } else { "checkbox" }) name=(id) value=(place)
                        checked[chosen.contains(&place)] required[is_one && field.is_needed()]
                        aria-invalid=[state.invalid] autofocus[state.has_focus && place == 0];
                    (choice.label())
                }
            }
            @if is_one && !field.is_needed() {
                label {
                    input type="radio" name=(id) value="" checked[values.iter().all(String::is_empty)];
                    "No answer"
                }
            }
        }
    }

    fn entry(&self, value: &str, State { invalid, has_focus }: State) -> Markup {
        let Self { id, field, .. } = self;
        let needed = field.is_needed();
        let help = format!("{id}-help");
        let is_long = field.keyword("maxLength").and_then(Value::as_u64).is_some_and(|most| most > 255);
        // A browser rewrites what is typed in an `email` or a `url` input, so those only choose its keyboard.
        let (kind, step, keyboard) = match (&field.input, field.text("format")) {
            (Input::Number, _) => ("number", Some("any"), None),
            (Input::Integer, _) => ("number", Some("1"), None),
            (_, Some("email")) => ("text", None, Some("email")),
            (_, Some("uri")) => ("text", None, Some("url")),
            (_, Some("date")) => ("date", None, None),
            (_, Some("date-time")) => ("datetime-local", Some("1"), None),
            _ => ("text", None, None),
        };
        // A browser counts its steps from `min`, so a bound with a fraction would make it refuse every integer.
        let bound = |name| field.keyword(name).filter(|bound| field.input == Input::Number || bound.is_i64());
        html! {
            @if let Input::One(choices) = &field.input {
                select id=(id) name=(id) required[needed] aria-describedby=(help) aria-invalid=[invalid]
                    autofocus[has_focus] {
                    option value="" { @if needed { "Choose…" } @else { "No answer" } }
                    @for (place, choice) in choices.iter().enumerate() {
                        option value=(place) selected[value == place.to_string()] { (choice.label()) }
                    }
                }
            } @else if field.input == Input::Nested || value.contains('\n') || (kind == "text" && is_long) {
                textarea.editor[field.input == Input::Nested] id=(id) name=(id) rows="4" required[needed]
                    aria-describedby=(help) aria-invalid=[invalid] autofocus[has_focus] { "\n" (value) }
            } @else {
                input id=(id) name=(id) type=(kind) value=(value) step=[step] inputmode=[keyboard]
                    min=[bound("minimum")] max=[bound("maximum")] required[needed] autocomplete="off"
                    aria-describedby=(help) aria-invalid=[invalid] autofocus[has_focus];
            }
        }
    }

    fn help(&self, fault: Option<&str>) -> Markup {
        let mut rules = self.field.rules();
        if self.is_instant() {
            rules.push("in UTC".to_owned());
        }
        if self.field.input == Input::Text && self.start_as_text().has_spellings() {
            rules.push("<U+200B> and the like stand for hidden characters".to_owned());
        }
        html! {
            div.soft.small id={ (self.id) "-help" } {
                @if let Some(fault) = fault { p.fault { "This " (Text(fault)) "." } }
                @if let Some(description) = self.field.caption("description") { p.text { (Text(description)) } }
                @if !rules.is_empty() { p.sentence { (Text(&rules.join(", "))) } }
            }
        }
    }

    fn values(&self, posted: &Fields) -> Vec<String> {
        posted.all(&self.id).filter(|text| !text.is_empty()).map(|text| text.replace("\r\n", "\n")).collect()
    }

    pub fn is_untouched(&self, posted: &Fields) -> bool {
        self.start_as_posted().into_iter().filter(|text| !text.is_empty()).eq(self.values(posted))
    }

    /// The field's JSON, or `None` to leave it out.
    pub fn read(&self, posted: &Fields) -> Result<Option<Bytes>, &'static str> {
        let values = self.values(posted);
        // A control cannot hold every value exactly, such as a time's offset, so one that is untouched is not read.
        if self.is_untouched(posted) && (self.is_standing || !values.is_empty()) {
            return Ok(self.start.clone());
        }
        let Some(text) = values.first() else { return Ok(self.field.blank().map(Bytes::from)) };
        let chosen = |place: &String| {
            let choice = place.parse().ok().and_then(|place: usize| self.field.choices().get(place));
            choice.map(|choice| choice.value.to_string()).ok_or("has no such choice")
        };
        Ok(Some(match self.field.input {
            Input::Many(_) => splice::array(values.iter().map(chosen).collect::<Result<Vec<_>, _>>()?),
            Input::One(_) | Input::Boolean => chosen(text)?.into(),
            Input::Number | Input::Integer => number(text.trim()).ok_or("is not a number")?.into(),
            Input::Nested => {
                Bytes::copy_from_slice(Node::parse(text.as_bytes()).map_err(|_| "is not JSON")?.raw())
            }
            Input::Text if self.is_instant() => {
                let time =
                    format!("{text}Z").parse::<jiff::Timestamp>().map_err(|_| "is not a date and time")?;
                splice::quote(&time.to_string()).into()
            }
            // A phone's keyboard puts a space after a word that it completes.
            Input::Text if matches!(self.field.text("format"), Some("email" | "uri")) => {
                self.start_as_text().to_json(text.trim()).into()
            }
            Input::Text => self.start_as_text().to_json(text).into(),
        }))
    }
}

/// Browsers post numbers such as `.5` and `007`, which are not JSON. One that is keeps its digits.
fn number(text: &str) -> Option<String> {
    if serde_json::from_str::<serde_json::Number>(text).is_ok() {
        return Some(text.to_owned());
    }
    text.parse::<f64>().ok().filter(|number| number.is_finite()).map(|number| number.to_string())
}
