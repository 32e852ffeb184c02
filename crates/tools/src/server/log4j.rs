//! The little of `log4j.properties` that means something without Java.

use std::path::{Path, PathBuf};

use kampa_config::Properties;
use tracing::level_filters::LevelFilter;

use super::log_file::LogFile;
use crate::{Result, failure, files, installation};

const APPENDER: &str = "log4j.appender.kafkaAppender";

/// The file that `KAFKA_LOG4J_OPTS` names, as for Kafka, or else the installation's if it has one.
pub(super) fn find() -> Result<Properties> {
    let options = std::env::var("KAFKA_LOG4J_OPTS").unwrap_or_default();
    let named = options.split_whitespace().find_map(|option| option.strip_prefix("-Dlog4j.configuration=file:"));
    let stock = || Some(installation::home()?.join("config/log4j.properties")).filter(|path| path.exists());
    named.map(PathBuf::from).or_else(stock).map_or(Ok(Properties::default()), |path| files::read_properties(&path))
}

pub(super) fn level(properties: &Properties) -> Result<LevelFilter> {
    // The appenders' names follow the level.
    let parse = |text: &str| match text.split(',').next()?.trim().to_lowercase().as_str() {
        "fatal" => Some(LevelFilter::ERROR),
        "all" => Some(LevelFilter::TRACE),
        "" => Some(LevelFilter::INFO),
        level => level.parse().ok(),
    };
    setting(properties, "log4j.rootLogger", LevelFilter::INFO, parse, "ERROR, WARN, INFO, DEBUG or TRACE")
}

pub(super) fn file(properties: &Properties, log_dir: &Path) -> Result<LogFile> {
    let path = |text: &str| {
        let path = text.replace("${kafka.logs.dir}", &log_dir.to_string_lossy());
        (!path.is_empty() && !path.contains("${")).then(|| path.into())
    };
    let (key, usual) = (|name| format!("{APPENDER}.{name}"), log_dir.join("server.log"));
    Ok(LogFile {
        path: setting(properties, &key("File"), usual, path, "a path, whose only variable is ${kafka.logs.dir}")?,
        bytes_max: setting(properties, &key("MaxFileSize"), 100 << 20, size, "a size, such as 100MB")?,
        backups: setting(properties, &key("MaxBackupIndex"), 10, |text| text.parse().ok(), "a count")?,
    })
}

fn size(text: &str) -> Option<u64> {
    let text = text.to_uppercase();
    let scaled =
        [("KB", 10), ("MB", 20), ("GB", 30)].iter().find_map(|&(unit, bits)| Some((text.strip_suffix(unit)?, bits)));
    let (number, bits) = scaled.unwrap_or((&text, 0));
    number.trim().parse::<u64>().ok()?.checked_mul(1 << bits).filter(|&bytes| bytes > 0)
}

fn setting<T>(
    properties: &Properties,
    key: &str,
    default: T,
    parse: impl Fn(&str) -> Option<T>,
    allowed: &str,
) -> Result<T> {
    let Some((text, origin)) = properties.get(key).zip(properties.origin(key)) else { return Ok(default) };
    parse(text.trim()).ok_or_else(|| failure!("{origin}: {key} cannot be {text:?}; it must be {allowed}"))
}
