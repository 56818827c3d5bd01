//! Feeds a subscriber from the log, at its own pace. The engine keeps nothing for it but a sequence number.

use std::io;

use patchwright_protocol::call::Subscribe;
use patchwright_protocol::view::Update;

use super::connection::{Connection, stopping};
use crate::engine::Engine;

pub async fn feed(
    engine: &Engine,
    connection: &mut Connection,
    Subscribe { mut after, task }: Subscribe,
) -> io::Result<()> {
    let (mut head, mut halted, mut activities) =
        (engine.store.head(), engine.halted.subscribe(), engine.board.activities());
    let only = match engine.store.read(|reader| task.map(|name| reader.task(&name)).transpose()).await {
        Ok(task) => task.map(|task| task.id),
        Err(problem) => return connection.send::<()>(Err(problem)).await,
    };
    head.mark_changed();
    halted.mark_changed();
    loop {
        tokio::select! {
            biased;
            () = engine.stopping.cancelled() => return connection.send::<()>(Err(stopping())).await,
            Ok(()) = halted.changed() => connection.send(Ok(Update::Halted(engine.halt_cause()))).await?,
            Ok(()) = head.changed() => {
                let task = only.clone();
                let page = match engine.store.read(move |reader| reader.records(task.as_ref(), after)).await {
                    Ok(page) => page,
                    Err(problem) => return connection.send::<()>(Err(problem)).await,
                };
                if page.next.is_some() {
                    head.mark_changed();
                }
                for record in page.items {
                    after = record.sequence;
                    connection.send(Ok(Update::Event(Box::new(record)))).await?;
                }
            }
            activity = activities.recv() => {
                if let Some((task, text)) = activity.ok().filter(|(task, _)| only.as_ref().is_none_or(|only| only == task)) {
                    connection.send(Ok(Update::Activity { task, text })).await?;
                }
            }
            () = connection.closed() => return Ok(()),
        }
    }
}
