//! Listings of a chain with several stretches, of which they skip some.

use serde_json::{Value, json};

use crate::rig::*;

/// Leaves one receipt for each call.
async fn call(rig: &mut Rig, tool: &str, times: usize) {
    let mut requests = Vec::new();
    for _ in 0..times {
        requests.push(rig.make_call(json!({ "name": tool })).await);
    }
    for request in requests {
        rig.host.response(&request["id"]).await;
    }
}

fn seqs(receipts: &[Value]) -> Vec<u64> {
    receipts.iter().map(|receipt| receipt["seq"].as_u64().unwrap()).collect()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn listings_miss_nothing_where_the_clock_was_set_back() {
    let mut rig = Rig::start(Setup::LEGACY.stdio_host(), yaml("policy: { tools: { only: [] } }")).await;
    call(&mut rig, "early", 300).await;
    rig.home.set_clock_ahead(48);
    rig.command(&["block", "--principal", "50%_\\"]).await.ok();
    rig.home.set_clock_ahead(0);
    call(&mut rig, "late", 500).await;
    assert_eq!(rig.home.rows("stretches").await, 3);

    let all = rig.receipts().await;
    let ahead = all.iter().find(|receipt| receipt["event"] == "blocked").unwrap();
    let (seq, time) = (ahead["seq"].as_u64().unwrap(), ahead["time"].as_str().unwrap());
    for limit in [&[][..], &["--limit", "5"]] {
        let found = rig.home.lines(&[&["receipts", "list", "--event", "blocked"], limit].concat()).await;
        assert_eq!(seqs(&found), [seq]);
    }
    let exported = rig.command(&["receipts", "export", "--since", time]).await.json_lines();
    assert_eq!(seqs(&exported), (seq..=all.len() as u64).collect::<Vec<_>>());
    assert_eq!(rig.home.lines(&["receipts", "list"]).await, all);
    assert_eq!(rig.home.lines(&["history"]).await.len(), 800);
    let newest = rig.home.lines(&["history", "--limit", "501"]).await;
    assert_eq!([&newest[0]["tool"], &newest[1]["tool"]], ["early", "late"]);
    assert!(rig.home.lines(&["history", "--since", time]).await.is_empty());

    rig.command(&["receipts", "verify"]).await.ok();
    rig.home.sql("UPDATE stretches SET events = 'refused'");
    rig.command(&["receipts", "verify"]).await.fails(&["stretches", &format!("receipt {seq}")]);
    rig.home.set_clock_ahead(24 * 9);
    rig.command(&["receipts", "purge", "--keep", "1d"]).await.ok();
    assert_eq!(rig.home.rows("stretches").await, 0);
    rig.command(&["receipts", "verify"]).await.ok();
}
