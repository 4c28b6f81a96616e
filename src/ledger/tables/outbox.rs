//! The webhook's outbox. An event is written in the transaction that causes it, and leaves when it is acknowledged.
//!
//! A webhook's reply can approve, so an event is signed with where it goes. Otherwise whoever can write the database
//! could have one approval polled for at the address of another, which has been approved.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pin::ToolChanges;
use crate::id::{ApprovalId, Digest, OwnerId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{FromValue, ToValue, Value, int, params};
use crate::ledger::{Result, Tx};
use crate::text::{Visible, named_enum};
use crate::time::Time;

named_enum! {
    /// The events of a webhook.
    pub enum Notice {
        Requested = "approval.requested",
        Closed = "approval.closed",
        ToolChanged = "tool.changed",
    }
}

impl ToValue for Notice {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.name().into())
    }
}

impl FromValue for Notice {
    fn from_value(value: Value<'_>) -> Option<Self> {
        String::from_value(value)?.parse().ok()
    }
}

/// What an event is about.
#[derive(Clone, Debug)]
pub enum Topic {
    Approval(ApprovalId),
    Tools(ToolChanges),
}

impl Topic {
    pub fn id(&self) -> &str {
        match self {
            Self::Approval(id) => id.as_str(),
            Self::Tools(changes) => changes.id.as_str(),
        }
    }

    pub const fn approval(&self) -> Option<&ApprovalId> {
        match self {
            Self::Approval(id) => Some(id),
            Self::Tools(_) => None,
        }
    }
}

/// One event that is due.
#[derive(Clone, Debug)]
pub struct OutboxEvent {
    pub topic: Topic,
    pub notice: Notice,
    /// How often it has been sent, or polled for, before.
    pub attempts: u32,
    /// Where to poll, once the event has been acknowledged with a `Location`.
    pub poll: Option<String>,
    /// The webhook that it is for.
    pub target: Digest,
}

/// What the column `poll` holds in a signed ledger. In any other, it holds the address alone.
#[derive(Serialize, Deserialize)]
struct SignedPoll {
    #[serde(rename = "poll")]
    poll: Option<String>,
}

/// Which of one webhook's events to look at.
#[derive(Clone, Copy)]
pub struct Upcoming {
    pub target: Digest,
    /// Those that are due by this time.
    pub by: Time,
    pub limit: usize,
}

static UPCOMING: Lookup<(Time, OutboxEvent)> = Lookup::new(
    "SELECT due, approval, event, attempts, poll, record, target FROM outbox WHERE target = ?1 AND due <= ?2 \
     ORDER BY due LIMIT ?3",
    |row| {
        let topic = match row.get::<Option<String>>(5)? {
            Some(record) => Topic::Tools(serde_json::from_str(&record)?),
            None => Topic::Approval(row.get(1)?),
        };
        Ok((
            row.get(0)?,
            OutboxEvent {
                topic,
                notice: row.get(2)?,
                attempts: row.get(3)?,
                poll: row.get(4)?,
                target: row.get(6)?,
            },
        ))
    },
);

