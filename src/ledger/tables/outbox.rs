//! The webhook's outbox. An event is written in the transaction that causes it, and leaves when it is acknowledged.

use std::time::Duration;

use super::pin::ToolChanges;
use crate::id::{ApprovalId, Digest, OwnerId};
use crate::ledger::lookup::Lookup;
use crate::ledger::store::value::{FromValue, ToValue, Value, int, params};
use crate::ledger::{Result, Tx};
use crate::text::named_enum;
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
    "SELECT due, approval, event, attempts, poll, record FROM outbox WHERE target = ?1 AND due <= ?2 \
     ORDER BY due LIMIT ?3",
    |row| {
        let topic = match row.get::<Option<String>>(5)? {
            Some(record) => Topic::Tools(serde_json::from_str(&record)?),
            None => Topic::Approval(row.get(1)?),
        };
        Ok((
            row.get(0)?,
            OutboxEvent { topic, notice: row.get(2)?, attempts: row.get(3)?, poll: row.get(4)? },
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
        self.send(
            "INSERT INTO outbox VALUES (?1, ?2, ?3, ?4, 0, NULL, NULL, ?5)",
            params![topic.id(), notice, target, now, record],
        )?;
        self.amend(&UPCOMING, params![target], |events| {
            events.push((now, OutboxEvent { topic: topic.clone(), notice, attempts: 0, poll: None }));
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
        let events: Vec<_> = due.map(|(_, event)| event).take(which.limit).collect();
        for event in &events {
            let sql = "UPDATE outbox SET due = ?3, owner = ?4 WHERE approval = ?1 AND event = ?2";
            self.send(sql, params![event.topic.id(), event.notice, now + lease, self.owner()?])?;
            self.note_not_upcoming(&event.topic, event.notice);
        }
        Ok(events)
    }

    pub fn reschedule(&self, event: &OutboxEvent, due: Time) -> Result<()> {
        let sql = "UPDATE outbox SET due = ?3, attempts = ?4, poll = ?5, owner = NULL \
                   WHERE approval = ?1 AND event = ?2";
        // It may be upcoming still. Whoever reschedules it looks at the outbox again afterwards.
        self.note_not_upcoming(&event.topic, event.notice);
        self.send(sql, params![event.topic.id(), event.notice, due, event.attempts, event.poll])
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
