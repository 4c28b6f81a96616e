//! The program that shows a notification on each system. What it shows is always data, and never part of a script.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use tokio::process::Command;

use crate::text::Visible;

/// The most characters of an approval's own words.
const LONGEST: usize = 200;
const HINT: &str = "Decide it with: assent approvals watch";

const APPLESCRIPT: &str = "on run words_\n\
    display notification (item 2 of words_) with title (item 1 of words_)\n\
    end run";

/// Windows shows toasts only for a registered app, and PowerShell is one.
const POWERSHELL: &str = "$ErrorActionPreference = 'Stop'; \
    $manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, ContentType = WindowsRuntime]; \
    $toast = $manager::GetTemplateContent('ToastText02'); \
    $lines = $toast.GetElementsByTagName('text'); \
    $lines.Item(0).AppendChild($toast.CreateTextNode($env:NOTICE_TITLE)); \
    $lines.Item(1).AppendChild($toast.CreateTextNode($env:NOTICE_BODY)); \
    $app = '{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\v1.0\\powershell.exe'; \
    $manager::CreateToastNotifier($app).Show([Windows.UI.Notifications.ToastNotification]::new($toast))";

pub enum Desktop {
    /// With the address of the session's D-Bus.
    Freedesktop(OsString),
    Mac,
    Windows,
}

impl Desktop {
    pub fn find() -> Option<Self> {
        if cfg!(target_os = "macos") {
            Some(Self::Mac)
        } else if cfg!(windows) {
            Some(Self::Windows)
        } else {
            session_bus().map(Self::Freedesktop)
        }
    }

    /// `title` is assent's own words. `about` may have a server's.
    pub fn command(&self, title: &str, about: &str) -> Command {
        let body = format!("{}\n{HINT}", Visible::line(about, LONGEST));
        match self {
            Self::Freedesktop(bus) => {
                let mut command = Command::new("notify-send");
                command.env("DBUS_SESSION_BUS_ADDRESS", bus);
                command.args(["--app-name=assent", "--", title, &without_markup(&body)]);
                command
            }
            Self::Mac => {
                let mut command = Command::new("/usr/bin/osascript");
                command.args(["-e", APPLESCRIPT, "--", title, &body]);
                command
            }
            Self::Windows => {
                // A host may pass on no `PATH`.
                let root = env::var_os("SystemRoot").map_or_else(|| r"C:\Windows".into(), PathBuf::from);
                let mut command = Command::new(root.join(r"System32\WindowsPowerShell\v1.0\powershell.exe"));
                command.args(["-NoProfile", "-NonInteractive", "-Command", POWERSHELL]);
                command.env("NOTICE_TITLE", title).env("NOTICE_BODY", body);
                command
            }
        }
    }
}

/// Hosts strip the variables that name the bus. A login session still has its socket in the user's runtime folder.
fn session_bus() -> Option<OsString> {
    if let Some(address) = env::var_os("DBUS_SESSION_BUS_ADDRESS").filter(|address| !address.is_empty()) {
        return Some(address);
    }
    let folder = env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
    #[cfg(target_os = "linux")]
    let folder = folder.or_else(|| Some(format!("/run/user/{}", nix::unistd::getuid()).into()));
    let socket = folder?.join("bus");
    if socket.exists() { Some(format!("unix:path={}", socket.display()).into()) } else { None }
}

/// A notification's body is markup. Before that, `notify-send` reads C's escapes in it, so `\074` would become `<`.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', r"\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_script_has_a_servers_words_in_it() {
        let words = r#"'; exit; " & (do shell script "id") $(id)"#;
        let body = format!("{words}\n{HINT}");

        let mac = Desktop::Mac.command("title", words);
        assert_eq!(mac.as_std().get_args().collect::<Vec<_>>(), ["-e", APPLESCRIPT, "--", "title", &body]);

        let windows = Desktop::Windows.command("title", words);
        assert_eq!(windows.as_std().get_args().last().unwrap(), POWERSHELL);
        assert!(windows.as_std().get_envs().any(|(_, value)| value.unwrap() == body.as_str()));
    }
}
