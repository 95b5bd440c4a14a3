# The parts of `scripts/cross test`, which sources this. Each check is a job, silent unless it fails.

# The argument of each example that takes one: at full speed, and when the whole heap moves again and again.
declare -A fair=([binary-trees]=10 [fannkuch]=7 [n-body]=1000 [spectral-norm]=40)
declare -A small=([binary-trees]=0 [fannkuch]=4 [n-body]=2 [spectral-norm]=2)

features=lse,zba,zbb

declare -A seeds=([generated]=0..12 [c-calls]=0..30)
thread_runs=2

choose_parts() {
    local part
    parts=()
    (($#)) || set -- objects c-calls runtime loader examples endings exceptions generated threads
    for part; do
        if [[ $part =~ ^(generated|c-calls)=((0|[1-9][0-9]*)\.\.([1-9][0-9]*))$ ]]; then
            ((BASH_REMATCH[3] < BASH_REMATCH[4])) || die "the range in $part is empty"
            part=${BASH_REMATCH[1]}
            seeds[$part]=${BASH_REMATCH[2]}
        elif [[ $part =~ ^threads=([1-9][0-9]*)$ ]]; then
            part=threads thread_runs=${BASH_REMATCH[1]}
        fi
        declare -F "test_$part" >/dev/null || die "there is no part called $part; see --help"
        parts+=("$part")
    done
}

run_tests() {
    cd "$root"
    # The interpreter and the generator run on this machine, at full speed. Selecting the workspace
    # and its examples reuses what `cargo test --workspace` built.
    cargo build --quiet --target-dir "$target_dir" --workspace --bin rootwise --examples
    host=$target_dir/debug/rootwise
    # One build makes the command and the test programs.
    cargo_tests --no-run

    work=$(mktemp -d) checks=0 running=0
    trap 'rm -rf "$work"' EXIT
    ulimit -c 0
    local part target failed
    for part in "${parts[@]}"; do
        say "testing $part on ${targets[*]}"
        for target in "${targets[@]}"; do "test_$part"; done
    done
    wait
    failed=$(find "$work" -name '*.log' | wc -l)
    echo "$checks checks under qemu, $failed failed"
    ((failed == 0))
}

cargo_tests() { cross_cargo test -p rootwise -p rootwise-runtime --test c_calls --test loader --test runtime "$@"; }

# job COMMAND..., once a processor is free. Only a failure leaves its log behind.
job() {
    if ((++running > $(nproc))); then
        wait -n || true
        ((running--))
    fi
    local log=$work/$((++checks)).log
    { "$@" >"$log" 2>&1 && rm "$log" || cat "$log"; } &
}

# What a command prints, and how it ends.
transcript() {
    local status=0
    "$@" 2>&1 || status=$?
    echo "exit status $status"
}

without_trace() { grep -Ev '^  (at|\.\.\.) ' <<<"$1"; }

# expect TRANSCRIPT ARG...: `rootwise run ARG...` on the target gives that. Its stack trace is compared
# only if the transcript has one. A CPU limit ends a hang.
expect() {
    local got
    # Only the extensions that a test names, and not all that qemu has.
    set -- "$@" --features none
    got=$(ulimit -t 120 && transcript rootwise_on "$target" run "${@:2}")
    # The trace of an overflow depends on the size of the stack.
    [[ $1 != *'stack overflow'* ]] || set -- "$(without_trace "$1")" "${@:2}"
    [[ $1 == *$'\n  at '* ]] || got=$(without_trace "$got")
    [[ $got != "$1" ]] || return 0
    echo "FAILED: scripts/cross $target run ${*:2}"
    diff --unified --label expected --label got <(echo "$1") <(echo "$got") | head -30
    return 1
}

# rust_tests NAME: runs the tests whose names hold NAME, of which there must be one.
rust_tests() {
    local targets=("$target") output
    output=$(cargo_tests -- "$1" 2>&1) && [[ $output == *" ... ok"* ]] && return
    printf '%s\n' "FAILED: the tests named $1, on $target" "$output"
    return 1
}

test_runtime() { job rust_tests native::; }

test_loader() { job rust_tests versions::; }

test_c-calls() { ROOTWISE_SEEDS=${seeds[c-calls]} job rust_tests calls_agree_with_c; }

# The tests themselves run on this machine, as `cargo test --workspace` built them. The static library
# comes with the cross build.
test_objects() {
    have gdb-multiarch || scripts/apt-install gdb-multiarch
    job objects
}

objects() {
    ROOTWISE_CROSS=$target ROOTWISE_CROSS_DEPS=$target_dir/${triple[$target]}/cross/deps \
        cargo test --quiet --target-dir "$target_dir" --workspace --test objects -- --include-ignored ||
        { echo "FAILED: scripts/cross $target test objects" && return 1; }
}

test_examples() {
    local file name
    local at_full_speed=(
        '--opt full --verify' "--opt min --features $features" '--opt min --interruptible full --stress 2'
    )
    local under_stress=(
        '--opt '{min,full}' --gc-stress alloc'
        '--opt min --gc-stress safepoint'
        '--opt full --gc-stress safepoint --interruptible full --stress 1'
        "--opt full --features $features --gc-stress alloc --stress 3"
    )
    for file in examples/*.rw; do
        name=$(basename "$file" .rw)
        example "$file ${fair[$name]:-}" "${at_full_speed[@]}"
        example "$file ${small[$name]:-}" "${under_stress[@]}"
    done
}

# example 'FILE ARG...' 'FLAG...'...
example() {
    local flags expected
    expected=$("$host" run --interpret $1)$'\nexit status 0'
    for flags in "${@:2}"; do job expect "$expected" $1 $flags; done
}

test_threads() {
    job scripts/threads "$thread_runs" $(runner "$target") "$target_dir/${triple[$target]}/cross/rootwise"
}

test_endings() {
    local file=scripts/cross-endings.rw n=0 error flags
    for error in \
        'null reference in `null_field`' \
        'division by zero in `divide`' \
        'invalid memory access (address 0x8) in `wild_load`' \
        'invalid memory access (address 0x10) in `wild_call`' \
        'stack overflow in `small_frames`' \
        'stack overflow in `huge_frames`' \
        'heap exhausted in `hoard`' \
        'assertion failed in `descend`'; do
        for flags in '--opt full --no-inline' "--opt min --stress $n"; do
            job expect "error: $error"$'\nexit status 1' $file $n --heap-limit 16 $flags
        done
        ((++n))
    done
    example "$file $n" '--opt '{min,full}' --gc-stress safepoint'
    job stepping_is_refused
}

test_exceptions() {
    local run expected folder=driver/tests/exceptions
    for run in {order,roots,checks,native,threads}.rw 'uncaught.rw '{2,3,5}; do
        expected=$(transcript "$host" run --interpret $folder/$run)
        job expect "$expected" $folder/$run --gc-stress safepoint --interruptible full
        job expect "$expected" $folder/$run --opt min
    done
    # Every way to overflow prints the same.
    expected=$(transcript "$host" run --interpret $folder/overflow.rw 2)
    for run in 0 1 2 3; do job expect "$expected" $folder/overflow.rw $run; done
}

stepping_is_refused() {
    local got command=(run examples/interior.rw --gc-stress instruction)
    got=$(transcript rootwise_on "$target" "${command[@]}")
    [[ $got == error:*instruction*'exit status 2' ]] && return
    printf '%s\n' "FAILED: scripts/cross $target ${command[*]} was not refused" "$got"
    return 1
}

test_generated() {
    local seed range=${seeds[generated]}
    for ((seed = ${range%..*}; seed < ${range#*..}; seed++)); do job generated "$seed"; done
}

# The seed chooses the settings too.
generated() {
    local seed=$1 file=$work/$target-$1.rw expected
    local levels=(full min) schemes=(low1 low0 nan) collections=(safepoint alloc safepoint '' alloc)
    local tags=(--tags "${schemes[seed % 3]}") flags=(--opt "${levels[seed % 2]}")
    [[ -z ${collections[seed % 5]} ]] || flags+=(--gc-stress "${collections[seed % 5]}")
    ((seed % 7 < 4)) || flags+=(--interruptible full)
    ((seed % 11 % 3)) || flags+=(--stress "$seed")
    ((seed % 4 < 2)) || flags+=(--features "$features")

    "$host" gen --seed "$seed" "${tags[@]}" >"$file" || return
    # A program may end in a trap, but it is never refused.
    expected=$(transcript "$host" run --interpret "$file" "${tags[@]}")
    [[ $expected == *'exit status '[01] ]] && expect "$expected" "$file" "${tags[@]}" "${flags[@]}" &&
        rm "$file" && return
    echo "The program is that of: rootwise gen --seed $seed ${tags[*]}"
    return 1
}
