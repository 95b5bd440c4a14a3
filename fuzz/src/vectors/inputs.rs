//! The vectors and the shuffles that are most likely to go wrong, and some random ones.

use rootwise::ir::Lanes;

fn edges(lanes: Lanes) -> Vec<u64> {
    let (sign, half) = (1u64 << (lanes.bits() - 1), 1u64 << (lanes.bits() / 2));
    if !lanes.is_float() {
        // The last two lie just past a tie, when they become floats.
        let tie = if lanes.bits() == 64 { 1 << 10 } else { 1 << 7 };
        let around = [0, half / 2, half, sign].map(|n| [n.wrapping_sub(1), n, n + 1]);
        let positive = around.into_iter().flatten().chain([sign + tie + 1, sign / 2 + tie / 2 + 1]);
        let mut all: Vec<_> =
            positive.flat_map(|n| [n, n.wrapping_neg()]).map(|n| n & lanes.ones()).collect();
        all.sort_unstable();
        all.dedup();
        return all;
    }
    let bits =
        |x: f64| if lanes == Lanes::F32x4 { (x as f32).to_bits().into() } else { x.to_bits() };
    let limits = [31, 32, 63, 64].map(|power| bits(2f64.powi(power)));
    let infinity = bits(f64::INFINITY);
    // The least and the greatest number, and a quiet and a signalling NaN.
    let special = [1, infinity - 1, infinity, bits(f64::NAN) & !sign, infinity + 1];
    let magnitudes = [0.0, 0.5, 1.0, 1.5, 2.5].map(bits).into_iter().chain(special);
    let magnitudes = magnitudes.chain(limits).chain(limits.map(|limit| limit - 1));
    magnitudes.flat_map(|magnitude| [magnitude, magnitude | sign]).collect()
}

/// Every edge comes in every lane, so pairs of these have every pair of edges in every lane.
pub(super) fn vectors(lanes: Lanes, random: &mut fastrand::Rng) -> Vec<u128> {
    let edges = edges(lanes);
    let edge = |index: usize, lane: u32| edges[(index + 3 * lane as usize) % edges.len()];
    let mut vectors: Vec<_> =
        (0..edges.len()).map(|index| lanes.build(|lane| edge(index, lane))).collect();
    vectors.extend([0, 1, 1 << 127, u128::MAX]);
    vectors.extend([(); 4].map(|()| random.u128(..)));
    vectors
}

/// Those that some target has an instruction for, with either source first, and others.
pub(super) fn patterns(random: &mut fastrand::Rng) -> Vec<u128> {
    let of = |lanes: Lanes, source: &dyn Fn(u32) -> u32| {
        let bytes = lanes.bits() / 8;
        Lanes::I8x16.build(|at| (source(at / bytes) * bytes + at % bytes) as u64 % 32)
    };
    let mut patterns: Vec<_> = (0..16).map(|start| of(Lanes::I8x16, &|at| start + at)).collect();
    for lanes in [Lanes::I8x16, Lanes::I16x8, Lanes::I32x4, Lanes::I64x2] {
        let n = lanes.count();
        for later in [0, 1] {
            patterns.push(of(lanes, &|at| later * n / 2 + at / 2 + at % 2 * n));
            patterns.push(of(lanes, &|at| 2 * at + later));
            patterns.push(of(lanes, &|at| at / 2 * 2 + later + at % 2 * n));
            patterns.push(of(lanes, &|_| later * (n - 1)));
        }
        patterns.push(of(lanes, &|at| n - 1 - at));
        for _ in 0..3 {
            let any: Vec<_> = (0..n).map(|_| random.u32(..2 * n)).collect();
            patterns.push(of(lanes, &|at| any[at as usize]));
            patterns.push(of(lanes, &|at| any[at as usize] % n + 2 * at / n * n));
        }
    }
    patterns.iter().flat_map(|pattern| [*pattern, pattern ^ Lanes::I8x16.splat(16)]).collect()
}
