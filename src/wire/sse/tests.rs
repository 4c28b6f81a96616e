use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::wire::arbitrary::{cut, cuts, frame, plain_message, seeded, written};

/// `None` stands for an event over the limit.
fn decode<'a>(limit: usize, reads: impl IntoIterator<Item = &'a [u8]>) -> Vec<Option<Event>> {
    let (mut decoder, mut events) = (Decoder::new(limit), Vec::new());
    for read in reads {
        decoder.feed(Bytes::copy_from_slice(read));
        while let Some(decoded) = decoder.decode() {
            events.push(if let Decoded::Event(event) = decoded { Some(event) } else { None });
        }
    }
    events
}

fn with_data(data: &str) -> Event {
    Event { data: Some(Bytes::copy_from_slice(data.as_bytes())), ..Event::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn messages_come_out_byte_for_byte_however_the_stream_is_cut(
        messages in prop::collection::vec(written(frame(plain_message()), &["", "", " ", "\n"]), 1..4),
        start in select(vec!["", "\u{feff}"]),
        end in select(vec!["\n", "\r\n", "\r"]),
        cuts in cuts(),
    ) {
        let event = |data: &String| format!("data: {}{end}id:e1{end}{end}", data.replace('\n', &format!("{end}data: ")));
        let stream = start.to_owned() + &messages.iter().map(event).collect::<String>();
        let expected: Vec<_> = messages.iter().map(|data| Some(Event { id: Some("e1".into()), ..with_data(data) })).collect();
        let decoded = decode(1 << 20, cut(stream.as_bytes(), &cuts));
        prop_assert_eq!(&decoded, &expected);

        let mut encoded = BytesMut::new();
        decoded.iter().flatten().for_each(|event| event.encode(&mut encoded));
        prop_assert_eq!(decode(1 << 20, [&*encoded]), expected);
    }

    #[test]
    fn the_tail_of_an_event_over_the_limit_is_never_read_as_one(padding in 60..200_usize, cuts in cuts()) {
        let stream = format!("data: {}data: {{}}\ndata: {{}}\n\ndata: next\n\n", " ".repeat(padding));
        prop_assert_eq!(decode(64, cut(stream.as_bytes(), &cuts)), [None, Some(with_data("next"))]);
    }
}

#[test]
fn a_field_that_some_reader_would_split_is_dropped() {
    let stream = "id: a\u{2028}data: x\nevent: b\u{b}data: y\nunknown: z\ndata: {}\n\n";
    assert_eq!(decode(100, [stream.as_bytes()]), [Some(with_data("{}"))]);
}
