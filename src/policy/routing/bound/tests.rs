use serde::Serialize;
use serde_json::ser::PrettyFormatter;
use serde_json::{Value, json};

use super::*;
use crate::policy::rig::prompt;

fn bound(ask: &str) -> usize {
    Bound::of(&Node::parse(ask.as_bytes()).unwrap()).tokens.0.try_into().unwrap()
}

fn saying(block: &Value) -> String {
    json!({ "messages": [{ "role": "user", "content": block }] }).to_string()
}

/// As Jinja's `tojson(indent=4)` prints it.
fn printed(value: &Value) -> usize {
    let mut out = Vec::new();
    let indents = PrettyFormatter::with_indent(b"    ");
    value.serialize(&mut serde_json::Serializer::with_formatter(&mut out, indents)).unwrap();
    let width = |c: char| if c.is_ascii() && !"<>&'".contains(c) { 1 } else { 6 * c.len_utf16() };
    String::from_utf8(out).unwrap().chars().map(width).sum()
}

#[test]
fn text_that_grows_when_it_is_normalised_is_reserved_at_its_grown_size() {
    let text = "\u{fdfa}".repeat(1000);
    let ask = prompt(&text).to_string();
    for ask in [ask.replace('\u{fdfa}', r"\ufdfa"), ask] {
        assert!(bound(&ask) > text.nfkc().map(char::len_utf8).sum());
    }
    let broken = prompt(&"~".repeat(1000)).to_string().replace('~', r"\ud800");
    let read = Node::parse(broken.as_bytes()).unwrap().to_value();
    assert!(bound(&broken) > read["messages"][0]["content"]["text"].as_str().unwrap().len());
    let ordinary = "한국어 é 漢字".repeat(1000);
    assert!(bound(&prompt(&ordinary).to_string()) < ordinary.len() + 256);
}

#[test]
fn tools_and_their_inputs_are_reserved_as_a_template_would_print_them() {
    let deep = (0..40).fold(json!(vec![0; 200]), |inner, _| json!([inner]));
    for json in [json!({ "a": deep }), json!({ "a": "<é😀".repeat(2000) }), json!({ "type": "object" })] {
        let function = json!({ "name": "a", "description": "", "parameters": json });
        let sent = printed(&json!({ "type": "function", "function": function }));
        let tools = vec![json!({ "name": "a", "inputSchema": json }); 50];
        assert!(bound(&json!({ "tools": tools }).to_string()) > 50 * sent, "{json}");
        assert!(bound(&saying(&json!({ "type": "tool_use", "input": json }))) > printed(&json), "{json}");
    }
    let bare = json!({ "name": "a", "description": "", "parameters": { "type": "object" } });
    let sent = printed(&json!({ "type": "function", "function": bare }));
    assert!(bound(&json!({ "tools": vec![json!({ "name": "a" }); 500] }).to_string()) > 500 * sent);

    let numbers = saying(&json!({ "type": "tool_use", "input": vec!["N"; 1000] })).replace(r#""N""#, "1e20");
    assert!(bound(&numbers) > 1000 * "100000000000000000000,".len());
}

#[test]
fn a_wav_file_is_reserved_for_as_long_as_it_says_that_it_lasts() {
    let samples = 24_000;
    let reserved = |rate: u32| {
        let head = [b"RIFF\0\0\0\0WAVEJUNK\0\0\0\0fmt \x10\0\0\0\x01\0\x01\0", &rate.to_le_bytes()[..]];
        let data = BASE64_STANDARD.encode([head.concat(), vec![128; samples]].concat());
        bound(&saying(&json!({ "type": "audio", "mimeType": "audio/wav", "data": format!("\n{data}") })))
    };
    assert!(reserved(10) > samples / 10 * 83);
    assert!(reserved(8000) < samples / 10);
}
