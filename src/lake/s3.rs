//! S3 and servers that imitate it.

use aws_sdk_s3::types::{RequestPayer, ServerSideEncryption};
use jiff::Timestamp;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use tokio::time::Instant;

use aws_config::Region;
use aws_sdk_s3::Client;
use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::list_objects_v2::ListObjectsV2Output;
use aws_sdk_s3::types::EncodingType;
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::Mutex;

use super::outage::{LONGEST_PAUSE, Patience};
use super::s3_error::explain;
use super::s3_error::is_bad_request;
use super::s3_error::may_pass;
use super::s3_page::{self, ClosingTag, entries};
use super::{Depth, ListEntry, Pages};
use crate::backoff::Backoff;
use crate::config::AwsSettings;
use crate::model::error::{Code, Error, Result, root_cause};
use crate::model::source::location::Location;
use crate::model::source::object::Object;
use crate::model::source::object::Origin;

/// The SDK retries requests, but not a body or a listing that breaks off after the headers.
const BODY_ATTEMPTS: usize = 3;

/// The S3 clients of one environment, made when they are first needed.
#[derive(Clone)]
pub struct S3 {
    pub settings: Arc<AwsSettings>,
    /// Built on first use, so that work on a local folder never looks for credentials.
    client: Arc<Mutex<Option<Client>>>,
    /// Clients for buckets that turned out to be in another region.
    elsewhere: Arc<Mutex<HashMap<String, Client>>>,
    pub patience: Patience,
}

/// Where a paged listing stands: `None` when finished, and otherwise the token to go on with.
type Cursor = Option<Option<String>>;

impl S3 {
    pub fn new(settings: AwsSettings) -> Self {
        Self {
            settings: Arc::new(settings),
            client: Arc::default(),
            elsewhere: Arc::default(),
            patience: Patience::default(),
        }
    }

    fn payer(&self) -> Option<RequestPayer> {
        self.settings
            .requester_pays
            .then_some(RequestPayer::Requester)
    }

    async fn build_client(&self) -> Client {
        let shared = crate::aws::configuration(&self.settings).await;
        // Other servers seldom have a host name for each bucket.
        let imitation =
            shared.endpoint_url().is_some() || std::env::var_os("AWS_ENDPOINT_URL_S3").is_some();
        let region = shared
            .region()
            .cloned()
            .unwrap_or(Region::from_static("us-east-1"));
        let config = aws_sdk_s3::config::Builder::from(&shared)
            .region(region)
            .force_path_style(imitation);
        Client::from_conf(config.build())
    }

    /// Sends a request about `subject`, and again for as long as that can help.
    async fn send<T, E, F>(&self, subject: &Location, request: impl Fn(Client) -> F) -> Result<T>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = std::result::Result<T, SdkError<E>>>,
    {
        let began = Instant::now();
        let mut backoff = Backoff::up_to(LONGEST_PAUSE);
        let mut has_new_keys = false;
        loop {
            let outcome = self.send_once(subject, &request).await;
            tracing::trace!(
                subject = subject.as_str(),
                failed = outcome.is_err(),
                "sent a request to S3"
            );
            let (error, passes, is_an_answer) = match outcome {
                Ok(answer) => {
                    self.patience.note_success();
                    return Ok(answer);
                }
                Err(failure) => {
                    let error = explain(&failure, subject, self.settings.profile.as_deref());
                    (error, may_pass(&failure), failure.raw_response().is_some())
                }
            };
            if error.code == Code::AwsCredentials {
                // The SDK keeps what it read of the credentials file, which may have been renewed
                // since.
                *self.client.lock().await = None;
                self.elsewhere.lock().await.clear();
                if !is_an_answer || std::mem::replace(&mut has_new_keys, true) {
                    return Err(error);
                }
            } else if passes && self.patience.waits_for(&error, is_an_answer, began) {
                backoff.pause().await;
            } else {
                return Err(error);
            }
        }
    }

