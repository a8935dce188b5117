//! The benchmark's floor for `profile`: reads and decompresses the pages of every text column, on
//! every core, and looks at none of them. Its arguments are Parquet files.

use std::error::Error;
use std::fs::File;
use std::sync::{Arc, Mutex};

use parquet::basic::Type;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::serialized_reader::SerializedPageReader;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Returns the bytes that came out.
fn decompress(path: &str) -> Outcome<usize> {
    let file = Arc::new(File::open(path)?);
    let mut bytes = 0;
    for group in ParquetMetaDataReader::new()
        .parse_and_finish(&*file)?
        .row_groups()
    {
        for chunk in group
            .columns()
            .iter()
            .filter(|chunk| chunk.column_type() == Type::BYTE_ARRAY)
        {
            for page in
                SerializedPageReader::new(file.clone(), chunk, group.num_rows() as usize, None)?
            {
                bytes += page?.buffer().len();
            }
        }
    }
    Ok(bytes)
}

fn main() -> Outcome<()> {
    let paths: Mutex<Vec<String>> = Mutex::new(std::env::args().skip(1).collect());
    let work = || {
        std::iter::from_fn(|| paths.lock().ok()?.pop())
            .map(|path| decompress(&path))
            .sum::<Outcome<usize>>()
    };
    let cores = std::thread::available_parallelism()?.get();
    let bytes: Outcome<usize> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .map(|worker| worker.join().map_err(|_| "a worker panicked")?)
            .sum()
    });
    println!("{}", bytes?);
    Ok(())
}
