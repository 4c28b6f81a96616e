//! Text, JSON, numbers and times as a person should see them.

use std::time::Duration;

use maud::{Markup, html};

pub use super::marks::Text;
use crate::id::ServerName;
use crate::time::Time;
use crate::wire::indented;

/// JSON, indented, or the text as it is if it is not JSON.
pub fn json(raw: &[u8]) -> Markup {
    html! { pre.json { (Text(&indented(raw))) } }
}

/// A server by its plain name, with the whole one on hover.
pub fn server(name: &ServerName) -> Markup {
    html! { bdi title=(name) { (Text(name.plain())) } }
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

/// `14:05 UTC`, with the day unless it is within one.
pub fn at(time: Time, now: Time) -> Markup {
    let exact = time.to_string();
    let start = if time.since(now) < Duration::from_hours(24) { "2027-01-02T".len() } else { 0 };
    let minute = exact.get(start.."2027-01-02T03:04".len()).unwrap_or_default().replace('T', " ");
    html! { time datetime=(exact) title=(exact) { (minute) " UTC" } }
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
