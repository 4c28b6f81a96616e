//! What a reader would miss in a peer's text, made plain: hidden characters, and space that pushes words out of sight.

use maud::{Markup, PreEscaped, Render, html};

use crate::text::{count, is_hidden};

/// More blank lines than this in a row are folded into one that says how many there were.
const MOST_BLANK_LINES: usize = 4;
/// The same for white space of any kind.
const MOST_SPACES: usize = 200;
/// A longer run of hidden characters is counted instead of spelled to its end.
const MOST_SPELLED: usize = 4;
const MOST_LINKS: usize = 12;

/// Text that a peer wrote. It is escaped, and what would go unseen in it is marked.
pub struct Text<'a>(pub &'a str);

#[derive(Clone, Copy, PartialEq)]
enum Run {
    Plain,
    Space,
    Hidden,
}

impl Render for Text<'_> {
    fn render_to(&self, out: &mut String) {
        let text = self.0;
        let mut start = 0;
        let mut current = Run::Plain;
        for (at, c) in text.char_indices() {
            let run = match c {
                '\r' => Run::Space,
                _ if is_hidden(text, at, c) => Run::Hidden,
                _ if c.is_whitespace() => Run::Space,
                _ => Run::Plain,
            };
            if run != current {
                current.render(text.get(start..at).unwrap_or_default(), out);
                start = at;
                current = run;
            }
        }
        current.render(text.get(start..).unwrap_or_default(), out);
    }
}

impl Run {
    fn render(self, run: &str, out: &mut String) {
        match self {
            Self::Plain => run.render_to(out),
            Self::Space => render_space(run, out),
            Self::Hidden => mark(run).render_to(out),
        }
    }
}

fn render_space(run: &str, out: &mut String) {
    if run.len() <= MOST_BLANK_LINES && !run.contains('\r') {
        return out.push_str(run);
    }
    let run = run.replace("\r\n", "\n");
    let blank_lines = run.matches(['\n', '\r']).count().saturating_sub(1);
    let length = run.chars().count();
    let space = html! {
        @if blank_lines > MOST_BLANK_LINES {
            span.gap { (blank_lines) " blank lines" }
        } @else if length > MOST_SPACES {
            span.gap { (length) " characters of white space" }
        } @else {
            // A CR by itself is an old line end, which a browser would show as a space.
            @for (index, part) in run.split('\r').enumerate() {
                @if index > 0 { span.line-end { "CR" } "\n" }
                (part)
            }
        }
    };
    space.render_to(out);
}

fn mark(run: &str) -> Markup {
    let length = run.chars().count();
    html! {
        mark {
            @for (index, c) in run.chars().take(MOST_SPELLED).enumerate() {
                @if index > 0 { " " }
                (format_args!("U+{:04X}", u32::from(c)))
            }
            @if length > MOST_SPELLED { " and " (length - MOST_SPELLED) " more" }
            @if let Some(smuggled) = smuggled(run) { " (hidden text: " (smuggled) ")" }
        }
    }
}

/// Tag characters mirror ASCII, and models read them as such. The 256 variation selectors can each stand for a byte.
fn smuggled(run: &str) -> Option<String> {
    let byte = |c: char| match u32::from(c) {
        tag @ 0xe0000..=0xe007f => u8::try_from(tag - 0xe0000).ok(),
        selector @ 0xe0100..=0xe01ef => u8::try_from(selector - 0xe0100 + 16).ok(),
        _ => None,
    };
    let printable = run.chars().filter_map(byte).filter(|byte| (b' '..=b'~').contains(byte));
    let text: String = printable.map(char::from).collect();
    if text.is_empty() { None } else { Some(text) }
}

/// The content, after a notice that leads to its hidden characters. A peer's `<` is always escaped, so each `<mark>`
/// in the markup is one that [`Text`] has made.
pub fn with_index(content: Markup) -> Markup {
    const END: &str = "</mark>";
    let places = content.0.matches(END).count();
    if places == 0 {
        return content;
    }
    let linked = places.min(MOST_LINKS);
    html! {
        p.notice.bad.places {
            "Hidden characters in " (count(places, "place")) "."
            @if places == 1 {
                " " a href="#hidden-1" { "Show it" }
            } @else {
                " Show"
                @for place in 1..=linked { " " a href={ "#hidden-" (place) } { (place) } }
            }
            @if places > linked { " …" }
        }
        @for (place, part) in content.0.splitn(linked + 1, END).enumerate() {
            @if place > 0 { (PreEscaped(END)) span.place id={ "hidden-" (place) } {} }
            (PreEscaped(part))
        }
    }
}
