use arc_swap::ArcSwap;
use tokio_util::task::TaskTracker;

use super::*;
use crate::carrier::LinkServices;
use crate::config::Source;
use crate::front::mount::Mount;
use crate::gate::Gate;
use crate::ledger::Ledger;
use crate::offload::Offload;
use crate::provider::Providers;
use crate::time::Clock;
use crate::upstream::ServerPool;
use crate::wire::{Id, rpc};

#[tokio::test(start_paused = true)]
async fn an_idle_session_is_forgotten_but_for_what_it_negotiated() {
    let folder = tempfile::tempdir().unwrap();
    let ledger = serde_json::json!(folder.path().join("ledger.db"));
    let config = format!("ledger: {{ url: {ledger} }}\nservers: {{ docs: {{ url: 'http://127.0.0.1:1' }} }}");
    let config = Source::default().parse(&config, &|_| None).unwrap();
    let ledger = Ledger::start(&config.ledger).unwrap();
    let (clock, offload) = (Clock::System, Offload::Inline);
    let gate = Gate::new(ledger.clone(), clock, offload, Providers::new(crate::net::tcp()).into());
    let server = Arc::clone(config.servers.values().next().unwrap());
    let config = Arc::new(ArcSwap::from_pointee(config));
    let services = LinkServices { gate, ledger, clock, offload, config: Arc::clone(&config), hosts: None };
    let mount = Mount::new(services, ServerPool::new(server, config, TaskTracker::new()));
    let session = |id| mount.session(None, Some(&HeaderValue::from_static(id))).unwrap();

    session("idle").link().restore(Some(Capabilities::ALL));
    session("unheard").reroute(rpc::request(&Id::number(1), "ping", b"{}"));
    let _open = session("open");
    let sessions = ["idle", "unheard", "open", "busy"].map(|id| Arc::downgrade(&session(id)));
    for newcomer in ["one", "two"] {
        tokio::time::advance(PERIOD).await;
        session("busy");
        session(newcomer);
    }
    assert_eq!(sessions.map(|session| session.upgrade().is_some()), [false, true, true, true]);
    assert!(session("idle").link().negotiated() == Some(Capabilities::ALL));
}
