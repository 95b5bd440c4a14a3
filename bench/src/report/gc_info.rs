//! Our GC info beside CoreCLR's, on the maps of .NET's shared framework: size, and time to look up.

use std::time::Duration;

use anyhow::{Result, ensure};
use rootwise::gcinfo::coreclr::{self, Blob, Decoded, Header};
use rootwise::gcinfo::{Activation, Arch, Base, Encoder, Frame, GcInfo, GcMap, Location, Root};

use super::Table;
use super::bars::{Bar, Column, Figure};
use crate::measure::{rounds, timed};
use crate::workloads::framework;

/// Of the interruptible offsets, one in this many is looked up: about as many as there are
/// safepoints.
const SAMPLING: u32 = 16;

/// The formats take turns at this many lookups, so that both meet the same noise.
const BATCH: usize = 1 << 15;

pub fn run() -> Result<Vec<Figure>> {
    let Some(folder) = framework::find() else {
        println!("\nGC info is not measured: neither DOTNET_ROOT nor PATH leads to .NET 10.");
        return Ok(Vec::new());
    };
    let mut corpus = Corpus::default();
    let mut rng = fastrand::Rng::with_seed(0);
    framework::for_each(&folder, |stored, decoded| corpus.add(stored, decoded, &mut rng))?;
    let Some(arch) = corpus.arch else {
        println!("\nGC info is not measured: {} has no precompiled code.", folder.display());
        return Ok(Vec::new());
    };

    let version = folder.file_name().unwrap_or_default().display();
    let title = format!("Bytes of GC info for the {} methods of .NET {version}.", corpus.methods);
    let (table, mut sizes) =
        (Table::start(&title, &["Rootwise", "CoreCLR", "ratio"]), Column::new());
    let ours = corpus.our_maps_alone;
    for (name, theirs) in
        [("as stored", corpus.theirs.len()), ("maps alone", corpus.their_maps_alone)]
    {
        let ratio = ours as f64 / theirs as f64;
        table.row(name, [ours.to_string(), theirs.to_string(), format!("{ratio:.3}")]);
        sizes.push((name.to_owned(), ratio));
    }

    let table = Table::start(
        "Nanoseconds to read a header, find an offset and visit its roots, in random order.",
        &["lookups", "Rootwise", "CoreCLR", "ratio"],
    );
    let mut times = Column::new();
    for (name, activation, queries) in [
        ("at safepoints", Activation::Caller, &mut corpus.at_safepoints),
        ("in ranges", Activation::Active, &mut corpus.in_ranges),
    ] {
        rng.shuffle(queries);
        let [ours, theirs] = race(
            queries,
            [&|batch| look_up_ours(&corpus.ours, batch, activation), &|batch| {
                look_up_theirs(arch, &corpus.theirs, batch, activation)
            }],
        )?;
        let each = |time: Duration| format!("{:.1}", time.as_nanos() as f64 / queries.len() as f64);
        let ratio = ours.div_duration_f64(theirs);
        table.row(
            name,
            [queries.len().to_string(), each(ours), each(theirs), format!("{ratio:.2}")],
        );
        times.push((name.to_owned(), ratio));
    }
    let figures = [
        Figure::worst("gc_info_size_over_coreclr", &sizes, Bar::AtMost(0.8)),
        Figure::worst("gc_info_lookup_over_coreclr", &times, Bar::AtMost(1.0)),
    ];
    Ok(figures.into_iter().flatten().collect())
}

/// The same maps in both formats, end to end, and what to ask of them.
#[derive(Default)]
struct Corpus {
    arch: Option<Arch>,
    methods: usize,
    ours: Vec<u8>,
    theirs: Vec<u8>,
    /// Our size with no frame descriptions, and theirs with nothing optional in the headers.
    our_maps_alone: usize,
    their_maps_alone: usize,
    at_safepoints: Vec<Query>,
    in_ranges: Vec<Query>,
    encoders: (Encoder, coreclr::Encoder),
}

/// Where a method starts in each format, and a code offset.
#[derive(Clone, Copy)]
struct Query {
    ours: u32,
    theirs: u32,
    offset: u32,
}