impl Tx<'_> {
    /// With no webhook, there are no events.
    pub fn post(&self, topic: &Topic, webhook: Option<Digest>, notice: Notice, now: Time) -> Result<()> {
        let Some(target) = webhook else { return Ok(()) };
        let record = match topic {
            Topic::Approval(_) => None,
            Topic::Tools(changes) => Some(serde_json::to_string(changes)?),
        };
        let poll = self.stored_poll(topic, notice, target, None)?;
        self.send(
            "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4, 0, ?5, NULL, ?6)",
            params![topic.id(), notice, target, now, poll, record],
        )?;
        self.amend(&UPCOMING, params![target], |events| {
            events.push((
                now,
                OutboxEvent { topic: topic.clone(), notice, attempts: 0, poll: poll.clone(), target },
            ));
        });
        self.worker.posted.set(true);
        Ok(())
    }

    fn upcoming(&self, which: Upcoming) -> Result<Vec<(Time, OutboxEvent)>> {
        self.look_up(&UPCOMING, params![which.target, which.by, int(which.limit)])
    }

    /// When the first of those events is due.
    pub fn next_due(&self, which: Upcoming) -> Result<Option<Time>> {
        Ok(self.upcoming(which)?.iter().map(|(due, _)| *due).min())
    }

    /// Takes those of the events that are due now, so that no other process sends them while the `lease` lasts.
    pub fn claim(&self, which: Upcoming, now: Time, lease: Duration) -> Result<Vec<OutboxEvent>> {
        let due = self.upcoming(which)?.into_iter().filter(|(due, _)| *due <= now);
        let mut claimed = Vec::new();
        for (_, stored) in due.take(which.limit) {
            let Some(event) = self.trusted_event(stored)? else { continue };
            let sql = "UPDATE outbox SET due = ?3, owner = ?4 WHERE approval = ?1 AND event = ?2";
            self.send(sql, params![event.topic.id(), event.notice, now + lease, self.owner()?])?;
            self.note_not_upcoming(&event.topic, event.notice);
            claimed.push(event);
        }
        Ok(claimed)
    }

    fn stored_poll(
        &self,
        topic: &Topic,
        notice: Notice,
        target: Digest,
        poll: Option<String>,
    ) -> Result<Option<String>> {
        if !self.worker.signer.has_key() {
            return Ok(poll);
        }
        let place = ["outbox", topic.id(), notice.name(), &target.to_string()];
        Ok(Some(self.worker.signer.sign_record(&place, serde_json::to_string(&SignedPoll { poll })?)))
    }

    /// Undoes [`Tx::stored_poll`]. An event that no trusted key has signed is discarded.
    fn trusted_event(&self, stored: OutboxEvent) -> Result<Option<OutboxEvent>> {
        if !self.worker.signer.has_key() {
            return Ok(Some(stored));
        }
        let place = ["outbox", stored.topic.id(), stored.notice.name(), &stored.target.to_string()];
        let record = stored.poll.as_deref().unwrap_or_default();
        if self.worker.signer.trusts_record(&place, record) {
            let SignedPoll { poll } = serde_json::from_str(record)?;
            return Ok(Some(OutboxEvent { poll, ..stored }));
        }
        self.discard(&stored.topic, stored.notice)?;
        self.after_commit(move || {
            let id = Visible::name(stored.topic.id());
            tracing::error!(
                key = "ledger.trusted_keys",
                "the webhook's event for {id} is not signed, and so is dropped"
            );
        });
        Ok(None)
    }

    pub fn reschedule(&self, event: &OutboxEvent, due: Time) -> Result<()> {
        let sql = "UPDATE outbox SET due = ?3, attempts = ?4, poll = ?5, owner = NULL \
                   WHERE approval = ?1 AND event = ?2";
        // It may be upcoming still. Whoever reschedules it looks at the outbox again afterwards.
        self.note_not_upcoming(&event.topic, event.notice);
        let poll = self.stored_poll(&event.topic, event.notice, event.target, event.poll.clone())?;
        self.send(sql, params![event.topic.id(), event.notice, due, event.attempts, poll])
    }

    pub fn discard(&self, topic: &Topic, notice: Notice) -> Result<()> {
        self.note_not_upcoming(topic, notice);
        self.send("DELETE FROM outbox WHERE approval = ?1 AND event = ?2", params![topic.id(), notice])
    }

    fn note_not_upcoming(&self, topic: &Topic, notice: Notice) {
        self.amend(&UPCOMING, params![], |events| {
            events.retain(|(_, event)| event.notice != notice || event.topic.id() != topic.id());
        });
    }

    /// Makes every event due.
    pub fn hasten_outbox(&self, now: Time) -> Result<()> {
        self.worker.posted.set(true);
        self.execute("UPDATE outbox SET due = ?1 WHERE due > ?1", params![now]).map(drop)
    }

    /// Makes the events that a dead process had claimed due again.
    pub fn release_claims(&self, owner: &OwnerId, now: Time) -> Result<()> {
        self.worker.posted.set(true);
        self.execute("UPDATE outbox SET due = ?2, owner = NULL WHERE owner = ?1", params![owner, now])
            .map(drop)
    }
}