    /// Follows the bucket to its region, if S3 says that it is elsewhere.
    async fn send_once<T, E, F>(
        &self,
        subject: &Location,
        request: impl Fn(Client) -> F,
    ) -> std::result::Result<T, Box<SdkError<E>>>
    where
        E: ProvideErrorMetadata + std::error::Error + 'static,
        F: Future<Output = std::result::Result<T, SdkError<E>>>,
    {
        let bucket = subject.bucket_and_key().map_or("", |(bucket, _)| bucket);
        let home = match &mut *self.client.lock().await {
            Some(client) => client.clone(),
            empty => empty.insert(Box::pin(self.build_client()).await).clone(),
        };
        let client = self
            .elsewhere
            .lock()
            .await
            .get(bucket)
            .unwrap_or(&home)
            .clone();
        // The SDK's futures are large enough to strain a thread's stack when nested.
        let failure = match Box::pin(request(client.clone())).await {
            Ok(answer) => return Ok(answer),
            Err(failure) => failure,
        };
        let region = failure
            .raw_response()
            .and_then(|response| response.headers().get("x-amz-bucket-region"));
        match region
            .map(|region| Region::new(region.to_owned()))
            .filter(|region| Some(region) != client.config().region())
        {
            None => Err(Box::new(failure)),
            Some(region) => {
                let client = Client::from_conf(client.config().to_builder().region(region).build());
                self.elsewhere
                    .lock()
                    .await
                    .insert(bucket.to_owned(), client.clone());
                Box::pin(request(client)).await.map_err(Box::new)
            }
        }
    }

    /// `path` is a URI without its scheme. A name that is not an object's is a folder's.
    pub async fn resolve(&self, path: &str) -> Result<ListEntry> {
        if path.is_empty() {
            return Ok(ListEntry::Folder(Location::buckets()));
        }
        let (bucket, key) = path.split_once('/').unwrap_or((path, ""));
        if bucket.is_empty()
            || !bucket
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        {
            return Err(
                Error::new(Code::Source, "the S3 URI has no valid bucket name")
                    .hint("Write s3://BUCKET/PREFIX/."),
            );
        }
        let location = Location::s3(bucket, key);
        if location.is_folder() {
            return Ok(ListEntry::Folder(location));
        }
        let first = match self.page(&location, Depth::Everything, None, Some(1)).await {
            // A directory bucket lists only prefixes that end in a slash, and a policy may say the
            // same.
            Err(failure) if failure.code == Code::AccessDenied || is_bad_request(&failure) => {
                return self.ask_for(location).await;
            }
            first => first?,
        };
        let exact = |entry: &ListEntry| {
            matches!(
                entry, ListEntry::Object(object) if object.location == location && object.size > 0
            )
        };
        Ok(entries(bucket, &first)
            .into_iter()
            .find(exact)
            .unwrap_or(ListEntry::Folder(location.as_folder())))
    }

    /// The object of this name, or else the folder.
    async fn ask_for(&self, location: Location) -> Result<ListEntry> {
        let (bucket, key) = location.bucket_and_key().unwrap_or_default();
        let request = |client: Client| async move {
            match client
                .head_object()
                .bucket(bucket)
                .key(key)
                .set_request_payer(self.payer())
                .send()
                .await
            {
                // Without the right to list, a missing object is a 403.
                Err(failure)
                    if failure
                        .raw_response()
                        .is_some_and(|answer| [403, 404].contains(&answer.status().as_u16())) =>
                {
                    Ok(None)
                }
                answer => answer.map(Some),
            }
        };
        let head = self
            .send(&location, request)
            .await?
            .filter(|head| head.content_length() > Some(0));
        Ok(
            head.map_or(ListEntry::Folder(location.as_folder()), |head| {
                ListEntry::Object(Object {
                    size: head.content_length().unwrap_or(0).unsigned_abs(),
                    etag: head
                        .e_tag()
                        .unwrap_or_default()
                        .trim_matches('"')
                        .to_owned(),
                    modified: head
                        .last_modified()
                        .and_then(|time| Timestamp::from_second(time.secs()).ok()),
                    location: location.clone(),
                    origin: Origin::File,
                })
            }),
        )
    }

    /// A page that is cut short would pass for the end of the listing, so it is asked for again.
    async fn page(
        &self,
        prefix: &Location,
        depth: Depth,
        token: Option<&str>,
        most_keys: Option<i32>,
    ) -> Result<ListObjectsV2Output> {
        let (bucket, key) = prefix.bucket_and_key().unwrap_or_default();
        let closing_tag = ClosingTag::default();
        let request = |client: Client| {
            (client.list_objects_v2().bucket(bucket).prefix(key))
                .set_delimiter((depth == Depth::Children).then(|| "/".to_owned()))
                // XML cannot carry every character that a key can.
                .encoding_type(EncodingType::Url)
                .set_continuation_token(token.map(str::to_owned))
                .set_max_keys(most_keys)
                .set_request_payer(self.payer())
                .customize()
                .interceptor(closing_tag.clone())
                .send()
        };
        let mut cause = "";
        for _ in 0..BODY_ATTEMPTS {
            let page = self.send(prefix, request).await?;
            match s3_page::flaw(&page, token, &closing_tag) {
                Some(flaw) => cause = flaw,
                None => return Ok(page),
            }
        }
        Err(Error::new(
            Code::S3,
            format!("S3 does not list all of {prefix}: {cause}"),
        )
        .hint("Try again. If it persists, check any proxy between here and S3."))
    }

