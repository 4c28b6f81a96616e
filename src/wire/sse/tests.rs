use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::properties::sse::means_the_same_however_it_is_cut as decode;
use crate::wire::arbitrary::{cut, cuts, frame, plain_message, seeded, written};

fn with_data(data: &str) -> SseEvent {
    SseEvent { data: Some(Bytes::copy_from_slice(data.as_bytes())), ..SseEvent::default() }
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
        let expected: Vec<_> = messages.iter().map(|data| Some(SseEvent { id: Some("e1".into()), ..with_data(data) })).collect();
        prop_assert_eq!(decode(&cut(stream.as_bytes(), &cuts), 1 << 20), expected);
    }

    #[test]
    fn the_tail_of_an_event_over_the_limit_is_never_read_as_one(padding in 60..200_usize, cuts in cuts()) {
        let stream = format!("data: {}data: {{}}\ndata: {{}}\n\ndata: next\n\n", " ".repeat(padding));
        prop_assert_eq!(decode(&cut(stream.as_bytes(), &cuts), 64), [None, Some(with_data("next"))]);
    }
}

#[test]
fn a_field_that_some_reader_would_split_is_dropped() {
    let stream = "id: a\u{2028}data: x\nevent: b\u{b}data: y\nunknown: z\ndata: {}\n\n";
    assert_eq!(decode(&[stream.as_bytes()], 100), [Some(with_data("{}"))]);
}

#[test]
fn a_long_event_is_the_same_in_pieces_as_written_whole() {
    let long = "x".repeat(Encoder::PIECE * 3);
    for data in [long.clone(), format!("{long}\n"), format!("a\r{long}\n\n{long}\rb")] {
        let (mut encoder, mut pieces, mut whole) = (Encoder::default(), BytesMut::new(), BytesMut::new());
        with_data(&data).encode(&mut whole);
        encoder.begin(&with_data(&data), &mut pieces);
        while encoder.is_mid_event() {
            match encoder.take_verbatim() {
                Some(piece) => pieces.extend_from_slice(&piece),
                None => encoder.resume(&mut pieces),
            }
        }
        assert!(pieces == whole);
    }
}
