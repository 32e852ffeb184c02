//! `kafka-groups`.

use std::sync::Arc;

use kampa_host::Host;
use serde_json::{Value, json};

use super::consumer_groups::{is_of_consumers, type_name};
use super::{AdminOptions, say_json};
use crate::{Call, Result, Tool, say};

/// List groups of every kind, not only those of consumers.
#[derive(clap::Args)]
pub(crate) struct Groups {
    /// Print each group's name, type and protocol
    #[arg(long, required = true)]
    list: bool,
    /// Only consumer groups
    #[arg(long, conflicts_with_all = ["group_type", "protocol"])]
    consumer: bool,
    /// Only groups of this type, such as classic
    #[arg(long, value_name = "TYPE")]
    group_type: Option<String>,
    /// Only groups with this protocol, such as consumer or connect
    #[arg(long)]
    protocol: Option<String>,
    /// Only share groups, which Apache Kafka has
    #[arg(long, conflicts_with_all = ["consumer", "group_type", "protocol", "streams"])]
    share: bool,
    /// Only streams groups, which Apache Kafka has
    #[arg(long, conflicts_with_all = ["consumer", "group_type", "protocol"])]
    streams: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    cluster: AdminOptions,
}

impl Tool for Groups {
    async fn run(self, call: &Call, host: Arc<dyn Host>) -> Result {
        let kind = self.group_type.as_deref().or(self.share.then_some("share")).or(self.streams.then_some("streams"));
        let mut groups = self.cluster.connect(call, host).await?.list_groups().await?;
        groups.retain(|_, group| {
            (!self.consumer || is_of_consumers(group))
                && kind.is_none_or(|kind| kind.eq_ignore_ascii_case(&group.kind))
                && self.protocol.as_ref().is_none_or(|protocol| *protocol == group.protocol)
        });
        if self.json {
            let rows =
                groups.iter().map(|(id, it)| json!({"group": id, "type": type_name(it), "protocol": it.protocol}));
            return say_json(Value::from_iter(rows));
        }
        // Unlike Kafka's other tables, this one gives all its columns one width.
        let width =
            groups.iter().flat_map(|(id, it)| [id, &it.protocol]).map(|it| it.chars().count()).fold(20, usize::max);
        let pad = |cell: &str| cell.to_owned() + &" ".repeat(width.saturating_sub(cell.chars().count()));
        say!("{} {} {}", pad("GROUP"), pad("TYPE"), pad("PROTOCOL"))?;
        groups.iter().try_for_each(|(id, it)| say!("{} {} {} ", pad(id), pad(&type_name(it)), pad(&it.protocol)))
    }
}
