//! Random graphs of struct arrays, with byrefs and pins that come and go, against a model.

use std::collections::HashMap;

use fastrand::Rng;
use rootwise_gcinfo::Kind;
use rootwise_runtime::reference::{GcStress, Header, RunOptions, Tagging};

use super::{
    BYTES, NEXT, PAIRS, RECORDS, REFS, ROOTS, Stage, is_pinned, kind_of, options, with_stage,
};

/// What a word of an object should hold. Objects go by their index in the model.
#[derive(Clone, Copy)]
enum Word {
    Scalar(u64),
    Ref(Option<usize>),
    Tagged(Option<usize>),
}

/// What the heap should hold.
struct Model {
    rng: Rng,
    tagging: Tagging,
    objects: Vec<Vec<Word>>,
    /// The object of each root, and what the root adds to its ref.
    roots: [Option<(usize, u64)>; ROOTS],
}

/// The address of each object that can be reached.
type Addresses = HashMap<usize, u64>;

impl Model {
    /// Low roots change often and high ones seldom, so that pins last for any time.
    fn busy_root(&mut self) -> usize {
        let group = (self.rng.u32(..).trailing_zeros() as usize * 2 / 3).min(ROOTS / 6 - 1);
        6 * group + self.rng.usize(..6)
    }

    /// The object that a root reaches, and its ref.
    fn load(&self, stage: &Stage<'_>, root: usize) -> Option<(usize, u64)> {
        self.roots[root].map(|(index, excess)| (index, stage.roots[root].get() - excess))
    }

    fn set_root(&mut self, stage: &Stage<'_>, object: Option<(usize, u64)>) {
        let root = self.busy_root();
        let Some((index, reference)) = object else {
            self.roots[root] = None;
            return stage.roots[root].set(0);
        };
        let (end, rng) = (8 * self.objects[index].len() as u64, &mut self.rng);
        let excess = match kind_of(root) {
            Kind::Ref => 0,
            Kind::Interior => [0, end, rng.u64(..end)][rng.usize(..3)],
            Kind::Tagged => self.tagging.tag(),
        };
        self.roots[root] = Some((index, excess));
        stage.roots[root].set(reference + excess);
    }

    fn allocate(&mut self, stage: &mut Stage<'_>) {
        let header = self.rng.choice([BYTES, REFS, PAIRS, RECORDS]).unwrap();
        let length = if self.rng.u8(..) < 2 { self.rng.usize(..3000) } else { self.rng.usize(..4) };
        let (object, index) = (stage.allocate(header, length), self.objects.len());
        // A collector that took this scalar for a pointer of either kind would change it.
        let decoy = Word::Scalar(object | if self.rng.bool() { self.tagging.tag() } else { 0 });
        let fixed = [Word::Scalar(length as u64), Word::Scalar(index as u64), Word::Ref(None)];
        let words = [&fixed[..], &elements(header, length, decoy)].concat();
        assert_eq!(stage.fields(object).len(), words.len());
        for (field, word) in stage.fields(object).iter().zip(&words).skip(1) {
            assert_eq!(field.get(), 0);
            if let &Word::Scalar(value) = word {
                field.set(value);
            }
        }
        self.objects.push(words);
        self.set_root(stage, Some((index, object)));
    }

    /// Copies a pointer from a root or a field to a root, or from a root to a field.
    fn rewire(&mut self, stage: &Stage<'_>) {
        let [owner, value] = [self.rng.usize(..ROOTS), self.busy_root()];
        let Some((index, object)) = self.load(stage, owner) else { return };
        let (value, at) =
            (self.load(stage, value), self.rng.usize(NEXT..self.objects[index].len()));
        let (target, tag) = match &mut self.objects[index][at] {
            Word::Scalar(_) => return self.set_root(stage, Some((index, object))),
            Word::Ref(target) => (target, 0),
            Word::Tagged(target) => (target, self.tagging.tag()),
        };
        if self.rng.u8(..4) == 0 {
            let loaded = target.map(|target| (target, stage.fields(object)[at].get() ^ tag));
            self.set_root(stage, loaded);
        } else {
            *target = value.map(|(index, _)| index);
            stage.store(object, at, value.map_or(0, |(_, reference)| reference | tag));
        }
    }

    /// Compares the heap with the model.
    fn check(&self, stage: &Stage<'_>) -> Addresses {
        let mut seen = Addresses::new();
        let mut pending: Vec<_> = (0..ROOTS).filter_map(|root| self.load(stage, root)).collect();
        while let Some((index, object)) = pending.pop() {
            if let Some(before) = seen.insert(index, object) {
                assert_eq!(before, object, "an object is in two places");
                continue;
            }
            for (field, &word) in stage.fields(object).iter().zip(&self.objects[index]) {
                match word {
                    Word::Scalar(value) => assert_eq!(field.get(), value),
                    Word::Ref(None) | Word::Tagged(None) => assert_eq!(field.get(), 0),
                    Word::Ref(Some(target)) => pending.push((target, field.get())),
                    Word::Tagged(Some(target)) => {
                        pending.push((target, field.get() ^ self.tagging.tag()));
                    }
                }
            }
        }
        seen
    }

    fn pins(&self, stage: &Stage<'_>) -> Addresses {
        (0..ROOTS)
            .filter(|&root| is_pinned(root))
            .filter_map(|root| self.load(stage, root))
            .collect()
    }

    /// Checks that a full collection moves all that is not pinned, and nothing else.
    fn collect(&self, stage: &mut Stage<'_>) {
        let (before, pins) = (self.check(stage), self.pins(stage));
        let moved = stage.runtime.stats().objects_moved;
        stage.collect().unwrap();
        for (index, address) in self.check(stage) {
            assert_eq!(address == before[&index], pins.contains_key(&index));
        }
        assert_eq!(stage.runtime.stats().objects_moved - moved, (before.len() - pins.len()) as u64);
    }
}

fn elements(header: Header, length: usize, scalar: Word) -> Vec<Word> {
    let (null, immediate) = (Word::Ref(None), Word::Tagged(None));
    match header {
        BYTES => vec![scalar; length.div_ceil(8)],
        REFS => vec![null; length],
        PAIRS => [scalar, immediate].repeat(length),
        _ => [null, null, scalar, immediate, scalar].repeat(length),
    }
}

fn mutate(options: RunOptions, seed: u64, steps: usize) {
    with_stage(options, |stage| {
        let (rng, tagging) = (Rng::with_seed(seed), options.tagging);
        let mut model = Model { rng, tagging, objects: Vec::new(), roots: [None; ROOTS] };
        for step in 1..=steps {
            model.allocate(stage);
            (0..3).for_each(|_| model.rewire(stage));
            if step % 20 == 0 {
                let pins = model.pins(stage);
                stage.fill_nursery();
                assert_eq!(model.pins(stage), pins);
                model.check(stage);
            }
            if model.rng.u32(..300) == 0 {
                model.collect(stage);
            }
        }
    });
}

#[test]
fn random_graphs_with_pins_survive_both_collectors() {
    let nan_box = Tagging::new(0xffff << 48, 0xfffc << 48).unwrap();
    for (seed, tagging) in [(1, Tagging::LOW_BITS), (2, nan_box)] {
        for (stress, steps) in [(None, 20_000), (Some(GcStress::Alloc), 3_000)] {
            let mut options = options(stress, 2 << 20);
            options.tagging = tagging;
            mutate(options, seed, steps);
        }
    }
}
