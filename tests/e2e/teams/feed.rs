//! `GET /v1/receipts`.

use serde_json::{Value, json};

use super::{AUDITOR, DOCS_TEAM, Teams};
use crate::rig::*;

fn seqs(lines: &str) -> Vec<u64> {
    lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["seq"].as_u64().unwrap()).collect()
}

#[tokio::test]
async fn the_feed_is_the_export_and_refuses_a_place_beyond_its_end() {
    let Teams { mut rig, .. } = Teams::start(json!({})).await;
    rig.exchange(sampling("Name a colour."), text("Teal.")).await.unwrap();
    rig.receipt_of("delivered").await;
    let feed = rig.read_as(AUDITOR, "/v1/receipts").await.text().await;
    assert_eq!(feed, rig.command(&["receipts", "export"]).await.ok());

    let end = *seqs(&feed).last().unwrap();
    let after = async |seq: &str| rig.read_as(AUDITOR, &format!("/v1/receipts?after={seq}")).await;
    assert_eq!(seqs(&after(&(end - 1).to_string()).await.text().await), [end]);
    let at_the_end = after(&end.to_string()).await;
    assert!(at_the_end.status == 200 && at_the_end.header("link").is_none());
    assert_eq!(at_the_end.text().await, "");
    for wrong in [&(end + 1).to_string(), "-1", "rct_1", ""] {
        assert_eq!(after(wrong).await.status, 400, "{wrong}");
    }
    assert_eq!(rig.admin_anonymous("GET", "/v1/receipts").send().await.status, 401);
}

#[tokio::test]
async fn a_name_with_a_line_separator_stays_on_its_line_of_the_feed() {
    let mut rig = Rig::start(Setup::MODERN, json!({ "principal": { "header": "x-user" } })).await;
    rig.host.headers.push(("x-user".to_owned(), "a\u{2028}b\u{202e}c".to_owned()));
    rig.exchange(sampling("Name a colour."), text("Teal.")).await.unwrap();
    let feed = rig.read_as(ADMIN_TOKEN, "/v1/receipts").await.text().await;
    assert!(feed.is_ascii() && feed.contains(r"a\u2028b\u202ec"), "{feed}");
}

#[tokio::test]
async fn a_team_gets_past_a_long_run_of_other_servers_receipts() {
    let Teams { rig, .. } = Teams::start(json!({})).await;
    // Receipts 101 to 25,000 are another server's, the next 1,500 are the team's, and 100 more are not.
    let fill = "WITH RECURSIVE n(seq) AS (SELECT 101 UNION ALL SELECT seq + 1 FROM n WHERE seq < 26600) \
                INSERT INTO receipts (seq, id, time, event, server, detail, prev_hash, hash) \
                SELECT seq, 'rct_' || seq, '2999-01-01T00:00:00.000Z', 'received', \
                CASE WHEN seq BETWEEN 25001 AND 26500 THEN 'docs' ELSE 'crm' END, '{}', '', 'sha256:' || 'ZEROS' FROM n";
    rig.home.connect().await.run(&fill.replace("ZEROS", &"0".repeat(64))).await.unwrap();

    let first = rig.read_as(DOCS_TEAM, "/v1/receipts?after=100").await;
    assert_eq!(first.header("link"), Some("</v1/receipts?after=26000>; rel=\"next\""));
    assert_eq!(seqs(&first.text().await), (25_001..=26_000).collect::<Vec<_>>());
    let last = rig.read_as(DOCS_TEAM, "/v1/receipts?after=26000").await;
    assert_eq!((last.header("link"), last.header("assent-after")), (None, Some("26600")));
    assert_eq!(seqs(&last.text().await), (26_001..=26_500).collect::<Vec<_>>());
    assert_eq!(rig.read_as(DOCS_TEAM, "/v1/receipts?after=26600").await.status, 200);
}
