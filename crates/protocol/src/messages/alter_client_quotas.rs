//! AlterClientQuotas: set or remove quotas of users, clients and addresses.

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AlterClientQuotasRequest {
    const KEY: ApiKey = ApiKey::ALTER_CLIENT_QUOTAS;
    type Response = AlterClientQuotasResponse;
}

messages! {
    pub struct AlterClientQuotasRequest(versions 0..=1, flexible 1..) {
        entries: Vec<EntryData>,
        validate_only: bool,
    }

    pub struct EntryData {
        entity: Vec<EntityData>,
        ops: Vec<OpData>,
    }

    pub struct EntityData {
        entity_type: Str,
        /// `None` for the default entity.
        entity_name: Option<Str> = Some(Str::default()),
    }

    pub struct OpData {
        key: Str,
        value: f64,
        remove: bool,
    }

    pub struct AlterClientQuotasResponse(versions 0..=1, flexible 1..) {
        throttle_time_ms: i32,
        entries: Vec<EntryResult>,
    }

    pub struct EntryResult {
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
        entity: Vec<EntityData>,
    }
}
