//! One page of an S3 listing. A 200 can hold XML that is cut short, which the SDK reads as a
//! shorter page.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_s3::config::interceptors::AfterDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::EncodingType;
use jiff::Timestamp;
use percent_encoding::percent_decode_str;

use super::ListEntry;
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::object::Origin;

/// Notes whether the answer to a request ended in the tag that closes a listing.
#[derive(Debug, Clone, Default)]
pub struct ClosingTag(Arc<AtomicBool>);

impl Intercept for ClosingTag {
    fn name(&self) -> &'static str {
        "ClosingTag"
    }

    fn read_after_deserialization(
        &self,
        context: &AfterDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let body = context.response().body().bytes().unwrap_or_default();
        let is_closed = body.trim_ascii_end().ends_with(b"</ListBucketResult>");
        self.0.store(is_closed, Ordering::Relaxed);
        Ok(())
    }
}

pub fn next_token(page: &ListObjectsV2Output) -> Option<&str> {
    page.next_continuation_token()
        .filter(|token| !token.is_empty())
}

/// Why the page that was asked for with `token` cannot be trusted to be whole.
pub fn flaw(
    page: &ListObjectsV2Output,
    token: Option<&str>,
    closing_tag: &ClosingTag,
) -> Option<&'static str> {
    let entries = page.contents().len() + page.common_prefixes().len();
    if !closing_tag.0.load(Ordering::Relaxed) {
        Some("its answer is cut short")
    } else if page
        .key_count()
        .is_some_and(|stated| i64::from(stated) > entries as i64)
    {
        Some("its answer holds fewer keys than it says")
    } else if page
        .contents()
        .iter()
        .any(|listed| listed.key().is_none() || listed.size().is_none())
    {
        Some("its answer has an object without a key or a size")
    } else if page.is_truncated() == Some(true)
        && (next_token(page).is_none() || next_token(page) == token)
    {
        Some("its answer says that there is more, but not where")
    } else {
        None
    }
}

pub fn entries(bucket: &str, page: &ListObjectsV2Output) -> Vec<ListEntry> {
    let locate = |key: &str| match page.encoding_type() {
        Some(EncodingType::Url) => Location::s3(
            bucket,
            &percent_decode_str(&key.replace('+', " ")).decode_utf8_lossy(),
        ),
        _ => Location::s3(bucket, key),
    };
    let folders = page
        .common_prefixes()
        .iter()
        .filter_map(|common| Some(ListEntry::Folder(locate(common.prefix()?))));
    let objects = page.contents().iter().filter_map(|listed| {
        Some(ListEntry::Object(Object {
            location: locate(listed.key()?),
            origin: Origin::File,
            size: listed.size().unwrap_or(0).unsigned_abs(),
            etag: listed
                .e_tag()
                .unwrap_or_default()
                .trim_matches('"')
                .to_owned(),
            modified: listed
                .last_modified()
                .and_then(|time| Timestamp::from_second(time.secs()).ok()),
        }))
    });
    folders.chain(objects).collect()
}
