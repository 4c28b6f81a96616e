//! The input is one byte for the size limit, and then a stream with `|` wherever a read ends.
#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let Some((&limit, stream)) = input.split_first() {
        let reads: Vec<_> = stream.split(|&byte| byte == b'|').collect();
        assent_fuzz::sse::means_the_same_however_it_is_cut(&reads, limit.into());
    }
});
