use super::*;

#[test]
fn only_a_string_or_a_number_is_an_id() {
    for (id, is_id) in
        [("7", true), ("-1", true), (r#""a""#, true), ("[0,0]", false), ("{}", false), ("null", false)]
    {
        let found = Salvaged::from_whole(format!(r#"{{"id":{id},"result":{{}}}}"#).as_bytes());
        assert_eq!(found.id.is_some(), is_id, "{id}");
    }
}

#[test]
fn the_keys_before_the_cut_tell_whether_it_settles_a_call() {
    for (head, settles) in [
        (r#"{"params":{"a"#, false),
        (r#"{"error":null,"method":"ping","params":{"a"#, false),
        (r#"{"method":"sampling/createMessage","result":{"a"#, false),
        (r#"{"method":"tools/call","result":{"a"#, true),
        (r#"{"error":{"a"#, true),
    ] {
        assert_eq!(Salvaged::from_whole(head.as_bytes()).settles_call(), settles, "{head}");
    }
}
