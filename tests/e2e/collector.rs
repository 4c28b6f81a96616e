//! An OTLP endpoint that is set up for gRPC. `interop/test_telemetry.py` has the collector that works.

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpListener;

use crate::rig::*;

/// The empty SETTINGS frame with which an HTTP/2 server opens.
const SETTINGS: [u8; 9] = [0, 0, 0, 4, 0, 0, 0, 0, 0];

async fn exporting(variables: &[(&str, &str)]) -> Rig {
    let mut home = Home::new();
    let often = [("OTEL_BSP_SCHEDULE_DELAY", "20"), ("OTEL_METRIC_EXPORT_INTERVAL", "20")];
    home.env.extend(often.iter().chain(variables).map(|&(name, value)| (name.to_owned(), value.to_owned())));
    let server = Server::on_http(None).await;
    let mut rig = Rig::around(Setup::MODERN, home, server, json!({})).await;
    rig.round_trip().await;
    rig
}

async fn assert_one_error_names_the_port(mut rig: Rig) {
    rig.assent.terminate();
    rig.assent.exit().await;
    let log = rig.assent.log();
    let complaints: Vec<_> =
        log.lines().filter(|line| line.contains("ERROR") || line.contains("WARN")).collect();
    assert!(
        matches!(complaints[..], [only] if only.contains("ERROR") && only.contains("port 4318")),
        "{log}"
    );
}

#[tokio::test]
async fn an_endpoint_that_speaks_grpc_gets_one_error_however_often_it_is_tried() {
    // Over TLS, a gRPC server hangs up on a client that has not offered HTTP/2.
    for greeting in [&SETTINGS[..], &[]] {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let rig = exporting(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &endpoint)]).await;
        let greet = async || listener.accept().await.unwrap().0.write_all(greeting).await;
        for _ in 0..5 {
            drop(within("an export", greet()).await);
        }
        let keep_greeting = async {
            loop {
                drop(greet().await);
            }
        };
        tokio::select! {
            () = assert_one_error_names_the_port(rig) => {}
            () = keep_greeting => {}
        }
    }
}

#[tokio::test]
async fn the_protocol_grpc_gets_one_error_for_both_signals() {
    let mut collector = Server::on_http(None).await;
    let variables =
        [("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url()), ("OTEL_EXPORTER_OTLP_PROTOCOL", "gRPC")];
    assert_one_error_names_the_port(exporting(&variables).await).await;
    assert!(collector.inbox.drain().is_empty());
}

#[tokio::test]
async fn failed_exports_are_counted_for_each_signal() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    // It takes connections and never answers.
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("OTEL_EXPORTER_OTLP_TIMEOUT", "50")];
    let rig = exporting(&variables).await;
    for signal in ["traces", "metrics"] {
        let series = format!("assent_export_failures_total{{signal=\"{signal}\"}} ");
        let counted = async || {
            let text = rig.admin_anonymous("GET", "/metrics").send().await.text().await;
            let failures = text.lines().find_map(|line| line.strip_prefix(&series)).unwrap();
            (failures != "0").then_some(())
        };
        eventually(&series, counted).await;
    }
}
