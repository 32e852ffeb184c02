//! The things that have settings, as the configuration APIs name them.

use std::sync::Arc;

use kampa_config::{AlterError, Overrides, Resource, is_shared};
use kampa_metadata::{ClusterImage, Draft, Topic, TopicError, check_topic_name};
use kampa_protocol::{BrokerId, ErrorCode, Str};

use super::{Call, Refusal, repeated};

pub(super) const TOPIC: i8 = 2;
pub(super) const BROKER: i8 = 4;
pub(super) const GROUP: i8 = 32;

/// Loggers and client metrics, of which neither has settings here.
pub(super) const ALWAYS_EMPTY: [i8; 2] = [8, 16];

pub(super) enum Target {
    Topic(Arc<Topic>),
    /// One broker, or with `None` the defaults of them all.
    Broker(Option<BrokerId>),
    /// A group, which need not exist.
    Group,
}

impl Target {
    pub(super) fn find(image: &ClusterImage, resource_type: i8, name: &str) -> Result<Self, Refusal> {
        match resource_type {
            TOPIC => {
                check_topic_name(name)?;
                Ok(Self::Topic(image.topic(name).cloned().ok_or(TopicError::Unknown)?))
            }
            BROKER if name.is_empty() => Ok(Self::Broker(None)),
            BROKER => match name.parse().map(BrokerId).ok().filter(|&id| image.broker(id).is_some()) {
                Some(id) => Ok(Self::Broker(Some(id))),
                None => Err(Refusal::invalid_request(format!("No broker has the id {name:?}."))),
            },
            GROUP if name.is_empty() => {
                Err(Refusal::invalid_request("Name a group; the defaults of all groups are broker settings."))
            }
            GROUP => Ok(Self::Group),
            _ => Err(Refusal::invalid_request("In this build of Kampa only topics, brokers and groups have settings.")),
        }
    }
}

/// One resource's part of a request to alter settings.
pub(super) struct Alteration<E> {
    pub(super) resource_type: i8,
    pub(super) name: Str,
    pub(super) entries: Vec<E>,
}

/// Gives each resource the settings that `edit` makes of its entries and its present ones.
pub(super) async fn alter_each<E: Send + 'static>(
    call: &Call<'_>,
    alterations: Vec<Alteration<E>>,
    validate_only: bool,
    edit: fn(Resource, &Overrides, &[E]) -> Result<Overrides, Refusal>,
) -> Vec<((i8, Str), Result<(), Refusal>)> {
    let keys: Vec<_> = alterations.iter().map(|it| (it.resource_type, it.name.clone())).collect();
    let repeated = repeated(&keys);
    let admit = |(alteration, key)| match repeated.contains(key) {
        true => Err(Refusal::invalid_request("Each resource must appear at most once.")),
        false => Ok(alteration),
    };
    let alter = move |draft: &mut Draft, Alteration { resource_type, name, entries }: Alteration<E>| {
        let kind = match Target::find(draft.image(), resource_type, &name)? {
            Target::Topic(topic) => {
                draft.set_topic_configs(&topic, edit(Resource::Topic, &topic.configs, &entries)?)?;
                "topic"
            }
            Target::Broker(broker) => {
                let configs = edit(Resource::Broker, draft.image().broker_configs(broker), &entries)?;
                if let Some(key) = configs.keys().find(|key| broker.is_some() && is_shared(key)) {
                    let message = format!("{key} has one value for all brokers; set it as the cluster's default.");
                    return Err(Refusal::new(ErrorCode::INVALID_CONFIG, message));
                }
                draft.set_broker_configs(broker, configs)?;
                "broker"
            }
            Target::Group => {
                let configs = edit(Resource::Group, draft.image().group_configs(&name), &entries)?;
                if let Some(problem) = draft.image().group_defaults().conflict(&configs) {
                    return Err(AlterError::InvalidConfig(problem).into());
                }
                draft.set_group_configs(name.clone(), configs);
                "group"
            }
        };
        if !validate_only {
            tracing::info!("changing the settings of {kind} {name:?}");
        }
        Ok(())
    };
    let outcomes =
        call.decide_each(alterations.into_iter().zip(&keys).map(admit).collect(), validate_only, alter).await;
    keys.into_iter().zip(outcomes).collect()
}
