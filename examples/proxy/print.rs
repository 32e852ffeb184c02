//! A line for each request and response, and below it one for each record that it carries.

use std::fmt::Debug;

use kampa_protocol::any::{AnyRequest, AnyResponse, RequestBody, ResponseBody};
use kampa_protocol::batch::{BatchError, Scratch, batches};
use kampa_protocol::{ApiKey, Records};

/// These can carry passwords or other secrets, so only their headers are printed.
const SECRET: [ApiKey; 8] = [
    ApiKey::SASL_AUTHENTICATE,
    ApiKey::ALTER_USER_SCRAM_CREDENTIALS,
    ApiKey::ALTER_CONFIGS,
    ApiKey::INCREMENTAL_ALTER_CONFIGS,
    ApiKey::CREATE_DELEGATION_TOKEN,
    ApiKey::RENEW_DELEGATION_TOKEN,
    ApiKey::EXPIRE_DELEGATION_TOKEN,
    ApiKey::DESCRIBE_DELEGATION_TOKEN,
];

pub(crate) fn request(client: &str, AnyRequest { api_version, correlation_id, mut body, .. }: AnyRequest) {
    let records = match &mut body {
        RequestBody::Produce(request) => {
            detach(request.topic_data.iter_mut().flat_map(|it| &mut it.partition_data).map(|it| &mut it.records))
        }
        _ => String::new(),
    };
    message(&format!("{client} > #{correlation_id} v{api_version}"), body.api_key(), &body, &records);
}

pub(crate) fn response(client: &str, AnyResponse { api_version, correlation_id, mut body, .. }: AnyResponse) {
    let records = match &mut body {
        ResponseBody::Fetch(response) => {
            detach(response.responses.iter_mut().flat_map(|it| &mut it.partitions).map(|it| &mut it.records))
        }
        ResponseBody::ShareFetch(response) => {
            detach(response.responses.iter_mut().flat_map(|it| &mut it.partitions).map(|it| &mut it.records))
        }
        _ => String::new(),
    };
    message(&format!("{client} < #{correlation_id} v{api_version}"), body.api_key(), &body, &records);
}

fn message(header: &str, api_key: ApiKey, body: &dyn Debug, records: &str) {
    if SECRET.contains(&api_key) {
        println!("{header} {api_key}(hidden)");
    } else {
        println!("{header} {}{records}", format!("{body:?}").replace(", unknown_tags: {}", ""));
    }
}

/// Leaves only the sizes of the records in their message, and spells them out.
fn detach<'a>(fields: impl Iterator<Item = &'a mut Records>) -> String {
    let (mut lines, mut scratch) = (String::new(), Scratch::new());
    for field in fields {
        let bytes = std::mem::replace(field, Records::Detached { len: field.len() }).into_bytes().unwrap_or_default();
        if let Err(error) = spell(&bytes, &mut scratch, &mut lines) {
            lines += &format!("\n    {error}");
        }
    }
    lines
}

fn spell(bytes: &[u8], scratch: &mut Scratch, lines: &mut String) -> Result<(), BatchError> {
    let text = |bytes: Option<&[u8]>| bytes.map_or("null".into(), |it| format!("{:?}", String::from_utf8_lossy(it)));
    for batch in batches(bytes) {
        for record in batch?.records(scratch)? {
            let record = record?;
            *lines += &format!("\n    {}: {} = {}", record.offset, text(record.key), text(record.value));
        }
    }
    Ok(())
}
