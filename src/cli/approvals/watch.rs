//! `assent approvals watch`

use std::collections::HashSet;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::describe::{describe, state};
use super::keyboard::{Keyboard, QUIT, is_at_terminal};
use super::review::{find, links};
use super::turn::Turn;
use crate::approval::ApprovalView;
use crate::cli::context::{Context, Handles, NoLedger};
use crate::cli::outcome::Result;
use crate::cli::output::{self, Format, note, say};
use crate::id::{self, ApprovalId};
use crate::ledger::{ApprovalState, Ledger};
use crate::text::count;

const LOOK: Duration = Duration::from_millis(100);
/// The least time between two rings of the bell.
const BETWEEN_RINGS: Duration = Duration::from_secs(2);
const NEXT: char = 'n';
const BACK: char = 'b';

pub async fn run(format: Format, context: &mut Context) -> Result {
    let config = context.source.load()?;
    if Ledger::is_missing(&config.ledger) {
        note(format!("assent: {}. Waiting for it.", NoLedger::of(&config)));
        while Ledger::is_missing(&config.ledger) {
            sleep(LOOK).await;
        }
    }
    let handles = context.start(&config)?;
    let links = links(&config, &handles.ledger).await?;
    let mut queue = Queue { handles: handles.clone(), open: Vec::new(), shown: HashSet::new() };
    if !format.json && is_at_terminal() {
        return Desk { queue, keyboard: Keyboard::new(), turn: None, silent_until: Instant::now() }
            .run()
            .await;
    }
    note("Waiting for approvals.");
    loop {
        queue.refresh().await?;
        while let Some(view) = queue.next().await? {
            if format.json {
                output::json([view.data(&links, handles.clock.now())])?;
            } else {
                describe(&view, handles.clock.now())?;
                say("")?;
            }
        }
        sleep(LOOK).await;
    }
}

/// The open approvals, each once and oldest first.
struct Queue {
    handles: Handles,
    open: Vec<ApprovalId>,
    /// Those of them that have been handed out.
    shown: HashSet<ApprovalId>,
}

impl Queue {
    /// Returns whether any approval has opened since the last time.
    async fn refresh(&mut self) -> Result<bool> {
        let now = self.handles.clock.now();
        let open = self.handles.ledger.read(move |tx| tx.open_approval_ids(now)).await?;
        let before: HashSet<_> = std::mem::replace(&mut self.open, open).into_iter().collect();
        self.shown = self.open.iter().filter(|id| self.shown.contains(id)).cloned().collect();
        Ok(self.open.iter().any(|id| !before.contains(id)))
    }

    async fn next(&mut self) -> Result<Option<ApprovalView>> {
        let Some(id) = self.open.iter().find(|id| !self.shown.contains(id)) else { return Ok(None) };
        self.shown.insert(id.clone());
        find(&self.handles.ledger, id).await.map(Some)
    }
}

/// Shows one approval at a time, until it is decided here or elsewhere, or skipped.
struct Desk {
    queue: Queue,
    keyboard: Keyboard,
    turn: Option<Turn>,
    silent_until: Instant,
}

impl Desk {
    async fn run(mut self) -> Result {
        let outcome = self.take_turns().await;
        let ended = self.end_turn();
        self.keyboard.finish().await;
        outcome.and(ended).map(|()| ExitCode::SUCCESS)
    }

    async fn take_turns(&mut self) -> Result<()> {
        let mut is_idle = false;
        loop {
            self.follow_turn().await?;
            if self.queue.refresh().await? {
                self.ring()?;
            }
            if self.turn.is_none() {
                if let Some(view) = self.queue.next().await? {
                    self.start_turn(view)?;
                } else if !is_idle {
                    self.say_idle()?;
                }
            }
            is_idle = self.turn.is_none();
            match self.keyboard.key_within(LOOK).await? {
                Some(QUIT) => return Ok(()),
                Some(key) => self.press(key).await?,
                None => {}
            }
        }
    }

    fn ring(&mut self) -> io::Result<()> {
        if Instant::now() < self.silent_until {
            return Ok(());
        }
        self.silent_until = Instant::now() + BETWEEN_RINGS;
        io::stdout().write_all(b"\x07")?;
        io::stdout().flush()
    }

    fn say_idle(&self) -> io::Result<()> {
        match self.queue.open.len() {
            0 => say("\nWaiting for approvals.  [q] quit"),
            skipped => say(format!(
                "\nWaiting for approvals.  [b] back to {}  [q] quit",
                count(skipped, "skipped one")
            )),
        }
    }

    fn start_turn(&mut self, view: ApprovalView) -> Result<()> {
        let behind = self.queue.open.len() - self.queue.shown.len();
        let more = if behind == 0 { String::new() } else { format!(", and {behind} more after it") };
        say(format!("\n──── {}{more} ────", id::short(view.approval.id.as_str())))?;
        describe(&view, self.queue.handles.clock.now())?;
        self.turn = Some(Turn::new(view));
        Ok(self.show_menu()?)
    }

    fn show_menu(&mut self) -> io::Result<()> {
        let Some(turn) = &self.turn else { return Ok(()) };
        let mut menu = String::new();
        for (key, words, _) in turn.menu() {
            // The ways to refuse get a line of their own, so that neither line is wider than a terminal.
            let gap = if key == 'd' { "\n" } else { "  " };
            menu.extend([gap, &format!("[{key}] {words}")]);
        }
        self.keyboard.ask(&format!("{}  [n] next  [q] quit", menu.trim_start()))
    }

    /// Ends the turn if its approval has been closed or changed elsewhere.
    async fn follow_turn(&mut self) -> Result<()> {
        let Some(turn) = &self.turn else { return Ok(()) };
        let (id, digest) = (turn.view.approval.id.clone(), turn.view.approval.digest);
        let now = self.queue.handles.clock.now();
        let Some(latest) = self.queue.handles.ledger.read(move |tx| tx.approval(&id)).await? else {
            return self.end_turn();
        };
        let name = id::short(latest.id.as_str());
        if latest.state_at(now) != ApprovalState::Open {
            say(format!("{name} is {}.", state(&latest, now)))?;
        } else if latest.digest != digest {
            say(format!("Another reviewer has changed {name}."))?;
            self.queue.shown.remove(&latest.id);
        } else {
            return Ok(());
        }
        self.end_turn()
    }

    async fn press(&mut self, key: char) -> Result<()> {
        let Some(turn) = &mut self.turn else {
            if key == BACK {
                self.queue.shown.clear();
            }
            return Ok(());
        };
        if key == NEXT {
            say(format!("{} stays open.", id::short(turn.view.approval.id.as_str())))?;
            return self.end_turn();
        }
        let Some((_, _, step)) = turn.menu().into_iter().find(|(offered, ..)| *offered == key) else {
            self.keyboard.ignore_stray();
            return Ok(());
        };
        match turn.take(step, &self.queue.handles).await {
            Ok(true) => return self.end_turn(),
            Ok(false) => {}
            Err(error) => say(format!("assent: {error}"))?,
        }
        // It may have closed while the reviewer was writing.
        self.follow_turn().await?;
        Ok(self.show_menu()?)
    }

    fn end_turn(&mut self) -> Result<()> {
        self.turn.take().map_or(Ok(()), Turn::end)
    }
}
