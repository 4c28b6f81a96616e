//! The input is a webhook's reply, or the body of a callback.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assent_fuzz::decision::says_only_what_was_sent(input);
});
