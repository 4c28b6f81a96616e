//! The hosts that `wrap` knows: where each keeps its file, where that lists the servers, and how it writes one.

use std::path::PathBuf;

use etcetera::BaseStrategy;

use self::Place::{Application, ClaudePackage, Config, Home, Movable, Project};

pub struct Host {
    pub name: &'static str,
    places: &'static [Place],
    /// The keys that lead to each list of servers. `*` stands for every key, which then names a project.
    pub sections: &'static [&'static [&'static str]],
    pub dialect: Dialect,
}

pub const HOSTS: [Host; 10] = [
    Host {
        name: "Claude Desktop",
        places: &[
            Application("Claude/claude_desktop_config.json"),
            ClaudePackage("claude_desktop_config.json"),
        ],
        sections: &[&["mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Claude Code",
        places: &[
            Movable { variable: "CLAUDE_CONFIG_DIR", usual: "", file: ".claude.json" },
            Project(".mcp.json"),
        ],
        sections: &[&["mcpServers"], &["projects", "*", "mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Codex",
        places: &[
            Movable { variable: "CODEX_HOME", usual: ".codex", file: "config.toml" },
            Project(".codex/config.toml"),
        ],
        sections: &[&["mcp_servers"]],
        dialect: Dialect::Codex,
    },
    Host {
        name: "Copilot CLI",
        places: &[Movable { variable: "COPILOT_HOME", usual: ".copilot", file: "mcp-config.json" }],
        sections: &[&["mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Cursor",
        places: &[Home(".cursor/mcp.json"), Project(".cursor/mcp.json")],
        sections: &[&["mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Gemini CLI",
        places: &[
            Movable { variable: "GEMINI_CLI_HOME", usual: "", file: ".gemini/settings.json" },
            Project(".gemini/settings.json"),
        ],
        sections: &[&["mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "opencode",
        places: &[
            Movable { variable: "XDG_CONFIG_HOME", usual: ".config", file: "opencode/opencode.json" },
            Movable { variable: "XDG_CONFIG_HOME", usual: ".config", file: "opencode/opencode.jsonc" },
            Project("opencode.json"),
            Project("opencode.jsonc"),
        ],
        sections: &[&["mcp"]],
        dialect: Dialect::Opencode,
    },
    Host {
        name: "VS Code",
        places: &[
            Application("Code/User/mcp.json"),
            Application("Code/User/settings.json"),
            Project(".vscode/mcp.json"),
        ],
        // In `mcp.json`, in two spellings in `settings.json`, and in a `.code-workspace`.
        sections: &[&["servers"], &["mcp", "servers"], &["mcp.servers"], &["settings", "mcp", "servers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Windsurf",
        places: &[Home(".codeium/windsurf/mcp_config.json")],
        sections: &[&["mcpServers"]],
        dialect: Dialect::Usual,
    },
    Host {
        name: "Zed",
        places: &[Config("zed/settings.json"), Project(".zed/settings.json")],
        sections: &[&["context_servers"]],
        dialect: Dialect::Usual,
    },
];

/// How a host writes one server.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `command`, `args` and `env`; or a URL and `headers`.
    Usual,
    /// The same in TOML, where an HTTP server's secrets can also be named as [variables](super::inherited).
    Codex,
    /// `command` is a list of the program and its arguments.
    Opencode,
}

impl Dialect {
    pub fn env(self) -> &'static str {
        if self == Self::Opencode { "environment" } else { "env" }
    }

    pub fn headers(self) -> &'static str {
        if self == Self::Codex { "http_headers" } else { "headers" }
    }

    /// The `type` of a server that the host starts.
    pub fn stdio_type(self) -> &'static str {
        if self == Self::Opencode { "local" } else { "stdio" }
    }

    /// The usual `type` of an HTTP server.
    pub fn http_type(self) -> &'static str {
        if self == Self::Opencode { "remote" } else { "http" }
    }

    /// The settings of an HTTP server that assent cannot take over.
    pub fn hosts_own(self) -> &'static [&'static str] {
        match self {
            Self::Usual => &["headersHelper", "authProviderType", "oauthClientId"],
            // Codex refuses its whole file if one of these stands beside a `command`.
            Self::Codex => &["http_headers_helper", "oauth", "oauth_resource", "auth"],
            Self::Opencode => &[],
        }
    }
}

enum Place {
    Home(&'static str),
    /// In the current folder.
    Project(&'static str),
    /// In `~/.config`, or in `%APPDATA%`.
    Config(&'static str),
    /// The same, but on macOS in `~/Library/Application Support`.
    Application(&'static str),
    /// In the folder that `variable` names, or else in the home folder's `usual`.
    Movable {
        variable: &'static str,
        usual: &'static str,
        file: &'static str,
    },
    /// In the private copy of `%APPDATA%\Claude` that Windows gives Claude Desktop's MSIX package.
    ClaudePackage(&'static str),
}

impl Host {
    /// The files that it has on this machine, for this user and the current folder.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.places.iter().filter_map(Place::path).filter(|file| file.is_file())
    }
}

impl Place {
    fn path(&self) -> Option<PathBuf> {
        let folders = etcetera::choose_base_strategy().ok()?;
        let home = folders.home_dir();
        let path = match self {
            Home(file) => home.join(file),
            Project(file) => PathBuf::from(file),
            Application(file) if cfg!(target_os = "macos") => {
                home.join("Library/Application Support").join(file)
            }
            Config(file) | Application(file) => folders.config_dir().join(file),
            Movable { variable, usual, file } => {
                let moved = std::env::var_os(variable).filter(|folder| !folder.is_empty());
                moved.map_or_else(|| home.join(usual), PathBuf::from).join(file)
            }
            ClaudePackage(file) => {
                // On Windows, the cache folder is `%LOCALAPPDATA%`.
                let mut packages = folders.cache_dir().join("Packages").read_dir().ok()?.flatten();
                let claude =
                    packages.find(|package| package.file_name().to_string_lossy().starts_with("Claude_"))?;
                claude.path().join("LocalCache/Roaming/Claude").join(file)
            }
        };
        std::path::absolute(path).ok()
    }
}