    pub fn buckets(self) -> Pages {
        let pages = stream::try_unfold(
            (self, Some(None)),
            |(s3, cursor): (Self, Cursor)| async move {
                let Some(token) = cursor else { return Ok(None) };
                let page = s3
                    .send(&Location::buckets(), |client| {
                        client
                            .list_buckets()
                            .set_continuation_token(token.clone())
                            .send()
                    })
                    .await?;
                let names = page.buckets().iter().filter_map(|bucket| bucket.name());
                let found = names
                    .map(|name| ListEntry::Folder(Location::s3(name, "")))
                    .collect();
                Ok(Some((found, (s3, page.continuation_token.map(Some)))))
            },
        );
        pages.boxed()
    }

    pub fn list(self, bucket: String, prefix: String, depth: Depth) -> Pages {
        let pages = stream::try_unfold(Some(None), move |cursor: Cursor| {
            let s3 = self.clone();
            let bucket = bucket.clone();
            let prefix = prefix.clone();
            async move {
                let Some(token) = cursor else { return Ok(None) };
                let start = Location::s3(&bucket, &prefix);
                let mut page = s3.page(&start, depth, token.as_deref(), None).await;
                // A directory bucket has to be asked for the whole folder.
                if let Some(folder) = start
                    .parent()
                    .filter(|_| !start.is_folder() && page.as_ref().is_err_and(is_bad_request))
                {
                    page = s3.page(&folder, depth, token.as_deref(), None).await;
                }
                let page = page?;
                let mut listed = entries(&bucket, &page);
                listed.retain(|entry| {
                    start.is_folder() || entry.location().as_str().starts_with(start.as_str())
                });
                let next = s3_page::next_token(&page).map(|token| Some(token.to_owned()));
                Ok(Some((listed, next)))
            }
        });
        pages.boxed()
    }

    pub async fn region(&self, location: &Location) -> Result<String> {
        let (bucket, _) = location.bucket_and_key().unwrap_or_default();
        let asked = self.send(location, |client| async move {
            Ok((client.head_bucket().bucket(bucket).send().await?, client))
        });
        let (answer, client) = asked.await?;
        // A bucket that answers without saying is where it was asked for.
        Ok(answer
            .bucket_region
            .or(client.config().region().map(Region::to_string))
            .unwrap_or_default())
    }

    pub async fn put(&self, location: &Location, contents: Bytes) -> Result<()> {
        let (bucket, key) = location.bucket_and_key().unwrap_or_default();
        let stated = self.settings.scratch_encryption.as_deref();
        let kms_key = stated.filter(|stated| !ServerSideEncryption::values().contains(stated));
        let encryption = kms_key
            .map(|_| ServerSideEncryption::AwsKms)
            .or(stated.map(ServerSideEncryption::from));
        self.send(location, |client| {
            client
                .put_object()
                .bucket(bucket)
                .key(key)
                .set_server_side_encryption(encryption.clone())
                .set_ssekms_key_id(kms_key.map(String::from))
                .set_request_payer(self.payer())
                .body(contents.clone().into())
                .send()
        })
        .await
        .map(drop)
    }

    pub async fn delete(&self, location: &Location) -> Result<()> {
        let (bucket, key) = location.bucket_and_key().unwrap_or_default();
        self.send(location, |client| {
            client
                .delete_object()
                .bucket(bucket)
                .key(key)
                .set_request_payer(self.payer())
                .send()
        })
        .await
        .map(drop)
    }

    pub async fn read(
        &self,
        bucket: &str,
        key: &str,
        object: &Object,
        range: Range<u64>,
    ) -> Result<Bytes> {
        let request = |client: Client| {
            (client.get_object().bucket(bucket).key(key))
                .range(format!("bytes={}-{}", range.start, range.end - 1))
                .set_request_payer(self.payer())
                .set_if_match((!object.etag.is_empty()).then(|| format!("\"{}\"", object.etag)))
                .send()
        };
        let mut cause = String::new();
        for _ in 0..BODY_ATTEMPTS {
            cause = match self
                .send(&object.location, request)
                .await?
                .body
                .collect()
                .await
                .map(|body| body.into_bytes())
            {
                Ok(bytes) if bytes.len() as u64 == range.end - range.start => return Ok(bytes),
                Ok(bytes) => format!(
                    "asked for {} bytes and got {}",
                    range.end - range.start,
                    bytes.len()
                ),
                Err(failure) => root_cause(&failure),
            };
        }
        Err(Error::new(
            Code::S3,
            format!("reading {} kept breaking off: {cause}", object.location),
        )
        .hint("Check the network, and try again."))
    }
}
