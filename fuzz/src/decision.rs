//! Nothing approves but valid JSON that every parser would read as that same approval.

use assent::approval::{Choice, Decision};

use super::reading::{LOOSELY, all_at, raw, text};

/// Returns the decision, if there is one.
pub fn says_only_what_was_sent(bytes: &[u8]) -> Option<Decision> {
    let decision = Decision::parse(bytes).ok()?;
    let json = raw(bytes).expect("broken JSON decided");
    let sent = |key| match all_at(json, &[key], LOOSELY)[..] {
        [] => None,
        [only] => Some(only),
        _ => panic!("parsers would disagree on `{key}`"),
    };
    let choice = if decision.choice == Choice::Approve { "approve" } else { "decline" };
    assert_eq!(sent("decision").and_then(text).as_deref(), Some(choice));
    assert_eq!(sent("scope").map_or(Some("once".to_owned()), text), Some(decision.scope.to_string()));

    // To overlook one of these would be to approve something else than the reviewer did.
    assert_eq!(decision.edit.as_deref(), sent("edit").map(str::as_bytes));
    assert_eq!(decision.answer.as_deref(), sent("answer").map(str::as_bytes));
    let id = decision.id.as_ref().map(ToString::to_string);
    for (key, read) in [("id", &id), ("digest", &decision.digest)] {
        assert_eq!(read.is_some(), sent(key).is_some(), "`{key}`");
        assert!(sent(key).and_then(text).is_none_or(|sent| Some(sent) == *read), "`{key}`");
    }

    let is_plain = |note: &String| !note.contains(|c: char| c.is_control() || c == '\u{202e}');
    assert!(decision.by.iter().chain(&decision.reason).all(is_plain), "a note could forge a line");
    // It is computed for every decision, so it must not panic either.
    decision.content_digest();
    Some(decision)
}
