//! Pinning a server's tools, and holding calls to the pins.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::plan::PIN_KEY;
use crate::config::Terms;
use crate::flight::{Event, Flight};
use crate::gate::transaction::FlightTx;
use crate::gate::{Gate, unavailable};
use crate::id::{Digest, ServerName};
use crate::ledger::{Detail, KnownTool, NewReceipt, ReceiptEvent, Result, Tx};
use crate::policy::{Asker, Class, shown_tool_name};
use crate::text::Visible;
use crate::time::Time;
use crate::wire::{Kind, Reason, Refusal};

const CHANGED: &str = "has changed since it was pinned, and no reviewer has accepted that";

/// The refusal for a call of a tool that is not as it was pinned. The first call ends the pinning.
pub(in crate::gate) fn check_pin(
    tx: &Tx<'_>,
    terms: &Terms,
    server: &ServerName,
    name: &str,
    known: Option<&KnownTool>,
    now: Time,
) -> Result<Option<Refusal>> {
    let mut known = known.copied();
    if tx.is_pinning(server)? {
        // If pins were turned on while a host was running, its list came before them, and it may not list again.
        for tool in tx.tools_of(server)? {
            if tool.pinned.is_none() {
                pin_as_listed(tx, server, &tool.name, tool.digest, now)?;
            }
        }
        end_pinning(tx, server, "a tool was called", now)?;
        known = tx.known_tool(server, name)?;
    }
    let fault = match known {
        Some(known) if known.matches_pin() => return Ok(None),
        Some(KnownTool { pinned: Some(_), .. }) => CHANGED,
        Some(_) => "is new, and no reviewer has accepted it",
        None => "has no pin, and assent has not seen it in the server's list of tools",
    };
    Ok(Some(refusal(terms, &shown_tool_name(name), fault)))
}

/// The same, as a call gets its flight. That is a later transaction than its check, so the tool may have changed when
/// there was no flight yet to refuse.
pub(in crate::gate) fn recheck_pin(
    tx: &Tx<'_>,
    terms: &Terms,
    server: &ServerName,
    class: &Class,
) -> Result<Option<Refusal>> {
    if let Class::Tool { name, definition: Some(digest) } = class
        && terms.enforces_pins()
        && !tx.is_current_pin(server, *digest)?
    {
        return Ok(Some(refusal(terms, name, CHANGED)));
    }
    Ok(None)
}

impl Gate {
    /// Holds a further round of a call to its tool's pin. Only the first round has been screened.
    pub async fn check_pin_again(
        &self,
        asker: Asker,
        terms: Arc<Terms>,
        name: String,
    ) -> Result<(), Refusal> {
        let changed = refusal(&terms, &shown_tool_name(&name), CHANGED);
        let server = asker.server.clone();
        let known = self.ledger.read(move |tx| tx.known_tool(&server, &name)).await;
        match known.map_err(|error| unavailable(&asker, &error))? {
            Some(known) if known.pinned.is_some() && !known.matches_pin() => {
                Err(self.refuse(asker, terms, vec![(Kind::Tool, None)], changed).await)
            }
            _ => Ok(()),
        }
    }

    /// Refuses the calls of these tools that have yet to be sent, even if they are approved. Whoever approves one does
    /// so for the tool as it was. `terms` are those under which the change was seen.
    pub(super) fn refuse_waiting_calls(
        &self,
        tx: &Tx<'_>,
        server: &ServerName,
        terms: &Terms,
        changed: &[String],
        now: Time,
    ) -> Result<()> {
        // A flight has its tool's name only as that is shown.
        let changed: BTreeSet<_> = changed.iter().map(|name| shown_tool_name(name)).collect();
        for session in tx.sessions(now)? {
            if session.open_asks == 0 || session.server != *server {
                continue;
            }
            for flight in tx.flights_of_session::<Flight>(&session.id)? {
                let Some(name) = called_tool(&flight).and_then(|name| changed.get(name)) else { continue };
                let open = FlightTx::open(self, tx, flight)?;
                // Processes on one ledger may have different policies. It is enough that either holds the tool to its pin.
                if terms.enforces_pins() || open.terms.enforces_pins() {
                    open.notify(Event::Blocked(refusal(terms, name, CHANGED)))?;
                }
            }
        }
        Ok(())
    }
}

fn called_tool(flight: &Flight) -> Option<&str> {
    match &flight.open_asks().next()?.profile.class {
        Class::Tool { name, .. } => Some(name),
        _ => None,
    }
}

fn refusal(terms: &Terms, shown_name: &str, fault: &str) -> Refusal {
    Reason::ToolChanged.because(format!("the tool {shown_name} {fault}")).key(terms.locate(PIN_KEY))
}

/// `digest` is that of the tool's last definition.
pub(super) fn pin_as_listed(
    tx: &Tx<'_>,
    server: &ServerName,
    name: &str,
    digest: Digest,
    now: Time,
) -> Result<()> {
    let mut entry = receipt(ReceiptEvent::ToolPinned, server, name, digest, now);
    entry.detail.summary = Some(format!("the tool {} is pinned", Visible::name(name)));
    tx.append(&entry)?;
    tx.pin_tool(server, name, now)
}

pub(super) fn end_pinning(tx: &Tx<'_>, server: &ServerName, why: &'static str, now: Time) -> Result<()> {
    let detail = Detail { message: Some(why.to_owned()), ..Detail::default() };
    let entry = NewReceipt::new(ReceiptEvent::PinningEnded, now, detail);
    tx.append(&NewReceipt { server: Some(server.clone()), ..entry })?;
    tx.end_pinning(server)?;
    let server = server.clone();
    tx.after_commit(move || tracing::info!(%server, "the server's tools are pinned, since {why}"));
    Ok(())
}

/// A receipt about one definition of a tool.
pub(super) fn receipt(
    event: ReceiptEvent,
    server: &ServerName,
    name: &str,
    digest: Digest,
    now: Time,
) -> NewReceipt {
    let detail = Detail { kind: Some(Kind::Tool), tool: Some(name.to_owned()), ..Detail::default() };
    NewReceipt { server: Some(server.clone()), digest: Some(digest), ..NewReceipt::new(event, now, detail) }
}
