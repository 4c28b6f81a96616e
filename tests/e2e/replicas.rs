//! Calls that go on at another replica: because theirs shuts down, or because a load balancer sends them there.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::rig::*;
use crate::tool_calls::{done, reviewing_writes, write};

impl Rig {
    /// Starts another `assent serve` on the same config, and has the host go on there. Returns the earlier one, and
    /// the host's connections to it.
    pub async fn move_to_new_replica(&mut self) -> (Process, Host) {
        let mut assent = self.home.spawn(&["serve"]);
        assent.admin_url = Some(assent.url_after("admin port at ").await);
        let mut host = Host::on_http(self.setup.era, &assent.url_after("serving docs at ").await);
        host.session.clone_from(&self.host.session);
        (std::mem::replace(&mut self.assent, assent), std::mem::replace(&mut self.host, host))
    }
}

/// Stops the replica, and returns the handle in the hold that this gives the call.
async fn hold_on_sigterm((assent, host): &mut (Process, Host), id: &Value) -> Value {
    assent.terminate();
    let mut hold = host.response(id).await["result"].take();
    assert_eq!(hold["resultType"], "input_required", "{hold}");
    assert!(hold.get("inputRequests").is_none(), "{hold}");
    hold["requestState"].take()
}

#[tokio::test]
async fn an_ask_in_either_review_goes_on_at_another_replica() {
    let mut rig = Rig::start(Setup::MODERN, reviewing(&["request", "response"])).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    rig.approvals::<1>().await;
    let mut first = rig.move_to_new_replica().await;
    let handle = hold_on_sigterm(&mut first, &ask.call.id()).await;
    rig.retry(&mut ask.call, json!({ "requestState": handle })).await;
    assert!(first.0.exit().await.success());
    rig.review(approve()).await;
    rig.asked(&mut ask).await;

    rig.answer(&mut ask, text("Teal.")).await;
    rig.approvals::<1>().await;
    let mut second = rig.move_to_new_replica().await;
    let handle = hold_on_sigterm(&mut second, &ask.call.id()).await;
    rig.retry(&mut ask.call, json!({ "requestState": handle })).await;
    assert!(second.0.exit().await.success());
    rig.review(approve()).await;
    assert_eq!(rig.outcome(&mut ask).await, Ok(text("Teal.")));
    assert_eq!([rig.count_receipts("admitted").await, rig.count_receipts("started").await], [1, 1]);
}

#[tokio::test]
async fn a_tool_call_in_review_goes_on_at_another_replica_even_if_its_retry_is_late() {
    let mut rig = Rig::start(Setup::MODERN, reviewing_writes()).await;
    let request = rig.make_call(write("notes")).await;
    rig.approvals::<1>().await;
    let mut first = rig.move_to_new_replica().await;
    let handle = hold_on_sigterm(&mut first, &request["id"]).await;
    assert!(first.0.exit().await.success());
    assert_eq!(rig.count_receipts("parked").await, 1);

    let call = rig.approved_call(with(write("notes"), json!({ "requestState": handle }))).await;
    assert!(call.at_server.json["params"].get("requestState").is_none());
    assert_eq!(rig.finish(&call, done()).await["result"], done());
    assert_eq!(rig.count_receipts("admitted").await, 1);
}

#[tokio::test]
async fn a_models_answer_that_comes_after_sigterm_is_reviewed_at_another_replica() {
    let config = yaml("policy: { sampling: { models: [small-1], review: [response] } }");
    let (mut provider, mut rig) = Provider::with_rig(Setup::MODERN, Api::OpenAi, config).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    let call = provider.called().await;
    let (first, mut host) = rig.move_to_new_replica().await;
    first.terminate();
    first.logged("stopping").await;
    provider.reply(&call, TEAL).await;

    let handle = host.response(&ask.call.id()).await["result"]["requestState"].take();
    rig.retry(&mut ask.call, json!({ "requestState": handle })).await;
    rig.review(approve()).await;
    assert_eq!(rig.outcome(&mut ask).await, Ok(teal_from("small-1")));
    provider.assert_idle(&mut rig).await;
}

