//! `kampa init`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::IpAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{self, Path, PathBuf};

use super::{HOME_PLACEHOLDER, spell};
use crate::catalog::TOOLS;
use crate::{BlockingTool, Call, Result, failure, say};

const LOOPBACK: &str = "127.0.0.1";
/// Where a portable installation has its copy of the binary.
const OWN_BINARY: &str = "bin/kampa";
const PLAIN: u32 = 0o666;
const EXECUTABLE: u32 = 0o777;

/// A file's name in `config/`, and its text. That may hold `{data}`, `{listen}` and `{reach}`.
type StockFile = (&'static str, &'static str);

const IN_BOTH_LAYOUTS: &[StockFile] = &[
    ("connect-file-sink.properties", include_str!("../../stock/connect-file-sink.properties")),
    ("connect-file-source.properties", include_str!("../../stock/connect-file-source.properties")),
    ("connect-standalone.properties", include_str!("../../stock/connect-standalone.properties")),
    ("consumer.properties", include_str!("../../stock/consumer.properties")),
    ("log4j.properties", include_str!("../../stock/log4j.properties")),
    ("producer.properties", include_str!("../../stock/producer.properties")),
];

const WITHOUT_ZOOKEEPER: &[StockFile] = &[("server.properties", include_str!("../../stock/server.properties"))];

const WITH_ZOOKEEPER: &[StockFile] = &[
    ("server.properties", include_str!("../../stock/zookeeper-server.properties")),
    ("zookeeper.properties", include_str!("../../stock/zookeeper.properties")),
];

/// Lay out bin/ and config/ as a download of Kafka has them.
///
/// Files that are there already are kept. Without --portable, the scripts run this binary where it is now.
#[derive(clap::Args)]
pub(crate) struct Init {
    /// The folder, which also holds the data
    dir: PathBuf,
    /// Follow Kafka 2.1, with ZooKeeper's scripts and file, and not Kafka 4
    #[arg(long)]
    zookeeper: bool,
    /// The name or address that servers listen on; 0.0.0.0 means every interface
    #[arg(long, value_name = "HOST", default_value = LOOPBACK, value_parser = host)]
    listen: String,
    /// Copy this binary in and write no absolute path, so that the folder works wherever it is moved
    #[arg(long)]
    portable: bool,
}

impl BlockingTool for Init {
    fn run(self, _: &Call) -> Result {
        let home = path::absolute(&self.dir)?;
        let data = home.join("data");
        let mut kept = Vec::new();
        let mut add = |name: String, content: &mut dyn Read, mode| {
            let path = home.join(&name);
            match create(&path, content, mode) {
                Ok(()) => {}
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && (path.is_symlink() || path.is_file()) => {
                    kept.push(name);
                }
                Err(error) => return Err(failure!("cannot create {path:?}: {error}; choose a folder you can write")),
            }
            Ok(())
        };
        for (folder, files, mode) in [("config", self.stock_files(&data)?, PLAIN), ("bin", self.scripts()?, EXECUTABLE)]
        {
            for (name, text) in files {
                add(format!("{folder}/{name}"), &mut text.as_bytes(), mode)?;
            }
        }
        if self.portable {
            add(OWN_BINARY.to_owned(), &mut File::open(std::env::current_exe()?)?, EXECUTABLE)?;
        }
        say!("Kampa is laid out in {}.", home.display())?;
        if !kept.is_empty() {
            say!("These were there already, and have been kept: {}.", kept.join(", "))?;
        }
        match kept.iter().any(|name| name == "config/server.properties") {
            true => say!("The data goes where log.dirs in config/server.properties says.")?,
            false => say!("The data goes in {}.", data.display())?,
        }
        if !self.portable {
            say!("If you move the folder, change the paths in config/ too, or the servers start with no data.")?;
        }
        say!("To start it, from that folder:")?;
        if self.zookeeper {
            say!("  bin/zookeeper-server-start.sh -daemon config/zookeeper.properties")?;
        }
        say!("  bin/kafka-server-start.sh config/server.properties")
    }
}

impl Init {
    fn stock_files(&self, data: &Path) -> Result<Vec<(String, String)>> {
        let data = if self.portable { format!("{HOME_PLACEHOLDER}/data") } else { spell(data)? };
        let (listen, reach) = match self.listen.as_str() {
            "0.0.0.0" | "[::]" => ("", "localhost"),
            LOOPBACK => (LOOPBACK, "localhost"),
            host => (host, host),
        };
        let fill = |&(name, text): &StockFile| {
            let text = text.replace("{listen}", listen).replace("{reach}", reach);
            (name.to_owned(), text.replace("{data}", &data))
        };
        let own = if self.zookeeper { WITH_ZOOKEEPER } else { WITHOUT_ZOOKEEPER };
        Ok(own.iter().chain(IN_BOTH_LAYOUTS).map(fill).collect())
    }

    fn scripts(&self) -> Result<Vec<(String, String)>> {
        let binary = match self.portable {
            true => format!("\"{HOME_PLACEHOLDER}/{OWN_BINARY}\""),
            false => format!("'{}'", std::env::current_exe()?.to_string_lossy().replace('\'', r"'\''")),
        };
        let run_class = include_str!("../../stock/kafka-run-class.sh").replace("'{binary}'", &binary);
        let mut scripts = vec![("kafka-run-class.sh".to_owned(), run_class)];
        for tool in TOOLS.iter().filter(|tool| self.zookeeper || !tool.is_zookeepers) {
            let text = || include_str!("../../stock/tool.sh").replace("{class}", tool.classes[0]);
            scripts.extend(tool.scripts.iter().map(|name| (format!("{name}.sh"), text())));
        }
        Ok(scripts)
    }
}

/// A host as a listener spells it.
fn host(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
    match text.trim_matches(['[', ']']).parse() {
        Ok(IpAddr::V6(address)) => Ok(format!("[{address}]")),
        _ if is_name => Ok(text.to_owned()),
        _ => Err("give a host's name or address, with no port"),
    }
}

fn create(path: &Path, content: &mut dyn Read, mode: u32) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    io::copy(content, &mut File::options().write(true).create_new(true).mode(mode).open(path)?).map(drop)
}
