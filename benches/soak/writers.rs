//! Stand-ins for editors and agents. A few never pause; the rest write in bursts.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;

use crate::ledger::{Kind, stamp};
use crate::support::MB;
use crate::{DATABASE_SIZE, Soak, TREES};

/// No shell enters this tree, so that all copies of the database count toward the budget.
pub const DATABASE_TREE: usize = 0;

pub fn run(soak: &Soak, seed: u64) -> Result<()> {
    let mut random = Rng::with_seed(seed);
    let mut next = [Instant::now(); TREES];
    while !soak.is_over() {
        for (index, tree) in soak.trees.iter().enumerate() {
            if Instant::now() < next[index] {
                continue;
            }
            let Ok(_writing) = tree.writing.try_lock() else {
                continue;
            };
            let kind = match index {
                DATABASE_TREE if random.bool() => Kind::Database,
                _ => Kind::SMALL[random.usize(..Kind::SMALL.len())],
            };
            let number = soak.ledger().record_write(index, kind);
            write(&tree.path, kind, &stamp(number), &mut random)?;

            let pauses = index % 5 != 0 && random.u8(..6) == 0;
            let gap = if pauses { 6000..20_000 } else { 100..900 };
            next[index] = Instant::now() + Duration::from_millis(random.u64(gap));
        }
        sleep(Duration::from_millis(20));
    }
    Ok(())
}

fn write(tree: &Path, kind: Kind, stamp: &str, random: &mut Rng) -> Result<()> {
    let path = tree.join(kind.file());
    if kind == Kind::Untracked {
        // As an editor saves.
        let temporary = path.with_extension("tmp");
        fs::write(&temporary, stamp)?;
        return Ok(fs::rename(temporary, path)?);
    }
    // In place and at the same size, which is the hardest change to notice.
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(false)
        .open(path)?;
    if kind == Kind::Database {
        let blocks = DATABASE_SIZE / MB;
        let one = random.u64(1..blocks);
        let changed = if file.metadata()?.len() < DATABASE_SIZE {
            0..blocks
        } else {
            one..one + 1
        };
        let mut block = vec![0; MB as usize];
        for place in changed {
            random.fill(&mut block);
            file.write_all_at(&block, place * MB)?;
        }
    }
    Ok(file.write_all_at(stamp.as_bytes(), 0)?)
}