#[tokio::test]
async fn a_legacy_answer_that_reaches_another_replica_is_refused_and_its_server_is_told() {
    let mut rig = Rig::start(Setup::LEGACY, json!({})).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    rig.asked(&mut ask).await;
    let (_first, first_host) = rig.move_to_new_replica().await;
    let answer = response(ask.handle.clone(), text("Teal."));

    let reply = rig.host.post(&answer).send().await;
    assert_eq!(reply.status, 409);
    assert_eq!(reason(&reply.json().await), "unavailable");
    rig.assent.logged("reached another replica").await;
    assert_eq!(reason(&rig.server.response(&ask.id).await), "unavailable");
    assert_eq!(rig.receipt_of("refused").await["reason"], "unavailable");
    // Where the ask went out, the answer is merely late.
    assert_eq!(first_host.post(&answer).send().await.status, 202);
}

#[tokio::test]
async fn a_legacy_ask_that_is_with_its_host_is_refused_to_its_server_on_sigterm() {
    let mut rig = Rig::start(Setup::LEGACY, json!({})).await;
    let mut ask = rig.ask(sampling("Name a colour.")).await;
    rig.asked(&mut ask).await;
    rig.assent.terminate();
    assert_eq!(rig.refused(&mut ask).await, "unavailable");
    assert!(rig.assent.exit().await.success());
    assert!(!rig.assent.log().contains("were cut"));
}

#[tokio::test]
async fn a_call_that_outlasts_the_drain_gets_an_error() {
    in_each(Setup::ERAS, async |setup| {
        let mut rig = Rig::start(setup, yaml("limits: { drain: 1s }")).await;
        let (plain, streamed) = (rig.call().await, rig.call().await);
        streamed.at_server.write(": working\n\n").await;
        rig.assent.terminate();
        for call in [plain, streamed] {
            let response = rig.host.response(&call.id()).await;
            assert!(response["error"]["message"].as_str().unwrap().contains("may have run"), "{response}");
        }
        assert!(rig.assent.exit().await.success());
    })
    .await;
}

async fn connect(rig: &Rig) -> TcpStream {
    let url: ::http::Uri = rig.host.url().parse().unwrap();
    TcpStream::connect(url.authority().unwrap().as_str()).await.unwrap()
}

/// Makes a request that assent answers by itself, and returns the reply in lower case.
async fn request_on(connection: &mut TcpStream) -> String {
    connection.write_all(b"PUT /docs/mcp HTTP/1.1\r\nhost: localhost\r\n\r\n").await.unwrap();
    let mut reply = Vec::new();
    while !reply.ends_with(b"}}") {
        assert_ne!(within("a reply", connection.read_buf(&mut reply)).await.unwrap(), 0);
    }
    String::from_utf8(reply).unwrap().to_lowercase()
}

async fn assert_closed(mut connection: TcpStream) {
    assert_eq!(within("the connection's end", connection.read(&mut [0])).await.unwrap(), 0);
}

#[tokio::test]
async fn after_sigterm_a_connection_that_was_kept_alive_takes_one_more_request() {
    let mut rig = Rig::start(Setup::MODERN, json!({})).await;
    let (mut used, mut idle) = (connect(&rig).await, connect(&rig).await);
    for connection in [&mut used, &mut idle] {
        assert!(!request_on(connection).await.contains("connection: close"));
    }
    rig.assent.terminate();
    rig.assent.logged("stopping").await;
    assert!(request_on(&mut used).await.contains("connection: close"));
    assert_closed(idle).await;
    assert!(rig.assent.exit().await.success());
}

#[tokio::test]
async fn at_the_cap_on_connections_an_idle_one_makes_room_and_an_open_call_goes_on() {
    let mut rig = Rig::start(Setup::MODERN, yaml("limits: { connections: 2 }")).await;
    let call = rig.call().await;
    let idle = connect(&rig).await;
    rig.round_trip().await;
    assert_closed(idle).await;
    rig.assent.logged("limits.connections").await;
    assert_eq!(rig.finish(&call, done()).await["result"], done());
}
