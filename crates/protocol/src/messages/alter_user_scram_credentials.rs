//! AlterUserScramCredentials: set or remove users' SCRAM passwords.

use bytes::Bytes;

use crate::{ApiKey, ErrorCode, Request, Str, messages};

impl Request for AlterUserScramCredentialsRequest {
    const KEY: ApiKey = ApiKey::ALTER_USER_SCRAM_CREDENTIALS;
    type Response = AlterUserScramCredentialsResponse;
}

messages! {
    pub struct AlterUserScramCredentialsRequest(versions 0..=0, flexible 0..) {
        deletions: Vec<ScramCredentialDeletion>,
        upsertions: Vec<ScramCredentialUpsertion>,
    }

    pub struct ScramCredentialDeletion {
        name: Str,
        mechanism: i8,
    }

    pub struct ScramCredentialUpsertion {
        name: Str,
        /// 1 for SCRAM-SHA-256, and 2 for SCRAM-SHA-512.
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        /// As secret as the password, since it is enough to log in.
        salted_password: Bytes,
    }

    pub struct AlterUserScramCredentialsResponse(versions 0..=0, flexible 0..) {
        throttle_time_ms: i32,
        results: Vec<AlterUserScramCredentialsResult>,
    }

    pub struct AlterUserScramCredentialsResult {
        user: Str,
        error_code: ErrorCode,
        error_message: Option<Str> = Some(Str::default()),
    }
}