impl Corpus {
    fn add(&mut self, stored: &[u8], decoded: Decoded, rng: &mut fastrand::Rng) -> Result<()> {
        let (map, (our_encoder, their_encoder)) = (decoded.map, &mut self.encoders);
        (self.arch, self.methods) = (Some(map.arch), self.methods + 1);
        let (ours, theirs) = (self.ours.len().try_into()?, self.theirs.len().try_into()?);
        our_encoder.encode(&map, &mut self.ours)?;
        self.theirs.extend(stored);

        let query = |offset| Query { ours, theirs, offset };
        self.at_safepoints.extend(map.safepoints.iter().map(|it| query(it.offset)));
        let unit = map.arch.code_unit() as usize;
        let offsets = map.interruptible.iter().flat_map(|range| range.clone().step_by(unit));
        self.in_ranges.extend(offsets.filter(|_| rng.u32(..SAMPLING) == 0).map(query));

        let mut bytes = Vec::new();
        their_encoder.encode(&map, &Header::default(), &mut bytes)?;
        self.their_maps_alone += bytes.len();
        bytes.clear();
        our_encoder.encode(&without_frame(map), &mut bytes)?;
        self.our_maps_alone += bytes.len();
        Ok(())
    }
}

/// The map with a leaf's frame. What counted from the frame pointer counts from the caller's stack
/// pointer, which takes as many bits and which the framework does not use.
fn without_frame(mut map: GcMap) -> GcMap {
    map.frame = Frame::leaf(map.arch);
    let tracked = map.changes.iter_mut().filter_map(|change| match &mut change.root.location {
        Location::Stack { base, .. } => Some(base),
        Location::Reg(_) => None,
    });
    let bases = tracked.chain(map.untracked.iter_mut().map(|run| &mut run.base));
    bases.filter(|base| **base == Base::FramePointer).for_each(|base| *base = Base::CallerSp);
    map
}

/// Answers some queries, and gives a checksum of the roots.
type Reader<'a> = &'a dyn Fn(&[Query]) -> Result<u64>;

/// For each reader, the sum of its best time for each batch. They must find the same roots.
fn race(queries: &[Query], readers: [Reader<'_>; 2]) -> Result<[Duration; 2]> {
    let mut bests = vec![[Duration::MAX; 2]; queries.len().div_ceil(BATCH)];
    rounds(|| {
        for (batch, bests) in queries.chunks(BATCH).zip(&mut bests) {
            let mut sums = [0; 2];
            for ((reader, best), sum) in readers.iter().zip(bests).zip(&mut sums) {
                let mut time = Duration::ZERO;
                *sum = timed(&mut time, || reader(batch))?;
                *best = time.min(*best);
            }
            ensure!(sums[0] == sums[1], "the two formats give different roots");
        }
        Ok(())
    })?;
    Ok([0, 1].map(|reader| bests.iter().map(|best| best[reader]).sum()))
}

fn look_up_ours(all: &[u8], queries: &[Query], activation: Activation) -> Result<u64> {
    let mut sum = 0;
    for query in queries {
        let info = GcInfo::parse(&all[query.ours as usize..])?;
        if let Some(roots) = info.lookup(query.offset, activation)? {
            roots.for_each(|root| sum += digest(root))?;
        }
    }
    Ok(sum)
}

fn look_up_theirs(
    arch: Arch,
    all: &[u8],
    queries: &[Query],
    activation: Activation,
) -> Result<u64> {
    let mut sum = 0;
    for query in queries {
        let blob = Blob::parse(arch, &all[query.theirs as usize..])?;
        blob.lookup(query.offset, activation, |root| sum += digest(root))?;
    }
    Ok(sum)
}

/// A number that depends on all of a root, and costs about what finding its address would.
#[inline(always)]
fn digest(root: Root) -> u64 {
    let place = match root.location {
        Location::Reg(reg) => reg.number().into(),
        Location::Stack { base, offset } => u64::from(offset as u32) + ((1 + base as u64) << 32),
    };
    1 + place + ((root.kind as u64) << 8) + (u64::from(root.pinned) << 12)
}
