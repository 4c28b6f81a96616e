//! Telling the person at this machine that an approval has opened: `approvals.notify`.
//!
//! Only the process that opened an approval hears of it, so each is told once however many processes share the ledger.
//! One notice is given at a time, on a task of its own, so a slow program delays only later notices.

mod desktop;

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use bytes::Bytes;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::mpsc::Receiver;
use tokio::time::{sleep, timeout};

use self::desktop::Desktop;
use super::{ApprovalView, Links, headline, notice};
use crate::config::{self, Config, Live, Notify, WebhookFormat};
use crate::id::ApprovalId;
use crate::ledger::{Ledger, LedgerError, Notice};
use crate::net::withhold_secrets;
use crate::time::Clock;

/// Asks that arrive together get one notice, and one that a webhook decides at once gets none.
const SETTLE: Duration = Duration::from_millis(250);
/// The time between two notices. It doubles for as long as approvals keep opening in it.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_mins(1);
/// How long a program may take before it is ended.
const PATIENCE: Duration = Duration::from_secs(30);
/// Tells a command how many approvals are open, since one notice may stand for several.
const WAITING_VARIABLE: &str = "ASSENT_WAITING";

pub struct Notifier {
    pub ledger: Ledger,
    pub clock: Clock,
    pub config: Live,
    /// Whether a config that says nothing means the desktop.
    pub is_on_by_default: bool,
}

/// What one notice is about.
struct News {
    /// The oldest of the new approvals that are still open.
    first: ApprovalId,
    /// How many are open in the whole ledger.
    waiting: usize,
}

impl Notifier {
    pub async fn run(self, mut opened: Receiver<ApprovalId>) {
        let mut pause = SHORTEST_PAUSE;
        let mut last_failure = None;
        while let Some(first) = opened.recv().await {
            sleep(SETTLE).await;
            let mut new = HashSet::from([first]);
            while let Ok(id) = opened.try_recv() {
                new.insert(id);
            }
            // A program that is missing would otherwise be reported with every approval.
            let failure = self.tell(&new).await.err();
            if let Some(why) = &failure
                && failure != last_failure
            {
                tracing::warn!(key = "approvals.notify", "nobody was told of an approval: {why}");
            }
            last_failure = failure;
            sleep(pause).await;
            pause = if opened.is_empty() { SHORTEST_PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
        }
    }

    async fn tell(&self, new: &HashSet<ApprovalId>) -> Result<(), String> {
        let config = self.config.load_full();
        match &config.settings.approvals.notify {
            Some(Notify::Command(words)) => self.tell_command(words, new, &config).await,
            Some(Notify::Desktop) => {
                let desktop = Desktop::find().ok_or("there is no desktop session")?;
                self.tell_desktop(&desktop, new, &config).await
            }
            None if self.is_on_by_default => match Desktop::find() {
                Some(desktop) => self.tell_desktop(&desktop, new, &config).await,
                None => Ok(()),
            },
            Some(Notify::Off) | None => Ok(()),
        }
    }

    /// `None` if every new approval has closed by now.
    async fn news(&self, new: &HashSet<ApprovalId>) -> Result<Option<News>, String> {
        let now = self.clock.now();
        let open = self.ledger.read(move |tx| tx.open_approval_ids(now)).await;
        let open = open.map_err(|error| error.to_string())?;
        let waiting = open.len();
        Ok(open.into_iter().find(|id| new.contains(id)).map(|first| News { first, waiting }))
    }

    /// The notice has no prompt in it: a locked screen shows it, and `ps` shows its program's arguments.
    async fn tell_desktop(
        &self,
        desktop: &Desktop,
        new: &HashSet<ApprovalId>,
        config: &Config,
    ) -> Result<(), String> {
        let Some(News { first, waiting }) = self.news(new).await? else { return Ok(()) };
        let approval = self.ledger.read(move |tx| tx.approval(&first)).await;
        let Some(approval) = approval.map_err(|error| error.to_string())? else { return Ok(()) };
        let title = match waiting {
            1 => "assent: an approval waits".to_owned(),
            _ => format!("assent: {waiting} approvals wait"),
        };
        let mut command = desktop.command(&title, &headline(&approval));
        withhold_secrets(&mut command, &config.variables);
        finish(command, Bytes::new()).await
    }

    async fn tell_command(
        &self,
        words: &[String],
        new: &HashSet<ApprovalId>,
        config: &Config,
    ) -> Result<(), String> {
        let Some(News { first, waiting }) = self.news(new).await? else { return Ok(()) };
        let Some((program, arguments)) = words.split_first() else { return Ok(()) };
        let Some(event) = self.event(first, config).await.map_err(|error| error.to_string())? else {
            return Ok(());
        };
        let folder = config.file.as_deref().and_then(Path::parent).map(|folder| Path::new(".").join(folder));
        let located = config::Command { program: program.clone(), cwd: folder, ..config::Command::default() };
        let mut command = Command::new(located.locate()?);
        withhold_secrets(&mut command, &config.variables);
        command.args(arguments).env(WAITING_VARIABLE, waiting.to_string());
        if let Some(folder) = &located.cwd {
            command.current_dir(folder);
        }
        finish(command, event).await
    }

    /// The event that a webhook would get.
    async fn event(&self, id: ApprovalId, config: &Config) -> Result<Option<Bytes>, LedgerError> {
        let view = self.ledger.read(move |tx| ApprovalView::find(tx, &id)).await?;
        let links = Links::new(&config.settings.admin, None, self.ledger.link_key().await?);
        Ok(view.map(|view| notice::body(Notice::Requested, &view, &links, WebhookFormat::Standard)))
    }
}

/// Runs a program to its end, with `input` on its stdin.
async fn finish(mut command: Command, input: Bytes) -> Result<(), String> {
    let program = command.as_std().get_program().display().to_string();
    // Under `assent run`, stdout carries MCP. Stderr is the log, which must not get the prompt from an echo.
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        command.creation_flags(CREATE_NO_WINDOW);
    }
    let mut child = command.spawn().map_err(|error| format!("cannot start {program}: {error}"))?;
    let ended = timeout(PATIENCE, async {
        if let Some(mut stdin) = child.stdin.take() {
            // A program need not read its input.
            drop(stdin.write_all(&input).await);
        }
        child.wait().await
    });
    match ended.await {
        Ok(Ok(status)) if status.success() => Ok(()),
        Ok(Ok(status)) => Err(format!("{program} failed ({status})")),
        Ok(Err(error)) => Err(format!("{program} was lost: {error}")),
        Err(_) => Err(format!("{program} was ended after {} seconds", PATIENCE.as_secs())),
    }
}
