//! More vectors than any target has registers for.

/// `line` for each index below `count`, with `N` as the index and `M` as the next, going round.
fn each(count: usize, line: &str, separator: &str) -> String {
    let fill =
        |n: usize| line.replace('N', &n.to_string()).replace('M', &((n + 1) % count).to_string());
    (0..count).map(fill).collect::<Vec<_>>().join(separator)
}

pub(super) fn source() -> String {
    let start = each(40, "vN = add.i32x4 (splat.i32x4 (mul seed, N)), i32x4(N, 1, 2, M)", "\n");
    let floats = each(10, "fN = from_int.f64 (add seed, N)", "\n");
    let (params, args) = (each(40, "wN: v128", ", "), each(40, "vN", ", "));
    let rotated = each(40, "wM", ", ");
    let digests = each(40, "digest = call @fold_bits(digest, wN)", "\n");
    let float_digests = each(10, "digest = call @fold_bits(digest, (splat.f64x2 fN))", "\n");
    let (many, some) = (each(12, "pN: v128, xN: f64", ", "), each(12, "wN, f3", ", "));
    let sum = each(12, "sum = sub.i16x8 (xor.i64x2 pN, (splat.f64x2 xN)), sum", "\n");
    format!(
        "layout Box {{ next: ref, odd: u8, bytes: [u8; 31] }}
         layout Large {{ bytes: [u8; 70000] }}
         data table = \"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGH\"

         func many({many}) -> v128, f64, v128 {{
             sum = p11
             {sum}
             return sum, x11, p10
         }}

         func churn(seed: i32) -> i64 {{
             slot large: Large
             {start}
             {floats}
             digest = 0
             box = new Box
             jump round(0, {args})
         round(i: i64, {params}):
             # Routines that keep the float registers: allocation, barriers and polls.
             other = new Box
             store.ref [other + Box.next], box
             store.v128 [box + i + Box.bytes], (sub.i8x16 w0, w39)
             store.v128 [&large + i*8 + 65001], (add.i64x2 w1, (load.v128 [@table + 8]))
             store.v128 [&large + 40], (select (lt f2, 3.0), w2, w3)
             branch (eq i, 2), rare, usual
         cold rare:
             call @collect()
             store.v128 [&large + 40], (add.i8x16 (load.v128 [@table]), (load.v128 [@table + 19]))
             jump usual
         usual:
             first, x, second = call @many({some})
             digest = call @fold_bits(digest, (insert.f64x2 (xor.i8x16 first, second), 0, x))
             digest = call @fold_bits(digest, (sub.i8x16 first, second))
             digest = call @fold_bits(digest, (load.v128 [(load.ref [other]) + i + Box.bytes]))
             digest = call @fold_bits(digest, (load.v128 [&large + i*8 + 65001]))
             digest = call @fold_bits(digest, (load.v128 [&large + 40]))
             branch (lt i, 3), round((add i, 1), {rotated}), done
         done:
             {digests}
             {float_digests}
             return digest
         }}

         func main() {{
             call @show((call @churn(0x01234567)))
             call @show((call @churn(-5)))
             return
         }}"
    )
}
