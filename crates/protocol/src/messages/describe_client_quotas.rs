//! DescribeClientQuotas: the quotas of the users, clients and addresses that match a filter.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for DescribeClientQuotasRequest {
    const KEY: ApiKey = ApiKey::DESCRIBE_CLIENT_QUOTAS;
    type Response = DescribeClientQuotasResponse;
}

messages! {
    pub struct DescribeClientQuotasRequest(versions 0..=1, flexible 1..) {
        components: Vec<ComponentData>,
        /// Leaves out entities that have a type which no component names.
        strict: bool,
    }

    pub struct ComponentData {
        entity_type: Str,
        /// 0 for the name in `match`, 1 for the default entity, and 2 for any name.
        match_type: i8,
        r#match: Option<Str> = Some(Str::default()),
    }

    pub struct DescribeClientQuotasResponse(versions 0..=1, flexible 1..) {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        entries: Option<Vec<EntryData>> = Some(Vec::new()),
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        values: Vec<ValueData>,
    }

    pub struct EntityData {
        entity_type: Str,
        /// `None` for the default entity.
        entity_name: Option<Str> = Some(Str::default()),
    }

    pub struct ValueData {
        key: Str,
        value: f64,
    }
}
