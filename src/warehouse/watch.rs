//! Noticing a connection that has died without a word. A proxy or a tunnel on the way goes on
//! answering TCP's keepalives, so only the server can say whether it is still at work.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::connect::failure::Recourse;
use super::connect::link::{Link, Running};
use crate::model::error::{Code, Error, Result};
use crate::sql::Fragment;

/// One bad sign could be the moment between a statement's end and its answer.
const BAD_SIGNS: usize = 2;
const LONGEST_LOOK: Duration = Duration::from_secs(10);

/// Waits for one answer of the server's. `is_at_work` gives the question for a second connection,
/// where the server can answer one.
pub async fn answered<T>(
    link: &Link,
    is_at_work: impl Fn() -> Option<Fragment>,
    answer: impl Future<Output = T>,
) -> Result<T> {
    let _running = Running::begin();
    let idle = link.endpoint().keepalives_idle;
    let mut answer = pin!(answer);
    if let Ok(answer) = timeout(idle, &mut answer).await {
        return Ok(answer);
    }
    let watch = Box::pin(async {
        let mut bad_signs = 0;
        loop {
            let seems_alive = timeout(LONGEST_LOOK, seems_alive(link, is_at_work()))
                .await
                .unwrap_or(false);
            bad_signs = if seems_alive { 0 } else { bad_signs + 1 };
            if bad_signs == BAD_SIGNS {
                break;
            }
            sleep(idle).await;
        }
    });
    tokio::select! {
        biased;
        answer = answer => Ok(answer),
        () = watch => {
            link.close();
            Err(Error::new(Code::ConnectionLost, "the connection to the warehouse went silent")
                .hint("Check any VPN, tunnel or proxy on the way, and try again; running a \
                     load twice does no harm."))
        }
    }
}

/// A server that is full, or refuses the login or the question, is at least there.
async fn seems_alive(link: &Link, is_at_work: Option<Fragment>) -> bool {
    match (link.another().await, is_at_work) {
        (Ok(other), Some(query)) => other.ask(&query).await.as_deref() != Some("f"),
        (Ok(_), None) => true,
        (Err(failure), _) => matches!(failure.recourse, Recourse::None | Recourse::WhenFree),
    }
}
