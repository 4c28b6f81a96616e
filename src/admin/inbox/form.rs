//! A server's form on a page: to fill in, to look at, or with the answer that it was given. Each field is a `control`.

mod control;

use bytes::Bytes;
use maud::{Markup, html};
use serde_json::Value;

use self::control::Control;
use super::show::{Text, json};
use crate::admin::fields::Fields;
use crate::ledger::Detail;
use crate::policy::Action;
use crate::policy::form::{Field, Form, Misfit};
use crate::wire::{Node, splice};

/// What the form says of itself.
pub fn captions(form: &Form) -> Markup {
    html! {
        @if let Some(title) = form.caption("title") { h2.text { (Text(title)) } }
        @if let Some(description) = form.caption("description") { p.text { (Text(description)) } }
    }
}

/// Controls show only the keywords that assent knows, so the rest is here.
pub fn whole(schema: &Node<'_>) -> Markup {
    html! { details.whole { summary.small { "The form's schema" } (json(schema.raw())) } }
}

/// The controls hold what was `posted`, or else what the `standing` answer has, or else the defaults.
pub fn render(form: &Form, posted: Option<&Fields>, standing: Option<&[u8]>, misfits: &[Misfit]) -> Markup {
    let controls = controls(form, standing);
    let fault = |control: &Control<'_>| misfit_of(&control.field, misfits);
    let first_at_fault = controls.iter().position(|control| fault(control).is_some());
    html! {
        div.fields {
            @if controls.is_empty() { p.soft { "The form has no fields. It asks only for a yes or a no." } }
            @for (place, control) in controls.iter().enumerate() {
                (control.render(posted, fault(control), first_at_fault == Some(place)))
            }
        }
    }
}

/// The fields that are at fault, each with a link to its control.
pub fn faults(form: &Form, misfits: &[Misfit]) -> Markup {
    html! {
        ul {
            @for control in controls(form, None) {
                @if let Some(why) = misfit_of(&control.field, misfits) {
                    li { a href={ "#" (control.id) } { (Text(control.field.title())) } " " (Text(why)) }
                }
            }
            @for misfit in misfits.iter().filter(|misfit| misfit.field.is_none()) {
                li { "The answer " (Text(&misfit.why)) }
            }
        }
    }
}

fn misfit_of<'m>(field: &Field<'_>, misfits: &'m [Misfit]) -> Option<&'m str> {
    let misfit = misfits.iter().find(|misfit| misfit.field.as_deref() == Some(field.name))?;
    Some(&misfit.why)
}

/// The elicitation's result, or all that is wrong with it. A link has no form, and so no content.
pub fn answer(form: Option<&Form>, posted: &Fields, standing: Option<&[u8]>) -> Result<Bytes, Vec<Misfit>> {
    let accept = ("action", Bytes::from_static(br#""accept""#));
    let Some(form) = form else { return Ok(splice::object([accept])) };
    let controls = controls(form, standing);
    // Any other answer would clear the votes, even one that lacks only a member that has no control.
    if let Some(standing) = standing
        && controls.iter().all(|control| control.is_untouched(posted))
    {
        return Ok(Bytes::copy_from_slice(standing));
    }
    let mut content = Vec::new();
    let mut misfits = Vec::new();
    for control in controls {
        let name = control.field.name;
        match control.read(posted) {
            Ok(Some(json)) => content.push((name, json)),
            Ok(None) => {}
            Err(why) => misfits.push(Misfit { field: Some(name.to_owned()), why: why.to_owned() }),
        }
    }
    let content = splice::object(content);
    if let Ok(content) = Node::parse(&content) {
        misfits.extend(form.misfits(&content));
    }
    if misfits.is_empty() { Ok(splice::object([accept, ("content", content)])) } else { Err(misfits) }
}

/// An answer as its receipt has it, which is the action and the choices. What was typed is kept nowhere.
pub fn answered(form: &Form, reply: &Detail) -> Markup {
    let chosen = |field: &Field<'_>| Some(in_words(field, reply.choices.as_ref()?.get(field.name)?));
    html! {
        @if let Some(action) = reply.action && action != Action::Accept {
            p { "The answer was “" (action) "”, with no values." }
        } @else {
            dl.members aria-label="The answer" {
                @for field in form.distinct_fields() {
                    dt { (Text(field.title())) }
                    @match chosen(&field) {
                        Some(chosen) => dd { (Text(&chosen)) },
                        None => dd.soft { "not kept" },
                    }
                }
            }
            p.soft.small { "Receipts keep the choices of an answer, and nothing that was typed." }
        }
    }
}

fn in_words(field: &Field<'_>, value: &Value) -> String {
    match (field.choices().iter().find(|choice| choice.value == value), value) {
        (Some(choice), _) => choice.label(),
        (None, Value::Array(all)) if !all.is_empty() => {
            all.iter().map(|one| in_words(field, one)).collect::<Vec<_>>().join(", ")
        }
        (None, Value::Array(_)) => "none".to_owned(),
        (None, _) => value.to_string(),
    }
}

fn controls<'a>(form: &'a Form, standing: Option<&[u8]>) -> Vec<Control<'a>> {
    let content =
        standing.map(|answer| splice::members(splice::get(answer, &["content"]).unwrap_or_default()));
    let control = |(index, field): (usize, Field<'a>)| {
        let start = match &content {
            Some(content) => content
                .iter()
                .find(|(name, _)| name == field.name)
                .map(|(_, json)| Bytes::copy_from_slice(json)),
            None => field.default_value().map(|default| default.to_string().into()),
        };
        Control { id: format!("f{index}"), field, start, is_standing: content.is_some() }
    };
    form.distinct_fields().into_iter().enumerate().map(control).collect()
}
