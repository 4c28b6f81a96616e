//! `assent receipts export --follow`

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::rig::*;

#[tokio::test]
async fn a_follower_prints_each_receipt_once_and_stops_where_the_chain_is_cut() {
    let mut rig = Rig::start(Setup::MODERN, json!(null)).await;
    rig.exchange(sampling("One."), text("Teal.")).await.unwrap();
    let mut follower = rig.home.spawn(&["receipts", "export", "--follow", "--after", "2"]);
    let mut lines = BufReader::new(follower.child.stdout.take().unwrap()).lines();
    let mut followed = Vec::<Value>::new();
    for prompt in ["Two.", "Three."] {
        rig.exchange(sampling(prompt), text("Teal.")).await.unwrap();
        let written = rig.receipts().await.split_off(2);
        while followed.len() < written.len() {
            let line = within("a receipt", lines.next_line()).await.unwrap().unwrap();
            followed.push(serde_json::from_str(&line).unwrap());
        }
        assert_eq!(followed, written);
    }
    rig.home.sql("DELETE FROM receipts WHERE seq > 8");
    assert_eq!(follower.exit().await.code(), Some(1));
    assert!(follower.log().contains("no longer follows on from receipt 12"));
}
