//! An `assent` command at a pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::time::Duration;

use tokio::process::Child;
use tokio::sync::watch;

use super::{Home, within};

/// assent takes a key for an answer only when the question has been on the screen for half a second.
const READING_TIME: Duration = Duration::from_millis(600);

pub struct Terminal {
    child: Child,
    keys: File,
    screen: watch::Receiver<Vec<u8>>,
    /// How much of the screen the test has seen.
    seen: usize,
}

impl Terminal {
    pub fn open(home: &Home, args: &[&str]) -> Self {
        let pair = nix::pty::openpty(None, None).unwrap();
        let side = || pair.slave.try_clone().unwrap();
        let child = home.assent(args).stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        let keys = File::from(pair.master);
        let (mut output, (writer, screen)) = (keys.try_clone().unwrap(), watch::channel(Vec::new()));
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut buffer) {
                writer.send_modify(|screen| screen.extend(&buffer[..count]));
            }
        });
        Self { child, keys, screen, seen: 0 }
    }

    /// Waits for `text`, and returns all that was printed since the last wait, up to its end.
    pub async fn shows(&mut self, text: &str) -> String {
        let (what, seen) = (format!("`{text}` at the terminal"), self.seen);
        let find = |screen: &[u8]| memchr::memmem::find(&screen[seen..], text.as_bytes());
        let screen = within(&what, self.screen.wait_for(|screen| find(screen).is_some())).await.unwrap();
        self.seen += find(&screen).unwrap() + text.len();
        String::from_utf8_lossy(&screen[seen..self.seen]).into_owned()
    }

    pub fn write(&mut self, text: &str) {
        self.keys.write_all(text.as_bytes()).unwrap();
    }

    /// Waits for a question, reads it as a person would, and presses a key. Returns what led up to it.
    pub async fn answer(&mut self, question: &str, key: &str) -> String {
        let shown = self.shows(question).await;
        tokio::time::sleep(READING_TIME).await;
        self.write(key);
        shown
    }

    pub async fn exit_code(&mut self) -> Option<i32> {
        within("assent to exit", self.child.wait()).await.unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the terminal\n{}", String::from_utf8_lossy(&self.screen.borrow()));
        }
    }
}
