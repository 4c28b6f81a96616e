use proptest::prelude::*;

use super::*;
use crate::wire::arbitrary::{seeded, value, written};

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_digest_is_that_of_the_canonical_form_however_it_is_written(json in written(value(), &["", " ", "\n"])) {
        let mut value: Value = serde_json::from_str(&json).unwrap();
        prop_assert_eq!(&Node::parse(json.as_bytes()).unwrap().to_value(), &value);
        value.sort_all_objects();
        let canonical = value.to_string();
        for spelling in [&json, &canonical] {
            prop_assert_eq!(Node::parse(spelling.as_bytes()).unwrap().digest(), Digest::of(&canonical));
        }
    }
}
