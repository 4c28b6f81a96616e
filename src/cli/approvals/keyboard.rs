//! The reviewer's keys and lines.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use console::{Key, Term};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::{Instant, timeout};

use crate::cli::outcome::Result;
use crate::cli::output::say;
use crate::text::Visible;

/// A key that comes this soon after a question, or after a stray key, was meant for something else. So a sentence
/// that is typed or pasted into the wrong window decides nothing.
const UNREAD: Duration = Duration::from_millis(500);
pub const QUIT: char = 'q';

pub fn is_at_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

pub struct Keyboard {
    /// A read cannot be interrupted, so one that is in progress is kept for the next call.
    read: Option<JoinHandle<io::Result<Key>>>,
    deaf_until: Instant,
    has_explained: bool,
}

impl Keyboard {
    pub fn new() -> Self {
        Self { read: None, deaf_until: Instant::now(), has_explained: false }
    }

    /// Prints a question, and takes no key for its answer until it can have been read.
    pub fn ask(&mut self, question: &str) -> io::Result<()> {
        self.ignore_stray();
        self.has_explained = false;
        say(question)
    }

    /// Notes that the last key answered nothing.
    pub fn ignore_stray(&mut self) {
        self.deaf_until = Instant::now() + UNREAD;
    }

    /// The next key that was meant, if one comes within `wait`. [`QUIT`] always counts, and Ctrl-C and Ctrl-D are it.
    pub async fn key_within(&mut self, wait: Duration) -> Result<Option<char>> {
        let read = self.read.get_or_insert_with(|| spawn_blocking(|| Term::stdout().read_key_raw()));
        let Ok(key) = timeout(wait, read).await else { return Ok(None) };
        self.read = None;
        let key = match key?? {
            Key::Char(QUIT | '\u{4}') | Key::CtrlC => return Ok(Some(QUIT)),
            Key::Char(key) => key,
            _ => '\n',
        };
        if Instant::now() >= self.deaf_until {
            return Ok(Some(key));
        }
        self.ignore_stray();
        if !self.has_explained {
            self.has_explained = true;
            say("A key counts only after half a second without one.")?;
        }
        Ok(None)
    }

    pub async fn confirm(&mut self, question: &str) -> Result<bool> {
        self.ask(&format!("{question} [y/N]"))?;
        loop {
            if let Some(key) = self.key_within(UNREAD).await? {
                return Ok(key == 'y' || key == 'Y');
            }
        }
    }

    /// A read in progress has the terminal in raw mode, and only its end puts that right.
    pub async fn finish(self) {
        if let Some(read) = self.read {
            drop(say("Something has failed. Press any key to see what."));
            drop(read.await);
        }
    }
}

/// One line, without its end. `None` after Ctrl-D.
pub async fn line(prompt: &str) -> Result<Option<String>> {
    write!(io::stdout(), "{}", Visible::block(prompt))?;
    io::stdout().flush()?;
    let read = spawn_blocking(|| {
        let mut line = Vec::new();
        io::BufRead::read_until(&mut io::stdin().lock(), b'\n', &mut line).map(|_| line)
    });
    let line = read.await??;
    if !line.ends_with(b"\n") {
        say("")?;
        return Ok(None);
    }
    Ok(Some(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned()))
}
