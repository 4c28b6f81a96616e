//! Text, JSON, numbers and times as a person should see them.

use std::time::Duration;

use maud::{Markup, Render, html};

use crate::text::is_invisible;
use crate::time::Time;
use crate::wire::indented;

/// Text that a peer wrote. It is escaped, and each run of invisible characters is spelled out and marked.
pub struct Text<'a>(pub &'a str);

impl Render for Text<'_> {
    fn render_to(&self, out: &mut String) {
        let mut rest = self.0;
        while let Some(start) = rest.find(is_invisible) {
            let (plain, marked) = rest.split_at(start);
            let (run, after) = marked.split_at(marked.find(|c| !is_invisible(c)).unwrap_or(marked.len()));
            plain.render_to(out);
            mark(run).render_to(out);
            rest = after;
        }
        rest.render_to(out);
    }
}

fn mark(run: &str) -> Markup {
    // Tag characters mirror ASCII, and models read them as such.
    let untag =
        |c| u8::try_from(u32::from(c).checked_sub(0xE0000)?).ok().filter(|byte| (b' '..=b'~').contains(byte));
    let smuggled: String = run.chars().filter_map(untag).map(char::from).collect();
    html! {
        mark {
            @for (index, c) in run.chars().enumerate() {
                @if index > 0 { " " }
                (format_args!("U+{:04X}", u32::from(c)))
            }
            @if !smuggled.is_empty() { " (hidden text: " (smuggled) ")" }
        }
    }
}

/// JSON, indented, or the text as it is if it is not JSON.
pub fn json(raw: &[u8]) -> Markup {
    html! { pre.json { (Text(&indented(raw))) } }
}

/// `1,234,567`
pub fn thousands(number: u64) -> String {
    if number < 1000 {
        number.to_string()
    } else {
        format!("{},{:03}", thousands(number / 1000), number % 1000)
    }
}

/// `4 min ago`, with the exact time on hover.
pub fn ago(time: Time, now: Time) -> Markup {
    html! { time datetime=(time) title=(time) { (roughly(now.since(time))) " ago" } }
}

/// `4 min left`, with the exact time on hover.
pub fn left(time: Time, now: Time) -> Markup {
    let span = time.since(now);
    let is_soon = span < Duration::from_mins(1);
    html! { time.soon[is_soon] datetime=(time) title=(time) { (roughly(span)) " left" } }
}

fn roughly(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..60 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    }
}

/// The state of an approval or the event of a receipt, coloured by what it means for the ask or the call.
pub fn state(name: &str) -> Markup {
    let is_good = matches!(name, "approved" | "delivered" | "shown" | "called" | "returned");
    let is_bad = matches!(name, "declined" | "refused" | "failed" | "blocked") || name.ends_with("revoked");
    html! { span.pill.good[is_good].bad[is_bad] { (Text(&name.replace('_', " "))) } }
}
