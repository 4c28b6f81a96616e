//! Reviewers who read approvals from the queue: all of them where there is no webhook, and those who vote.

use std::rc::Rc;

use serde_json::Value;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::faults::Fault;
use super::history::Submitted;
use super::reviewer::{make_up_mind, send};
use super::world::World;
use crate::approval::{ApprovalView, Links, Reviewer};
use crate::id::ApprovalId;

const APPROVERS: [&str; 4] = ["dee", "eli", "fay", "gus"];
/// Far more votes than a quorum takes, even when some are lost or cleared.
const TURNS: usize = 10;

/// The approval as the API gives it, if it can be read and is open.
pub async fn read(world: &Rc<World>, id: &str) -> Option<Value> {
    let data = look_up(world, id).await.filter(|data| data["state"] == "open")?;
    world.reviewers.notice(world, &data);
    Some(data)
}

async fn look_up(world: &World, id: &str) -> Option<Value> {
    let (sidecar, id) = (world.sidecar().await, ApprovalId::from(id));
    let found = sidecar.while_alive(sidecar.ledger.read(move |tx| ApprovalView::find(tx, &id))).await;
    let view = found?.ok()??;
    let links = Links::new(&world.config.load().settings.admin, None, String::new());
    serde_json::to_value(view.data(&links, sidecar.clock.now())).ok()
}

pub async fn keep_watching(world: Rc<World>) {
    loop {
        sleep(world.up_to(1500)).await;
        let sidecar = world.sidecar().await;
        let now = sidecar.clock.now();
        let open = sidecar.while_alive(sidecar.ledger.read(move |tx| tx.open_approval_ids(now))).await;
        for id in open.and_then(Result::ok).unwrap_or_default() {
            if !world.reviewers.know_of(id.as_str()) {
                read(&world, id.as_str()).await;
            }
        }
    }
}

/// Has approvers vote until the approval is closed. Two do so at once, so that one's edit crosses the other's vote.
pub fn convene(world: &Rc<World>, id: &str) {
    for _ in 0..2 {
        spawn_local(keep_voting(Rc::clone(world), id.to_owned()));
    }
}

async fn keep_voting(world: Rc<World>, id: String) {
    for _ in 0..TURNS {
        world.delay(600).await;
        let Some(saw) = look_up(&world, &id).await else { continue };
        if saw["state"] != "open" {
            return;
        }
        let mut decision = make_up_mind(&world, &saw);
        if world.strikes(Fault::VoteWithoutDigest) {
            decision.as_object_mut().unwrap().remove("digest");
        }
        let reviewer = next_voter(&world, &saw);
        send(&world, Submitted { saw, decision, reviewer, is_misplaced: false }).await;
    }
}

fn next_voter(world: &World, saw: &Value) -> Reviewer {
    let votes = saw["votes"].as_array().into_iter().flatten();
    let voted: Vec<_> = votes.map(|vote| vote["actor"].as_str().unwrap().to_lowercase()).collect();
    if !voted.is_empty() && world.strikes(Fault::SecondVote) {
        Reviewer::voter(world.pick(&voted).unwrap().to_uppercase())
    } else if world.strikes(Fault::OwnVote) {
        Reviewer::voter(saw["principal"].as_str().unwrap().to_uppercase())
    } else if world.strikes(Fault::NamelessVote) {
        Reviewer::without_vote("admin")
    } else {
        let others: Vec<_> =
            APPROVERS.into_iter().filter(|name| !voted.iter().any(|own| own == name)).collect();
        Reviewer::voter(world.pick(&others).unwrap())
    }
}
