//! The invisible characters that ordinary writing needs: those within an emoji, and the joiners of scripts such as
//! Persian and Hindi. Each is known by its neighbours, so one that is out of place, or in a run, is still hidden text.

use icu_properties::props::{
    CanonicalCombiningClass, Emoji, EmojiModifier, ExtendedPictographic, JoiningType,
};
use icu_properties::{CodePointMapData, CodePointSetData};

const NON_JOINER: char = '\u{200c}';
const JOINER: char = '\u{200d}';
const AS_TEXT: char = '\u{fe0e}';
const AS_EMOJI: char = '\u{fe0f}';
const KEYCAP: char = '\u{20e3}';
/// England, Scotland and Wales. Any other tags after a flag are not drawn, and could spell anything.
const FLAGS: [&str; 3] = [
    "🏴\u{e0067}\u{e0062}\u{e0065}\u{e006e}\u{e0067}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
    "🏴\u{e0067}\u{e0062}\u{e0077}\u{e006c}\u{e0073}\u{e007f}",
];

/// Whether the invisible character at the byte `at` is one of those.
pub fn is_ordinary(text: &str, at: usize) -> bool {
    let Some((before, rest)) = text.split_at_checked(at) else { return false };
    let mut rest = rest.chars();
    let (Some(previous), Some(c)) = (before.chars().next_back(), rest.next()) else { return false };
    let next = rest.next().unwrap_or(' ');
    match c {
        // Digits count as emoji too, but only on a keycap.
        AS_TEXT | AS_EMOJI => {
            CodePointSetData::new::<Emoji>().contains(previous) && (!previous.is_ascii() || next == KEYCAP)
        }
        JOINER if ends_in_picture(before) => is_picture(next),
        JOINER | NON_JOINER => shapes_letters(previous, next),
        '\u{e0020}'..='\u{e007f}' => is_in_flag(text, at),
        _ => false,
    }
}

fn is_picture(c: char) -> bool {
    CodePointSetData::new::<ExtendedPictographic>().contains(c)
}

fn ends_in_picture(text: &str) -> bool {
    let is_styling = |c| c == AS_EMOJI || CodePointSetData::new::<EmojiModifier>().contains(c);
    text.strip_suffix(is_styling).unwrap_or(text).ends_with(is_picture)
}

/// Joiners change the shape of a cursive letter, and of the consonants around a virama.
fn shapes_letters(previous: char, next: char) -> bool {
    let is_virama =
        |c| CodePointMapData::<CanonicalCombiningClass>::new().get(c) == CanonicalCombiningClass::Virama;
    let joining = CodePointMapData::<JoiningType>::new().get(previous);
    let is_cursive = joining == JoiningType::DualJoining || joining == JoiningType::RightJoining;
    is_cursive || is_virama(previous) || (previous.is_alphabetic() && is_virama(next))
}

fn is_in_flag(text: &str, at: usize) -> bool {
    let has_tag_here = |flag: &&str| {
        let mut starts = flag.char_indices().filter_map(|(offset, _)| at.checked_sub(offset));
        starts.any(|start| text.get(start..).is_some_and(|rest| rest.starts_with(flag)))
    };
    FLAGS.iter().any(has_tag_here)
}
