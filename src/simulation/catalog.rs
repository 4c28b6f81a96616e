//! The tools that servers list, and how their definitions change.

use std::rc::Rc;

use serde_json::{Value, json};
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::faults::Fault;
use super::history::Seen;
use super::host::{request, response};
use super::modern::modern_meta;
use super::plan::PRINCIPALS;
use super::sidecar::{Connection, outcome};
use super::world::World;
use crate::carrier::{Arrival, Side};
use crate::gate::Acceptance;
use crate::relay::Released;

/// Always read-only.
pub const READ: &str = "read";
/// Read-only in every other version of the catalog.
pub const SYNC: &str = "sync";
/// Never read-only. Its definition differs in each version, which ends its grants.
pub const WRITE: &str = "write";
/// A rule sends its calls to review, so no grant covers them.
pub const DELETE: &str = "delete";
/// No list has it, so no grant covers it either.
pub const UNLISTED: &str = "unlisted";
/// The policy hides it.
pub const HIDDEN: &str = "hidden";

pub fn is_read_only(tool: &str, version: u64) -> bool {
    tool == READ || (tool == SYNC && version.is_multiple_of(2))
}

/// `None` for a tool that is not listed.
pub fn definition(tool: &str, version: u64) -> Option<Value> {
    let description = match tool {
        UNLISTED => return None,
        WRITE => format!("version {version}"),
        _ => String::new(),
    };
    let annotations = json!({ "readOnlyHint": is_read_only(tool, version) });
    Some(json!({ "name": tool, "description": description, "annotations": annotations }))
}

/// Lists a server's tools at the start, and again whenever they change.
pub async fn keep_listing(world: Rc<World>, server: &'static str) {
    for version in 0.. {
        world.note(Seen::CatalogChanged { server, version });
        while list(&world, server, version).await != Some(true) {
            sleep(world.up_to(1000)).await;
        }
        world.note(Seen::CatalogKnown { server, version });
        if world.plan.policy(server).pins {
            spawn_local(accept(Rc::clone(&world), server));
        }
        while !world.strikes(Fault::DefinitionsChange) {
            sleep(world.up_to(2000)).await;
        }
    }
}

/// After a while, someone accepts whichever of the server's tools have changed.
async fn accept(world: Rc<World>, server: &'static str) {
    world.delay(6000).await;
    let sidecar = world.sidecar().await;
    let acceptance = Acceptance { server: server.into(), tool: None, digest: None, actor: "ops".to_owned() };
    sidecar.while_alive(sidecar.gate.accept_tools(acceptance)).await;
}

/// Lists them through any process, and returns whether the ledger has this version then.
async fn list(world: &World, server: &'static str, version: u64) -> Option<bool> {
    let sidecar = world.sidecar().await;
    let (connection, _) =
        Connection::open(world, Rc::clone(&sidecar), server, PRINCIPALS[0], Side::Sessionless);
    let request = request(world.number(), "tools/list", &json!({ "_meta": modern_meta(&json!({})) }));
    let tools: Vec<_> =
        [READ, SYNC, WRITE, DELETE, HIDDEN].iter().map(|tool| definition(tool, version)).collect();
    let response = response(&request, &json!({ "resultType": "complete", "tools": tools }));
    let listing = async {
        let (calls, relayed) = connection.host_sends(&request);
        outcome(relayed, Released::Forward).await;
        outcome(connection.server_sends(&response, Arrival::Reply(&calls)), Released::Respond).await;
        sidecar.ledger.read(move |tx| tx.tool_definition(&server.into(), WRITE)).await
    };
    let known = sidecar.while_alive(listing).await?.ok()??;
    Some(serde_json::from_slice(&known).ok() == definition(WRITE, version))
}
